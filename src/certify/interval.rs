//! Closed intervals of numbers.

use std::fmt;

use crate::vector::lesser;

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Interval {
    /// `high − low`.
    pub fn width(&self) -> f64 {
        self.high - self.low
    }

    /// Whether `value` lies in the interval.
    pub fn contains(&self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A precision would round the ends inwards, so each is first moved outwards to that many decimals.
        match formatter.precision().map(|digits| (digits, 10.0_f64.powi(digits as i32))) {
            Some((digits, scale)) if (self.width() * scale).is_finite() => {
                let (low, high) = ((self.low * scale).floor() / scale, (self.high * scale).ceil() / scale);
                write!(formatter, "[{low:.digits$}, {high:.digits$}]")
            }
            _ => write!(formatter, "[{}, {}]", self.low, self.high),
        }
    }
}

/// `f64::max` without its care for NaN, which costs several instructions.
#[inline(always)]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The least and the greatest of some numbers.
#[inline(always)]
pub(super) fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let widen = |[low, high]: [f64; 2], value| [lesser(low, value), larger(high, value)];
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
}
