//! Diagnosis, refinement, and stopping.

use std::ops::ControlFlow;

use quantized_mdp::Error;
use quantized_mdp::bounds::Certifier;
use quantized_mdp::prelude::*;

use crate::models::*;
use crate::widths::assert_brackets;

#[test]
fn refinement_beats_an_even_grid_of_a_thousand_cells() {
    for (model, share) in [(LINEAR, 1e-4), (WAVY, 2e-4)] {
        let certifier = Certifier::new(&model.slopes()).max_cells(1000);
        let certificate = certifier.refine(&model.plan(100), &1.0, share * model.value).unwrap();
        assert!(certificate.axes()[0].cell_count() <= 1000 && !certificate.was_stopped());
        assert_brackets(certificate.interval(&1.0).unwrap(), model.value, 1e-4, share);
    }
}

#[test]
fn refinement_works_in_the_plane() {
    let certificate = Certifier::new(&swing_slopes()).refine(&swing_plan(30), &[1.0, 0.0], 0.3).unwrap();
    assert_brackets(certificate.interval(&[1.0, 0.0]).unwrap(), 18.89, 0.01, 0.016);
}

#[test]
fn refinement_starts_from_a_single_cell() {
    let certificate = Certifier::new(&LINEAR.slopes()).refine(&LINEAR.plan(1), &1.0, 0.01).unwrap();
    assert_brackets(certificate.interval(&1.0).unwrap(), LINEAR.value, 1e-4, 0.0014);
}

#[test]
fn a_small_box_is_diagnosed_and_widened() {
    let plan = Planner::new(LINEAR.mdp()).solve(&UniformQuantizer::new(-2.0, 2.0, 400).unwrap()).unwrap();
    let facts = LINEAR.slopes().cost_outside_at_least(4.0);
    let certificate = Certificate::new(&plan, &facts).unwrap();
    let (parts, interval) = (certificate.width_parts(&1.0).unwrap(), certificate.interval(&1.0).unwrap());
    assert!(interval.contains(LINEAR.value) && parts.from_box > 10.0 * parts.from_cells, "{parts:?}");
    approx::assert_relative_eq!(parts.from_box + parts.from_cells, interval.width());

    let refined = Certifier::new(&facts).refine(&plan, &1.0, 0.005).unwrap();
    assert!(refined.axes()[0].high() > 2.5);
    assert_brackets(refined.interval(&1.0).unwrap(), LINEAR.value, 1e-4, 0.0007);
}

#[test]
fn coarse_cells_are_diagnosed() {
    let parts = Certificate::new(&LINEAR.plan(50), &LINEAR.slopes()).unwrap().width_parts(&1.0).unwrap();
    assert!(parts.from_cells > 10.0 * parts.from_box, "{parts:?}");
}

/// dX = −X·dt + 0.8·dB with the cost rate X², on 400 cells: the plan, the facts and the average cost of a step.
fn reverting(
    step: f64,
    objective: Objective,
) -> (Plan<impl Mdp<State = f64, Action = f64>, UniformQuantizer<f64>>, Facts<f64>, f64) {
    let (gain, variance) = (1.0 - step, 0.64 * step);
    let facts = Regularity::new()
        .dynamics_slopes(move |_, _, _, _| (gain, gain))
        .cost_slopes(move |low: f64, high: f64, _| (2.0 * step * low, 2.0 * step * high))
        .cost_outside_at_least(15.0 * step)
        .fallback(|_| 0.0, gain * gain, variance)
        .fallback_cost_at_most(0.0, step);
    let kernel = AdditiveNoise::gaussian(move |x: f64, _: f64| gain * x, variance.sqrt()).unwrap();
    let mdp = Problem::new(kernel, move |x: f64, _: f64| step * x * x, [0.0], objective).unwrap();
    let plan = Planner::new(mdp).solve(&UniformQuantizer::new(-4.0, 4.0, 400).unwrap()).unwrap();
    (plan, facts, step * variance / (1.0 - gain * gain))
}

#[test]
fn the_diffusion_in_the_guide() {
    let (plan, facts, value) = reverting(0.01, Objective::Average);
    let interval = Certificate::new(&plan, &facts).unwrap().interval(&1.0).unwrap();
    println!("400 cells, a step of 0.01: {:.3}%", 100.0 * interval.width() / value);
    assert_brackets(interval, value, 0.0, 0.02);
}

/// The drift in a step of 0.001 is far shorter than a cell.
#[test]
fn cells_too_wide_for_a_short_step_are_refused_or_refined() {
    for objective in [Objective::Discounted(0.9995), Objective::Average] {
        let (plan, facts, _) = reverting(0.001, objective);
        let error = Certificate::new(&plan, &facts).unwrap_err();
        assert!(matches!(error, Error::NotConverged { .. }) && error.to_string().contains("more cells"));
    }
    let (plan, facts, value) = reverting(0.001, Objective::Average);
    let refined = Certifier::new(&facts).refine(&plan, &1.0, 0.01 * value).unwrap();
    assert_brackets(refined.interval(&1.0).unwrap(), value, 0.0, 0.01);
}

#[test]
fn a_target_out_of_reach_is_an_error_that_says_why() {
    let result = Certifier::new(&LINEAR.slopes()).max_cells(200).refine(&LINEAR.plan(50), &1.0, 1e-9);
    assert!(
        matches!(result, Err(Error::TargetMissed { reached, cause, .. }) if reached < 0.05 && cause.contains("max_cells"))
    );
    for width in [0.0, -1.0, f64::NAN] {
        let result = Certifier::new(&LINEAR.slopes()).refine(&LINEAR.plan(50), &1.0, width);
        assert!(matches!(result, Err(Error::InvalidParameter { .. })));
    }
}

#[test]
fn stopping_keeps_a_true_interval() {
    for task in [Task::Solving, Task::Refining] {
        let stop = move |progress: &Progress| match progress.task == task && progress.done == 2 {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let certificate =
            Certifier::new(&LINEAR.slopes()).observer(stop).refine(&LINEAR.plan(50), &1.0, 1e-9).unwrap();
        assert!(certificate.was_stopped() && certificate.interval(&1.0).unwrap().contains(LINEAR.value));
    }
}

#[test]
fn a_stop_while_planning_again_keeps_the_best_certificate() {
    let stop = |progress: &Progress| {
        if progress.task == Task::Building { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let (plan, certifier) = (LINEAR.plan(50), Certifier::new(&LINEAR.slopes()).observer(stop));
    let certificate = certifier.refine(&plan, &1.0, 1e-9).unwrap();
    assert!(certificate.was_stopped());
    assert_eq!(certificate.interval(&1.0), certifier.certify(&plan).unwrap().interval(&1.0));
}

#[test]
fn an_unfinished_plan_only_widens_the_interval() {
    let stop = |progress: &Progress| {
        if progress.task == Task::Solving { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let plan = Planner::new(LINEAR.mdp())
        .observer(stop)
        .solve(&UniformQuantizer::new(-5.0, 5.0, 300).unwrap())
        .unwrap();
    assert!(plan.was_stopped());
    assert_brackets(
        Certificate::new(&plan, &LINEAR.slopes()).unwrap().interval(&1.0).unwrap(),
        LINEAR.value,
        1e-4,
        0.2,
    );
}
