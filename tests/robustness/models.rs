use quantized_mdp::Result;
use quantized_mdp::nalgebra::Matrix2;
use quantized_mdp::prelude::*;

use crate::harness::{Arguments, withstands};

/// A linear system whose every number may be spoiled. Its closures are then the user's faulty code.
pub fn regulator(
    given: &Arguments,
    objective: Objective,
) -> Result<impl Mdp<State = f64, Action = f64> + use<>> {
    let (gain, weight) = (given.number(0.5), given.number(1.0));
    let kernel = AdditiveNoise::gaussian(move |x: f64, u: f64| gain * x + u, given.number(0.5))?;
    Problem::new(kernel, move |x: f64, u: f64| weight * x * x + u * u, given.list(&[-0.5, 0.5]), objective)
}

pub fn scheme(
    given: &Arguments,
) -> Result<EulerMaruyama<'static, impl Sde<State = f64, Action = f64, Volatility = PerAxis<f64>> + use<>>> {
    let (pull, noise) = (given.number(0.5), given.number(1.0));
    EulerMaruyama::new(
        Diffusion::new(move |x: f64, u: f64| u - pull * x, move |_, _| noise),
        given.number(0.25),
    )
}

fn plain_scheme() -> Result<EulerMaruyama<'static, impl Sde<State = f64, Action = f64>>> {
    EulerMaruyama::new(Diffusion::new(|x: f64, u: f64| u - x, |_, _| 1.0), 0.25)
}

#[test]
fn additive_noise() {
    withstands(|given| {
        regulator(given, Objective::Discounted(given.number(0.9)))?.step(
            &given.number(1.0),
            &0.5,
            &mut Stream::new(1),
        )
    });
}

#[test]
fn correlated_noise() {
    withstands(|given| {
        let [first, both, second] = [2.0, 0.5, 1.0].map(|entry| given.number(entry));
        let kernel =
            AdditiveNoise::correlated(|x: [f64; 2], _: ()| x, Matrix2::new(first, both, both, second))?;
        kernel.sample(&[0.0; 2], &(), &mut Stream::new(1))
    });
}

#[test]
fn varying_noise() {
    withstands(|given| {
        let kernel = AdditiveNoise::varying(|x: f64, _: f64| x, |_, deviation| deviation);
        kernel.sample(&given.number(1.0), &given.number(1.0), &mut Stream::new(1))
    });
}

#[test]
fn finite_shock() {
    withstands(|given| {
        let atoms = given.list(&[(0.0, 0.25), (3.0, 0.75)]).into_iter();
        let law =
            ScalarLaw::finite(atoms.map(|(value, chance)| (given.number(value), given.number(chance))))?;
        Ok(law.sample(&mut Stream::new(1)))
    });
}

#[test]
fn finite_outcomes() {
    withstands(|given| {
        let chances = given.numbers(&[0.25, 0.75]);
        FiniteOutcomes::new(|x: u8, _: ()| chances.iter().map(move |&p| (x, p))).sample(
            &0,
            &(),
            &mut Stream::new(1),
        )
    });
}

#[test]
fn action_grid() {
    withstands(|given| {
        let grid = ActionGrid::new([given.number(-2.0), 0.0], [1.0, given.number(1.0)], [given.size(3), 2])?;
        Ok((grid.actions()[0], grid.covering_radius()))
    });
}

#[test]
fn euler_step() {
    withstands(|given| {
        scheme(given)?.substeps(given.size(2))?.step_with_normals(
            &given.number(1.0),
            &0.0,
            &given.numbers(&[0.3, -1.0]),
        )
    });
}

#[test]
fn reflecting_walls() {
    withstands(|given| {
        let kernel = scheme(given)?.reflecting(given.limit(-2.0), given.limit(2.0))?;
        kernel.sample(&1.0, &0.0, &mut Stream::new(1))
    });
}

#[test]
fn other_walls() {
    withstands(|given| {
        let kernel = plain_scheme()?.truncated(given.limit(-2.0), f64::INFINITY)?;
        kernel.absorbing(f64::NEG_INFINITY, given.limit(2.0), |_| 1.0)?.advance(
            &1.0,
            &0.0,
            &mut Stream::new(1),
        )
    });
}

#[test]
fn diffusion_path() {
    withstands(|given| {
        scheme(given)?.path(&given.number(1.0), |_| 0.0, given.number(1.0), &mut Stream::new(1))
    });
}

#[test]
fn diffusion_end_points() {
    withstands(|given| {
        scheme(given)?.end_points(&given.number(1.0), |_| 0.0, given.number(1.0), given.size(5), 1)
    });
}

#[test]
fn discount_rate() {
    withstands(|given| {
        let objective = ContinuousObjective::DiscountRate(given.number(0.5));
        let mdp = Problem::continuous_time(plain_scheme()?, |_, _| 1.0, given.list(&[0.0]), objective)?
            .step_times_rate()?;
        Ok((mdp.objective(), mdp.cost(&0.0, &0.0)))
    });
}

#[test]
fn duration() {
    withstands(|given| {
        let objective = ContinuousObjective::FiniteHorizon {
            duration: given.number(1.0),
            discount_rate: given.number(0.5),
        };
        let mdp = Problem::continuous_time(plain_scheme()?, |_, _| 1.0, [0.0], objective)?;
        Ok((mdp.objective(), mdp.cost(&0.0, &0.0)))
    });
}

#[test]
fn bins_for_a_step() {
    withstands(|given| {
        let mdp = Problem::continuous_time(scheme(given)?, |_, _| 1.0, [0.0], ContinuousObjective::Average)?;
        learning_quantizer(&mdp, given.number(-2.0), given.number(2.0))
    });
}

#[test]
fn step_for_bins() {
    withstands(|given| {
        let mdp = Problem::continuous_time(scheme(given)?, |_, _| 1.0, [0.0], ContinuousObjective::Average)?;
        learning_time_step(
            &mdp,
            &UniformQuantizer::new(given.number(-2.0), given.number(2.0), given.size(10))?,
        )
    });
}
