//! The cost of one path under each objective.

use super::Policy;
use super::walker::Walker;
use crate::{Error, Mdp, Objective, Result, Stream};

/// The discounted weight below which a path may be ended by Russian roulette.
const ROULETTE_WEIGHT: f64 = 1e-3;
/// Roulette waits while the cost to come, judged by the last stage, passes this share of all that was paid.
/// That keeps the variance finite where costs grow.
const ROULETTE_SHARE: f64 = 1e-2;
/// A process whose discount leaves it more than `ENDLESS` stages must end by itself within `PATIENCE`.
const ENDLESS: f64 = 1e9;
const PATIENCE: usize = 1 << 22;

/// What one path reports.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PathCost {
    pub cost: f64,
    /// For average cost, the averages over the burn-in and over the stretch between it and the measured one.
    pub transient: [f64; 2],
    pub steps: usize,
}

/// Runs the paths to their ends. Only average cost reads `burn_in`.
pub(super) fn path_costs<'a, M: Mdp + 'a, P: Policy<M::State, Action = M::Action> + ?Sized + 'a>(
    walkers: impl Iterator<Item = Walker<'a, M, P>>,
    objective: Objective,
    burn_in: usize,
) -> Result<Vec<PathCost>> {
    let mut walkers: Vec<_> = walkers.collect();
    if objective == Objective::Average {
        let mut ledgers: Vec<_> =
            walkers.iter_mut().map(|path| Stretches::new(burn_in, path.estimator())).collect();
        run_in_turn(&mut walkers, &mut ledgers)?;
        return Ok(ledgers
            .iter()
            .zip(&walkers)
            .map(|(ledger, walker)| ledger.report(walker.stage))
            .collect());
    }
    let mut ledgers: Vec<_> =
        walkers.iter_mut().map(|path| Total::new(objective, path.estimator())).collect();
    run_in_turn(&mut walkers, &mut ledgers)?;
    let report = |(ledger, walker): (&Total, &Walker<M, P>)| {
        let mut cost = ledger.total;
        if ledger.weight > 0.0 && walker.stage == ledger.limit {
            if objective.stages() != Some(ledger.limit) {
                return Err(endless(objective));
            }
            cost += ledger.weight * walker.terminal_cost()?;
        }
        Ok(PathCost { cost, transient: [0.0; 2], steps: walker.stage })
    };
    ledgers.iter().zip(&walkers).map(report).collect()
}

/// The accounts of one path.
trait Ledger {
    /// Books a stage, after which `stages` are done, and says whether the path needs another.
    fn book(&mut self, cost: f64, goes_on: bool, stages: usize) -> bool;
}

/// Each step waits for the one before it, so stepping several paths in turn keeps the processor busy.
fn run_in_turn<M: Mdp, P: Policy<M::State, Action = M::Action> + ?Sized>(
    walkers: &mut [Walker<'_, M, P>],
    ledgers: &mut [impl Ledger],
) -> Result<()> {
    let mut running: Vec<_> = walkers.iter_mut().zip(ledgers).collect();
    while !running.is_empty() {
        for index in (0..running.len()).rev() {
            let (walker, ledger) = &mut running[index];
            let (_, cost, goes_on) = walker.step()?;
            if !ledger.book(cost, goes_on, walker.stage) {
                running.swap_remove(index);
            }
        }
    }
    Ok(())
}

/// A discounted sum. A stage under roulette keeps its weight and is survived with probability `discount`, which
/// has the same expectation as discounting it.
struct Total {
    discount: f64,
    limit: usize,
    /// The stages of roulette that are left; `None` within a finite horizon.
    lives: Option<usize>,
    /// The weight of the next stage, and 0 once there is none.
    weight: f64,
    total: f64,
    /// The total of the costs' sizes.
    paid: f64,
}

impl Total {
    fn new(objective: Objective, rng: &mut Stream) -> Self {
        let (discount, limit) = (objective.discount(), step_limit(objective));
        let lives = objective.stages().is_none().then(|| lifetime(discount, rng));
        Self { discount, limit, lives, weight: 1.0, total: 0.0, paid: 0.0 }
    }
}

impl Ledger for Total {
    #[inline(always)]
    fn book(&mut self, cost: f64, goes_on: bool, stages: usize) -> bool {
        let cost = self.weight * cost;
        (self.total, self.paid) = (self.total + cost, self.paid + cost.abs());
        if self.weight <= ROULETTE_WEIGHT
            && cost.abs() <= ROULETTE_SHARE * (1.0 - self.discount) * self.paid
            && let Some(lives) = &mut self.lives
        {
            *lives -= 1;
        } else {
            self.weight *= self.discount;
        }
        if !goes_on || self.lives == Some(0) {
            self.weight = 0.0;
        }
        self.weight > 0.0 && stages < self.limit
    }
}

/// The totals over three stretches of a path: two of burn-in, and the one that is measured. The first has a
/// random length, so that a periodic process is met at a random phase. A process that has ended costs nothing.
struct Stretches {
    /// The stage at which each starts, and then the end.
    bounds: [usize; 4],
    totals: [f64; 3],
    current: usize,
}

impl Stretches {
    fn new(burn_in: usize, rng: &mut Stream) -> Self {
        let half = burn_in.div_ceil(2);
        let first = ((0.5 + rng.uniform()) * half as f64).ceil() as usize;
        Self { bounds: [0, first, first + half, first + 3 * half], totals: [0.0; 3], current: 0 }
    }

    fn report(&self, steps: usize) -> PathCost {
        let mean = |index: usize| self.totals[index] / (self.bounds[index + 1] - self.bounds[index]) as f64;
        PathCost { cost: mean(2), transient: [mean(0), mean(1)], steps }
    }
}

impl Ledger for Stretches {
    #[inline(always)]
    fn book(&mut self, cost: f64, goes_on: bool, stages: usize) -> bool {
        self.totals[self.current] += cost;
        if stages == self.bounds[self.current + 1] {
            self.current += 1;
        }
        goes_on && self.current < self.totals.len()
    }
}

/// The number of stages that a process runs if it survives each with probability `discount`.
pub(super) fn lifetime(discount: f64, rng: &mut Stream) -> usize {
    ((rng.exponential() / discount.ln().abs()) as usize).saturating_add(1)
}

/// The horizon, or the mean lifetime that the discount stands for.
fn typical_length(objective: Objective) -> f64 {
    objective.stages().map_or(1.0 / (1.0 - objective.discount()), |stages| stages as f64)
}

/// The most stages that a path may take.
pub(super) fn step_limit(objective: Objective) -> usize {
    if typical_length(objective) > ENDLESS { PATIENCE } else { objective.stages().unwrap_or(usize::MAX) }
}

#[cold]
pub(super) fn endless(objective: Objective) -> Error {
    Error::TooLarge {
        what: "a simulated path",
        needed: typical_length(objective),
        limit: ENDLESS,
        unit: "stages",
        remedy: "use a shorter horizon, a smaller discount, or average cost",
    }
}
