//! The Markov chain of one policy, and the plain iteration on it.

use std::mem::swap;

use super::Goal;
use crate::finite::budget::Budget;
use crate::finite::interval::Interval;
use crate::finite::operator::Sweeper;
use crate::vector::{sum_by, vectorised};

/// A step that leaves more than this share of the residual may be going round a cycle.
const CYCLING: f64 = 0.995;
/// The length of the next step then. Standing still for the rest of it breaks the period.
const SHORT_STEP: f64 = 0.75;

/// What the equations are solved for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::finite) enum Side {
    Values,
    /// Values up to a constant, which takes the slowest mode out of the iteration.
    RelativeValues,
    /// A measure on the states, which the transpose moves.
    Mass,
}

pub(super) struct Chain<'a> {
    pub sweeper: Box<dyn Sweeper + 'a>,
    pub discount: f64,
    pub side: Side,
    /// The size of the residual before the latest power step.
    previous: f64,
}

impl<'a> Chain<'a> {
    pub fn new(sweeper: Box<dyn Sweeper + 'a>, discount: f64, side: Side) -> Self {
        Self { sweeper, discount, side, previous: f64::INFINITY }
    }

    /// `out = P·x`, or `Pᵀ·x` for a measure.
    pub fn step(&mut self, x: &[f64], out: &mut [f64], budget: &mut Budget) {
        match self.side {
            Side::Mass => self.sweeper.push_forward(x, out),
            _ => self.sweeper.expect(x, out),
        }
        budget.spend();
    }

    /// The size of a residual, in the norm that a step cannot increase, and the constant that does not count.
    pub fn measure(&self, residual: &[f64]) -> (f64, f64) {
        if self.side == Side::Mass {
            return (vectorised!(_ => sum_by(residual, f64::abs)), 0.0);
        }
        let range = Interval::of(residual);
        if self.side == Side::Values { (range.magnitude(), 0.0) } else { (range.width(), range.middle()) }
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
            vectorised!(_ => for ((x, entry), image) in x.iter_mut().zip(&*residual).zip(image.iter_mut()) {
                *x += length * (entry - level);
                *image = moved * (*image - level) + kept * (entry - level);
            });
            swap(&mut residual, &mut image);
            (size, level) = self.measure(residual);
            steps += 1;
        }
    }
}
