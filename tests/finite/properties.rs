//! Seeded random models, against dense linear algebra.

use nalgebra::{DMatrix, DVector};
use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;
use quantized_mdp::Error;
use quantized_mdp::prelude::*;
use rand::RngExt;

use crate::models::{METHODS, Row, assert_values, generator, model, shuffled, solutions};

/// Rows in no order: single successors, scattered ones, short runs or long runs. Actions go missing.
pub fn random_rows(seed: u64, can_end: bool) -> Vec<Row> {
    let mut rng = generator(seed);
    let states = if seed.is_multiple_of(16) { 130 } else { rng.random_range(1..30) };
    let (widest, stride) = [(1, 1), (3, 7), (8, 1), (states, 1)][rng.random_range(0..4)];
    let mut rows = Vec::new();
    for pair in shuffled(4 * states, seed) {
        let (state, action) = (pair / 4, pair % 4);
        if action == state % 4 || rng.random_bool(0.6) {
            let first = rng.random_range(0..states) / rng.random_range(1..4);
            let weights: Vec<f64> =
                (0..rng.random_range(1..=widest)).map(|_| rng.random_range(0.1..1.0)).collect();
            let total = weights.iter().sum::<f64>() * if can_end && rng.random_bool(0.2) { 1.5 } else { 1.0 };
            let entry = |(k, weight): (usize, &f64)| ((first + k * stride) % states, weight / total);
            rows.push((
                state,
                action,
                rng.random_range(-1.0..3.0),
                weights.iter().enumerate().map(entry).collect(),
            ));
        }
    }
    rows
}

fn look_ahead((_, _, cost, successors): &Row, values: &[f64], discount: f64) -> f64 {
    cost + discount * successors.iter().map(|&(next, probability)| probability * values[next]).sum::<f64>()
}

fn dense_sweep(rows: &[Row], values: &[f64], discount: f64) -> Vec<f64> {
    let mut next = vec![f64::INFINITY; values.len()];
    rows.iter().for_each(|row| next[row.0] = next[row.0].min(look_ahead(row, values, discount)));
    next
}

/// `(I − βP)⁻¹` and the costs of a policy.
fn resolvent(rows: &[Row], policy: &[usize], discount: f64) -> (DMatrix<f64>, DVector<f64>) {
    let (mut matrix, mut costs) =
        (DMatrix::identity(policy.len(), policy.len()), DVector::zeros(policy.len()));
    for (state, _, cost, successors) in rows.iter().filter(|row| policy[row.0] == row.1) {
        costs[*state] = *cost;
        successors.iter().for_each(|&(next, probability)| matrix[(*state, next)] -= discount * probability);
    }
    (matrix.lu().try_inverse().unwrap(), costs)
}

fn dense_value(rows: &[Row], policy: &[usize], discount: f64) -> Vec<f64> {
    let (inverse, costs) = resolvent(rows, policy, discount);
    (inverse * costs).as_slice().to_vec()
}

fn first_policy(mdp: &FiniteMdp) -> Vec<usize> {
    (0..mdp.state_count()).map(|state| state % 4).collect()
}

/// Howard's policy iteration.
pub fn dense_optimum(rows: &[Row], mut policy: Vec<usize>, discount: f64) -> Vec<f64> {
    loop {
        let (values, previous) = (dense_value(rows, &policy, discount), policy.clone());
        for row in rows {
            if look_ahead(row, &values, discount) < values[row.0] - 1e-12 * (1.0 + values[row.0].abs()) {
                policy[row.0] = row.1;
            }
        }
        if policy == previous {
            return values;
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn every_method_is_within_its_bound(seed in any::<u64>(), can_end in any::<bool>(), choice in 0..4_usize) {
        let (rows, discount) = (random_rows(seed, can_end), [0.0, 0.5, 0.95, 0.999][choice]);
        let (mdp, objective) = (model(rows.clone()), Objective::Discounted(discount));
        let exact = dense_optimum(&rows, first_policy(&mdp), discount);
        let slack = 1e-14 / (1.0 - discount).powi(2);
        let cramped = Solver::new().memory_limit(80 * exact.len() as u64).method(Method::PolicyIteration);
        let guess: Vec<_> = (0..exact.len()).map(|state| 1e6 * (state as f64).sin()).collect();
        let others = [cramped.solve(&mdp, objective).unwrap(), Solver::new().solve_from(&mdp, objective, &guess).unwrap()];
        solutions(&mdp, objective).iter().chain(&others).for_each(|found| assert_values(found, &exact, slack));

        for method in METHODS {
            let rough = Solver::new().method(method).tolerance(0.1).solve(&mdp, objective).unwrap();
            let followed = dense_value(&rows, rough.policy(), discount);
            for ((found, followed), exact) in rough.values().iter().zip(followed).zip(&exact) {
                assert!((found - exact).abs() <= rough.error_bound() + slack);
                assert!(followed - exact <= 2.0 * rough.error_bound() + slack);
            }
        }
    }

    #[test]
    fn average_cost_is_the_limit_of_discounting(seed in any::<u64>()) {
        let rows = random_rows(seed, false);
        let (mdp, leak) = (model(rows.clone()), 1e-7);
        let gains: Vec<_> = dense_optimum(&rows, first_policy(&mdp), 1.0 - leak).iter().map(|value| leak * value).collect();
        let cramped = Solver::new().memory_limit(80 * gains.len() as u64).method(Method::PolicyIteration);
        for solver in METHODS.map(|method| Solver::new().method(method)).into_iter().chain([cramped]) {
            match solver.clone().max_sweeps(1_000_000).solve(&mdp, Objective::Average) {
                Ok(solution) => {
                    let bias = solution.relative_values();
                    assert_values(&solution, &gains, leak * bias.iter().fold(1.0, |most, bias| bias.max(most)) + 1e-7);
                    for (next, bias) in dense_sweep(&rows, bias, 1.0).iter().zip(bias) {
                        assert!((next - bias - solution.values()[0]).abs() <= solution.error_bound() + 1e-13);
                    }
                }
                Err(Error::UnequalAverageCosts { low_state, low, high_state, high }) => {
                    assert!(gains[low_state] <= low + 1e-4 && low < high && high <= gains[high_state] + 1e-4);
                }
                Err(error) => panic!("{solver:?}: {error}"),
            }
        }
    }

    #[test]
    fn a_finite_horizon_is_backward_induction(seed in any::<u64>(), can_end in any::<bool>(), discount in 0.0..=1.0) {
        let rows = random_rows(seed, can_end);
        let mdp = model(rows.clone());
        let mut values: Vec<_> = (0..mdp.state_count()).map(|state| 5.0 * (state as f64).cos()).collect();
        let objective = Objective::FiniteHorizon { stages: 12, discount };
        let solution = Solver::new().solve_with_terminal_cost(&mdp, objective, &values).unwrap();
        assert_eq!(solution.values_at(12), Some(&values[..]));
        assert_eq!((solution.values_at(13), solution.policy_at(12)), (None, None));
        for stage in (0..12).rev() {
            let table = mdp.action_values(&values, discount).unwrap();
            values = dense_sweep(&rows, &values, discount);
            for (state, &action) in solution.policy_at(stage).unwrap().iter().enumerate() {
                assert!((solution.values_at(stage).unwrap()[state] - values[state]).abs() < 1e-12);
                assert!((table[state * mdp.action_count() + action] - values[state]).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn a_policy_has_the_dense_value_and_occupation(seed in any::<u64>(), can_end in any::<bool>()) {
        let rows = random_rows(seed, can_end);
        let (mdp, discount) = (model(rows.clone()), 0.99);
        let (policy, states) = (first_policy(&mdp), mdp.state_count());
        let start = DVector::from_fn(states, |state, _| f64::from(state == 0));
        let shares = |discount: f64| (1.0 - discount) * resolvent(&rows, &policy, discount).0.transpose() * &start;
        for solver in [Solver::new(), Solver::new().memory_limit(80 * states as u64)] {
            let value = solver.evaluate(&mdp, &policy, Objective::Discounted(discount)).unwrap();
            assert_values(&value, &dense_value(&rows, &policy, discount), 1e-10);
            let found = solver.occupation(&mdp, &policy, start.as_slice(), discount).unwrap();
            assert!((DVector::from_vec(found) - shares(discount)).lp_norm(1) <= 1e-8);
            let found = solver.stationary_distribution(&mdp, &policy, start.as_slice()).unwrap();
            assert!((DVector::from_vec(found) - shares(1.0 - 1e-10)).lp_norm(1) <= 1e-4);
        }
    }

    #[test]
    fn rescaling_the_costs_rescales_the_answer(seed in any::<u64>(), can_end in any::<bool>()) {
        let (rows, objective) = (random_rows(seed, can_end), Objective::Discounted(0.98));
        let reference = Solver::new().solve(&model(rows.clone()), objective).unwrap();
        for factor in [1e-250, 1e-12, 1e12, 1e250] {
            let scaled = model(rows.iter().map(|row| (row.0, row.1, factor * row.2, row.3.clone())));
            let values: Vec<_> = reference.values().iter().map(|value| factor * value).collect();
            for solution in solutions(&scaled, objective) {
                assert_values(&solution, &values, factor * reference.error_bound());
            }
        }
    }
}

#[test]
fn the_thread_count_changes_no_bit() {
    let mut rng = generator(3);
    let mdp = model((0..80_000).map(|pair| {
        (pair / 2, pair % 2, rng.random(), (0..4).map(|_| (rng.random_range(0..40_000), 0.25)).collect())
    }));
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Solver::new().solve(&mdp, Objective::Discounted(0.99)).unwrap())
    });
    assert!(one == three);
    let (next, _) = mdp.sweep(one.values(), 0.99).unwrap();
    assert!(
        next.iter().zip(one.values()).all(|(next, value)| (next - value).abs() <= 2.0 * one.error_bound())
    );
}
