//! Q-learning with linear features.

use quantized_mdp::prelude::*;
use quantized_mdp::{CoupledQLearning, Error};

use crate::problems::*;

#[test]
fn features_that_span_the_values_find_them_at_any_scale() {
    // The action is the next state, so V(x) = x + β·(−1)/(1 − β): the minimum matters, and a maximum would not do.
    let mdp = on_a_line(|_, u, _| u, |x, _| x, &[-1.0, 1.0], Objective::Discounted(0.5));
    for scale in [1e-9, 1.0, 1e9] {
        let features =
            move |x: f64, u: f64, out: &mut [f64]| out.copy_from_slice(&[scale, scale * x, scale * u]);
        let mut learner = LinearQLearning::new(3, features, mdp.actions(), mdp.objective()).unwrap();
        Explorer::new(&mdp, 0.0).run(&mut learner, 50_000).unwrap();
        assert!((learner.value(&0.25).unwrap() + 0.75).abs() < 1e-6);
        assert_eq!(learner.action(&0.25), Ok(-1.0));
        assert_eq!(learner.feasible(|_, u| u > 0.0).action(&0.25), Ok(1.0));
    }
}

#[test]
fn the_default_rule_reaches_its_fixed_point_in_any_basis() {
    // Least-squares policy iteration gives the value 6.68 at 0 for the span of 1, x², xu and u².
    let next = |x: f64, u: f64, rng: &mut Stream| 0.7 * x + u + 0.5 * rng.normal();
    let mdp = on_a_line(next, |x, u| x * x + u * u, &[-0.5, 0.0, 0.5], Objective::Discounted(0.95));
    for (scale, shift, copy) in [(1.0, 0.0, 0.0), (1e-6, 0.0, 1.0), (1e6, 100.0, 0.0)] {
        let features = move |x: f64, u: f64, out: &mut [f64]| {
            out.copy_from_slice(&[1.0, scale * (x * x + shift), x * u + shift, u * u / scale, copy * x * u]);
        };
        let mut learner = LinearQLearning::new(5, features, mdp.actions(), mdp.objective()).unwrap();
        Explorer::new(&mdp, 0.0).run(&mut learner, 2_000_000).unwrap();
        let value = learner.value(&0.0).unwrap();
        assert!((value - 6.68).abs() < 0.1, "{scale}, {shift}: {value}");
    }
}

#[test]
fn the_plain_rule_step_by_step() {
    let features = |x: f64, _: (), out: &mut [f64]| out.copy_from_slice(&[1.0, x]);
    let learner = LinearQLearning::new(2, features, &[()], Objective::Discounted(0.5)).unwrap();
    let mut learner = learner.with_step_size(StepSize::Constant(0.5)).unwrap();
    // The largest ‖φ‖² is 2 throughout, and the errors are 4 and 1 + ½·2 − 1.
    learner.observe(&Transition { state: 1.0, action: 0, cost: 4.0, next: Some(0.0) }).unwrap();
    assert_eq!(learner.weights(), [1.0, 1.0]);
    learner.observe(&Transition { state: 0.0, action: 0, cost: 1.0, next: Some(1.0) }).unwrap();
    assert_eq!(learner.weights(), [1.25, 1.0]);
}

#[test]
fn divergence_is_an_error() {
    // Both states lead to the second at no cost. The mean update is (3β − 5/2)·θ.
    let learn = |discount: f64| {
        let features = |x: f64, _: (), out: &mut [f64]| out[0] = x;
        let learner = LinearQLearning::new(1, features, &[()], Objective::Discounted(discount)).unwrap();
        let mut learner = learner.with_weights(&[1.0]).unwrap();
        let log = [1.0, 2.0].map(|state| Transition { state, action: 0, cost: 0.0, next: Some(2.0) });
        (0..50_000).try_for_each(|_| learner.observe_all(&log)).map(|()| learner.weights()[0])
    };
    assert!(learn(0.7).unwrap().abs() < 1e-4);
    assert!(matches!(learn(0.99), Err(Error::Diverged { .. })));
}

#[test]
fn the_coupled_rule_solves_the_problem_with_a_smaller_discount() {
    let kernel = Simulator::new(|x: usize, _: (), _: &mut Stream| 1 - x);
    let mdp = Problem::new(kernel, |_: usize, _: ()| 100.0, [()], Objective::Discounted(0.9)).unwrap();
    let indicator = |x: usize, _: (), out: &mut [f64]| out[x] = 1.0;
    let mut learner =
        CoupledQLearning::new(LinearQLearning::new(2, indicator, &[()], mdp.objective()).unwrap());
    Explorer::new(&mdp, 0)
        .independent_states(|rng| usize::from(rng.uniform() < 0.5))
        .run(&mut learner, 200_000)
        .unwrap();
    assert!((learner.linear().value(&0).unwrap() - 100.0 / (1.0 - 0.9 / 2.0)).abs() < 1.0);
}
