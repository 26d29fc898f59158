//! An even lattice of means, and Gaussian expectations at all of its nodes at once.

use std::array::from_fn;

use rayon::prelude::*;

use super::input::ProofInput;
use super::interval::larger;
use crate::error::Result;
use crate::shape::{FixedShape, Shape};
use crate::vector::{blend, dot, lesser, vectorised};
use crate::{memory, normal};

/// Beyond this many deviations, a tail's mass is below the rounding of `f64`.
pub(super) const TAIL: f64 = 8.5;

/// By dimension, the nodes that cost too little to save on, and the fewest nodes per standard deviation that keep
/// the error of interpolation small beside that of the cells.
const LEAST_NODES_AND_DENSITY: [(usize, f64); 3] = [(1 << 10, 16.0), (1 << 14, 8.0), (1 << 17, 3.0)];

/// With more nodes per standard deviation, the interpolation slack would fall from a mere 0.005% an axis.
const GREATEST_DENSITY: f64 = 48.0;

/// Past this many nodes the density gives way, since every sweep computes an expectation at each.
const MOST_NODES: usize = 1 << 22;

/// The density never falls below this, which keeps the interpolation slack under a tenth.
const SPARSEST_DENSITY: f64 = 2.0;

/// The nodes whose weights repay a task.
const NODES_PER_TASK: usize = 32;

/// Nodes around every mean that the model reaches, with one to spare on each side.
#[derive(Clone, Debug)]
pub(super) struct Lattice<const D: usize> {
    /// The position of node 1. Means are clamped to the span that follows it; beyond that span, either there
    /// are none or the box is out of their reach.
    origin: [f64; D],
    span: [f64; D],
    pub per_unit: [f64; D],
    pub shape: FixedShape<D>,
    /// The spacing, in standard deviations.
    pub fineness: f64,
}

impl<const D: usize> Lattice<D> {
    /// About as many nodes as the grid has cells, within limits set by the noise.
    pub fn new(input: &ProofInput, means: [[f64; 2]; D], cells: usize) -> Result<Self> {
        let ends: [_; D] = from_fn(|axis| {
            let (line, reach) = (&input.axes[axis], TAIL * input.deviations[axis]);
            means[axis].map(|mean| mean.clamp(line.low() - reach, line.high() + reach))
        });
        let widths: [f64; D] = from_fn(|axis| (ends[axis][1] - ends[axis][0]) / input.deviations[axis]);
        let volume: f64 = widths.iter().map(|width| width + 1.0).product();
        let affordable = |nodes: usize| (nodes as f64 / volume).powf(1.0 / D as f64);
        let (least_nodes, least_density) = LEAST_NODES_AND_DENSITY[D - 1];
        let density = affordable(cells.max(least_nodes)).clamp(least_density, GREATEST_DENSITY);
        let density = density.min(affordable(MOST_NODES)).max(SPARSEST_DENSITY);

        let counts = widths.map(|width| (width * density).floor() + 4.0);
        let row_length = |axis: usize| {
            let (line, deviation) = (&input.axes[axis], input.deviations[axis]);
            line.cell_count() as f64 * (3.0 * TAIL * deviation / (line.high() - line.low())).min(1.0) + 8.0
        };
        let weights: f64 = (0..D).map(|axis| 2.0 * counts[axis] * row_length(axis)).sum();
        let numbers = counts.iter().product::<f64>() * (2 * D * (D + 1) + 8) as f64 + weights;
        let what = "a certificate's table of expectations, which grows with the box over the noise,";
        memory::check_bytes(what, numbers * size_of::<f64>() as f64, input.memory_limit)?;
        let shape = counts.map(|count| count as usize);
        memory::indexable(what, shape.into_iter().chain([2]))?;
        Ok(Self {
            origin: ends.map(|[low, _]| low),
            span: widths.map(|width| width * density),
            per_unit: from_fn(|axis| density / input.deviations[axis]),
            shape: Shape::fixed(shape),
            fineness: density.recip(),
        })
    }

    /// The node at or below a mean, and the fraction of the way to the next.
    #[inline(always)]
    pub fn locate(&self, axis: usize, mean: f64) -> (usize, f64) {
        let position = lesser(larger((mean - self.origin[axis]) * self.per_unit[axis], 0.0), self.span[axis]);
        let whole = position as u32;
        (whole as usize + 1, position - f64::from(whole))
    }

    /// The first and the last node of the lattice cells that meet a box.
    #[inline(always)]
    pub fn nodes_around(&self, means: [[f64; 2]; D]) -> [[usize; 2]; D] {
        from_fn(|axis| [self.locate(axis, means[axis][0]).0, self.locate(axis, means[axis][1]).0 + 1])
    }

    /// The expectations of a multilinear function from its vertices, and of a piecewise-constant function from
    /// its cells, among which is an outer one at each end of each axis.
    pub fn expectations(&self, edges: &[Vec<f64>; D], deviations: &[f64]) -> [Expectation; 2] {
        let (mut of_vertices, mut of_cells) = (Vec::new(), Vec::new());
        for (axis, edges) in edges.iter().enumerate() {
            let scaled: Vec<f64> =
                edges.iter().map(|edge| (edge - self.origin[axis]) / deviations[axis]).collect();
            let nodes = (0..self.shape.counts()[axis]).into_par_iter().with_min_len(NODES_PER_TASK);
            let (vertices, cells) =
                nodes.map(|node| weights(&scaled, (node as f64 - 1.0) * self.fineness)).unzip();
            of_vertices.push(BandedMatrix { rows: vertices, columns: edges.len() });
            of_cells.push(BandedMatrix { rows: cells, columns: edges.len() + 1 });
        }
        [Expectation(of_vertices), Expectation(of_cells)]
    }
}

/// The weights that one node gives to consecutive vertices or cells.
#[derive(Clone, Debug)]
struct NodeWeights {
    first: usize,
    weights: Vec<f64>,
}

#[derive(Clone, Debug)]
struct BandedMatrix {
    rows: Vec<NodeWeights>,
    columns: usize,
}

/// The weights of the vertices and of the cells under `N(mean, 1)`.
fn weights(edges: &[f64], mean: f64) -> (NodeWeights, NodeWeights) {
    /// On a narrower cell, the difference of two ramps loses more than the midpoint rule.
    const NARROW: f64 = 1e-5;
    let first = edges.partition_point(|&edge| edge <= mean - TAIL).saturating_sub(1);
    let last = edges.partition_point(|&edge| edge < mean + TAIL).min(edges.len() - 1);
    // An edge's position, the mass of the tail beyond it, and that tail's mean overshoot.
    let at = |edge: f64| {
        let z = edge - mean;
        let tail = normal::cdf(-z.abs());
        (z, tail, normal::density(z) - z.abs() * tail)
    };
    let (mut vertices, mut cells) =
        (Vec::with_capacity(last - first + 1), Vec::with_capacity(last - first + 2));
    let (mut left, mut ramp) = (at(edges[first]), 1.0);
    cells.push(if left.0 <= 0.0 { left.1 } else { 1.0 - left.1 });
    for &edge in &edges[first + 1..=last] {
        let (right, previous) = (at(edge), ramp);
        let width = right.0 - left.0;
        // The expectation of the function that climbs from 0 to 1 across this cell.
        ramp = match width > NARROW {
            true => (-left.0 / width).clamp(0.0, 1.0) + (left.2 - right.2) / width,
            false => normal::cdf(-left.0.midpoint(right.0)),
        };
        vertices.push(previous - ramp);
        let straddles = left.0 <= 0.0 && right.0 > 0.0;
        cells.push(if straddles { 1.0 - left.1 - right.1 } else { (left.1 - right.1).abs() });
        left = right;
    }
    vertices.push(ramp);
    cells.push(if left.0 <= 0.0 { 1.0 - left.1 } else { left.1 });
    (NodeWeights { first, weights: vertices }, NodeWeights { first, weights: cells })
}

/// A product of one banded matrix for each axis.
#[derive(Clone, Debug)]
pub(super) struct Expectation(Vec<BandedMatrix>);

impl Expectation {
    /// The expectation of `values` at every node.
    pub fn of(&self, values: &[f64]) -> Vec<f64> {
        /// Fewer products than this do not repay a task.
        const TASK: usize = 1 << 16;
        let (mut table, mut inner) = (Vec::new(), 1);
        for (done, band) in self.0.iter().rev().enumerate() {
            let source = if done == 0 { values } else { &table };
            let (count, block) = (band.rows.len(), band.columns * inner);
            let mut result = vec![0.0; source.len() / band.columns * count];
            let lines = (TASK / (inner * band.rows[count / 2].weights.len())).max(1);
            result.par_chunks_mut(lines * inner).enumerate().for_each(|(task, chunk)| {
                vectorised!(simd => {
                    let (mut outer, mut node) = (task * lines / count, task * lines % count);
                    for line in chunk.chunks_exact_mut(inner) {
                        let NodeWeights { first, weights } = &band.rows[node];
                        let source = &source[outer * block + first * inner..];
                        match line {
                            [slot] => *slot = dot(simd, weights, source),
                            _ => blend(simd, weights, source, inner, line),
                        }
                        (outer, node) = if node + 1 == count { (outer + 1, 0) } else { (outer, node + 1) };
                    }
                });
            });
            (table, inner) = (result, inner * count);
        }
        table
    }
}
