//! BiCGSTAB (van der Vorst, 1992), which needs few vectors and only products with the chain.

use super::goal::Goal;
use super::norm::{Norm, Unknown};
use super::system::System;
use crate::finite::budget::Budget;
use crate::vector::vectorised;

/// A residual that has grown by this factor has lost half its digits, and the run has broken down.
const BREAKDOWN: f64 = 1e8;
/// A step that leaves more than this share of the residual is not worth the errors that it may hide.
const USEFUL_SHARE: f64 = 0.7;
/// The factor by which a step may pass the longest that an exact one can be.
const OVERSHOOT: f64 = 4.0;
/// The least cosine between a residual and its image that the smoothing step works with.
const LEAST_COSINE: f64 = 0.7;

#[derive(Default)]
pub(super) struct Krylov {
    correction: Vec<f64>,
    residual: Vec<f64>,
    direction: Vec<f64>,
    direction_image: Vec<f64>,
    best: Vec<f64>,
}

impl Krylov {
    /// Replaces the `given` residual by a step that shrinks it, and returns the size that is left. If it finds
    /// no such step, it changes nothing.
    pub fn find_step(
        &mut self,
        system: &mut System,
        leak: f64,
        given: &mut [f64],
        image: &mut [f64],
        goal: Goal,
        budget: &mut Budget,
    ) -> Option<f64> {
        let Self { correction, residual, direction, direction_image, best } = self;
        for vector in [&mut *correction, residual, direction, direction_image, best] {
            vector.clear();
            vector.resize(given.len(), 0.0);
        }
        // Working at unit size keeps the inner products in range.
        let (unit, level) = system.norm.measure(given);
        combine(residual, given, |_, entry| (entry - level) / unit);
        system.norm.centre(residual);
        direction.copy_from_slice(residual);
        let shadow = |norm: &Norm, vector: &[f64]| norm.dot(given, vector) / unit;
        let mut alignment = shadow(&system.norm, residual);
        let mut least = 1.0;
        for _ in 0..goal.sweeps.div_ceil(2) {
            if least * unit <= goal.distance || !budget.allows(3) {
                break;
            }
            apply(system, 1.0 - leak, direction, direction_image, budget);
            let length = alignment / shadow(&system.norm, direction_image);
            combine(residual, direction_image, |entry, image| entry - length * image);
            apply(system, 1.0 - leak, residual, image, budget);
            let smoothing = smoothing_length(&system.norm, residual, image);
            combine(correction, direction, |sum, direction| sum + length * direction);
            combine(correction, residual, |sum, entry| sum + smoothing * entry);
            combine(residual, image, |entry, image| entry - smoothing * image);

            let size = system.norm.measure(residual).0;
            if size < least {
                least = size;
                best.copy_from_slice(correction);
            }
            let previous = std::mem::replace(&mut alignment, shadow(&system.norm, residual));
            let carried = alignment / previous * length / smoothing;
            if !(size < BREAKDOWN && carried.is_finite()) {
                break;
            }
            combine(direction, direction_image, |direction, image| direction - smoothing * image);
            combine(direction, residual, |direction, entry| entry + carried * direction);
        }
        // After a near breakdown, the residual kept above may no longer be that of the step.
        let longest =
            OVERSHOOT / if system.norm.unknown == Unknown::Mass && 1.0 - leak == 1.0 { unit } else { leak };
        (least < USEFUL_SHARE && system.norm.measure(best).0 <= longest).then(|| {
            combine(given, best, |_, step| unit * step);
            least * unit
        })
    }
}

/// The step that minimises the residual, lengthened where it is so short that the next would lose its
/// precision (Sleijpen and van der Vorst, 1995). Chains that rotate need this.
fn smoothing_length(norm: &Norm, residual: &[f64], image: &[f64]) -> f64 {
    let [overlap, before, after] =
        [norm.dot(image, residual), norm.dot(residual, residual), norm.dot(image, image)];
    if after == 0.0 {
        return 0.0;
    }
    (overlap.abs() / after).max(LEAST_COSINE * (before / after).sqrt()).copysign(overlap)
}

/// `out = (I − βP)·x`.
fn apply(system: &mut System, discount: f64, x: &[f64], out: &mut [f64], budget: &mut Budget) {
    system.step(x, out, budget);
    combine(out, x, |image, entry| entry - discount * image);
    system.norm.centre(out);
}

fn combine(out: &mut [f64], other: &[f64], rule: impl Fn(f64, f64) -> f64) {
    vectorised!(_ => out.iter_mut().zip(other).for_each(|(slot, &other)| *slot = rule(*slot, other)));
}
