//! Q-learning with linear features.

use quantized_mdp::prelude::*;
use quantized_mdp::{CoupledQLearning, Error};

#[test]
fn features_that_span_the_values_find_them_at_any_scale() {
    // The action is the next state, so V(x) = x + β·(−1)/(1 − β): the minimum matters, and a maximum would not do.
    let kernel = Simulator::new(|_: f64, u: f64, _: &mut Stream| u);
    let mdp = Problem::new(kernel, |x: f64, _: f64| x, [-1.0, 1.0], Objective::Discounted(0.5)).unwrap();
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
