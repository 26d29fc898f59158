//! The sweep over all actions, which reads a row only if its action could still be the best.
//!
//! No expectation rises by less than the least change in the values, so the last one computed for a pair
//! gives a floor under the next. The result is that of reading every row, to the bit.

use std::cmp::Ordering::Greater;
use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;

use super::Sparse;
use super::rows::Row;
use crate::finite::interval::{Interval, sweep_rounding};
use crate::vector::vectorised;

/// The states whose rows are listed, then fetched, then read together.
const BATCH: usize = 64;

#[derive(Default)]
pub(super) struct Floors {
    /// A lower bound on each pair's expectation of `values`.
    floors: Vec<f64>,
    values: Vec<f64>,
}

impl Floors {
    pub fn improve(
        &mut self,
        model: &Sparse,
        values: &[f64],
        discount: f64,
        next: &mut [f64],
        policy: &mut [u32],
    ) {
        let floors_are_exact = self.values.is_empty() && values.iter().all(|&value| value == 0.0);
        let sweep = Sweep { model, values, discount, rise: self.move_to(model, values), floors_are_exact };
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
        let change = Interval::of(&self.values);
        self.values.copy_from_slice(values);
        let size = Interval::of(values).magnitude() + change.magnitude();
        let least = if model.can_end { change.low.min(0.0) } else { change.low };
        let rise = least - 2.0 * sweep_rounding(model.roundings, size, size);
        if rise.is_finite() { rise } else { f64::NEG_INFINITY }
    }
}

struct Sweep<'a> {
    model: &'a Sparse,
    values: &'a [f64],
    discount: f64,
    rise: f64,
    /// Whether the floors are the expectations themselves, as they are for values of zero.
    floors_are_exact: bool,
}

/// The floors of the pairs from `offset` on, and room to list some of those pairs.
struct Task<'a> {
    floors: &'a mut [f64],
    offset: usize,
    rows: Vec<Row>,
}

impl Sweep<'_> {
    fn run(&self, first: usize, floors: &mut [f64], next: &mut [f64], policy: &mut [u32]) {
        let model = self.model;
        let mut task = Task { floors, offset: model.first_pair[first], rows: Vec::new() };
        let mut rivals = Vec::new();
        for (batch, (next, policy)) in next.chunks_mut(BATCH).zip(policy.chunks_mut(BATCH)).enumerate() {
            let states = first + batch * BATCH..first + batch * BATCH + next.len();
            let pairs = model.first_pair[states.start]..model.first_pair[states.end];
            task.floors[pairs.start - task.offset..pairs.end - task.offset]
                .iter_mut()
                .for_each(|floor| *floor += self.rise);
            let favourites = &mut [0; BATCH][..next.len()];
            for (state, favourite) in states.clone().zip(favourites.iter_mut()) {
                *favourite = self.lowest(&task, model.pairs_of(state));
            }
            if !self.floors_are_exact {
                self.read(&mut task, favourites);
                rivals.resize(pairs.len(), 0);
                let (mut count, mut contested) = (0, [false; BATCH]);
                for ((state, &favourite), contested) in states.clone().zip(&*favourites).zip(&mut contested) {
                    let (best, before) = (self.floor(&task, favourite), count);
                    for (pair, floor) in self.floors(&task, model.pairs_of(state)) {
                        // Listed without a branch, which could not be predicted.
                        rivals[count] = pair;
                        count +=
                            usize::from((pair != favourite) & (floor.partial_cmp(&best) != Some(Greater)));
                    }
                    *contested = count > before;
                }
                self.read(&mut task, &rivals[..count]);
                for ((state, favourite), contested) in states.zip(favourites.iter_mut()).zip(contested) {
                    if contested {
                        *favourite = self.lowest(&task, model.pairs_of(state));
                    }
                }
            }
            for ((value, action), &pair) in next.iter_mut().zip(policy).zip(&*favourites) {
                (*value, *action) = (self.floor(&task, pair), model.actions[pair]);
            }
        }
    }

    /// The floor under the action value of a pair.
    #[inline(always)]
    fn floor(&self, task: &Task, pair: usize) -> f64 {
        self.model.costs[pair] + self.discount * task.floors[pair - task.offset]
    }

    #[inline(always)]
    fn floors(&self, task: &Task, pairs: Range<usize>) -> impl Iterator<Item = (usize, f64)> {
        let terms = self.model.costs[pairs.clone()].iter().zip(&task.floors[pairs.start - task.offset..]);
        pairs.zip(terms.map(|(cost, floor)| cost + self.discount * floor))
    }

    /// The first pair with the lowest floor.
    #[inline(always)]
    fn lowest(&self, task: &Task, pairs: Range<usize>) -> usize {
        let (mut lowest, mut least) = (pairs.start, f64::INFINITY);
        for (pair, floor) in self.floors(task, pairs) {
            lowest = select_unpredictable(floor < least, pair, lowest);
            least = if floor < least { floor } else { least };
        }
        lowest
    }

    /// Raises the floors of `pairs` to their expectations.
    fn read(&self, task: &mut Task, pairs: &[usize]) {
        let model = self.model;
        task.rows.clear();
        task.rows.extend(pairs.iter().map(|&pair| model.rows[pair]));
        if model.waits_for_memory() {
            model.storage.prefetch(&task.rows);
        }
        vectorised!(simd => for (&pair, &row) in pairs.iter().zip(&task.rows) {
            task.floors[pair - task.offset] = model.storage.expect(simd, row, self.values);
        });
    }
}
