//! Finding the box and the kinds of its axes, in several frames.

use std::f64::consts::PI;

use quantized_mdp::prelude::*;

use crate::problems::{self, FRAMES};
use crate::{Outcome, assert_close, meets};

#[test]
fn a_reward_twenty_steps_away_is_found() -> Outcome {
    // Twenty steps cost 0.02 each, and the reward comes from about step 19.5 on. Holding it costs under 0.011 a step.
    for frame in FRAMES {
        let kernel = AdditiveNoise::gaussian(move |y: f64, u: f64| y + frame.scale * u, 0.1 * frame.scale)?;
        let cost = move |y, u: f64| 0.01 + 0.01 * u.abs() - f64::from((frame.back(y) - 20.0).abs() < 1.0);
        meets(
            Problem::new(kernel, cost, [-1.0, 0.0, 1.0], Objective::Discounted(0.99))?,
            frame.out(0.0),
            -81.0,
            1e-2,
        );
    }
    Ok(())
}

#[test]
fn a_route_round_an_obstacle_is_found() -> Outcome {
    // The shortest path round the disc takes 41 or 42 steps.
    for frame in [FRAMES[0], FRAMES[3]] {
        let step = move |[x, y]: [f64; 2], heading: f64| {
            [x + 0.1 * frame.scale * heading.cos(), y + 0.1 * frame.scale * heading.sin()]
        };
        let headings: Vec<f64> = (0..16).map(|k| f64::from(k) * PI / 8.0).collect();
        let mdp =
            Problem::new(AdditiveNoise::gaussian(step, [0.0; 2])?, |_, _| 0.1, headings, Objective::Total)?
                .terminal_states(move |state| {
                    let [x, y] = state.map(|y| frame.back(y));
                    let has_crashed = x.hypot(y) <= 1.0 || x.abs().max(y.abs()) >= 3.0;
                    if (x - 2.0).hypot(y) <= 0.5 { Some(0.0) } else { has_crashed.then_some(20.0) }
                });
        let start = [frame.out(-2.0), frame.out(0.0)];
        assert_close(Planner::new(&mdp).solve_to_tolerance(&start, 5e-2)?.value(&start)?, 4.15, 0.062);
    }
    Ok(())
}

#[test]
fn a_stable_queue_gets_whole_numbers() -> Outcome {
    for frame in FRAMES {
        let plan = Planner::new(problems::queue(frame)).solve_to_tolerance(&frame.out(0.0), 1e-3)?;
        assert_close(plan.value(&frame.out(0.0))?, 4.5, 1e-3);
        assert!(plan.quantizer().axes()[0].is_discrete());
    }
    Ok(())
}

#[test]
fn a_process_at_rest_costs_nothing() -> Outcome {
    for frame in FRAMES {
        let kernel = AdditiveNoise::gaussian(move |y, u: f64| frame.out(0.5 * frame.back(y) + u), 0.0)?;
        let mdp = Problem::new(
            kernel,
            move |y, u: f64| frame.back(y).powi(2) + u * u,
            [-1.0, 0.0, 1.0],
            Objective::Discounted(0.9),
        )?;
        assert!(
            Planner::new(&mdp).solve_to_tolerance(&frame.out(0.0), 1e-3)?.value(&frame.out(0.0))?.abs()
                < 1e-9
        );
    }
    Ok(())
}

#[test]
fn refining_keeps_the_box_and_the_kinds_of_its_axes() -> Outcome {
    // The hour alternates, and scales the cost by 1 or 3. From 0 the variance after t steps is (1 − ¼ᵗ)·4/3.
    let kernel = AdditiveNoise::gaussian(|[hour, x]: [f64; 2], ()| [hour + 1.0, 0.5 * x], [0.0, 1.0])?;
    let mdp = Problem::new(
        kernel,
        |[hour, x]: [f64; 2], ()| (1.0 + 2.0 * hour) * x * x,
        [()],
        Objective::Discounted(0.8),
    )?;
    let rough = GridQuantizer::new([Axis::discrete([0.0, 1.0])?.periodic(), Axis::uniform(-1.0, 30.0, 4)?])?;
    let plan = Planner::new(&mdp).refine(&rough, &[0.0; 2], 1e-4)?;
    let term = |t: i32| 0.8_f64.powi(t) * f64::from(1 + 2 * (t % 2)) * (1.0 - 0.25_f64.powi(t)) * 4.0 / 3.0;
    assert_close(plan.value(&[0.0; 2])?, (0..200).map(term).sum(), 1e-4);
    let [hours, line] = plan.quantizer().axes() else { panic!("two axes") };
    assert!(hours.is_discrete() && hours.is_periodic() && hours.cell_count() == 2);
    assert!(!line.is_discrete() && line.low() < -4.0 && line.high() >= 30.0);
    Ok(())
}
