//! States that are points of ℝⁿ.

use std::fmt::Debug;

use nalgebra::SVector;

/// A point of ℝⁿ: `f64`, `[f64; N]` or nalgebra's `SVector<f64, N>`.
pub trait Point: Copy + Debug + Send + Sync + 'static {
    /// The number of coordinates.
    const DIMENSION: usize;

    /// One count per axis: `usize` for a scalar, `[usize; N]` otherwise.
    type Counts: Copy + Debug;

    /// The point whose coordinate on each axis is `coordinate(axis)`.
    fn from_fn(coordinate: impl FnMut(usize) -> f64) -> Self;

    /// The coordinates, in order.
    fn coordinates(&self) -> &[f64];

    /// The count on one axis.
    fn count(counts: &Self::Counts, axis: usize) -> usize;
}

impl Point for f64 {
    const DIMENSION: usize = 1;
    type Counts = usize;

    #[inline(always)]
    fn from_fn(mut coordinate: impl FnMut(usize) -> f64) -> Self {
        coordinate(0)
    }

    #[inline(always)]
    fn coordinates(&self) -> &[f64] {
        std::slice::from_ref(self)
    }

    fn count(counts: &usize, _: usize) -> usize {
        *counts
    }
}

impl<const N: usize> Point for [f64; N] {
    const DIMENSION: usize = N;
    type Counts = [usize; N];

    #[inline(always)]
    fn from_fn(coordinate: impl FnMut(usize) -> f64) -> Self {
        std::array::from_fn(coordinate)
    }

    #[inline(always)]
    fn coordinates(&self) -> &[f64] {
        self
    }

    fn count(counts: &[usize; N], axis: usize) -> usize {
        counts[axis]
    }
}

impl<const N: usize> Point for SVector<f64, N> {
    const DIMENSION: usize = N;
    type Counts = [usize; N];

    #[inline(always)]
    fn from_fn(coordinate: impl FnMut(usize) -> f64) -> Self {
        <[f64; N]>::from_fn(coordinate).into()
    }

    #[inline(always)]
    fn coordinates(&self) -> &[f64] {
        self.as_slice()
    }

    fn count(counts: &[usize; N], axis: usize) -> usize {
        counts[axis]
    }
}

#[inline(always)]
pub(crate) fn is_finite<X: Point>(x: &X) -> bool {
    x.coordinates().iter().all(|coordinate| coordinate.is_finite())
}

/// The point with these coordinates, as read from a file.
#[cfg(feature = "serde")]
pub(crate) fn checked<X: Point>(coordinates: &[f64]) -> crate::error::Result<X> {
    crate::error::same_length("coordinates", X::DIMENSION, coordinates.len())?;
    let point = X::from_fn(|axis| coordinates[axis]);
    if is_finite(&point) { Ok(point) } else { Err(crate::error::Error::invalid_state(&point)) }
}

/// Conversions between a state and its coordinates, for code that cannot name the state as a [`Point`].
#[derive(Debug)]
pub(crate) struct Coordinates<X> {
    pub dimension: usize,
    /// Appends the coordinates of each state.
    pub write: fn(&[X], &mut Vec<f64>),
    pub read: fn(&[f64]) -> X,
    /// A faster way to read states whose coordinates lie end to end.
    pub read_many: Option<ReadMany<X>>,
}

type ReadMany<X> = fn(&[f64]) -> Vec<X>;

impl<X: Point> Coordinates<X> {
    pub fn of_point() -> Self {
        Self {
            dimension: X::DIMENSION,
            write: |states, out| {
                let first = out.len();
                out.resize(first + states.len() * X::DIMENSION, 0.0);
                for (slot, state) in out[first..].chunks_exact_mut(X::DIMENSION).zip(states) {
                    slot.copy_from_slice(state.coordinates());
                }
            },
            read: |coordinates| X::from_fn(|axis| coordinates[axis]),
            read_many: Some(|all| {
                all.chunks_exact(X::DIMENSION).map(|one| X::from_fn(|axis| one[axis])).collect()
            }),
        }
    }
}

impl<X> Coordinates<X> {
    /// The states whose coordinates lie end to end.
    pub fn read_all(&self, all: &[f64]) -> Vec<X> {
        self.read_many
            .map_or_else(|| all.chunks_exact(self.dimension).map(self.read).collect(), |read| read(all))
    }

    pub fn of(&self, x: &X) -> Vec<f64> {
        let mut coordinates = Vec::with_capacity(self.dimension);
        (self.write)(std::slice::from_ref(x), &mut coordinates);
        coordinates
    }
}

impl<X> Clone for Coordinates<X> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<X> Copy for Coordinates<X> {}

/// `count` evenly spaced numbers from `low` to `high`, both included. A single one is `low`.
///
/// ```
/// assert_eq!(quantized_mdp::linspace(-1.0, 1.0, 5), [-1.0, -0.5, 0.0, 0.5, 1.0]);
/// ```
///
/// # Panics
/// As any `Vec` does, if `count` numbers cannot be allocated.
pub fn linspace(low: f64, high: f64, count: usize) -> Vec<f64> {
    (0..count).map(|index| between(low, high, index, count - 1)).collect()
}

/// The point `index / parts` of the way from `low` to `high`; exact at both ends, and symmetric about 0.
#[inline]
pub(crate) fn between(low: f64, high: f64, index: usize, parts: usize) -> f64 {
    match index {
        0 => low,
        _ if index == parts => high,
        _ => (low * (parts - index) as f64 + high * index as f64) / parts as f64,
    }
}

/// The edges of `cells` cells that hold equal shares of the mass, when `masses[k]` lies evenly between `knots[k]`
/// and `knots[k + 1]`. Edges that rounding makes equal are given once.
pub(crate) fn equal_shares(knots: &[f64], masses: &[f64], cells: usize) -> Vec<f64> {
    let mut below = vec![0.0];
    masses.iter().for_each(|mass| below.push(below[below.len() - 1] + mass));
    let inner = (1..cells).map(|edge| {
        let share = below[masses.len()] * (edge as f64 / cells as f64);
        let piece = below[1..masses.len()].partition_point(|&end| end < share);
        let (start, end) = (knots[piece], knots[piece + 1]);
        (start + (end - start) * ((share - below[piece]) / (below[piece + 1] - below[piece]))).min(end)
    });
    let mut edges: Vec<f64> = [knots[0]].into_iter().chain(inner).chain([knots[masses.len()]]).collect();
    edges.dedup();
    edges
}
