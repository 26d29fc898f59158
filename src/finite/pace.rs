//! Decides how well each greedy policy is evaluated: roughly while policies still change, then closely.

use super::linear::Goal;
use super::solver::Method;

pub(super) struct Pace {
    method: Method,
    /// The share of the residual that an evaluation may leave.
    share: f64,
    sweeps: f64,
    /// The residual that the latest evaluation left.
    pub reached: f64,
}

impl Pace {
    pub fn new(method: Method) -> Self {
        Self { method, share: 0.1, sweeps: 4.0, reached: 0.0 }
    }

    /// The goal for a residual of size `distance`, when `enough` would meet the tolerance.
    pub fn goal(&mut self, distance: f64, enough: f64) -> Goal {
        let policy_has_settled = distance <= 2.0 * self.reached;
        self.share = if policy_has_settled { (self.share / 10.0).max(1e-4) } else { 0.03 };
        self.sweeps = (self.sweeps * if policy_has_settled { 1.5 } else { 1.2 }).min(Goal::LONGEST as f64);
        let enough = enough.min(distance / 2.0);
        match self.method {
            Method::ValueIteration => Goal { distance: enough, sweeps: 0 },
            Method::PolicyIteration => Goal { distance: enough, sweeps: Goal::LONGEST },
            _ => Goal { distance: enough.max(self.share * distance), sweeps: self.sweeps as usize },
        }
    }
}
