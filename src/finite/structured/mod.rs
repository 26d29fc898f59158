//! Storages for models on a product grid, whose rows have more structure than a list of successors.

mod factored;
mod factors;
mod products;
mod smoothing;

pub(crate) use factored::{Factored, MOST_AXES, Stencil, StencilBlock, Stencils, three_point};
pub(crate) use factors::Factors;
pub(crate) use products::{ProductBlock, Products, Scratch};
pub(crate) use smoothing::{Filter, Smoothing, Stage};

use rayon::prelude::*;

/// Below this many multiply-adds, waking other threads costs more than it saves.
const PARALLEL_WORK: usize = 60_000;

/// The cost of every pair, by state; +∞ marks an action that a state lacks.
pub(crate) struct Costs {
    pub values: Vec<f64>,
    pub actions: usize,
}

impl Costs {
    fn states(&self) -> usize {
        self.values.len() / self.actions
    }

    #[inline(always)]
    fn of(&self, state: usize) -> &[f64] {
        &self.values[state * self.actions..][..self.actions]
    }

    fn get(&self, state: usize, action: usize) -> Option<f64> {
        self.of(state).get(action).copied().filter(|cost| cost.is_finite())
    }

    /// The least `cost + discount·expected(action)` at a state, and the first action that attains it.
    #[inline(always)]
    fn minimise(&self, state: usize, discount: f64, mut expected: impl FnMut(usize) -> f64) -> (f64, u32) {
        let mut best = (f64::INFINITY, 0);
        for (action, &cost) in self.of(state).iter().enumerate() {
            if cost < f64::INFINITY {
                let value = cost + discount * expected(action);
                if value < best.0 {
                    best = (value, action as u32);
                }
            }
        }
        best
    }
}

/// The strides of a row-major array of this shape.
pub(crate) fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// Runs `job` on each numbered piece, on several threads if the `work` repays it.
fn for_each_piece<T: Send>(pieces: impl Iterator<Item = T>, work: usize, job: impl Fn(usize, T) + Sync) {
    if work < PARALLEL_WORK || rayon::current_num_threads() == 1 {
        pieces.enumerate().for_each(|(index, piece)| job(index, piece));
    } else {
        pieces.collect::<Vec<_>>().into_par_iter().enumerate().for_each(|(index, piece)| job(index, piece));
    }
}

/// `out += scale·terms`.
#[inline(always)]
fn add_scaled(out: &mut [f64], scale: f64, terms: &[f64]) {
    out[..terms.len()].iter_mut().zip(terms).for_each(|(sum, term)| *sum += scale * term);
}
