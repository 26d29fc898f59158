//! Arrays of one to three dimensions, with the last axis varying fastest.

use crate::vector::lesser;

/// The most axes that a certificate covers.
pub(super) const MAX_AXES: usize = 3;

#[inline(always)]
pub(super) fn unravel<const D: usize>(mut flat: usize, shape: [usize; D]) -> [usize; D] {
    let mut index = [0; D];
    for axis in (1..D).rev() {
        (index[axis], flat) = (flat % shape[axis], flat / shape[axis]);
    }
    index[0] = flat;
    index
}

#[inline(always)]
pub(super) fn ravel<const D: usize>(index: [usize; D], shape: [usize; D]) -> usize {
    (0..D).fold(0, |flat, axis| flat * shape[axis] + index[axis])
}

#[inline(always)]
pub(super) fn strides<const D: usize>(shape: [usize; D]) -> [usize; D] {
    std::array::from_fn(|axis| shape[axis + 1..].iter().product())
}

/// Every index of `shape`, in order.
#[inline(always)]
pub(super) fn indices<const D: usize>(shape: [usize; D]) -> impl Iterator<Item = [usize; D]> {
    let mut next = [0; D];
    (0..shape.iter().product()).map(move |_: usize| {
        let index = next;
        for axis in (0..D).rev() {
            next[axis] += 1;
            if next[axis] < shape[axis] {
                break;
            }
            next[axis] = 0;
        }
        index
    })
}

/// The vertices of a cell.
#[inline(always)]
pub(super) fn corners<const D: usize>(cell: [usize; D]) -> impl Iterator<Item = [usize; D]> {
    (0..1 << D).map(move |corner: usize| std::array::from_fn(|axis| cell[axis] + (corner >> axis & 1)))
}

/// The multilinear interpolant at `fractions` of the way across a cell, of `values` on an array of `shape`.
#[inline(always)]
pub(super) fn interpolate<const D: usize>(
    values: &[f64],
    shape: [usize; D],
    cell: [usize; D],
    fractions: [f64; D],
) -> f64 {
    let term = |vertex: [usize; D]| {
        let share =
            |axis: usize| if vertex[axis] > cell[axis] { fractions[axis] } else { 1.0 - fractions[axis] };
        (0..D).map(share).product::<f64>() * values[ravel(vertex, shape)]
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
