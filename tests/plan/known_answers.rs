//! Default planning on problems with known answers, in several frames.
//!
//! Each problem has a check that the papers' model at the midpoints of the same grid is shown to fail. Where the answer is
//! for continuous actions, a fine grid's error is mostly that of the list.

use quantized_mdp::Point;
use quantized_mdp::prelude::*;

use crate::problems::{self, FRAMES, Frame};
use crate::{Outcome, assert_close};

/// The relative error that is allowed.
#[derive(Clone, Copy)]
enum Within {
    Only(f64),
    /// The papers' model at the midpoints of the same grid must miss it.
    BeyondMidpoints(f64),
}
use Within::{BeyondMidpoints, Only};

#[track_caller]
fn check<M: Mdp<State: Point>>(
    mdp: M,
    grid: UniformQuantizer<M::State>,
    answers: Vec<(M::State, f64)>,
    (frame, within): (Frame, Within),
) {
    let error = |planner: Planner<&M>| {
        let plan = planner.solve(&grid).unwrap();
        answers.iter().map(|(x, value)| (plan.value(x).unwrap() / value - 1.0).abs()).fold(0.0, f64::max)
    };
    let own = error(Planner::new(&mdp));
    let (Only(tolerance) | BeyondMidpoints(tolerance)) = within;
    if matches!(within, BeyondMidpoints(_)) && frame.shift == 0.0 && frame.scale == 1.0 {
        let of_midpoints = error(Planner::new(&mdp).weighting(Weighting::Point));
        assert!(of_midpoints > tolerance, "midpoints are within {of_midpoints:.2e}");
    }
    assert!(own <= tolerance, "{own:.2e} is over {tolerance:.2e} in {frame:?}");
}

#[track_caller]
fn check_line(
    mdp: impl problems::Scalar,
    frame: Frame,
    (low, high, cells): (f64, f64, usize),
    answers: &[(f64, f64)],
    tolerance: Within,
) {
    check(
        mdp,
        frame.line(low, high, cells),
        answers.iter().map(|&(x, value)| (frame.out(x), value)).collect(),
        (frame, tolerance),
    );
}

#[track_caller]
fn check_plane(
    mdp: impl problems::Planar,
    frame: Frame,
    radii: [f64; 2],
    answers: &[([f64; 2], f64)],
    tolerance: Within,
) {
    check(
        mdp,
        frame.plane(radii, 81),
        answers.iter().map(|&(x, value)| (x.map(|x| frame.out(x)), value)).collect(),
        (frame, tolerance),
    );
}

#[test]
fn scalar_regulator() {
    let answers = [0.0, 0.5, 1.0, -2.0, 3.0].map(|x| (x, 1.287_479_638 * x * x + 24.462_113_13));
    for frame in FRAMES {
        check_line(
            problems::regulator(frame, Objective::Discounted(0.95)),
            frame,
            (-6.0, 6.0, 400),
            &answers,
            Only(1.32e-3),
        );
        check_line(
            problems::regulator(frame, Objective::Discounted(0.95)),
            frame,
            (-6.0, 6.0, 25),
            &answers,
            BeyondMidpoints(3e-3),
        );
        check_line(
            problems::regulator(frame, Objective::Average),
            frame,
            (-6.0, 6.0, 400),
            &[(0.0, 1.291_997_618)],
            Only(1.32e-3),
        );
    }
}

#[test]
fn correlated_noise() {
    let answers = [
        ([0.0, 0.0], 12.805_170_7),
        ([1.0, 0.0], 15.519_640_08),
        ([1.0, 1.0], 19.040_004_01),
        ([1.0, -1.0], 15.415_695_08),
        ([-2.0, 0.5], 22.277_946_14),
    ];
    for frame in FRAMES {
        check_plane(
            problems::correlated(frame, Objective::Discounted(0.9)),
            frame,
            [5.0, 4.0],
            &answers,
            Only(8.25e-3),
        );
        check_plane(
            problems::correlated(frame, Objective::Average),
            frame,
            [5.0, 4.0],
            &[([0.0; 2], 1.601_898_915)],
            Only(9.02e-3),
        );
    }
}

#[test]
fn correlated_noise_on_a_coarse_grid() {
    let (frame, mdp) = (Frame::OWN, problems::correlated(Frame::OWN, Objective::Discounted(0.9)));
    check(mdp, frame.plane([5.0, 4.0], 21), vec![([0.0; 2], 12.805_170_7)], (frame, BeyondMidpoints(1.5e-2)));
}

#[test]
fn noise_on_one_axis_only() {
    let answers = [
        ([0.0, 0.0], 6.149_404_586),
        ([1.0, 0.0], 9.383_957_592),
        ([0.0, 1.0], 8.882_473_292),
        ([1.0, -1.0], 9.559_326_937),
        ([-2.0, 0.5], 17.213_184_43),
    ];
    for frame in FRAMES {
        check_plane(
            problems::double_integrator(frame, Objective::Discounted(0.9)),
            frame,
            [4.0; 2],
            &answers,
            BeyondMidpoints(2e-2),
        );
        check_plane(
            problems::double_integrator(frame, Objective::Average),
            frame,
            [4.0; 2],
            &[([0.0; 2], 0.725_292_897_3)],
            Only(2e-2),
        );
    }
}

#[test]
fn stochastic_growth() {
    let answers = [0.25, 0.5, 1.0, 1.5].map(|x: f64| (x, 27.028_750_38 - 1.623_376_623 * x.ln()));
    for frame in FRAMES {
        check_line(problems::growth(frame), frame, (0.1, 2.0, 400), &answers, BeyondMidpoints(3e-5));
    }
}

#[test]
fn job_search() {
    let answers = [(10.0, -3_615.684_699), (30.0, -3_615.684_699), (40.0, -4000.0), (60.0, -6000.0)];
    for frame in FRAMES {
        check_line(problems::job_search(frame), frame, (0.0, 100.0, 400), &answers, BeyondMidpoints(2e-5));
    }
}

#[test]
fn job_search_with_finitely_many_offers() -> Outcome {
    // Offers are 10 + k with k beta-binomial (50; 200, 100), whose reservation wage is 47.3164997666.
    let mut weights = vec![1.0];
    for k in 0..50 {
        weights.push(weights[k] * (50 - k) as f64 * (k + 200) as f64 / ((k + 1) * (149 - k)) as f64);
    }
    let total: f64 = weights.iter().sum();
    let offers =
        ScalarLaw::finite(weights.iter().enumerate().map(|(k, weight)| (10.0 + k as f64, weight / total)))?;
    let cost = |x: f64, accept: bool| if accept { -x / 0.01 } else { -25.0 };
    let mdp = Problem::new(
        ShockDriven::new(|_: f64, _: bool, w: f64| w, offers),
        cost,
        [false, true],
        Objective::Discounted(0.99),
    )?
    .stop_when(|_, accept| accept);
    let plan = Planner::new(&mdp).solve(&GridQuantizer::new([Axis::discrete(linspace(10.0, 60.0, 51))?])?)?;
    assert_close(plan.value(&10.0)?, -4_731.649_976_66, 1e-7);
    assert_eq!((plan.action(&47.0)?, plan.action(&48.0)?), (false, true));
    Ok(())
}

#[test]
fn base_stock_inventory() {
    let answers = [
        (-10.0, 276.554_050_6),
        (0.0, 266.554_050_6),
        (10.0, 256.554_050_6),
        (20.0, 247.831_670_3),
        (30.0, 248.117_303_1),
    ];
    for frame in FRAMES {
        check_line(
            problems::base_stock(frame, Objective::Discounted(0.9)),
            frame,
            (-80.0, 40.0, 400),
            &answers,
            Only(2e-4),
        );
        check_line(
            problems::base_stock(frame, Objective::Discounted(0.9)),
            frame,
            (-80.0, 40.0, 20),
            &answers,
            BeyondMidpoints(5e-4),
        );
        check_line(
            problems::base_stock(frame, Objective::Average),
            frame,
            (-80.0, 40.0, 400),
            &[(0.0, 26.094_379_12)],
            Only(1e-3),
        );
    }
}

#[test]
fn bounded_cost_on_an_unbounded_space() {
    let answers = problems::SATURATING_ANSWERS;
    for frame in FRAMES {
        check_line(problems::saturating(frame), frame, (-6.0, 6.0, 1600), &answers, BeyondMidpoints(4e-6));
        check_line(problems::saturating(frame), frame, (-6.0, 6.0, 25), &answers, Only(1e-2));
    }
}

#[test]
fn minorized_chain() -> Outcome {
    let answers = [
        (-2.0, 5.290_470_226),
        (-1.0, 5.115_823_903),
        (0.0, 4.565_918_339),
        (1.0, 3.910_006_037),
        (3.0, 4.679_102_122),
    ];
    for frame in FRAMES {
        check_line(
            problems::minorized(frame, Objective::Discounted(0.9)),
            frame,
            (-6.0, 6.0, 1600),
            &answers,
            BeyondMidpoints(5e-7),
        );
    }
    let plan = Planner::new(problems::minorized(Frame::OWN, Objective::Average))
        .solve(&Frame::OWN.line(-6.0, 6.0, 1600))?;
    assert_close(plan.value(&0.0)?, 0.441_594_410_2, 1e-5);
    assert_close(plan.relative_value(&1.0)? - plan.relative_value(&0.0)?, -0.666_296_428_3, 1e-4);
    assert_eq!((plan.action(&0.575)?, plan.action(&0.585)?), (0.5, 0.0));
    Ok(())
}

#[test]
fn tiger() {
    let answers = [
        (0.5, -19.371_368_37),
        (0.7, -20.027_331_49),
        (0.85, -21.443_545_66),
        (0.95, -23.789_268_52),
        (0.99, -27.302_799_96),
    ];
    for frame in FRAMES {
        check_line(problems::tiger(frame), frame, (0.0, 1.0, 101), &answers, BeyondMidpoints(1e-6));
    }
}

#[test]
fn heavy_tails_on_a_wide_box() {
    for frame in FRAMES {
        check_line(
            problems::heavy_tailed(frame),
            frame,
            (-60.0, 60.0, 1200),
            &[(0.0, 13.227)],
            BeyondMidpoints(8e-4),
        );
    }
}

#[test]
fn finite_horizon_follows_the_riccati_recursion() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.9 * x + u, 1.0)?;
    let mdp = Problem::new(
        kernel,
        |x: f64, u: f64| x * x + 0.5 * u * u,
        linspace(-5.0, 5.0, 401),
        Objective::horizon(6),
    )?
    .with_terminal_cost(|x| 10.0 * x * x);
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-8.0, 8.0, 160)?)?;
    let (mut curvature, mut constant) = (10.0, 0.0);
    for stage in (0..6).rev() {
        let gain = 0.9 * curvature / (0.5 + curvature);
        (curvature, constant) = (1.0 + 0.9 * curvature * (0.9 - gain), constant + curvature);
        assert_close(plan.value_at(stage, &2.0)?, 4.0 * curvature + constant, 2e-4);
        assert!((plan.action_at(stage, &2.0)? + 2.0 * gain).abs() < 0.02);
    }
    assert!(plan.value_at(6, &2.0).is_err());
    Ok(())
}
