//! One test for each rule of the moment-matched model. Each tolerance is well under the error without its rule.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Cauchy, Continuous, ContinuousCDF, Exp, Normal, Poisson, Uniform};

use crate::problems::{self, COUPLED, Frame};
use crate::{Outcome, assert_close};

fn line(low: f64, high: f64, cells: usize) -> UniformQuantizer<f64> {
    Frame::OWN.line(low, high, cells)
}

/// Cells whose widths wander by a factor of about three.
fn uneven(low: f64, high: f64, cells: usize) -> Axis {
    let bend = |t: f64| t + 0.04 * (4.0 * std::f64::consts::PI * t).sin();
    Axis::from_edges(
        linspace(0.0, 1.0, cells + 1).into_iter().map(|t| low + (high - low) * bend(t)).collect::<Vec<_>>(),
    )
    .unwrap()
}

#[test]
fn faces_are_nodes_so_a_store_can_empty() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x - u, 0.0)?;
    let store = Problem::new(kernel, |_: f64, u: f64| -u, [0.0, 0.01], Objective::Discounted(0.99))?
        .feasible(|x, u| u <= x);
    assert_close(
        Planner::new(&store).solve(&line(0.0, 1.0, 100))?.value(&0.5)?,
        0.99_f64.powi(50) - 1.0,
        1e-7,
    );
    Ok(())
}

#[test]
fn moves_smaller_than_a_cell_are_not_rounded_away() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, _: ()| 0.995 * x, 0.0)?;
    let leak = Problem::new(kernel, |x: f64, _: ()| x, [()], Objective::Discounted(0.995))?;
    assert_close(
        Planner::new(&leak).solve(&line(0.0, 10.0, 21))?.value(&5.0)?,
        5.0 / (1.0 - 0.995 * 0.995),
        1e-6,
    );
    Ok(())
}

#[test]
fn a_face_with_no_usable_action_moves_inwards() -> Outcome {
    let plan = Planner::new(problems::growth(Frame::OWN)).solve(&line(0.0, 2.0, 25))?;
    assert_eq!(plan.state(0), 0.04);
    assert_close(plan.value(&1.0)?, 27.029_37, 2e-4);

    let kernel = AdditiveNoise::gaussian(|_: f64, _: ()| 1.0, 0.0)?;
    let singular = Problem::new(kernel, |x: f64, _: ()| 1.0 / x, [()], Objective::Discounted(0.5))?;
    assert_close(Planner::new(&singular).solve(&line(0.0, 2.0, 10))?.value(&0.5)?, 3.0, 1e-7);
    Ok(())
}

#[test]
fn the_finite_model_clamps_the_next_state_and_the_plan_does_not() -> Outcome {
    // x′ = W − 1, and max(0, W − 1) has the mean φ(1) − Φ(−1).
    let mean = Normal::standard().pdf(1.0) - Normal::standard().cdf(-1.0);
    let fixed = AdditiveNoise::gaussian(|_: f64, _: ()| -1.0, 1.0)?;
    let varying = AdditiveNoise::varying(|_: f64, _: ()| -1.0, |x: f64, _: ()| 1.0 + 1e-9 * x);
    for kernel in [&fixed as &dyn Kernel<State = f64, Action = ()>, &varying] {
        let plan = Planner::new(Problem::new(kernel, |x: f64, _: ()| x, [()], Objective::Average)?)
            .solve(&line(0.0, 6.0, 100))?;
        assert_close(plan.solution().gain().unwrap(), mean, 1.5e-3);
        assert_close(plan.value(&0.0)?, -1.0, 1e-4);
    }
    Ok(())
}

#[test]
fn a_reflecting_face_folds_the_noise() -> Outcome {
    // Reflected Brownian motion is uniform in the long run, whatever its step; here the noise is 30 cells.
    for grid in [Axis::uniform(0.0, 1.0, 100)?, Axis::uniform(-0.37, 1.2, 150)?, uneven(0.0, 1.0, 100)] {
        let kernel = EulerMaruyama::new(Diffusion::new(|_: f64, _: ()| 0.0, |_: f64, _: ()| 1.0), 0.09)?
            .reflecting(0.0, 1.0)?;
        let mdp =
            Problem::continuous_time(kernel, |x: f64, _: ()| x * x, [()], ContinuousObjective::Average)?;
        assert_close(Planner::new(&mdp).solve(&GridQuantizer::new([grid])?)?.value(&0.5)?, 1.0 / 3.0, 2e-4);
    }
    Ok(())
}

#[test]
fn spreading_adds_no_variance() -> Outcome {
    // x′ = x/2 + w has the long-run second moment (4/3)·Var w + (2·E w)². Splitting alone is 2% to 7% high.
    fn check(kernel: impl Kernel<State = f64, Action = ()>, (low, high): (f64, f64), answer: f64) {
        let mdp = Problem::new(kernel, |x: f64, _: ()| x * x, [()], Objective::Average).unwrap();
        for axis in [Axis::uniform(low, high, 25).unwrap(), uneven(low, high, 37)] {
            let plan = Planner::new(&mdp).solve(&GridQuantizer::new([axis]).unwrap()).unwrap();
            assert_close(plan.value(&0.0).unwrap(), answer, 1e-3);
        }
    }
    let (half, uniform) = (|x: f64, _: ()| 0.5 * x, Uniform::new(-1.0, 1.0)?);
    check(AdditiveNoise::iid(half, uniform), (-2.6, 2.6), 4.0 / 9.0);
    check(ShockDriven::new(|x: f64, _: (), w: f64| 0.5 * x + w, uniform), (-2.6, 2.6), 4.0 / 9.0);
    check(AdditiveNoise::gaussian(half, 1.0)?, (-7.0, 7.0), 4.0 / 3.0);
    check(AdditiveNoise::iid(|x: f64, _: ()| 0.5 * x - 1.0, Exp::new(1.0)?), (-3.0, 14.0), 4.0 / 3.0);
    check(
        ShockDriven::new(|x: f64, _: (), w: f64| 0.5 * x + w - 100.0, Poisson::new(100.0)?),
        (-70.0, 70.0),
        400.0 / 3.0,
    );
    // With a multiplicative shock, E x² = 1/(1 − E w²).
    let shocks = (Uniform::new(0.0, 1.0)?, Normal::standard());
    check(ShockDriven::new(|x: f64, _: (), [w, z]: [f64; 2]| w * x + z, shocks), (-8.0, 8.0), 1.5);
    Ok(())
}

#[test]
fn noise_with_no_mean_is_planned() -> Outcome {
    // x′ = x/2 + w is Cauchy with scale 2 in the long run, where the mean of 1/(1 + x²) is 1/3.
    let kernel = AdditiveNoise::iid(|x: f64, _: ()| 0.5 * x, Cauchy::new(0.0, 1.0)?);
    let mdp = Problem::new(kernel, |x: f64, _: ()| 1.0 / (1.0 + x * x), [()], Objective::Average)?;
    assert_close(Planner::new(&mdp).solve_to_tolerance(&0.0, 1e-3)?.value(&0.0)?, 1.0 / 3.0, 1e-3);
    Ok(())
}

/// The long-run mean of |x|² under `x′ = Ax + w`.
fn lyapunov<const N: usize>(system: [[f64; N]; N], noise: [[f64; N]; N]) -> f64 {
    use quantized_mdp::nalgebra::SMatrix;
    let (system, noise) = (SMatrix::<f64, N, N>::from(system).transpose(), SMatrix::<f64, N, N>::from(noise));
    (0..2000).fold(noise, |covariance, _| system * covariance * system.transpose() + noise).trace()
}

#[test]
fn correlated_noise_narrower_than_the_cells_keeps_its_covariance() -> Outcome {
    let system = [[0.5, 0.3, 0.0], [0.0, 0.6, 0.0]];
    // No lattice holds singular noise exactly: at 121 cells a sixth of a squared cell on each axis is 0.4%.
    for (correlation, cells, tolerance) in
        [(-0.9, 21, 6e-3), (0.9, 21, 6e-3), (1.0, 31, 1.2e-2), (-1.0, 121, 5e-3)]
    {
        let covariance = [[0.25, 0.25 * correlation], [0.25 * correlation, 0.25]];
        let mdp = problems::linear(Frame::OWN, system, covariance, vec![0.0], Objective::Average);
        let gain = Planner::new(&mdp).solve(&Frame::OWN.plane([4.5, 4.0], cells))?.value(&[0.0; 2])?;
        assert_close(gain, lyapunov([[0.5, 0.3], [0.0, 0.6]], covariance), tolerance);
    }
    let covariance = [[0.25, -0.175], [-0.175, 0.25]];
    let mdp = problems::linear(Frame::OWN, COUPLED, covariance, vec![0.0], Objective::Average);
    let grid = GridQuantizer::new([uneven(-9.0, 9.0, 61), uneven(-4.5, 4.5, 41)])?;
    assert_close(
        Planner::new(&mdp).solve(&grid)?.value(&[0.0; 2])?,
        lyapunov([[0.9, 0.4], [0.0, 0.8]], covariance),
        2e-3,
    );
    Ok(())
}

#[test]
fn correlated_noise_in_three_and_four_dimensions() -> Outcome {
    fn check<const N: usize>(cells: usize, correlation: f64, tolerance: f64) -> Outcome {
        let noise: [[f64; N]; N] =
            std::array::from_fn(|i| std::array::from_fn(|j| correlation.powi(i.abs_diff(j) as i32)));
        let kernel = AdditiveNoise::correlated(|x: [f64; N], _: ()| x.map(|x| 0.3 * x), noise)?;
        let mdp = Problem::new(
            kernel,
            |x: [f64; N], _: ()| x.iter().sum::<f64>().powi(2),
            [()],
            Objective::Average,
        )?;
        let gain = Planner::new(&mdp)
            .solve(&UniformQuantizer::new([-4.5; N], [4.5; N], [cells; N])?)?
            .value(&[0.0; N])?;
        assert_close(gain, noise.as_flattened().iter().sum::<f64>() / 0.91, tolerance);
        Ok(())
    }
    check::<3>(18, -0.5, 1e-3)?;
    check::<3>(12, 0.8, 2e-2)?;
    check::<4>(12, 0.3, 1e-3)
}

#[test]
fn the_true_next_state_decides_whether_the_process_ends() -> Outcome {
    // Each step draws afresh, and costs x until a draw passes the border, which costs 10.
    let normal = Normal::standard();
    for (border, high) in [(0.537, 6.0), (-0.31, 6.0), (1.0, 1.0)] {
        let (stays, mean) = (normal.cdf(border), -normal.pdf(border));
        let answer = -1.0 + 0.9 * (mean + 10.0 * (1.0 - stays)) / (1.0 - 0.9 * stays);
        let additive = AdditiveNoise::gaussian(|_: f64, _: ()| 0.0, 1.0)?;
        let shocked = ShockDriven::new(|_: f64, _: (), w: f64| w, normal);
        for kernel in [&additive as &dyn Kernel<State = f64, Action = ()>, &shocked] {
            let mdp = Problem::new(kernel, |x: f64, _: ()| x, [()], Objective::Discounted(0.9))?
                .terminal_states(|x| (x > border).then_some(10.0));
            let plan = Planner::new(&mdp).solve(&line(-6.0, high, 100))?;
            assert_close(plan.value(&-1.0)?, answer, 5e-4);
            assert_eq!(plan.value(&50.0)?, 10.0);
        }
    }
    Ok(())
}

#[test]
fn an_absorbing_wall_is_a_node_and_catches_crossings_within_a_step() -> Outcome {
    let answer = 1.0 - 1.0 / 2.0_f64.sqrt().cosh();
    // Stopping is only seen at the end of a step, which alone adds about h/2.
    for (step, radius, tolerance) in [(1e-4, 1.0, 2e-4), (1e-4, 1.137, 2e-4), (1e-3, 1.0, 5e-4)] {
        let brownian = EulerMaruyama::new(Diffusion::new(|_: f64, _: ()| 0.0, |_: f64, _: ()| 1.0), step)?;
        let kernel = brownian.absorbing(-1.0, 1.0, |_| 0.0)?;
        let mdp = Problem::continuous_time(
            kernel,
            |_: f64, _: ()| 1.0,
            [()],
            ContinuousObjective::DiscountRate(1.0),
        )?;
        for axis in [Axis::uniform(-radius, radius, 100)?, uneven(-radius, radius, 150)] {
            assert_close(
                Planner::new(&mdp).solve(&GridQuantizer::new([axis])?)?.value(&0.0)?,
                answer,
                tolerance,
            );
        }
    }
    Ok(())
}

#[test]
fn a_jump_in_the_cost_is_averaged() -> Outcome {
    // The long-run law is N(0, 4/3). Reading the cost at the nodes is up to 7% off.
    let long_run = Normal::new(0.0, (4.0_f64 / 3.0).sqrt())?;
    for border in [0.48, 0.5, 0.537, 0.59] {
        let kernel = AdditiveNoise::gaussian(|x: f64, _: ()| 0.5 * x, 1.0)?;
        let mdp =
            Problem::new(kernel, |x: f64, _: ()| 7.0 * x + f64::from(x > border), [()], Objective::Average)?;
        assert_close(
            Planner::new(&mdp).solve(&line(-6.0, 6.0, 100))?.value(&0.0)?,
            long_run.sf(border),
            1e-3,
        );
        assert_close(
            Planner::new(&mdp).solve(&GridQuantizer::new([uneven(-6.0, 6.0, 100)])?)?.value(&0.0)?,
            long_run.sf(border),
            5e-3,
        );

        let kernel = AdditiveNoise::gaussian(|x: [f64; 2], _: ()| x, [0.5, 0.5])?;
        let digital = Problem::new(kernel, |_, _| 0.0, [()], Objective::horizon(4))?
            .with_terminal_cost(|x| f64::from(x[0] > border));
        let plan = Planner::new(&digital).solve(&UniformQuantizer::new([-6.0; 2], [6.0; 2], [100, 10])?)?;
        assert_close(plan.value(&[0.0; 2])?, Normal::standard().sf(border), 1e-3);
    }
    Ok(())
}

#[test]
fn a_jump_is_not_averaged_where_the_states_are_the_nodes() -> Outcome {
    // The first coordinate counts up to 5 and stays there, which costs 1 a step.
    let kernel =
        AdditiveNoise::gaussian(|[count, x]: [f64; 2], _: ()| [(count + 1.0).min(5.0), 0.5 * x], [0.0, 1.0])?;
    let mdp =
        Problem::new(kernel, |x: [f64; 2], _: ()| f64::from(x[0] >= 5.0), [()], Objective::Discounted(0.5))?;
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new([0.0, -5.0], [10.0, 5.0], [10, 10])?)?;
    assert_close(plan.value(&[0.0; 2])?, 1.0 / 16.0, 1e-6);
    Ok(())
}

#[test]
fn averaging_a_jump_invents_no_reward_and_spares_an_atom() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|_: f64, u: f64| u, 0.01)?;
    let mdp = Problem::new(
        kernel,
        |x: f64, _| 1000.0 * f64::from(x > 0.58),
        linspace(0.0, 1.0, 11),
        Objective::Discounted(0.95),
    )?;
    assert!(Planner::new(&mdp).solve(&line(0.0, 1.0, 10))?.value(&0.0)?.abs() < 1e-4);

    // The stock is exactly 0 with chance 1/e, on a node inside the box. A half-cell of other states joins it there.
    let kernel = ShockDriven::new(|_: f64, _: (), demand: f64| (1.0 - demand).max(0.0), Exp::new(1.0)?);
    let mdp = Problem::new(kernel, |x: f64, _: ()| f64::from(x <= 0.0), [()], Objective::Average)?;
    assert_close(Planner::new(&mdp).solve(&line(-1.0, 1.0, 200))?.value(&0.5)?, (-1.0_f64).exp(), 1e-2);
    Ok(())
}

#[test]
fn a_periodic_axis_wraps() -> Outcome {
    // A drifting walk on the circle: E cos Xₜ = e^(−tσ²/2)·cos(x + tμ).
    use std::f64::consts::TAU;
    for deviation in [0.05, 0.4, 3.0] {
        let answer: f64 = (0..400)
            .map(f64::from)
            .map(|t| (0.9 * f64::exp(-0.5 * deviation * deviation)).powf(t) * (0.3 + 0.2 * t).cos())
            .sum();
        let additive = AdditiveNoise::gaussian(|x: f64, _: ()| x + 0.2, deviation)?;
        let other = AdditiveNoise::iid(|x: f64, _: ()| x, Normal::new(0.2, deviation)?);
        let wrapped =
            ShockDriven::new(|x: f64, _: (), w: f64| (x + w).rem_euclid(TAU), Normal::new(0.2, deviation)?);
        for kernel in [&additive as &dyn Kernel<State = f64, Action = ()>, &other, &wrapped] {
            let mdp = Problem::new(kernel, |x: f64, _: ()| x.cos(), [()], Objective::Discounted(0.9))?;
            for axis in [Axis::uniform(0.0, TAU, 120)?, uneven(0.0, TAU, 200)] {
                let grid = GridQuantizer::new([axis.periodic()])?;
                assert_close(Planner::new(&mdp).solve(&grid)?.value(&(0.3 - 2.0 * TAU))?, answer, 1e-3);
                let papers = Planner::new(&mdp).weighting(Weighting::Point).solve(&grid)?;
                assert_close(papers.value(&0.3)?, answer, 0.03);
            }
        }
    }
    Ok(())
}

#[test]
fn a_discrete_axis_carries_a_regime() -> Outcome {
    // The regime, 1 or 3 with equal chances, is the next step's deviation: E x² = 5/(1 − ¼).
    let shocks = (Normal::standard(), ScalarLaw::finite([(1.0, 0.5), (3.0, 0.5)])?);
    let kernel = ShockDriven::new(
        |[x, regime]: [f64; 2], _: (), [z, next]: [f64; 2]| [0.5 * x + regime * z, next],
        shocks,
    );
    let mdp = Problem::new(kernel, |x: [f64; 2], _: ()| x[0] * x[0], [()], Objective::Average)?;
    let grid = GridQuantizer::new([Axis::uniform(-20.0, 20.0, 60)?, Axis::discrete([1.0, 3.0])?])?;
    assert_close(Planner::new(&mdp).solve(&grid)?.value(&[0.0, 1.0])?, 20.0 / 3.0, 1e-3);
    Ok(())
}

#[test]
fn only_a_stuck_state_that_is_truly_reached_is_an_error() -> Outcome {
    // Nothing is feasible below 0.22, and the node at 0.2 gets mass from either landing.
    let plan = |landing: f64| {
        let kernel = AdditiveNoise::gaussian(move |_: f64, _: ()| landing, 0.0)?;
        let mdp = Problem::new(kernel, |_, _| 1.0, [()], Objective::Average)?.feasible(|x, _| x >= 0.22);
        Planner::new(mdp).solve(&line(0.0, 1.0, 10))
    };
    assert_close(plan(0.23)?.value(&0.5)?, 1.0, 1e-9);
    assert_eq!(plan(0.21)?.value(&0.5), Err(Error::DeadEnd { state: "0.5".into(), chance: 1.0 }));
    Ok(())
}
