//! The cost of one path under each objective.

use super::Policy;
use super::walker::Walker;
use crate::{Error, Mdp, Objective, Result, Stream};

/// The discounted weight below which a path may be ended by Russian roulette.
const ROULETTE_WEIGHT: f64 = 1e-3;
/// Roulette waits while the cost to come, judged by the last stage, passes this share of all that was paid.
/// That keeps the variance finite where costs grow.
const ROULETTE_SHARE: f64 = 1e-2;
/// A process whose discount leaves it more than `ENDLESS` stages must end by itself within `PATIENCE`.
const ENDLESS: f64 = 1e9;
const PATIENCE: usize = 1 << 22;

/// What one path reports.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PathCost {
    pub cost: f64,
    /// For average cost, the averages over the burn-in and over the stretch between it and the measured one.
    pub transient: [f64; 2],
    pub steps: usize,
}

impl<M: Mdp, P: Policy<M::State, Action = M::Action>> Walker<'_, M, P> {
    /// Runs the path to its end. Only average cost reads `burn_in`.
    pub fn cost(mut self, objective: Objective, burn_in: usize) -> Result<PathCost> {
        let (cost, transient) = match objective {
            Objective::Average => self.averages(burn_in)?,
            _ => (self.total(objective)?, [0.0; 2]),
        };
        Ok(PathCost { cost, transient, steps: self.stage })
    }

    /// A stage under roulette keeps its weight and is survived with probability `discount`, which has the same
    /// expectation as discounting it.
    fn total(&mut self, objective: Objective) -> Result<f64> {
        let (discount, limit) = (objective.discount(), step_limit(objective));
        let roulette_weight = if objective.stages().is_none() { ROULETTE_WEIGHT } else { -1.0 };
        let mut lives = lifetime(discount, &mut self.estimator);
        let (mut total, mut paid, mut weight) = (0.0, 0.0, 1.0);
        while self.stage < limit {
            let (_, cost, goes_on) = self.step()?;
            let cost = weight * cost;
            (total, paid) = (total + cost, paid + cost.abs());
            if !goes_on || discount == 0.0 {
                return Ok(total);
            }
            if weight <= roulette_weight && cost.abs() <= ROULETTE_SHARE * (1.0 - discount) * paid {
                lives -= 1;
                if lives == 0 {
                    return Ok(total);
                }
            } else {
                weight *= discount;
            }
        }
        if objective.stages() != Some(limit) {
            return Err(endless(objective));
        }
        Ok(total + weight * self.terminal_cost()?)
    }

    /// The average over the last of three stretches, and over the two before it. The first has a random
    /// length, so that a periodic process is met at a random phase. A process that has ended costs nothing.
    fn averages(&mut self, burn_in: usize) -> Result<(f64, [f64; 2])> {
        let quarter = burn_in.div_ceil(2);
        let first = ((0.5 + self.estimator.uniform()) * quarter as f64).ceil() as usize;
        let (mut means, mut goes_on) = ([0.0; 3], true);
        for (mean, length) in means.iter_mut().zip([first, quarter, 2 * quarter]) {
            let (end, mut total) = (self.stage + length, 0.0);
            while goes_on && self.stage < end {
                let cost;
                (_, cost, goes_on) = self.step()?;
                total += cost;
            }
            *mean = total / length as f64;
        }
        Ok((means[2], [means[0], means[1]]))
    }
}

/// The number of stages that a process runs if it survives each with probability `discount`.
pub(super) fn lifetime(discount: f64, rng: &mut Stream) -> usize {
    ((rng.exponential() / discount.ln().abs()) as usize).saturating_add(1)
}

/// The horizon, or the mean lifetime that the discount stands for.
fn typical_length(objective: Objective) -> f64 {
    objective.stages().map_or(1.0 / (1.0 - objective.discount()), |stages| stages as f64)
}

/// The most stages that a path may take.
pub(super) fn step_limit(objective: Objective) -> usize {
    if typical_length(objective) > ENDLESS { PATIENCE } else { objective.stages().unwrap_or(usize::MAX) }
}

#[cold]
pub(super) fn endless(objective: Objective) -> Error {
    Error::TooLarge {
        what: "a simulated path",
        needed: typical_length(objective),
        limit: ENDLESS,
        unit: "stages",
        remedy: "use a shorter horizon, a smaller discount, or average cost",
    }
}
