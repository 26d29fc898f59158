use approx::assert_relative_eq;
use quantized_mdp::prelude::*;

use crate::{assert_refused, idle, scheme};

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
    let refused = |objective, cause| {
        assert_refused(
            Problem::continuous_time(scheme(|x| x, |x| x, 0.1), |x, ()| x, [()], objective),
            cause,
        );
    };
    for rate in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        refused(ContinuousObjective::DiscountRate(rate), "the discount rate is");
    }
    refused(ContinuousObjective::DiscountRate(1e-30), "large enough to tell from 0");
    for (duration, cause) in
        [(0.0, "number of stages"), (0.25, "a whole number"), (f64::NAN, "duration is NaN")]
    {
        refused(ContinuousObjective::horizon(duration), cause);
    }
    let timeless = AdditiveNoise::gaussian(|x: f64, (): ()| x, 1.0).unwrap();
    assert_refused(
        Problem::continuous_time(timeless, |x, ()| x, [()], ContinuousObjective::Average),
        "no time step",
    );
}

#[test]
fn stopping_costs_a_sum_whatever_the_order_of_the_calls() -> quantized_mdp::Result<()> {
    let kernel = EulerMaruyama::new(Diffusion::new(|_: f64, _: bool| 0.0, |_, _| 1.0), 0.25)?;
    let problem = |objective| Problem::continuous_time(&kernel, |_, _| 3.0, [false, true], objective);
    let (discounted, stops) = (ContinuousObjective::DiscountRate(2.0), |_, stop| stop);
    for (mdp, costs) in [
        (problem(discounted)?.stop_when(stops), [-1.5 * (-0.5_f64).exp_m1(), 3.0]),
        (problem(discounted)?.stop_when(stops).step_times_rate()?, [0.75, 3.0]),
        (problem(discounted)?.step_times_rate()?.stop_when(stops), [0.75, 3.0]),
        (problem(ContinuousObjective::Total)?.stop_when(stops), [0.75, 3.0]),
        // An average is per unit of time, so a sum counts as it would if it were spread over the step.
        (problem(ContinuousObjective::Average)?.stop_when(stops).step_times_rate()?, [3.0, 12.0]),
    ] {
        assert_relative_eq!([false, true].map(|stop| mdp.cost(&0.0, &stop))[..], costs, max_relative = 1e-14);
    }
    Ok(())
}

#[test]
fn an_american_put_has_the_price_of_longstaff_and_schwartz() -> quantized_mdp::Result<()> {
    for (origin, unit) in [(0.0, 1.0), (1e4, 1.0), (-1e-5, 1e-6)] {
        let payoff = move |y: f64| (40.0 * unit - (y - origin)).max(0.0);
        let sde = Diffusion::new(|y: f64, _: bool| 0.06 * (y - origin), |y: f64, _: bool| 0.2 * (y - origin));
        let objective = ContinuousObjective::FiniteHorizon { duration: 1.0, discount_rate: 0.06 };
        let cost = move |y: f64, stop: bool| -payoff(y) * f64::from(stop);
        let mdp = Problem::continuous_time(EulerMaruyama::new(sde, 0.02)?, cost, [false, true], objective)?
            .stop_when(|_, stop| stop)
            .with_terminal_cost(move |y| -payoff(y));
        let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(origin, origin + 100.0 * unit, 400)?)?;
        let start = origin + 36.0 * unit;
        assert_relative_eq!(plan.value(&start)? / unit, -4.478, epsilon = 0.003);
        let simulated = MonteCarlo::new(&mdp).paths(4000).evaluate(&plan, &start)?;
        assert!((simulated.mean() + 4.478 * unit).abs() < 4.0 * simulated.std_error(), "{simulated:?}");
    }
    Ok(())
}

#[test]
fn the_total_cost_of_a_unit_rate_is_the_time_of_exit() -> quantized_mdp::Result<()> {
    // Brownian motion leaves (−1, 1) after 1 − x² on average. The step in which it does so is paid in full.
    let kernel = scheme(|_| 0.0, |_| 1.0, 0.01).absorbing(-1.0, 1.0, |_| 0.0)?;
    let mdp = Problem::continuous_time(kernel, |_, ()| 1.0, [()], ContinuousObjective::Total)?;
    let cost = MonteCarlo::new(mdp).paths(20_000).evaluate(&idle, &0.5)?;
    assert!((cost.mean() - 0.755).abs() < 4.0 * cost.std_error() && cost.std_error() < 0.01, "{cost:?}");
    Ok(())
}

#[test]
fn an_action_grid_covers_its_box_within_its_radius() {
    let grid = ActionGrid::new([-1.0, 0.0, 5.0], [1.0, 0.5, 5.0], [5, 1, 1]).unwrap();
    assert_eq!(grid.actions(), [-1.0, -0.5, 0.0, 0.5, 1.0].map(|first| [first, 0.25, 5.0]));
    assert_relative_eq!(grid.covering_radius(), 0.125_f64.sqrt());
    for (low, high, count, cause) in [
        (1.0, 0.0, 2, "the greatest action"),
        (f64::NAN, 0.0, 2, "the least action"),
        (0.0, 1.0, 0, "the number of actions"),
        (0.0, 1.0, usize::MAX, "the grid of actions needs"),
    ] {
        assert_refused(ActionGrid::new(low, high, count), cause);
    }
}
