//! Matching a diffusion's time step to the bins that it is learned on.
//!
//! What matters is the noise of one step in bin widths. Where it is small the state seldom leaves its bin, and
//! the learned chain moves by rounding, not by the dynamics.

use rand::Rng;

use super::action_sampler::{allowed_action, index_below};
use crate::error::{Error, Result};
use crate::model::{Mdp, is_live, listed_actions, required_time_step};
use crate::objective::Objective;
use crate::point::Point;
use crate::quantize::{Axis, Grid, Quantizer, UniformQuantizer};
use crate::random::Stream;

/// The noise per step, in bin widths, that balances the error of the bins against that of the step.
const BEST_NOISE: f64 = 2.0;
/// The least noise per step, in bin widths, that an explorer accepts.
const LEAST_NOISE: f64 = 0.5;
/// The most that one step should discount, as `ρh`.
const MOST_DISCOUNTING: f64 = 0.1;
const METHOD: &str = "matching a time step and bins";
/// The cells at which the motion is measured, which are enough to find a quartile.
const PROBES: usize = 32;
/// The steps drawn at each, which give the noise to about 2%.
const DRAWS: usize = 1024;
/// The first substeps that are compared to see if an axis has noise. A wall can stop two at the same point.
const SUBSTEP_DRAWS: usize = 16;

/// The time step at which to learn a diffusion on the bins of `quantizer`.
///
/// `mdp` is the problem at any small trial step. The answer makes the noise of one step about two bins wide on
/// every axis that has noise, or one bin where a longer step would discount more than a tenth. The noise is
/// measured by sampling the kernel over the grid's box; where it varies, its lower quartile counts. This is a
/// rule of thumb, not a bound.
///
/// # Errors
/// If the model is no diffusion, does not move or fails all over the box, if the quantizer is no grid, or if its bins are so wide that a
/// step long enough for them would discount more than a tenth.
pub fn learning_time_step<M: Mdp>(mdp: &M, quantizer: &impl Quantizer<State = M::State>) -> Result<f64> {
    let step = required_time_step(mdp, METHOD)?;
    let grid = quantizer.grid().ok_or(unsupported("a quantizer that is no grid", "use a grid"))?;
    let motions = measure(mdp, &grid)?;
    let step_for = |bins: f64| {
        let noisy = motions.iter().flatten().filter(|motion| motion.noise > 0.0);
        let drifting = motions.iter().flatten().map(|motion| bins / motion.drift);
        let factor = noisy.map(|motion| motion.stretch_to(bins)).reduce(f64::max);
        factor.or(drifting.reduce(f64::max)).map(|factor| step * factor).ok_or_else(motionless)
    };
    let longest = match mdp.objective() {
        Objective::Average | Objective::Total => f64::INFINITY,
        objective => step * MOST_DISCOUNTING / objective.discount().ln().abs(),
    };
    let shortest = step_for(BEST_NOISE / 2.0)?;
    if shortest > longest {
        return Err(Error::Precondition {
            result: "a time step for learning",
            requirement: "narrower bins",
            found: format!("these need a step of {shortest:e}, and the discount allows {longest:e}"),
        });
    }
    Ok(step_for(BEST_NOISE)?.min(longest))
}

/// The quantizer of the box from `low` to `high` on which to learn the diffusion `mdp`.
///
/// Its bins are half as wide as the noise of one step, measured as by [`learning_time_step`]. On an axis without
/// noise they are half as wide as a typical step's drift.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// // The noise of one step is √0.01 = 0.1, so the bins are about 0.05 wide.
/// let kernel = EulerMaruyama::new(Diffusion::new(|_: f64, u: f64| u, |_: f64, _: f64| 1.0), 0.01)?;
/// let objective = ContinuousObjective::DiscountRate(1.0);
/// let mdp = Problem::continuous_time(kernel, |x: f64, _: f64| x * x, [-1.0, 1.0], objective)?;
/// assert!(learning_quantizer(&mdp, -2.0, 2.0)?.bin_count().abs_diff(80) <= 4);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
///
/// # Errors
/// If the model is no diffusion or does not move along some axis, the box is invalid, or there would be too many
/// bins.
pub fn learning_quantizer<X: Point, M: Mdp<State = X>>(
    mdp: &M,
    low: X,
    high: X,
) -> Result<UniformQuantizer<X>> {
    required_time_step(mdp, METHOD)?;
    let axes = |cells: &[usize]| -> Result<Vec<Axis>> {
        let ends = low.coordinates().iter().zip(high.coordinates());
        ends.zip(cells).map(|((&low, &high), &cells)| Axis::uniform(low, high, cells)).collect()
    };
    let motions = measure(mdp, &Grid::<X>::new(&axes(&vec![PROBES; X::DIMENSION])?))?;
    let cells = motions.iter().map(|motion| {
        let Motion { noise, drift, .. } = motion.ok_or_else(motionless)?;
        Ok((PROBES as f64 * BEST_NOISE / if noise > 0.0 { noise } else { drift }).ceil() as usize)
    });
    UniformQuantizer::from_even_axes(axes(&cells.collect::<Result<Vec<_>>>()?)?)
}

/// Refuses a `step` whose noise is under half a bin on a noisy axis.
pub(super) fn check_step<M: Mdp>(mdp: &M, step: f64, grid: &Grid<'_, M::State>) -> Result<()> {
    // A model that fails at every probe may still work where the explorer goes, and says so there if not.
    check_motions(measure(mdp, grid).unwrap_or_default(), step)
}

fn check_motions(motions: Vec<Option<Motion>>, step: f64) -> Result<()> {
    let motions = motions.into_iter().enumerate().filter_map(|(axis, motion)| Some((axis, motion?)));
    let too_quiet = motions.filter(|(_, motion)| motion.noise > 0.0 && motion.noise < LEAST_NOISE);
    match too_quiet.min_by(|first, second| first.1.noise.total_cmp(&second.1.noise)) {
        None => Ok(()),
        Some((axis, motion)) => Err(Error::StepTooSmall {
            axis,
            step,
            noise: motion.noise * motion.width,
            width: motion.width,
            suggested_step: step * motion.stretch_to(BEST_NOISE),
        }),
    }
}

/// How one step moves the state along one axis.
#[derive(Clone, Copy)]
struct Motion {
    /// The standard deviation, in bin widths; 0 if the axis has no noise of its own.
    noise: f64,
    /// The size of the mean, in bin widths.
    drift: f64,
    width: f64,
}

impl Motion {
    /// The factor on the step that makes the noise `bins` wide.
    fn stretch_to(self, bins: f64) -> f64 {
        (bins / self.noise).powi(2)
    }
}

/// The typical motion along each axis, or `None` where there is none or the bins cannot hide it. The box may hold
/// states that the process never reaches, so it is an error only if the model fails wherever it can move.
fn measure<M: Mdp>(mdp: &M, grid: &Grid<'_, M::State>) -> Result<Vec<Option<Motion>>> {
    typical_motions(grid.axes(), &|point, rng| draw_moves(mdp, grid, point, rng))
}

/// Where steps from one point led under one action, as coordinates laid end to end.
struct Moves {
    ends: Vec<f64>,
    after_one_substep: Vec<f64>,
}

/// Draws the moves from the point with these coordinates, if the model can move there.
type DrawMoves<'a> = &'a dyn Fn(&[f64], &mut Stream) -> Result<Option<Moves>>;

fn typical_motions(axes: &[Axis], draw: DrawMoves<'_>) -> Result<Vec<Option<Motion>>> {
    let mut rng = Stream::new(0);
    // A Latin hypercube: along each axis, every stratum of the cells gets one probe.
    let mut strata = |_| {
        let mut order: Vec<usize> = (0..PROBES).collect();
        (1..PROBES).for_each(|last| order.swap(last, index_below(last + 1, rng.next_u64())));
        order
    };
    let strata: Vec<Vec<usize>> = axes.iter().map(&mut strata).collect();
    let (mut probes, mut failure) = (Vec::new(), None);
    for probe in 0..PROBES {
        let cell =
            |(axis, strata): (&Axis, &Vec<usize>)| (2 * strata[probe] + 1) * axis.cell_count() / (2 * PROBES);
        let cells: Vec<usize> = axes.iter().zip(&strata).map(cell).collect();
        let point: Vec<f64> =
            axes.iter().zip(&cells).map(|(axis, &cell)| axis.representative(cell)).collect();
        match draw(&point, &mut rng) {
            Ok(moves) => probes.extend(moves.map(|moves| motions_from(axes, &cells, &point, moves))),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    failure.filter(|_| probes.is_empty()).map_or(Ok(()), Err)?;
    let typical = |(index, axis): (usize, &Axis)| {
        let quantile = |size: fn(&Motion) -> f64, share: usize| {
            let mut found: Vec<Motion> =
                probes.iter().map(|probe| probe[index]).filter(|m| size(m) > 0.0).collect();
            found.sort_by(|first, second| size(first).total_cmp(&size(second)));
            found.get(found.len() / share).copied()
        };
        let motion = quantile(|motion| motion.noise, 4).or(quantile(|motion| motion.drift, 2));
        motion.filter(|_| !axis.is_discrete() && axis.cell_count() > 1)
    };
    Ok(axes.iter().enumerate().map(typical).collect())
}

/// The motion along each axis that these moves show. They start from a `point` in these `cells`.
fn motions_from(axes: &[Axis], cells: &[usize], point: &[f64], moves: Moves) -> Vec<Motion> {
    let Moves { ends, after_one_substep: first } = moves;
    // Over several substeps, noise also reaches the axes that only integrate another, as a position does a velocity.
    let has_own_noise =
        |axis: usize| first.iter().skip(axis).step_by(axes.len()).any(|&end| end != first[axis]);
    let motion = |(index, axis): (usize, &Axis)| {
        let (width, period) =
            (axis.edge(cells[index] + 1) - axis.edge(cells[index]), axis.high() - axis.low());
        let moves = ends.iter().skip(index).step_by(axes.len()).map(|end| {
            let shift = end - point[index];
            (if axis.is_periodic() { shift - period * (shift / period).round() } else { shift }) / width
        });
        // Measuring from the first draw makes the spread of equal draws exactly 0.
        let first = moves.clone().next().unwrap_or(0.0);
        let mean = moves.clone().map(|shift| shift - first).sum::<f64>() / DRAWS as f64;
        let variance = moves.map(|shift| (shift - first - mean).powi(2)).sum::<f64>() / (DRAWS - 1) as f64;
        Motion {
            noise: if has_own_noise(index) { variance.sqrt() } else { 0.0 },
            drift: (first + mean).abs(),
            width,
        }
    };
    axes.iter().enumerate().map(motion).collect()
}

/// The moves under one random action.
fn draw_moves<M: Mdp>(
    mdp: &M,
    grid: &Grid<'_, M::State>,
    point: &[f64],
    rng: &mut Stream,
) -> Result<Option<Moves>> {
    let (x, actions) = ((grid.coordinates.read)(point), listed_actions(mdp, "learning")?);
    if !is_live(mdp, &x) {
        return Ok(None);
    }
    let u = &actions[allowed_action(mdp, x.clone(), rng.next_u64())?];
    if mdp.stops(&x, u) {
        return Ok(None);
    }
    let (mut ends, mut after_one_substep) = (Vec::new(), Vec::new());
    for _ in 0..DRAWS {
        (grid.coordinates.write)(&[mdp.sample(&x, u, rng)?], &mut ends);
    }
    for _ in 0..SUBSTEP_DRAWS {
        let mut visited = Vec::new();
        let end = mdp.advance_visiting(&x, u, rng, &mut |x| visited.push(x.clone()))?.next;
        (grid.coordinates.write)(
            std::slice::from_ref(visited.get(1).unwrap_or(&end)),
            &mut after_one_substep,
        );
    }
    Ok(Some(Moves { ends, after_one_substep }))
}

fn motionless() -> Error {
    unsupported("an axis along which the state never moves", "choose the step and the bins yourself")
}

fn unsupported(case: &'static str, remedy: &'static str) -> Error {
    Error::Unsupported { method: METHOD, case, remedy }
}
