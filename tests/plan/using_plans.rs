//! Values, actions and tables at real states.

use std::ops::ControlFlow;

use quantized_mdp::Error;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{ContinuousCDF, Normal};

use crate::problems::{self, Frame};
use crate::{Outcome, assert_close};

#[test]
fn a_plan_and_its_table_cost_the_optimum_on_the_true_system() -> Outcome {
    let mdp = problems::regulator(Frame::OWN, Objective::Discounted(0.95));
    let plan = Planner::new(&mdp).solve(&Frame::OWN.line(-6.0, 6.0, 400))?;
    assert!((plan.action(&1.0)? + 0.6388).abs() < 0.05);
    let (table, simulation) = (plan.table()?, MonteCarlo::new(&mdp).paths(2000).seed(7));
    assert_close(table.value(&1.005)?, plan.value(&1.005)?, 1e-12);
    for simulated in [simulation.evaluate(&plan, &1.0)?, simulation.evaluate(&table, &1.0)?] {
        assert!((simulated.mean() - 25.779_47).abs() < 4.0 * simulated.std_error());
    }
    Ok(())
}

#[test]
fn feasibility_is_judged_at_the_real_state() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x - u, 0.0)?;
    let mdp = Problem::new(kernel, |_: f64, u: f64| -u, [0.0, 0.3], Objective::Discounted(0.9))?
        .feasible(|x, u| u <= x);
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(0.0, 1.0, 2)?)?;
    assert_eq!([0.29, 0.31, 0.51].map(|x| plan.action(&x).unwrap()), [0.0, 0.3, 0.3]);

    // In one bin the representative may sell, but a state below it may not.
    let table = Planner::new(&mdp).solve(&UniformQuantizer::new(0.0, 1.0, 1)?)?.table()?;
    assert_eq!((table.action(&0.29)?, table.action_among(&0.29, |&u| u <= 0.29)?), (0.3, 0.0));
    assert_close(MonteCarlo::new(&mdp).paths(2).evaluate(&table, &0.59)?.mean(), -0.3, 1e-12);
    Ok(())
}

#[test]
fn an_action_that_wins_only_between_the_nodes_is_found() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.005)?;
    let mdp =
        Problem::new(kernel, |_, u: f64| 10.0 + u * u, linspace(-2.0, 2.0, 81), Objective::Discounted(0.95))?
            .terminal_states(|x| (x.abs() < 0.05).then_some(0.0));
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-2.0, 2.0, 8)?)?;
    assert_close(plan.value(&1.25)?, 10.0 + 1.25 * 1.25, 1e-9);
    Ok(())
}

#[test]
fn outside_the_box_there_is_an_action_but_no_value() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.3)?;
    let mdp =
        Problem::new(kernel, |x: f64, u: f64| x * x + u * u, [-1.0, 0.0, 1.0], Objective::Discounted(0.9))?;
    let grid = UniformQuantizer::new(-4.0, 4.0, 80)?;
    let plan = Planner::new(&mdp).solve(&grid)?;
    assert_eq!(plan.value(&4.5), Err(Error::OutsideBox { state: "4.5".into() }));
    assert_eq!((plan.action(&40.0)?, plan.action(&-40.0)?), (-1.0, 1.0));
    assert!(matches!(plan.action(&f64::NAN), Err(Error::InvalidState { .. })));
    assert!(Planner::new(&mdp).solve(&OverflowQuantizer::new(grid))?.value(&4.5)? > 4.5 * 4.5);
    Ok(())
}

#[test]
fn the_mass_outside_is_that_of_the_true_process() -> Outcome {
    // From 0, the variance after t steps is (1 − 0.81ᵗ)/0.19.
    let outside = |t: i32| 2.0 * Normal::standard().sf(3.0 / ((1.0 - 0.81_f64.powi(t)) / 0.19).sqrt());
    let cases = [
        (Objective::Average, outside(1000)),
        (Objective::Discounted(0.8), (1..200).map(|t| 0.2 * 0.8_f64.powi(t) * outside(t)).sum()),
        (Objective::horizon(5), (1..=5).map(outside).sum::<f64>() / 6.0),
    ];
    for (objective, answer) in cases {
        let mdp =
            Problem::new(AdditiveNoise::gaussian(|x: f64, _: ()| 0.9 * x, 1.0)?, |x, _| x, [()], objective)?;
        assert_close(
            Planner::new(&mdp).solve(&Frame::OWN.line(-3.0, 3.0, 100))?.mass_outside(&0.0)?,
            answer,
            0.02,
        );
        assert!(Planner::new(&mdp).solve(&Frame::OWN.line(-20.0, 20.0, 100))?.mass_outside(&0.0)? < 1e-9);
    }
    Ok(())
}

#[test]
fn a_cost_of_the_next_state_is_expected_by_plans_and_drawn_by_simulation() -> Outcome {
    // Each next state is N(1, 4), so E x′² = 5.
    let additive = AdditiveNoise::gaussian(|_: f64, _: ()| 1.0, 2.0)?;
    let shocked = ShockDriven::new(|_: f64, _: (), w: f64| w, Normal::new(1.0, 2.0)?);
    let listed = FiniteOutcomes::new(|_: f64, _: ()| [(-1.0, 0.5), (3.0, 0.5)]);
    for kernel in [&additive as &dyn Kernel<State = f64, Action = ()>, &shocked, &listed] {
        let mdp = Problem::new(kernel, |_, _| 1.0, [()], Objective::Discounted(0.5))?
            .with_transition_cost(|_, _, next| next * next);
        for planner in [Planner::new(&mdp), Planner::new(&mdp).weighting(Weighting::Point)] {
            assert_close(planner.solve(&Frame::OWN.line(-1.0, 1.0, 8))?.value(&0.0)?, 12.0, 1e-7);
        }
        let simulated = MonteCarlo::new(&mdp).paths(4000).evaluate(&|_| (), &0.0)?;
        assert!((simulated.mean() - 12.0).abs() < 4.0 * simulated.std_error());
    }
    Ok(())
}

#[test]
fn an_american_put_is_priced_by_stopping() -> Outcome {
    // Fifty exercise dates in a year, with spot 36, strike 40, rate 6% and volatility 20%. Longstaff and
    // Schwartz ("Valuing American Options by Simulation", table 1) give 4.478 by finite differences.
    let step = 1.0_f64 / 50.0;
    let payoff = |log_price: f64| (40.0 - log_price.exp()).max(0.0);
    let kernel = AdditiveNoise::gaussian(|x: f64, _: bool| x + 0.04 * step, 0.2 * step.sqrt())?;
    let objective = Objective::FiniteHorizon { stages: 50, discount: (-0.06 * step).exp() };
    let mdp = Problem::new(
        kernel,
        |x, exercise| if exercise { -payoff(x) } else { 0.0 },
        [false, true],
        objective,
    )?
    .stop_when(|_, exercise| exercise)
    .with_terminal_cost(|x| -payoff(x));
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(2.5, 5.0, 500)?)?;
    assert_close(plan.value(&36.0_f64.ln())?, -4.478, 2e-4);
    let simulated = MonteCarlo::new(&mdp).paths(20_000).evaluate(&plan.table()?, &36.0_f64.ln())?;
    assert!((simulated.mean() + 4.478).abs() < 4.0 * simulated.std_error());
    Ok(())
}

#[test]
fn the_observer_can_stop_building_and_solving() -> Outcome {
    let stop_at = |task| {
        move |progress: &Progress| {
            if progress.task == task { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    };
    let (mdp, grid) = (problems::pendulum(), Frame::OWN.plane([4.0; 2], 30));
    assert!(matches!(
        Planner::new(&mdp).observer(stop_at(Task::Building)).solve(&grid),
        Err(Error::Stopped { .. })
    ));
    let (early, finished) =
        (Planner::new(&mdp).observer(stop_at(Task::Solving)).solve(&grid)?, Planner::new(&mdp).solve(&grid)?);
    assert!(early.was_stopped() && !finished.was_stopped());
    let gap = (early.solution().values()[0] - finished.solution().values()[0]).abs();
    assert!(gap > 1e-3 && gap <= early.solution().error_bound());
    Ok(())
}
