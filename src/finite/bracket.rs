//! Encloses each optimal value between an upper and a lower bound, as closely as that state's own scale asks.

use super::budget::Budget;
use super::distribution::rough_limit;
use super::guard::Guard;
use super::linear::STATE_BYTES;
use super::one_sided::{Iterate, LEAST_SURCHARGE, OneSided, Outcome, Side};
use super::operator::Operator;
use super::settings::Settings;
use super::span::{ROUNDOFF, Span, sweep_rounding};
use crate::error::Result;
use crate::vector::least;

/// The steps over which a surcharge is first taken to add up, where the process can end.
const GUESSED_LIFETIME: f64 = 100.0;
/// The factor by which a surcharge is kept below what the tolerance seems to allow, so that one try is enough.
const HEADROOM: f64 = 4.0;
/// The factor by which a surcharge is cut when no lower bound is found.
const SURCHARGE_CUT: f64 = 1e5;
/// With little or no discount, the sweeps that a lower bound may take with no progress, beside those of the upper.
const LOWER_PATIENCE: usize = 100;
/// A bound this small is all that the least surcharge adds up to, and counts as zero.
const NEGLIGIBLE: f64 = LEAST_SURCHARGE * 1e12;
/// The vectors held here, as a multiple of those of a plain solve.
const VECTOR_FACTOR: f64 = 2.5;

/// How far a solve got.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Converged,
    OutOfPrecision,
    OutOfSweeps,
}

/// Values with a bound on the error of each, and a policy that loses at most twice that.
pub(super) struct Enclosure {
    pub values: Vec<f64>,
    pub bounds: Vec<f64>,
    pub policy: Vec<u32>,
    /// For average cost.
    pub bias: Option<Vec<f64>>,
    pub status: Status,
    /// Whether some cycle costs nothing to within rounding, and was taken to cost exactly that.
    pub has_free_cycle: bool,
    /// Whether one bound stands for all states.
    pub is_common: bool,
}

pub(super) struct Bracket<'a> {
    settings: &'a Settings,
    operator: &'a dyn Operator,
    discount: f64,
    sides: OneSided<'a>,
    upper: Iterate,
    /// The sweeps with no progress after which to give up.
    pub patience: usize,
}

impl<'a> Bracket<'a> {
    /// A discount of one means total cost if the process can end, and otherwise average cost. `costs` is
    /// the span of the model's costs.
    pub fn new(
        settings: &'a Settings,
        operator: &'a dyn Operator,
        discount: f64,
        costs: Span,
        start: Vec<f64>,
    ) -> Result<Self> {
        settings.check_workspace("the solver", VECTOR_FACTOR * STATE_BYTES * start.len() as f64)?;
        let mut sides = OneSided::new(settings, operator, discount, 0.0)?;
        sides.can_cancel = costs.has_both_signs();
        let (tolerance, horizon) = (settings.allowed_error(1.0), sides.horizon());
        let lifetime = if discount == 1.0 && operator.can_end() { f64::INFINITY } else { horizon };
        let lifetime = if operator.can_end() { lifetime.min(GUESSED_LIFETIME) } else { lifetime };
        sides.surcharge = tolerance / (HEADROOM * lifetime);
        let anchor = least(start.iter().map(|value| value.abs())).map_or(0, |nearest| nearest.0);
        let level = if operator.can_end() { 0.0 } else { start[anchor] / horizon };
        let upper = Iterate { values: start, anchor, level };
        Ok(Self { settings, operator, discount, sides, upper, patience: usize::MAX })
    }

    /// Keeps to policies that end. Without a guard, the surcharge must be one that the discount outweighs.
    pub fn guard(&mut self, guard: Option<Guard>) {
        if guard.is_none() {
            self.sides.surcharge = self.sides.surcharge.min((1.0 - self.discount) / HEADROOM);
        } else {
            self.sides.linear.expect_travel();
        }
        self.sides.guard = guard;
    }

    /// Prepares to evaluate the guard's policy first: by its factors if its rows are short, and otherwise roughly.
    pub fn expect_rows(&mut self, are_short: bool) {
        if are_short {
            self.sides.linear.expect_little_fill();
        }
        self.sides.is_priming = !are_short;
    }

    /// Starts with no surcharge but that for rounding.
    pub fn aim_at_rounding(&mut self) {
        self.sides.surcharge = 0.0;
    }

    /// Returns nothing if the guard's deadline passes, and it calls for a search of the graph.
    pub fn solve(mut self, budget: &mut Budget) -> Result<Option<Enclosure>> {
        let result = self.tighten(budget);
        let is_proved = matches!(&result, Ok(Some(Enclosure { status: Status::Converged, .. })));
        if let Some(guard) = &mut self.sides.guard
            && self.discount == 1.0
            && !is_proved
            && !budget.stopped
        {
            guard.refuse_a_negative_cycle(self.settings, self.operator, budget)?;
        }
        result
    }

    fn tighten(&mut self, budget: &mut Budget) -> Result<Option<Enclosure>> {
        let (mut latest, mut is_anchored, mut upper_sweeps) = (None, !self.sides.is_average(), 0);
        // Relative values are smaller than the values, which the surcharge is a share of, by up to the horizon.
        let leverage = if self.operator.can_end() { 1.0 } else { self.sides.horizon() };
        budget.bound = None;
        let outcome = loop {
            let (before, is_last) = (budget.sweeps, self.sides.surcharge * leverage <= self.sides.rounding());
            if is_last {
                self.aim_at_rounding();
            }
            match self.sides.settle(&mut self.upper, Side::Upper, self.patience, budget)? {
                Outcome::Proved => upper_sweeps += budget.sweeps - before,
                Outcome::NeedsSearch => return Ok(None),
                // A surcharge that outweighs the chance of ending makes the values grow without limit.
                Outcome::Stalled if !is_last && !self.sides.is_average() => {
                    self.aim_at_rounding();
                    continue;
                }
                outcome => break outcome,
            }
            let (policy, is_guarded) = (self.sides.policy.clone(), self.sides.guard.is_some());
            let (scales, mut lower) = (self.sides.scales.clone(), self.upper.clone());
            let patience = if is_guarded { LOWER_PATIENCE + upper_sweeps } else { self.patience };
            let mut outcome = Outcome::Proved;
            match self.sides.scaled_down(&self.upper, self.settings.allowed_error(1.0), budget)? {
                Some(scaled) => lower = scaled,
                None => outcome = self.sides.settle(&mut lower, Side::Lower, patience, budget)?,
            }
            let has_free_cycle = outcome == Outcome::Stalled && is_last && is_guarded;
            if has_free_cycle {
                lower = self.upper.clone();
                outcome = self.sides.settle(&mut lower, Side::BelowPolicy, self.patience, budget)?;
            }
            match outcome {
                Outcome::Proved => {}
                Outcome::Stalled if !is_last && !self.sides.is_average() => {
                    self.sides.surcharge /= SURCHARGE_CUT;
                    continue;
                }
                outcome => break outcome,
            }
            let mut enclosure = self.enclose(&lower, policy, has_free_cycle);
            budget.bound = Some(Span::of(&enclosure.bounds).high);
            let excess = self.excess(&enclosure, &scales);
            if excess <= 1.0 {
                enclosure.status = Status::Converged;
                return Ok(Some(enclosure));
            } else if !std::mem::replace(&mut is_anchored, true) {
                self.anchor_where_time_is_spent(&enclosure.policy, budget)?;
            } else if is_last {
                return Ok(Some(enclosure));
            } else {
                self.sides.surcharge /= HEADROOM * excess;
            }
            latest = Some(enclosure);
        };
        let status = if outcome == Outcome::Stalled { Status::OutOfPrecision } else { Status::OutOfSweeps };
        Ok(Some(Enclosure { status, ..latest.map_or_else(|| self.enclose_by_span(), Ok)? }))
    }

    fn enclose(&self, lower: &Iterate, policy: Vec<u32>, has_free_cycle: bool) -> Enclosure {
        let is_average = self.sides.is_average();
        let shifts = [&self.upper, lower].map(|side| side.level * self.sides.horizon());
        let middle = |(high, low): (&f64, &f64)| {
            let [high, low] = if is_average { shifts } else { [high + shifts[0], low + shifts[1]] };
            let rounding =
                4.0 * ROUNDOFF * (high.abs().max(low.abs()) + shifts[0].abs().max(shifts[1].abs()));
            (high / 2.0 + low / 2.0, (high - low).abs() / 2.0 + rounding)
        };
        let (values, bounds) = self.upper.values.iter().zip(&lower.values).map(middle).unzip();
        Enclosure {
            values,
            bounds,
            policy,
            bias: self.bias(),
            status: Status::OutOfPrecision,
            has_free_cycle,
            is_common: false,
        }
    }

    /// The one bound for all states that a last sweep proves. Total cost has none.
    fn enclose_by_span(&mut self) -> Result<Enclosure> {
        let Iterate { values, anchor, .. } = &self.upper;
        let (mut next, mut policy) = (vec![0.0; values.len()], vec![0; values.len()]);
        self.sides.linear.improve(values, &mut next, &mut policy)?;
        let sizes = [Span::of(values).finite()?.magnitude(), Span::of(&next).finite()?.magnitude()];
        next.iter_mut().zip(values).for_each(|(slot, value)| *slot -= value);
        let level = if self.operator.can_end() { 0.0 } else { next[*anchor] };
        let rounding = 2.0 * sweep_rounding(self.sides.linear.roundings(), sizes[0], sizes[1]);
        let (is_average, horizon) = (self.sides.is_average(), self.sides.horizon());
        let mut bound = (Span::of(&next).reach_from(level) + rounding) * horizon * (1.0 + 8.0 * ROUNDOFF);
        if self.discount == 1.0 && !is_average {
            bound = f64::INFINITY;
            policy = self.sides.guard.as_ref().and_then(|guard| guard.policy.clone()).unwrap_or(policy);
        }
        let values =
            values.iter().map(|value| if is_average { level } else { value + level * horizon }).collect();
        let (bounds, bias) = (vec![bound; policy.len()], self.bias());
        Ok(Enclosure {
            values,
            bounds,
            policy,
            bias,
            status: Status::OutOfSweeps,
            has_free_cycle: false,
            is_common: true,
        })
    }

    fn bias(&self) -> Option<Vec<f64>> {
        let least = Span::of(&self.upper.values).low;
        self.sides.is_average().then(|| self.upper.values.iter().map(|value| value - least).collect())
    }

    /// The largest ratio of a bound to what the tolerance allows at its state.
    fn excess(&self, enclosure: &Enclosure, scales: &[f64]) -> f64 {
        let largest = Span::of(&enclosure.values).magnitude();
        let common = (self.upper.level * self.sides.horizon()).abs().max(self.settings.least_scale);
        let allowed = |scale: f64| self.settings.allowed_error(scale.max(common).min(largest)) + NEGLIGIBLE;
        enclosure.bounds.iter().zip(scales).map(|(bound, &scale)| bound / allowed(scale)).fold(0.0, f64::max)
    }

    /// The gain is as precise as the bias is where the process stays, so that is where the bias must be near zero.
    fn anchor_where_time_is_spent(&mut self, policy: &[u32], budget: &mut Budget) -> Result<()> {
        let rough = Settings { tolerance: Some(1.0), ..self.settings.clone() };
        let limit = rough_limit(&rough, self.operator, policy, &vec![1.0; policy.len()], budget);
        match limit {
            Ok(limit) => {
                self.upper.anchor = least(limit.mass.iter().map(|mass| -mass)).map_or(0, |most| most.0)
            }
            Err(error) if !budget.stopped => return Err(error),
            Err(_) => {}
        }
        Ok(())
    }
}
