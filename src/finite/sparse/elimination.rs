//! Action elimination: the sweep over all actions reads a row only if its action could still be the best.
//!
//! No expectation rises by less than the least change in the values, so the last one computed for a pair
//! gives a floor under the next. The result is that of reading every row, to the bit.

use std::cmp::Ordering::Greater;
use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;

use super::rows::RowLocation;
use super::selection::Selection;
use super::storage::Sparse;
use crate::finite::span::{Span, sweep_rounding};
use crate::vector::vectorised;

/// The states whose rows are listed, then fetched, then read together.
const BATCH: usize = 64;

#[derive(Default)]
pub(super) struct ActionElimination {
    /// A lower bound on each pair's expectation of `values`.
    floors: Vec<f64>,
    values: Vec<f64>,
}

impl ActionElimination {
    pub fn improve(
        &mut self,
        model: &Sparse,
        selection: &Selection,
        values: &[f64],
        discount: f64,
        next: &mut [f64],
        policy: &mut [u32],
    ) {
        let start = if self.values.is_empty() && values.iter().all(|&value| value == 0.0) {
            Start::Zero
        } else if let Some(selected) = selection.policy() {
            selection.expect(model, values, next);
            Start::Selected(selected)
        } else {
            Start::LowestFloor
        };
        let sweep = Sweep { model, values, discount, rise: self.move_to(model, values), start };
        let size = model.task_size(model.work);
        if size == next.len() {
            return sweep.run(0, &mut self.floors, next, policy);
        }
        let mut rest = &mut self.floors[..];
        let pair_count =
            |first: usize| model.first_pair[values.len().min(first + size)] - model.first_pair[first];
        let floors: Vec<_> = (0..values.len())
            .step_by(size)
            .filter_map(|first| rest.split_off_mut(..pair_count(first)))
            .collect();
        (floors, next.par_chunks_mut(size), policy.par_chunks_mut(size))
            .into_par_iter()
            .enumerate()
            .for_each(|(task, (floors, next, policy))| sweep.run(task * size, floors, next, policy));
    }

    /// Takes new values, and returns the least that any computed expectation can have risen.
    fn move_to(&mut self, model: &Sparse, values: &[f64]) -> f64 {
        if self.values.is_empty() {
            (self.values, self.floors) = (vec![0.0; values.len()], vec![0.0; model.costs.len()]);
        }
        self.values.iter_mut().zip(values).for_each(|(slot, value)| *slot = value - *slot);
        let change = Span::of(&self.values);
        self.values.copy_from_slice(values);
        let size = Span::of(values).magnitude() + change.magnitude();
        let least = if model.can_end { change.low.min(0.0) } else { change.low };
        let rise = least - 2.0 * sweep_rounding(model.roundings, size, size);
        if rise.is_finite() { rise } else { f64::NEG_INFINITY }
    }
}

/// The action in each state that the others have to beat.
#[derive(Clone, Copy)]
enum Start<'a> {
    /// The cheapest. The values are all zero, so no row need be read.
    Zero,
    /// That of the selected policy, whose expectations are already in the output.
    Selected(&'a [u32]),
    LowestFloor,
}

struct Sweep<'a> {
    model: &'a Sparse,
    values: &'a [f64],
    discount: f64,
    rise: f64,
    start: Start<'a>,
}

/// One thread's share of a sweep.
struct Task<'a> {
    sweep: &'a Sweep<'a>,
    /// The floors of the pairs from `offset` on.
    floors: &'a mut [f64],
    offset: usize,
    rows: Vec<RowLocation>,
}

impl Sweep<'_> {
    fn run(&self, first: usize, floors: &mut [f64], next: &mut [f64], policy: &mut [u32]) {
        let model = self.model;
        let mut task = Task { sweep: self, floors, offset: model.first_pair[first], rows: Vec::new() };
        let mut rivals = Vec::new();
        for (batch, (next, policy)) in next.chunks_mut(BATCH).zip(policy.chunks_mut(BATCH)).enumerate() {
            let states = first + batch * BATCH..first + batch * BATCH + next.len();
            let leaders = &mut [0; BATCH][..next.len()];
            task.find_leaders(states.clone(), next, leaders);
            if !matches!(self.start, Start::Zero) {
                task.challenge(states, leaders, &mut rivals);
            }
            for ((value, action), &pair) in next.iter_mut().zip(policy).zip(&*leaders) {
                (*value, *action) = (task.floor(pair), model.actions[pair]);
            }
        }
    }
}

impl Task<'_> {
    /// Brings the floors up to date, and picks one pair of each state whose floor is exact.
    fn find_leaders(&mut self, states: Range<usize>, expectations: &[f64], leaders: &mut [usize]) {
        let Sweep { model, rise, start, .. } = *self.sweep;
        let floors = &mut self.floors
            [model.first_pair[states.start] - self.offset..model.first_pair[states.end] - self.offset];
        match start {
            // Fresh pages fault once if written first, and twice if read first.
            Start::Zero => floors.fill(0.0),
            _ => floors.iter_mut().for_each(|floor| *floor += rise),
        }
        for ((state, leader), &expectation) in states.zip(leaders.iter_mut()).zip(expectations) {
            if let Start::Selected(policy) = start {
                *leader = model.selected_pair(state, policy[state]);
                self.floors[*leader - self.offset] = expectation;
            } else {
                *leader = self.lowest(state);
            }
        }
        if matches!(start, Start::LowestFloor) {
            self.read(leaders);
        }
    }

    /// Reads the pairs whose floors do not rule them out, and keeps the best of each state.
    fn challenge(&mut self, states: Range<usize>, leaders: &mut [usize], rivals: &mut Vec<usize>) {
        let first_pair = &self.sweep.model.first_pair;
        rivals.resize(first_pair[states.end] - first_pair[states.start], 0);
        let (mut count, mut contested) = (0, [false; BATCH]);
        for ((state, &leader), contested) in states.clone().zip(&*leaders).zip(&mut contested) {
            let (best, before) = (self.floor(leader), count);
            for (pair, floor) in self.floors(state) {
                // Listed without a branch, which could not be predicted.
                rivals[count] = pair;
                count += usize::from((pair != leader) & (floor.partial_cmp(&best) != Some(Greater)));
            }
            *contested = count > before;
        }
        self.read(&rivals[..count]);
        for ((state, leader), _) in states.zip(leaders).zip(contested).filter(|(_, contested)| *contested) {
            *leader = self.lowest(state);
        }
    }

    /// The floor under the action value of a pair.
    #[inline(always)]
    fn floor(&self, pair: usize) -> f64 {
        self.sweep.model.costs[pair] + self.sweep.discount * self.floors[pair - self.offset]
    }

    /// The pairs of a state, each with its [`Self::floor`].
    #[inline(always)]
    fn floors(&self, state: usize) -> impl Iterator<Item = (usize, f64)> {
        let (pairs, discount) = (self.sweep.model.pairs_of(state), self.sweep.discount);
        let terms =
            self.sweep.model.costs[pairs.clone()].iter().zip(&self.floors[pairs.start - self.offset..]);
        pairs.zip(terms.map(move |(cost, floor)| cost + discount * floor))
    }

    /// The first pair of a state with the lowest floor.
    #[inline(always)]
    fn lowest(&self, state: usize) -> usize {
        let (mut lowest, mut least) = (self.sweep.model.first_pair[state], f64::INFINITY);
        for (pair, floor) in self.floors(state) {
            lowest = select_unpredictable(floor < least, pair, lowest);
            least = if floor < least { floor } else { least };
        }
        lowest
    }

    /// Raises the floors of `pairs` to their expectations.
    fn read(&mut self, pairs: &[usize]) {
        let Sweep { model, values, .. } = *self.sweep;
        self.rows.clear();
        self.rows.extend(pairs.iter().map(|&pair| model.rows[pair]));
        // The processor fetches ahead by itself when most rows are read.
        let skips_most = matches!(pairs, [first, .., last] if last - first > 2 * pairs.len());
        if skips_most && model.waits_for_memory() {
            model.storage.prefetch(&self.rows);
        }
        vectorised!(simd => for (&pair, &row) in pairs.iter().zip(&self.rows) {
            self.floors[pair - self.offset] = model.storage.expect(simd, row, values);
        });
    }
}
