//! The LU factors of `I − βP`, each row stored from its first entry to its last.
//!
//! The matrix is diagonally dominant, so no pivoting is needed. Each pivot is the sum of what leaves its state
//! (Grassmann, Taksar and Heyman, 1985), so nothing is subtracted and no digits are lost as β nears one.

use std::ops::Range;

use crate::finite::operator::{Operator, ending_chance};
use crate::vector::{Quad, add_quads, dot, sum_by, vectorised};

struct FactorRow {
    /// Where the row's entries start in `lower` and in `upper`.
    lower_start: usize,
    upper_start: usize,
    /// The first column below the diagonal.
    first: usize,
    /// The quads above the diagonal. They start at a column divisible by four, padded with zeros, so that
    /// each load in the elimination matches an earlier store.
    quads: usize,
    inverse_pivot: f64,
    /// The chance of ending, or of being discounted away, before reaching a later state.
    escape: f64,
}

impl FactorRow {
    fn upper(&self) -> Range<usize> {
        self.upper_start..self.upper_start + self.quads
    }
}

/// Off-diagonal entries are stored negated, and those above the diagonal are divided by their pivot.
#[derive(Default)]
pub(super) struct BandedLu {
    rows: Vec<FactorRow>,
    lower: Vec<f64>,
    upper: Vec<Quad>,
}

impl BandedLu {
    /// Roughly the multiply-adds and the bytes that factorising takes.
    pub fn cost(states: usize, (below, above): (usize, usize)) -> (f64, f64) {
        let [states, below, above] = [states, below.min(states), above.min(states)].map(|count| count as f64);
        let corner = 1.0 - 2.0 / 3.0 * below.min(above) / states;
        let work = states * (corner * below * (above + 16.0) + 8.0 * (below + above) + 100.0);
        (work, states * 8.0 * (below + above + 16.0))
    }

    /// Factorises for the discount `1 − leak`.
    pub fn factorise(&mut self, operator: &dyn Operator, policy: &[u32], leak: f64) {
        let Self { rows, lower, upper } = self;
        rows.clear();
        lower.clear();
        upper.clear();
        let (mut work, mut entries) = (vec![Quad::default(); policy.len() / 4 + 1], Vec::new());
        vectorised!(simd => for (state, &action) in policy.iter().enumerate() {
            entries.clear();
            operator.row(state, action as usize, &mut entries);
            let (mut first, mut last) = (state, state);
            for &(successor, probability) in &entries {
                work.as_flattened_mut()[successor as usize] += (1.0 - leak) * probability;
                (first, last) = (first.min(successor as usize), last.max(successor as usize));
            }
            let mut escape = leak + (1.0 - leak) * ending_chance(operator, &entries);
            let mut end = last / 4 + 1;
            for (column, earlier) in (first..).zip(&rows[first..]) {
                let weight = work.as_flattened()[column];
                if weight != 0.0 {
                    let start = (column + 1) / 4;
                    add_quads(simd, weight, &upper[earlier.upper()], &mut work[start..]);
                    escape += weight * earlier.escape;
                    end = end.max(start + earlier.quads);
                }
            }
            let (lower_start, upper_start, start) = (lower.len(), upper.len(), (state + 1) / 4);
            lower.extend_from_slice(&work.as_flattened()[first..state]);
            work.as_flattened_mut()[first..=state].fill(0.0);
            let above = &mut work[start..end];
            let inverse_pivot = 1.0 / (escape + sum_by(above.as_flattened(), |entry| entry));
            upper.extend(above.iter().map(|quad| quad.map(|entry| entry * inverse_pivot)));
            above.fill(Quad::default());
            let (quads, escape) = (above.len(), escape * inverse_pivot);
            rows.push(FactorRow { lower_start, upper_start, first, quads, inverse_pivot, escape });
        });
    }

    fn below(&self, state: usize) -> &[f64] {
        let row = &self.rows[state];
        &self.lower[row.lower_start..][..state - row.first]
    }

    /// The entries from column `state + 1` on.
    fn above(&self, state: usize) -> &[f64] {
        let padded = self.upper[self.rows[state].upper()].as_flattened();
        let entries = padded.get((state + 1) % 4..).unwrap_or_default();
        &entries[..entries.len().min(self.rows.len() - state - 1)]
    }

    /// `x ← (I − βP)⁻¹·x`.
    pub fn solve(&self, x: &mut [f64]) {
        vectorised!(simd => {
            for (state, row) in self.rows.iter().enumerate() {
                x[state] = (x[state] + dot(simd, self.below(state), &x[row.first..])) * row.inverse_pivot;
            }
            for state in (0..x.len()).rev() {
                x[state] += dot(simd, self.above(state), &x[state + 1..]);
            }
        });
    }

    /// `x ← (I − βPᵀ)⁻¹·x`.
    pub fn solve_transposed(&self, x: &mut [f64]) {
        let spread = |mass: f64, weights: &[f64], out: &mut [f64]| {
            out.iter_mut().zip(weights).for_each(|(slot, weight)| *slot += mass * weight);
        };
        for state in 0..x.len() {
            spread(x[state], self.above(state), &mut x[state + 1..]);
        }
        for (state, row) in self.rows.iter().enumerate().rev() {
            x[state] *= row.inverse_pivot;
            spread(x[state], self.below(state), &mut x[row.first..]);
        }
    }
}
