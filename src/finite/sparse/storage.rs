//! The pairs of a model that was given row by row.

use std::ops::Range;

use super::rows::{RowLocation, Rows};

/// The multiply-adds that repay handing a task to another thread.
const TASK_WORK: usize = 100_000;
/// Enough tasks for each thread to even out their lengths.
const TASKS_PER_THREAD: usize = 8;
/// A model whose rows take more bytes than this is read from memory, not from a core's own cache.
const CACHE_BYTES: usize = 2 << 20;
/// A row of fewer bytes than this is over before the processor has learnt to fetch it ahead.
const SHORT_ROW_BYTES: usize = 4096;

/// A state with one of its actions, and where its row is kept.
#[derive(Clone, Copy, Debug)]
pub(super) struct StoredPair {
    pub state: u32,
    pub action: u32,
    pub cost: f64,
    pub row: RowLocation,
}

/// The pairs are sorted by state, then by action, with one list for each of their parts.
pub(super) struct Sparse {
    pub storage: Rows,
    pub actions: Vec<u32>,
    pub costs: Vec<f64>,
    pub rows: Vec<RowLocation>,
    /// State `s` owns the pairs `first_pair[s]..first_pair[s + 1]`.
    pub first_pair: Vec<usize>,
    pub action_count: usize,
    pub can_end: bool,
    pub bandwidth: (usize, usize),
    pub roundings: usize,
    /// The cost of reading every row.
    pub work: usize,
}

impl Sparse {
    /// Takes sorted pairs that cover every state.
    pub fn new(storage: Rows, pairs: &[StoredPair], can_end: bool, bandwidth: (usize, usize)) -> Self {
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
    pub fn pairs_of(&self, state: usize) -> Range<usize> {
        self.first_pair[state]..self.first_pair[state + 1]
    }

    #[inline]
    pub fn pair(&self, state: usize, action: usize) -> Option<usize> {
        let pairs = self.pairs_of(state);
        if pairs.len() == self.action_count {
            return pairs.clone().nth(action);
        }
        Some(pairs.start + self.actions[pairs].binary_search(&action.try_into().ok()?).ok()?)
    }

    /// The pair of an action that the state is known to have.
    #[inline]
    pub fn selected_pair(&self, state: usize, action: u32) -> usize {
        self.pair(state, action as usize).expect("policies are checked before they are selected")
    }

    /// The states in each parallel task of a sweep that costs `work`.
    pub fn task_size(&self, work: usize) -> usize {
        let tasks = if work < 2 * TASK_WORK {
            1
        } else {
            (work / TASK_WORK).min(TASKS_PER_THREAD * rayon::current_num_threads())
        };
        (self.first_pair.len() - 1).div_ceil(tasks)
    }

    /// Whether picking out rows costs more in waiting for memory than in arithmetic.
    pub fn waits_for_memory(&self) -> bool {
        (CACHE_BYTES..SHORT_ROW_BYTES * self.rows.len()).contains(&self.storage.bytes())
    }
}
