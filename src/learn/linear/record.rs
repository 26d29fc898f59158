//! Saving the state of a linear learner.

use serde::{Deserialize, Serialize};

use super::LinearState;
use super::preconditioner::Preconditioner;
use crate::error::{nonempty, nonnegative, require};
use crate::learn::step_size::Schedule;
use crate::record::{finite_list, plausible_steps, recorded};

#[derive(Serialize, Deserialize)]
struct Record {
    weights: Vec<f64>,
    step_size: Schedule,
    slow_weights: Vec<f64>,
    slow_step_size: Option<Schedule>,
    discount: f64,
    steps: u64,
    largest_cost: f64,
    largest_square: f64,
    initial_norm: f64,
    #[serde(default)]
    endings: u64,
    preconditioner: Option<Preconditioner>,
}

impl Record {
    fn checked(self) -> crate::error::Result<Self> {
        nonempty("weights", &self.weights)?;
        let dimension = self.weights.len();
        finite_list("weights", dimension, &self.weights)?;
        finite_list(
            "slow weights",
            self.slow_step_size.as_ref().map_or(0, |_| dimension),
            &self.slow_weights,
        )?;
        require((0.0..=1.0).contains(&self.discount), "the discount", self.discount, "in [0, 1]")?;
        plausible_steps(self.steps.max(self.endings))?;
        if let Some(Preconditioner { gram, inverse, average, .. }) = &self.preconditioner {
            finite_list("averaged weights", dimension, average)?;
            finite_list("products of features", dimension.saturating_mul(dimension), gram)?;
            finite_list("entries of the inverse covariance", gram.len(), inverse)?;
        }
        for size in [self.largest_cost, self.largest_square, self.initial_norm] {
            nonnegative("the size of the costs, features or weights", size)?;
        }
        Ok(self)
    }
}

recorded! {
    "LinearState": LinearState,
    save |state| Record::checked(Record {
        weights: state.fast.clone(),
        step_size: state.schedule.clone(),
        slow_weights: state.slow.clone(),
        slow_step_size: state.slow_schedule.clone(),
        discount: state.discount,
        steps: state.steps,
        largest_cost: state.largest_cost,
        largest_square: state.largest_square,
        initial_norm: state.initial_norm,
        endings: state.endings,
        preconditioner: state.preconditioner.clone(),
    })?,
    load |record: Record| record.checked().map(|record| Self {
        fast: record.weights,
        schedule: record.step_size,
        slow: record.slow_weights,
        slow_schedule: record.slow_step_size,
        discount: record.discount,
        steps: record.steps,
        largest_cost: record.largest_cost,
        largest_square: record.largest_square,
        initial_norm: record.initial_norm,
        endings: record.endings,
        preconditioner: record.preconditioner,
    }),
}
