//! Product grids.

use std::marker::PhantomData;

use super::{Axis, Quantizer};
use crate::error::{Error, Result, nonempty, same_length};
use crate::memory;
use crate::point::{Coordinates, Point, is_finite};
use crate::shape::{Shape, flatten};

/// A quantizer's view of itself as a product grid: its axes, and how states map to coordinates.
#[derive(Debug)]
pub struct Grid<'a, X> {
    axes: &'a [Axis],
    pub(crate) coordinates: Coordinates<X>,
    /// Whether the coordinates are the state's own, so that additive noise is additive in them.
    pub(crate) is_cartesian: bool,
}

impl<'a, X: Point> Grid<'a, X> {
    /// A grid on the coordinates of a [`Point`], with one axis for each.
    pub fn new(axes: &'a [Axis]) -> Self {
        Self { axes, coordinates: Coordinates::of_point(), is_cartesian: true }
    }
}

impl<'a, X> Grid<'a, X> {
    /// A grid on states of any type. `write` appends the coordinates of each state in turn, one per axis, and
    /// `read` turns one state's coordinates back into it.
    pub fn with_coordinates(axes: &'a [Axis], write: fn(&[X], &mut Vec<f64>), read: fn(&[f64]) -> X) -> Self {
        Self { axes, coordinates: Coordinates { dimension: axes.len(), write, read }, is_cartesian: false }
    }

    /// The axes.
    pub fn axes(&self) -> &'a [Axis] {
        self.axes
    }

    /// Whether `x` lies in the box, faces included.
    pub fn contains(&self, x: &X) -> bool {
        box_contains(self.axes, &self.coordinates.of(x))
    }

    /// The largest Euclidean distance from a point of the box to the representative of its cell.
    /// Discrete axes add nothing.
    pub fn covering_radius(&self) -> f64 {
        let radius = |axis: &Axis| {
            let reach = |cell| {
                let point = axis.representative(cell);
                (point - axis.edge(cell)).abs().max((axis.edge(cell + 1) - point).abs())
            };
            (0..axis.cell_count()).map(reach).fold(0.0, f64::max)
        };
        self.axes.iter().filter(|axis| !axis.is_discrete()).map(radius).fold(0.0, f64::hypot)
    }

    /// The cell of `bin` along each axis.
    pub(crate) fn cells_of(&self, bin: usize) -> Vec<usize> {
        self.shape().indices(bin).collect()
    }

    /// The number of cells along each axis.
    pub(crate) fn shape(&self) -> Shape {
        Shape::new(self.axes.iter().map(Axis::cell_count).collect())
    }

    /// The bin whose cell holds `x`, or is nearest to it.
    pub(crate) fn nearest_cell(&self, x: &X) -> usize {
        nearest_cell(self.axes, &self.coordinates.of(x))
    }
}

#[inline]
fn nearest_cell(axes: &[Axis], coordinates: &[f64]) -> usize {
    flatten(
        axes.iter().zip(coordinates).map(|(axis, &coordinate)| (axis.cell(coordinate), axis.cell_count())),
    )
}

#[inline]
fn box_contains(axes: &[Axis], coordinates: &[f64]) -> bool {
    axes.iter().zip(coordinates).all(|(axis, &coordinate)| axis.contains(coordinate))
}

/// A product of any [`Axis`] values, with the last one varying fastest.
///
/// # Example: an angle, and a regime that is 0 or 1
/// ```
/// use quantized_mdp::prelude::*;
///
/// let axes = [Axis::uniform(0.0, 360.0, 4)?.periodic(), Axis::discrete([0.0, 1.0])?];
/// let grid = GridQuantizer::new(axes)?;
/// assert_eq!(grid.representative(grid.bin(&[370.0, 1.0])?), [45.0, 1.0]);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct GridQuantizer<X> {
    axes: Vec<Axis>,
    bins: usize,
    state: PhantomData<fn(X)>,
}

impl<X: Point> GridQuantizer<X> {
    /// The product of these axes.
    ///
    /// # Errors
    /// If there is not one axis per coordinate, or there would be 2³² − 1 bins or more.
    pub fn new(axes: impl Into<Vec<Axis>>) -> Result<Self> {
        let axes = axes.into();
        nonempty("axes", &axes)?;
        same_length("axes", X::DIMENSION, axes.len())?;
        let bins = memory::indexable("the grid", axes.iter().map(Axis::cell_count))?;
        Ok(Self { axes, bins, state: PhantomData })
    }

    /// The axes.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }
}

impl<X: Point> Quantizer for GridQuantizer<X> {
    type State = X;

    #[inline]
    fn bin_count(&self) -> usize {
        self.bins
    }

    #[inline]
    fn bin(&self, x: &X) -> Result<usize> {
        if !is_finite(x) {
            return Err(Error::invalid_state(x));
        }
        Ok(nearest_cell(&self.axes, x.coordinates()))
    }

    fn representative(&self, bin: usize) -> X {
        assert!(bin < self.bins, "bin {bin} does not exist: there are {}", self.bins);
        let cells = Grid::<X>::new(&self.axes).cells_of(bin);
        X::from_fn(|axis| self.axes[axis].representative(cells[axis]))
    }

    fn grid(&self) -> Option<Grid<'_, X>> {
        Some(Grid::new(&self.axes))
    }

    #[inline]
    fn covers(&self, x: &X) -> bool {
        box_contains(&self.axes, x.coordinates())
    }
}

#[cfg(feature = "serde")]
mod record {
    use super::*;
    use crate::record::recorded;

    recorded! {
        "GridQuantizer": GridQuantizer<X>,
        save |grid| &grid.axes,
        load [X: Point] |axes: Vec<Axis>| Self::new(axes),
    }
}
