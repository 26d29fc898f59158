//! The storage of a model that was given row by row.

use rayon::prelude::*;

use super::interval::{Interval, sweep_rounding};
use super::operator::{Operator, Sweeper};
use super::rows::{Row, Rows};
use crate::vector::{Simd, vectorised};

/// The multiply-adds that repay handing a task to another thread.
const TASK_WORK: usize = 100_000;

/// A state with one of its actions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    pub state: u32,
    pub action: u32,
    pub cost: f64,
    pub row: Row,
}

pub(super) struct Sparse {
    rows: Rows,
    /// Sorted by state, then by action.
    pairs: Vec<Pair>,
    /// State `s` owns `pairs[first_pair[s]..first_pair[s + 1]]`.
    first_pair: Vec<usize>,
    action_count: usize,
    can_end: bool,
    bandwidth: (usize, usize),
    roundings: usize,
    work: usize,
}

impl Sparse {
    /// Takes sorted pairs that cover every state.
    pub fn new(rows: Rows, pairs: Vec<Pair>, can_end: bool, bandwidth: (usize, usize)) -> Self {
        let mut first_pair = vec![0];
        for group in pairs.chunk_by(|a, b| a.state == b.state) {
            first_pair.push(first_pair[first_pair.len() - 1] + group.len());
        }
        let action_count = pairs.iter().map(|pair| pair.action as usize + 1).max().unwrap_or(0);
        // A stored row's sum is within four roundings of one.
        let roundings = pairs.iter().map(|pair| pair.row.roundings()).max().unwrap_or(0) + 4;
        let work = pairs.iter().map(|pair| pair.row.work()).sum();
        Self { rows, pairs, first_pair, action_count, can_end, bandwidth, roundings, work }
    }

    #[inline]
    fn pairs_of(&self, state: usize) -> &[Pair] {
        &self.pairs[self.first_pair[state]..self.first_pair[state + 1]]
    }

    #[inline]
    fn pair(&self, state: usize, action: usize) -> Option<&Pair> {
        let pairs = self.pairs_of(state);
        let in_place = pairs.get(action).filter(|pair| pair.action as usize == action);
        in_place.or_else(|| pairs.get(pairs.binary_search_by_key(&action, |pair| pair.action as usize).ok()?))
    }

    /// The states in each parallel task of a sweep that costs `work`, or `None` to use this thread alone.
    fn task_size(&self, work: usize) -> Option<usize> {
        let tasks = (work / TASK_WORK).min(8 * rayon::current_num_threads());
        (tasks > 1).then(|| self.state_count().div_ceil(tasks))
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
        self.pair(state, action).map(|pair| pair.cost)
    }

    fn row(&self, state: usize, action: usize, entries: &mut Vec<(u32, f64)>) {
        let Some(pair) = self.pair(state, action) else { return };
        for (start, run) in self.rows.runs(pair.row) {
            entries.extend((start..).zip(run.iter().copied()).filter(|entry| entry.1 > 0.0));
        }
    }

    fn actions(&self, state: usize) -> Vec<usize> {
        self.pairs_of(state).iter().map(|pair| pair.action as usize).collect()
    }

    fn sweeper(&self) -> Box<dyn Sweeper + '_> {
        let (selected, floors, previous) = Default::default();
        Box::new(SparseSweeper { model: self, selected, selected_work: 0, floors, previous })
    }
}

struct SparseSweeper<'a> {
    model: &'a Sparse,
    selected: Vec<Row>,
    selected_work: usize,
    /// A lower bound on each pair's expectation of `previous`. A row is read only if its bound could win.
    floors: Vec<f64>,
    previous: Vec<f64>,
}

impl SparseSweeper<'_> {
    /// The least that any computed expectation can have risen since the last sweep.
    fn rise(&mut self, values: &[f64]) -> f64 {
        self.previous.resize(values.len(), 0.0);
        self.floors.resize(self.model.pairs.len(), 0.0);
        for (slot, value) in self.previous.iter_mut().zip(values) {
            *slot = value - *slot;
        }
        let change = Interval::of(&self.previous);
        self.previous.copy_from_slice(values);
        let size = Interval::of(values).magnitude() + change.magnitude();
        let least = if self.model.can_end { change.low.min(0.0) } else { change.low };
        least - 2.0 * sweep_rounding(self.model.roundings, size, size)
    }
}

/// One sweep of minimisation.
struct Improvement<'a> {
    model: &'a Sparse,
    values: &'a [f64],
    discount: f64,
    rise: f64,
    /// Whether the floors are the expectations themselves, as they are for values of zero.
    floors_are_exact: bool,
}

impl Improvement<'_> {
    fn run(&self, first: usize, floors: &mut [f64], next: &mut [f64], policy: &mut [u32]) {
        let offset = self.model.first_pair[first];
        vectorised!(simd => {
            for (state, (value, action)) in (first..).zip(next.iter_mut().zip(policy.iter_mut())) {
                let pairs = self.model.pairs_of(state);
                let floors = &mut floors[self.model.first_pair[state] - offset..][..pairs.len()];
                (*value, *action) = self.minimise(simd, pairs, floors);
            }
        });
    }

    #[inline(always)]
    fn minimise<S: Simd>(&self, simd: S, pairs: &[Pair], floors: &mut [f64]) -> (f64, u32) {
        let (mut favourite, mut best) = (0, f64::INFINITY);
        for (index, (pair, floor)) in pairs.iter().zip(floors.iter_mut()).enumerate() {
            *floor += self.rise;
            let least = pair.cost + self.discount * *floor;
            if least < best {
                (favourite, best) = (index, least);
            }
        }
        let mut action = pairs[favourite].action;
        if self.floors_are_exact {
            return (best, action);
        }
        floors[favourite] = self.model.rows.expect(simd, pairs[favourite].row, self.values);
        best = pairs[favourite].cost + self.discount * floors[favourite];
        for (index, (pair, floor)) in pairs.iter().zip(floors).enumerate() {
            if index == favourite || pair.cost + self.discount * *floor > best {
                continue;
            }
            *floor = self.model.rows.expect(simd, pair.row, self.values);
            let value = pair.cost + self.discount * *floor;
            if value < best || (value == best && pair.action < action) {
                (best, action) = (value, pair.action);
            }
        }
        (best, action)
    }
}

impl Sweeper for SparseSweeper<'_> {
    fn improve(&mut self, values: &[f64], discount: f64, next: &mut [f64], policy: &mut [u32]) {
        let floors_are_exact = self.previous.is_empty() && values.iter().all(|&value| value == 0.0);
        let model = self.model;
        let sweep = Improvement { model, values, discount, rise: self.rise(values), floors_are_exact };
        let Some(size) = model.task_size(model.work) else {
            return sweep.run(0, &mut self.floors, next, policy);
        };
        let mut rest = &mut self.floors[..];
        let ends = (0..next.len()).step_by(size).map(|first| (first, next.len().min(first + size)));
        let floors: Vec<_> = ends
            .filter_map(|(first, end)| rest.split_off_mut(..model.first_pair[end] - model.first_pair[first]))
            .collect();
        (floors, next.par_chunks_mut(size), policy.par_chunks_mut(size))
            .into_par_iter()
            .enumerate()
            .for_each(|(task, (floors, next, policy))| sweep.run(task * size, floors, next, policy));
    }

    fn select(&mut self, policy: &[u32]) {
        let pairs = policy.iter().enumerate().map(|(state, &action)| self.model.pair(state, action as usize));
        self.selected.clear();
        self.selected.extend(pairs.map(|pair| pair.map_or_else(Row::default, |pair| pair.row)));
        self.selected_work = self.selected.iter().map(|row| row.work()).sum();
    }

    fn expect(&mut self, values: &[f64], out: &mut [f64]) {
        let rows = &self.model.rows;
        let run = |(selected, out): (&[Row], &mut [f64])| {
            vectorised!(simd => for (&row, slot) in selected.iter().zip(out) {
                *slot = rows.expect(simd, row, values);
            });
        };
        match self.model.task_size(self.selected_work) {
            Some(size) => self.selected.par_chunks(size).zip(out.par_chunks_mut(size)).for_each(run),
            None => run((&self.selected, out)),
        }
    }

    fn push_forward(&mut self, mass: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        vectorised!(_ => for (&row, &mass) in self.selected.iter().zip(mass).filter(|pair| *pair.1 != 0.0) {
            for (start, run) in self.model.rows.runs(row) {
                for (slot, probability) in out[start as usize..].iter_mut().zip(run) {
                    *slot += mass * probability;
                }
            }
        });
    }

    fn bandwidth(&self) -> (usize, usize) {
        self.model.bandwidth
    }

    fn work(&self) -> usize {
        self.selected_work
    }

    fn roundings(&self) -> Option<usize> {
        Some(self.model.roundings)
    }
}
