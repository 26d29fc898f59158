//! The error estimate, and solving to a tolerance.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use quantized_mdp::Error;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{LogNormal, Poisson};

use crate::problems::{self, FRAMES, Frame};
use crate::{Outcome, assert_close, meets};

// Where actions are gridded, the answers are those for the same finite actions.

#[test]
fn scalar_problems_meet_the_tolerance_in_any_frame() {
    for frame in FRAMES {
        meets(problems::regulator(frame, Objective::Discounted(0.95)), frame.out(1.0), 25.779_47, 1e-3);
        meets(problems::growth(frame), frame.out(1.0), 27.029_37, 1e-3);
        meets(problems::job_search(frame), frame.out(10.0), -3_615.684_699, 1e-3);
        meets(problems::base_stock(frame, Objective::Discounted(0.9)), frame.out(0.0), 266.597_4, 1e-3);
        meets(problems::saturating(frame), frame.out(1.0), 2.425_279_707, 1e-3);
        meets(problems::minorized(frame, Objective::Average), frame.out(0.0), 0.441_594_410_2, 1e-3);
        meets(problems::minorized(frame, Objective::Discounted(0.9)), frame.out(0.0), 4.565_918_339, 1e-3);
        meets(problems::tiger(frame), frame.out(0.5), -19.371_368_37, 1e-3);
        meets(problems::heavy_tailed(frame), frame.out(0.0), 13.227, 1e-3);
    }
}

/// Rounding the best action to a grid of spacing d costs `(R + βBᵀPB)·d²/12` a step on average, once the noise
/// has spread the state. From the origin the first action is exactly 0.
fn correlated_answer() -> f64 {
    12.805_170_7 + 0.9 / 0.1 * (0.5 + 0.9 * 1.708_209_462) * 0.2 * 0.2 / 12.0
}

#[test]
fn planar_problems_meet_the_tolerance_in_any_frame() {
    for frame in FRAMES {
        let origin = [frame.out(0.0); 2];
        meets(problems::correlated(frame, Objective::Discounted(0.9)), origin, correlated_answer(), 1e-3);
        meets(problems::double_integrator(frame, Objective::Discounted(0.9)), origin, 6.2105, 1e-2);
    }
}

#[test]
fn tight_tolerances_are_met() {
    for tolerance in [1e-4, 1e-6] {
        meets(problems::saturating(Frame::OWN), 1.0, 2.425_279_707, tolerance);
        meets(problems::minorized(Frame::OWN, Objective::Average), 0.0, 0.441_594_410_2, tolerance);
    }
}

#[test]
fn a_box_that_cuts_off_heavy_tails_is_extended() -> Outcome {
    let plan = Planner::new(problems::heavy_tailed(Frame::OWN)).solve(&Frame::OWN.line(-2.0, 2.0, 400))?;
    // Clamped to its box, the finite model is a fifth too cheap.
    assert_close(plan.solution().values()[200] / 13.227, 0.79, 0.01);
    assert_close(plan.value(&0.0)?, 13.227, 2e-4);
    Ok(())
}

#[test]
fn the_estimate_tracks_the_true_error_over_many_grids() {
    fn compare<M: Mdp, Q: Quantizer<State = M::State> + Clone>(
        mdp: &M,
        grid: Q,
        x: M::State,
        answer: f64,
    ) -> Option<f64> {
        let plan = Planner::new(mdp).solve(&grid).unwrap();
        let error = (plan.value(&x).unwrap() - answer).abs();
        (error > 1e-5 * answer.abs()).then(|| plan.error_estimate(&x).unwrap() / error)
    }
    fn on_line(mdp: impl problems::Scalar, boxes: [(f64, f64); 2], x: f64, answer: f64) -> Vec<f64> {
        let grids = boxes.into_iter().flat_map(|(low, high)| {
            [12, 17, 25, 40, 63, 100, 130].map(|cells| Frame::OWN.line(low, high, cells))
        });
        grids.filter_map(|grid| compare(&mdp, grid, x, answer)).collect()
    }
    fn on_plane(mdp: impl problems::Planar, answer: f64) -> Vec<f64> {
        let grids = [([5.0, 4.0], 14), ([5.0, 4.0], 41), ([1.5, 1.5], 21)]
            .map(|(radii, cells)| Frame::OWN.plane(radii, cells));
        grids.into_iter().filter_map(|grid| compare(&mdp, grid, [0.0; 2], answer)).collect()
    }
    let (own, boxes) = (Frame::OWN, [(-6.0, 6.0), (-2.0, 2.0)]);
    let by_problem = [
        on_line(problems::regulator(own, Objective::Discounted(0.95)), boxes, 1.0, 25.779_47),
        on_line(problems::growth(own), [(0.1, 2.0), (0.55, 1.1)], 1.0, 27.029_37),
        on_line(problems::job_search(own), [(0.0, 100.0), (0.0, 45.0)], 10.0, -3_615.684_699),
        on_line(
            problems::base_stock(own, Objective::Discounted(0.9)),
            [(-80.0, 40.0), (-20.0, 20.0)],
            0.0,
            266.597_4,
        ),
        on_line(problems::saturating(own), boxes, 1.0, 2.425_279_707),
        on_line(problems::minorized(own, Objective::Average), boxes, 0.0, 0.441_594_410_2),
        on_line(problems::minorized(own, Objective::Discounted(0.9)), boxes, 0.0, 4.565_918_339),
        on_line(problems::heavy_tailed(own), [(-20.0, 20.0), (-2.0, 2.0)], 0.0, 13.227),
        on_plane(problems::correlated(own, Objective::Discounted(0.9)), correlated_answer()),
        on_plane(problems::double_integrator(own, Objective::Discounted(0.9)), 6.2105),
    ];
    let mut ratios = by_problem.concat();
    ratios.sort_by(f64::total_cmp);
    println!("{} cases: least {:.2}, median {:.2}", ratios.len(), ratios[0], ratios[ratios.len() / 2]);
    assert!(ratios[0] >= 1.0 && ratios[ratios.len() / 2] <= 3.0, "{by_problem:.2?}");
}

#[test]
fn wealth_is_never_negative_during_the_search() -> Outcome {
    // log x is a stable linear process, so the discounted cost of (log x)² has a closed form.
    let went_negative = AtomicBool::new(false);
    let kernel = ShockDriven::new(|x: f64, _: (), w: f64| x.powf(0.8) * w, LogNormal::new(0.0, 0.3)?);
    let cost = |x: f64, _: ()| {
        went_negative.fetch_or(x <= 0.0, Ordering::Relaxed);
        x.ln().powi(2)
    };
    meets(
        Problem::new(kernel, cost, [()], Objective::Discounted(0.9))?,
        1.0,
        0.09 * 0.9 / 0.1 / (1.0 - 0.9 * 0.64),
        1e-3,
    );
    assert!(!went_negative.into_inner());
    Ok(())
}

#[test]
fn the_search_finds_a_distant_goal_and_a_narrow_well() -> Outcome {
    // Ten full steps reach the goal, at the costs 10², 9², …
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.0)?;
    let mdp =
        Problem::new(kernel, |x: f64, _| (x - 10.0).powi(2), [-1.0, 0.0, 1.0], Objective::Discounted(0.9))?;
    meets(mdp, 0.0, (0..10).map(|t| 0.9_f64.powi(t) * f64::from(10 - t).powi(2)).sum(), 1e-3);

    // After one step the state is N(0, 1) for ever, where E exp(−x²/2) = 1/√2.
    let kernel = AdditiveNoise::gaussian(|_: f64, _: ()| 0.0, 1.0)?;
    let mdp =
        Problem::new(kernel, |x: f64, _: ()| 1.0 - (-0.5 * x * x).exp(), [()], Objective::Discounted(0.9))?;
    meets(mdp, 12_345.0, 1.0 + 9.0 * (1.0 - 0.5_f64.sqrt()), 1e-3);
    Ok(())
}

#[test]
fn a_reward_several_costly_steps_away_is_found() -> Outcome {
    // Ten steps at 1.1 each end the cost for good, where staying put costs 20.
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.0)?;
    let mdp = Problem::new(
        kernel,
        |x: f64, u: f64| 0.1 * u + f64::from(x < 9.5),
        [0.0, 1.0],
        Objective::Discounted(0.95),
    )?;
    let answer = 1.1 * (1.0 - 0.95_f64.powi(10)) / 0.05;
    meets(&mdp, 0.0, answer, 1e-2);
    assert_close(Planner::new(&mdp).solve(&UniformQuantizer::new(0.0, 5.0, 50)?)?.value(&0.0)?, answer, 1e-2);
    Ok(())
}

#[test]
fn a_terminal_outcome_does_not_hide_a_live_one() -> Outcome {
    let kernel =
        FiniteOutcomes::new(|[age, _]: [f64; 2], _: ()| [([age + 1.0, 1.0], 0.1), ([age + 1.0, 0.0], 0.9)]);
    let mdp = Problem::new(kernel, |x: [f64; 2], _: ()| x[0], [()], Objective::Discounted(0.95))?
        .terminal_states(|x| (x[1] > 0.0).then_some(0.0));
    meets(mdp, [0.0; 2], 0.855 / (0.145 * 0.145), 1e-3);
    Ok(())
}

#[test]
fn an_infinite_cost_forbids_and_one_that_is_no_number_is_a_fault() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.0)?;
    let mdp = |beyond: f64| {
        Problem::new(
            &kernel,
            move |x: f64, u: f64| if x > 5.0 { beyond } else { -u },
            [0.0, 1.0],
            Objective::Discounted(0.95),
        )
    };
    // Five steps earn 1 each, and a sixth would lead to where nothing is allowed.
    meets(mdp(f64::INFINITY)?, 0.0, (0.95_f64.powi(5) - 1.0) / 0.05, 1e-3);
    assert!(matches!(
        Planner::new(mdp(f64::NAN)?).solve_to_tolerance(&0.0, 1e-3),
        Err(Error::InvalidModel { what: "cost", .. })
    ));
    Ok(())
}

#[test]
fn a_value_of_zero_is_judged_against_the_gross_cost() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, _: ()| 0.5 * x, 1.0)?;
    let mdp = Problem::new(kernel, |x: f64, _: ()| x * x - 4.0 / 3.0, [()], Objective::Average)?;
    // The mean of |x² − 4/3| is under 4/3.
    assert!(Planner::new(&mdp).solve_to_tolerance(&0.0, 1e-3)?.value(&0.0)?.abs() < 1e-3 * 0.01 * 4.0 / 3.0);
    Ok(())
}

#[test]
fn a_finite_horizon_and_a_constant_coordinate_are_covered() -> Outcome {
    // A random walk whose variance is t, scaled by a parameter that never changes.
    let kernel = AdditiveNoise::gaussian(|x: [f64; 2], _: ()| x, [1.0, 0.0])?;
    let mdp = Problem::new(kernel, |x: [f64; 2], _: ()| x[1] * x[0].abs(), [()], Objective::horizon(20))?;
    let mean_distances: f64 = (0..20).map(|t| (2.0 * f64::from(t) / std::f64::consts::PI).sqrt()).sum();
    meets(mdp, [0.0, 3.0], 3.0 * mean_distances, 1e-3);
    Ok(())
}

#[test]
fn diffusions_meet_the_tolerance_at_their_step() -> Outcome {
    for step in [0.1, 1e-4] {
        let sde = Diffusion::new(|x: f64, _: ()| 2.0 * (100.0 - x), |_: f64, _: ()| 3.0);
        let cost = |x: f64, _: ()| (x - 100.0).powi(2);
        let mdp = Problem::continuous_time(
            EulerMaruyama::new(sde, step)?,
            cost,
            [()],
            ContinuousObjective::Average,
        )?;
        meets(mdp, 100.0, 9.0 * step / (1.0 - (1.0 - 2.0 * step).powi(2)), 1e-3);
    }
    Ok(())
}

#[test]
fn a_controlled_diffusion_with_a_tiny_step_meets_the_tolerance() -> Outcome {
    // Rounding the action to a grid of spacing 0.1 adds 0.5·0.1²/12 to the cost rate.
    let sde = Diffusion::new(|x: f64, u: f64| u - 0.5 * x, |_: f64, _: f64| 0.8);
    let (cost, objective) = (|x: f64, u: f64| x * x + 0.5 * u * u, ContinuousObjective::DiscountRate(0.5));
    let mdp =
        Problem::continuous_time(EulerMaruyama::new(sde, 1e-4)?, cost, linspace(-4.0, 4.0, 81), objective)?;
    meets(mdp, 1.0, 0.969_890_407_7 + 0.01 / 12.0, 1e-3);
    Ok(())
}

#[test]
fn the_layer_at_a_truncating_wall_is_resolved() -> Outcome {
    // The process often stands on the wall, and the step keeps its mean there too.
    let sde = Diffusion::new(|x: f64, _: ()| 2.0 * (0.05 - x), |x: f64, _: ()| 0.6 * x.sqrt());
    let kernel = EulerMaruyama::new(sde, 1e-3)?.truncated(0.0, f64::INFINITY)?;
    let mdp = Problem::continuous_time(kernel, |x: f64, _: ()| x, [()], ContinuousObjective::Average)?;
    meets(&mdp, 0.04, 0.05, 1e-3);
    Ok(())
}

#[test]
fn a_process_that_lives_on_the_integers_meets_the_tolerance() -> Outcome {
    let kernel = ShockDriven::new(|x: f64, u: f64, w: f64| (x + u - w).max(0.0), Poisson::new(6.0)?)
        .with_cost(|x, u, w| (x + u - w).max(9.0 * (w - x - u)));
    let order_cost = |_, u: f64| if u > 0.0 { 20.0 + u } else { 0.0 };
    let mdp = Problem::new(kernel, order_cost, linspace(0.0, 30.0, 31), Objective::Discounted(0.95))?;
    // On the integers the finite model is the problem itself.
    let exact = Planner::new(&mdp).solve(&GridQuantizer::new([Axis::discrete(linspace(0.0, 80.0, 81))?])?)?;
    meets(&mdp, 0.0, exact.value(&0.0)?, 1e-3);
    Ok(())
}

#[test]
fn the_box_does_not_pass_a_limit_that_the_process_only_approaches() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, _: ()| 0.995 * x, 0.0)?;
    let mdp = Problem::new(kernel, |x: f64, _: ()| x * x, [()], Objective::Discounted(0.995))?;
    let plan = Planner::new(&mdp).solve_to_tolerance(&5.0, 1e-3)?;
    assert_close(plan.value(&5.0)?, 25.0 / (1.0 - 0.995_f64.powi(3)), 1e-3);
    assert!(plan.quantizer().axes()[0].low() >= 0.0);
    Ok(())
}

#[test]
fn a_simulator_meets_a_loose_tolerance() -> Outcome {
    let kernel = Simulator::new(|x: f64, _: (), rng: &mut Stream| 0.5 * x + rng.normal());
    let mdp = Problem::new(kernel, |x: f64, _: ()| x * x, [()], Objective::Average)?;
    assert_close(Planner::new(&mdp).solve_to_tolerance(&0.0, 1e-2)?.value(&0.0)?, 4.0 / 3.0, 1e-2);
    Ok(())
}

#[test]
fn what_cannot_be_reached_is_an_error_with_the_accuracy() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, _: ()| 1.5 * x, 1.0)?;
    let unstable = Problem::new(kernel, |x: f64, _: ()| x * x, [()], Objective::Discounted(0.9))?;
    let error = Planner::new(&unstable).solve_to_tolerance(&0.0, 1e-3).unwrap_err();
    assert!(matches!(error, Error::TargetMissed { reached, .. } if reached > 1e-3), "{error}");

    let walk = Problem::new(
        AdditiveNoise::gaussian(|x: f64, _: ()| x, 1.0)?,
        |x: f64, _: ()| x * x,
        [()],
        Objective::Average,
    )?;
    let error = Planner::new(&walk).solve_to_tolerance(&0.0, 1e-3).unwrap_err();
    assert!(error.to_string().contains("keeps spreading"), "{error}");

    let planner = Planner::new(problems::saturating(Frame::OWN)).memory_limit(300_000);
    let error = planner.solve_to_tolerance(&1.0, 1e-9).unwrap_err();
    assert!(
        matches!(error, Error::TargetMissed { reached, .. } if reached < 1e-2 && reached > 1e-9),
        "{error}"
    );
    Ok(())
}

#[test]
fn a_stopped_search_keeps_its_plan() -> Outcome {
    let stop = |progress: &Progress| match progress.task == Task::Refining && progress.error.is_some() {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    let plan =
        Planner::new(problems::saturating(Frame::OWN)).observer(stop).solve_to_tolerance(&1.0, 1e-9)?;
    assert!(plan.was_stopped());
    assert!((plan.value(&1.0)? - 2.425_279_707).abs() <= plan.error_estimate(&1.0)?);
    Ok(())
}
