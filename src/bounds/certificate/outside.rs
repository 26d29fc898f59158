//! What is known outside the box, from the stated facts alone.

use std::array::from_fn;

use super::index::{MAX_AXES, indices};
use super::lattice::TAIL;
use super::model::{COST, METHOD};
use super::setting::{Setting, exceeds};
use crate::bounds::grid::distance_to_outside;
use crate::point::between;
use crate::{Error, Result, normal};

/// Tests the facts on a mesh around the box, from just beyond its faces to far away.
pub(super) fn probe<const D: usize>(setting: &Setting) -> Result<()> {
    let Setting { model, facts, axes, deviations, .. } = *setting;
    let lines: [Vec<f64>; D] = from_fn(|axis| {
        let (low, high, deviation) = (axes[axis].low(), axes[axis].high(), deviations[axis]);
        let (near, along) = [(64, 1), (8, 32), (2, 8)][D - 1];
        let near = (0..=near).map(|step| between(0.0, 4.0 * deviation, step, near));
        let distances = near.chain([0.5, 2.0].map(|share| share * (high - low)));
        let beyond =
            distances.flat_map(|distance| [(low - distance).next_down(), (high + distance).next_up()]);
        beyond.chain((0..=along).map(|step| between(low, high, step, along))).collect()
    });
    let centre = facts.centre(D)?;
    let square =
        |point: &[f64]| point.iter().zip(&centre).map(|(x, centre)| (x - centre).powi(2)).sum::<f64>();
    let variance: f64 = deviations.iter().map(|deviation| deviation * deviation).sum();
    let mut outputs = [[0.0; MAX_AXES + 1]];
    for index in indices(from_fn::<_, D, _>(|axis| lines[axis].len())) {
        let point: [f64; D] = from_fn(|axis| lines[axis][index[axis]]);
        if axes.iter().zip(point).all(|(axis, x)| axis.contains(x)) {
            continue;
        }
        let fallback = model.fallback(&point).transpose()?;
        // Far from the origin, a position within the box has fewer digits than a coordinate.
        let digits_lost: f64 =
            axes.iter().zip(point).map(|(axis, x)| x.abs() / (axis.high() - axis.low())).sum();
        for action in 0..model.action_count() {
            model.evaluate(&point, action, &mut outputs)?;
            let cost = outputs[0][COST];
            let refute = |fact, stated, observed| {
                Err(setting.contradiction(fact, [stated, observed], &[&point], action))
            };
            setting.check_cost(cost, 0.0, &point, action)?;
            if let Some(floor) =
                facts.outside_floor.filter(|&floor| exceeds(floor, cost, cost.abs() * digits_lost))
            {
                return refute("cost_outside_at_least", floor, cost);
            }
            let limits = [
                (
                    "second moment under the fallback",
                    facts.fallback_moment.map(|[a, b]| [b, a]),
                    square(&outputs[0][..D]) + variance,
                ),
                ("fallback_cost_at_most", facts.fallback_cost, cost),
            ];
            for (fact, limit, observed) in limits.into_iter().filter(|_| fallback == Some(action)) {
                if let Some([constant, quadratic]) = limit {
                    let stated = constant + quadratic * square(&point);
                    if exceeds(observed, stated, stated.abs() * digits_lost) {
                        return refute(fact, stated, observed);
                    }
                }
            }
        }
    }
    Ok(())
}

/// Bounds `E[|y − centre|² − |clamp y − centre|²]` for the next state y, which is 0 while y stays in the box.
pub(super) struct Overshoot<const D: usize> {
    faces: [[f64; 2]; D],
    centre: [f64; D],
    deviations: [f64; D],
}

impl<const D: usize> Overshoot<D> {
    /// Only a fallback policy gives a bound that grows outside the box.
    pub fn new(setting: &Setting) -> Result<Option<Self>> {
        let centre = setting.facts.centre(D)?;
        Ok(setting.facts.fallback_moment.map(|_| Self {
            faces: from_fn(|axis| [setting.axes[axis].low(), setting.axes[axis].high()]),
            centre: from_fn(|axis| centre[axis]),
            deviations: from_fn(|axis| setting.deviations[axis]),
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
/// makes this hold inside too, and any cost per step j with `j + (1 − β)·a ≥ rate`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ceiling {
    pub curvature: f64,
    pub rate: f64,
}

impl Ceiling {
    /// The ceilings that the facts allow: the flattest, and those steep enough to bring the rate down to `aim`.
    pub fn choices(setting: &Setting, aim: f64) -> Result<Vec<Self>> {
        let Setting { facts, discount, .. } = *setting;
        let is_average = discount == 1.0;
        let mut choices: Vec<Self> = Vec::new();
        choices.extend(facts.cost_ceiling.filter(|_| !is_average).map(|rate| Self { curvature: 0.0, rate }));
        let Some([contraction, offset]) = facts.fallback_moment else {
            let fact = if is_average {
                "a fallback policy, for the average cost"
            } else {
                "cost_at_most, or a fallback policy"
            };
            return if choices.is_empty() {
                Err(Error::MissingFact { result: METHOD, fact })
            } else {
                Ok(choices)
            };
        };
        let costs = facts.fallback_cost.into_iter().chain(facts.cost_ceiling.map(|ceiling| [ceiling, 0.0]));
        if costs.clone().next().is_none() {
            return Err(Error::MissingFact {
                result: METHOD,
                fact: "cost_at_most, or fallback_cost_at_most",
            });
        }
        let nearest = distance_to_outside(setting.axes, &facts.centre(setting.axes.len())?).powi(2);
        let shrinkage = 1.0 - discount * contraction;
        let descent = shrinkage * nearest - discount * offset;
        for [constant, quadratic] in costs.filter(|_| shrinkage > 0.0) {
            let at = |curvature: f64| Self {
                curvature,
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
                "the contraction is {contraction:?}, the offset {offset:?}, and the box reaches {:?} from the centre",
                nearest.sqrt()
            );
            return Err(Error::Precondition { result: METHOD, requirement, found });
        }
        Ok(choices)
    }
}
