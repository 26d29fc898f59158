//! What is known outside the box, from the stated facts alone.

use std::array::from_fn;

use super::input::{ProofInput, ROUNDING, STATED_ROUNDING, exceeds};
use super::interval::{extremes, larger};
use super::lattice::TAIL;
use super::model::{COST, MAX_AXES, METHOD};
use crate::error::{Error, Result};
use crate::normal;
use crate::point::between;
use crate::regularity::distance_to_outside;
use crate::shape::Shape;

/// By dimension, the probes just beyond each face and those across the box, along one axis. Their product over
/// the axes stays under ten thousand.
const PROBES: [(usize, usize); 3] = [(64, 32), (8, 32), (2, 8)];

/// The near probes reach this many standard deviations past a face, as far as the noise often carries a state.
const NEAR_DEVIATIONS: f64 = 4.0;

/// The far probes lie this many widths of the box past a face, where a fact about growth would first show false.
const FAR_WIDTHS: [f64; 2] = [0.5, 2.0];

/// Tests the facts on a mesh around the box, from just beyond its faces to far away.
pub(super) fn probe<const D: usize>(input: &ProofInput) -> Result<()> {
    let ProofInput { model, facts, axes, deviations, .. } = *input;
    let lines: [Vec<f64>; D] = from_fn(|axis| {
        let (low, high, deviation) = (axes[axis].low(), axes[axis].high(), deviations[axis]);
        let (near, along) = PROBES[D - 1];
        let near = (0..=near).map(|step| between(0.0, NEAR_DEVIATIONS * deviation, step, near));
        let distances = near.chain(FAR_WIDTHS.map(|share| share * (high - low)));
        let beyond =
            distances.flat_map(|distance| [(low - distance).next_down(), (high + distance).next_up()]);
        beyond.chain((0..=along).map(|step| between(low, high, step, along))).collect()
    });
    let mesh = || {
        Shape::fixed(lines.each_ref().map(Vec::len))
            .positions()
            .map(|index| from_fn::<_, D, _>(|axis| lines[axis][index[axis]]))
    };
    let is_inside = |point: &[f64; D]| axes.iter().zip(point).all(|(axis, &x)| axis.contains(x));
    let (mut outputs, mut costs) = ([[0.0; MAX_AXES + 1]], Vec::new());
    for point in mesh().filter(is_inside) {
        for action in 0..model.action_count() {
            model.evaluate(&point, action, &mut outputs)?;
            costs.push(outputs[0][COST]);
        }
    }
    let [least, greatest] = extremes(costs);

    // A squared distance from the centre, and the size of what rounds it: far from the origin, a coordinate.
    let centre = facts.centre(D)?;
    let square = |point: &[f64]| {
        point.iter().zip(&centre).fold([0.0; 2], |[square, size], (x, centre)| {
            [square + (x - centre).powi(2), size + (x - centre).abs() * (x.abs() + centre.abs())]
        })
    };
    let variance: f64 = deviations.iter().map(|deviation| deviation * deviation).sum();
    for point in mesh().filter(|point| !is_inside(point)) {
        let (fallback, [distance, distance_size]) = (model.fallback(&point).transpose()?, square(&point));
        // Far from the origin a coordinate is rounded coarsely. That affects the part of the cost that varies.
        let digits_lost: f64 =
            axes.iter().zip(point).map(|(axis, x)| x.abs() / (axis.high() - axis.low())).sum();
        let cost_size = larger(-least, greatest) + (greatest - least) * digits_lost;
        for action in 0..model.action_count() {
            model.evaluate(&point, action, &mut outputs)?;
            let (cost, [next, next_size]) = (outputs[0][COST], square(&outputs[0][..D]));
            let refute = |fact, stated, observed| {
                Err(input.contradiction(fact, [stated, observed], &[&point], action))
            };
            input.check_cost(cost, cost_size, &point, action)?;
            if let Some(floor) = facts.outside_floor.filter(|&floor| exceeds(floor, cost, cost_size)) {
                return refute("cost_outside_at_least", floor, cost);
            }
            let moment = facts.fallback_moment.map(|[contraction, offset]| [offset, contraction]);
            let limits = [
                ("second moment under the fallback", moment, next + variance, next_size),
                ("fallback_cost_at_most", facts.fallback_cost, cost, cost_size),
            ];
            for (fact, limit, observed, size) in limits.into_iter().filter(|_| fallback == Some(action)) {
                if let Some([constant, quadratic]) = limit {
                    let stated = constant + quadratic * distance;
                    if exceeds(observed, stated, size + constant.abs() + quadratic * distance_size) {
                        return refute(fact, stated, observed);
                    }
                }
            }
        }
    }
    facts.minorization.map_or(Ok(()), |minorization| check_overlap(input, minorization.mass(), mesh()))
}

/// A minorizing measure lies under both of the laws whose means are farthest apart on an axis.
fn check_overlap<const D: usize>(
    input: &ProofInput,
    mass: f64,
    mesh: impl Iterator<Item = [f64; D]>,
) -> Result<()> {
    let mut outputs = [[0.0; MAX_AXES + 1]];
    let mut farthest = [[(f64::NEG_INFINITY, [0.0; D], 0); 2]; D];
    for point in mesh {
        for action in 0..input.model.action_count() {
            input.model.evaluate(&point, action, &mut outputs)?;
            for (ends, mean) in farthest.iter_mut().zip(outputs[0]) {
                for (end, reach) in ends.iter_mut().zip([-mean, mean]).filter(|(end, reach)| *reach > end.0) {
                    *end = (reach, point, action);
                }
            }
        }
    }
    for (ends, deviation) in farthest.iter().zip(input.deviations) {
        let [(below, ..), (above, ..)] = ends;
        let gap = below + above - ROUNDING * (below.abs() + above.abs());
        let overlap = 2.0 * normal::cdf(-0.5 * gap / deviation);
        if mass > overlap * (1.0 + STATED_ROUNDING) {
            let witness = ends.map(|(_, point, action)| input.model.witness(&[&point], action)).join(" and ");
            return Err(Error::Contradiction {
                fact: "minorization",
                stated: mass,
                observed: overlap,
                witness,
            });
        }
    }
    Ok(())
}

/// The least chance of landing in the box, from any state: the minorizing mass, less the chance that a step from
/// the middle of the box leaves it.
fn chance_of_return(input: &ProofInput, mass: f64) -> Result<f64> {
    let middle: Vec<f64> = input.axes.iter().map(|axis| axis.low().midpoint(axis.high())).collect();
    let (mut outputs, mut leaving) = ([[0.0; MAX_AXES + 1]], 1.0_f64);
    for action in 0..input.model.action_count() {
        input.model.evaluate(&middle, action, &mut outputs)?;
        let tails =
            input.axes.iter().zip(input.deviations).zip(outputs[0]).map(|((axis, deviation), mean)| {
                normal::cdf((axis.low() - mean) / deviation) + normal::cdf((mean - axis.high()) / deviation)
            });
        leaving = leaving.min(tails.sum());
    }
    Ok(mass - leaving)
}

/// Bounds `E[|y − centre|² − |clamp y − centre|²]` for the next state y, which is 0 while y stays in the box.
pub(super) struct Overshoot<const D: usize> {
    faces: [[f64; 2]; D],
    centre: [f64; D],
    deviations: [f64; D],
}

impl<const D: usize> Overshoot<D> {
    /// Only a fallback policy gives a bound that grows outside the box.
    pub fn new(input: &ProofInput) -> Result<Option<Self>> {
        let centre = input.facts.centre(D)?;
        Ok(input.facts.fallback_moment.map(|_| Self {
            faces: from_fn(|axis| [input.axes[axis].low(), input.axes[axis].high()]),
            centre: from_fn(|axis| centre[axis]),
            deviations: from_fn(|axis| input.deviations[axis]),
        }))
    }

    /// The bound for every mean in a box. Each face's term grows as the mean moves towards it.
    pub fn from(&self, means: [[f64; 2]; D]) -> f64 {
        let past_face = |axis: usize, end: usize| {
            let (outwards, face, deviation) =
                ([-1.0, 1.0][end], self.faces[axis][end], self.deviations[axis]);
            let z = outwards * (means[axis][end] - face) / deviation;
            if z < -TAIL {
                return 0.0;
            }
            let (mass, density) = (normal::cdf(z), normal::density(z));
            let (first, second) = (z * mass + density, (z * z + 1.0) * mass + z * density);
            deviation * (deviation * second + 2.0 * (outwards * (face - self.centre[axis])).max(0.0) * first)
        };
        (0..D).map(|axis| past_face(axis, 0) + past_face(axis, 1)).sum()
    }
}

/// Outside the box the certified policy's relative cost is at most `a + curvature·|y − centre|²`, for any a that
/// makes this hold inside too with `clearance` to spare, and any cost per step j with `j + (1 − β)·a ≥ rate`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ceiling {
    pub curvature: f64,
    pub clearance: f64,
    pub rate: f64,
}

impl Ceiling {
    /// The ceilings that the facts allow: the flattest, and those that bring the rate down to `aim`.
    pub fn choices(input: &ProofInput, aim: f64) -> Result<Vec<Self>> {
        let ProofInput { facts, discount, .. } = *input;
        let mut choices: Vec<Self> = Vec::new();
        // A bounded cost says nothing of the average: the state leaves the box in the end, and may never return.
        let mut refusal = Error::MissingFact {
            result: METHOD,
            fact: match discount < 1.0 {
                true => "cost_at_most, or a fallback policy",
                false => {
                    "a way back to the box for the average cost: a fallback policy, or a minorization with \
                          cost_at_most"
                }
            },
        };
        if let Some(rate) = facts.cost_ceiling {
            choices.extend((discount < 1.0).then_some(Self { curvature: 0.0, clearance: 0.0, rate }));
            if let Some(minorization) = facts.minorization {
                let chance = discount * chance_of_return(input, minorization.mass())?;
                let clearance = (rate - aim).max(0.0) / chance;
                choices.extend((chance > 0.0).then_some(Self {
                    curvature: 0.0,
                    clearance,
                    rate: rate.min(aim),
                }));
                refusal = Error::Precondition {
                    result: METHOD,
                    requirement: "a box that holds some of the minorizing mass",
                    found: format!(
                        "a step from its middle leaves it with a chance above {:?}",
                        minorization.mass()
                    ),
                };
            }
        }
        if let Some(moment) = facts.fallback_moment {
            let centre = facts.centre(input.axes.len())?;
            match Self::under_fallback(input, moment, distance_to_outside(input.axes, &centre), aim) {
                Ok(more) => choices.extend(more),
                Err(error) => refusal = error,
            }
        }
        if choices.is_empty() { Err(refusal) } else { Ok(choices) }
    }

    /// The box holds the ball of this `radius` around the centre.
    fn under_fallback(
        input: &ProofInput,
        [contraction, offset]: [f64; 2],
        radius: f64,
        aim: f64,
    ) -> Result<Vec<Self>> {
        let ProofInput { facts, discount, .. } = *input;
        let is_average = discount == 1.0;
        let costs = facts.fallback_cost.into_iter().chain(facts.cost_ceiling.map(|ceiling| [ceiling, 0.0]));
        if costs.clone().next().is_none() {
            return Err(Error::MissingFact {
                result: METHOD,
                fact: "cost_at_most, or fallback_cost_at_most",
            });
        }
        let (nearest, shrinkage) = (radius * radius, 1.0 - discount * contraction);
        let descent = shrinkage * nearest - discount * offset;
        let mut choices = Vec::new();
        for [constant, quadratic] in costs.filter(|_| shrinkage > 0.0) {
            let at = |curvature: f64| Self {
                curvature,
                clearance: 0.0,
                rate: constant + quadratic * nearest - curvature * descent,
            };
            let flattest = quadratic / shrinkage;
            choices.extend((!is_average).then(|| at(flattest)));
            choices.extend((descent > 0.0).then(|| at(flattest.max((at(0.0).rate - aim) / descent))));
        }
        if choices.is_empty() {
            let requirement = match is_average {
                true => "a box outside which the fallback shrinks the second moment",
                false => "a fallback whose contraction times the discount is below 1",
            };
            let found = format!(
                "the contraction is {contraction:?}, the offset {offset:?}, and the box reaches {radius:?} from \
                 the centre"
            );
            return Err(Error::Precondition { result: METHOD, requirement, found });
        }
        Ok(choices)
    }
}
