//! Following the true process outwards, one step at a time.

use crate::model::cost_if_terminal;
use crate::model::walls::Wall;
use crate::plan::look_ahead::{Chart, offer_at};
use crate::plan::rules::independent::AxisNoise;
use crate::plan::successors::{Successors, border};
use crate::plan::view::View;
use crate::scalar_law::NORMAL_REACH;
use crate::{Error, Mdp, Result};

/// The points of quadrature that one walk outwards may spend.
const WALK_BUDGET: usize = 2_000_000;

/// For each axis, the farthest point below and above.
pub(super) type Extremes = Vec<[Vec<f64>; 2]>;

/// Explores the true process one step at a time.
pub(super) struct Scout<'a, 'b, M: Mdp> {
    pub view: &'b View<'a, M>,
    pub chart: Chart<M::State>,
}

impl<M: Mdp> Scout<'_, '_, M> {
    /// Pushes `extremes` out to the next states from `point`, under `action` or else under all. Those beyond
    /// `score` normal deviations are left out. Returns the work done.
    pub fn step(
        &self,
        point: &[f64],
        action: Option<usize>,
        score: f64,
        extremes: &mut Extremes,
    ) -> Result<usize> {
        let (view, (coordinates, is_cartesian)) = (self.view, self.chart);
        let x = (coordinates.read)(point);
        let (offer, dimension, tail) = (offer_at(view, &x)?, point.len(), crate::normal::cdf(-score));
        let (mut next, mut points, mut work) = (Successors::default(), Vec::new(), 64);
        for action in (0..offer.moves.len())
            .filter(|&index| offer.moves[index] && action.is_none_or(|only| only == index))
        {
            points.clear();
            if let Some(law) = view.additive(&offer, action).filter(|_| is_cartesian) {
                for (axis, sign) in (0..dimension).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]) {
                    points.extend((0..dimension).map(|other| {
                        let shift = match (law.on_axis(other), law.on_axis(axis), law.covariance()) {
                            (AxisNoise::Other(noise), ..) if other == axis => {
                                noise.quantile(sign * score.min(NORMAL_REACH))
                            }
                            (AxisNoise::Other(noise), ..) => noise.median(),
                            (_, AxisNoise::Gaussian(variance), Some(covariance)) if variance > 0.0 => {
                                sign * score * covariance[axis * dimension + other] / variance.sqrt()
                            }
                            _ => 0.0,
                        };
                        view.walls().get(other).map_or(law.centre[other] + shift, |&walls| {
                            stop_at(walls, law.centre[other] + shift)
                        })
                    }));
                }
            } else {
                view.integrate(&x, action, &offer, &mut next)?;
                (coordinates.write)(&next.states, &mut points);
                if let Some(index) = points.iter().position(|y| !y.is_finite()) {
                    return Err(Error::not_finite(
                        "next state",
                        &next.states[index / dimension],
                        &x,
                        &view.mdp.actions()[action],
                    ));
                }
                if score < NORMAL_REACH {
                    points =
                        central(&points, &next.weights, dimension, tail * next.weights.iter().sum::<f64>());
                } else if next.may_end {
                    // Where the process has ended it needs no cells, and such a state may hide a live one as far out.
                    let live =
                        points.chunks_exact(dimension).zip(&next.weights).filter(|point| *point.1 > 0.0);
                    points = live.flat_map(|point| point.0).copied().collect();
                }
                work += next.states.len();
            }
            work += points.len();
            for point in points.chunks_exact(dimension) {
                for (axis, [low, high]) in extremes.iter_mut().enumerate() {
                    if point[axis] < low[axis] {
                        low.copy_from_slice(point);
                    }
                    if point[axis] > high[axis] {
                        high.copy_from_slice(point);
                    }
                }
            }
        }
        Ok(work)
    }

    /// Whether the process can act at `point`.
    pub fn is_usable(&self, point: &[f64]) -> bool {
        let x = (self.chart.0.read)(point);
        matches!(cost_if_terminal(self.view.mdp, &x), Ok(None))
            && offer_at(self.view, &x).is_ok_and(|offer| offer.costs.iter().any(|cost| cost.is_finite()))
    }

    /// The last usable point on the way from a usable one to `target`.
    pub fn last_usable(&self, from: &[f64], target: &[f64]) -> Vec<f64> {
        if self.is_usable(target) {
            return target.to_vec();
        }
        let mut last = from.to_vec();
        border(|share| {
            let point: Vec<f64> = from.iter().zip(target).map(|(a, b)| a + share * (b - a)).collect();
            let is_usable = self.is_usable(&point);
            if is_usable {
                last = point;
            }
            is_usable
        });
        last
    }

    /// Takes the most outward step again and again, until it passes `goal`, gets no further or has taken `steps`.
    pub fn walk(
        &self,
        mut point: Vec<f64>,
        (axis, side): (usize, usize),
        goal: f64,
        score: f64,
        mut steps: f64,
    ) -> Result<f64> {
        let (outwards, origin, mut work, mut first_step) = ([-1.0, 1.0][side], point[axis], 0, None);
        while outwards * (goal - point[axis]) > 0.0 && steps > 0.0 {
            steps -= 1.0;
            let mut extremes = at_point(&point);
            work += self.step(&point, None, score, &mut extremes)?;
            let next = self.last_usable(&point, &extremes[axis][side]);
            let step = outwards * (next[axis] - point[axis]);
            let first_step = *first_step.get_or_insert(step);
            if step <= (4.0 * f64::EPSILON * point[axis].abs()).max(1e-6 * first_step) {
                break;
            } else if next != extremes[axis][side] {
                return Ok(next[axis]);
            }
            point = next;
            if work > WALK_BUDGET {
                // The steps are too short to follow. If they are shrinking, they end about this much further on.
                let left = (point[axis] - origin).abs() * step / (first_step - step).max(0.0);
                let (mut target, walls) = (point.clone(), self.view.walls().get(axis).copied());
                target[axis] += 0.5 * outwards * left.min(outwards * (goal - point[axis])).max(0.0);
                target[axis] = stop_at(walls.unwrap_or([Wall::Open; 2]), target[axis]);
                return Ok(self.last_usable(&point, &target)[axis]);
            }
        }
        Ok(point[axis])
    }

    /// Reports a state beyond a face at which the model breaks down. The end of the process is no breakdown, and
    /// nor is an infinite cost that the face all but touches, as at the logarithm of zero.
    pub fn check_defined(&self, point: &[f64], is_at_face: bool) -> Result<()> {
        let (mdp, x) = (self.view.mdp, (self.chart.0.read)(point));
        let is_singular = |u| mdp.is_feasible(&x, u) && mdp.cost(&x, u) == f64::INFINITY;
        if cost_if_terminal(self.view.mdp, &x)?.is_some()
            || (is_at_face && mdp.actions().iter().any(is_singular))
        {
            return Ok(());
        }
        offer_at(self.view, &x)?;
        if self.view.has_feasible_action(&x) { Ok(()) } else { Err(Error::no_feasible_action(&x)) }
    }
}

/// A step that a wall would turn back shows that the wall is within reach.
fn stop_at(walls: [Wall; 2], y: f64) -> f64 {
    let [low, high] = walls.map(Wall::position);
    y.max(low.unwrap_or(f64::NEG_INFINITY)).min(high.unwrap_or(f64::INFINITY))
}

pub(super) fn at_point(point: &[f64]) -> Extremes {
    vec![[point.to_vec(), point.to_vec()]; point.len()]
}

/// On each axis, the two points beyond which there is a mass of at most `tail`.
fn central(points: &[f64], weights: &[f64], dimension: usize, tail: f64) -> Vec<f64> {
    let (mut order, mut kept): (Vec<usize>, _) = ((0..weights.len()).collect(), Vec::new());
    for (axis, sign) in (0..dimension).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
        order.sort_by(|a, b| {
            (sign * points[a * dimension + axis]).total_cmp(&(sign * points[b * dimension + axis]))
        });
        let mut beyond = 0.0;
        let first = order.iter().find(|&&index| {
            beyond += weights[index];
            beyond > tail
        });
        kept.extend(first.into_iter().flat_map(|index| &points[index * dimension..][..dimension]));
    }
    kept
}
