//! The `1 − β` that the equations are solved with. For β = 1 they are singular, and a small leak stands in.

use super::chain::Side;
use crate::finite::interval::Interval;

const AVERAGE_COST_LEAK: f64 = 1e-11;
/// With less than this, rounding in the bias would hide the gain in any case.
const LEAST_AVERAGE_COST_LEAK: f64 = 1e-19;
/// Factors give a stationary distribution with no subtraction, and so can bear a leak that changes nothing.
const STATIONARY_LEAK: f64 = 1e-150;

/// How the stand-in for average cost is being used.
#[derive(Clone, Copy, PartialEq)]
enum StandIn {
    Unused,
    /// As a true discount, under which policies with several closed classes neither cycle nor overflow.
    Discounting,
    /// In the corrections alone, once the values have settled, so that it leaves no trace in the limit.
    Refining,
}

pub(super) struct Leak {
    pub size: f64,
    stand_in: StandIn,
}

impl Leak {
    pub fn new(discount: f64, side: Side) -> Self {
        let (size, stand_in) = match (1.0 - discount, side) {
            (0.0, Side::Mass) => (STATIONARY_LEAK, StandIn::Unused),
            (0.0, _) => (AVERAGE_COST_LEAK, StandIn::Discounting),
            (size, _) => (size, StandIn::Unused),
        };
        Self { size, stand_in }
    }

    /// Turns the residual of `x` into that of the discounted equations, while those are being solved.
    pub fn discount(&self, x: &[f64], residual: &mut [f64]) {
        if self.stand_in == StandIn::Discounting {
            residual.iter_mut().zip(x).for_each(|(entry, x)| *entry -= self.size * (*entry + x));
        }
    }

    /// Takes note that a residual of size `residual` led by `step` to `x`.
    pub fn observe(&mut self, residual: f64, step: &[f64], x: &[f64], is_exact: bool) {
        if self.stand_in == StandIn::Unused {
            return;
        }
        let (step, values) = (Interval::of(step).width(), Interval::of(x).width());
        // A step that only the leak held back means several closed classes, or mixing slower than the leak.
        let was_held_back = step * self.size > 0.1 * residual;
        if self.stand_in == StandIn::Discounting {
            if step <= 1e-3 * values {
                self.stand_in = StandIn::Refining;
            }
        } else if was_held_back || step > 0.5 * values {
            self.stand_in = StandIn::Discounting;
            if was_held_back && is_exact {
                self.size = (self.size / 4.0).max(LEAST_AVERAGE_COST_LEAK);
            }
        }
    }
}
