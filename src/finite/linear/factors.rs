//! The factors of the latest policy, banded or sparse, and their uses.

use super::banded::Banded;
use super::chain::Side;
use super::elimination::Elimination;
use crate::finite::interval::Interval;
use crate::finite::operator::{Chain, Operator};

pub(super) struct Factors<'a> {
    operator: &'a dyn Operator,
    spare_bytes: f64,
    /// The policy and the `1 − β` that were factorised.
    policy: Vec<u32>,
    leak: f64,
    banded: Banded,
    /// What a banded factorisation was last found to cost.
    banded_work: f64,
    /// Used in place of `banded` when present.
    sparse: Option<Elimination>,
    /// The count of sweeps at which a sparse factorisation is next worth trying.
    next_attempt: usize,
}

impl<'a> Factors<'a> {
    pub fn new(operator: &'a dyn Operator, spare_bytes: f64) -> Self {
        let (policy, leak, banded, banded_work, sparse, next_attempt) = Default::default();
        Self { operator, spare_bytes, policy, leak, banded, banded_work, sparse, next_attempt }
    }

    pub fn are_of(&self, policy: &[u32], leak: f64) -> bool {
        self.leak == leak && self.policy == policy
    }

    /// Factorises within the band, if that takes at most `affordable` multiply-adds.
    pub fn try_banded(&mut self, policy: &[u32], leak: f64, chain: &dyn Chain, affordable: f64) -> bool {
        // Finding the band can cost a sweep, and it changes little from one policy to the next.
        if self.banded_work > 4.0 * affordable {
            return false;
        }
        let (work, bytes) = Banded::cost(policy.len(), chain.bandwidth());
        self.banded_work = work;
        let fits = work <= affordable && bytes <= self.spare_bytes;
        if fits {
            (self.sparse, self.leak) = (None, leak);
            self.banded.factorise(self.operator, policy, leak);
            policy.clone_into(&mut self.policy);
        }
        fits
    }

    /// Factorises if there is little fill. After a failure, it waits until many more sweeps have been spent.
    pub fn try_sparse(&mut self, policy: &[u32], leak: f64, sweeps: usize) -> bool {
        if sweeps < self.next_attempt {
            return false;
        }
        (self.policy, self.banded, self.sparse) = Default::default();
        self.sparse = Elimination::new(self.operator, policy, leak, self.spare_bytes);
        match self.sparse {
            Some(_) => (self.policy, self.leak) = (policy.to_vec(), leak),
            None => self.next_attempt = 8 * sweeps,
        }
        self.sparse.is_some()
    }

    /// Replaces a residual by the step `(I − βP)⁻¹·residual` that removes it.
    pub fn find_step(&self, side: Side, residual: &mut [f64], scratch: &mut [f64]) {
        // A constant in the residual is magnified by `1/leak`, and would swamp the differences that matter.
        if side == Side::RelativeValues {
            let level = Interval::of(residual).middle();
            residual.iter_mut().for_each(|entry| *entry -= level);
        }
        // Under a very small leak, so would the constant that the chain's long-run law makes of the rest.
        if side == Side::RelativeValues && self.leak < 1e-5 {
            scratch.iter_mut().zip(&*residual).for_each(|(slot, entry)| *slot = entry * self.leak);
            self.solve(scratch);
            residual.iter_mut().for_each(|entry| *entry -= scratch[0]);
        }
        self.solve(residual);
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
