//! The view of a quantizer as a product grid.

use super::Axis;
use crate::point::{Coordinates, Point};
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
        Self {
            axes,
            coordinates: Coordinates { dimension: axes.len(), write, read, read_many: None },
            is_cartesian: false,
        }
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
pub(super) fn nearest_cell(axes: &[Axis], coordinates: &[f64]) -> usize {
    flatten(
        axes.iter().zip(coordinates).map(|(axis, &coordinate)| (axis.cell(coordinate), axis.cell_count())),
    )
}

#[inline]
pub(super) fn box_contains(axes: &[Axis], coordinates: &[f64]) -> bool {
    axes.iter().zip(coordinates).all(|(axis, &coordinate)| axis.contains(coordinate))
}
