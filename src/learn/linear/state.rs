//! The weights of a linear learner, and their update.

use super::preconditioner::{Preconditioner, dot};
use crate::error::{Error, Result};
use crate::learn::step_size::Schedule;

/// Values this many times larger than any policy could cost are taken to have diverged.
const RUNAWAY: f64 = 100.0;

/// The default step decays with this power: slowly enough to forget the start, and fast enough to converge.
const DEFAULT_POWER: f64 = 0.6;

/// Over a horizon of H steps the default step is at least this times `H/t`, so that the error of the start falls
/// as the cube of t.
const FORGETTING_ORDER: f64 = 3.0;

/// A long horizon raises the step no further than this, since the minimum would turn its noise into bias.
const LONGEST_RAISED_STEP: f64 = 0.02;

/// The weights and step sizes of a [`LinearQLearning`](super::LinearQLearning): everything but its closures and actions. Another learner
/// with the same ones can [`resume`](super::LinearQLearning::resume) from it.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearState {
    pub(super) fast: Vec<f64>,
    /// The weights of the coupled rule's targets; empty for the plain rule.
    pub(super) slow: Vec<f64>,
    /// 1 for total cost.
    pub(super) discount: f64,
    pub(super) schedule: Schedule,
    pub(super) slow_schedule: Option<Schedule>,
    pub(super) steps: u64,
    /// The largest `|c|` so far.
    pub(super) largest_cost: f64,
    /// The largest `‖φ‖²` so far.
    pub(super) largest_square: f64,
    pub(super) initial_norm: f64,
    /// The transitions that ended the process.
    pub(super) endings: u64,
    /// Only the default rule has one.
    pub(super) preconditioner: Option<Preconditioner>,
}

impl LinearState {
    /// The default rule, from `θ = 0`.
    pub(super) fn new(dimension: usize, discount: f64) -> Self {
        let fast = vec![0.0; dimension];
        Self {
            preconditioner: Preconditioner::starting_from(&fast),
            fast,
            slow: Vec::new(),
            discount,
            schedule: Schedule::polynomial(DEFAULT_POWER),
            slow_schedule: None,
            steps: 0,
            largest_cost: 0.0,
            largest_square: 0.0,
            initial_norm: 0.0,
            endings: 0,
        }
    }

    /// The weights that are reported.
    pub(super) fn estimate(&self) -> &[f64] {
        self.preconditioner.as_ref().map_or(&self.fast, |preconditioner| &preconditioner.average)
    }

    /// Moves the weights for a transition whose action `value` should be `target`. The first half of `scratch` holds
    /// its features.
    #[inline(always)]
    pub(super) fn update(
        &mut self,
        scratch: &mut [f64],
        (cost, ended): (f64, bool),
        value: f64,
        target: f64,
    ) -> Result<()> {
        let (features, direction) = scratch.split_at_mut(self.fast.len());
        let largest_square = self.largest_square.max(dot(features, features));
        let largest_cost = self.largest_cost.max(cost.abs());
        // Without a discount, no episode in the data is longer than the data.
        let horizon =
            if self.discount < 1.0 { (1.0 - self.discount).recip() } else { (self.steps + 1) as f64 };
        let plausible = largest_cost * horizon + self.initial_norm * largest_square.sqrt();
        if !(value.abs() <= RUNAWAY * plausible && largest_square.is_finite() && target.is_finite()) {
            let remedy = "use other features or a smaller discount, or learn on bins, which cannot diverge";
            return Err(Error::Diverged { steps: self.steps, remedy });
        }
        (self.largest_square, self.largest_cost, self.steps) = (largest_square, largest_cost, self.steps + 1);
        self.endings += u64::from(ended);
        if let Some(schedule) = &self.slow_schedule {
            let step = schedule.at(self.steps);
            self.slow
                .iter_mut()
                .zip(&*features)
                .for_each(|(slow, feature)| *slow += step * (feature * value - *slow));
        }
        let step = self.schedule.at(self.steps);
        if let Some(preconditioner) = &mut self.preconditioner {
            let horizons = (1.0 - self.discount) * self.steps as f64 + self.discount * self.endings as f64;
            let step = step.max((FORGETTING_ORDER / horizons).min(LONGEST_RAISED_STEP));
            preconditioner.update(&mut self.fast, features, direction, (self.steps, step), target - value);
        } else if largest_square > 0.0 {
            let change = step / largest_square * (target - value);
            self.fast.iter_mut().zip(&*features).for_each(|(weight, feature)| *weight += change * feature);
        }
        Ok(())
    }
}
