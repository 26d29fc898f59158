use std::f64::consts::{FRAC_2_PI, SQRT_2};

use approx::assert_relative_eq;
use quantized_mdp::Outcome;
use quantized_mdp::prelude::*;

use crate::{assert_mean, assert_refused, idle, scheme};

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
    for (low, high) in [(1.0, 1.0), (2.0, 1.0)] {
        assert_refused(kernel().reflecting(low, high), "above the lower one");
    }
    for (low, high) in [(f64::NAN, 1.0), (FAR, FAR), (0.0, -FAR)] {
        assert_refused(kernel().reflecting(low, high), "finite, or infinite outwards");
    }
    let floored = || kernel().absorbing(0.0, FAR, |_| 0.0).unwrap();
    assert_refused(floored().truncated(-1.0, FAR), "the only one on its side");
    assert_refused(floored().truncated(-FAR, -1.0), "above the lower one");
    assert_refused(floored().absorbing(-FAR, 1.0, |_| 1.0), "two exit costs");
}

/// A square-root diffusion with the long-run mean 0.04, at the position `wall + unit·x`. The unit may be negative.
fn square_root(wall: f64, unit: f64) -> EulerMaruyama<'static, impl Sde<State = f64, Action = ()>> {
    let drift = move |y: f64| 0.5 * (0.04 * unit - (y - wall));
    let kernel = scheme(drift, move |y| 0.6 * unit * ((y - wall) / unit).sqrt(), 0.01);
    if unit > 0.0 { kernel.truncated(wall, FAR) } else { kernel.truncated(-FAR, wall) }.unwrap()
}

const FRAMES: [(f64, f64); 3] = [(0.0, 1.0), (1e3, -1.0), (-2e-8, 1e-8)];

#[test]
fn a_truncated_step_has_the_moments_of_the_euler_step() {
    let mut rng = Stream::new(1);
    for (wall, unit) in FRAMES {
        for x in [1e-5, 2e-4, 3e-3, 0.03] {
            let (kernel, mean) = (square_root(wall, unit), x + 0.005 * (0.04 - x));
            let draw = |_| (kernel.sample(&(wall + unit * x), &(), &mut rng).unwrap() - wall) / unit;
            let draws: Vec<f64> = (0..200_000).map(draw).collect();
            assert!(draws.iter().all(|&next| next >= 0.0));
            assert_mean(draws.iter().map(|next| (next - mean).powi(2)), 0.0036 * x);
            assert_mean(draws, mean);
        }
    }
}

#[test]
fn truncation_keeps_the_long_run_mean() -> quantized_mdp::Result<()> {
    for (wall, unit) in FRAMES {
        let level = |y: f64, ()| (y - wall) / unit;
        let problem = |kernel| Problem::continuous_time(kernel, level, [()], ContinuousObjective::Average);
        let mut edges: Vec<f64> =
            linspace(0.0, 1.0, 301).iter().map(|s| wall + unit * 5.0 * s.powi(3)).collect();
        edges.sort_by(f64::total_cmp);
        let (grid, start) = (GridQuantizer::new([Axis::from_edges(edges)?])?, wall + unit * 0.04);
        let plan = Planner::new(problem(square_root(wall, unit))?).solve(&grid)?;
        assert_relative_eq!(plan.value(&start)?, 0.04, max_relative = 0.005);
        for substeps in [1, 3] {
            let mdp = problem(square_root(wall, unit).substeps(substeps)?)?;
            let cost = MonteCarlo::new(mdp).paths(2000).evaluate(&idle, &start)?;
            assert!(
                (cost.mean() - 0.04).abs() < 4.0 * cost.std_error() && cost.std_error() < 2e-3,
                "{cost:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_gene_frequency_between_two_truncating_walls_stays_a_martingale() {
    let kernel =
        scheme(|_| 0.0, |x| (x * (1.0 - x)).sqrt(), 1.0).substeps(20).unwrap().truncated(0.0, 1.0).unwrap();
    let mut rng = Stream::new(1);
    for start in [0.02, 0.9] {
        assert_mean((0..100_000).map(|_| kernel.sample(&start, &(), &mut rng).unwrap()), start);
    }
}

#[test]
fn noise_that_does_not_vanish_on_a_truncating_wall_is_clamped() {
    let (kernel, mut rng) = (scheme(|_| 0.0, |_| 1.0, 1.0).truncated(0.0, FAR).unwrap(), Stream::new(1));
    assert_mean((0..100_000).map(|_| kernel.sample(&0.0, &(), &mut rng).unwrap()), 0.5 * FRAC_2_PI.sqrt());
}
