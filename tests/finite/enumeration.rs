//! Small seeded models with ties, free cycles and huge costs, against the best of all their policies.
//!
//! A policy's gains and losses are summed apart, by an elimination that never subtracts, so that each state's value is
//! known on its own scale.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;
use rand::RngExt;

use crate::models::{METHODS, Row, generator, model};

/// What a policy gives from one state.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Total {
    /// The expected sums of the costs and of their magnitudes, and whether the process is sure to end.
    Finite {
        value: f64,
        scale: f64,
        ends: bool,
    },
    Infinite,
    NegativeCycle,
    /// It can be caught in a cycle whose costs cancel.
    Undefined,
}

/// Probabilities in quarters and whole costs, many of them zero. Some costs are multiplied by `huge`.
fn small_rows(seed: u64, least_cost: i32, huge: f64) -> Vec<Vec<Row>> {
    let mut rng = generator(seed);
    let (states, ending) = (rng.random_range(1..=6), [0.0, 0.1, 0.3][rng.random_range(0..3)]);
    let mut rows_of = |state: usize| {
        let actions = rng.random_range(1..=3);
        let row = |action: usize| {
            let shares: &[f64] = [&[1.0][..], &[0.5, 0.5], &[0.25, 0.75]][rng.random_range(0..3)];
            let mut successors: Vec<_> =
                shares.iter().map(|&share| (rng.random_range(0..states), share)).collect();
            successors.retain(|_| !rng.random_bool(ending));
            let cost = if rng.random_bool(0.35) { 0 } else { rng.random_range(least_cost..4) };
            (state, action, f64::from(cost) * if rng.random_bool(0.15) { huge } else { 1.0 }, successors)
        };
        (0..actions).map(row).collect()
    };
    (0..states).map(&mut rows_of).collect()
}

/// The expected sums of the positive and of the negative costs, with no cost or successor counted in `stops`.
fn sums(rows: &[&Row], discount: f64, stops: &[bool]) -> Vec<[f64; 2]> {
    let n = rows.len();
    // The columns are the successors, the chance of escape, and the two costs.
    let mut table = vec![vec![0.0; n + 3]; n];
    for (line, (state, _, cost, successors)) in table.iter_mut().zip(rows) {
        let kept = successors.iter().filter(|entry| !stops[entry.0] && !stops[*state]);
        kept.clone().for_each(|&(next, chance)| line[next] += discount * chance);
        line[n] = (1.0 - discount) + discount * (1.0 - kept.map(|entry| entry.1).sum::<f64>());
        if !stops[*state] {
            (line[n + 1], line[n + 2]) = (cost.max(0.0), (-cost).max(0.0));
        }
    }
    for pivot in 0..n {
        table[pivot][pivot] = 0.0;
        let leaving: f64 = table[pivot][..=n].iter().sum();
        table[pivot].iter_mut().for_each(|entry| *entry /= leaving);
        let line = table[pivot].clone();
        for other in &mut table {
            let weight = std::mem::take(&mut other[pivot]);
            other.iter_mut().zip(&line).for_each(|(entry, term)| *entry += weight * term);
        }
    }
    table.iter().map(|line| [line[n + 1], line[n + 2]]).collect()
}

fn totals(rows: &[&Row], discount: f64) -> Vec<Total> {
    let n = rows.len();
    let mut reaches: Vec<Vec<_>> = rows
        .iter()
        .map(|row| (0..n).map(|t| t == row.0 || row.3.iter().any(|entry| entry.0 == t)).collect())
        .collect();
    for (via, from, to) in (0..n * n * n).map(|index| (index / n / n, index / n % n, index % n)) {
        reaches[from][to] |= reaches[from][via] && reaches[via][to];
    }
    let reached = |s: usize| (0..n).filter(|&t| reaches[s][t]).collect::<Vec<_>>();
    let is_whole = |t: usize| rows[t].3.iter().map(|entry| entry.1).sum::<f64>() == 1.0;
    let recurs: Vec<_> =
        (0..n).map(|s| reached(s).into_iter().all(|t| reaches[t][s] && is_whole(t))).collect();
    let cycle = |s: usize| {
        let later = sums(rows, 1.0, &(0..n).map(|t| t == s || !reaches[s][t]).collect::<Vec<_>>());
        let part = |side: usize| rows[s].3.iter().map(|&(t, chance)| chance * later[t][side]).sum::<f64>();
        let (losses, gains) = (rows[s].2.max(0.0) + part(0), (-rows[s].2).max(0.0) + part(1));
        match losses - gains {
            _ if losses + gains == 0.0 => None,
            net if net.abs() <= 1e-15 * losses => Some(Total::Undefined),
            net => Some(if net < 0.0 { Total::NegativeCycle } else { Total::Infinite }),
        }
    };
    let cycles: Vec<_> = (0..n).map(|s| (recurs[s] && discount == 1.0).then(|| cycle(s)).flatten()).collect();
    let finite = sums(rows, discount, &if discount == 1.0 { recurs.clone() } else { vec![false; n] });
    let total = |s: usize| {
        let ([losses, gains], ends) = (finite[s], !reached(s).into_iter().any(|t| recurs[t]));
        let is_met = |kind: &Total| reached(s).into_iter().any(|t| cycles[t] == Some(*kind));
        let endless = [Total::NegativeCycle, Total::Infinite, Total::Undefined].into_iter().find(is_met);
        endless.unwrap_or(Total::Finite { value: losses - gains, scale: losses + gains, ends })
    };
    (0..n).map(total).collect()
}

fn check(rows: &[Vec<Row>], objective: Objective, method: Method) -> Result<(), String> {
    let follow = |policy: &[usize]| {
        totals(
            &policy.iter().zip(rows).map(|(&action, rows)| &rows[action]).collect::<Vec<_>>(),
            objective.discount(),
        )
    };
    let policy = |mut index: usize| {
        let digit = |rows: &Vec<Row>| {
            let action = index % rows.len();
            index /= rows.len();
            action
        };
        rows.iter().map(digit).collect::<Vec<_>>()
    };
    let all: Vec<_> = (0..rows.iter().map(Vec::len).product()).map(|index| follow(&policy(index))).collect();
    let finite = |state: usize| {
        all.iter().filter_map(move |totals| match totals[state] {
            Total::Finite { value, scale, .. } => Some((value, scale)),
            _ => None,
        })
    };
    let has = |state: usize, kind: Total| all.iter().any(|totals| totals[state] == kind);
    let is_unbounded = (0..rows.len()).any(|state| has(state, Total::NegativeCycle));
    let is_undefined =
        (0..rows.len()).any(|state| has(state, Total::Undefined) && finite(state).count() == 0);
    let solution = match Solver::new().method(method).solve(&model(rows.concat()), objective) {
        Err(Error::NegativeCycle { .. }) if is_unbounded => return Ok(()),
        Err(Error::Unsupported { case, .. }) if is_undefined && case.contains("costs cancel") => {
            return Ok(());
        }
        Ok(solution) if !is_unbounded && !is_undefined => solution,
        other => return Err(format!("{other:?}")),
    };
    let least = |state: usize| finite(state).map(|total| total.0).fold(f64::INFINITY, f64::min);
    let optimum: Vec<_> = (0..rows.len()).map(least).collect();
    let is_optimal = |(total, best): (&Total, &f64)| {
        *best == f64::INFINITY || matches!(total, Total::Finite { value, .. } if value == best)
    };
    let optimal: Vec<_> = all.iter().filter(|totals| totals.iter().zip(&optimum).all(is_optimal)).collect();
    for (state, followed) in follow(solution.policy()).into_iter().enumerate() {
        let (found, bound) = (solution.values()[state], solution.error_bounds()[state]);
        let exact = optimum[state];
        let could_end =
            optimal.iter().any(|totals| matches!(totals[state], Total::Finite { ends: true, .. }));
        let best = || finite(state).filter(|total| total.0 - exact <= 1e-14 * total.1);
        let scale = best().map(|total| total.1).fold(0.0, f64::max);
        let is_right = match followed {
            Total::Finite { value, ends, scale: own } => {
                // Rounding a row moves the value of a state that never ends by a share of about 1e-16/(1 − β).
                let is_trapped = scale
                    > 1e10
                        * rows.concat().iter().fold(f64::MAX, |least, row| least.min(row.2.abs().max(1.0)));
                let accuracy = if is_trapped && objective == NEARLY_ONE { 1e-3 } else { 1e-6 };
                let slack = 1e-14 * scale.max(own) + 1e-200;
                (found - exact).abs() <= (bound + slack).min(accuracy * scale + slack)
                    && value - exact <= 2.0 * bound + slack
                    && (ends || objective != Objective::Total || !could_end)
            }
            _ => found == exact,
        };
        if !is_right || bound > solution.error_bound() {
            return Err(format!("state {state} is worth {exact:e}, with {followed:?}: {solution:?}"));
        }
    }
    Ok(())
}

const NEARLY_ONE: Objective = Objective::Discounted(1.0 - 1e-12);

fn check_all(objective: Objective, methods: &[Method], families: &[(i32, f64)]) {
    let mut failures = Vec::new();
    for (seed, &(least_cost, huge)) in (0..3000).zip(families.iter().cycle()) {
        let rows = small_rows(seed, least_cost, huge);
        for &method in methods {
            let failure = check(&rows, objective, method).err();
            failures.extend(failure.map(|failure| format!("seed {seed}, {method:?}: {failure}\n{rows:?}")));
        }
    }
    assert!(
        failures.is_empty(),
        "{} failures:\n{}",
        failures.len(),
        failures[..failures.len().min(4)].join("\n")
    );
}

#[test]
fn total_cost_is_that_of_the_best_policy() {
    check_all(Objective::Total, &METHODS, &[(0, 1.0), (0, 1e12), (0, 1e-30), (-1, 1.0), (-1, 1e9)]);
}

#[test]
fn a_discount_near_one_is_too() {
    check_all(NEARLY_ONE, &METHODS[..1], &[(0, 1.0), (0, 1e9), (-1, 1.0)]);
}

#[test]
fn each_discounted_value_is_right_on_its_own_scale() {
    check_all(
        Objective::Discounted(0.95),
        &METHODS,
        &[(0, 1e5), (0, 1e12), (0, 1e100), (-3, 1e12), (-3, 1e-30)],
    );
}
