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
