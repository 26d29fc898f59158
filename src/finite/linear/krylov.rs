//! BiCGSTAB (van der Vorst, 1992), which needs few vectors and only products with the chain.

use super::Goal;
use super::chain::{Chain, Side};
use crate::finite::budget::Budget;
use crate::vector::{dot, sum_by, vectorised};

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
        chain: &mut Chain,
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
        let (unit, level) = chain.measure(given);
        combine(residual, given, |_, entry| (entry - level) / unit);
        centre(chain.side, residual);
        direction.copy_from_slice(residual);
        let shadow = |vector: &[f64]| vectorised!(simd => dot(simd, given, vector)) / unit;
        let mut alignment = shadow(residual);
        let mut least = 1.0;
        for _ in 0..goal.sweeps.div_ceil(2) {
            if least * unit <= goal.distance || !budget.allows(3) {
                break;
            }
            apply(chain, 1.0 - leak, direction, direction_image, budget);
            let length = alignment / shadow(direction_image);
            combine(residual, direction_image, |entry, image| entry - length * image);
            apply(chain, 1.0 - leak, residual, image, budget);
            let smoothing = smoothing_length(residual, image);
            combine(correction, direction, |sum, direction| sum + length * direction);
            combine(correction, residual, |sum, entry| sum + smoothing * entry);
            combine(residual, image, |entry, image| entry - smoothing * image);

            let size = chain.measure(residual).0;
            if size < least {
                least = size;
                best.copy_from_slice(correction);
            }
            let previous = std::mem::replace(&mut alignment, shadow(residual));
            let carried = alignment / previous * length / smoothing;
            if !(size < 1e8 && carried.is_finite()) {
                break;
            }
            combine(direction, direction_image, |direction, image| direction - smoothing * image);
            combine(direction, residual, |direction, entry| entry + carried * direction);
        }
        // After a near breakdown, the residual kept above may no longer be that of the step.
        let longest = if chain.side == Side::Mass { 4.0 / unit } else { 4.0 / leak };
        (least < 0.7 && chain.measure(best).0 <= longest).then(|| {
            combine(given, best, |_, step| unit * step);
            least * unit
        })
    }
}

/// The step that minimises the residual, lengthened where it is so short that the next would lose its
/// precision (Sleijpen and van der Vorst, 1995). Chains that rotate need this.
fn smoothing_length(residual: &[f64], image: &[f64]) -> f64 {
    let [overlap, before, after] = vectorised!(simd => [dot(simd, image, residual), dot(simd, residual, residual), dot(simd, image, image)]);
    if after == 0.0 {
        return 0.0;
    }
    (overlap.abs() / after).max(0.7 * (before / after).sqrt()).copysign(overlap)
}

/// `out = (I − βP)·x`.
fn apply(chain: &mut Chain, discount: f64, x: &[f64], out: &mut [f64], budget: &mut Budget) {
    chain.step(x, out, budget);
    combine(out, x, |image, entry| entry - discount * image);
    centre(chain.side, out);
}

fn centre(side: Side, vector: &mut [f64]) {
    if side == Side::RelativeValues {
        vectorised!(_ => {
            let mean = sum_by(vector, |entry| entry) / vector.len() as f64;
            vector.iter_mut().for_each(|entry| *entry -= mean);
        });
    }
}

fn combine(out: &mut [f64], other: &[f64], rule: impl Fn(f64, f64) -> f64) {
    vectorised!(_ => out.iter_mut().zip(other).for_each(|(slot, &other)| *slot = rule(*slot, other)));
}
