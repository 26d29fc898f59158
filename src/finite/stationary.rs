//! The long-run distribution of a chain, with a proof.
//!
//! A small residual proves nothing by itself, since a nearly split chain hardly moves any mix of its parts. Take one
//! reference state in each closed class, and let τ bound the expected time to reach it. A measure on the class with
//! residual r is then within `2τ·‖r‖₁` of a stationary one.

use super::budget::Budget;
use super::classes::{Class, Classes};
use super::distribution::{Ending, Flow, NEARLY_ONE, rough_limit};
use super::linear::{Factorisation, Goal, LinearSolver, STATE_BYTES, STATIONARY_LEAK, Steps, Unknown};
use super::operator::Operator;
use super::settings::{Method, Settings};
use super::span::{Span, sweep_rounding};
use super::stopping::{Role, STOP, Stopping, stopped_policy};
use crate::error::{Error, Result};
use crate::vector::sum_by;

/// The multiply-adds that a factorisation may take when nothing else gives a proof: a few seconds' worth.
const LAST_RESORT_WORK: f64 = 1e10;
/// Hitting times are within a factor of two once no residual passes a half.
const HITTING_RESIDUAL: f64 = 0.5;
/// The sweeps of the first correction to the hitting times. Each later one gets twice as many.
const FIRST_SWEEPS: usize = 64;
/// The sweeps that the hitting times may take: that many, and this many times those of the distribution.
const HITTING_SWEEPS: usize = 2000;
const HITTING_FACTOR: usize = 10;
/// The share of the tolerance for each of the two errors, between classes and within them, with room to spare.
const ERROR_SHARE: f64 = 0.25;

pub(super) fn solve(
    settings: &Settings,
    operator: &dyn Operator,
    policy: &[u32],
    start: &[f64],
) -> Result<Vec<f64>> {
    let settings = &Settings { method: Method::Automatic, ..settings.clone() };
    let classes = Classes::new(settings, operator, policy, start)?;
    if classes.count == 0 {
        return Ok(vec![0.0; start.len()]);
    }
    let (limit, budget) =
        (Limit { settings, operator, policy, start, classes }, &mut Budget::new(settings, operator));
    let (rough, allowed) =
        (rough_limit(settings, operator, policy, start, budget)?, settings.allowed_error(1.0));
    if rough.ending == Ending::Factorised && limit.outlasts_mixing(&rough.mass) {
        return Ok(limit.recurrent_part(&rough.mass));
    }
    let (mass, bound) = limit.iterate(&rough.into_mass(), budget)?;
    if bound <= allowed {
        return Ok(mass);
    } else if budget.stopped {
        return Err(Error::Stopped { task: "finding where a policy spends its time" });
    }
    if let Some(factors) = limit.factorise(operator, policy) {
        let mut exact = start.to_vec();
        factors.solve_transposed(&mut exact);
        exact.iter_mut().for_each(|share| *share *= STATIONARY_LEAK);
        if limit.outlasts_mixing(&exact) {
            return Ok(limit.recurrent_part(&exact));
        }
    }
    if settings.accepts_a_miss(budget.allows(1), bound) {
        return Ok(mass);
    } else if !budget.allows(3) {
        return Err(budget.not_converged(bound, allowed, false));
    }
    Err(Error::NotConverged {
        sweeps: budget.sweeps,
        bound,
        tolerance: allowed,
        remedy: "the chain mixes too slowly to prove its limit, so treat its nearly closed parts one by one",
    })
}

struct Limit<'a> {
    settings: &'a Settings,
    operator: &'a dyn Operator,
    policy: &'a [u32],
    start: &'a [f64],
    classes: Classes,
}

impl Limit<'_> {
    fn recurrent_part(&self, mass: &[f64]) -> Vec<f64> {
        let mut part = vec![0.0; mass.len()];
        self.classes.recurrent().for_each(|(state, _)| part[state] = mass[state].max(0.0));
        part
    }

    /// The roles and the policy of the chain that goes on only in the classes that `continues`, and that stops at
    /// the state of each closed class with the most `mass`.
    fn stopped_chain(&self, mass: &[f64], continues: impl Fn(Class) -> bool) -> (Vec<Role>, Vec<u32>) {
        let mut references = vec![None; self.classes.count];
        for (state, class) in self.classes.recurrent() {
            references[class] =
                references[class].filter(|&best: &usize| mass[best] >= mass[state]).or(Some(state));
        }
        let role = |&class: &Class| if continues(class) { Role::Continues } else { Role::Stops };
        let mut roles: Vec<_> = self.classes.of_state.iter().map(role).collect();
        references.into_iter().flatten().for_each(|state| roles[state] = Role::Stops);
        let policy = stopped_policy(self.policy, &roles);
        (roles, policy)
    }

    fn factorise<'o>(&self, operator: &'o dyn Operator, policy: &[u32]) -> Option<Factorisation<'o>> {
        let spare_bytes = self.settings.memory_limit as f64 - STATE_BYTES * policy.len() as f64;
        let (mut factors, mut improvement) =
            (Factorisation::new(operator, spare_bytes), operator.improvement());
        improvement.select(policy);
        let is_done = factors.try_sparse(policy, STATIONARY_LEAK, 0)
            || factors.try_banded(policy, STATIONARY_LEAK, improvement.chain(), LAST_RESORT_WORK);
        is_done.then_some(factors)
    }

    /// Whether the chain mixes long before the leak of the factors that gave `mass` takes effect.
    fn outlasts_mixing(&self, mass: &[f64]) -> bool {
        let (roles, policy) = self.stopped_chain(mass, |class| class != Class::Unreached);
        let (chain, mut times) = (Stopping::new(self.operator, &roles), vec![1.0; roles.len()]);
        self.factorise(&chain, &policy).is_some_and(|factors| {
            factors.solve(&mut times);
            STATIONARY_LEAK * Span::of(&times).high <= self.settings.allowed_error(ERROR_SHARE)
        })
    }

    /// The limit by iteration from a `rough` one, with a bound on the sum of its errors.
    fn iterate(&self, rough: &[f64], budget: &mut Budget) -> Result<(Vec<f64>, f64)> {
        let allowed = self.settings.allowed_error(ERROR_SHARE);
        let (weights, weight_error) = self.class_weights(allowed, budget)?;
        // The least addition gives a shape to a class that no mass has reached yet.
        let mut mass = vec![0.0; rough.len()];
        self.classes.recurrent().for_each(|(state, _)| mass[state] = rough[state] + f64::MIN_POSITIVE);
        let totals = self.classes.totals(&mass);
        self.classes
            .recurrent()
            .for_each(|(state, class)| mass[state] = mass[state] / totals[class] * weights[class]);

        let Some(time) = self.hitting_time(&mass, budget)? else { return Ok((mass, f64::INFINITY)) };
        let mut flow = Flow::new(self.settings, self.operator, self.policy, 1.0)?;
        let measure = flow.solve((0.0, &mass), mass.clone(), allowed / time, budget)?;
        let totals = self.classes.totals(&measure.mass);
        let drift: f64 = totals.iter().zip(&weights).map(|(total, weight)| (total - weight).abs()).sum();
        Ok((self.recurrent_part(&measure.mass), weight_error + drift + 2.0 * time * measure.residual))
    }

    /// The chance of ending up in each closed class, and a bound on the sum of their errors.
    fn class_weights(&self, allowed: f64, budget: &mut Budget) -> Result<(Vec<f64>, f64)> {
        if self.classes.count == 1 && !self.classes.can_end {
            return Ok((vec![sum_by(self.start, |mass| mass)], 0.0));
        }
        let (roles, policy) = self.stopped_chain(self.start, |class| class == Class::Transient);
        let chain = Stopping::new(self.operator, &roles);
        let mut flow = Flow::new(self.settings, &chain, &policy, NEARLY_ONE)?;
        let arrivals = flow.solve((1.0, self.start), self.start.to_vec(), allowed, budget)?;
        let discounted = (1.0 - NEARLY_ONE) * sum_by(&arrivals.mass, f64::abs);
        Ok((self.classes.totals(&arrivals.mass), arrivals.residual + discounted))
    }

    /// A bound on the expected steps from any recurrent state to the reference of its class, if one can be proved.
    fn hitting_time(&self, mass: &[f64], budget: &mut Budget) -> Result<Option<f64>> {
        let (roles, policy) = self.stopped_chain(mass, |class| matches!(class, Class::Closed(_)));
        let chain = Stopping::new(self.operator, &roles);
        let mut linear = LinearSolver::new(self.settings, &chain, 1.0, Unknown::Values)?;
        let [mut times, mut residual, mut scratch] = [(); 3].map(|()| vec![0.0; roles.len()]);
        // In a chain that mixes well, most times are near the mean time of return to the reference.
        let (totals, mut returns) = (self.classes.totals(mass), vec![0.0; self.classes.count]);
        let (continuing, references): (Vec<_>, Vec<_>) =
            self.classes.recurrent().partition(|entry| policy[entry.0] != STOP);
        references.iter().for_each(|&(state, class)| {
            returns[class] = (totals[class] / mass[state]).min(mass.len() as f64)
        });
        continuing.iter().for_each(|&(state, class)| times[state] = returns[class]);
        let deadline = HITTING_SWEEPS + HITTING_FACTOR * budget.sweeps;
        let mut goal = Goal { distance: HITTING_RESIDUAL / 2.0, sweeps: FIRST_SWEEPS, steps: Steps::Any };
        while budget.sweeps < deadline && budget.allows(1) {
            linear.chain(&policy).expect(&times, &mut residual);
            budget.spend();
            residual.iter_mut().zip(&times).for_each(|(slot, time)| *slot += 1.0 - time);
            let longest = Span::of(&times).magnitude();
            let rounding = sweep_rounding(linear.roundings(), longest, longest);
            if Span::of(&residual).high + rounding <= HITTING_RESIDUAL {
                return Ok(Some(longest / (1.0 - HITTING_RESIDUAL)));
            } else if rounding > HITTING_RESIDUAL {
                break;
            }
            linear.correct(&policy, &mut times, &mut residual, &mut scratch, goal, budget);
            goal.sweeps = (2 * goal.sweeps).min(Goal::LONGEST).min(deadline.saturating_sub(budget.sweeps));
        }
        Ok(None)
    }
}
