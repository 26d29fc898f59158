//! Keeps policy iteration among the policies that end, where there is little or no discount.
//!
//! If one step of a policy lowers v at every state, the policy ends, or else it goes round a cycle of negative
//! cost. Where no cost is negative, it is enough that the step raises v by less than half the state's least cost.
//! A greedy policy that fails this test is not taken up, and the last one that passed is evaluated further.

use super::budget::Budget;
use super::graph::Graph;
use super::operator::{Operator, policy_pairs};
use super::settings::Settings;
use super::span::ROUNDOFF;
use super::stopping::STOP;
use crate::error::{Error, Result};

pub(super) struct Guard {
    /// The least cost of each state, or nothing if some cost is negative.
    least_costs: Option<Vec<f64>>,
    /// The latest policy that is known to end, unless the model has a negative cycle.
    pub policy: Option<Vec<u32>>,
    /// Whether that policy was given, and is to be evaluated before any other is looked at.
    pub is_holding: bool,
    /// Whether the graph has shown that it does end.
    is_checked: bool,
    /// The count of sweeps at which to give up hoping that such a policy turns up by itself.
    pub deadline: usize,
    /// Whether a search of the graph is cheap, and so is also worth making while the values are still rough then.
    has_short_rows: bool,
}

impl Guard {
    pub fn hoping(least_costs: Option<Vec<f64>>, deadline: usize, has_short_rows: bool) -> Self {
        Self { least_costs, policy: None, is_holding: false, is_checked: true, deadline, has_short_rows }
    }

    /// `policy` must end.
    pub fn with_policy(least_costs: Option<Vec<f64>>, policy: Vec<u32>) -> Self {
        Self { policy: Some(policy), is_holding: true, ..Self::hoping(least_costs, usize::MAX, false) }
    }

    pub fn calls_for_a_search(&self, sweeps: usize, is_rough: bool) -> bool {
        sweeps >= self.deadline && (self.policy.is_none() || (is_rough && self.has_short_rows))
    }

    pub fn least_costs(&self) -> Option<&[f64]> {
        self.least_costs.as_deref()
    }

    /// Takes up `policy` if its step from `values` to at most `next` passes the test.
    pub fn admit(&mut self, policy: &[u32], values: &[f64], next: &[f64]) -> bool {
        let passes = (0..policy.len()).all(|state| {
            let rise = self.least_costs.as_ref().map_or(0.0, |costs| costs[state] / 2.0);
            let rounding = 4.0 * ROUNDOFF * values[state].abs() + f64::MIN_POSITIVE;
            policy[state] == STOP || next[state] - values[state] + rounding <= rise
        });
        if passes && self.policy.as_deref() != Some(policy) {
            self.is_checked = false;
            policy.clone_into(self.policy.get_or_insert_default());
        }
        passes
    }

    /// Fails if the policy that was taken up does not end, which proves a cycle of negative cost.
    pub fn refuse_a_negative_cycle(
        &mut self,
        settings: &Settings,
        operator: &dyn Operator,
        budget: &mut Budget,
    ) -> Result<()> {
        let (None, Some(policy)) = (&self.least_costs, &self.policy) else { return Ok(()) };
        if std::mem::replace(&mut self.is_checked, true) {
            return Ok(());
        }
        let mut graph = Graph::new(settings, operator, policy_pairs(operator, policy).collect())?;
        let endless = graph.can_end(budget)?.iter().position(|can_end| !can_end);
        endless.map_or(Ok(()), |state| Err(Error::NegativeCycle { state: state.to_string() }))
    }
}
