//! Draws from a declared [`Law`], made without the kernel's own sampler.

use std::fmt::Debug;

use crate::error::{Error, Result, nonempty};
use crate::model::law::Form;
use crate::model::outcomes::checked_sum;
use crate::model::walls::{Wall, confine, crossing_chance};
use crate::model::{Law, NoiseForm, Outcome, square_root};
use crate::random::Stream;
use crate::scalar_law::ScalarLaw;

pub(super) const NO_LAW: Error = Error::Unsupported {
    method: "the check of a kernel",
    case: "one that declares no law",
    remedy: "there is nothing for its samples to disagree with",
};

/// `count` independent draws from `law` at a state and an action.
pub(super) fn draw<X: Clone + Debug, U: Debug>(
    law: &Law<'_, X, U>,
    x: &X,
    u: &U,
    count: usize,
    rng: &mut Stream,
) -> Result<Vec<Outcome<X>>> {
    let (mut states, mut numbers) = (Vec::new(), Vec::new());
    match &law.form {
        Form::Additive { moments, noise, coordinates } => {
            let dimension = coordinates.dimension;
            let (mut centre, mut covariance) = (vec![0.0; dimension], vec![0.0; dimension * dimension]);
            moments(x, std::slice::from_ref(u), &[true], &mut centre, &mut covariance);
            let mut independent: &[ScalarLaw] = &[];
            match noise {
                Some(NoiseForm::Gaussian(fixed)) => covariance.clone_from(fixed),
                Some(NoiseForm::Independent(laws)) => independent = laws,
                None => {}
            }
            let root = square_root(&covariance, dimension).map_err(|_| {
                Error::invalid_model("covariance", &covariance, x, u, "symmetric and positive semidefinite")
            })?;
            let (source, mut point) = (coordinates.of(x), centre.clone());
            let one = |_| {
                point.copy_from_slice(&centre);
                for column in root.chunks_exact(dimension) {
                    let normal = rng.normal();
                    point.iter_mut().zip(column).for_each(|(y, share)| *y += share * normal);
                }
                point.iter_mut().zip(independent).for_each(|(y, law)| *y += law.sample(rng));
                let is_absorbed = meet_walls(law.walls, &source, &covariance, &mut point, rng);
                let next = (coordinates.read)(&point);
                let exit_cost = law.wall_cost.filter(|_| is_absorbed).map(|cost| cost(&next));
                Outcome { next, cost: 0.0, exit_cost }
            };
            Ok((0..count).map(one).collect())
        }
        Form::Shocks { laws, response } => {
            nonempty("shocks in the declared law", laws)?;
            let shocks = laws.iter().cycle().take(count * laws.len()).map(|law| law.sample(rng));
            response(x, u, &shocks.collect::<Vec<_>>(), &mut states, &mut numbers);

            numbers.resize(count, 0.0);
            let outcome = |(next, cost)| Outcome { next, cost, exit_cost: None };
            Ok(states.into_iter().zip(numbers).map(outcome).collect())
        }
        Form::Outcomes(list) => {
            list(x, u, &mut states, &mut numbers);
            checked_sum(numbers.iter().copied(), x, u)?;
            let index = ScalarLaw::finite(numbers.iter().enumerate().map(|(index, &p)| (index as f64, p)))?;
            let one = |_| Outcome::free(states[index.sample(rng) as usize].clone());
            Ok((0..count).map(one).collect())
        }
        Form::Sampled => Err(NO_LAW),
    }
}

/// Brings the end of a step from `source` within the walls, and says whether one absorbed it on the way.
fn meet_walls(
    walls: &[[Wall; 2]],
    source: &[f64],
    covariance: &[f64],
    point: &mut [f64],
    rng: &mut Stream,
) -> bool {
    let start = |axis: usize| confine(walls[axis], source[axis]);
    let absorbs = |axis: usize, y: f64| walls[axis].contains(&Wall::Absorbing(y));
    let has_ended = (0..walls.len()).any(|axis| absorbs(axis, start(axis)));
    for (axis, y) in point.iter_mut().enumerate().take(walls.len()) {
        *y = if has_ended { start(axis) } else { confine(walls[axis], *y) };
    }
    if (0..walls.len()).any(|axis| absorbs(axis, point[axis])) {
        return true;
    }
    for (axis, sides) in walls.iter().enumerate() {
        for &side in sides {
            let Wall::Absorbing(wall) = side else { continue };
            let variance = covariance[axis * (source.len() + 1)];
            if rng.uniform()
                < crossing_chance((start(axis) - wall).abs(), (point[axis] - wall).abs(), variance)
            {
                point[axis] = wall;
                return true;
            }
        }
    }
    false
}
