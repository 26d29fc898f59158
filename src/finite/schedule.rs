//! Decides how well each greedy policy is evaluated: roughly while policies still change, then closely.

use super::linear::{Goal, Steps};
use super::settings::Method;

/// A policy has settled if a sweep over all actions multiplies its residual by no more than this.
const SETTLED_GROWTH: f64 = 2.0;
/// The share of the residual that an evaluation may leave: at first, while policies change, and at the least.
/// These and the counts below were tuned on the benchmarks.
const FIRST_SHARE: f64 = 0.1;
const CHANGING_SHARE: f64 = 0.03;
const LEAST_SHARE: f64 = 1e-4;
/// The factor by which that share falls in each round of a settled policy.
const SHARE_CUT: f64 = 10.0;
/// The sweeps of the first evaluation, and their growth in a round with a changing or a settled policy.
const FIRST_SWEEPS: f64 = 4.0;
const CHANGING_SWEEP_GROWTH: f64 = 1.2;
const SETTLED_SWEEP_GROWTH: f64 = 1.5;

pub(super) struct EvaluationSchedule {
    method: Method,
    /// The share of the residual that an evaluation may leave.
    share: f64,
    sweeps: f64,
    /// The residual that the latest evaluation left.
    pub reached: f64,
}

impl EvaluationSchedule {
    pub fn new(method: Method) -> Self {
        Self { method, share: FIRST_SHARE, sweeps: FIRST_SWEEPS, reached: 0.0 }
    }

    /// Keeps the next evaluation as short as the first.
    pub fn hold_back(&mut self) {
        self.sweeps = FIRST_SWEEPS;
    }

    /// The goal for a residual of size `distance`, when `enough` would meet the tolerance.
    pub fn goal(&mut self, distance: f64, enough: f64) -> Goal {
        let growth;
        (self.share, growth) = match distance <= SETTLED_GROWTH * self.reached {
            true => ((self.share / SHARE_CUT).max(LEAST_SHARE), SETTLED_SWEEP_GROWTH),
            false => (CHANGING_SHARE, CHANGING_SWEEP_GROWTH),
        };
        self.sweeps = (self.sweeps * growth).min(Goal::LONGEST as f64);
        let enough = enough.min(distance / 2.0);
        let (distance, sweeps) = match self.method {
            Method::ValueIteration => (enough, 0),
            Method::PolicyIteration => (enough, Goal::LONGEST),
            _ => (enough.max(self.share * distance), self.sweeps as usize),
        };
        Goal { distance, sweeps, steps: Steps::Any }
    }
}
