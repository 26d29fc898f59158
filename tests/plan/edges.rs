//! The box is no wall, and dead ends are avoided: in several frames, against closed forms.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{ContinuousCDF, Exp, Normal, Uniform};

use crate::problems::{self, FRAMES, Frame};
use crate::{Outcome, assert_close};

#[test]
fn capital_is_not_eaten_and_clamped_back() -> Outcome {
    // Brock and Mirman's model without noise saves αβ of its output, and stays at the steady state.
    let (saved, steady) = (0.36 * 0.96, 0.3456_f64.powf(1.0 / 0.64));
    for frame in FRAMES {
        let output = move |y: f64| frame.back(y).powf(0.36);
        let kernel = AdditiveNoise::gaussian(move |y, share: f64| frame.out(share * output(y)), 0.0)?;
        let cost = move |y, share: f64| -((1.0 - share) * output(y)).ln();
        let mdp = Problem::new(kernel, cost, linspace(0.01, 0.99, 197), Objective::Discounted(0.96))?;
        let plan = Planner::new(&mdp).solve(&frame.line(0.5 * steady, 1.5 * steady, 200))?;
        assert!((plan.action(&frame.out(steady))? - saved).abs() < 0.011);
        assert_close(plan.value(&frame.out(steady))?, -(steady.powf(0.36) - steady).ln() / 0.04, 1e-4);
    }
    Ok(())
}

#[test]
fn a_box_of_any_size_gives_the_true_value() -> Outcome {
    for (frame, radius) in FRAMES.into_iter().zip([3.0, 0.3, 0.01, 1.0]) {
        let kernel = AdditiveNoise::gaussian(move |y, ()| frame.out(0.95 * frame.back(y)), frame.scale)?;
        let mdp =
            Problem::new(kernel, move |y, ()| frame.back(y).powi(2), [()], Objective::Discounted(0.95))?;
        let plan = Planner::new(&mdp).solve(&frame.line(-radius, radius, 100))?;
        for x in [0.0, radius] {
            assert_close(plan.value(&frame.out(x))?, (x * x + 19.0) / (1.0 - 0.95 * 0.9025), 1e-3);
        }
    }
    Ok(())
}

#[test]
fn leaving_a_discrete_axis_is_an_error_that_names_the_value() -> Outcome {
    for frame in FRAMES {
        let leaves_to = |error: Error, x: f64| matches!(error, Error::LeftAxis { axis: 0, value, .. } if (frame.back(value) - x).abs() < 1e-6);
        let plan = Planner::new(problems::queue(frame)).solve(&frame.counts(5))?;
        assert!(leaves_to(plan.value(&frame.out(0.0)).unwrap_err(), 6.0));
        // A list that the queue seldom outgrows will do.
        assert_close(
            Planner::new(problems::queue(frame)).solve(&frame.counts(100))?.value(&frame.out(0.0))?,
            4.5,
            1e-6,
        );

        let kernel = FiniteOutcomes::new(move |y, ()| [(frame.out((frame.back(y) - 0.4).max(0.0)), 1.0)]);
        let mdp = Problem::new(kernel, move |y, ()| frame.back(y), [()], Objective::Discounted(0.9))?;
        assert!(leaves_to(
            Planner::new(&mdp).solve(&frame.counts(5))?.value(&frame.out(5.0)).unwrap_err(),
            4.6
        ));
    }
    Ok(())
}

#[test]
fn a_discrete_axis_can_be_a_clock() -> Outcome {
    for frame in FRAMES {
        let kernel = AdditiveNoise::gaussian(move |y: f64, ()| y + frame.scale, 0.0)?;
        let mdp =
            Problem::new(kernel, move |y, ()| frame.back(y).round() % 4.0, [()], Objective::Discounted(0.9))?;
        let clock = GridQuantizer::new([frame.counts(3).axes()[0].clone().periodic()])?;
        assert_close(Planner::new(&mdp).solve(&clock)?.value(&frame.out(0.0))?, 4.707 / (1.0 - 0.6561), 1e-7);
    }
    Ok(())
}

#[test]
fn time_on_a_discrete_axis_may_index_an_array() -> Outcome {
    let prices = [1.0, 2.0, 4.0];
    let kernel = AdditiveNoise::gaussian(|[day, x]: [f64; 2], ()| [day + 1.0, x], [0.0, 1.0])?;
    let mdp = Problem::new(
        kernel,
        |[day, x]: [f64; 2], ()| prices[day as usize] * x * x,
        [()],
        Objective::horizon(3),
    )?;
    let plan = Planner::new(&mdp)
        .solve(&GridQuantizer::new([Axis::discrete([0.0, 1.0, 2.0])?, Axis::uniform(-2.0, 2.0, 40)?])?)?;
    assert_close(plan.value(&[0.0; 2])?, 2.0 + 4.0 * 2.0, 1e-3);
    assert!(plan.error_estimate(&[0.0; 2])? < 0.02);
    Ok(())
}

#[test]
fn a_dead_end_beyond_the_box_is_avoided() -> Outcome {
    // The purse gets 1 a step, so 2 can be spent every other step.
    for frame in FRAMES {
        let kernel = AdditiveNoise::gaussian(
            move |y, spent: f64| frame.out((frame.back(y) + 1.0 - spent).min(10.0)),
            0.0,
        )?;
        let mdp = Problem::new(kernel, |_, spent: f64| -spent, [0.0, 2.0], Objective::Discounted(0.9))?
            .feasible(move |y, _| frame.back(y) >= -1e-6);
        for cells in [10, 7] {
            let plan = Planner::new(&mdp).solve(&frame.line(0.0, 10.0, cells))?;
            assert_eq!(plan.action(&frame.out(0.99))?, 0.0);
            if cells == 10 {
                assert_close(plan.value(&frame.out(0.0))?, -1.8 / 0.19, 1e-7);
            }
        }
    }
    Ok(())
}

#[test]
fn a_terminal_constraint_is_stated_by_what_is_feasible() -> Outcome {
    // Three units must go in three days, at most two a day, at the prices 1, 2 and 3.
    for frame in FRAMES {
        let own = move |y: [f64; 2]| y.map(|y| frame.back(y).round());
        let kernel = FiniteOutcomes::new(move |y: [f64; 2], sold: f64| {
            [([frame.out(own(y)[0] + 1.0), frame.out(own(y)[1] - sold)], 1.0)]
        });
        let mdp = Problem::new(
            kernel,
            move |y, sold: f64| -(own(y)[0] + 1.0) * sold,
            [0.0, 1.0, 2.0],
            Objective::horizon(3),
        )?
        .feasible(move |y, sold| sold <= own(y)[1] && (own(y)[0] != 2.0 || sold == own(y)[1]));
        let plan =
            Planner::new(&mdp).solve(&GridQuantizer::new(vec![frame.counts(3).axes()[0].clone(); 2])?)?;
        assert_close(plan.value(&[frame.out(0.0), frame.out(3.0)])?, -8.0, 1e-9);
        assert!(matches!(
            plan.value_at(2, &[frame.out(2.0), frame.out(3.0)]),
            Err(Error::NoFeasibleAction { .. })
        ));
    }
    Ok(())
}

#[test]
fn under_noise_a_policy_keeps_clear_of_a_dead_end() -> Outcome {
    // Aiming at u costs u, and nothing is allowed below zero. Only the aims of 4.75 deviations or more are safe.
    for frame in FRAMES {
        let kernel = AdditiveNoise::gaussian(move |_, aim: f64| frame.out(aim), 0.1 * frame.scale)?;
        let cost = move |y, aim: f64| if frame.back(y) < 0.0 { f64::INFINITY } else { aim };
        let plan = |aims: Vec<f64>| {
            Planner::new(Problem::new(&kernel, cost, aims, Objective::Discounted(0.5))?)
                .solve(&frame.line(-1.0, 2.0, 60))
        };
        let safe = plan(vec![0.1, 0.3, 0.7, 1.0])?;
        assert_close(safe.value(&frame.out(1.0))?, 1.4, 1e-6);
        assert_eq!(
            safe.action_values(&frame.out(1.0))?.iter().map(|value| value.is_finite()).collect::<Vec<_>>(),
            [false, false, true, true]
        );
        let Err(Error::DeadEnd { chance, .. }) = plan(vec![0.1, 0.3])?.value(&frame.out(1.0)) else {
            panic!("no aim is safe")
        };
        // It counts the first step in full, and later ones with their discounts.
        assert_close(chance, 3.0 * Normal::standard().cdf(-3.0), 0.05);
    }
    Ok(())
}

#[test]
fn a_stake_of_zero_ties_and_is_not_chosen() -> Outcome {
    // Bold play from 8 of 32 needs two wins.
    for (frame, objective) in
        FRAMES.into_iter().zip([Objective::Total, Objective::Discounted(1.0 - 1e-12)].repeat(2))
    {
        let own = move |y: f64| frame.back(y).round();
        let bet = FiniteOutcomes::new(move |y, stake: f64| {
            [(frame.out(own(y) + stake), 0.3), (frame.out(own(y) - stake), 0.7)]
        });
        let mdp = Problem::new(bet, |_, _| 0.0, linspace(0.0, 16.0, 17), objective)?
            .feasible(move |y, stake| stake <= own(y).min(32.0 - own(y)))
            .terminal_states(move |y| (own(y) % 32.0 == 0.0).then_some(-own(y) / 32.0));
        let plan = Planner::new(&mdp).solve(&frame.counts(32))?;
        assert_eq!(plan.action(&frame.out(8.0))?, 8.0);
        assert_close(plan.value(&frame.out(8.0))?, -0.09, 1e-7);
    }
    Ok(())
}

#[test]
fn two_laws_that_share_most_of_their_points_have_their_own_rows() -> Outcome {
    // They have the same mean and variance, and only the first reaches 7.
    let frame = Frame::OWN;
    let next = |_: f64, points: [f64; 3], shock: f64| {
        [1.0, 2.0, 4.0].iter().position(|&at| at == shock).map_or(0.0, |index| points[index])
    };
    let kernel = ShockDriven::new(next, ScalarLaw::finite((0..22).map(|k| (f64::from(k), 1.0 / 22.0)))?);
    let mdp = Problem::new(kernel, |_, _| 0.0, [[2.0, 3.0, 7.0], [1.0, 5.0, 6.0]], Objective::horizon(1))?
        .with_terminal_cost(|x| 22.0 * f64::from(x >= 7.0));
    let values = Planner::new(&mdp).solve(&frame.line(0.0, 10.0, 10))?.action_values(&0.0)?;
    assert!((values[0] - 1.0).abs() < 1e-9 && values[1].abs() < 1e-9, "{values:?}");
    Ok(())
}

#[test]
fn a_slow_queue_gets_no_heavy_tail_from_the_cells_beyond_its_box() -> Outcome {
    for (arrival, cells) in [(0.48, 100), (0.47, 20)] {
        let kernel =
            FiniteOutcomes::new(move |x: f64, ()| [(x + 1.0, arrival), ((x - 1.0).max(0.0), 1.0 - arrival)]);
        let mdp = Problem::new(kernel, |x, ()| x, [()], Objective::Average)?;
        assert_close(
            Planner::new(&mdp).solve(&Frame::OWN.line(0.0, cells as f64, cells))?.value(&0.0)?,
            arrival / (1.0 - 2.0 * arrival),
            1e-3,
        );
    }
    Ok(())
}

#[test]
fn stopping_is_weighed_against_what_lies_beyond_the_box() -> Outcome {
    // Each offer costs 0.001, so the seller waits for one above ln 1000.
    let offers = ShockDriven::new(|_: f64, _: bool, offer: f64| offer, Exp::new(1.0)?);
    let seller = Problem::new(
        offers,
        |x: f64, sells| if sells { -x } else { 0.001 },
        [false, true],
        Objective::Total,
    )?
    .stop_when(|_, sells| sells);
    let plan = Planner::new(&seller).solve(&Frame::OWN.line(0.0, 3.0, 30))?;
    assert_close(plan.value(&3.0)?, -1000.0_f64.ln(), 2e-3);
    assert_eq!([3.0, 3.5, 6.5, 7.5].map(|offer| plan.action(&offer).unwrap()), [false, false, false, true]);

    // Twenty steps at 1 each lead to a prize of 100.
    let cost = |x: f64, stops: bool| if stops { -100.0 * f64::from(x >= 20.0) } else { 1.0 };
    let walker = Problem::new(
        AdditiveNoise::gaussian(|x: f64, _| x + 1.0, 0.0)?,
        cost,
        [false, true],
        Objective::Total,
    )?
    .stop_when(|_, stops| stops);
    assert_close(Planner::new(&walker).solve(&Frame::OWN.line(0.0, 5.0, 5))?.value(&0.0)?, -80.0, 1e-6);
    Ok(())
}

#[test]
fn a_distant_terminal_set_is_reached_on_fine_cells() -> Outcome {
    // By renewal theory, uniform steps pass 10 after 2·10 + ⅔ of them.
    let kernel = AdditiveNoise::iid(|x: f64, ()| x, Uniform::new(0.0, 1.0)?);
    let mdp = Problem::new(kernel, |_, ()| 1.0, [()], Objective::Total)?
        .terminal_states(|x| (x > 10.0).then_some(0.0));
    assert_close(
        Planner::new(&mdp).solve(&Frame::OWN.line(0.0, 1.0, 10))?.value(&0.0)?,
        20.0 + 2.0 / 3.0,
        2e-3,
    );
    Ok(())
}
