//! Every scalar law of statrs has its known moments, in planning and in simulation.

use std::f64::consts::PI;

use quantized_mdp::Result;
use quantized_mdp::prelude::*;
use quantized_mdp::rand::{Rng, RngExt, distr::Distribution};
use quantized_mdp::statrs::distribution::*;
use quantized_mdp::statrs::function::gamma::gamma;
use quantized_mdp::statrs::statistics::{Max, Min};

use crate::{assert_refused, idle};

const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;
const DAYS: [f64; 10] = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 4.0, 4.0, 30.0];

/// One stage whose only cost is `cost` of the shock.
fn one_draw<'a>(
    law: &ScalarLaw,
    cost: &'a (dyn Fn(f64) -> f64 + Sync),
) -> impl Mdp<State = f64, Action = ()> + use<'a> {
    let kernel = ShockDriven::new(|x: f64, (), _: f64| x, law.clone()).with_cost(|_, (), shock| cost(shock));
    Problem::new(kernel, |_, ()| 0.0, [()], Objective::horizon(1)).unwrap()
}

fn planned(law: &ScalarLaw, cost: &(dyn Fn(f64) -> f64 + Sync)) -> Result<f64> {
    Planner::new(one_draw(law, cost)).solve(&GridQuantizer::new([Axis::discrete([0.0])?])?)?.value(&0.0)
}

#[track_caller]
fn assert_expectation(law: &ScalarLaw, cost: &(dyn Fn(f64) -> f64 + Sync), exact: f64, tolerance: f64) {
    let plan = planned(law, cost).unwrap();
    assert!((plan - exact).abs() <= tolerance, "{law:?} plans {plan} for {exact}");
    let simulated = MonteCarlo::new(one_draw(law, cost)).paths(20_000).evaluate(&idle, &0.0).unwrap();
    let allowed = 4.0 * simulated.std_error() + 1e-12 * exact.abs();
    assert!((simulated.mean() - exact).abs() <= allowed, "{law:?} gives {simulated:?} for {exact}");
}

/// The mean is right to `tolerance` of the deviation, and the variance to that share of itself.
#[track_caller]
fn assert_moments(law: impl Into<ScalarLaw>, mean: f64, variance: f64, tolerance: f64) {
    let (law, unit) = (law.into(), if variance > 0.0 { variance.sqrt() } else { 1.0 });
    assert_expectation(&law, &|shock| (shock - mean) / unit, 0.0, tolerance);
    assert_expectation(&law, &|shock| ((shock - mean) / unit).powi(2), f64::from(variance > 0.0), tolerance);
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[test]
fn continuous_laws_have_their_moments_at_any_centre_and_scale() -> Outcome {
    for (centre, unit) in [(0.0, 1.0), (1e6, 1.0), (-3e-9, 1e-9), (5e9, 1e8)] {
        let square = unit * unit;
        assert_moments(Normal::new(centre, unit)?, centre, square, 1e-8);
        assert_moments(Gumbel::new(centre, unit)?, centre + EULER_GAMMA * unit, PI * PI / 6.0 * square, 1e-8);
        assert_moments(Laplace::new(centre, unit)?, centre, 2.0 * square, 1e-5);
        assert_moments(StudentsT::new(centre, unit, 10.0)?, centre, 1.25 * square, 1e-8);
        assert_moments(StudentsT::new(centre, unit, f64::INFINITY)?, centre, square, 1e-8);
        assert_moments(Uniform::new(centre, centre + unit)?, centre + 0.5 * unit, square / 12.0, 1e-8);
        let triangle = Triangular::new(centre, centre + 3.0 * unit, centre + unit)?;
        assert_moments(triangle, centre + 4.0 / 3.0 * unit, 7.0 / 18.0 * square, 1e-5);

        assert_moments(Exp::new(1.0 / unit)?, unit, square, 1e-8);
        assert_moments(Erlang::new(3, 1.0 / unit)?, 3.0 * unit, 3.0 * square, 1e-8);
        assert_moments(Gamma::new(0.2, 1.0 / unit)?, 0.2 * unit, 0.2 * square, 1e-8);
        assert_moments(InverseGamma::new(11.0, unit)?, 0.1 * unit, square / 900.0, 1e-7);
        assert_moments(Pareto::new(unit, 11.0)?, 1.1 * unit, 11.0 / 900.0 * square, 1e-7);
        let growth = 0.25_f64.exp();
        assert_moments(
            LogNormal::new(unit.ln(), 0.5)?,
            growth.sqrt() * unit,
            growth * (growth - 1.0) * square,
            1e-7,
        );
        let [first, second] = [1.0, 2.0].map(|order| gamma(1.0 + order / 60.0) * (2e5 * unit).powf(order));
        assert_moments(Weibull::new(60.0, 2e5 * unit)?, first, second - first * first, 1e-8);
    }
    Ok(())
}

#[test]
fn laws_of_a_fixed_scale_have_their_moments() -> Outcome {
    for (a, b, tolerance) in [(2.0, 5.0, 1e-8), (0.5, 0.5, 1e-8), (1e7, 3e7, 1e-8), (1e-3, 1e-3, 2e-3)] {
        assert_moments(Beta::new(a, b)?, a / (a + b), a * b / ((a + b).powi(2) * (a + b + 1.0)), tolerance);
    }
    assert_moments(Chi::new(2)?, (0.5 * PI).sqrt(), 2.0 - 0.5 * PI, 1e-8);
    assert_moments(ChiSquared::new(3.0)?, 3.0, 6.0, 1e-8);
    assert_moments(Gamma::new(1e10, 1.0)?, 1e10, 1e10, 1e-8);
    assert_moments(FisherSnedecor::new(4.0, 22.0)?, 1.1, 2.0 * 484.0 * 24.0 / (4.0 * 400.0 * 18.0), 1e-7);
    Ok(())
}

#[test]
fn laws_without_moments_have_their_transforms() -> Outcome {
    // E 1/(1 + W²) = ½ for Cauchy's law, and E exp(−W) = exp(−√2) for Lévy's.
    let cauchy = Cauchy::new(5.0, 2.0)?.into();
    assert_expectation(&cauchy, &|shock| 1.0 / (1.0 + (0.5 * (shock - 5.0)).powi(2)), 0.5, 1e-8);
    assert_expectation(
        &Levy::new(3.0, 1.0)?.into(),
        &|shock| (3.0 - shock).exp(),
        (-2.0_f64.sqrt()).exp(),
        1e-8,
    );
    Ok(())
}

#[test]
fn counts_and_lists_have_their_moments() -> Outcome {
    assert_moments(Bernoulli::new(0.3)?, 0.3, 0.21, 1e-12);
    assert_moments(Binomial::new(0.3, 40)?, 12.0, 8.4, 1e-11);
    assert_moments(Categorical::new(&[1.0, 0.0, 3.0])?, 1.5, 0.75, 1e-12);
    assert_moments(DiscreteUniform::new(-7, 2)?, -2.5, 99.0 / 12.0, 1e-12);
    assert_moments(Geometric::new(0.25)?, 4.0, 12.0, 1e-10);
    assert_moments(Hypergeometric::new(50, 10, 20)?, 4.0, 3.2 * 30.0 / 49.0, 1e-12);
    assert_moments(NegativeBinomial::new(2.5, 0.5)?, 2.5, 5.0, 1e-10);
    assert_moments(Poisson::new(45.0)?, 45.0, 45.0, 1e-11);
    assert_moments(Empirical::from_iter(DAYS), 3.8, 78.76, 1e-12);
    assert_moments(
        ScalarLaw::continuous(Empirical::from_iter(DAYS.map(|day| 1e6 + day))),
        1e6 + 3.8,
        78.76,
        1e-9,
    );
    Ok(())
}

#[test]
fn very_long_counts_have_their_moments() -> Outcome {
    assert_moments(Binomial::new(0.5, 100_000_000)?, 5e7, 2.5e7, 5e-4);
    assert_moments(DiscreteUniform::new(1, 1_000_000)?, 500_000.5, (1e12 - 1.0) / 12.0, 5e-4);
    assert_moments(Geometric::new(1e-12)?, 1e12, 1e24, 5e-4);
    assert_moments(Hypergeometric::new(4_000_000_000, 2_000_000_000, 1_000_000)?, 5e5, 2.5e5 * 0.99975, 5e-4);
    assert_moments(NegativeBinomial::new(0.5, 1e-4)?, 4999.5, 4.9995e7, 5e-4);
    assert_moments(Poisson::new(1e12)?, 1e12, 1e12, 5e-4);
    Ok(())
}

#[test]
fn degenerate_laws_are_their_one_value() -> Outcome {
    assert_moments(Dirac::new(-2.5)?, -2.5, 0.0, 0.0);
    assert_moments(Hypergeometric::new(50, 10, 0)?, 0.0, 0.0, 0.0);
    assert_moments(Hypergeometric::new(0, 0, 0)?, 0.0, 0.0, 0.0);
    assert_moments(Binomial::new(1.0, 7)?, 7.0, 0.0, 0.0);
    assert_moments(Geometric::new(1.0)?, 1.0, 0.0, 0.0);
    assert_moments(NegativeBinomial::new(0.0, 0.5)?, 0.0, 0.0, 0.0);
    assert_moments(Gamma::new(2.0, f64::INFINITY)?, 0.0, 0.0, 0.0);
    Ok(())
}

#[test]
fn a_count_with_a_long_tail_is_summed_value_by_value() -> Outcome {
    // A geometric count is even with the chance q/(1 + q).
    assert_expectation(&Geometric::new(0.1)?.into(), &|count| f64::from(count % 2.0 == 0.0), 0.9 / 1.9, 1e-9);
    let slow = Geometric::new(0.005)?.into();
    assert_expectation(&slow, &|count| f64::from(count == 37.0), 0.005 * 0.995_f64.powi(36), 1e-12);
    assert_expectation(&slow, &f64::fract, 0.0, 0.0);
    Ok(())
}

#[test]
fn the_excess_of_a_gumbel_level_is_not_lost() -> Outcome {
    assert_expectation(&Gumbel::new(2.0, 1.0)?.into(), &|level| (level - 3.0).max(0.0), 0.336_631, 2e-4);
    Ok(())
}

/// A law of one's own on 0 and 10, whose sampler gives `top` in place of 10.
struct Coin {
    top: f64,
}

impl Min<f64> for Coin {
    fn min(&self) -> f64 {
        f64::NEG_INFINITY
    }
}

impl Max<f64> for Coin {
    fn max(&self) -> f64 {
        f64::INFINITY
    }
}

impl ContinuousCDF<f64, f64> for Coin {
    fn cdf(&self, x: f64) -> f64 {
        0.75 * f64::from(x >= 0.0) + 0.25 * f64::from(x >= 10.0)
    }
}

impl Distribution<f64> for Coin {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        if rng.random_bool(0.25) { self.top } else { 0.0 }
    }
}

#[test]
fn atoms_behind_a_distribution_function_are_summed_as_atoms() -> Outcome {
    assert_moments(ScalarLaw::continuous(Coin { top: 10.0 }), 2.5, 18.75, 1e-12);
    let kernel = AdditiveNoise::iid(|_: f64, ()| 0.0, Empirical::from_iter(DAYS));
    let mdp = Problem::new(kernel, |x, ()| x, [()], Objective::horizon(2))?;
    let plan = Planner::new(mdp).solve(&UniformQuantizer::new(-2.0, 38.0, 20)?)?;
    approx::assert_relative_eq!(plan.value(&0.0)?, 3.8, max_relative = 1e-6);
    Ok(())
}

#[test]
fn a_draw_that_is_no_number_is_not_hidden_by_the_model() -> Outcome {
    let excess = |shock: f64| shock.max(0.0);
    for (law, cause) in [
        (ScalarLaw::continuous(Coin { top: f64::NAN }), "draw of the shock is NaN"),
        (Empirical::new()?.into(), "no values in the empirical law"),
        (Poisson::new(f64::INFINITY)?.into(), "`Poisson` is inf"),
    ] {
        assert_refused(MonteCarlo::new(one_draw(&law, &excess)).evaluate(&idle, &0.0), cause);
    }
    Ok(())
}
