//! Saving the state of a linear learner.

use serde::{Deserialize, Serialize};

use super::{LinearState, Schedule};
use crate::error::{nonempty, nonnegative};
use crate::objective::Objective;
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
        Objective::Discounted(self.discount).validated()?;
        plausible_steps(self.steps)?;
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
    }),
}
