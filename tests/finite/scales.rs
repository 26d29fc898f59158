//! A huge value at one state costs the others no accuracy.

use quantized_mdp::prelude::*;

use crate::models::{METHODS, Row, model};
use crate::properties::random_rows;

/// 400 well-mixed states.
fn ordinary_rows(unit: f64) -> Vec<Row> {
    let row = |(s, a): (usize, usize)| {
        let next = [(s * 7 + 3 * a + 1, 0.5), (s * 13 + 101 * a + 5, 0.3), (s * 31 + 57 * a + 11, 0.2)];
        (s, a, unit * ((s * 37 + a * 11) % 17) as f64 / 17.0, next.map(|(t, p)| (t % 400, p)).to_vec())
    };
    (0..800).map(|pair| row((pair / 2, pair % 2))).collect()
}

/// Adds `count` states that cost `cost` and lead to state 0. A free action leads to them, unless they are rewards.
fn with_outliers(rows: &[Row], count: usize, cost: f64) -> FiniteMdp {
    let states = rows.iter().map(|row| row.0 + 1).max().unwrap();
    let ways_in = (0..states).filter(|_| cost > 0.0).map(|s| (s, 9, 0.0, vec![(states + s % count, 1.0)]));
    let outliers = (states..states + count).map(|s| (s, 0, cost, vec![(0, 1.0)]));
    model(rows.iter().cloned().chain(ways_in).chain(outliers))
}

#[test]
fn one_huge_penalty() {
    for (unit, method) in [1.0, 1e-100, 1e9, 1e100].into_iter().zip(METHODS) {
        for penalty in [1e6, 1e12, 1e150] {
            let mdp = with_outliers(&ordinary_rows(unit), 1, unit * penalty);
            let solution = Solver::new().method(method).solve(&mdp, Objective::Discounted(0.95)).unwrap();
            assert!((solution.values()[0] / unit - 4.700_766_145).abs() < 5e-8, "{penalty:e}, {method:?}");
            assert!(solution.error_bounds()[0] / unit < 2e-7);
        }
    }
}

/// Asserts that outliers change neither the values of the other states nor, but for ties, their actions.
fn assert_unspoiled(rows: &[Row], objective: Objective, case: &str) {
    let (solver, plain) = (Solver::new(), model(rows.to_vec()));
    let Ok(reference) = solver.solve(&plain, objective) else { return };
    let size = reference.values().iter().fold(1.0, |most, value| value.abs().max(most));
    for (count, cost) in [(1, 1e12), (1, -1e12), (1000, 1e15), (1000, -1e30)] {
        let case = format!("{case}, {objective:?}, {count} of {cost:e}");
        let result = solver.solve(&with_outliers(rows, count, cost), objective);
        let solution = result.unwrap_or_else(|error| panic!("{case}: {error}"));
        for (state, exact) in reference.values().iter().enumerate() {
            let (found, bound) = (solution.values()[state], solution.error_bounds()[state]);
            assert!(bound <= 1e-7 * size, "{case}: a bound of {bound:e}");
            assert!((found - exact).abs() <= bound + reference.error_bound(), "{case}: {found} for {exact}");
        }
        if objective.stages().is_none() {
            let policy = &solution.policy()[..plain.state_count()];
            let followed = solver.evaluate(&plain, policy, objective).unwrap();
            assert!(
                followed.values().iter().zip(reference.values()).all(|(a, b)| a - b <= 3e-7 * size),
                "{case}"
            );
        }
    }
}

#[test]
fn outliers_spoil_no_objective() {
    let objectives = [Objective::Discounted(0.95), Objective::Discounted(0.999_999), Objective::Average];
    for objective in objectives {
        assert_unspoiled(&ordinary_rows(1.0), objective, "the mixed model");
        for seed in 0..60 {
            let can_end = seed % 2 == 0 && objective != Objective::Average;
            assert_unspoiled(&random_rows(seed, can_end), objective, &format!("seed {seed}"));
        }
    }
}

#[test]
fn a_finite_horizon_has_a_bound_for_each_state() {
    // State 0 pays `cost` at each stage, since the way out is ruinous.
    for (cost, other) in [(0.1, 0.0), (0.1, -1e20), (-0.1, 0.0)] {
        let rows = [(0, 0, cost, vec![(0, 1.0)]), (0, 1, 0.0, vec![(1, 1.0)]), (1, 0, 1e20, vec![(1, 1.0)])];
        let mdp = model(rows.into_iter().chain([(2, 0, other, vec![(0, 1.0)])]));
        let solution =
            Solver::new().solve_with_terminal_cost(&mdp, Objective::horizon(30), &[0.0, 1e20, 0.0]).unwrap();
        let bound = solution.error_bounds()[0];
        assert!((solution.values()[0] - 30.0 * cost).abs() <= bound && bound < 1e-12, "{bound:e}");
    }
}

#[test]
fn a_distant_reward_is_walked_to() {
    // From the far end it is worth 0.9⁹⁹⁹, or 2e-46. The first action walks away.
    let step = |s: usize, a: usize| if a == 0 { 999.min(s + 1) } else { s - 1 };
    let walks = (2..2000).map(|pair| (pair / 2, pair % 2, 0.0, vec![(step(pair / 2, pair % 2), 1.0)]));
    let mdp = model(walks.chain([(0, 1, -1.0, vec![])]));
    let solution = Solver::new().solve(&mdp, Objective::Discounted(0.9)).unwrap();
    assert_eq!(solution.policy(), [1; 1000]);
    assert!((0..).zip(solution.values()).all(|(s, value)| (value / 0.9_f64.powi(s) + 1.0).abs() < 1e-7));
}

#[test]
fn a_steep_utility_is_right_where_it_is_flat() {
    // Wealth never falls below 1, but the grid starts where the cost is 1e14.
    for unit in [1.0, 1e-20] {
        let returns = ScalarLaw::finite([(0.8, 0.3), (1.1, 0.4), (1.5, 0.3)]).unwrap();
        let step = |x: f64, eaten: f64, gain: f64| (1.0 + gain * x * (1.0 - eaten)).min(100.0);
        let cost = move |x: f64, eaten: f64| unit * (eaten * x).powi(-4) / 4.0;
        let (kernel, shares) = (ShockDriven::new(step, returns), linspace(0.02, 0.5, 25));
        let mdp = Problem::new(kernel, cost, shares, Objective::Discounted(0.95)).unwrap();
        let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(0.01, 100.0, 1000).unwrap()).unwrap();
        assert!((plan.value(&10.0).unwrap() / unit - 0.729).abs() < 0.004);
    }
}
