//! Everything that one proof is about.

use std::array::from_fn;

use super::index::{corners, extremes};
use super::model::Model;
use crate::error::{Error, Result};
use crate::quantize::Axis;
use crate::regularity::Constants;
use crate::shape::{FixedShape, Shape};

/// What the numerical core is given, in any dimension.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub model: &'a dyn Model,
    pub facts: &'a Constants,
    /// Whether a closure gives ranges of values.
    pub has_ranges: bool,
    /// Whether closures give the slopes of both the cost and the dynamics.
    pub has_slopes: bool,
    pub axes: &'a [Axis],
    pub deviations: &'a [f64],
    /// 1 for the average cost.
    pub discount: f64,
    pub memory_limit: u64,
}

impl Setting<'_> {
    #[cold]
    pub fn contradiction(
        &self,
        fact: &'static str,
        [stated, observed]: [f64; 2],
        points: &[&[f64]],
        action: usize,
    ) -> Error {
        Error::Contradiction { fact, stated, observed, witness: self.model.witness(points, action) }
    }

    /// Checks a cost against the floor and the ceiling. `scale` is the size of the costs near it.
    #[inline(always)]
    pub fn check_cost(&self, cost: f64, scale: f64, point: &[f64], action: usize) -> Result<()> {
        match (self.facts.cost_floor, self.facts.cost_ceiling) {
            (Some(floor), _) if exceeds(floor, cost, scale) => {
                Err(self.contradiction("cost_at_least", [floor, cost], &[point], action))
            }
            (_, Some(ceiling)) if exceeds(cost, ceiling, scale) => {
                Err(self.contradiction("cost_at_most", [ceiling, cost], &[point], action))
            }
            _ => Ok(()),
        }
    }
}

/// The share of a number that rounding in the user's closures may account for.
pub(super) const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// The share by which a stated slope, range or mass may be off, for rounding in the user's own arithmetic.
pub(super) const STATED_ROUNDING: f64 = 1e-7;

/// Whether `a > b` by more than rounding in numbers of their size, or of size `scale`.
#[inline(always)]
pub(super) fn exceeds(a: f64, b: f64, scale: f64) -> bool {
    a - b > ROUNDING * (a.abs() + b.abs() + scale)
}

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
