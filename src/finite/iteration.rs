//! The one loop behind every method for an infinite horizon.
//!
//! Each round sweeps over all actions, which gives the greedy policy and a bound, then corrects the values
//! towards those of that policy. Unless the process can end, values are kept relative to the least of them,
//! so that rounding scales with their differences and not with `cost / (1 − β)`.

use super::budget::Budget;
use super::linear::{Goal, LinearSolver, Steps, Unknown};
use super::model::widen;
use super::operator::Operator;
use super::schedule::EvaluationSchedule;
use super::settings::{LOOSEST_DEFAULT, Settings};
use super::solution::{Criterion, Solution};
use super::span::{ROUNDOFF, Span, sweep_rounding};
use super::unequal_gains::{self, GainWatch};
use crate::error::{Error, Result};

/// What one sweep proves.
#[derive(Clone, Copy)]
struct SpanBound {
    /// The range of the residual `Tv − v`.
    residual: Span,
    /// The constant that the residual is taken to be tending to.
    level: f64,
    /// The worst case of rounding in each residual.
    rounding: f64,
    /// What an error in the residual is multiplied by in the result.
    leverage: f64,
    bound: f64,
    /// The size of the result, which the tolerance is relative to.
    scale: f64,
}

impl SpanBound {
    fn distance(&self) -> f64 {
        self.residual.reach_from(self.level)
    }
}

struct Iteration<'a> {
    equations: LinearSolver<'a>,
    budget: Budget<'a>,
    /// One for average cost.
    discount: f64,
    can_end: bool,
    values: Vec<f64>,
    next: Vec<f64>,
    residual: Vec<f64>,
    policy: Vec<u32>,
}

pub(super) fn solve(
    settings: &Settings,
    operator: &dyn Operator,
    discount: f64,
    start: Option<&[f64]>,
) -> Result<Solution> {
    let (states, can_end, is_average) = (operator.state_count(), operator.can_end(), discount == 1.0);
    if is_average && can_end {
        return Err(Error::Unsupported {
            method: "average cost",
            case: "a process that can end",
            remedy: "use a discount near 1 for its total cost, or a finite horizon",
        });
    }
    let unknown = if can_end { Unknown::Values } else { Unknown::RelativeValues };
    let mut iteration = Iteration {
        equations: LinearSolver::new(settings, operator, discount, unknown)?,
        budget: Budget::new(settings, operator),
        discount,
        can_end,
        values: start.map_or_else(|| vec![0.0; states], <[f64]>::to_vec),
        next: vec![0.0; states],
        residual: vec![0.0; states],
        policy: vec![0; states],
    };
    let (mut pace, mut gains) = (EvaluationSchedule::new(settings.method), GainWatch::default());
    let mut rounds_in_the_noise = 0;
    loop {
        let estimate = iteration.improve()?;
        let allowed = settings.allowed_error(estimate.scale);
        if estimate.bound <= allowed {
            return Ok(iteration.finish(estimate, false));
        }
        rounds_in_the_noise += usize::from(estimate.distance() <= 2.0 * estimate.rounding);
        let out_of_precision = rounds_in_the_noise >= 3 || estimate.distance() <= estimate.rounding / 8.0;
        let is_last = out_of_precision || !iteration.budget.allows(1);
        if is_average && (gains.is_due(estimate.distance(), estimate.rounding) || is_last) {
            unequal_gains::check(operator, &iteration.policy, &iteration.residual, estimate.rounding)?;
        }
        if is_last {
            return iteration.conclude(settings, operator, estimate, out_of_precision);
        }
        let enough = (0.7 * allowed / estimate.leverage - estimate.rounding).max(estimate.rounding / 16.0);
        let goal = pace.goal(estimate.distance(), enough);
        let Iteration { equations, budget, values, residual, next, policy, .. } = &mut iteration;
        pace.reached = equations.correct(policy, values, residual, next, goal, budget);
    }
}

impl Iteration<'_> {
    /// Ends a solve that can go no further, though its ordinary bound misses the tolerance.
    fn conclude(
        mut self,
        settings: &Settings,
        operator: &dyn Operator,
        mut estimate: SpanBound,
        out_of_precision: bool,
    ) -> Result<Solution> {
        let mut scale = estimate.scale;
        let mut allowed = settings.allowed_error(scale);
        if out_of_precision && self.discount == 1.0 {
            // A gain near zero is judged against the bias, unless that dwarfs the costs themselves.
            let costs = self
                .policy
                .iter()
                .enumerate()
                .filter_map(|(state, &action)| operator.cost(state, action as usize));
            scale = costs.fold(0.0, |largest, cost| cost.abs().max(largest));
            let bias = Span::of(&self.values).magnitude();
            allowed = allowed.max(settings.allowed_error(bias).min(LOOSEST_DEFAULT * scale));
        } else if out_of_precision && self.can_end {
            estimate.bound = estimate.bound.min(self.bound_by_lifetime(&estimate)?);
        }
        let stopped = self.budget.stopped && estimate.bound > allowed;
        if estimate.bound <= allowed
            || stopped
            || settings.accepts_a_miss(out_of_precision, estimate.bound / scale)
        {
            return Ok(self.finish(estimate, stopped));
        }
        Err(self.budget.not_converged(estimate.bound, allowed, out_of_precision))
    }

    fn improve(&mut self) -> Result<SpanBound> {
        let range = Span::of(&self.values).finite()?;
        let (mut size, mut anchor) = (range.magnitude(), None);
        if !self.can_end {
            anchor = self.values.iter().position(|&value| value == range.low);
            self.values.iter_mut().for_each(|value| *value -= range.low);
            size = range.width();
        }
        self.equations.improve(&self.values, &mut self.next, &mut self.policy)?;
        let roundings = self.equations.roundings();
        for ((slot, next), value) in self.residual.iter_mut().zip(&self.next).zip(&self.values) {
            *slot = next - value;
        }
        let (next, residual) = (Span::of(&self.next).finite()?, Span::of(&self.residual).finite()?);
        // The cheapest state is where the process tends to stay, and where rounding is least.
        let level = anchor.map_or(0.0, |state| self.residual[state]);
        let rounding = sweep_rounding(roundings, size, next.magnitude());
        let (leverage, scale, unlevered) = if self.discount == 1.0 {
            (1.0, level.abs(), 0.0)
        } else {
            let leverage = self.discount / (1.0 - self.discount);
            let shift = leverage * level;
            let scale = Span { low: next.low + shift, high: next.high + shift }.finite()?.magnitude();
            (leverage, scale, rounding + 4.0 * ROUNDOFF * shift.abs() + ROUNDOFF * scale)
        };
        let bound = (leverage * (residual.reach_from(level) + rounding) + unlevered) * (1.0 + 8.0 * ROUNDOFF);
        self.budget.bound = Some(bound);
        self.budget.spend();
        Ok(SpanBound { residual, level, rounding, leverage, bound, scale })
    }

    /// A bound that grows with the expected lifetime w of a process that ends, in place of `1/(1 − β)`.
    ///
    /// If `Tu ≥ u` for `u = v − δw`, and the greedy policy's own step lowers `v + δw`, then the optimal values
    /// and those of the policy lie between the two.
    fn bound_by_lifetime(&mut self, estimate: &SpanBound) -> Result<f64> {
        let states = self.values.len();
        let (mut lifetime, mut trial, mut image) = (vec![0.0; states], vec![1.0; states], vec![0.0; states]);
        let goal = Goal { distance: 0.01, sweeps: Goal::LONGEST, steps: Steps::Any };
        self.equations.correct(&self.policy, &mut lifetime, &mut trial, &mut image, goal, &mut self.budget);
        let longest = Span::of(&lifetime).magnitude();
        let step = 2.0 * (estimate.distance() + 3.0 * estimate.rounding);
        let roundings = self.equations.roundings();
        let size = estimate.scale + step * longest;
        let rounding = sweep_rounding(roundings, size, size);

        self.equations.chain(&self.policy).expect(&lifetime, &mut image);
        let least_fall = 0.5 + sweep_rounding(roundings, longest, longest);
        let falls = lifetime.iter().zip(&image).all(|(now, later)| now - self.discount * later >= least_fall);

        for ((slot, value), life) in trial.iter_mut().zip(&self.values).zip(&lifetime) {
            *slot = value - step * life;
        }
        self.equations.improve(&trial, &mut image, &mut vec![0; states])?;
        let rises = image.iter().zip(&trial).all(|(after, before)| after - before >= rounding);
        Ok(if falls && rises { step * longest + estimate.distance() + rounding } else { f64::INFINITY })
    }

    fn finish(self, estimate: SpanBound, stopped: bool) -> Solution {
        let Self { mut next, values, policy, budget, discount, equations, .. } = self;
        drop(equations);
        let criterion = if discount == 1.0 {
            next.fill(estimate.level);
            Criterion::Average { bias: values }
        } else {
            next.iter_mut().for_each(|value| *value += estimate.leverage * estimate.level);
            Criterion::Discounted
        };
        let (states, error_bound, sweeps) = (next.len(), estimate.bound, budget.sweeps);
        Solution { states, values: next, policy: widen(&policy), criterion, error_bound, sweeps, stopped }
    }
}
