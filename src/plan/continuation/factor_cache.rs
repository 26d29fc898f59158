//! The factors of one axis, by the laws that they came from.
//!
//! Many pairs lead to the same law, as when it depends only on the stock after ordering. Two laws are the same only
//! if every weight is equal, and every point is equal but for rounding.

use std::collections::HashMap;

use crate::mesh::MeshAxis;

/// The most numbers that are kept, which is a few megabytes.
const MOST_NUMBERS: usize = 1 << 19;

/// This many laws are kept on trust, and one more for each that is met again.
const FIRST_LAWS: usize = 1024;

/// Points are rounded to this many parts of a cell for the key. The shift keeps round numbers off the borders.
const GRAINS_PER_CELL: f64 = 1e6;
const GRAIN_SHIFT: f64 = 0.123;

#[derive(Clone, Copy)]
struct Entry {
    points: usize,
    weights: usize,
    length: usize,
    factor: u32,
}

#[derive(Default)]
pub(super) struct FactorCache {
    entries: HashMap<u64, Entry>,
    numbers: Vec<f64>,
    /// The law that was met last, which is tried first; its numbers are overwritten if it was not kept.
    last: Option<Entry>,
    kept_numbers: usize,
    hits: usize,
}

impl FactorCache {
    pub fn clear(&mut self) {
        self.entries.clear();
        (self.last, self.kept_numbers, self.hits) = (None, 0, 0);
    }

    /// The factor for this law, from `make` if it is new.
    pub fn factor(
        &mut self,
        axis: &MeshAxis,
        points: &[f64],
        weights: &[f64],
        make: impl FnOnce() -> u32,
    ) -> u32 {
        let length = points.len();
        let is_close =
            |(a, b): (&f64, &f64)| (a - b).abs() <= 2.0 * (axis.rounding() + f64::EPSILON * a.abs());
        let is_same = |entry: &Entry| {
            let known = &self.numbers[entry.points..][..entry.length];
            entry.length == length
                && is_close((&known[length / 2], &points[length / 2]))
                && known.iter().zip(points).fold(true, |all, pair| all & is_close(pair))
                && self.numbers[entry.weights..][..length]
                    .iter()
                    .zip(weights)
                    .fold(true, |all, (a, b)| all & (a == b))
        };
        if let Some(entry) = self.last.filter(is_same) {
            return entry.factor;
        }
        let per_grain = GRAINS_PER_CELL / axis.gap(0);
        let grain = |index: usize| ((points[index] - axis.low()) * per_grain + GRAIN_SHIFT) as i64 as u64;
        let key = [0, length / 2, length - 1]
            .into_iter()
            .fold(0_u64, |key, index| key.rotate_left(u64::BITS / 3) ^ grain(index));
        if let Some(entry) = self.entries.get(&key).copied().filter(is_same) {
            (self.last, self.hits) = (Some(entry), self.hits + 1);
            return entry.factor;
        }
        self.numbers.truncate(self.kept_numbers);
        // Most laws have the weights of the first.
        let is_usual = self.numbers.get(length..2 * length) == Some(weights);
        let entry = Entry {
            points: self.kept_numbers,
            weights: if is_usual { length } else { self.kept_numbers + length },
            length,
            factor: make(),
        };
        self.numbers.extend_from_slice(points);
        self.numbers.extend_from_slice(if is_usual { &[] } else { weights });
        if self.numbers.len() <= MOST_NUMBERS && self.entries.len() < FIRST_LAWS + self.hits {
            self.kept_numbers = self.numbers.len();
            self.entries.insert(key, entry);
        }
        self.last = Some(entry);
        entry.factor
    }
}
