//! Where a policy spends its time: the equations `x = source + β·Pᵀx` of a measure on the states.

use std::mem::replace;

use super::budget::Budget;
use super::graph::Graph;
use super::linear::{Goal, LinearSolver, STATIONARY_LEAK, Steps, Unknown};
use super::operator::{Operator, policy_pairs};
use super::settings::Settings;
use super::span::ROUNDOFF;
use super::stopping::{Role, Stopping, stopped_policy};
use crate::error::{Error, Result};
use crate::vector::sum_by;

/// The discount that stands in for one where a policy may never end, so that its sums stay finite.
pub(super) const NEARLY_ONE: f64 = 1.0 - 1e-12;
/// The residual of a stationary distribution that has no proof, as a share of the tolerance. It allows for a chain
/// that takes ten thousand steps to mix.
const STATIONARY_MARGIN: f64 = 1e-4;
/// The sweeps of the first correction. Each later one gets twice as many.
const FIRST_SWEEPS: usize = 32;
/// A state may gather from many more rows than a row has entries, so rounding can pass its estimate by this factor.
const GATHERING: f64 = 1e3;
/// With no discount, a residual that keeps this share of its size for that many sweeps may be mass that never ends.
const STUCK_SHARE: f64 = 0.9;
const STUCK_SWEEPS: usize = 500;

/// The chain of one policy, with the solver for measures on it.
pub(super) struct Flow<'a> {
    linear: LinearSolver<'a>,
    policy: &'a [u32],
    discount: f64,
    /// Whether a residual that stops shrinking ends the iteration.
    gives_up: bool,
}

/// How an iteration on a measure ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Converged,
    /// The measure is from the factors, and exact but for rounding.
    Factorised,
    OutOfPrecision,
    OutOfSweeps,
    Stuck,
}

pub(super) struct Measure {
    pub mass: Vec<f64>,
    /// A bound on the sum of the residual's magnitudes, rounding included.
    pub residual: f64,
    pub ending: Ending,
}

impl<'a> Flow<'a> {
    pub fn new(
        settings: &Settings,
        operator: &'a dyn Operator,
        policy: &'a [u32],
        discount: f64,
    ) -> Result<Self> {
        Ok(Self {
            linear: LinearSolver::new(settings, operator, discount, Unknown::Mass)?,
            policy,
            discount,
            gives_up: true,
        })
    }

    /// Solves `x = share·start + β·Pᵀx` from the guess `mass`, until the residual is `allowed`.
    ///
    /// With a share of zero and no discount, that is the limit of the chain from `start`, which must be the guess.
    pub fn solve(
        &mut self,
        (share, start): (f64, &[f64]),
        mut mass: Vec<f64>,
        allowed: f64,
        budget: &mut Budget,
    ) -> Result<Measure> {
        let Self { ref mut linear, policy, discount, gives_up } = *self;
        let (mut residual, mut scratch) = (vec![0.0; start.len()], vec![0.0; start.len()]);
        let (mut sweeps, mut least, mut progress) = (FIRST_SWEEPS, f64::MAX, (f64::MAX, budget.sweeps));
        loop {
            let factors = linear.factors(policy, budget);
            let is_factorised = factors.is_some();
            if let Some(factors) = factors {
                mass.copy_from_slice(start);
                factors.solve_transposed(&mut mass);
                let share = if share == 0.0 { STATIONARY_LEAK } else { share };
                mass.iter_mut().for_each(|entry| *entry *= share);
            }
            linear.chain(policy).push_forward(&mass, &mut residual);
            for ((slot, start), mass) in residual.iter_mut().zip(start).zip(&mass) {
                *slot = share * start + discount * *slot - mass;
            }
            let distance = sum_by(&residual, f64::abs);
            let rounding = ROUNDOFF * (linear.roundings() + 4) as f64 * sum_by(&mass, f64::abs);
            budget.spend();
            if distance < STUCK_SHARE * progress.0 {
                progress = (distance, budget.sweeps);
            }
            let ending = if is_factorised {
                Ending::Factorised
            } else if distance + rounding <= allowed {
                Ending::Converged
            } else if distance <= rounding || (distance >= least && distance <= GATHERING * rounding) {
                Ending::OutOfPrecision
            } else if budget.stopped {
                return Err(Error::Stopped { task: "finding where a policy spends its time" });
            } else if !budget.allows(1) {
                Ending::OutOfSweeps
            } else if gives_up && budget.sweeps > 2 * progress.1 + STUCK_SWEEPS {
                Ending::Stuck
            } else {
                let goal = Goal { distance: 0.5 * allowed.max(rounding), sweeps, steps: Steps::Any };
                linear.correct(policy, &mut mass, &mut residual, &mut scratch, goal, budget);
                (sweeps, least) = ((2 * sweeps).min(Goal::LONGEST), least.min(distance));
                continue;
            };
            return Ok(Measure { mass, residual: distance + rounding, ending });
        }
    }
}

impl Measure {
    /// The measure, with what error has made negative set to zero.
    pub fn into_mass(mut self) -> Vec<f64> {
        self.mass.iter_mut().for_each(|share| *share = share.max(0.0));
        self.mass
    }
}

/// `share·Σₜ βᵗ·P(state at time t)`, for β < 1. The tolerance is relative to `share·Σ start/(1 − β)`.
///
/// Under [`NEARLY_ONE`], mass that never ends is let go if `may_never_end`.
pub(super) fn visits(
    settings: &Settings,
    operator: &dyn Operator,
    policy: &[u32],
    (share, start): (f64, &[f64]),
    discount: f64,
    may_never_end: bool,
) -> Result<Vec<f64>> {
    let (mut budget, total) = (Budget::new(settings, operator), share * sum_by(start, |mass| mass));
    // A guess with the right total leaves only the modes that mixing damps.
    let guess = if operator.can_end() { share } else { share / (1.0 - discount) };
    let guess = start.iter().map(|mass| guess * mass).collect();
    let mut flow = Flow::new(settings, operator, policy, discount)?;
    let allowed = settings.allowed_error(total);
    flow.gives_up = may_never_end;
    let mut measure = flow.solve((share, start), guess, allowed, &mut budget)?;
    if measure.ending == Ending::Stuck {
        // Mass that is only on a long way to its end keeps its size too. Stopping the rest lets that be summed in full.
        let can_end =
            Graph::new(settings, operator, policy_pairs(operator, policy).collect())?.can_end(&mut budget)?;
        let roles: Vec<_> =
            can_end.iter().map(|&can| if can { Role::Continues } else { Role::Stops }).collect();
        let (chain, policy) = (Stopping::new(operator, &roles), stopped_policy(policy, &roles));
        let mut flow = Flow { gives_up: false, ..Flow::new(settings, &chain, &policy, discount)? };
        let guess =
            measure.mass.iter().zip(&can_end).map(|(&mass, &can)| if can { mass } else { 0.0 }).collect();
        let endless = replace(&mut measure, flow.solve((share, start), guess, allowed, &mut budget)?).mass;
        for state in (0..endless.len()).filter(|&state| !can_end[state]) {
            measure.mass[state] = measure.mass[state].max(endless[state]);
        }
    }
    let (bound, out_of_precision) = (measure.residual / total, measure.ending == Ending::OutOfPrecision);
    match measure.ending {
        Ending::Converged | Ending::Factorised => Ok(measure.into_mass()),
        Ending::OutOfPrecision if may_never_end => Ok(measure.into_mass()),
        _ if settings.accepts_a_miss(out_of_precision, bound) => Ok(measure.into_mass()),
        _ => Err(budget.not_converged(bound, settings.allowed_error(1.0), out_of_precision)),
    }
}

/// A distribution that one step of the chain hardly moves, with no proof that it is near the limit from `start`.
pub(super) fn rough_limit(
    settings: &Settings,
    operator: &dyn Operator,
    policy: &[u32],
    start: &[f64],
    budget: &mut Budget,
) -> Result<Measure> {
    let allowed = STATIONARY_MARGIN * settings.allowed_error(sum_by(start, |mass| mass));
    Flow::new(settings, operator, policy, 1.0)?.solve((0.0, start), start.to_vec(), allowed, budget)
}
