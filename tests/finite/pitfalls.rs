//! Small models on which a stopping rule is easy to get wrong.

use std::ops::ControlFlow;

use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::models::{METHODS, assert_values, model, solutions};

fn pay_now_or_for_ever() -> FiniteMdp {
    model([(0, 0, 1.0, vec![(0, 1.0)]), (0, 1, 400.0, vec![(1, 1.0)]), (1, 0, 0.0, vec![(1, 1.0)])])
}

#[test]
fn a_constant_residual_is_added_up_not_dropped() {
    let mdp = model([(0, 1.0), (1, 3.0)].map(|(state, cost)| (state, 0, cost, vec![(0, 0.5), (1, 0.5)])));
    for solution in solutions(&mdp, Objective::Discounted(0.99)) {
        assert_values(&solution, &[199.0, 201.0], 1e-12);
    }
}

#[test]
fn running_out_of_sweeps_is_an_error() {
    let (mdp, objective) = (pay_now_or_for_ever(), Objective::Discounted(0.999));
    for solution in solutions(&mdp, objective) {
        assert_values(&solution, &[400.0, 0.0], 0.0);
        assert_eq!(solution.policy(), [1, 0]);
    }
    let capped = Solver::new().method(Method::ValueIteration).max_sweeps(250).solve(&mdp, objective);
    assert!(
        matches!(capped, Err(Error::NotConverged { sweeps: 250, remedy, .. }) if remedy.contains("max_sweeps")),
        "{capped:?}"
    );
}

#[test]
fn a_stopped_solve_keeps_a_true_bound() {
    let solver = Solver::new().method(Method::ValueIteration).observer(|progress| match progress.done {
        ..7 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    });
    let solution = solver.solve(&pay_now_or_for_ever(), Objective::Discounted(0.999)).unwrap();
    assert!(solution.was_stopped());
    assert_eq!(solution.sweeps(), 7);
    assert!((1.0..=solution.error_bound()).contains(&(solution.values()[0] - 400.0).abs()));
    let horizon = solver.solve(&pay_now_or_for_ever(), Objective::horizon(20));
    assert!(matches!(horizon, Err(Error::Stopped { .. })));
}

#[test]
fn overflow_is_an_error() {
    let mdp = model([(0, 0, 1e308, vec![(0, 1.0)])]);
    for method in METHODS {
        for objective in [Objective::Discounted(0.9), Objective::horizon(3)] {
            let result = Solver::new().method(method).solve(&mdp, objective);
            assert!(matches!(result, Err(Error::Overflow { .. })), "{result:?}");
        }
    }
}

#[test]
fn a_late_reward_is_waited_for() {
    let mdp = model([(0, 0, 0.0, vec![(1, 1.0)]), (1, 0, 0.0, vec![(2, 1.0)]), (2, 0, -5.0, vec![])]);
    for solution in solutions(&mdp, Objective::Discounted(0.8)) {
        assert_values(&solution, &[-3.2, -4.0, -5.0], 1e-15);
    }
    assert!(matches!(
        Solver::new().solve(&mdp, Objective::Average),
        Err(Error::Unsupported { case: "a process that can end", .. })
    ));
}

#[test]
fn states_need_not_have_every_action() {
    let mdp = model([(1, 0, 1.0, vec![(0, 1.0)]), (0, 1, 4.0, vec![(1, 1.0)])]);
    for solution in solutions(&mdp, Objective::Discounted(0.5)) {
        assert_values(&solution, &[6.0, 4.0], 0.0);
        assert_eq!(solution.policy(), [1, 0]);
    }
}

#[test]
fn rows_that_sum_to_one_but_for_rounding_are_accepted() {
    let mut rows = FiniteMdp::builder(100_000);
    rows.push(0, 0, 1.0, (0..100_000).map(|state| (state, 1e-5))).unwrap();
    rows.push(0, 1, 1.0, (0..3).map(|state| (state, 0.333_333_333_3))).unwrap();
    (1..100_000).for_each(|state| rows.push(state, 0, 1.0, (0..10).map(|next| (next, 0.1))).unwrap());
    let mdp = rows.build().unwrap();
    assert!((mdp.row(0, 1).unwrap()[0].1 - 1.0 / 3.0).abs() < 1e-16);
    let solution = Solver::new().solve(&mdp, Objective::Discounted(0.999_999)).unwrap();
    assert_values(&solution, &vec![1.0 / (1.0 - 0.999_999); 100_000], 1e-9);
}

#[test]
fn an_infinite_value_that_cannot_be_reached_does_no_harm() {
    let mdp = model([
        (0, 0, 0.0, vec![(0, 0.5), (1, 0.5)]),
        (1, 0, 0.0, vec![(0, 0.0), (1, 1.0)]),
        (2, 0, 0.0, vec![(1, 0.5), (2, 0.5)]),
        (3, 0, 0.0, vec![(1, 0.5), (3, 0.5)]),
    ]);
    let values = [f64::INFINITY, 2.0, 6.0, 4.0];
    assert_eq!(mdp.action_values(&values, 1.0).unwrap(), [f64::INFINITY, 2.0, 4.0, 3.0]);
    assert_eq!(mdp.action_values(&values, 0.0).unwrap(), [0.0; 4]);
}

#[test]
fn ties_go_to_the_first_action() {
    for cost in [0.0, 7.0] {
        let mdp = model((0..12).map(|pair| (pair / 3, pair % 3, cost, vec![(pair % 4, 1.0)])));
        for discount in [0.0, 0.9, 0.999_999] {
            for solution in solutions(&mdp, Objective::Discounted(discount)) {
                assert_values(&solution, &[cost / (1.0 - discount); 4], 1e-9);
                assert_eq!((solution.policy(), solution.sweeps()), (&[0; 4][..], 1));
            }
        }
        solutions(&mdp, Objective::Average).iter().for_each(|found| assert_values(found, &[cost; 4], 0.0));
    }
}

#[test]
fn a_tolerance_below_rounding_is_refused_at_once() {
    let solver = Solver::new().tolerance(1e-18);
    let result = solver.solve(&pay_now_or_for_ever(), Objective::Discounted(0.999));
    assert!(
        matches!(result, Err(Error::NotConverged { sweeps: ..20, remedy, .. }) if remedy.starts_with("rounding")),
        "{result:?}"
    );
}
