//! The storage of a model that was given row by row.

mod builder;
mod improvement;
mod rows;
mod selection;

use std::ops::Range;

pub use builder::FiniteMdpBuilder;
use improvement::Floors;
use rows::{Row, Rows};
use selection::Selection;

use super::operator::{Chain, Improvement, Operator};
use crate::error::Result;

/// The multiply-adds that repay handing a task to another thread.
const TASK_WORK: usize = 100_000;
/// A model whose rows take more bytes than this is read from memory, not from a core's own cache.
const CACHE_BYTES: usize = 2 << 20;
/// A row of fewer bytes than this is over before the processor has learnt to fetch it ahead.
const SHORT_ROW_BYTES: usize = 4096;

/// A state with one of its actions.
#[derive(Clone, Copy, Debug)]
struct Pair {
    state: u32,
    action: u32,
    cost: f64,
    row: Row,
}

/// The pairs are sorted by state, then by action, with one list for each of their parts.
struct Sparse {
    storage: Rows,
    actions: Vec<u32>,
    costs: Vec<f64>,
    rows: Vec<Row>,
    /// State `s` owns the pairs `first_pair[s]..first_pair[s + 1]`.
    first_pair: Vec<usize>,
    action_count: usize,
    can_end: bool,
    bandwidth: (usize, usize),
    roundings: usize,
    /// The cost of reading every row.
    work: usize,
}

impl Sparse {
    /// Takes sorted pairs that cover every state.
    fn new(storage: Rows, pairs: &[Pair], can_end: bool, bandwidth: (usize, usize)) -> Self {
        let mut first_pair = vec![0];
        for group in pairs.chunk_by(|a, b| a.state == b.state) {
            first_pair.push(first_pair[first_pair.len() - 1] + group.len());
        }
        Self {
            storage,
            actions: pairs.iter().map(|pair| pair.action).collect(),
            costs: pairs.iter().map(|pair| pair.cost).collect(),
            rows: pairs.iter().map(|pair| pair.row).collect(),
            first_pair,
            action_count: pairs.iter().map(|pair| pair.action as usize + 1).max().unwrap_or(0),
            can_end,
            bandwidth,
            // A stored row's sum is within four roundings of one.
            roundings: pairs.iter().map(|pair| pair.row.roundings()).max().unwrap_or(0) + 4,
            work: pairs.iter().map(|pair| pair.row.work()).sum(),
        }
    }

    #[inline(always)]
    fn pairs_of(&self, state: usize) -> Range<usize> {
        self.first_pair[state]..self.first_pair[state + 1]
    }

    #[inline]
    fn pair(&self, state: usize, action: usize) -> Option<usize> {
        let pairs = self.pairs_of(state);
        if pairs.len() == self.action_count {
            return pairs.clone().nth(action);
        }
        Some(pairs.start + self.actions[pairs].binary_search(&action.try_into().ok()?).ok()?)
    }

    /// The pair of an action that the state is known to have.
    #[inline]
    fn selected_pair(&self, state: usize, action: u32) -> usize {
        self.pair(state, action as usize).expect("policies are checked before they are selected")
    }

    /// The states in each parallel task of a sweep that costs `work`.
    fn task_size(&self, work: usize) -> usize {
        let tasks =
            if work < 2 * TASK_WORK { 1 } else { (work / TASK_WORK).min(8 * rayon::current_num_threads()) };
        self.state_count().div_ceil(tasks)
    }

    /// Whether picking out rows costs more in waiting for memory than in arithmetic.
    fn waits_for_memory(&self) -> bool {
        (CACHE_BYTES..SHORT_ROW_BYTES * self.rows.len()).contains(&self.storage.bytes())
    }
}

impl Operator for Sparse {
    fn state_count(&self) -> usize {
        self.first_pair.len() - 1
    }

    fn action_count(&self) -> usize {
        self.action_count
    }

    fn can_end(&self) -> bool {
        self.can_end
    }

    fn cost(&self, state: usize, action: usize) -> Option<f64> {
        self.pair(state, action).map(|pair| self.costs[pair])
    }

    fn row(&self, state: usize, action: usize, entries: &mut Vec<(u32, f64)>) {
        let Some(pair) = self.pair(state, action) else { return };
        for (start, run) in self.storage.runs(self.rows[pair]) {
            entries.extend(
                run.iter().enumerate().map(|(offset, &probability)| (start + offset as u32, probability)),
            );
        }
    }

    fn actions(&self, state: usize) -> Vec<usize> {
        self.actions[self.pairs_of(state)].iter().map(|&action| action as usize).collect()
    }

    fn improvement(&self) -> Box<dyn Improvement + '_> {
        Box::new(SparseSweeps { model: self, floors: Floors::default(), selection: Selection::default() })
    }
}

struct SparseSweeps<'a> {
    model: &'a Sparse,
    floors: Floors,
    selection: Selection,
}

impl Improvement for SparseSweeps<'_> {
    fn improve(&mut self, values: &[f64], discount: f64, next: &mut [f64], policy: &mut [u32]) -> Result<()> {
        self.floors.improve(self.model, &self.selection, values, discount, next, policy);
        Ok(())
    }

    fn select(&mut self, policy: &[u32]) {
        self.selection.select(self.model, policy);
    }

    fn chain(&mut self) -> &mut dyn Chain {
        self
    }

    fn roundings(&self) -> usize {
        self.model.roundings
    }
}

impl Chain for SparseSweeps<'_> {
    fn expect(&mut self, values: &[f64], out: &mut [f64]) {
        self.selection.expect(self.model, values, out);
    }

    fn push_forward(&mut self, mass: &[f64], out: &mut [f64]) {
        self.selection.push_forward(self.model, mass, out);
    }

    fn bandwidth(&self) -> (usize, usize) {
        self.model.bandwidth
    }

    fn work(&self) -> usize {
        self.selection.work()
    }
}
