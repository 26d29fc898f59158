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

#[test]
fn a_guessed_lattice_holds_the_states_of_every_action() -> Outcome {
    fn step([x, v]: [f64; 2], u: f64) -> [f64; 2] {
        [x + 0.3 * v, v + 0.3 * u]
    }
    fn cost([x, _]: [f64; 2], _: f64) -> f64 {
        (x - 1.0).powi(2)
    }
    fn least(x: [f64; 2], left: usize) -> f64 {
        let through = |u: f64| cost(x, u) + if left > 1 { least(step(x, u), left - 1) } else { 0.0 };
        [-1.0, 0.0, 1.0].map(through).into_iter().fold(f64::INFINITY, f64::min)
    }
    let mdp = Problem::new(
        AdditiveNoise::gaussian(step, [0.0; 2])?,
        cost,
        [-1.0, 0.0, 1.0],
        Objective::horizon(12),
    )?;
    meets(mdp, [0.0; 2], least([0.0; 2], 12), 1e-2);
    Ok(())
}

#[test]
fn a_gamblers_ruin_keeps_to_whole_numbers() -> Outcome {
    let walk = FiniteOutcomes::new(|x: f64, ()| [(x + 1.0, 0.5), (x - 1.0, 0.5)]);
    for (start, goal) in [(10.0, 40.0), (100.0, 300.0)] {
        let mdp = Problem::new(&walk, |_, ()| 1.0, [()], Objective::Total)?
            .terminal_states(|x| (x <= 0.0 || x >= goal).then_some(0.0));
        meets(mdp, start, start * (goal - start), 1e-3);
    }
    // On cells of ten units the borders are a little off, which only true paths show.
    let mdp = Problem::new(&walk, |_, ()| 0.0, [()], Objective::Total)?
        .terminal_states(|x| (x <= 0.0 || x >= 1000.0).then_some(f64::from(x > 0.0)));
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(0.0, 1000.0, 100)?)?;
    assert!((plan.value(&10.0)? - 0.01).abs() <= plan.error_estimate(&10.0)?);
    Ok(())
}

#[test]
fn steady_growth_is_solved_if_the_discount_outweighs_it_and_refused_otherwise() -> Outcome {
    let growing = |factor: f64, power: i32| {
        Problem::new(
            AdditiveNoise::gaussian(move |x: f64, ()| factor * x, 0.0)?,
            move |x: f64, ()| x.powi(power),
            [()],
            Objective::Discounted(0.95),
        )
    };
    let on_a_grid = |factor, power| {
        Planner::new(growing(factor, power)?).solve(&UniformQuantizer::new(-2.0, 2.0, 20)?)?.value(&1.0)
    };
    meets(growing(1.01, 1)?, 1.0, 1.0 / (1.0 - 0.95 * 1.01), 1e-3);
    assert_close(on_a_grid(1.02, 1)?, 1.0 / (1.0 - 0.95 * 1.02), 1e-3);
    for error in [
        on_a_grid(1.03, 2).unwrap_err(),
        Planner::new(growing(1.03, 2)?).solve_to_tolerance(&1.0, 1e-2).unwrap_err(),
    ] {
        assert!(error.to_string().contains("keeps spreading"), "{error}");
    }
    Ok(())
}

#[test]
fn an_ending_beyond_the_first_box_is_found() -> Outcome {
    let shrinking = Problem::new(
        AdditiveNoise::gaussian(|x: f64, ()| 0.9 * x, 0.0)?,
        |_, ()| 1.0,
        [()],
        Objective::Total,
    )?;
    meets(
        shrinking.terminal_states(|x| (x.abs() < 0.03).then_some(0.0)),
        1.0,
        (0.03_f64.ln() / 0.9_f64.ln()).ceil(),
        1e-2,
    );
    let draws =
        Problem::new(AdditiveNoise::gaussian(|_: f64, ()| 0.0, 1.0)?, |_, ()| 1.0, [()], Objective::Total)?;
    meets(draws.terminal_states(|x| (x > 3.0).then_some(0.0)), 0.0, 740.796_7, 1e-2);
    Ok(())
}

#[test]
fn a_reward_at_the_horizon_is_found() -> Outcome {
    // Bold play reaches 1 from 0.3 by two wins, and from 0.7 by one win or by a loss and two wins.
    let bet = FiniteOutcomes::new(|x: f64, stake: f64| [(x + stake, 0.4), (x - stake, 0.6)]);
    let stakes = ActionBox::varying(|x: f64| (0.0, x.min(1.0 - x).max(0.0)));
    let mdp = Problem::new(bet, |_: f64, _: f64| 0.0, stakes, Objective::horizon(3))?
        .with_terminal_cost(|x| -f64::from(x >= 1.0));
    for (start, chance) in [(0.3, 0.16), (0.7, 0.496)] {
        assert_close(Planner::new(&mdp).solve_to_tolerance(&start, 1e-2)?.value(&start)?, -chance, 1e-2);
    }
    Ok(())
}

#[test]
fn a_coordinate_that_a_box_of_actions_moves_is_continuous() -> Outcome {
    // By convexity, n equal steps are best, at the cost n + x²/n.
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x - u, 0.0)?;
    let mdp =
        Problem::new(kernel, |_: f64, u: f64| 1.0 + u * u, ActionBox::new(0.0, 3.0)?, Objective::Total)?
            .terminal_states(|x| (x <= 0.0).then_some(0.0));
    meets(mdp, 3.3, 3.0 + 3.3 * 3.3 / 3.0, 1e-4);
    Ok(())
}

#[test]
fn a_box_of_actions_resolves_the_kink_of_stopping() -> Outcome {
    // The value solves w = min over u of 0.1 + u² + w − d·Φ(d) − φ(d), where d = w + u.
    let efforts = ActionBox::per_choice([true, false], |_: f64, stops| (0.0, if stops { 0.0 } else { 1.0 }))?;
    let kernel = AdditiveNoise::gaussian(|_: f64, (_, u): (bool, f64)| -u, 1.0)?;
    let mdp = Problem::new(
        kernel,
        |x: f64, (stops, u): (bool, f64)| if stops { x } else { 0.1 + u * u },
        efforts,
        Objective::Total,
    )?
    .stop_when(|_, (stops, _)| stops);
    meets(mdp, 0.0, -0.949_864_7, 1e-5);
    Ok(())
}
