//! Sparse probability rows, packed so that runs of neighbouring states are read as vectors.

use std::hint::black_box;
use std::ops::Range;

use crate::vector::{Quad, Simd, add_quads, dot, dot_quads};

/// A run this long repays the scalar remainder of a plain dot product.
const LONG_RUN: usize = 96;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Layout {
    /// One state index for each probability.
    #[default]
    Scattered,
    /// One state index for each four probabilities, padded with zeros.
    Quads,
    /// One state index for the whole row.
    Run,
}

/// Where one row lies in a [`Rows`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RowLocation {
    first_probability: usize,
    first_index: usize,
    length: u32,
    layout: Layout,
}

impl RowLocation {
    /// The probabilities stored, padding included.
    #[inline(always)]
    fn length(self) -> usize {
        self.length as usize
    }

    /// The longest chain of roundings in [`Rows::expect`].
    pub fn roundings(self) -> usize {
        match self.layout {
            Layout::Scattered => self.length() + 1,
            Layout::Quads => self.length() / 16 + 8,
            Layout::Run => self.length() / 16 + 13,
        }
    }

    /// The cost of [`Rows::expect`], in vectorised multiply-adds.
    pub fn work(self) -> usize {
        16 + self.length() * if self.layout == Layout::Scattered { 4 } else { 1 }
    }

    pub fn has_shape_of(self, other: Self) -> bool {
        (self.length, self.layout) == (other.length, other.layout)
    }

    #[inline(always)]
    fn probabilities(self) -> Range<usize> {
        self.first_probability..self.first_probability + self.length()
    }

    #[inline(always)]
    fn indices(self) -> Range<usize> {
        let count = match self.layout {
            Layout::Scattered => self.length(),
            Layout::Quads => self.length() / 4,
            Layout::Run => 1,
        };
        self.first_index..self.first_index + count
    }

    /// The probabilities that follow each stored state index.
    fn stride(self) -> usize {
        match self.layout {
            Layout::Scattered => 1,
            Layout::Quads => 4,
            Layout::Run => self.length(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Rows {
    probabilities: Vec<f64>,
    indices: Vec<u32>,
}

impl Rows {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.probabilities[..]) + size_of_val(&self.indices[..])
    }

    /// Appends a row whose successors increase strictly and are below `states`.
    pub fn push(&mut self, entries: &[(u32, f64)], states: usize) -> RowLocation {
        let (first_probability, first_index) = (self.probabilities.len(), self.indices.len());
        let is_long_run = entries.len() >= LONG_RUN
            && (entries[entries.len() - 1].0 - entries[0].0) as usize == entries.len() - 1;
        let layout = if is_long_run {
            self.indices.push(entries[0].0);
            self.probabilities.extend(entries.iter().map(|entry| entry.1));
            Layout::Run
        } else if states >= 4 && 2 * count_quads(entries) <= entries.len() {
            self.push_quads(entries, states as u32 - 4);
            Layout::Quads
        } else {
            self.indices.extend(entries.iter().map(|entry| entry.0));
            self.probabilities.extend(entries.iter().map(|entry| entry.1));
            Layout::Scattered
        };
        let length = (self.probabilities.len() - first_probability) as u32;
        RowLocation { first_probability, first_index, length, layout }
    }

    fn push_quads(&mut self, mut entries: &[(u32, f64)], last_start: u32) {
        while let Some(&(first, _)) = entries.first() {
            let (start, mut quad) = (first.min(last_start), Quad::default());
            while let [(state, probability), rest @ ..] = entries
                && let Some(slot) = quad.get_mut((state - start) as usize)
            {
                (*slot, entries) = (*probability, rest);
            }
            self.indices.push(start);
            self.probabilities.extend_from_slice(&quad);
        }
    }

    /// Empties the storage, and makes room for copies of `rows`.
    pub fn reset_for(&mut self, rows: &[RowLocation]) {
        self.probabilities.clear();
        self.probabilities.reserve(rows.iter().map(|row| row.length()).sum());
        self.indices.clear();
        self.indices.reserve(rows.iter().map(|row| row.indices().len()).sum());
    }

    /// Appends a copy of a row of `source`.
    pub fn push_copy(&mut self, source: &Self, row: RowLocation) -> RowLocation {
        let copy = RowLocation {
            first_probability: self.probabilities.len(),
            first_index: self.indices.len(),
            ..row
        };
        self.probabilities.extend_from_slice(&source.probabilities[row.probabilities()]);
        self.indices.extend_from_slice(&source.indices[row.indices()]);
        copy
    }

    /// Overwrites `slot` with a row of `source` that has the same shape.
    pub fn overwrite(&mut self, slot: RowLocation, source: &Self, row: RowLocation) {
        self.probabilities[slot.probabilities()].copy_from_slice(&source.probabilities[row.probabilities()]);
        self.indices[slot.indices()].copy_from_slice(&source.indices[row.indices()]);
    }

    /// Reads both ends of each row, so that the cache misses of short rows overlap instead of queueing.
    #[inline]
    pub fn prefetch(&self, rows: &[RowLocation]) {
        let ends = |row: &RowLocation| {
            let (probabilities, indices) =
                (&self.probabilities[row.probabilities()], &self.indices[row.indices()]);
            let probabilities =
                [probabilities.first(), probabilities.last()].map(|end| end.map_or(0, |p| p.to_bits()));
            let indices = [indices.first(), indices.last()].map(|end| end.map_or(0, |&index| index));
            probabilities[0] ^ probabilities[1] ^ u64::from(indices[0] ^ indices[1])
        };
        black_box(rows.iter().fold(0, |bits, row| bits ^ ends(row)));
    }

    /// `Σₜ p(t)·values[t]`.
    #[inline(always)]
    pub fn expect<S: Simd>(&self, simd: S, row: RowLocation, values: &[f64]) -> f64 {
        let probabilities = &self.probabilities[row.probabilities()];
        let indices = &self.indices[row.first_index..];
        match row.layout {
            Layout::Scattered => {
                let terms = probabilities.iter().zip(indices);
                terms.fold(0.0, |sum, (probability, &state)| sum + probability * values[state as usize])
            }
            Layout::Quads => dot_quads(simd, probabilities.as_chunks().0, indices, values),
            Layout::Run => dot(simd, probabilities, &values[indices[0] as usize..]),
        }
    }

    /// `out[t] += mass·p(t)`.
    #[inline(always)]
    pub fn spread<S: Simd>(&self, simd: S, row: RowLocation, mass: f64, out: &mut [f64]) {
        for (start, run) in self.runs(row) {
            let out = &mut out[start as usize..][..run.len()];
            match row.layout {
                Layout::Scattered => out[0] += mass * run[0],
                Layout::Quads => add_quads(simd, mass, &run.as_chunks().0[..1], out.as_chunks_mut().0),
                Layout::Run => out.iter_mut().zip(run).for_each(|(slot, share)| *slot += mass * share),
            }
        }
    }

    /// The row as runs of probabilities, each with its first state. They may hold zeros.
    #[inline(always)]
    pub fn runs(&self, row: RowLocation) -> impl Iterator<Item = (u32, &[f64])> {
        let probabilities = &self.probabilities[row.probabilities()];
        self.indices[row.first_index..].iter().copied().zip(probabilities.chunks(row.stride()))
    }
}

fn count_quads(entries: &[(u32, f64)]) -> usize {
    let (mut count, mut end) = (0, 0);
    for &(state, _) in entries {
        if state >= end {
            (count, end) = (count + 1, state.saturating_add(4));
        }
    }
    count
}
