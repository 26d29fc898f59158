//! Bad limits, and what needs a list.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use quantized_mdp::prelude::*;
use quantized_mdp::{Error, Result};

use crate::Outcome;

fn drifting(limits: ActionBox<'_, f64, f64>) -> impl Mdp<State = f64, Action = f64> {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.5 * x + u, 0.1).unwrap();
    Problem::new(kernel, |x, u| x * x + u * u, limits, Objective::Discounted(0.9)).unwrap()
}

fn line() -> UniformQuantizer<f64> {
    UniformQuantizer::new(-2.0, 2.0, 16).unwrap()
}

#[test]
fn fixed_limits_must_be_finite_and_in_order() {
    for (low, high, culprit) in [
        (f64::NAN, 1.0, "least"),
        (0.0, f64::INFINITY, "greatest"),
        (1.0, 0.0, "greatest"),
        (f64::MIN, f64::MAX, "greatest"),
    ] {
        let error = ActionBox::<f64, f64>::new(low, high).unwrap_err();
        assert!(matches!(error, Error::InvalidParameter { name, .. } if name.contains(culprit)), "{error}");
    }
    let no_choices = ActionBox::per_choice([false; 0], |_: f64, _| (0.0, 1.0));
    assert_eq!(no_choices.unwrap_err(), Error::Empty { what: "choices" });
}

#[test]
fn limits_that_fail_at_some_state_are_an_error_that_names_it() {
    for bad in [(1.0, 0.0), (f64::NAN, 0.0), (0.0, f64::INFINITY)] {
        let limits = ActionBox::varying(move |x: f64| if x == 0.75 { bad } else { (-1.0, 1.0) });
        let error = Planner::new(drifting(limits)).solve(&line()).unwrap_err();
        assert!(matches!(&error, Error::InvalidLimits { state, .. } if state == "0.75"), "{error}");
    }
}

#[test]
fn no_closure_is_called_outside_the_limits() -> Outcome {
    let (has_strayed, limits) =
        (AtomicBool::new(false), |x: f64| (0.1 * x.sin() - 0.3, 0.1 + 0.07 * x.cos()));
    let watch = |x: f64, u: f64| _ = has_strayed.fetch_or(!(limits(x).0..=limits(x).1).contains(&u), Relaxed);
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| (watch(x, u), 0.9 * x + u).1, 0.3)?;
    let mdp = Problem::new(
        kernel,
        |x, u| (watch(x, u), x * x + 0.1 * u * u).1,
        ActionBox::varying(limits),
        Objective::Discounted(0.9),
    )?
    .feasible(|x, u| (watch(x, u), true).1);
    let plan = Planner::new(&mdp).solve_to_tolerance(&1.0, 1e-3)?;
    plan.policy_loss_estimate(&1.0)?;
    MonteCarlo::new(&mdp).paths(20).evaluate(&plan.interpolated_policy()?, &1.0)?;
    let error = MonteCarlo::new(&mdp).evaluate(&|_: f64| 0.5, &1.0).unwrap_err();
    assert!(matches!(error, Error::InfeasibleAction { .. }) && !has_strayed.load(Relaxed), "{error}");
    Ok(())
}

#[test]
fn what_needs_a_list_points_to_an_action_grid() -> Outcome {
    let mdp = drifting(ActionBox::new(-1.0, 1.0)?);
    let (plan, objective) = (Planner::new(&mdp).solve(&line())?, mdp.objective());
    let attempts: [Result<()>; 7] = [
        plan.table().map(drop),
        plan.action_values(&0.0).map(drop),
        Planner::new(&mdp).weighting(Weighting::Point).solve(&line()).map(drop),
        QLearning::new(line(), mdp.actions(), objective).map(drop),
        EmpiricalModel::new(line(), mdp.actions(), objective).map(drop),
        Explorer::new(&mdp, 0.0).run(&mut QLearning::new(line(), &[0.0], objective)?, 10).map(drop),
        MonteCarlo::new(&mdp).evaluate(&RandomPolicy::new(), &0.0).map(drop),
    ];
    for (index, attempt) in attempts.into_iter().enumerate() {
        assert!(
            attempt.as_ref().is_err_and(|error| error.to_string().contains("`ActionGrid`")),
            "{index}: {attempt:?}"
        );
    }
    Ok(())
}
