//! Chains that mix slowly or not at all. Sweep counts stand in for a clock.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::models::{METHODS, assert_values, model, planted, shuffled, solutions};

const NEAR_ONE: f64 = 0.999_999;

fn solve(mdp: &FiniteMdp, objective: Objective, sweeps: usize) -> Solution {
    Solver::new()
        .max_sweeps(sweeps)
        .solve(mdp, objective)
        .unwrap_or_else(|error| panic!("{objective:?}: {error}"))
}

/// Solves a model with known values, discounted and on average.
fn assert_solved(states: usize, sweeps: usize, row: impl Fn(usize, usize) -> Vec<(usize, f64)>) {
    let bias: Vec<_> = (0..states).map(|state| (6.0 * state as f64 / states as f64).sin()).collect();
    for objective in [Objective::Discounted(NEAR_ONE), Objective::Average] {
        let (mdp, values) = planted(&bias, 0.01, objective, &row);
        assert_values(&solve(&mdp, objective, sweeps), &values, 1e-8 * values[0]);
    }
}

/// A lazy walk that actions 0, 1 and 2 push down, leave alone and push up.
fn walk(below: usize, here: usize, above: usize, action: usize) -> Vec<(usize, f64)> {
    let push = 0.01 * (action as f64 - 1.0);
    vec![(below, 0.25 - push), (here, 0.5), (above, 0.25 + push)]
}

#[test]
fn periodic_chains_by_every_method() {
    for period in [2, 3, 12] {
        let mdp = model((0..period).map(|s| (s, 0, f64::from(s == 0), vec![((s + 1) % period, 1.0)])));
        let laps = -1.0 / (period as f64 * NEAR_ONE.ln()).exp_m1();
        let values: Vec<_> =
            (0..period).map(|s| laps * NEAR_ONE.powi(((period - s) % period) as i32)).collect();
        for solution in solutions(&mdp, Objective::Discounted(NEAR_ONE)) {
            assert_values(&solution, &values, 1e-9);
        }
        for solution in solutions(&mdp, Objective::Average) {
            assert_values(&solution, &vec![1.0 / period as f64; period], 1e-16);
        }
    }
}

#[test]
fn a_slow_walk_on_a_line() {
    assert_solved(2000, 100, |s, action| walk(s.saturating_sub(1), s, 1999.min(s + 1), action));
}

#[test]
fn a_slow_walk_on_a_ring() {
    assert_solved(5000, 500, |s, action| walk((s + 4999) % 5000, s, (s + 1) % 5000, action));
}

#[test]
fn a_slow_walk_on_a_torus() {
    assert_solved(50 * 50, 5000, |s, action| {
        let [rows, columns] =
            [(s / 50, action), (s % 50, 1)].map(|(i, a)| walk((i + 49) % 50, i, (i + 1) % 50, a));
        rows.iter().flat_map(|&(i, p)| columns.iter().map(move |&(j, q)| (50 * i + j, p * q))).collect()
    });
}

#[test]
fn long_cycles_in_no_order() {
    let next = [1, 2, 3].map(|seed| shuffled(5000, seed));
    assert_solved(5000, 3000, |s, action| vec![(next[action][s], 1.0)]);
}

#[test]
fn ageing_with_rare_renewal() {
    assert_solved(20_000, 500, |age, action| {
        let renewal = 1e-5 * (action + 1) as f64;
        vec![(0, renewal), (19_999.min(age + 1), 1.0 - renewal)]
    });
}

#[test]
fn a_process_that_ends_is_bounded_by_its_lifetime() {
    // A fair walk between two exits takes (s + 1)(n − s) steps, and dawdling only adds to them.
    let states: usize = 200;
    let mdp = model((0..2 * states).map(|pair| {
        let (s, dawdles) = (pair / 2, pair % 2);
        let neighbours = [s.wrapping_sub(1), s + 1].into_iter().filter(|&next| next < states);
        let row = if dawdles == 1 { vec![(s, 1.0)] } else { neighbours.map(|next| (next, 0.5)).collect() };
        (s, dawdles, 1.0, row)
    }));
    let steps: Vec<_> = (0..states).map(|s| ((s + 1) * (states - s)) as f64).collect();
    let solution =
        Solver::new().tolerance(1e-9).solve(&mdp, Objective::Discounted(1.0 - f64::EPSILON)).unwrap();
    assert_values(&solution, &steps, 3e-8);
}

#[test]
fn an_average_cost_of_zero_or_nearly() {
    for gain in [0.0, 1e-13, -1e-200] {
        let bias: Vec<_> = (0..30).map(|state| f64::from(state).cos()).collect();
        let row = |s: usize, action| walk(s.saturating_sub(1), s, 29.min(s + 1), action);
        let (mdp, values) = planted(&bias, gain, Objective::Average, row);
        solutions(&mdp, Objective::Average).iter().for_each(|found| assert_values(found, &values, 1e-15));
    }
}

#[test]
fn a_dear_way_into_a_cheaper_class_is_taken() {
    let mdp = model([
        (0, 0, 1.001, vec![(0, 1.0)]),
        (0, 1, 50.0, vec![(1, 1.0)]),
        (1, 0, 9.0, vec![(1, 0.9), (2, 0.1)]),
        (2, 0, 1.0, vec![(2, 1.0)]),
        (3, 0, 1.0, vec![(3, 1.0)]),
    ]);
    for solution in solutions(&mdp, Objective::Average) {
        assert_values(&solution, &[1.0; 4], 0.0);
        assert_eq!(solution.policy()[0], 1);
    }
}

#[test]
fn unequal_average_costs_are_reported_quickly() {
    for (size, methods) in [(3, &METHODS[..]), (500, &METHODS[..1])] {
        // Two closed walks, whose mean costs are 1 and 1.01, and a state that feeds both.
        let walks = (0..2 * size).map(|s: usize| {
            let (first, position) = (s / size * size, s % size);
            let cost = 1.0 + 0.01 * (s / size) as f64 + (position as f64 - (size - 1) as f64 / 2.0);
            (s, 0, cost, walk(first + position.saturating_sub(1), s, first + (size - 1).min(position + 1), 1))
        });
        let mdp = model(walks.chain([(2 * size, 0, 0.0, vec![(0, 0.5), (size, 0.5)])]));
        for &method in methods {
            let result = Solver::new().method(method).solve(&mdp, Objective::Average);
            let Err(Error::UnequalAverageCosts { low_state, low, high_state, high }) = result else {
                panic!("{method:?}: {result:?}");
            };
            assert!(low_state < size && (size..2 * size).contains(&high_state));
            assert!(1.0 <= low && low < high && high <= 1.01, "{low} and {high}");
        }
        let late = |progress: &Progress| {
            assert!(progress.done < 300);
            std::ops::ControlFlow::Continue(())
        };
        let result = Solver::new().observer(late).solve(&mdp, Objective::Average);
        assert!(matches!(result, Err(Error::UnequalAverageCosts { .. })), "{result:?}");
    }
}

#[test]
fn a_nearly_split_chain_has_its_gain_or_an_error() {
    let solve = |chance: f64| {
        let rows = [
            (0, 0, 0.0, vec![(0, 1.0 - 3.0 * chance), (1, 3.0 * chance)]),
            (1, 0, 4.0, vec![(0, chance), (1, 1.0 - chance)]),
        ];
        Solver::new().max_sweeps(40).solve(&model(rows), Objective::Average)
    };
    for chance in [1e-3, 1e-8, 1e-11] {
        let solution = solve(chance).unwrap();
        assert!((solution.values()[0] - 3.0).abs() <= solution.error_bound());
        assert!(solution.error_bound() <= (1e-14 / chance).max(3e-8));
    }
    let result = solve(1e-20);
    assert!(
        matches!(result, Err(Error::NotConverged { sweeps: ..30, remedy, .. }) if remedy.starts_with("rounding")),
        "{result:?}"
    );
}

#[test]
fn a_corridor_that_is_discovered_one_state_at_a_time() {
    // Standing still ties with walking until the news of the goal arrives.
    let states: usize = 2000;
    let mdp = model((0..2 * states).map(|pair| {
        let (state, steps) = (pair / 2, pair % 2);
        (
            state,
            steps,
            if state + 1 == states { 1.0 } else { 2.0 },
            vec![((states - 1).min(state + steps), 1.0)],
        )
    }));
    let solution = solve(&mdp, Objective::Average, states + 20);
    assert_values(&solution, &vec![1.0; states], 0.0);
    assert!((solution.relative_values()[0] - (states - 1) as f64).abs() < 1e-4);
}
