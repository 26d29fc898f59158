//! Product grids laid out for planning.

use super::axis::edge_between;
use super::marginal::{Marginal, weighted_samples};
use super::{Axis, GridQuantizer};
use crate::error::{Result, at_least_one};
use crate::point::{Point, equal_shares};
use crate::{memory, normal};

/// The density is estimated between quantiles that are this far apart in normal scores, and so resolves the tails.
const SCORE_STEP: f64 = 0.25;
/// The steps to each side. They reach a score of 6, beyond which even 10⁹ samples have none.
const SCORE_STEPS: i32 = 24;
/// Values that come up this often on average are taken to be all that the coordinate takes under the policy.
const LEAST_REPEATS: usize = 4;

impl<X: Point> GridQuantizer<X> {
    /// A grid for planning where `samples` lie, with at most `cells` cells along each axis.
    ///
    /// Its box is the range of the samples. A planner's error in a cell grows as the square of its width, so
    /// along each axis the edges have a density proportional to the cube root of the samples'. That leaves far
    /// more cells in the tails than equal masses would. An axis on which the samples take few values gets
    /// a cell for each, and is discrete if they are consecutive integers.
    ///
    /// ```
    /// use quantized_mdp::prelude::*;
    ///
    /// let crowded_at_zero: Vec<f64> = linspace(0.0, 1.0, 1001).iter().map(|x| x.powi(4)).collect();
    /// let edges = GridQuantizer::design(&crowded_at_zero, 8)?.axes()[0].edges();
    /// assert!(edges[0] == 0.0 && edges[1] < 0.1 && edges[8] == 1.0);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no samples, one is not finite, or an axis has no cells, or there would be too many.
    pub fn design(samples: &[X], cells: X::Counts) -> Result<Self> {
        let samples = weighted_samples(samples, None)?;
        let axis = |axis| {
            let cells = at_least_one("the number of cells", X::count(&cells, axis))?;
            memory::check("an axis", &[cells, size_of::<f64>()], memory::DEFAULT_LIMIT)?;
            design_axis(&Marginal::of(&samples, axis)?, cells, samples.len())
        };
        Self::new((0..X::DIMENSION).map(axis).collect::<Result<Vec<_>>>()?)
    }
}

fn design_axis(law: &Marginal, cells: usize, samples: usize) -> Result<Axis> {
    let Marginal { points, weights } = law;
    if points.len() == 1 || (points.len() <= cells && LEAST_REPEATS * points.len() <= samples) {
        return axis_through(points);
    }
    // The mass below each value, counting half of its own.
    let sums = law.running_sums(law.all(), points[0]);
    let below: Vec<f64> = sums.iter().zip(weights).map(|([mass, _], weight)| mass + 0.5 * weight).collect();
    let knot = |score: i32| {
        let mass = normal::cdf(f64::from(score) * SCORE_STEP);
        below.partition_point(|&below| below < mass).min(points.len() - 1)
    };
    let mut knots: Vec<usize> =
        [0].into_iter().chain((-SCORE_STEPS..=SCORE_STEPS).map(knot)).chain([points.len() - 1]).collect();
    knots.dedup();

    // ∫ ∛density between each pair of knots.
    let share = |pair: &[usize]| {
        let (mass, length) = (below[pair[1]] - below[pair[0]], points[pair[1]] - points[pair[0]]);
        mass.cbrt() * length.cbrt().powi(2)
    };
    let shares: Vec<f64> = knots.windows(2).map(share).collect();
    let knots: Vec<f64> = knots.iter().map(|&knot| points[knot]).collect();
    Axis::from_edges(equal_shares(&knots, &shares, cells))
}

/// A cell for each value. Consecutive integers are a count or a regime; other values are made edges, where the
/// planner has its nodes, so that it can still interpolate between them.
fn axis_through(values: &[f64]) -> Result<Axis> {
    let is_count = values[0].fract() == 0.0 && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    match values {
        [lower @ .., last] if !is_count && lower.last().is_some_and(|before| before.next_up() < *last) => {
            let edges = [lower, &[edge_between(lower[lower.len() - 1], *last), *last]].concat();
            Axis::from_edges(edges)?.with_representatives(values)
        }
        _ => Axis::discrete(values),
    }
}
