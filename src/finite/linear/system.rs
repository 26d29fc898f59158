//! The linear system of one policy, and the power iteration on it.

use std::mem::swap;

use rayon::prelude::*;

use super::goal::Goal;
use super::norm::{Norm, Unknown};
use crate::finite::budget::Budget;
use crate::finite::operator::Improvement;
use crate::vector::vectorised;

/// A step that leaves more than this share of the residual may be going round a cycle.
const CYCLING: f64 = 0.995;
/// The length of the next step then. Standing still for the rest of it breaks the period, which is Schweitzer's
/// aperiodicity transformation.
const SHORT_STEP: f64 = 0.75;
/// The entries that one thread updates at a time, few enough to be measured while still in its cache.
const PIECE: usize = 8192;
/// The entries from which an update repays several threads.
const PARALLEL_ENTRIES: usize = 4 * PIECE;

pub(super) struct System<'a> {
    pub improvement: Box<dyn Improvement + 'a>,
    pub discount: f64,
    pub norm: Norm,
    /// The size of the residual before the latest power step.
    previous: f64,
}

impl<'a> System<'a> {
    pub fn new(improvement: Box<dyn Improvement + 'a>, discount: f64, unknown: Unknown) -> Self {
        Self { improvement, discount, norm: Norm::new(unknown), previous: f64::INFINITY }
    }

    /// `out = P·x`, or `Pᵀ·x` for a measure.
    pub fn step(&mut self, x: &[f64], out: &mut [f64], budget: &mut Budget) {
        match self.norm.unknown {
            Unknown::Mass => self.improvement.chain().push_forward(x, out),
            _ => self.improvement.chain().expect(x, out),
        }
        budget.spend();
    }

    /// Adds the terms of `Σ (βP)ᵏ·residual` to `x`. Returns the size of the last.
    pub fn power_steps<'v>(
        &mut self,
        x: &mut [f64],
        mut residual: &'v mut [f64],
        mut image: &'v mut [f64],
        goal: Goal,
        budget: &mut Budget,
    ) -> f64 {
        let (mut size, mut level) = self.norm.measure(residual);
        let mut steps = 0;
        loop {
            // Where the constant counts, it fades no faster than any cycle, so a short step gains nothing.
            let is_cycling = self.norm.unknown != Unknown::Values
                && (CYCLING * self.previous..=self.previous / CYCLING).contains(&size);
            let length = if is_cycling { SHORT_STEP } else { 1.0 };
            self.previous = size;
            // The caller needs a sweep of its own to judge the result.
            if steps == goal.sweeps || size <= goal.distance || !budget.allows(2) {
                x.iter_mut().zip(&*residual).for_each(|(x, entry)| *x += length * (entry - level));
                return size;
            }
            self.step(residual, image, budget);
            let (moved, kept, norm) = (length * self.discount, 1.0 - length, &self.norm);
            let advanced = |image: f64, entry: f64| moved * (image - level) + kept * (entry - level);
            let next_level = advanced(norm.weighted_level(image), norm.weighted_level(residual));
            let advance = |first: usize, x: &mut [f64], residual: &[f64], image: &mut [f64]| {
                vectorised!(_ => for ((x, entry), image) in x.iter_mut().zip(residual).zip(image.iter_mut()) {
                    *x += length * (entry - level);
                    *image = advanced(*image, *entry);
                });
                norm.span(image, first, next_level)
            };
            (size, level) = if x.len() < PARALLEL_ENTRIES {
                norm.join(&[advance(0, x, residual, image)], next_level)
            } else {
                let pieces =
                    (x.par_chunks_mut(PIECE), residual.par_chunks(PIECE), image.par_chunks_mut(PIECE));
                let spans = (pieces.into_par_iter().enumerate())
                    .map(|(piece, (x, residual, image))| advance(piece * PIECE, x, residual, image));
                norm.join(&spans.collect::<Vec<_>>(), next_level)
            };
            swap(&mut residual, &mut image);
            steps += 1;
        }
    }
}
