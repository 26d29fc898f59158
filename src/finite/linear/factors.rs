//! The factors of the latest policy, banded or sparse, and their uses.

use super::banded::Banded;
use super::chain::Side;
use super::elimination::Elimination;
use crate::finite::interval::Interval;
use crate::finite::operator::{Operator, Sweeper};

/// Stands in for `1 − β` under average cost, where `I − P` is singular.
const AVERAGE_COST_LEAK: f64 = 1e-11;
/// The same for a stationary distribution, whose solve has no subtraction and so can bear far less.
const STATIONARY_LEAK: f64 = 1e-150;

/// How [`AVERAGE_COST_LEAK`] is being used.
#[derive(Clone, Copy, PartialEq)]
enum StandIn {
    Unused,
    /// As a true discount, which keeps the values bounded while policies have several closed classes.
    Discounting,
    /// In the corrections alone, once the values have settled, so that it leaves no trace in the limit.
    Refining,
}

pub(super) struct Factors<'a> {
    operator: &'a dyn Operator,
    side: Side,
    /// The `1 − β` of the factors.
    leak: f64,
    stand_in: StandIn,
    spare_bytes: f64,
    policy: Vec<u32>,
    banded: Banded,
    /// What a banded factorisation was last found to cost.
    banded_work: f64,
    /// Used in place of `banded` when present.
    sparse: Option<Elimination>,
    /// The count of sweeps at which a sparse factorisation is next worth trying.
    next_attempt: usize,
}

impl<'a> Factors<'a> {
    pub fn new(operator: &'a dyn Operator, discount: f64, side: Side, spare_bytes: f64) -> Self {
        let (leak, stand_in) = match (1.0 - discount, side) {
            (0.0, Side::Mass) => (STATIONARY_LEAK, StandIn::Unused),
            (0.0, _) => (AVERAGE_COST_LEAK, StandIn::Discounting),
            (leak, _) => (leak, StandIn::Unused),
        };
        let (policy, banded, sparse, next_attempt) = Default::default();
        Self {
            operator,
            side,
            leak,
            stand_in,
            spare_bytes,
            policy,
            banded,
            banded_work: 0.0,
            sparse,
            next_attempt,
        }
    }

    /// Keeps the factors, if they are those of `policy`.
    pub fn try_again(&mut self, policy: &[u32]) -> bool {
        let is_same = self.policy == policy;
        if is_same && self.stand_in == StandIn::Discounting {
            self.stand_in = StandIn::Refining;
        }
        is_same
    }

    /// Factorises within the band, if that takes at most `affordable` multiply-adds.
    pub fn try_banded(&mut self, policy: &[u32], sweeper: &dyn Sweeper, affordable: f64) -> bool {
        // Finding the band can cost a sweep, and it changes little from one policy to the next.
        if self.banded_work > 4.0 * affordable {
            return false;
        }
        let (work, bytes) = Banded::cost(policy.len(), sweeper.bandwidth());
        self.banded_work = work;
        let fits = work <= affordable && bytes <= self.spare_bytes;
        if fits {
            self.sparse = None;
            self.banded.factorise(self.operator, policy, self.leak);
            policy.clone_into(&mut self.policy);
        }
        fits
    }

    /// Factorises if there is little fill. After a failure, it waits until many more sweeps have been spent.
    pub fn try_sparse(&mut self, policy: &[u32], sweeps: usize) -> bool {
        if sweeps < self.next_attempt {
            return false;
        }
        (self.policy, self.banded, self.sparse) = Default::default();
        self.sparse = Elimination::new(self.operator, policy, self.leak, self.spare_bytes);
        match self.sparse {
            Some(_) => self.policy = policy.to_vec(),
            None => self.next_attempt = 8 * sweeps,
        }
        self.sparse.is_some()
    }

    /// Adds `(I − βP)⁻¹·residual` to `x`. Overwrites `residual` and `scratch`.
    pub fn correct(&mut self, x: &mut [f64], residual: &mut [f64], scratch: &mut [f64]) {
        let (leak, size) = (self.leak, Interval::of(residual).width());
        if self.stand_in == StandIn::Discounting {
            residual.iter_mut().zip(&*x).for_each(|(entry, x)| *entry -= leak * (*entry + x));
        }
        // A constant in the residual is magnified by `1/leak`, and would swamp the differences that matter.
        if self.side == Side::RelativeValues && leak < 1e-5 {
            scratch.iter_mut().zip(&*residual).for_each(|(slot, entry)| *slot = entry * leak);
            self.solve(scratch);
            residual.iter_mut().for_each(|entry| *entry -= scratch[0]);
        }
        self.solve(residual);
        x.iter_mut().zip(&*residual).for_each(|(x, step)| *x += step);

        let step = Interval::of(residual).width();
        if self.stand_in == StandIn::Discounting && step <= 1e-3 * Interval::of(x).width() {
            self.stand_in = StandIn::Refining;
        } else if self.stand_in == StandIn::Refining && step * leak > 0.1 * size {
            // The chain mixes more slowly than the stand-in leaks.
            self.leak = (leak / 4.0).max(f64::EPSILON / 1e3);
            self.policy.clear();
        }
    }

    /// `(1 − β)·(I − βPᵀ)⁻¹·start`.
    pub fn occupation(&self, start: &[f64]) -> Vec<f64> {
        let mut mass = start.to_vec();
        match &self.sparse {
            Some(sparse) => sparse.solve_transposed(&mut mass),
            None => self.banded.solve_transposed(&mut mass),
        }
        mass.iter_mut().for_each(|share| *share *= self.leak);
        mass
    }

    fn solve(&self, x: &mut [f64]) {
        match &self.sparse {
            Some(sparse) => sparse.solve(x),
            None => self.banded.solve(x),
        }
    }
}
