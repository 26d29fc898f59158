//! How much some values differ from others, whatever their scale and centre.

use crate::vector::least;

/// Changes under this share of a value may be rounding, however little the values differ from each other.
const ROUNDING: f64 = 1e-11;

/// What the change of each value is measured against: how far it lies above the least, and how far a typical one does.
pub(super) struct Yardstick {
    /// The node with the least value, and that value.
    lowest: (usize, f64),
    pub typical: f64,
    sizes: Vec<f64>,
}

impl Yardstick {
    pub fn of(values: &[f64]) -> Self {
        let lowest = least(values.iter().copied()).unwrap_or((0, 0.0));
        let mut heights: Vec<f64> = values.iter().map(|value| value - lowest.1).collect();
        let typical = *heights.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
        // Where most values are the least, the greatest says what matters.
        let typical =
            if typical > 0.0 { typical } else { heights.iter().copied().fold(lowest.1.abs(), f64::max) };
        let typical = typical.max(f64::MIN_POSITIVE);
        Self { lowest, typical, sizes: values.iter().map(|value| value - lowest.1 + typical).collect() }
    }

    /// The change of each value.
    pub fn steps(&self, old: &[f64], new: &[f64]) -> Vec<f64> {
        old.iter().zip(new).zip(&self.sizes).map(|((old, new), size)| (new - old) / size).collect()
    }

    /// The largest change. One that all values share counts only against their own size, and not at all if only their
    /// differences matter.
    pub fn change(&self, old: &[f64], new: &[f64], is_relative: bool) -> f64 {
        let shared = new[self.lowest.0] - old[self.lowest.0];
        let own = |((old, new), size): ((&f64, &f64), &f64)| {
            ((new - old - shared).abs() - ROUNDING * new.abs()) / size
        };
        let of_all = if is_relative { 0.0 } else { shared.abs() / (self.lowest.1.abs() + self.typical) };
        old.iter().zip(new).zip(&self.sizes).map(own).fold(of_all, f64::max)
    }
}

/// The largest change, by the new values' own yardstick.
pub(super) fn change(old: &[f64], new: &[f64], is_relative: bool) -> f64 {
    Yardstick::of(new).change(old, new, is_relative)
}
