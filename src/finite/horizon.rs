//! Backward induction.

use super::budget::Budget;
use super::operator::{Improvement, Operator, cost_span};
use super::settings::Settings;
use super::solution::{Criterion, Solution};
use super::span::{ROUNDOFF, Span, lean, least_nonzero, sweep_rounding};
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
        improvement.enter_stage(stage);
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
    let mut error_bounds = vec![error; states];
    if error > settings.allowed_state_error(least_nonzero(values[..states].iter().copied())) {
        let own = state_bounds(operator, &mut *improvement, stages, discount, &values)?;
        error_bounds.iter_mut().zip(own).for_each(|(bound, own)| *bound = bound.min(own));
    }
    Ok(Solution {
        states,
        values,
        policy,
        criterion: Criterion::FiniteHorizon,
        error_bound,
        error_bounds,
        sweeps: stages,
        stopped: false,
    })
}

/// A bound for each value of stage 0 on its own scale, given the `values` of all stages.
fn state_bounds(
    operator: &dyn Operator,
    improvement: &mut dyn Improvement,
    stages: usize,
    discount: f64,
    values: &[f64],
) -> Result<Vec<f64>> {
    let (states, roundings) = (operator.state_count(), improvement.roundings());
    let (first, terminal) = (&values[..states], &values[stages * states..]);
    let underflow = stages as f64 * f64::MIN_POSITIVE;
    if !cost_span(operator).hull(Span::of(terminal)).has_both_signs() {
        // Nothing cancels, so each stage adds only its own relative error.
        let share = (2.0 * stages as f64 * (roundings + 3) as f64 * ROUNDOFF).exp_m1();
        return Ok(first.iter().map(|value| share * value.abs() + underflow).collect());
    }
    // Two more passes, which round all upwards and all downwards, enclose the exact values.
    let (mut bounds, mut leaning, mut actions) = (vec![0.0_f64; states], vec![0.0; states], vec![0; states]);
    for sign in [1.0, -1.0] {
        let mut side = terminal.to_vec();
        for stage in (0..stages).rev() {
            improvement.enter_stage(stage);
            lean(&side, sign, roundings + 2, &mut leaning);
            improvement.improve(&leaning, discount, &mut side, &mut actions)?;
        }
        for ((bound, side), value) in bounds.iter_mut().zip(side).zip(first) {
            *bound = bound
                .max((side - value).abs() * (1.0 + 4.0 * ROUNDOFF) + 2.0 * ROUNDOFF * side.abs() + underflow);
        }
    }
    Ok(bounds)
}
