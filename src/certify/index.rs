//! Arrays of one to three dimensions, with the last axis varying fastest.

use crate::shape::FixedShape;
use crate::vector::lesser;

/// The most axes that a certificate covers.
pub(super) const MAX_AXES: usize = 3;

/// The vertices of a cell.
#[inline(always)]
pub(super) fn corners<const D: usize>(cell: [usize; D]) -> impl Iterator<Item = [usize; D]> {
    (0..1 << D).map(move |corner: usize| std::array::from_fn(|axis| cell[axis] + (corner >> axis & 1)))
}

/// The multilinear interpolant at `fractions` of the way across a cell, of `values` on an array of `shape`.
#[inline(always)]
pub(super) fn interpolate<const D: usize>(
    values: &[f64],
    shape: FixedShape<D>,
    cell: [usize; D],
    fractions: [f64; D],
) -> f64 {
    let term = |vertex: [usize; D]| {
        let share =
            |axis: usize| if vertex[axis] > cell[axis] { fractions[axis] } else { 1.0 - fractions[axis] };
        (0..D).map(share).product::<f64>() * values[shape.flat(vertex)]
    };
    corners(cell).map(term).sum()
}

/// `f64::max` without its care for NaN, which costs several instructions.
#[inline(always)]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The least and the greatest of some numbers.
#[inline(always)]
pub(super) fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let widen = |[low, high]: [f64; 2], value| [lesser(low, value), larger(high, value)];
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
}
