//! The span of a vector, on which every stopping rule rests.

use crate::error::{Error, Result};
use crate::vector::{extremes, vectorised};

/// The relative error of one rounding.
pub(super) const ROUNDOFF: f64 = f64::EPSILON / 2.0;

/// The least and the greatest entry of a vector.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub low: f64,
    pub high: f64,
}

impl Span {
    pub fn point(value: f64) -> Self {
        Self { low: value, high: value }
    }

    /// Both ends are NaN if an entry is not finite.
    pub fn of(entries: &[f64]) -> Self {
        let (low, high) = vectorised!(simd => extremes(simd, entries));
        Self { low, high }
    }

    pub fn finite(self) -> Result<Self> {
        if self.width().is_finite() { Ok(self) } else { Err(Error::Overflow { what: "the values" }) }
    }

    /// The least span that holds both. A NaN in either stays.
    pub fn hull(self, other: Self) -> Self {
        let poison = if self.high.is_nan() || other.high.is_nan() { f64::NAN } else { 0.0 };
        Self { low: self.low.min(other.low) + poison, high: self.high.max(other.high) + poison }
    }

    /// The span seminorm.
    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn has_both_signs(self) -> bool {
        self.low < 0.0 && self.high > 0.0
    }

    pub fn middle(self) -> f64 {
        self.low + self.width() / 2.0
    }

    /// The largest distance from `point`.
    pub fn reach_from(self, point: f64) -> f64 {
        (self.high - point).max(point - self.low)
    }

    pub fn magnitude(self) -> f64 {
        self.reach_from(0.0)
    }
}

/// How far a computed sweep from values of size `before` to values of size `after` can be from the exact one.
pub(super) fn sweep_rounding(roundings: usize, before: f64, after: f64) -> f64 {
    // Products that underflow are off by an absolute amount.
    let underflow = if before > 0.0 { roundings as f64 * f64::from_bits(1) } else { 0.0 };
    ROUNDOFF * (roundings + 3) as f64 * before + 3.0 * ROUNDOFF * after + underflow
}

/// Moves each value up, or down if `sign` is negative, by enough that no computed expectation of the result can
/// fall on the other side of the exact one of `values`.
pub(super) fn lean(values: &[f64], sign: f64, roundings: usize, out: &mut [f64]) {
    let share = sign * (roundings + 4) as f64 * ROUNDOFF;
    out.iter_mut().zip(values).for_each(|(slot, value)| *slot = value + share * value.abs());
}

/// The least magnitude that is not zero, or +∞.
pub(super) fn least_nonzero(entries: impl Iterator<Item = f64>) -> f64 {
    entries.filter(|&entry| entry != 0.0).fold(f64::INFINITY, |least, entry| entry.abs().min(least))
}
