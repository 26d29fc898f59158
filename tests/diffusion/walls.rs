use std::f64::consts::{FRAC_2_PI, SQRT_2};

use approx::assert_relative_eq;
use quantized_mdp::Outcome;
use quantized_mdp::prelude::*;

use crate::{assert_mean, idle, scheme};

const FAR: f64 = f64::INFINITY;

#[test]
fn full_truncation_carries_the_inner_state() {
    let kernel = scheme(|x| 2.0 * (0.05 - x), |x| 0.6 * x.sqrt(), 0.25).truncated(0.0, FAR).unwrap();
    let mut inner = 0.04;
    for (normal, expected) in [(-2.0, -0.075), (1.0, -0.05), (0.0, -0.025)] {
        inner = kernel.step_with_normals(&inner, &(), &[normal]).unwrap();
        assert_relative_eq!(inner, expected, max_relative = 1e-12);
        assert_eq!(kernel.confine(&inner), 0.0);
    }
}

#[test]
fn a_square_root_diffusion_that_reaches_zero_keeps_its_mean() {
    let kernel = scheme(|x| 2.0 * (0.05 - x), |x| 0.6 * x.sqrt(), 0.01).truncated(0.0, FAR).unwrap();
    let ends = kernel.end_points(&0.04, idle, 1.0, 50_000, 1).unwrap();
    assert!(ends.contains(&0.0) && ends.iter().all(|&x| x >= 0.0));
    assert_mean(ends, 0.05 - 0.01 * (-2.0_f64).exp());
}

#[test]
fn reflected_brownian_motion_is_exact_at_any_step() {
    let half_line = scheme(|_| 0.0, |_| 1.0, 0.5).reflecting(1e4, FAR).unwrap();
    assert_mean(half_line.end_points(&1e4, idle, 1.0, 100_000, 1).unwrap(), 1e4 + FRAC_2_PI.sqrt());
    let interval = scheme(|_| 0.0, |_| 9.0, 1.0).reflecting(0.0, 1.0).unwrap();
    assert_mean(interval.end_points(&0.0, idle, 1.0, 100_000, 1).unwrap().iter().map(|x| x * x), 1.0 / 3.0);
}

#[test]
fn absorption_counts_touches_within_a_step() {
    let kernel = scheme(|_| 0.0, |_| 1.0, 0.5).absorbing(-FAR, 1.0, |_| 0.0).unwrap();
    let ends = kernel.end_points(&0.0, idle, 1.0, 100_000, 1).unwrap();
    // By the reflection principle, twice the chance of ending beyond the wall.
    assert_mean(ends.iter().map(|&x| f64::from(x == 1.0)), 0.317_310_507_9);
}

#[test]
fn an_exit_cost_is_discounted_to_the_moment_of_exit() {
    let kernel = scheme(|_| 0.0, |_| 1.0, 0.5).substeps(250).unwrap().reflecting(0.0, FAR).unwrap();
    let kernel = kernel.absorbing(-FAR, 1.0, |x| 5.0 * x).unwrap();
    let mdp = Problem::continuous_time(kernel, |_, ()| 1.0, vec![()], ContinuousObjective::DiscountRate(1.0));
    let simulation = MonteCarlo::new(mdp.unwrap()).paths(10_000).along_substeps();
    let cost = simulation.evaluate(&idle, &0.0).unwrap();
    assert!((cost.mean() - 1.0 - 4.0 / SQRT_2.cosh()).abs() < 4.0 * cost.std_error(), "{cost:?}");
    assert_eq!(simulation.evaluate(&idle, &3.0).unwrap().mean(), 5.0);
}

#[test]
fn coefficients_are_never_read_beyond_a_wall() {
    let inside = |x: [f64; 2], ()| {
        assert!(x.iter().all(|x| (0.0..=1.0).contains(x)), "read at {x:?}");
        [1.0, -1.0]
    };
    let kernel = EulerMaruyama::new(Diffusion::new(inside, inside), 0.3).unwrap().substeps(2).unwrap();
    let kernel =
        kernel.truncated([0.0, -FAR], [FAR, 1.0]).unwrap().reflecting([-FAR; 2], [1.0, FAR]).unwrap();
    let kernel = kernel.absorbing([-FAR, 0.0], [FAR; 2], |[_, y]| y + 2.0).unwrap();
    let mut rng = Stream::new(1);
    for _ in 0..10_000 {
        let start = [rng.normal(), 1.0 + rng.normal()];
        let Outcome { next, exit_cost, .. } = kernel.advance(&start, &(), &mut rng).unwrap();
        inside(next, ());
        assert_eq!(exit_cost, (next[1] == 0.0).then_some(2.0));
        kernel.path(&start, |x| _ = inside(x, ()), 3.0, &mut rng).unwrap();
    }
}

#[test]
fn impossible_walls_are_errors() {
    let kernel = || scheme(|_| 0.0, |_| 1.0, 0.1);
    for (low, high) in [(1.0, 1.0), (2.0, 1.0), (f64::NAN, 1.0), (FAR, FAR), (0.0, -FAR)] {
        assert!(kernel().reflecting(low, high).is_err());
    }
    let floored = || kernel().absorbing(0.0, FAR, |_| 0.0).unwrap();
    assert!(floored().truncated(-1.0, FAR).is_err() && floored().truncated(-FAR, -1.0).is_err());
    assert!(floored().absorbing(-FAR, 1.0, |_| 1.0).is_err());
}
