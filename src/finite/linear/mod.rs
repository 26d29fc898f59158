//! The linear equations of one policy, `(I − βP)·x = b` or their transpose, and the choice of how to solve them.
//!
//! Power steps come first. Krylov steps take over if those are slow, and a factorisation once the
//! iterations have cost as much as it would. Nothing here is trusted: the callers prove their own bounds.

mod banded;
mod chain;
mod krylov;

use banded::Banded;
use chain::Chain;
pub(super) use chain::Side;
use krylov::Krylov;

use super::budget::Budget;
use super::operator::{Operator, Sweeper};
use super::solver::{Method, Solver};
use crate::error::Result;
use crate::memory;

/// The vectors that a solve holds, its caller's and its result's included.
const VECTORS: usize = 10;
/// Stands in for `1 − β` under average cost, where `I − P` is singular. Later rounds remove its effect.
const AVERAGE_COST_LEAK: f64 = 1e-11;
/// The same for a stationary distribution, whose solve has no subtraction and so can bear far less.
const STATIONARY_LEAK: f64 = 1e-150;
/// Power steps that each leave more than this share of the residual are slow.
const SLOW_RATE: f64 = 0.97;

/// When a correction may end.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// The size of residual that is small enough.
    pub distance: f64,
    /// The sweeps that are worth spending.
    pub sweeps: usize,
}

pub(super) struct Equations<'a> {
    operator: &'a dyn Operator,
    chain: Chain<'a>,
    method: Method,
    spare_bytes: f64,
    krylov: Option<Krylov>,
    /// The rounds for which Krylov steps are set aside, and how often they have failed.
    rest: usize,
    failures: u32,
    banded: Banded,
    /// The policy that `banded` holds the factors of.
    factored: Vec<u32>,
}

impl<'a> Equations<'a> {
    pub fn new(solver: &Solver, operator: &'a dyn Operator, discount: f64, side: Side) -> Result<Self> {
        let bytes = (VECTORS * 8) as f64 * operator.state_count() as f64;
        memory::check_bytes("the solver", bytes, solver.memory_limit)?;
        let method = if side == Side::Mass { Method::Automatic } else { solver.method };
        Ok(Self {
            operator,
            chain: Chain::new(operator.sweeper(), discount, side),
            method,
            spare_bytes: solver.memory_limit as f64 - bytes,
            krylov: (method == Method::PolicyIteration).then(Krylov::default),
            rest: 0,
            failures: 0,
            banded: Banded::default(),
            factored: Vec::new(),
        })
    }

    pub fn sweeper(&mut self) -> &mut dyn Sweeper {
        &mut *self.chain.sweeper
    }

    /// Moves `x`, whose residual is given, towards the solution for `policy`, and returns the size of the new
    /// residual. Overwrites `residual` and `scratch`.
    pub fn correct(
        &mut self,
        policy: &[u32],
        x: &mut [f64],
        residual: &mut [f64],
        scratch: &mut [f64],
        goal: Goal,
        budget: &mut Budget,
    ) -> f64 {
        if goal.sweeps > 0 && self.chain.side != Side::Mass {
            self.chain.sweeper.select(policy);
            if self.factorise(policy, budget) {
                self.correct_by_factors(x, residual, scratch);
                return 0.0;
            }
        }
        let mut goal = goal;
        self.rest = self.rest.saturating_sub(1);
        if let Some(krylov) = self.krylov.as_mut().filter(|_| self.rest == 0) {
            let longer = Goal { sweeps: 4 * goal.sweeps, ..goal };
            if let Some(reached) = krylov.correct(&mut self.chain, x, residual, scratch, longer, budget) {
                return reached;
            }
            self.failures += 1;
            (self.rest, goal) = (1 << self.failures.min(16), longer);
        }
        let (reached, rate) = self.chain.power_steps(x, residual, scratch, goal, budget);
        if self.method == Method::Automatic && rate > SLOW_RATE && budget.sweeps > 50 {
            self.krylov.get_or_insert_default();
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
        self.factorise(policy, budget).then(|| {
            let mut mass = start.to_vec();
            self.banded.solve_transposed(&mut mass);
            mass.iter_mut().for_each(|share| *share *= self.leak());
            mass
        })
    }

    /// The `1 − β` of the factors.
    fn leak(&self) -> f64 {
        match (1.0 - self.chain.discount, self.chain.side) {
            (0.0, Side::Mass) => STATIONARY_LEAK,
            (0.0, _) => AVERAGE_COST_LEAK,
            (leak, _) => leak,
        }
    }

    /// Factorises the selected policy, unless iterating still looks cheaper.
    fn factorise(&mut self, policy: &[u32], budget: &Budget) -> bool {
        let (work, bytes) = Banded::cost(policy.len(), self.chain.sweeper.bandwidth());
        let sweep = (self.chain.sweeper.work() + 8 * policy.len()) as f64;
        let spent = budget.sweeps as f64 * sweep;
        let affordable = match (self.method, self.chain.side) {
            (Method::ValueIteration | Method::ModifiedPolicyIteration, _) => 0.0,
            // One factorisation settles a distribution, and is the only sure way with a nearly split chain.
            (_, Side::Mass) if self.chain.discount == 1.0 => (300.0 * sweep + spent).max(1e8),
            (Method::PolicyIteration, _) | (_, Side::Mass) => 100.0 * sweep + spent,
            _ => 20.0 * sweep + spent / 2.0,
        };
        if work > affordable || bytes > self.spare_bytes {
            return false;
        }
        if self.factored != policy {
            self.banded.factorise(self.operator, policy, self.leak());
            policy.clone_into(&mut self.factored);
        }
        true
    }

    fn correct_by_factors(&self, x: &mut [f64], residual: &mut [f64], scratch: &mut [f64]) {
        // A constant in the residual is magnified by `1/leak`, and would swamp the differences that matter.
        if self.chain.side == Side::RelativeValues && self.leak() < 1e-5 {
            scratch.iter_mut().zip(&*residual).for_each(|(slot, entry)| *slot = entry * self.leak());
            self.banded.solve(scratch);
            residual.iter_mut().for_each(|entry| *entry -= scratch[0]);
        }
        self.banded.solve(residual);
        x.iter_mut().zip(&*residual).for_each(|(x, step)| *x += step);
    }
}
