//! The rows of one policy.

use rayon::prelude::*;

use super::rows::{RowLocation, Rows};
use super::storage::Sparse;
use crate::vector::vectorised;

/// The rows that are fetched together before they are copied.
const BATCH: usize = 128;

#[derive(Default)]
pub(super) struct Selection {
    policy: Vec<u32>,
    blocks: Vec<Block>,
    block_size: usize,
}

/// The states of one parallel task.
#[derive(Default)]
struct Block {
    rows: Vec<RowLocation>,
    /// Short rows of a large model are copied side by side, so that sweeps stream through them.
    copies: Option<Rows>,
    work: usize,
}

impl Selection {
    pub fn select(&mut self, model: &Sparse, policy: &[u32]) {
        if self.blocks.is_empty() {
            self.block_size = model.task_size(model.work / model.rows.len() * policy.len());
            self.blocks.resize_with(policy.len().div_ceil(self.block_size), Block::default);
        }
        let size = self.block_size;
        match &mut self.blocks[..] {
            [only] => only.select(model, 0, policy, &self.policy),
            blocks => (blocks, policy.par_chunks(size))
                .into_par_iter()
                .enumerate()
                .for_each(|(index, (block, policy))| block.select(model, index * size, policy, &self.policy)),
        }
        policy.clone_into(&mut self.policy);
    }

    pub fn policy(&self) -> Option<&[u32]> {
        (!self.policy.is_empty()).then_some(&self.policy)
    }

    pub fn expect(&self, model: &Sparse, values: &[f64], out: &mut [f64]) {
        let run = |(block, out): (&Block, &mut [f64])| {
            let storage = block.storage(model);
            vectorised!(simd => for (&row, slot) in block.rows.iter().zip(out) {
                *slot = storage.expect(simd, row, values);
            });
        };
        match &self.blocks[..] {
            [only] => run((only, out)),
            blocks => blocks.par_iter().zip(out.par_chunks_mut(self.block_size)).for_each(run),
        }
    }

    pub fn push_forward(&self, model: &Sparse, mass: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        for (block, mass) in self.blocks.iter().zip(mass.chunks(self.block_size)) {
            let storage = block.storage(model);
            vectorised!(simd => for (&row, &mass) in block.rows.iter().zip(mass) {
                if mass != 0.0 {
                    storage.spread(simd, row, mass, out);
                }
            });
        }
    }

    pub fn work(&self) -> usize {
        self.blocks.iter().map(|block| block.work).sum()
    }
}

impl Block {
    fn storage<'a>(&'a self, model: &'a Sparse) -> &'a Rows {
        self.copies.as_ref().unwrap_or(&model.storage)
    }

    fn select(&mut self, model: &Sparse, first: usize, policy: &[u32], previous: &[u32]) {
        let row = |state: usize| model.rows[model.selected_pair(first + state, policy[state])];
        if !self.patch(model, policy, previous.get(first..).unwrap_or_default(), row) {
            self.rows.clear();
            self.rows.extend((0..policy.len()).map(row));
            self.work = self.rows.iter().map(|row| row.work()).sum();
            if model.waits_for_memory() && model.action_count > 1 {
                let copies = self.copies.get_or_insert_default();
                copies.reset_for(&self.rows);
                for rows in self.rows.chunks_mut(BATCH) {
                    model.storage.prefetch(rows);
                    rows.iter_mut().for_each(|row| *row = copies.push_copy(&model.storage, *row));
                }
            }
        }
    }

    /// Overwrites the copies whose action has changed, if all the new rows fit.
    fn patch(
        &mut self,
        model: &Sparse,
        policy: &[u32],
        previous: &[u32],
        row: impl Fn(usize) -> RowLocation,
    ) -> bool {
        let Some(copies) = &mut self.copies else { return false };
        let changed: Vec<_> = (0..policy.len()).filter(|&state| policy[state] != previous[state]).collect();
        for states in changed.chunks(BATCH) {
            let rows: Vec<_> = states.iter().map(|&state| row(state)).collect();
            model.storage.prefetch(&rows);
            for (&state, row) in states.iter().zip(rows) {
                if !row.has_shape_of(self.rows[state]) {
                    return false;
                }
                copies.overwrite(self.rows[state], &model.storage, row);
            }
        }
        true
    }
}
