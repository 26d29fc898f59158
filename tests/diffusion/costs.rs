use approx::assert_relative_eq;
use quantized_mdp::prelude::*;

use crate::{idle, scheme};

#[test]
fn a_constant_rate_costs_the_same_at_any_step() {
    let horizon = ContinuousObjective::FiniteHorizon { duration: 2.0, discount_rate: 0.5 };
    for (objective, exact) in [
        (ContinuousObjective::DiscountRate(0.5), 6.0),
        (ContinuousObjective::Average, 3.0),
        (ContinuousObjective::horizon(2.0), 6.0),
        (horizon, 6.0 * (1.0 - (-1.0_f64).exp())),
    ] {
        for step in [1.0, 0.1] {
            let kernel = scheme(|_| 0.0, |_| 1.0, step).substeps(3).unwrap();
            let mdp = Problem::continuous_time(kernel, |_, ()| 3.0, vec![()], objective).unwrap();
            for simulation in [MonteCarlo::new(&mdp), MonteCarlo::new(&mdp).along_substeps()] {
                assert_relative_eq!(
                    simulation.evaluate(&idle, &0.0).unwrap().mean(),
                    exact,
                    max_relative = 2e-4
                );
            }
        }
    }
}

#[test]
fn the_papers_stage_cost_is_the_step_times_the_rate() {
    let objective = ContinuousObjective::DiscountRate(2.0);
    let mdp = Problem::continuous_time(scheme(|_| 0.0, |_| 1.0, 0.25), |x, ()| x, vec![()], objective);
    let mdp = mdp.unwrap().step_times_rate().unwrap();
    assert_eq!((mdp.cost(&3.0, &()), mdp.objective()), (0.75, Objective::Discounted((-0.5_f64).exp())));
}

#[test]
fn an_average_of_lump_sums_is_per_unit_of_time() {
    let objective = ContinuousObjective::Average;
    let mdp = Problem::continuous_time(scheme(|_| 2.0, |_| 0.0, 0.25), |_, ()| 1.0, vec![()], objective);
    let mdp = mdp.unwrap().with_transition_cost(|x, (), next| next - x);
    assert_relative_eq!(MonteCarlo::new(&mdp).evaluate(&idle, &0.0).unwrap().mean(), 3.0);
}

#[test]
fn substeps_give_the_continuous_time_cost_of_a_long_step() {
    // For Brownian motion from 0, ∫ e⁻ᵗ E X² dt = 1, while the sampled MDP has h/(eʰ − 1).
    let kernel = scheme(|_| 0.0, |_| 1.0, 1.0).substeps(100).unwrap();
    let mdp =
        Problem::continuous_time(kernel, |x, ()| x * x, vec![()], ContinuousObjective::DiscountRate(1.0));
    let simulation = MonteCarlo::new(mdp.unwrap()).paths(10_000);
    let sampled = simulation.evaluate(&idle, &0.0).unwrap();
    let continuous = simulation.along_substeps().evaluate(&idle, &0.0).unwrap();
    for (cost, exact) in [(sampled, 1.0 / 1.0_f64.exp_m1()), (continuous, 1.0)] {
        assert!((cost.mean() - exact).abs() < 4.0 * cost.std_error(), "{cost:?}");
    }
}

#[test]
fn the_burn_in_is_measured_in_time() {
    let kernel = scheme(|x| -x, |_| 1.0, 1e-4);
    let mdp =
        Problem::continuous_time(kernel, |x, ()| x * x, vec![()], ContinuousObjective::Average).unwrap();
    let cost = MonteCarlo::new(&mdp).paths(100).evaluate(&idle, &5.0).unwrap();
    assert!((cost.mean() - 0.5).abs() < 4.0 * cost.std_error() && cost.std_error() < 0.03, "{cost:?}");
}

#[test]
fn impossible_objectives_are_errors() {
    let rates = [0.0, -1.0, f64::NAN, f64::INFINITY, 1e-30].map(ContinuousObjective::DiscountRate);
    for objective in rates.into_iter().chain([0.0, 0.25, f64::NAN].map(ContinuousObjective::horizon)) {
        assert!(Problem::continuous_time(scheme(|x| x, |x| x, 0.1), |x, ()| x, vec![()], objective).is_err());
    }
    let timeless = AdditiveNoise::gaussian(|x: f64, (): ()| x, 1.0).unwrap();
    assert!(Problem::continuous_time(timeless, |x, ()| x, vec![()], ContinuousObjective::Average).is_err());
}

#[test]
fn an_action_grid_covers_its_box_within_its_radius() {
    let grid = ActionGrid::new([-1.0, 0.0, 5.0], [1.0, 0.5, 5.0], [5, 1, 1]).unwrap();
    assert_eq!(grid.actions(), [-1.0, -0.5, 0.0, 0.5, 1.0].map(|first| [first, 0.25, 5.0]));
    assert_relative_eq!(grid.covering_radius(), 0.125_f64.sqrt());
    for (low, high, count) in [(1.0, 0.0, 2), (f64::NAN, 0.0, 2), (0.0, 1.0, 0), (0.0, 1.0, usize::MAX)] {
        assert!(ActionGrid::new(low, high, count).is_err());
    }
}
