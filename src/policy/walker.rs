//! One path of a model under a policy.

use rand::Rng;

use super::rule::{Policy, Situation};
use crate::error::{Error, Result};
use crate::model::{Mdp, Step, checked_terminal_cost, is_allowed, is_within_limits};
use crate::random::Stream;

/// One path. The policy has a stream of its own, so two policies meet the same noise whatever they draw.
pub(super) struct Walker<'a, M: Mdp, P: ?Sized> {
    mdp: &'a M,
    policy: &'a P,
    substeps: Option<SubstepShares>,
    noise: Stream,
    choices: Stream,
    pub state: M::State,
    pub stage: usize,
}

/// How a stage's cost is shared among its substeps.
#[derive(Clone, Copy, Debug)]
pub(super) struct SubstepShares {
    first: f64,
    /// The discount over one substep.
    decay: f64,
}

impl SubstepShares {
    pub fn of(mdp: &impl Mdp) -> Self {
        let count = mdp.substep_count() as f64;
        let rate = mdp.objective().discount().ln();
        let first = if rate < 0.0 { (rate / count).exp_m1() / rate.exp_m1() } else { 1.0 / count };
        Self { first, decay: (rate / count).exp() }
    }
}

impl<'a, M: Mdp, P: Policy<M::State, Action = M::Action> + ?Sized> Walker<'a, M, P> {
    pub fn new(
        mdp: &'a M,
        policy: &'a P,
        substeps: Option<SubstepShares>,
        state: M::State,
        mut noise: Stream,
    ) -> Self {
        let choices = Stream::new(noise.next_u64());
        Self { mdp, policy, substeps, noise, choices, state, stage: 0 }
    }

    /// For draws made before the first step, which are then the same under every policy.
    pub fn estimator(&mut self) -> &mut Stream {
        &mut self.noise
    }

    /// Takes one stage. Gives the action, all that was paid, and whether the process goes on.
    #[inline(always)]
    pub fn step(&mut self) -> Result<(M::Action, f64, bool)> {
        if self.policy.takes_first_feasible() {
            self.step_asking::<false>()
        } else {
            self.step_asking::<true>()
        }
    }

    #[cold]
    #[inline(never)]
    fn step_again(&mut self) -> Result<(M::Action, f64, bool)> {
        self.step_asking::<true>()
    }

    /// The policy is told of the actions that cost +∞ only if `READS_COSTS`.
    #[inline(always)]
    fn step_asking<const READS_COSTS: bool>(&mut self) -> Result<(M::Action, f64, bool)> {
        let (mdp, x) = (self.mdp, &self.state);
        let is_feasible = |u: &M::Action| {
            if READS_COSTS {
                is_allowed(mdp, x, u)
            } else {
                is_within_limits(mdp, x, u) && mdp.is_feasible(x, u)
            }
        };
        let (stage, actions) = (self.stage, mdp.actions());
        let mut situation = Situation { stage, actions, is_feasible: &is_feasible, rng: &mut self.choices };
        let u = self.policy.decide(x, &mut situation)?;
        // The step itself refuses a cost of +∞.
        if !(is_within_limits(mdp, x, &u) && mdp.is_feasible(x, &u)) {
            return Err(Error::infeasible_action(&x.clone(), &u.clone()));
        }
        let step = match self.substeps {
            Some(shares) if !mdp.stops(x, &u) && is_allowed(mdp, x, &u) => {
                integrate(mdp, x, &u, shares, &mut self.noise)
            }
            _ => mdp.step(x, &u, &mut self.noise),
        };
        let Step { cost, next } = match step {
            Ok(step) => step,
            Err(_) if !READS_COSTS && !is_allowed(mdp, x, &u) => return self.step_again(),
            Err(error) => return Err(error.in_step(stage)),
        };
        self.stage += 1;
        Ok((u, cost, next.map(|next| self.state = next).is_some()))
    }

    /// Whether chance has a part in the next `stages` stages. A kernel without noise may still draw numbers, so its
    /// law is asked first.
    #[cold]
    pub fn meets_chance(mut self, stages: usize) -> Result<bool> {
        let law = self.mdp.law();
        for _ in 0..stages {
            let (x, noise, choices) = (self.state.clone(), self.noise.clone(), self.choices.clone());
            let (u, _, goes_on) = self.step()?;
            let is_noisy = || law.as_ref().and_then(|law| law.is_random_at(&x, &u)).unwrap_or(true);
            if self.choices != choices || self.noise != noise && is_noisy() {
                return Ok(true);
            }
            if !goes_on {
                break;
            }
        }
        Ok(false)
    }

    /// The cost of standing here when a finite horizon runs out.
    pub fn terminal_cost(&self) -> Result<f64> {
        checked_terminal_cost(self.mdp, &self.state)
    }
}

/// One stage whose cost is read at every substep, and whose exit is discounted to the moment it happens.
fn integrate<M: Mdp>(
    mdp: &M,
    x: &M::State,
    u: &M::Action,
    shares: SubstepShares,
    rng: &mut Stream,
) -> Result<Step<M::State>> {
    let (mut cost, mut discount) = (0.0, 1.0);
    let mut outcome = mdp.advance_visiting(x, u, rng, &mut |x| {
        cost += shares.first * discount * mdp.cost(x, u);
        discount *= shares.decay;
    })?;
    if let Some(exit_cost) = &mut outcome.exit_cost {
        cost += discount * std::mem::take(exit_cost);
    }
    Step::settle(mdp, x, u, cost, outcome)
}
