//! The storages that a planner builds agree with the same rows given one by one.

use quantized_mdp::prelude::*;

use crate::models::{Row, assert_values, model, solutions};
use crate::properties::dense_optimum;

/// A pendulum in factored form, and as per-axis products.
fn pendulums(cells: [usize; 2]) -> [FiniteMdp; 2] {
    let step =
        |[angle, speed]: [f64; 2], u: f64| [angle + 0.3 * speed, 0.9 * speed + 0.3 * (u - angle.sin())];
    let cost = |[angle, speed]: [f64; 2], u: f64| angle * angle + speed * speed + 0.5 * u * u;
    let kernel = AdditiveNoise::gaussian(step, [0.3, 0.5]).unwrap();
    let problem = Problem::new(kernel, cost, linspace(-1.0, 1.0, 3), Objective::Discounted(0.0)).unwrap();
    let grid = UniformQuantizer::new([-3.0; 2], [3.0; 2], cells).unwrap();
    let planners = [Planner::new(&problem), Planner::new(&problem).weighting(Weighting::Point)];
    planners.map(|planner| planner.solve(&grid).unwrap().finite_model().clone())
}

fn rows_of(mdp: &FiniteMdp) -> Vec<Row> {
    let pairs = (0..mdp.state_count()).flat_map(|state| (0..3).map(move |action| (state, action)));
    pairs.map(|(s, a)| (s, a, mdp.cost(s, a).unwrap(), mdp.row(s, a).unwrap())).collect()
}

#[test]
fn every_method_on_every_storage_is_within_its_bound() {
    for mdp in pendulums([11, 13]) {
        let rows = rows_of(&mdp);
        for discount in [0.9, 0.9999] {
            let exact = dense_optimum(&rows, vec![0; mdp.state_count()], discount);
            for solution in solutions(&mdp, Objective::Discounted(discount)) {
                assert_values(&solution, &exact, 1e-14 / (1.0 - discount).powi(2));
            }
        }
    }
}

#[test]
fn large_models_agree_with_their_rows() {
    let solver = Solver::new();
    for mdp in pendulums([36, 30]) {
        let copy = model(rows_of(&mdp));
        for objective in [Objective::Discounted(0.99), Objective::Average, Objective::horizon(9)] {
            let reference = solver.solve(&copy, objective).unwrap();
            assert_values(
                &solver.solve(&mdp, objective).unwrap(),
                reference.values(),
                reference.error_bound(),
            );
        }
        let (policy, start) =
            (vec![1; mdp.state_count()], vec![1.0 / mdp.state_count() as f64; mdp.state_count()]);
        let [found, reference] =
            [&mdp, &copy].map(|mdp| solver.occupation(mdp, &policy, &start, 0.9).unwrap());
        assert!(found.iter().zip(reference).map(|(a, b)| (a - b).abs()).sum::<f64>() <= 2e-8);
    }
}
