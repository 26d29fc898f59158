//! The guess at the value function, around which the interval is proved.

use std::array::from_fn;

use super::interval::extremes;
use super::multilinear::corners;
use crate::quantize::Axis;
use crate::shape::{FixedShape, Shape};

/// The candidate V̂: multilinear on the cells of the box, and constant along each ray that leaves it.
#[derive(Clone, Debug)]
pub(super) struct Candidate<const D: usize> {
    pub edges: [Vec<f64>; D],
    /// The values at the vertices, shifted so that the least is 0.
    pub values: Vec<f64>,
    pub span: f64,
}

impl<const D: usize> Candidate<D> {
    pub fn new(axes: &[Axis], mut values: Vec<f64>) -> Self {
        let [least, greatest] = extremes(values.iter().copied());
        values.iter_mut().for_each(|value| *value -= least);
        Self { edges: from_fn(|axis| axes[axis].edges()), values, span: greatest - least }
    }

    #[inline(always)]
    pub fn vertex_shape(&self) -> FixedShape<D> {
        Shape::fixed(from_fn(|axis| self.edges[axis].len()))
    }

    #[inline(always)]
    pub fn cell_shape(&self) -> FixedShape<D> {
        Shape::fixed(from_fn(|axis| self.edges[axis].len() - 1))
    }

    pub fn cell_count(&self) -> usize {
        self.cell_shape().len()
    }

    /// The least and the greatest value on the face of a cell, or the whole cell, whose vertices are those of
    /// `cell` moved by `select`.
    pub fn range(&self, cell: [usize; D], select: impl Fn([usize; D]) -> [usize; D]) -> [f64; 2] {
        extremes(corners(cell).map(|vertex| self.values[self.vertex_shape().flat(select(vertex))]))
    }

    /// The largest size of the derivative along one axis.
    pub fn steepest(&self, axis: usize) -> f64 {
        let (shape, edges) = (self.vertex_shape(), &self.edges[axis]);
        let stride = shape.strides()[axis];
        let slopes =
            shape.positions().enumerate().filter(|(_, vertex)| vertex[axis] > 0).map(|(flat, vertex)| {
                (self.values[flat] - self.values[flat - stride]).abs()
                    / (edges[vertex[axis]] - edges[vertex[axis] - 1])
            });
        extremes(slopes)[1]
    }
}
