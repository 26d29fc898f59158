//! Rows stored as one short vector per axis, and never as their product.

use super::{Costs, Factors, add_scaled, for_each_piece, strides};
use crate::finite::operator::{Chain, Improvement, Operator};
use crate::vector::{Simd, blend, dot, vectorised};
use crate::{Error, Result};

/// In a row's first slot, says that the row is no product: its second slot is one vector over all states.
const SCATTERED: u32 = u32::MAX;

/// Products are so compact that a model can fit in memory though each sweep would take many minutes.
const MOST_WORK: f64 = 1e12;

/// The rows of some consecutive states. Rows that are alike on an axis share that factor.
#[derive(Debug)]
pub(crate) struct ProductBlock {
    pub factors: Factors,
    /// One slot per axis for each row.
    slots: Vec<u32>,
    strides: Vec<usize>,
}

/// Working space for reading rows.
#[derive(Default)]
pub(crate) struct Scratch {
    corners: Vec<(usize, f64)>,
    line: Vec<f64>,
}

impl ProductBlock {
    pub fn new(shape: &[usize]) -> Self {
        Self { factors: Factors::default(), slots: Vec::new(), strides: strides(shape) }
    }

    pub fn row_count(&self) -> usize {
        self.slots.len() / self.strides.len()
    }

    pub fn bytes(&self) -> usize {
        self.factors.bytes() + 4 * self.slots.len()
    }

    /// Gives the open row its factor on the next axis. The row is complete when every axis has one.
    pub fn push_factor(&mut self, factor: u32) {
        self.slots.push(factor);
    }

    /// Adds a row that is the open vector of `factors`, over all states. If that is empty, the process ends.
    pub fn finish_scattered(&mut self) {
        let factor = self.factors.finish();
        self.slots.extend(std::iter::repeat_n(SCATTERED, usize::from(self.strides.len() > 1)));
        self.slots.extend(std::iter::repeat_n(factor, (self.strides.len() - 1).max(1)));
    }

    pub fn clear(&mut self) {
        self.factors.clear();
        self.slots.clear();
    }

    #[inline(always)]
    fn slots(&self, row: usize) -> &[u32] {
        match &self.slots[row * self.strides.len()..][..self.strides.len()] {
            [SCATTERED, factor, ..] => std::slice::from_ref(factor),
            slots => slots,
        }
    }

    /// Lists the offsets and weights of the product of the factors in `slots`, which begin at axis 0.
    fn multiply_out(&self, slots: &[u32], corners: &mut Vec<(usize, f64)>) {
        corners.clear();
        corners.push((0, 1.0));
        for (&factor, stride) in slots.iter().zip(&self.strides) {
            let count = corners.len();
            for corner in 0..count {
                let (offset, scale) = corners[corner];
                let entries = self.factors.entries(factor);
                corners.extend(entries.map(|(index, weight)| (offset + index * stride, scale * weight)));
            }
            corners.drain(..count);
        }
    }

    /// Visits a row as runs of consecutive states: the first state, a scale, and weights.
    fn for_each_run(&self, row: usize, scratch: &mut Scratch, mut visit: impl FnMut(usize, f64, &[f64])) {
        let slots = self.slots(row);
        self.multiply_out(&slots[..slots.len() - 1], &mut scratch.corners);
        for &(offset, scale) in &scratch.corners {
            for (start, weights) in self.factors.runs(slots[slots.len() - 1]) {
                visit(offset + start, scale, weights);
            }
        }
    }

    /// Visits the successors of a row and their probabilities.
    pub fn for_each_entry(&self, row: usize, scratch: &mut Scratch, mut visit: impl FnMut(usize, f64)) {
        self.for_each_run(row, scratch, |start, scale, weights| {
            let entries = (start..).zip(weights).filter(|entry| *entry.1 != 0.0);
            entries.for_each(|(state, weight)| visit(state, scale * weight));
        });
    }

    /// The expectation of `values` under a row.
    pub fn expectation(&self, row: usize, values: &[f64], scratch: &mut Scratch) -> f64 {
        vectorised!(simd => self.read(simd, row, values, scratch))
    }

    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, row: usize, values: &[f64], scratch: &mut Scratch) -> f64 {
        let (leading, down, across) = match self.slots(row) {
            [leading @ .., down, across] => (leading, *down, *across),
            slots => return self.factors.dot(simd, slots[0], values),
        };
        let stride = self.strides[leading.len()];
        let mut corners = &[(0, 1.0)][..];
        if !leading.is_empty() {
            self.multiply_out(leading, &mut scratch.corners);
            corners = &scratch.corners;
        }
        let mut total = 0.0;
        for (column, across) in self.factors.runs(across) {
            if scratch.line.len() < across.len() {
                scratch.line.resize(across.len(), 0.0);
            }
            let line = &mut scratch.line[..across.len()];
            for (first, down) in self.factors.runs(down) {
                for &(offset, scale) in corners {
                    blend(simd, down, &values[offset + first * stride + column..], stride, line);
                    total += scale * dot(simd, across, line);
                }
            }
        }
        total
    }

    fn work(&self, row: usize) -> usize {
        16 + self.slots(row).iter().map(|&factor| self.factors.length(factor)).product::<usize>()
    }

    /// The least and the greatest successor of a row, unless it has none.
    fn span(&self, row: usize) -> Option<(usize, usize)> {
        let slots = self.slots(row);
        let strides = &self.strides[self.strides.len() - slots.len()..];
        slots.iter().zip(strides).try_fold((0, 0), |(least, greatest), (&factor, stride)| {
            self.factors.span(factor).map(|(low, high)| (least + low * stride, greatest + high * stride))
        })
    }
}

/// A finite model whose rows are held in [`ProductBlock`]s.
pub(crate) struct Products {
    costs: Costs,
    blocks: Vec<ProductBlock>,
    block_states: usize,
    can_end: bool,
    /// The multiply-adds in reading one row, on average.
    row_work: usize,
    /// The most roundings that a term of any row passes through.
    roundings: usize,
}

impl Products {
    /// Every block but the last holds `block_states` states, with a row for each action, present or not.
    pub fn new(
        costs: Costs,
        mut blocks: Vec<ProductBlock>,
        block_states: usize,
        can_end: bool,
    ) -> Result<Self> {
        blocks.iter_mut().for_each(|block| block.factors.shrink_to_fit());
        let sampled =
            blocks.iter().flat_map(|block| (0..block.row_count()).step_by(37).map(|row| block.work(row)));
        let (rows, work) = sampled.fold((0, 0), |(rows, total), work| (rows + 1, total + work));
        let lengths = blocks
            .iter()
            .flat_map(|block| (0..block.factors.count()).map(|factor| block.factors.length(factor as u32)));
        let (longest, axes) = (lengths.max().unwrap_or(0), blocks[0].strides.len());
        // A weight is rounded as it is made, and again as it is summed; leading axes are summed as one list.
        let roundings = 16 + 2 * axes * longest + longest.saturating_pow(axes as u32 - 1).min(costs.states());
        let needed = (work / rows) as f64 * costs.values.len() as f64;
        if needed > MOST_WORK {
            let (what, unit, remedy) = ("one sweep", "multiply-adds", "use fewer cells, or fewer axes");
            return Err(Error::TooLarge { what, needed, limit: MOST_WORK, unit, remedy });
        }
        Ok(Self { costs, blocks, block_states, can_end, row_work: work / rows, roundings })
    }

    fn locate(&self, state: usize, action: usize) -> (&ProductBlock, usize) {
        (&self.blocks[state / self.block_states], state % self.block_states * self.costs.actions + action)
    }

    #[inline(always)]
    fn improve_block<S: Simd>(
        &self,
        simd: S,
        index: usize,
        values: &[f64],
        discount: f64,
        (next, policy): (&mut [f64], &mut [u32]),
    ) {
        let (block, mut scratch) = (&self.blocks[index], Scratch::default());
        // On one axis a factor is a whole row, so rows that share one share its expectation too.
        let mut shared = Vec::new();
        if block.strides.len() == 1 {
            shared.reserve(block.factors.count());
            for factor in 0..block.factors.count() {
                shared.push(block.factors.dot(simd, factor as u32, values));
            }
        }
        for (local, (next, policy)) in next.iter_mut().zip(policy).enumerate() {
            let (state, first) = (index * self.block_states + local, local * self.costs.actions);
            (*next, *policy) = if shared.is_empty() {
                self.costs.minimise(
                    state,
                    discount,
                    #[inline(always)]
                    |action| block.read(simd, first + action, values, &mut scratch),
                )
            } else {
                self.costs.minimise(state, discount, |action| shared[block.slots[first + action] as usize])
            };
        }
    }

    #[inline(always)]
    fn expect_block<S: Simd>(&self, simd: S, index: usize, policy: &[u32], values: &[f64], out: &mut [f64]) {
        let (block, mut scratch) = (&self.blocks[index], Scratch::default());
        for (local, (out, &action)) in out.iter_mut().zip(&policy[index * self.block_states..]).enumerate() {
            *out = block.read(simd, local * self.costs.actions + action as usize, values, &mut scratch);
        }
    }
}

impl Operator for Products {
    fn state_count(&self) -> usize {
        self.costs.states()
    }

    fn action_count(&self) -> usize {
        self.costs.actions
    }

    fn can_end(&self) -> bool {
        self.can_end
    }

    fn cost(&self, state: usize, action: usize) -> Option<f64> {
        self.costs.get(state, action)
    }

    fn row(&self, state: usize, action: usize, entries: &mut Vec<(u32, f64)>) {
        let (block, row) = self.locate(state, action);
        block
            .for_each_entry(row, &mut Scratch::default(), |next, weight| entries.push((next as u32, weight)));
    }

    fn improvement(&self) -> Box<dyn Improvement + '_> {
        Box::new(ProductSweeps { model: self, policy: Vec::new() })
    }
}

struct ProductSweeps<'a> {
    model: &'a Products,
    policy: Vec<u32>,
}

impl ProductSweeps<'_> {
    fn rows(&self) -> impl Iterator<Item = (&ProductBlock, usize)> {
        self.policy.iter().enumerate().map(|(state, &action)| self.model.locate(state, action as usize))
    }
}

impl Improvement for ProductSweeps<'_> {
    fn improve(&mut self, values: &[f64], discount: f64, next: &mut [f64], policy: &mut [u32]) -> Result<()> {
        let model = self.model;
        let pieces = next.chunks_mut(model.block_states).zip(policy.chunks_mut(model.block_states));
        for_each_piece(pieces, self.work() * model.costs.actions, |index, piece| {
            vectorised!(simd => model.improve_block(simd, index, values, discount, piece));
        });
        Ok(())
    }

    fn select(&mut self, policy: &[u32]) {
        policy.clone_into(&mut self.policy);
    }

    fn chain(&mut self) -> &mut dyn Chain {
        self
    }

    fn roundings(&self) -> usize {
        self.model.roundings
    }
}

impl Chain for ProductSweeps<'_> {
    fn expect(&mut self, values: &[f64], out: &mut [f64]) {
        for_each_piece(out.chunks_mut(self.model.block_states), self.work(), |index, out| {
            vectorised!(simd => self.model.expect_block(simd, index, &self.policy, values, out));
        });
    }

    fn push_forward(&mut self, mass: &[f64], out: &mut [f64]) {
        let mut scratch = Scratch::default();
        out.fill(0.0);
        for ((block, row), &mass) in self.rows().zip(mass).filter(|entry| *entry.1 != 0.0) {
            block.for_each_run(row, &mut scratch, |start, scale, weights| {
                add_scaled(&mut out[start..], mass * scale, weights);
            });
        }
    }

    fn bandwidth(&self) -> (usize, usize) {
        self.rows().enumerate().fold((0, 0), |(below, above), (state, (block, row))| {
            let (least, greatest) = block.span(row).unwrap_or((state, state));
            (below.max(state.saturating_sub(least)), above.max(greatest.saturating_sub(state)))
        })
    }

    fn work(&self) -> usize {
        self.model.row_work * self.model.state_count()
    }
}
