//! Values from closed forms and from a separate solver, and simulations of the certified policy.

use std::f64::consts::PI;

use quantized_mdp::Error;
use quantized_mdp::bounds::{Certifier, Minorization};
use quantized_mdp::prelude::*;

use crate::models::*;

const ACTIONS: [f64; 3] = [-0.5, 0.0, 0.5];

fn saturating(x: f64, u: f64) -> f64 {
    x * x / (1.0 + x * x) + 0.4 * u * u
}

fn saturating_facts(gain: f64) -> Regularity {
    Regularity::new()
        .dynamics_lipschitz(gain)
        .cost_lipschitz(0.65)
        .cost_at_most(1.1)
        .cost_outside_at_least(0.96)
}

fn assert_simulates_within(
    mdp: &impl Mdp<State = f64, Action = f64>,
    certificate: &Certificate<f64, f64>,
    start: f64,
) {
    let simulated = MonteCarlo::new(mdp).paths(4000).seed(3).evaluate(certificate, &start).unwrap();
    let (Interval { low, high }, noise) =
        (certificate.interval(&start).unwrap(), 4.0 * simulated.std_error());
    assert!(
        low - noise <= simulated.mean() && simulated.mean() <= high + noise,
        "{simulated:?} against {low}, {high}"
    );
}

fn grid(cells: usize) -> UniformQuantizer<f64> {
    UniformQuantizer::new(-6.0, 6.0, cells).unwrap()
}

#[test]
fn a_bounded_cost_on_the_whole_line() {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.7 * x + u, 0.5).unwrap();
    let mdp = Problem::new(kernel, saturating, ACTIONS, Objective::Discounted(0.9)).unwrap();
    let values = [
        (0.0, 1.805_875_37),
        (0.5, 2.063_676_459),
        (1.0, 2.425_279_707),
        (-2.0, 3.018_183_243),
        (4.0, 3.886_225_933),
    ];
    for (cells, width) in [(1, 11.0), (10, 11.0), (100, 0.1), (2000, 5e-4)] {
        let certificate =
            Certificate::new(&Planner::new(&mdp).solve(&grid(cells)).unwrap(), &saturating_facts(0.7))
                .unwrap();
        for (x, value) in values {
            let interval = certificate.interval(&x).unwrap();
            assert!(
                interval.contains(value) && (cells < 100 || interval.width() < width),
                "{cells} cells at {x}: {interval}"
            );
        }
        assert_simulates_within(&mdp, &certificate, 1.0);
    }
}

#[test]
fn a_minorized_chain_under_both_objectives() {
    let discounted = [
        (-2.0, 5.290_470_226),
        (-1.0, 5.115_823_903),
        (0.0, 4.565_918_339),
        (1.0, 3.910_006_037),
        (3.0, 4.679_102_122),
    ];
    let average = discounted.map(|(x, _)| (x, 0.441_594_410_2));
    for (objective, values) in [(Objective::Discounted(0.9), discounted), (Objective::Average, average)] {
        let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x.tanh() + u, 1.0).unwrap();
        let mdp = Problem::new(kernel, |x, u| saturating(x - 1.0, u), ACTIONS, objective).unwrap();
        let fallback = saturating_facts(1.0).fallback(|_| 0.0, 0.0, 2.0);
        let minorized = saturating_facts(1.0).minorization(Minorization::gaussian(-1.5, 1.5, 1.0).unwrap());
        let certifiers = [Certifier::new(&fallback), Certifier::new(&minorized)];
        for (cells, certifier) in
            [10, 100, 1000].into_iter().flat_map(|n| certifiers.iter().map(move |c| (n, c)))
        {
            let certificate = certifier.certify(&Planner::new(&mdp).solve(&grid(cells)).unwrap()).unwrap();
            for (x, value) in values {
                let interval = certificate.interval(&x).unwrap();
                assert!(
                    interval.contains(value) && (cells < 1000 || interval.width() < 1e-3 * value),
                    "{cells} cells: {interval}"
                );
            }
            if cells == 100 {
                assert_simulates_within(&mdp, &certificate, 0.0);
            }
        }
    }
}

/// Beyond 2 a step costs 1, and the next state has its mean at `trap`. The models agree on the box, and their average
/// costs run up to the ceiling, so no proof can do without a fact about the way back.
#[test]
fn the_average_cost_depends_on_the_way_back() {
    let facts =
        Regularity::new().dynamics_lipschitz(0.0).cost_lipschitz(0.0).cost_at_least(0.0).cost_at_most(1.0);
    let certify = |trap: f64, facts: &Regularity| {
        let kernel = AdditiveNoise::gaussian(move |x: f64, _: f64| trap * f64::from(x > 2.0), 1.0).unwrap();
        let mdp =
            Problem::new(kernel, |x: f64, _: f64| f64::from(x > 2.0), [0.0], Objective::Average).unwrap();
        let grid = UniformQuantizer::new(-8.0, 2.0, 50).unwrap();
        Certifier::new(facts).certify_guess(&mdp, &grid, |_| Ok(0.0))?.interval(&0.0)
    };
    let minorized = |trap| facts.clone().minorization(Minorization::gaussian(0.0, trap, 1.0).unwrap());
    let leaving = 0.022_750_131_948;
    for (trap, returning) in [(0.0, 1.0 - leaving), (2.0, 0.5), (3.0, 0.158_655_253_931)] {
        let (interval, value) = (certify(trap, &minorized(trap)).unwrap(), leaving / (leaving + returning));
        assert!(interval.contains(value) && interval.high < 2.0 * value, "{value} against {interval}");
    }
    assert!(matches!(certify(50.0, &facts), Err(Error::MissingFact { .. })));
    assert!(matches!(certify(3.01, &minorized(3.0)), Err(Error::Contradiction { fact: "minorization", .. })));
    assert!(matches!(certify(6.0, &minorized(6.0)), Err(Error::Precondition { .. })));
}

#[test]
fn the_policy_from_a_bad_guess_keeps_its_promise() {
    let (mdp, grid) = (QUADRATIC.mdp(), UniformQuantizer::new(-5.0, 5.0, 60).unwrap());
    let certificate =
        Certifier::new(&QUADRATIC.slopes()).certify_guess(&mdp, &grid, |x| Ok((3.0 * x).sin())).unwrap();
    assert!(certificate.interval(&1.0).unwrap().contains(QUADRATIC.value));
    assert_simulates_within(&mdp, &certificate, 1.0);
    assert_eq!(certificate.action(&7.0), Ok(0.0), "the fallback acts outside the box");
}

/// With one action the cost is `P·x² + d`, most of which accrues outside a small box.
#[test]
fn quadratic_growth_outside_a_small_box() {
    for (discount, low, high) in [(0.9, -1.0, 1.0), (0.9, 0.5, 2.0), (0.0, -1.0, 1.0), (0.99, -9.0, 9.0)] {
        let kernel = AdditiveNoise::gaussian(|x: f64, _: f64| 0.8 * x, 1.0).unwrap();
        let mdp =
            Problem::new(kernel, |x: f64, _: f64| x * x, [0.0], Objective::Discounted(discount)).unwrap();
        let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(low, high, 400).unwrap()).unwrap();
        let facts = Regularity::new()
            .dynamics_lipschitz(0.8)
            .cost_lipschitz(2.0 * high)
            .cost_at_least(0.0)
            .fallback(|_| 0.0, 0.64, 1.0)
            .fallback_cost_at_most(0.0, 1.0);
        let interval = Certificate::new(&plan, &facts).unwrap().interval(&0.75).unwrap();
        let value = (0.75 * 0.75 + discount / (1.0 - discount)) / (1.0 - 0.64 * discount);
        assert!(interval.contains(value), "{value} against {interval}");
        assert!(
            low > 0.0 || interval.high < 1.1 * value,
            "the fallback's own cost is nearly attained: {interval}"
        );
    }
}

#[test]
fn quadratic_cost_in_three_dimensions() {
    let (gains, deviations) = ([0.5, -0.3, 0.0], [0.5, 0.6, 0.7]);
    let step = |x: [f64; 3], _: f64| std::array::from_fn(|axis| gains[axis] * x[axis]);
    let cost = |x: [f64; 3], _: f64| x.iter().map(|x| x * x).sum();
    let kernel = AdditiveNoise::gaussian(step, deviations).unwrap();
    let mdp = Problem::new(kernel, cost, [0.0], Objective::Discounted(0.9)).unwrap();
    let slopes = |_, _, _, j| [std::array::from_fn(|axis| if axis == j { gains[j] } else { 0.0 }); 2].into();
    let facts = Regularity::new()
        .dynamics_slopes(slopes)
        .cost_slopes(|low, high, _| capped_square_slopes(low, high, f64::INFINITY))
        .cost_outside_at_least(9.0)
        .fallback(|_| 0.0, 0.25, 1.1)
        .fallback_cost_at_most(0.0, 1.0);
    let plan =
        Planner::new(&mdp).solve(&UniformQuantizer::new([-3.0; 3], [3.0; 3], [30, 32, 34]).unwrap()).unwrap();
    let x = [1.0, -0.5, 0.25];
    let interval = Certificate::new(&plan, &facts).unwrap().interval(&x).unwrap();
    let along = |axis: usize| {
        (x[axis] * x[axis] + 9.0 * deviations[axis].powi(2)) / (1.0 - 0.9 * gains[axis].powi(2))
    };
    let value: f64 = (0..3).map(along).sum();
    assert!(interval.contains(value) && interval.width() < 0.06 * value, "{value} against {interval}");
}

/// The next state is standard normal, so the value is the cost plus a constant.
#[test]
fn ranges_cover_a_jump_in_the_cost() {
    let cost = |x: f64, _: f64| if x.abs() > 1.0 { 1.0 } else { 0.0 };
    let kernel = AdditiveNoise::gaussian(|_: f64, _: f64| 0.0, 1.0).unwrap();
    let mdp = Problem::new(kernel, cost, [0.0], Objective::Discounted(0.5)).unwrap();
    let range = |low: f64, high: f64, u| (cost(0.0_f64.clamp(low, high), u), cost(low, u).max(cost(high, u)));
    let facts = Regularity::new()
        .cost_range(range)
        .dynamics_range(|_, _, _| (0.0, 0.0))
        .cost_at_most(1.0)
        .cost_outside_at_least(1.0);
    let certificate = Certificate::new(&Planner::new(&mdp).solve(&grid(1001)).unwrap(), &facts).unwrap();
    for x in [0.0, 1.0, 1.0_f64.next_up(), 3.0] {
        assert!(certificate.interval(&x).unwrap().contains(cost(x, 0.0) + 0.317_310_507_862_914), "at {x}");
    }
    assert!(certificate.interval(&0.0).unwrap().width() < 0.02);
}

/// A peak between the points that are sampled is exactly what the padding is for.
#[test]
fn a_feature_finer_than_the_mesh_is_covered() {
    let ripple = |x: f64| (256.0 * PI * x).sin().abs();
    let grid = UniformQuantizer::new(-8.0, 8.0, 16).unwrap();
    let kernel = AdditiveNoise::gaussian(|_: f64, _: f64| 0.0, 1.0).unwrap();
    let mdp = Problem::new(kernel, |x: f64, _: f64| ripple(x), [0.0], Objective::Discounted(0.5)).unwrap();
    let facts = Regularity::new()
        .cost_lipschitz(256.0 * PI)
        .dynamics_lipschitz(0.0)
        .cost_at_most(1.0)
        .cost_at_least(0.0);
    let certificate = Certifier::new(&facts).certify_guess(&mdp, &grid, |_| Ok(0.0)).unwrap();
    assert!(certificate.interval(&(1.0 / 512.0)).unwrap().contains(1.0 + 2.0 / PI));
}

#[test]
fn a_diffusion_with_constant_noise() {
    let (step, rate) = (0.1, 0.5_f64);
    let kernel = EulerMaruyama::new(Diffusion::new(|x: f64, _: f64| -x, |_: f64, _: f64| 0.8), step).unwrap();
    let objective = ContinuousObjective::DiscountRate(rate);
    let mdp = Problem::continuous_time(kernel, |x: f64, _: f64| x * x, [0.0], objective).unwrap();
    let (discount, weight) = ((-rate * step).exp(), -(-rate * step).exp_m1() / rate);
    let facts = Regularity::new()
        .dynamics_lipschitz(0.9)
        .cost_lipschitz(8.0 * weight)
        .cost_outside_at_least(15.0 * weight)
        .fallback(|_| 0.0, 0.81, 0.064)
        .fallback_cost_at_most(0.0, weight);
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-4.0, 4.0, 400).unwrap()).unwrap();
    let interval = Certificate::new(&plan, &facts).unwrap().interval(&1.0).unwrap();
    let value = weight * (1.0 + 0.064 * discount / (1.0 - discount)) / (1.0 - 0.81 * discount);
    assert!(interval.contains(value) && interval.width() < 0.02 * value, "{value} against {interval}");
}
