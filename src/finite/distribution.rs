//! Where a policy spends its time.

use super::budget::Budget;
use super::interval::ROUNDOFF;
use super::linear::{Equations, Goal, Side};
use super::model::FiniteMdp;
use super::solver::Solver;
use crate::error::{Error, Result, nonnegative, require, same_length, sums_to_one};
use crate::vector::sum_by;

/// A stationary distribution has no error bound, so its residual must be this far inside the tolerance.
const STATIONARY_MARGIN: f64 = 1e-4;

/// Solves `μ = (1 − β)·start + β·Pᵀμ`, or for β = 1 finds the limit of the solutions.
pub(super) fn occupation(
    solver: &Solver,
    mdp: &FiniteMdp,
    policy: &[usize],
    start: &[f64],
    discount: f64,
) -> Result<Vec<f64>> {
    let policy = mdp.checked_policy(policy)?;
    same_length("starting probabilities", mdp.state_count(), start.len())?;
    start.iter().try_for_each(|&mass| nonnegative("a starting probability", mass).map(drop))?;
    let total = sum_by(start, |mass| mass);
    require(sums_to_one(total, start.len()), "the sum of the starting probabilities", total, "1")?;

    let mut equations = Equations::new(solver, mdp.operator(), discount, Side::Mass)?;
    let mut budget = Budget::new(solver, mdp.operator());
    equations.sweeper().select(&policy);
    let rounding = ROUNDOFF * (equations.sweeper().roundings() + 4) as f64;
    let (tolerance, leak) = (solver.allowed_error(1.0), 1.0 - discount);
    let damping = if leak > 0.0 { leak } else { STATIONARY_MARGIN };
    let mut mass = start.to_vec();
    let (mut residual, mut scratch) = (vec![0.0; start.len()], vec![0.0; start.len()]);
    let (mut goal, mut best) =
        (Goal { distance: 0.5 * (tolerance * damping).max(rounding), sweeps: 32 }, f64::MAX);
    loop {
        if let Some(exact) = equations.occupation_by_factors(&policy, start, &budget) {
            return Ok(exact);
        }
        equations.sweeper().chain().push_forward(&mass, &mut residual);
        for ((slot, start), mass) in residual.iter_mut().zip(start).zip(&mass) {
            *slot = leak * start + discount * *slot - mass;
        }
        let distance = sum_by(&residual, f64::abs);
        let bound = (distance + rounding) / damping;
        budget.bound = Some(bound);
        budget.spend();
        // A state may gather from many more rows than a row has entries, so rounding can pass its estimate.
        let out_of_precision = distance <= rounding || (distance >= best && distance <= 1e3 * rounding);
        if bound > tolerance && !out_of_precision && budget.allows(1) {
            equations.correct(&policy, &mut mass, &mut residual, &mut scratch, goal, &mut budget);
            (goal.sweeps, best) = ((2 * goal.sweeps).min(Goal::LONGEST), best.min(distance));
        } else if bound > tolerance && budget.stopped {
            return Err(Error::Stopped { task: "finding where a policy spends its time" });
        } else if bound <= tolerance
            || solver.accepts_a_miss(out_of_precision, bound)
            || (out_of_precision && leak == 0.0)
        {
            mass.iter_mut().for_each(|share| *share = share.max(0.0));
            return Ok(mass);
        } else {
            return Err(budget.not_converged(bound, tolerance, out_of_precision));
        }
    }
}
