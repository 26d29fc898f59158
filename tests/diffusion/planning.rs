use std::f64::consts::SQRT_2;

use approx::assert_relative_eq;
use quantized_mdp::nalgebra::{Matrix2, Vector2};
use quantized_mdp::prelude::*;

use crate::scheme;

const SMALL_STEPS: [f64; 3] = [1e-3, 1e-4, 1e-5];

/// The largest relative error of a plan with 200 cells on [−4, 4], at some states.
fn largest_error(mdp: impl Mdp<State = f64>, states: &[f64], exact: impl Fn(f64) -> f64) -> f64 {
    let plan = Planner::new(mdp).solve(&UniformQuantizer::new(-4.0, 4.0, 200).unwrap()).unwrap();
    states.iter().map(|x| (plan.value(x).unwrap() / exact(*x) - 1.0).abs()).fold(0.0, f64::max)
}

fn regulator(step: f64, objective: ContinuousObjective) -> impl Mdp<State = f64, Action = f64> {
    let kernel = EulerMaruyama::new(Diffusion::new(|x: f64, u: f64| u - 0.5 * x, |_, _| 0.8), step).unwrap();
    Problem::continuous_time(kernel, |x, u| x * x + 0.5 * u * u, linspace(-4.0, 4.0, 81), objective).unwrap()
}

#[test]
fn small_steps_keep_a_linear_quadratic_value() {
    for step in SMALL_STEPS {
        let mdp = regulator(step, ContinuousObjective::DiscountRate(0.5));
        let error = largest_error(mdp, &[0.0, 0.5, 1.0, -2.0], |x| 0.425_390_529_7 * (x * x + 1.28));
        assert!(error < 0.01, "{error} at the step {step}");
    }
}

#[test]
fn average_cost_is_per_unit_of_time() {
    let error = largest_error(regulator(1e-3, ContinuousObjective::Average), &[0.0], |_| 0.32);
    assert!(error < 0.01, "{error}");
}

#[test]
fn small_steps_keep_a_value_whose_noise_varies() {
    let bell = |x: f64| (-0.5 * x * x).exp();
    let deviation = |x: f64| 0.5 + 0.25 * x.sin();
    // Made so that the value below solves the Hamilton–Jacobi–Bellman equation.
    let cost_rate = |x: f64, u: f64| {
        let shape = 4.0 - x * x * bell(x) - x * x.tanh() + deviation(x).powi(2) * (1.0 - x * x);
        (u * u + 5.0 - bell(x) * shape) / 8.0
    };
    for step in SMALL_STEPS {
        let sde = Diffusion::new(|x: f64, u: f64| u - 0.5 * x.tanh(), |x, _| deviation(x));
        let (kernel, actions) = (EulerMaruyama::new(sde, step).unwrap(), linspace(-1.0, 1.0, 81));
        let mdp =
            Problem::continuous_time(kernel, cost_rate, actions, ContinuousObjective::DiscountRate(2.0));
        let error =
            largest_error(mdp.unwrap(), &[-2.0, -1.0, 0.0, 0.5, 1.0, 2.0], |x| (1.25 - bell(x)) / 4.0);
        assert!(error < 0.01, "{error} at the step {step}");
    }
}

#[test]
fn correlated_noise_matches_the_riccati_value_of_its_euler_chain() {
    let (step, discount) = (0.01, 0.99_f64);
    let (drift, push) = (Matrix2::new(-0.5, 0.4, 0.0, -0.5), Vector2::y());
    let volatility = 0.5 * Matrix2::new(1.0, 0.0, -0.9, 0.19_f64.sqrt());
    let sde = Diffusion::correlated(|x: Vector2<f64>, u: f64| drift * x + push * u, |_, _| volatility);
    let rate = -discount.ln() / step;
    let mdp = Problem::continuous_time(
        EulerMaruyama::new(sde, step).unwrap(),
        |x, u| x.norm_squared() + 0.5 * u * u,
        linspace(-2.0, 2.0, 65),
        ContinuousObjective::DiscountRate(rate),
    );
    let grid = UniformQuantizer::new(Vector2::repeat(-2.5), Vector2::repeat(2.5), [41, 41]).unwrap();
    let plan = Planner::new(mdp.unwrap()).solve(&grid).unwrap();

    let (a, b, mut riccati) = (Matrix2::identity() + step * drift, step * push, Matrix2::zeros());
    for _ in 0..10_000 {
        let gain = discount * b.transpose() * riccati * a / (0.5 + discount * b.dot(&(riccati * b)));
        riccati = Matrix2::identity() + discount * a.transpose() * riccati * (a - b * gain);
    }
    let offset = discount / (1.0 - discount) * step * (riccati * volatility * volatility.transpose()).trace();
    for x in [Vector2::zeros(), Vector2::x(), Vector2::new(-0.5, 1.0)] {
        let exact = (1.0 - discount) / rate * (x.dot(&(riccati * x)) + offset);
        assert_relative_eq!(plan.value(&x).unwrap(), exact, max_relative = 0.02);
    }
}

#[test]
fn brownian_exit_matches_its_closed_form() {
    let kernel = scheme(|_| 0.0, |_| 1.0, 1e-4).absorbing(-1.0, 1.0, |_| 0.0).unwrap();
    let mdp = Problem::continuous_time(kernel, |_, ()| 1.0, vec![()], ContinuousObjective::DiscountRate(1.0));
    let plan = Planner::new(mdp.unwrap()).solve(&UniformQuantizer::new(-1.0, 1.0, 100).unwrap()).unwrap();
    assert_relative_eq!(plan.value(&0.0).unwrap(), 1.0 - 1.0 / SQRT_2.cosh(), max_relative = 1e-3);
}

#[test]
fn an_action_can_switch_the_noise_off() {
    // Take dX = u dB with the cost rate fee·u − |x|. Freezing is worth −|x|. While moving, the excess
    // E = V + |x| solves E = fee + E″/2, with E = E′ = 0 at the border where moving stops, and E′(0+) = 1.
    let fee = 0.25;
    let border = (1.0 / (SQRT_2 * fee)).asinh() / SQRT_2;
    let exact = |x: f64| -x.abs() + fee * (1.0 - (SQRT_2 * (border - x.abs()).max(0.0)).cosh());
    let kernel = EulerMaruyama::new(Diffusion::new(|_: f64, _: f64| 0.0, |_, u| u), 1e-4).unwrap();
    let objective = ContinuousObjective::DiscountRate(1.0);
    let mdp = Problem::continuous_time(kernel, |x, u| fee * u - x.abs(), vec![0.0, 1.0], objective).unwrap();
    let error = largest_error(mdp, &[0.0, 0.3, -1.0, 2.0], exact);
    assert!(error < 0.02, "{error}");
}

#[test]
fn planning_and_simulation_agree_at_every_kind_of_wall() {
    let free = |substeps| {
        let sde = Diffusion::new(|x: f64, u: f64| u - 0.5 * x, |x: f64, _| 0.8 * (0.1 + x).sqrt());
        EulerMaruyama::new(sde, 0.05).unwrap().substeps(substeps).unwrap()
    };
    for substeps in [1, 4] {
        for kernel in [
            free(substeps).reflecting(0.0, 2.0),
            free(substeps).truncated(0.0, 2.0),
            free(substeps).absorbing(0.0, 2.0, |x| 2.0 - 0.5 * x),
        ] {
            let objective = ContinuousObjective::DiscountRate(1.0);
            let mdp =
                Problem::continuous_time(kernel.unwrap(), |x, u| x + u * u, [-0.5, 0.0], objective).unwrap();
            let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(0.0, 2.0, 50).unwrap()).unwrap();
            let cost = MonteCarlo::new(&mdp).paths(10_000).evaluate(&plan.table().unwrap(), &0.3).unwrap();
            let value = plan.value(&0.3).unwrap();
            assert!(
                (cost.mean() - value).abs() < 4.0 * cost.std_error() + 0.01 * value,
                "{cost:?} for {value}"
            );
        }
    }
}
