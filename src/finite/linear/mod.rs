//! The linear equations of one policy, `(I − βP)·x = b` or their transpose, and the choice of how to solve them.
//!
//! Power steps come first. Krylov steps take over if those are slow, and a factorisation once the
//! iterations have cost as much as it would. Nothing here is trusted: the callers prove their own bounds.

mod banded;
mod chain;
mod elimination;
mod factors;
mod krylov;
mod leak;

use chain::Chain;
pub(super) use chain::Side;
use factors::Factors;
use krylov::Krylov;
use leak::Leak;

use super::budget::Budget;
use super::operator::{Improvement, Operator};
use super::solver::{Method, Solver};
use crate::error::Result;
use crate::memory;

/// The vectors that a solve holds, its caller's and its result's included.
const VECTORS: usize = 10;
/// Power steps that each leave more than this share of the residual are slow.
const SLOW_RATE: f64 = 0.97;
/// Steps of any kind that each leave more than this share are getting nowhere.
const STALLED_RATE: f64 = 0.995;
/// The sweeps to take before judging either, since a residual may travel for a while before it shrinks.
const PATIENCE: usize = 50;
/// The sweeps after which a solve counts as stalled, whatever its rate.
const LONG_SOLVE: usize = 300;

/// When a correction may end.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// The size of residual that is small enough.
    pub distance: f64,
    /// The sweeps that are worth spending.
    pub sweeps: usize,
}

impl Goal {
    /// The most sweeps between two checks of the true residual.
    pub const LONGEST: usize = 4000;
}

pub(super) struct Equations<'a> {
    chain: Chain<'a>,
    factors: Factors<'a>,
    leak: Leak,
    method: Method,
    krylov: Option<Krylov>,
    /// The rounds for which Krylov steps are set aside, and how often they have failed.
    rest: usize,
    failures: u32,
    is_stalled: bool,
}

impl<'a> Equations<'a> {
    pub fn new(solver: &Solver, operator: &'a dyn Operator, discount: f64, side: Side) -> Result<Self> {
        let bytes = (VECTORS * 8) as f64 * operator.state_count() as f64;
        memory::check_bytes("the solver", bytes, solver.memory_limit)?;
        let method = if side == Side::Mass { Method::Automatic } else { solver.method };
        Ok(Self {
            chain: Chain::new(operator.improvement(), discount, side),
            factors: Factors::new(operator, solver.memory_limit as f64 - bytes),
            leak: Leak::new(discount, side),
            method,
            krylov: (method == Method::PolicyIteration).then(Krylov::default),
            rest: 0,
            failures: 0,
            is_stalled: false,
        })
    }

    pub fn sweeper(&mut self) -> &mut dyn Improvement {
        &mut *self.chain.sweeper
    }

    /// Moves `x`, whose residual is given, towards the solution for `policy`, and returns the size of the new
    /// residual. Overwrites `residual` and `scratch`. For a measure, the caller selects the policy.
    pub fn correct(
        &mut self,
        policy: &[u32],
        x: &mut [f64],
        residual: &mut [f64],
        scratch: &mut [f64],
        goal: Goal,
        budget: &mut Budget,
    ) -> f64 {
        if goal.sweeps == 0 {
            return self.chain.power_steps(x, residual, scratch, goal, budget);
        }
        let (size, spent) = (self.chain.measure(residual).0, budget.sweeps);
        if self.chain.side != Side::Mass {
            self.chain.sweeper.select(policy);
            if self.factorise(policy, budget) {
                self.leak.discount(x, residual);
                self.factors.find_step(self.chain.side, residual, scratch);
                self.take_step(size, residual, x, true);
                return 0.0;
            }
        }
        self.rest = self.rest.saturating_sub(1);
        let mut reached = None;
        if let Some(krylov) = self.krylov.as_mut().filter(|_| self.rest == 0) {
            // Krylov steps gain most late in a long run.
            let goal = Goal { sweeps: 3 * goal.sweeps, ..goal };
            self.leak.discount(x, residual);
            reached = krylov.find_step(&mut self.chain, self.leak.size, residual, scratch, goal, budget);
            if reached.is_some() {
                self.take_step(size, residual, x, false);
            } else {
                self.failures += 1;
                self.rest = 1 << self.failures.min(16);
            }
        }
        let reached = reached.unwrap_or_else(|| self.chain.power_steps(x, residual, scratch, goal, budget));
        if budget.sweeps > PATIENCE.max(spent) {
            let rate = (reached / size).powf(1.0 / (budget.sweeps - spent) as f64);
            self.is_stalled = rate > STALLED_RATE || budget.sweeps > LONG_SOLVE;
            if self.method == Method::Automatic && rate > SLOW_RATE {
                self.krylov.get_or_insert_default();
            }
        }
        reached
    }

    /// The normalised occupation measure from `start`, if factorising pays by now.
    pub fn occupation_by_factors(
        &mut self,
        policy: &[u32],
        start: &[f64],
        budget: &Budget,
    ) -> Option<Vec<f64>> {
        self.factorise(policy, budget).then(|| self.factors.occupation(start))
    }

    fn take_step(&mut self, residual: f64, step: &[f64], x: &mut [f64], is_exact: bool) {
        x.iter_mut().zip(step).for_each(|(x, step)| *x += step);
        self.leak.observe(residual, step, x, is_exact);
    }

    /// Factorises the selected policy, unless iterating still looks cheaper.
    fn factorise(&mut self, policy: &[u32], budget: &Budget) -> bool {
        let sweep = (self.chain.sweeper.chain().work() + 8 * policy.len()) as f64;
        let spent = budget.sweeps as f64 * sweep;
        let affordable = match (self.method, self.chain.side) {
            (Method::ValueIteration | Method::ModifiedPolicyIteration, _) => return false,
            // One factorisation settles a distribution, and is the only sure way with a nearly split chain.
            (_, Side::Mass) if self.chain.discount == 1.0 => (300.0 * sweep + spent).max(1e8),
            (Method::PolicyIteration, _) | (_, Side::Mass) => 100.0 * sweep + spent,
            _ => 20.0 * sweep + spent / 2.0,
        };
        self.factors.are_of(policy, self.leak.size)
            || self.factors.try_banded(policy, self.leak.size, self.chain.sweeper.chain(), affordable)
            || (self.is_stalled && self.factors.try_sparse(policy, self.leak.size, budget.sweeps))
    }
}
