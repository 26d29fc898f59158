//! How many paths a simulation runs, in parallel rounds, and what they add up to.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::estimate::{SimulatedCost, Tally};
use super::path_cost::PathCost;
use crate::error::{Error, Result};
use crate::progress::{Observer, Task};

/// The observer is told between rounds of paths, each of about this many steps: some hundredths of a second.
const STEPS_PER_ROUND: usize = 1 << 22;
/// Enough paths in a round to share among threads, and few enough that their results stay in the cache.
const PATHS_PER_ROUND: [usize; 2] = [64, 1 << 14];
/// The most paths that one thread steps in turn. More gain no speed.
const GROUP: usize = 16;
/// How often a burn-in that proves too short is made four times as long.
const LENGTHENINGS: usize = 3;
/// A change in the average cost within this many standard errors is put down to chance.
const DRIFT_SCORE: f64 = 3.0;
/// A process without noise has settled once its cost changes by this share of its size at the start.
const SETTLED_SHARE: f64 = 1e-7;
/// While all paths cost the same, more are drawn, up to this many. They meet an event of one in 10⁵ all but surely.
const MOST_PATHS: usize = 1 << 20;
/// The added paths take at most about this many steps, which is a fraction of a second for a simple model.
const MOST_ADDED_STEPS: usize = 1 << 25;
/// Once a rare event is met, this many times the paths are run. To stop at the first would overstate its chance, and
/// one event gives no standard error to trust.
const CONFIRMATION: usize = 16;

/// The paths of some policies on one model.
pub(super) struct Paths<'a, const POLICIES: usize> {
    /// Runs each policy on some paths, with a burn-in.
    pub costs: &'a (dyn Fn(Range<usize>, usize) -> Result<[Vec<PathCost>; POLICIES]> + Sync),
    /// Whether chance has a part in so many stages of one policy.
    pub is_random: &'a dyn Fn(usize, usize) -> Result<bool>,
}

/// The settings of a simulation that do not depend on its model's type.
pub(super) struct Rounds<'a> {
    pub paths: usize,
    /// Whether more paths may be drawn, because the user set no count.
    pub may_add_paths: bool,
    pub observer: &'a Observer,
}

/// The costs of each policy, and with two, the first minus the second.
pub(super) struct Run<const POLICIES: usize> {
    pub costs: [Sample; POLICIES],
    pub difference: Sample,
    pub burn_in: usize,
    pub was_stopped: bool,
}

/// One cost over all paths.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    totals: Tally,
    /// The same before Russian roulette, whose noise would hide that the model gave every path the same cost.
    before_roulette: Tally,
    /// Whether chance has a part. It is only found out if no spread shows it.
    is_random: bool,
}

impl Sample {
    fn add(&mut self, cost: f64, before_roulette: f64) {
        self.totals.add(cost);
        self.before_roulette.add(before_roulette);
    }

    fn saw_no_spread(&self) -> bool {
        self.is_random && self.before_roulette.is_constant()
    }

    pub fn finish(&self, was_stopped: bool) -> Result<SimulatedCost> {
        Ok(self.totals.finish(was_stopped)?.with_no_spread(self.saw_no_spread()))
    }
}

/// A run in the making.
struct Accounts<const POLICIES: usize> {
    run: Run<POLICIES>,
    /// For average cost: its change from one stretch to the next, and its size in the first.
    drifts: [Tally; POLICIES],
    sizes: [Tally; POLICIES],
    /// The most stages on any one path.
    longest: usize,
    paths: usize,
    steps: usize,
}

impl Rounds<'_> {
    /// Runs all paths, and again with a longer burn-in while an average cost drifts.
    pub fn run<const POLICIES: usize>(
        &self,
        paths: &Paths<POLICIES>,
        burn_in: usize,
    ) -> Result<Run<POLICIES>> {
        let mut unsettled = [0.0; 2];
        for lengthenings in 0..=LENGTHENINGS {
            let accounts = self.run_once(paths, burn_in << (2 * lengthenings))?;
            match accounts.drift() {
                Some(drift) if !accounts.run.was_stopped => unsettled = drift,
                _ => return Ok(accounts.run),
            }
        }
        let [reached, target] = unsettled;
        let cause = "the simulated average cost still drifts by that much; raise `burn_in`, unless the policy \
                     leaves the process unstable";
        Err(Error::TargetMissed { reached, target, cause })
    }

    fn run_once<const POLICIES: usize>(
        &self,
        paths: &Paths<POLICIES>,
        burn_in: usize,
    ) -> Result<Accounts<POLICIES>> {
        let mut accounts = Accounts::new(burn_in);
        self.draw(paths, &mut accounts, self.paths, usize::MAX)?;
        let Run { costs, difference, .. } = &mut accounts.run;
        let is_difference_flat = POLICIES > 1 && difference.before_roulette.is_constant();
        for (policy, cost) in costs.iter_mut().enumerate() {
            if is_difference_flat || cost.before_roulette.is_constant() {
                cost.is_random = (paths.is_random)(policy, accounts.longest)?;
                difference.is_random |= POLICIES > 1 && cost.is_random;
            }
        }
        if self.may_add_paths && accounts.saw_no_spread() {
            let most_steps = accounts.steps + MOST_ADDED_STEPS;
            let mut target = accounts.paths;
            // Two policies that act alike are common, so a difference with no spread only gets the confirmation.
            while accounts.run.costs.iter().any(Sample::saw_no_spread) && target < MOST_PATHS {
                target = MOST_PATHS.min(2 * target);
                self.draw(paths, &mut accounts, target, most_steps)?;
            }
            self.draw(paths, &mut accounts, MOST_PATHS.min(CONFIRMATION * target), most_steps)?;
        }
        Ok(accounts)
    }

    /// Runs rounds until there are `target` paths or `most_steps` steps, or the observer stops them.
    fn draw<const POLICIES: usize>(
        &self,
        paths: &Paths<POLICIES>,
        accounts: &mut Accounts<POLICIES>,
        target: usize,
        most_steps: usize,
    ) -> Result<()> {
        let ([fewest, most], costs, burn_in) = (PATHS_PER_ROUND, paths.costs, accounts.run.burn_in);
        while accounts.paths < target && accounts.steps < most_steps && !accounts.run.was_stopped {
            let done = accounts.paths;
            let round =
                (STEPS_PER_ROUND * done / (accounts.steps + 1)).clamp(fewest, most).min(target - done);
            let (size, end) = (round.div_ceil(GROUP).min(GROUP), done + round);
            let group =
                |index: usize| costs(done + index * size..end.min(done + (index + 1) * size), burn_in);
            try_in_order(0..round.div_ceil(size), &group)?.iter().for_each(|costs| accounts.add(costs));
            let run = &mut accounts.run;
            let error = if POLICIES == 1 { run.costs[0] } else { run.difference }.totals.std_error();
            let (count, total) = (end as u64, Some(target as u64));
            run.was_stopped =
                self.observer.should_stop(Task::Simulating, count, total, Some(error)) && end < target;
        }
        Ok(())
    }
}

impl<const POLICIES: usize> Accounts<POLICIES> {
    fn new(burn_in: usize) -> Self {
        let (sample, tallies) = (Sample::default(), [Tally::default(); POLICIES]);
        let run = Run { costs: [sample; POLICIES], difference: sample, burn_in, was_stopped: false };
        Self { run, drifts: tallies, sizes: tallies, longest: 0, paths: 0, steps: 0 }
    }

    fn add(&mut self, costs: &[Vec<PathCost>; POLICIES]) {
        for (policy, paths) in costs.iter().enumerate() {
            for path in paths {
                self.run.costs[policy].add(path.cost, path.before_roulette);
                if let Some([first, second]) = path.transient {
                    self.drifts[policy].add(path.cost - second);
                    self.sizes[policy].add(first.abs());
                }
                (self.steps, self.longest) = (self.steps + path.steps, self.longest.max(path.steps));
            }
        }
        if let [first, second] = &costs[..] {
            for (a, b) in first.iter().zip(second) {
                self.run.difference.add(a.cost - b.cost, a.before_roulette - b.before_roulette);
            }
        }
        self.paths += costs[0].len();
    }

    fn saw_no_spread(&self) -> bool {
        self.run.costs.iter().chain([&self.run.difference]).any(Sample::saw_no_spread)
    }

    /// A drift in an average cost that chance does not explain, with the most that it would.
    fn drift(&self) -> Option<[f64; 2]> {
        let allowed = |(drift, size): (&Tally, &Tally)| {
            [drift.mean.abs(), DRIFT_SCORE * drift.std_error() + SETTLED_SHARE * size.mean]
        };
        self.drifts.iter().zip(&self.sizes).map(allowed).find(|[drift, allowed]| drift > allowed)
    }
}

/// Does the items in parallel, and gives their results or the error of the first that fails. Items after a failure are
/// not begun, so a policy that never ends is found out at the cost of one path a thread.
pub(super) fn try_in_order<T: Send>(
    items: Range<usize>,
    work: &(dyn Fn(usize) -> Result<T> + Sync),
) -> Result<Vec<T>> {
    let first_failure = AtomicUsize::new(usize::MAX);
    let attempt = |item: usize| {
        let is_needed = item < first_failure.load(Ordering::Relaxed);
        is_needed.then(|| work(item).inspect_err(|_| _ = first_failure.fetch_min(item, Ordering::Relaxed)))
    };
    items.into_par_iter().map(attempt).collect::<Vec<_>>().into_iter().flatten().collect()
}
