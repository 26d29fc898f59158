//! Closed intervals of numbers.

use std::fmt;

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
