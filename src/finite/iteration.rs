//! Policy iteration in the span seminorm, which stops on MacQueen's bounds.
//!
//! Each round sweeps over all actions, which gives the greedy policy and a bound, then corrects the values
//! towards those of that policy. Unless the process can end, values are kept relative to the least of them, as in
//! relative value iteration, so that rounding scales with their differences and not with `cost / (1 − β)`.
//! The bound is the same for all states, so it serves only while their values are of like size.

use super::bracket::{Enclosure, Status};
use super::budget::Budget;
use super::linear::{LinearSolver, Unknown};
use super::operator::Operator;
use super::schedule::EvaluationSchedule;
use super::settings::Settings;
use super::span::{ROUNDOFF, Span, least_nonzero, sweep_rounding};
use super::unequal_gains::{self, GainWatch};
use crate::error::Result;

/// The ratio of the largest value to the least scale up to which one bound is made tight enough for all states.
const WIDEST_RATIO: f64 = 1e4;
/// A first sweep shows a wider ratio to be likely if one state in that many is this far below the largest.
const FIRST_SWEEP_RATIO: f64 = 1e6;
const FIRST_SWEEP_STATES: usize = 10;
/// The rounds with a residual of at most that many roundings after which precision has run out.
const NOISY_ROUNDS: usize = 3;
const NOISY_RESIDUAL: f64 = 2.0;
/// A residual below this share of the worst case of rounding adds next to nothing to the bound.
const NEGLIGIBLE_RESIDUAL: f64 = 1.0 / 8.0;
/// The share of the allowed error that a correction aims for, so that the next sweep is likely to be the last.
const AIM: f64 = 0.7;

/// What one sweep proves.
#[derive(Clone, Copy)]
pub(super) struct SpanBound {
    /// The span of the residual `Tv − v`.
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

pub(super) struct SpanIteration<'a> {
    settings: &'a Settings,
    operator: &'a dyn Operator,
    linear: LinearSolver<'a>,
    /// One for average cost.
    discount: f64,
    values: Vec<f64>,
    next: Vec<f64>,
    residual: Vec<f64>,
    policy: Vec<u32>,
}

impl<'a> SpanIteration<'a> {
    pub fn new(
        settings: &'a Settings,
        operator: &'a dyn Operator,
        discount: f64,
        start: Option<&[f64]>,
    ) -> Result<Self> {
        let states = operator.state_count();
        let unknown = if operator.can_end() { Unknown::Values } else { Unknown::RelativeValues };
        Ok(Self {
            settings,
            operator,
            linear: LinearSolver::new(settings, operator, discount, unknown)?,
            discount,
            values: start.map_or_else(|| vec![0.0; states], <[f64]>::to_vec),
            next: vec![0.0; states],
            residual: vec![0.0; states],
            policy: vec![0; states],
        })
    }

    /// The result of the latest sweep, if its entries are so unlike in size that one bound is unlikely to serve.
    pub fn widely_spread_values(&self) -> Option<&[f64]> {
        let small = Span::of(&self.next).magnitude() / FIRST_SWEEP_RATIO;
        let count = self.next.iter().filter(|value| **value != 0.0 && value.abs() < small).count();
        (count * FIRST_SWEEP_STATES >= self.next.len()).then_some(&self.next)
    }

    /// Goes on from the sweep that proved `proved`. Values that one bound cannot serve count as out of precision.
    pub fn solve(mut self, mut proved: SpanBound, budget: &mut Budget) -> Result<Enclosure> {
        let (mut schedule, mut gains) = (EvaluationSchedule::new(self.settings.method), GainWatch::default());
        let (mut noisy_rounds, mut least_allowed) = (0, f64::INFINITY);
        loop {
            let mut allowed = self.settings.allowed_error(proved.scale);
            if proved.bound <= allowed {
                let least = self.least_scale(&proved, budget);
                least_allowed = self.settings.allowed_state_error(least);
                if proved.bound <= least_allowed {
                    return Ok(self.finish(proved, Status::Converged));
                } else if least * WIDEST_RATIO < proved.scale {
                    return Ok(self.finish(proved, Status::OutOfPrecision));
                }
            }
            allowed = allowed.min(least_allowed);
            let (distance, rounding) = (proved.distance(), proved.rounding);
            noisy_rounds += usize::from(distance <= NOISY_RESIDUAL * rounding);
            let out_of_precision = noisy_rounds >= NOISY_ROUNDS || distance <= NEGLIGIBLE_RESIDUAL * rounding;
            let is_last = out_of_precision || !budget.allows(1);
            if self.discount == 1.0 && (gains.is_due(distance, rounding) || is_last) {
                unequal_gains::check(self.operator, &self.policy, &self.residual, rounding)?;
            }
            if is_last {
                return Ok(self.finish(
                    proved,
                    if out_of_precision { Status::OutOfPrecision } else { Status::OutOfSweeps },
                ));
            }
            let enough =
                (AIM * allowed / proved.leverage - rounding).max(NEGLIGIBLE_RESIDUAL * rounding / 2.0);
            let goal = schedule.goal(distance, enough);
            let Self { linear, values, residual, next, policy, .. } = &mut self;
            schedule.reached = linear.correct(policy, values, residual, next, goal, budget);
            proved = self.sweep(budget)?;
        }
    }

    pub fn sweep(&mut self, budget: &mut Budget) -> Result<SpanBound> {
        let span = Span::of(&self.values).finite()?;
        let (mut size, mut anchor) = (span.magnitude(), None);
        if !self.operator.can_end() {
            anchor = self.values.iter().position(|&value| value == span.low);
            self.values.iter_mut().for_each(|value| *value -= span.low);
            size = span.width();
        }
        self.linear.improve(&self.values, &mut self.next, &mut self.policy)?;
        for ((slot, next), value) in self.residual.iter_mut().zip(&self.next).zip(&self.values) {
            *slot = next - value;
        }
        let (next, residual) = (Span::of(&self.next).finite()?, Span::of(&self.residual).finite()?);
        // The cheapest state is where the process tends to stay, and where rounding is least.
        let level = anchor.map_or(0.0, |state| self.residual[state]);
        let rounding = sweep_rounding(self.linear.roundings(), size, next.magnitude());
        let (leverage, scale, unlevered) = if self.discount == 1.0 {
            (1.0, level.abs(), 0.0)
        } else {
            let leverage = self.discount / (1.0 - self.discount);
            let shift = leverage * level;
            let scale = Span { low: next.low + shift, high: next.high + shift }.finite()?.magnitude();
            (leverage, scale, rounding + 4.0 * ROUNDOFF * shift.abs() + ROUNDOFF * scale)
        };
        let bound = (leverage * (residual.reach_from(level) + rounding) + unlevered) * (1.0 + 8.0 * ROUNDOFF);
        budget.bound = Some(bound);
        budget.spend();
        Ok(SpanBound { residual, level, rounding, leverage, bound, scale })
    }

    /// The least scale of a state. That is its value, or where values of both signs cancel, those of its successors.
    ///
    /// Zeros are left out unless a shift made them: while all other values pass the bound, they are exact.
    fn least_scale(&mut self, proved: &SpanBound, budget: &mut Budget) -> f64 {
        if self.discount == 1.0 {
            return proved.scale;
        }
        let (shift, span) = (proved.leverage * proved.level, Span::of(&self.next));
        let sizes = self.next.iter().map(|value| (value + shift).abs());
        let least_of = |sizes: &mut dyn Iterator<Item = f64>| match shift == 0.0 {
            true => least_nonzero(sizes),
            false => sizes.fold(f64::INFINITY, f64::min),
        };
        let (low, high) = (span.low + shift, span.high + shift);
        let least =
            if low > 0.0 || high < 0.0 { low.abs().min(high.abs()) } else { least_of(&mut sizes.clone()) };
        if low >= 0.0
            || high <= 0.0
            || proved.bound <= self.settings.allowed_state_error(least)
            || !budget.allows(1)
        {
            return least;
        }
        let (sizes, mut later): (Vec<_>, _) = (sizes.collect(), vec![0.0; self.next.len()]);
        self.linear.chain(&self.policy).expect(&sizes, &mut later);
        budget.spend();
        least_of(&mut sizes.iter().zip(later).map(|(size, later)| size.max(self.discount * later)))
    }

    fn finish(self, proved: SpanBound, status: Status) -> Enclosure {
        let Self { mut next, values, mut residual, policy, discount, .. } = self;
        if discount == 1.0 {
            next.fill(proved.level);
        } else {
            next.iter_mut().for_each(|value| *value += proved.leverage * proved.level);
        }
        residual.fill(proved.bound);
        let bias = (discount == 1.0).then_some(values);
        Enclosure {
            values: next,
            bounds: residual,
            policy,
            bias,
            status,
            has_free_cycle: false,
            is_common: true,
        }
    }
}
