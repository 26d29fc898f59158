//! A pool of sparse vectors, each a few runs of consecutive indices.

use crate::vector::{Simd, dot};

/// A gap of this many zeros is cheaper to multiply through than to skip.
const BRIDGED_GAP: usize = 3;

#[derive(Clone, Copy, Debug)]
struct Run {
    start: u32,
    length: u32,
    /// Where its weights begin in the pool. Runs may share weights.
    at: usize,
}

/// Sparse vectors, numbered in the order they were finished.
#[derive(Clone, Debug, Default)]
pub(crate) struct Factors {
    weights: Vec<f64>,
    runs: Vec<Run>,
    ends: Vec<usize>,
}

impl Factors {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        8 * (self.weights.len() + self.ends.len()) + size_of::<Run>() * self.runs.len()
    }

    pub fn clear(&mut self) {
        self.weights.clear();
        self.runs.clear();
        self.ends.clear();
    }

    pub fn shrink_to_fit(&mut self) {
        self.weights.shrink_to_fit();
        self.runs.shrink_to_fit();
        self.ends.shrink_to_fit();
    }

    /// Stores weights that several runs will share, and returns where they begin.
    pub fn store(&mut self, weights: &[f64]) -> usize {
        self.weights.extend_from_slice(weights);
        self.weights.len() - weights.len()
    }

    /// Adds a run of stored weights to the open vector.
    pub fn push_stored(&mut self, start: usize, at: usize, length: usize) {
        if length > 0 {
            self.runs.push(Run { start: start as u32, length: length as u32, at });
        }
    }

    /// Adds one entry to the open vector. Entries in increasing order join into runs.
    #[inline]
    pub fn push(&mut self, index: usize, weight: f64) {
        if weight == 0.0 {
            return;
        }
        let is_open = self.runs.len() > self.ends.last().copied().unwrap_or(0);
        if let Some(run) = self.runs.last_mut()
            && is_open
            && run.at + run.length as usize == self.weights.len()
            && let Some(gap) = index.checked_sub((run.start + run.length) as usize)
            && gap <= BRIDGED_GAP
        {
            run.length += gap as u32 + 1;
            (0..gap).for_each(|_| self.weights.push(0.0));
        } else {
            self.runs.push(Run { start: index as u32, length: 1, at: self.weights.len() });
        }
        self.weights.push(weight);
    }

    /// Closes the open vector, and returns its number.
    pub fn finish(&mut self) -> u32 {
        self.ends.push(self.runs.len());
        self.ends.len() as u32 - 1
    }

    /// The runs of one vector, as a first index and weights.
    #[inline(always)]
    pub fn runs(&self, factor: u32) -> impl Iterator<Item = (usize, &[f64])> + Clone {
        let first = factor.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        let runs = self.runs[first..self.ends[factor as usize]].iter();
        runs.map(|run| (run.start as usize, &self.weights[run.at..][..run.length as usize]))
    }

    /// The nonzero entries of one vector.
    pub fn entries(&self, factor: u32) -> impl Iterator<Item = (usize, f64)> {
        let runs = self.runs(factor).flat_map(|(start, weights)| (start..).zip(weights.iter().copied()));
        runs.filter(|entry| entry.1 != 0.0)
    }

    /// The number of stored entries of one vector.
    pub fn length(&self, factor: u32) -> usize {
        self.runs(factor).map(|(_, weights)| weights.len()).sum()
    }

    /// The least and the greatest index of one vector, unless it is empty.
    pub fn span(&self, factor: u32) -> Option<(usize, usize)> {
        let spans = self.runs(factor).map(|(start, weights)| (start, start + weights.len() - 1));
        spans.reduce(|all, run| (all.0.min(run.0), all.1.max(run.1)))
    }

    #[inline(always)]
    pub fn dot<S: Simd>(&self, simd: S, factor: u32, values: &[f64]) -> f64 {
        let mut total = 0.0;
        for (start, weights) in self.runs(factor) {
            total += dot(simd, weights, &values[start..]);
        }
        total
    }
}
