use std::ops::ControlFlow;

use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::{assert_covers, assert_refused, idle, orbit, regulator};

/// The regulator's discounted cost from 1 under u = −gain·x.
fn feedback_cost(gain: f64, discount: f64) -> f64 {
    let curvature = (1.0 + 0.5 * gain * gain) / (1.0 - discount * (0.9 - gain).powi(2));
    curvature / (1.0 - discount)
}

#[test]
fn discounted_and_average_costs_match_riccati() {
    let mdp = regulator(Objective::Discounted(0.95));
    let cost = MonteCarlo::new(&mdp).paths(20_000).evaluate(&|x: f64| -0.638_843_640_6 * x, &1.0).unwrap();
    assert_covers(cost, 25.749_592_77, 0.05);
    let mdp = regulator(Objective::Average);
    let cost = MonteCarlo::new(&mdp).evaluate(&|x: f64| -0.648_883_594_7 * x, &100.0).unwrap();
    assert_covers(cost, 1.291_997_618, 0.004);
}

#[test]
fn the_standard_error_is_honest() {
    let mdp = regulator(Objective::Discounted(0.5));
    let squared_score = |seed| {
        let cost = MonteCarlo::new(&mdp).paths(400).seed(seed).evaluate(&|x: f64| -0.5 * x, &1.0).unwrap();
        ((cost.mean() - feedback_cost(0.5, 0.5)) / cost.std_error()).powi(2)
    };
    let mean_square = (0..500).map(squared_score).sum::<f64>() / 500.0;
    assert!((mean_square - 1.0).abs() < 0.25, "{mean_square}");
}

#[test]
fn the_tail_is_not_cut_off() {
    for (growth, discount) in [(1.0, 0.9), (1.0, 0.0), (1.0, 1e-9), (0.5, 0.999)] {
        let mdp = orbit(move |x| growth * x, Objective::Discounted(discount));
        let exact = 1.0 / (1.0 - growth * discount);
        assert_covers(MonteCarlo::new(&mdp).evaluate(&idle, &1.0).unwrap(), exact, 3e-4 * exact);
    }
    // Here half of the cost is paid after βᵗ has fallen to 10⁻³.
    let growing = orbit(|x| 1.1 * x, Objective::Discounted(0.9));
    assert_covers(MonteCarlo::new(&growing).evaluate(&idle, &1.0).unwrap(), 100.0, 0.5);
}

#[test]
fn costs_may_have_any_scale() {
    let simulate = |start: f64| {
        let cost = MonteCarlo::new(orbit(|x| x, Objective::Discounted(0.9))).evaluate(&idle, &start).unwrap();
        [cost.mean() / start, cost.std_error() / start]
    };
    for scale in [1e-200, 1e200] {
        approx::assert_relative_eq!(simulate(scale)[..], simulate(1.0), max_relative = 1e-9);
    }
}

#[test]
fn a_horizon_pays_its_terminal_cost() {
    let mdp = orbit(|x| x + 1.0, Objective::FiniteHorizon { stages: 3, discount: 0.5 })
        .with_terminal_cost(|x| 8.0 * x);
    assert_covers(MonteCarlo::new(&mdp).evaluate(&idle, &1.0).unwrap(), 1.0 + 1.0 + 0.75 + 4.0, 0.0);
    let path = MonteCarlo::new(&mdp).trajectory(&idle, &1.0, usize::MAX).unwrap();
    assert_eq!(
        (path.states, path.costs, path.ended),
        (vec![1.0, 2.0, 3.0, 4.0], vec![1.0, 2.0, 19.0], false)
    );
}

#[test]
fn terminal_states_end_a_path_even_at_its_start() {
    let mdp = orbit(|x| x + 1.0, Objective::Discounted(0.5)).terminal_states(|x| (x >= 3.0).then_some(-8.0));
    let simulation = MonteCarlo::new(&mdp);
    assert_covers(simulation.evaluate(&idle, &1.0).unwrap(), 1.0 + 1.0 - 2.0, 0.0);
    assert_covers(simulation.evaluate(&idle, &3.0).unwrap(), -8.0, 0.0);
    let path = simulation.trajectory(&idle, &1.0, 10).unwrap();
    assert_eq!((path.states, path.costs, path.ended), (vec![1.0, 2.0], vec![1.0, -2.0], true));
}

#[test]
fn a_slow_transient_lengthens_the_burn_in() {
    let kernel = AdditiveNoise::gaussian(|x: f64, (): ()| 0.998 * x, 0.1).unwrap();
    let mdp = Problem::new(kernel, |x: f64, (): ()| x * x, vec![()], Objective::Average).unwrap();
    assert_covers(MonteCarlo::new(&mdp).evaluate(&idle, &30.0).unwrap(), 0.01 / (1.0 - 0.998 * 0.998), 0.06);
}

#[test]
fn averages_settle_without_noise_or_say_that_they_do_not() {
    let average = |next: fn(f64) -> f64| {
        MonteCarlo::new(orbit(next, Objective::Average)).paths(100).evaluate(&idle, &0.0)
    };
    assert_covers(average(|x| (x + 1.0) % 7.0).unwrap(), 3.0, 1e-3);
    assert_covers(average(|x| 0.9 * x + 1.0).unwrap(), 10.0, 1e-9);
    assert!(matches!(average(|x| x + 1.0), Err(Error::TargetMissed { .. })));
}

#[test]
fn pairing_resolves_a_small_difference() {
    let mdp = regulator(Objective::Discounted(0.95));
    let pair = MonteCarlo::new(&mdp).compare(&|x: f64| -0.6 * x, &|x: f64| -0.64 * x, &1.0).unwrap();
    assert_covers(pair.first, feedback_cost(0.6, 0.95), 0.3);
    let exact = feedback_cost(0.6, 0.95) - feedback_cost(0.64, 0.95);
    assert_covers(pair.difference, exact, pair.first.std_error() / 10.0);
}

#[test]
fn a_random_policy_is_uniform_over_the_feasible_actions() {
    let kernel = AdditiveNoise::gaussian(|x: f64, _: f64| x, 0.0).unwrap();
    let mdp = Problem::new(kernel, |_: f64, u: f64| u * u, linspace(0.0, 9.0, 10), Objective::horizon(1));
    let simulation = MonteCarlo::new(mdp.unwrap().feasible(|x, u| u <= x)).paths(100_000);
    assert_covers(simulation.evaluate(&RandomPolicy::new(), &3.0).unwrap(), 3.5, 0.02);
    assert!(matches!(simulation.evaluate(&RandomPolicy::new(), &-1.0), Err(Error::NoFeasibleAction { .. })));
    assert!(matches!(simulation.evaluate(&|_: f64| 4.0, &3.0), Err(Error::InfeasibleAction { .. })));
}

#[test]
fn threads_do_not_change_the_bits() {
    let mdp = regulator(Objective::Discounted(0.9));
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| MonteCarlo::new(&mdp).seed(3).evaluate(&RandomPolicy::new(), &1.0).unwrap())
    };
    assert_eq!([run(2), run(5)], [run(1); 2]);
}

#[test]
fn an_observer_can_stop_at_an_accuracy() {
    let enough = |progress: &Progress| match progress.error {
        Some(error) if error < 0.05 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let simulation = MonteCarlo::new(regulator(Objective::Discounted(0.9))).paths(1 << 30).observer(enough);
    let cost = simulation.evaluate(&|x: f64| -0.5 * x, &1.0).unwrap();
    assert!(cost.was_stopped() && cost.paths() < 100_000);
    assert_covers(cost, feedback_cost(0.5, 0.9), 0.05);
}

#[test]
fn bad_input_is_an_error() {
    let mdp = orbit(|x| x, Objective::Discounted(0.9));
    for (paths, cause) in [(0, "paths is 0"), (1, "paths is 1"), (usize::MAX, "list of paths needs")] {
        assert_refused(MonteCarlo::new(&mdp).paths(paths).evaluate(&idle, &1.0), cause);
    }
    for (stages, cause) in [(0, "burn-in is 0"), (usize::MAX, "burn-in needs")] {
        assert_refused(MonteCarlo::new(&mdp).burn_in(stages).evaluate(&idle, &1.0), cause);
    }
    assert_refused(MonteCarlo::new(&mdp).max_stages(0).evaluate(&idle, &1.0), "most stages of a path is 0");
    assert!(matches!(MonteCarlo::new(&mdp).evaluate(&idle, &f64::NAN), Err(Error::InvalidModel { .. })));
    assert!(matches!(MonteCarlo::new(&mdp).evaluate(&idle, &1e308), Err(Error::Overflow { .. })));
    assert!(matches!(MonteCarlo::new(&mdp).trajectory(&idle, &1.0, usize::MAX), Err(Error::TooLarge { .. })));
    let endless = MonteCarlo::new(orbit(|x| x, Objective::Discounted(1.0 - 1e-15))).paths(2);
    assert!(matches!(endless.evaluate(&idle, &1.0), Err(Error::TooLarge { .. })));
}
