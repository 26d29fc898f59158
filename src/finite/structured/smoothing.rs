//! The noise that all rows share, as a chain of one-dimensional filters from the values to a table.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Factors, add_scaled, for_each_piece};
use crate::vector::{Simd, blend, merge, vectorised};

/// The columns that are filtered together, so that a filter's window stays in the fastest cache.
const TILE: usize = 96;

/// A convolution: `out[j] = Σₖ taps[k]·source[j + k·stride]`, wherever that is in range.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub stride: usize,
    pub taps: Vec<f64>,
}

impl Stage {
    /// How much shorter the output is than the source.
    pub fn halo(&self) -> usize {
        (self.taps.len() - 1) * self.stride
    }

    /// The adjoint, for a source whose entries are each `width` wide.
    fn transposed(&self, mass: &[f64], width: usize) -> Vec<f64> {
        let margin = vec![0.0; self.halo() * width];
        let (padded, mut out) = ([&margin, mass, &margin].concat(), vec![0.0; mass.len() + margin.len()]);
        let reversed: Vec<f64> = self.taps.iter().rev().copied().collect();
        vectorised!(simd => blend(simd, &reversed, &padded, self.stride * width, &mut out));
        out
    }
}

/// A stochastic matrix from the nodes of one axis to the positions of the table along it.
#[derive(Debug)]
pub(crate) enum Filter {
    /// Reads node `sources[p]` into each padded position p, then applies each stage in turn.
    Convolution { sources: Vec<u32>, stages: Vec<Stage> },
    /// One row per position.
    Matrix(Factors),
}

/// A filter applied to an array of `outer × nodes × inner` entries, giving `outer × positions × inner`.
#[derive(Debug)]
struct Pass {
    filter: Filter,
    outer: usize,
    nodes: usize,
    positions: usize,
    inner: usize,
    /// The multiply-adds for each entry of the output.
    taps: usize,
    /// A convolution's stages as one.
    kernel: OnceLock<Vec<f64>>,
}

impl Pass {
    fn new(filter: Filter, outer: usize, nodes: usize, inner: usize) -> Self {
        let (positions, taps) = match &filter {
            Filter::Convolution { sources, stages } => (
                sources.len() - stages.iter().map(Stage::halo).sum::<usize>(),
                stages.iter().map(|stage| stage.taps.len()).sum(),
            ),
            Filter::Matrix(rows) => (
                rows.count(),
                (0..rows.count()).map(|row| rows.length(row as u32)).sum::<usize>() / rows.count(),
            ),
        };
        Self { filter, outer, nodes, positions, inner, taps: taps + 2, kernel: OnceLock::new() }
    }

    fn output_length(&self) -> usize {
        self.outer * self.positions * self.inner
    }

    /// Vector instructions do about four of a filter's multiply-adds in the time of one scattered one.
    fn work(&self) -> usize {
        self.output_length() * self.taps / 4
    }

    fn apply(&self, source: &[f64], out: &mut [f64]) {
        // Each entry is summed in one order however the lines are shared out, so threads change no bit.
        let pieces = if self.work() < super::PARALLEL_WORK { 1 } else { rayon::current_num_threads() };
        let lines =
            (self.outer * self.positions).div_ceil(pieces * if self.outer > 1 { pieces.min(4) } else { 1 });
        for_each_piece(out.chunks_mut(lines * self.inner), self.work(), |piece, out| {
            vectorised!(simd => self.apply_lines(simd, source, piece * lines, out));
        });
    }

    #[inline(always)]
    fn apply_lines<S: Simd>(&self, simd: S, source: &[f64], mut line: usize, mut out: &mut [f64]) {
        let mut buffers = [Vec::new(), Vec::new()];
        while !out.is_empty() {
            let (slab, first) = (line / self.positions, line % self.positions);
            let positions = first..self.positions.min(first + out.len() / self.inner);
            let source = &source[slab * self.nodes * self.inner..][..self.nodes * self.inner];
            let (piece, rest) = out.split_at_mut(positions.len() * self.inner);
            (line, out) = (line + positions.len(), rest);
            match &self.filter {
                Filter::Convolution { sources, stages } => {
                    let sources = &sources[first..positions.end + sources.len() - self.positions];
                    self.convolve(simd, source, sources, stages, &mut buffers, piece);
                }
                Filter::Matrix(rows) => self.multiply(simd, source, rows, positions, &mut buffers[0], piece),
            }
        }
    }

    #[inline(always)]
    fn convolve<S: Simd>(
        &self,
        simd: S,
        source: &[f64],
        sources: &[u32],
        stages: &[Stage],
        [padded, spare]: &mut [Vec<f64>; 2],
        out: &mut [f64],
    ) {
        let tile = self.inner.div_ceil(self.inner.div_ceil(TILE));
        for column in (0..self.inner).step_by(tile) {
            let width = tile.min(self.inner - column);
            let mut length = sources.len() * width;
            for buffer in [&mut *padded, &mut *spare] {
                buffer.resize(buffer.len().max(length), 0.0);
            }
            if self.inner == 1 {
                padded.iter_mut().zip(sources).for_each(|(slot, &node)| *slot = source[node as usize]);
            } else {
                for (slot, &node) in padded.chunks_exact_mut(width).zip(sources) {
                    slot.copy_from_slice(&source[node as usize * self.inner + column..][..width]);
                }
            }
            for (index, stage) in stages.iter().enumerate() {
                length -= stage.halo() * width;
                let is_final = index + 1 == stages.len() && width == self.inner;
                blend(
                    simd,
                    &stage.taps,
                    padded,
                    stage.stride * width,
                    if is_final { out } else { &mut spare[..length] },
                );
                std::mem::swap(padded, spare);
            }
            if width < self.inner {
                for (line, done) in out.chunks_exact_mut(self.inner).zip(padded.chunks_exact(width)) {
                    line[column..column + width].copy_from_slice(done);
                }
            }
        }
    }

    #[inline(always)]
    fn multiply<S: Simd>(
        &self,
        simd: S,
        source: &[f64],
        rows: &Factors,
        positions: Range<usize>,
        part: &mut Vec<f64>,
        out: &mut [f64],
    ) {
        part.resize(self.inner, 0.0);
        for (position, line) in positions.zip(out.chunks_exact_mut(self.inner)) {
            if self.inner == 1 {
                line[0] = rows.dot(simd, position as u32, source);
                continue;
            }
            line.fill(0.0);
            for (start, weights) in rows.runs(position as u32) {
                blend(simd, weights, &source[start * self.inner..], self.inner, part);
                add_scaled(line, 1.0, part);
            }
        }
    }

    fn transposed(&self, mass: &[f64]) -> Vec<f64> {
        let inner = self.inner;
        let mut out = vec![0.0; self.outer * self.nodes * inner];
        for (mass, out) in
            mass.chunks_exact(self.positions * inner).zip(out.chunks_exact_mut(self.nodes * inner))
        {
            match &self.filter {
                Filter::Convolution { sources, stages } => {
                    let padded =
                        stages.iter().fold(mass.to_vec(), |mass, stage| stage.transposed(&mass, inner));
                    for (line, &node) in padded.chunks_exact(inner).zip(sources) {
                        add_scaled(&mut out[node as usize * inner..], 1.0, line);
                    }
                }
                Filter::Matrix(rows) => {
                    for (position, line) in mass.chunks_exact(inner).enumerate() {
                        for (start, weights) in rows.runs(position as u32) {
                            if let [mass] = line {
                                add_scaled(&mut out[start..], *mass, weights);
                                continue;
                            }
                            for (node, &weight) in (start..).zip(weights) {
                                add_scaled(&mut out[node * inner..], weight, line);
                            }
                        }
                    }
                }
            }
        }
        out
    }

    /// Visits the nodes that one position reads, and their weights.
    fn for_each_source(&self, position: usize, mut visit: impl FnMut(usize, f64)) {
        match &self.filter {
            Filter::Convolution { sources, stages } => {
                let combine = || stages.iter().fold(vec![1.0], |kernel, stage| stage.transposed(&kernel, 1));
                let kernel = self.kernel.get_or_init(combine);
                sources[position..]
                    .iter()
                    .zip(kernel)
                    .for_each(|(&node, &weight)| visit(node as usize, weight));
            }
            Filter::Matrix(rows) => {
                rows.entries(position as u32).for_each(|(node, weight)| visit(node, weight))
            }
        }
    }
}

/// One filter per axis, then convolutions along directions that cut across the axes.
#[derive(Debug)]
pub(crate) struct Smoothing {
    /// From the last axis to the first.
    passes: Vec<Pass>,
    /// Stages on the flattened table. Each moves the table's origin by half its halo.
    diagonals: Vec<Stage>,
}

impl Smoothing {
    pub fn new(nodes: &[usize], filters: Vec<Filter>, diagonals: Vec<Stage>) -> Self {
        let mut inner = 1;
        let pass = |(axis, filter)| {
            let pass = Pass::new(filter, nodes[..axis].iter().product(), nodes[axis], inner);
            inner *= pass.positions;
            pass
        };
        Self { passes: filters.into_iter().enumerate().rev().map(pass).collect(), diagonals }
    }

    /// The number of entries in the table, before the diagonal stages shorten it.
    fn full_length(&self) -> usize {
        self.passes[self.passes.len() - 1].output_length()
    }

    pub(super) fn table_length(&self) -> usize {
        self.full_length() - self.diagonals.iter().map(Stage::halo).sum::<usize>()
    }

    pub(super) fn work(&self) -> usize {
        let diagonal_taps: usize = self.diagonals.iter().map(|stage| stage.taps.len()).sum();
        self.passes.iter().map(Pass::work).sum::<usize>() + self.full_length() * diagonal_taps / 4
    }

    /// The most roundings that a term passes through: one as each weight is made, and one as it is summed.
    pub(super) fn roundings(&self) -> usize {
        let longest = |pass: &Pass| match &pass.filter {
            Filter::Convolution { .. } => pass.taps,
            Filter::Matrix(rows) => (0..rows.count()).map(|row| rows.length(row as u32)).max().unwrap_or(0),
        };
        let diagonals = self.diagonals.iter().map(|stage| stage.taps.len());
        2 * self.passes.iter().map(longest).chain(diagonals).sum::<usize>()
    }

    /// The table for `values`.
    pub fn table(&self, values: &[f64]) -> Vec<f64> {
        let mut table = Vec::new();
        self.tabulate(values, &mut table, &mut Vec::new());
        table
    }

    /// Leaves the table in `table`, followed by at least one zero, so that it can be read four at a time.
    pub(super) fn tabulate(&self, values: &[f64], table: &mut Vec<f64>, spare: &mut Vec<f64>) {
        let capacity = self.passes.iter().map(Pass::output_length).max().unwrap_or(0) + 1;
        table.resize(capacity, 0.0);
        for (index, pass) in self.passes.iter().enumerate() {
            spare.resize(capacity, 0.0);
            pass.apply(if index == 0 { values } else { table }, &mut spare[..pass.output_length()]);
            std::mem::swap(table, spare);
        }
        let mut length = self.full_length();
        for stage in &self.diagonals {
            length -= stage.halo();
            let piece = length.div_ceil(8).max(256);
            for_each_piece(spare[..length].chunks_mut(piece), length * stage.taps.len() / 4, |index, out| {
                vectorised!(simd => blend(simd, &stage.taps, &table[index * piece..], stage.stride, out));
            });
            std::mem::swap(table, spare);
        }
        table[length] = 0.0;
    }

    /// Carries mass on the table back to the nodes.
    pub(super) fn transposed(&self, mass: Vec<f64>) -> Vec<f64> {
        let mass = self.diagonals.iter().fold(mass, |mass, stage| stage.transposed(&mass, 1));
        self.passes.iter().rev().fold(mass, |mass, pass| pass.transposed(&mass))
    }

    /// The same for mass on a few entries of the table. Nodes may be repeated.
    pub(super) fn transposed_sparse(&self, mut entries: Vec<(usize, f64)>) -> Vec<(usize, f64)> {
        let mut next = Vec::new();
        for stage in &self.diagonals {
            for (index, mass) in entries.drain(..) {
                next.extend(
                    stage
                        .taps
                        .iter()
                        .enumerate()
                        .map(|(tap, weight)| (index + tap * stage.stride, mass * weight)),
                );
            }
            merge(&mut next);
            std::mem::swap(&mut entries, &mut next);
        }
        for pass in self.passes.iter().rev() {
            if entries.len() > 32 {
                merge(&mut entries);
            }
            for (index, mass) in entries.drain(..) {
                let (line, column) = (index / pass.inner, index % pass.inner);
                let first = line / pass.positions * pass.nodes;
                pass.for_each_source(line % pass.positions, |node, weight| {
                    next.push(((first + node) * pass.inner + column, mass * weight));
                });
            }
            std::mem::swap(&mut entries, &mut next);
        }
        entries
    }

    /// For each axis and each position along it, the least and the greatest node that it reads.
    pub(super) fn spans(&self) -> Vec<Vec<(usize, usize)>> {
        let spans = |pass: &Pass| match &pass.filter {
            Filter::Matrix(rows) => {
                (0..pass.positions).map(|row| rows.span(row as u32).unwrap_or((0, 0))).collect()
            }
            Filter::Convolution { sources, .. } => {
                // Doubling the window each time takes a few passes, where searching each would take thousands.
                let mut spans: Vec<_> = sources.iter().map(|&node| (node as usize, node as usize)).collect();
                while spans.len() > pass.positions {
                    let step = (sources.len() - spans.len() + 1).min(spans.len() - pass.positions);
                    spans =
                        spans.iter().zip(&spans[step..]).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))).collect();
                }
                spans
            }
        };
        self.passes.iter().rev().map(spans).collect()
    }

    pub(super) fn has_diagonals(&self) -> bool {
        !self.diagonals.is_empty()
    }
}
