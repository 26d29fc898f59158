//! Dealing an explorer's steps to its chains, and simulating them while the learner takes earlier ones.
//!
//! Nothing here depends on the model or the learner, so it is compiled once for each type of state.

use std::ops::Range;

use rayon::prelude::*;

use super::chain::{Block, Chain};
use crate::error::{Result, require};
use crate::progress::{Observer, Task};
use crate::random::Stream;
use crate::threads::in_pool;

/// Steps are dealt to the chains in rounds of this many. The first round goes to one chain, so that a short run
/// is a single path.
const ROUND: u64 = 1 << 15;
/// Enough to keep several threads simulating while one learns.
pub(super) const DEFAULT_CHAINS: usize = 8;
/// With more, a chain would have under 32 steps in a round.
const MOST_CHAINS: usize = 1024;
/// A run's first batch. Batches double from here, so that a slow model soon reports, and learning soon starts.
const FIRST_BATCH: u64 = 1 << 10;

/// Where an [`Explorer`](super::Explorer)'s paths and generators stand: all that another needs in order to carry on.
#[derive(Clone, Debug, PartialEq)]
pub struct ExplorerState<X> {
    pub(super) seed: u64,
    pub(super) chain_count: usize,
    steps: u64,
    /// Empty until the first run.
    chains: Vec<Chain<X>>,
}

impl<X> ExplorerState<X> {
    /// The steps taken over all runs.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub(super) fn fresh(seed: u64, chain_count: usize) -> Self {
        Self { seed, chain_count, steps: 0, chains: Vec::new() }
    }

    pub(super) fn check_chain_count(&self) -> Result<f64> {
        let chains = self.chain_count;
        require((1..=MOST_CHAINS).contains(&chains), "the number of chains", chains as f64, "from 1 to 1024")
    }

    /// The steps of the current round that belong to `chain`.
    fn turn(&self, chain: usize) -> Range<u64> {
        let sharers = if self.steps < ROUND { 1 } else { self.chain_count as u64 };
        let edge = |chain: u64| self.steps / ROUND * ROUND + ROUND * chain.min(sharers) / sharers;
        edge(chain as u64)..edge(chain as u64 + 1)
    }
}

/// What one call to [`Explorer::run`](super::Explorer::run) did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explored {
    /// The number of transitions learned.
    pub steps: u64,
    stopped: bool,
}

impl Explored {
    /// Whether the observer ended the run early.
    pub fn was_stopped(&self) -> bool {
        self.stopped
    }
}

/// Takes so many steps of a chain, and records them in an empty block.
type Simulate<'a, X> = &'a (dyn Fn(&mut Block<X>, &mut Chain<X>, usize) + Sync);
/// Empties a block into the learner.
type Teach<'a, X> = &'a mut (dyn FnMut(&mut Block<X>) -> Result<()> + Send);

impl<X: Clone + Send> ExplorerState<X> {
    /// Simulates and teaches the next `steps` transitions.
    pub(super) fn run(
        &mut self,
        simulate: Simulate<'_, X>,
        teach: Teach<'_, X>,
        observer: &Observer,
        steps: u64,
    ) -> Result<Explored> {
        if self.chains.is_empty() {
            let chain = |chain| Chain::new(Stream::for_item(self.seed, chain as u64));
            self.chains = (0..self.chain_count).map(chain).collect();
        }
        let is_parallel = steps > FIRST_BATCH;
        let mut work = || run_batches(self, simulate, teach, observer, steps, is_parallel);
        if is_parallel { in_pool(work) } else { work() }
    }
}

/// Simulates each batch while the learner takes the one before it.
fn run_batches<X: Clone + Send>(
    state: &mut ExplorerState<X>,
    simulate: Simulate<'_, X>,
    teach: Teach<'_, X>,
    observer: &Observer,
    steps: u64,
    is_parallel: bool,
) -> Result<Explored> {
    let [mut ready, mut filling] =
        [(); 2].map(|()| state.chains.iter().map(|_| Block::new()).collect::<Vec<_>>());
    let (mut drawn, mut stopped) = (0, false);
    loop {
        let room = drawn.max(FIRST_BATCH).min(ROUND - state.steps % ROUND);
        let batch = state.steps..state.steps + if stopped { 0 } else { room.min(steps - drawn) };
        let share = |turn: Range<u64>| turn.end.min(batch.end).saturating_sub(turn.start.max(batch.start));
        let shares: Vec<u64> = (0..state.chains.len()).map(|chain| share(state.turn(chain))).collect();
        let busy = filling.iter_mut().zip(&mut state.chains).zip(shares).filter(|&(_, steps)| steps > 0);
        let fill = |((block, chain), steps)| simulate(block, chain, steps as usize);
        let mut teach_all = || ready.iter_mut().try_for_each(&mut *teach);
        let taught = if is_parallel {
            let busy: Vec<_> = busy.collect();
            rayon::join(teach_all, || busy.into_par_iter().with_max_len(1).for_each(fill)).0
        } else {
            busy.for_each(fill);
            teach_all()
        };
        state.steps = batch.end;
        taught?;
        stopped = stopped || (drawn > 0 && observer.should_stop(Task::Learning, drawn, Some(steps), None));
        if batch.is_empty() {
            return Ok(Explored { steps: drawn, stopped: drawn < steps });
        }
        drawn += batch.end - batch.start;
        std::mem::swap(&mut ready, &mut filling);
    }
}

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::same_length;
    use crate::record::{plausible_steps, recorded};

    #[derive(Serialize, Deserialize)]
    struct Record<C> {
        seed: u64,
        chain_count: usize,
        steps: u64,
        chains: C,
    }

    recorded! {
        "ExplorerState": ExplorerState<X>,
        save [X: Serialize] |state| {
            state.check_chain_count()?;
            Record { seed: state.seed, chain_count: state.chain_count, steps: state.steps, chains: &state.chains }
        },
        load [X: Deserialize<'de>] |record: Record<Vec<Chain<X>>>| {
            let Record { seed, chain_count, steps, chains } = record;
            if steps > 0 || !chains.is_empty() {
                same_length("chains", chain_count, chains.len())?;
            }
            let state = Self { seed, chain_count, steps: plausible_steps(steps)?, chains };
            state.check_chain_count().map(|_| state)
        },
    }
}
