//! The Markov chain of one policy, and the plain iteration on it.

use std::mem::swap;

use rayon::prelude::*;

use super::Goal;
use crate::finite::budget::Budget;
use crate::finite::interval::Interval;
use crate::finite::operator::Improvement;
use crate::vector::{sum_by, vectorised};

/// A step that leaves more than this share of the residual may be going round a cycle.
const CYCLING: f64 = 0.995;
/// The length of the next step then. Standing still for the rest of it breaks the period.
const SHORT_STEP: f64 = 0.75;
/// The entries that one thread updates at a time, few enough to be measured while still in its cache.
const PIECE: usize = 8192;

/// What the equations are solved for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::finite) enum Side {
    Values,
    /// Values up to a constant, which takes the slowest mode out of the iteration.
    RelativeValues,
    /// A measure on the states, which the transpose moves.
    Mass,
}

impl Side {
    /// The range of a residual. That of a measure runs from zero to the sum of the magnitudes.
    fn range(self, residual: &[f64]) -> Interval {
        match self {
            Self::Mass => Interval { low: 0.0, high: vectorised!(_ => sum_by(residual, f64::abs)) },
            _ => Interval::of(residual),
        }
    }

    /// The range of a residual, from those of its pieces.
    fn join(self, pieces: &[Interval]) -> Interval {
        self.range(&pieces.iter().flat_map(|piece| [piece.low, piece.high]).collect::<Vec<_>>())
    }

    fn size_and_level(self, range: Interval) -> (f64, f64) {
        match self {
            Self::Values => (range.magnitude(), 0.0),
            Self::RelativeValues => (range.width(), range.middle()),
            Self::Mass => (range.high, 0.0),
        }
    }
}

pub(super) struct Chain<'a> {
    pub sweeper: Box<dyn Improvement + 'a>,
    pub discount: f64,
    pub side: Side,
    /// The size of the residual before the latest power step.
    previous: f64,
}

impl<'a> Chain<'a> {
    pub fn new(sweeper: Box<dyn Improvement + 'a>, discount: f64, side: Side) -> Self {
        Self { sweeper, discount, side, previous: f64::INFINITY }
    }

    /// `out = P·x`, or `Pᵀ·x` for a measure.
    pub fn step(&mut self, x: &[f64], out: &mut [f64], budget: &mut Budget) {
        match self.side {
            Side::Mass => self.sweeper.chain().push_forward(x, out),
            _ => self.sweeper.chain().expect(x, out),
        }
        budget.spend();
    }

    /// The size of a residual, in the norm that a step cannot increase, and the constant that does not count.
    pub fn measure(&self, residual: &[f64]) -> (f64, f64) {
        self.side.size_and_level(self.side.range(residual))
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
        let (mut size, mut level) = self.measure(residual);
        let mut steps = 0;
        loop {
            let is_cycling = (CYCLING * self.previous..=self.previous / CYCLING).contains(&size);
            let length = if is_cycling { SHORT_STEP } else { 1.0 };
            self.previous = size;
            // The caller needs a sweep of its own to judge the result.
            if steps == goal.sweeps || size <= goal.distance || !budget.allows(2) {
                x.iter_mut().zip(&*residual).for_each(|(x, entry)| *x += length * (entry - level));
                return size;
            }
            self.step(residual, image, budget);
            let (moved, kept) = (length * self.discount, 1.0 - length);
            let side = self.side;
            let advance = |((x, residual), image): ((&mut [f64], &[f64]), &mut [f64])| {
                vectorised!(_ => for ((x, entry), image) in x.iter_mut().zip(residual).zip(image.iter_mut()) {
                    *x += length * (entry - level);
                    *image = moved * (*image - level) + kept * (entry - level);
                });
                side.range(image)
            };
            let range = if x.len() < 4 * PIECE {
                advance(((x, residual), image))
            } else {
                let pieces =
                    x.par_chunks_mut(PIECE).zip(residual.par_chunks(PIECE)).zip(image.par_chunks_mut(PIECE));
                side.join(&pieces.map(advance).collect::<Vec<_>>())
            };
            swap(&mut residual, &mut image);
            (size, level) = side.size_and_level(range);
            steps += 1;
        }
    }
}
