//! The vertices of a cell, and interpolation between them.

use crate::shape::FixedShape;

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
    let mut sum = 0.0;
    for vertex in corners(cell) {
        sum += term(vertex);
    }
    sum
}
