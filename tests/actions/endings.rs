//! Boxes with terminal states, walls, stopping, and actions that are not feasible.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::{Outcome, assert_close, assert_near};

#[test]
fn the_total_cost_of_a_journey_is_that_of_the_best_number_of_equal_steps() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.0)?;
    let mdp = Problem::new(kernel, |_, u| 1.0 + u * u, ActionBox::new(-1.0, 3.0)?, Objective::Total)?
        .terminal_states(|x| (x >= 0.0).then_some(0.0));
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-6.0, 0.5, 130)?)?;
    for (distance, steps) in [(0.83, 1.0), (2.12, 2.0), (4.87, 5.0)] {
        assert_close(plan.value(&-distance)?, steps + distance * distance / steps, 1e-6);
        assert_near(plan.action(&-distance)?, distance / steps, 1e-4);
    }
    Ok(())
}

#[test]
fn a_diffusion_is_steered_out_of_an_interval() -> Outcome {
    // With the running cost 1 + u²/2, e^(−V) solves a linear equation.
    let kernel = EulerMaruyama::new(Diffusion::new(|_: f64, u: f64| u, |_: f64, _: f64| 1.0), 0.002)?
        .absorbing(-1.0, 1.0, |_| 0.0)?;
    let mdp = Problem::continuous_time(
        kernel,
        |_, u| 1.0 + 0.5 * u * u,
        ActionBox::new(-3.0, 3.0)?,
        ContinuousObjective::Total,
    )?;
    let (plan, root) = (Planner::new(&mdp).solve(&UniformQuantizer::new(-1.0, 1.0, 40)?)?, 2.0_f64.sqrt());
    for x in [0.0, 0.33, -0.71] {
        let error = plan.value(&x)? - (root.cosh() / (root * x).cosh()).ln();
        assert!(
            error.abs() <= plan.time_step_error_estimate(&x)? + plan.error_estimate(&x)?
                && error.abs() < 3e-3,
            "{error}"
        );
        assert_near(plan.action(&x)?, root * (root * x).tanh(), 5e-3);
    }
    Ok(())
}

#[test]
fn stopping_is_one_of_the_choices() -> Outcome {
    // Stopping costs x², and n equal steps before it leave x²/(n + 1) at a fee of 1 each.
    let limits =
        ActionBox::per_choice([true, false], |_: f64, stops| if stops { (0.0, 0.0) } else { (-4.0, 4.0) })?;
    let kernel = AdditiveNoise::gaussian(|x: f64, (_, u): (bool, f64)| x + u, 0.0)?;
    let cost = |x: f64, (stops, u): (bool, f64)| if stops { x * x } else { 1.0 + u * u };
    let mdp = Problem::new(kernel, cost, limits, Objective::Total)?.stop_when(|_, (stops, _)| stops);
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-5.0, 5.0, 150)?)?;
    for (x, steps) in [(1.1, 0.0), (-1.9, 1.0), (4.1, 3.0)] {
        assert_close(plan.value(&x)?, steps + x * x / (steps + 1.0), 1e-6);
        assert_eq!(plan.action(&x)?.0, steps == 0.0);
    }
    Ok(())
}

#[test]
fn the_best_action_may_lie_on_a_slanted_edge_of_what_is_feasible() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, _: [f64; 2]| x, 0.0)?;
    let cost = |_: f64, [a, b]: [f64; 2]| (a - 1.0).powi(2) + 3.0 * (b - 1.0).powi(2);
    let mdp = Problem::new(kernel, cost, ActionBox::new([0.0; 2], [1.0; 2])?, Objective::Discounted(0.5))?
        .feasible(|x, [a, b]| a + b <= x);
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(0.8, 1.8, 10)?)?;
    let [a, b] = plan.action(&1.23)?;
    assert!(a + b <= 1.23);
    assert_near(a, 1.0 - 0.75 * 0.77, 1e-4);
    assert_close(plan.value(&1.23)?, 2.0 * 0.75 * 0.77 * 0.77, 1e-7);
    Ok(())
}

#[test]
fn a_cliff_is_kept_clear_of_and_a_doomed_state_is_an_error() -> Outcome {
    // Beyond 1 nothing is feasible, and beyond ½ no push can hold the state back.
    for objective in [Objective::Discounted(0.9), Objective::horizon(40)] {
        let kernel = FiniteOutcomes::new(|x: f64, u: f64| [-0.05, 0.05].map(|w| (2.0 * x + u + w, 0.5)));
        let mdp = Problem::new(kernel, |_, u| u * u, ActionBox::new(-0.55, 0.55)?, objective)?
            .feasible(|x, _| x.abs() <= 1.0);
        let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-1.2, 1.2, 240)?)?;
        let simulated = MonteCarlo::new(&mdp).paths(100).evaluate(&plan, &0.2)?;
        assert_near(
            plan.value(&0.2)?,
            simulated.mean(),
            4.0 * simulated.std_error() + 0.01 * simulated.mean(),
        );
        assert!(matches!(plan.value(&0.7), Err(Error::DeadEnd { .. })));
    }
    Ok(())
}

#[test]
fn a_jump_in_the_cost_is_averaged_over() -> Outcome {
    // The next state is standard normal whatever is done, and lies above 0.33 with this chance.
    let kernel = AdditiveNoise::gaussian(|_: f64, _: f64| 0.0, 1.0)?;
    let mdp = Problem::new(
        kernel,
        |x, u| f64::from(x > 0.33) + u * u,
        ActionBox::new(-1.0, 2.0)?,
        Objective::Average,
    )?;
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-7.0, 7.0, 140)?)?;
    assert_close(plan.value(&0.0)?, 0.370_699_98, 1e-3);
    Ok(())
}
