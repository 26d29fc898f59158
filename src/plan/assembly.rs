//! Building a finite model block by block: in parallel, within the memory limit, and under the observer.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::finite::structured::Costs;
use crate::progress::Observer;
use crate::{Error, Result, Solver, Task, memory};

/// How a planner builds and solves.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub solver: Solver,
    pub samples: usize,
    pub seed: u64,
    pub memory_limit: u64,
    pub observer: Observer,
}

impl Settings {
    /// Solves as exactly as rounding allows. A tolerance is relative to the largest value, which on a grid with
    /// far tails says little about the values that matter.
    pub fn precise(self) -> Self {
        let solver = Solver::new().tolerance(1e-12).best_effort().memory_limit(self.memory_limit);
        Self { solver: solver.with_observer(self.observer.clone()), ..self }
    }

    pub fn unobserved(self) -> Self {
        Self { solver: self.solver.with_observer(Observer::default()), observer: Observer::default(), ..self }
    }

    /// Refuses a model that cannot fit however short its rows are, and returns the bytes that it surely needs.
    pub fn check_size(&self, states: f64, actions: usize) -> Result<f64> {
        const PER_PAIR: f64 = 16.0;
        const PER_STATE: f64 = 128.0;
        let bytes = states * (PER_PAIR * actions as f64 + PER_STATE);
        memory::check_bytes("the finite model", bytes, self.memory_limit).map(|()| bytes)
    }
}

/// Counts the memory that rows take as they are built.
pub(super) struct Meter {
    fixed: f64,
    limit: u64,
    states: usize,
    states_done: AtomicUsize,
    bytes: AtomicUsize,
}

impl Meter {
    /// Records one state's rows. Fails as soon as those so far show that all of them will not fit.
    pub fn record(&self, bytes: usize) -> Result<()> {
        let used = (self.bytes.fetch_add(bytes, Relaxed) + bytes) as f64;
        let done = self.states_done.fetch_add(1, Relaxed) + 1;
        let projected = self.fixed + used * self.states as f64 / done as f64;
        let is_telling = used > (self.limit as f64 / 32.0).min(1e8) && projected > 1.5 * self.limit as f64;
        if is_telling || self.fixed + used > self.limit as f64 {
            return memory::check_bytes("the finite model", projected, self.limit);
        }
        Ok(())
    }
}

/// The costs of all pairs, and one block of rows for each run of `block_states` states.
pub(super) struct Assembled<B> {
    pub costs: Costs,
    pub blocks: Vec<B>,
    pub block_states: usize,
}

/// Makes the rows of some states, and writes their costs.
pub(super) type Fill<'a, B> = dyn Fn(Range<usize>, &mut [f64], &Meter) -> Result<B> + Sync + 'a;

/// Fills the blocks. Their sizes do not depend on the threads, so neither does the model or the error reported.
pub(super) fn assemble<B: Send>(
    settings: &Settings,
    states: usize,
    actions: usize,
    serial_pairs: usize,
    fill: &Fill<'_, B>,
) -> Result<Assembled<B>> {
    let fixed = settings.check_size(states as f64, actions)?;
    let meter = Meter { fixed, limit: settings.memory_limit, states, states_done: 0.into(), bytes: 0.into() };
    // Rows share factors only within a block, so blocks are as long as the threads can bear.
    let block_states = states.div_ceil(8).min(2048);
    let mut values = vec![0.0; states * actions];
    let (first_failure, done) = (AtomicUsize::new(usize::MAX), AtomicUsize::new(0));
    let build = |(index, costs): (usize, &mut [f64])| {
        if index > first_failure.load(Relaxed) {
            return None;
        }
        let (start, count) = (index * block_states, costs.len() / actions);
        let block = fill(start..start + count, costs, &meter).and_then(|block| {
            let done = (done.fetch_add(count, Relaxed) + count) as u64;
            let stop = settings.observer.should_stop(Task::Building, done, Some(states as u64), None);
            if stop { Err(Error::Stopped { task: "building the finite model" }) } else { Ok(block) }
        });
        if block.is_err() {
            first_failure.fetch_min(index, Relaxed);
        }
        Some(block)
    };
    let blocks: Vec<Result<B>> = if states * actions <= serial_pairs {
        values.chunks_mut(block_states * actions).enumerate().filter_map(build).collect()
    } else {
        values.par_chunks_mut(block_states * actions).enumerate().with_max_len(1).filter_map(build).collect()
    };
    Ok(Assembled {
        costs: Costs { values, actions },
        blocks: blocks.into_iter().collect::<Result<_>>()?,
        block_states,
    })
}
