//! Backward induction.

use super::budget::Budget;
use super::operator::Operator;
use super::settings::Settings;
use super::solution::{Criterion, Solution};
use super::span::{Span, sweep_rounding};
use crate::error::{Error, Result, require};
use crate::memory;

pub(super) fn solve(
    settings: &Settings,
    operator: &dyn Operator,
    stages: usize,
    discount: f64,
    terminal_costs: Option<&[f64]>,
) -> Result<Solution> {
    let states = operator.state_count();
    memory::check("a table for every stage", &[stages.saturating_add(1), states, 16], settings.memory_limit)?;
    let limit = settings.max_sweeps.unwrap_or(stages);
    require(limit >= stages, "the most sweeps", limit as f64, "at least the number of stages")?;

    let (mut values, mut policy) = (vec![0.0; (stages + 1) * states], vec![0; stages * states]);
    if let Some(costs) = terminal_costs {
        values[stages * states..].copy_from_slice(costs);
    }
    let mut budget = Budget::new(settings, operator);
    budget.total = Some(stages as u64);
    let (mut improvement, mut actions) = (operator.improvement(), vec![0; states]);
    let mut size = Span::of(&values[stages * states..]).finite()?.magnitude();
    let (mut largest, mut error, mut error_bound) = (size, 0.0, 0.0_f64);
    for stage in (0..stages).rev() {
        if budget.stopped {
            return Err(Error::Stopped { task: "solving a finite horizon" });
        }
        let (now, later) = values[stage * states..][..2 * states].split_at_mut(states);
        improvement.improve(later, discount, now, &mut actions)?;
        for (slot, &action) in policy[stage * states..].iter_mut().zip(&actions) {
            *slot = action as usize;
        }
        let later_size = std::mem::replace(&mut size, Span::of(now).finite()?.magnitude());
        error = discount * error + sweep_rounding(improvement.roundings(), discount * later_size, size);
        (largest, error_bound) = (largest.max(size), error_bound.max(error));
        budget.spend();
    }
    let tolerance = settings.allowed_error(largest);
    if error_bound > tolerance && !settings.accepts_a_miss(true, error_bound / largest) {
        return Err(budget.not_converged(error_bound, tolerance, true));
    }
    Ok(Solution {
        states,
        values,
        policy,
        criterion: Criterion::FiniteHorizon,
        error_bound,
        sweeps: stages,
        stopped: false,
    })
}
