//! Linear systems with quadratic costs, and Merton's portfolio: every kernel, objective and number of coordinates.

use std::f64::consts::TAU;

use quantized_mdp::Point;
use quantized_mdp::nalgebra::{Matrix2, SMatrix, SVector};
use quantized_mdp::prelude::*;
use quantized_mdp::rand::RngExt;
use quantized_mdp::statrs::distribution::{Normal, Uniform};

use crate::{Outcome, assert_close, assert_near};

/// For `x′ = 0.9x + u + noise` of unit variance at the cost `x² + ½u²`, with so many stages to go: the value is
/// `p·x² + r` and the action `−k·x`. Gives p, r and k.
fn riccati(discount: f64, stages: usize) -> [f64; 3] {
    (0..stages).fold([0.0; 3], |[p, r, _], _| {
        let gain = 0.9 * discount * p / (0.5 + discount * p);
        [1.0 + 0.45 * gain, discount * (p + r), gain]
    })
}

fn regulator<K: Kernel<State = f64, Action = f64>>(
    kernel: K,
    objective: Objective,
) -> impl Mdp<State = f64, Action = f64> {
    Problem::new(kernel, |x: f64, u: f64| x * x + 0.5 * u * u, ActionBox::new(-9.0, 10.0).unwrap(), objective)
        .unwrap()
}

fn unit_noise() -> impl Kernel<State = f64, Action = f64> {
    AdditiveNoise::gaussian(|x: f64, u: f64| 0.9 * x + u, 1.0).unwrap()
}

#[test]
fn every_kernel_gives_riccatis_answer() -> Outcome {
    let ([p, r, gain], edge) = (riccati(0.9, 400), 3.0_f64.sqrt());
    let kernels: [(Box<dyn Kernel<State = f64, Action = f64>>, f64); 6] = [
        (Box::new(unit_noise()), 1e-7),
        (Box::new(AdditiveNoise::iid(|x: f64, u: f64| 0.9 * x + u, Uniform::new(-edge, edge)?)), 1e-6),
        (Box::new(AdditiveNoise::varying(|x: f64, u: f64| 0.9 * x + u, |_: f64, _: f64| 1.0)), 1e-7),
        (Box::new(ShockDriven::new(|x: f64, u: f64, w: f64| 0.9 * x + u + w, Normal::standard())), 1e-7),
        (Box::new(FiniteOutcomes::new(|x: f64, u: f64| [-1.0, 1.0].map(|w| (0.9 * x + u + w, 0.5)))), 1e-7),
        (
            Box::new(Simulator::new(move |x: f64, u: f64, rng: &mut Stream| {
                0.9 * x + u + rng.random_range(-edge..edge)
            })),
            0.04,
        ),
    ];
    for (kernel, tolerance) in kernels {
        let plan = Planner::new(regulator(kernel, Objective::Discounted(0.9)))
            .solve(&UniformQuantizer::new(-12.0, 12.0, 30)?)?;
        assert_close(plan.value(&1.3)?, p * 1.69 + r, tolerance);
        assert_near(plan.action(&1.3)?, -gain * 1.3, tolerance.max(1e-5));
    }
    Ok(())
}

#[test]
fn average_cost_and_a_finite_horizon_do_too() -> Outcome {
    let grid = UniformQuantizer::new(-12.0, 12.0, 30)?;
    let (plan, [p, _, gain]) =
        (Planner::new(regulator(unit_noise(), Objective::Average)).solve(&grid)?, riccati(1.0, 400));
    assert_close(plan.value(&0.0)?, p, 1e-7);
    assert_close(plan.relative_value(&2.1)? - plan.relative_value(&0.0)?, p * 4.41, 1e-6);
    assert_near(plan.action(&2.1)?, -gain * 2.1, 1e-5);

    let plan = Planner::new(regulator(unit_noise(), Objective::horizon(6))).solve(&grid)?;
    for stage in 0..6 {
        let [p, r, gain] = riccati(1.0, 6 - stage);
        assert_close(plan.value_at(stage, &2.1)?, p * 4.41 + r, 1e-7);
        assert_near(plan.action_at(stage, &2.1)?, -gain * 2.1, 1e-5);
    }
    assert!(plan.error_estimate(&2.1)? < 1e-5 && plan.policy_loss_estimate(&2.1)? < 1e-5);
    Ok(())
}

#[test]
fn a_narrow_box_of_states_is_extended() -> Outcome {
    let [p, r, gain] = riccati(0.9, 400);
    let plan = Planner::new(regulator(unit_noise(), Objective::Discounted(0.9)))
        .solve(&UniformQuantizer::new(-1.0, 1.5, 20)?)?;
    assert_close(plan.value(&1.3)?, p * 1.69 + r, 1e-4);
    assert_near(plan.action(&1.3)?, -gain * 1.3, 1e-3);
    assert!((0.1..0.3).contains(&plan.mass_outside(&1.3)?));
    Ok(())
}

/// A coupled system of N states and A actions, against the matrix Riccati equation.
fn check_coupled<const N: usize, const A: usize>(cells: usize, tolerance: f64) -> Outcome {
    let a = SMatrix::<f64, N, N>::from_fn(
        |i, j| if i == j { 0.5 } else { 0.1 * (i as f64 - j as f64) / N as f64 },
    );
    let b = SMatrix::<f64, N, A>::from_fn(|i, j| 1.0 / (1 + i + 2 * j) as f64);
    let r = SMatrix::<f64, A, A>::from_fn(|i, j| if i == j { 1.0 } else { 0.6 });
    let (mut p, mut gain) = (SMatrix::<f64, N, N>::zeros(), SMatrix::<f64, A, N>::zeros());
    for _ in 0..200 {
        gain = (r + 0.8 * b.transpose() * p * b).try_inverse().unwrap() * 0.8 * b.transpose() * p * a;
        p = SMatrix::identity() + 0.8 * a.transpose() * p * (a - b * gain);
    }
    let kernel = AdditiveNoise::gaussian(
        |x: SVector<f64, N>, u: SVector<f64, A>| a * x + b * u,
        SVector::repeat(0.1),
    )?;
    let limits = ActionBox::new(SVector::repeat(-3.0), SVector::repeat(2.0))?;
    let mdp =
        Problem::new(kernel, |x, u| x.norm_squared() + u.dot(&(r * u)), limits, Objective::Discounted(0.8))?;
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(
        SVector::repeat(-3.0),
        SVector::repeat(3.0),
        [cells; N],
    )?)?;
    let x = <SVector<f64, N> as Point>::from_fn(|axis| 0.7 - 0.3 * axis as f64);
    assert_close(plan.value(&x)?, x.dot(&(p * x)) + 4.0 * 0.01 * p.trace(), tolerance);
    assert_near((plan.action(&x)? + gain * x).norm(), 0.0, 10.0 * tolerance);
    Ok(())
}

#[test]
fn two_and_three_actions_on_up_to_four_axes() -> Outcome {
    check_coupled::<1, 3>(12, 1e-6)?;
    check_coupled::<2, 2>(12, 1e-6)?;
    check_coupled::<3, 3>(10, 1e-5)?;
    check_coupled::<4, 1>(8, 1e-4)
}

#[test]
fn correlated_noise_costs_its_covariance() -> Outcome {
    // The sum of the two coordinates is the scalar regulator, and the variance of its noise is 1.
    let covariance = Matrix2::new(0.3, 0.15, 0.15, 0.4);
    let kernel =
        AdditiveNoise::correlated(|[x, y]: [f64; 2], u: f64| [0.45 * (x + y) + 0.5 * u; 2], covariance)?;
    let mdp = Problem::new(
        kernel,
        |[x, y], u| (x + y).powi(2) + 0.5 * u * u,
        ActionBox::new(-15.0, 15.0)?,
        Objective::Discounted(0.9),
    )?;
    let (plan, [p, r, gain]) =
        (Planner::new(&mdp).solve(&UniformQuantizer::new([-7.0; 2], [7.0; 2], [14; 2])?)?, riccati(0.9, 400));
    assert_close(plan.value(&[0.9, 0.4])?, p * 1.69 + r, 1e-6);
    assert_near(plan.action(&[0.9, 0.4])?, -gain * 1.3, 1e-5);
    Ok(())
}

#[test]
fn a_periodic_axis_has_no_seam() -> Outcome {
    // The cost is made so that the value is 2 − cos x, and the best action −½·sin x.
    let later = |y: f64| 0.9 * (2.0 - f64::exp(-0.02) * y.cos());
    let cost = move |x: f64, u: f64| 2.0 - x.cos() + (u + 0.5 * x.sin()).powi(2) - later(x + u);
    let mdp = Problem::new(
        AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.2)?,
        cost,
        ActionBox::new(-1.0, 1.0)?,
        Objective::Discounted(0.9),
    )?;
    let plan =
        Planner::new(&mdp).solve(&GridQuantizer::new([Axis::uniform(1.0, 1.0 + TAU, 64)?.periodic()])?)?;
    for x in [1.01, 2.0, 4.0, 7.27] {
        assert_near(plan.value(&x)?, 2.0 - x.cos(), 1e-4);
        assert_near(plan.action(&x)?, -0.5 * x.sin(), 1e-4);
    }
    Ok(())
}

/// Merton's problem in log wealth, whose best risky share is 0.4 everywhere.
pub fn merton<'a>(shares: impl quantized_mdp::Actions<'a, f64, f64>) -> impl Mdp<State = f64, Action = f64> {
    let sde = Diffusion::new(|_: f64, p: f64| -0.04 + 0.05 * p - 0.031_25 * p * p, |_: f64, p: f64| 0.25 * p);
    let (kernel, objective) =
        (EulerMaruyama::new(sde, 0.004).unwrap(), ContinuousObjective::DiscountRate(0.1));
    Problem::continuous_time(kernel, |x: f64, _: f64| (-x).exp() / 0.07, shares, objective).unwrap()
}

#[test]
fn a_diffusion_whose_noise_is_controlled_takes_mertons_share() -> Outcome {
    let plan =
        Planner::new(merton(ActionBox::new(0.0, 1.0)?)).solve(&UniformQuantizer::new(-10.0, 3.0, 300)?)?;
    // Under the best share, e^(−x) grows at the rate 0.03.
    let factor = -(-0.1 * 0.004_f64).exp_m1() / 0.1 / -(-0.07 * 0.004_f64).exp_m1() / 0.07;
    for x in linspace(-1.0, 0.2, 25) {
        assert_close(plan.value(&x)?, factor * (-x).exp(), 1e-4);
        assert_near(plan.action(&x)?, 0.4, 1e-3);
    }
    Ok(())
}

#[test]
fn a_transition_cost_is_part_of_the_choice() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.5)?;
    let mdp = Problem::new(kernel, |_, u| u * u, ActionBox::new(-5.0, 5.0)?, Objective::horizon(1))?
        .with_transition_cost(|_, _, next| next * next);
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-3.0, 3.0, 6)?)?;
    assert_close(plan.value(&1.4)?, 0.98 + 0.25, 1e-6);
    assert_near(plan.action(&1.4)?, -0.7, 1e-5);
    Ok(())
}

struct Cart(Noise<f64>, ActionBox<'static, f64, f64>);

impl Kernel for Cart {
    type State = f64;
    type Action = f64;

    fn sample(&self, x: &f64, u: &f64, rng: &mut Stream) -> quantized_mdp::Result<f64> {
        Ok(self.0.add_to(0.9 * x + u, rng))
    }

    fn law(&self) -> Option<Law<'_, f64, f64>> {
        Some(Law::additive(|x, u| 0.9 * x + u, &self.0))
    }
}

impl Mdp for Cart {
    fn action_box(&self) -> Option<&ActionBox<'_, f64, f64>> {
        Some(&self.1)
    }

    fn cost(&self, x: &f64, u: &f64) -> f64 {
        x * x + 0.5 * u * u
    }

    fn objective(&self) -> Objective {
        Objective::Discounted(0.9)
    }
}

#[test]
fn a_model_of_ones_own_declares_a_box() -> Outcome {
    let (cart, [p, r, _]) = (Cart(Noise::gaussian(1.0)?, ActionBox::new(-9.0, 9.0)?), riccati(0.9, 400));
    let plan = Planner::new(&cart).refine(&UniformQuantizer::new(-2.0, 2.0, 4)?, &1.0, 1e-5)?;
    assert_close(plan.value(&1.0)?, p + r, 1e-5);
    assert_close(plan.simulated_cost(&1.0, 50)?.mean(), p + r, 1e-5);
    Ok(())
}
