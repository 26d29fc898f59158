//! What is finer than the grid or the quadrature, in several frames.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::problems::FRAMES;
use crate::{Outcome, assert_close, meets};

#[test]
fn a_jump_in_the_cost_of_a_shock_is_located() -> Outcome {
    for frame in FRAMES {
        let demand =
            ShockDriven::new(|x: f64, (), _: f64| x, Normal::new(frame.out(100.0), 20.0 * frame.scale)?)
                .with_cost(move |_, (), demand| 10.0 * f64::from(frame.back(demand) > 126.0));
        meets(
            Problem::new(demand, |_, ()| 0.0, [()], Objective::Discounted(0.9))?,
            frame.out(0.0),
            100.0 * Normal::standard().sf(1.3),
            1e-4,
        );
    }
    Ok(())
}

#[test]
fn jumps_in_a_transition_cost_and_in_the_next_state_are_located() -> Outcome {
    let chance = Normal::standard().sf(0.713);
    for frame in FRAMES {
        let kernel = AdditiveNoise::gaussian(move |_, ()| frame.out(0.0), frame.scale)?;
        let toll = Problem::new(kernel, |_, ()| 0.0, [()], Objective::Average)?
            .with_transition_cost(move |_, (), next| f64::from(frame.back(next) > 0.713));
        assert_close(
            Planner::new(&toll).solve(&frame.line(-6.0, 6.0, 10))?.value(&frame.out(0.0))?,
            chance,
            1e-4,
        );
        let kernel = ShockDriven::new(
            move |_, (), shock: f64| frame.out(f64::from(shock > 0.713)),
            Normal::standard(),
        );
        let switch = Problem::new(kernel, move |y, ()| frame.back(y), [()], Objective::Average)?;
        assert_close(
            Planner::new(&switch).solve(&frame.line(0.0, 1.0, 10))?.value(&frame.out(0.0))?,
            chance,
            1e-4,
        );
    }
    Ok(())
}

#[test]
fn a_thin_terminal_band_is_found() -> Outcome {
    let chance = Normal::standard().cdf(0.723) - Normal::standard().cdf(0.703);
    for frame in FRAMES {
        let kernel = AdditiveNoise::gaussian(move |_, ()| frame.out(0.0), frame.scale)?;
        let mdp = Problem::new(kernel, |_, ()| 1.0, [()], Objective::Discounted(0.99))?
            .terminal_states(move |y| ((frame.back(y) - 0.713).abs() < 0.01).then_some(0.0));
        meets(mdp, frame.out(0.0), 1.0 / (1.0 - 0.99 * (1.0 - chance)), 1e-3);
    }
    Ok(())
}

#[test]
fn the_estimate_and_true_paths_see_a_trap_between_nodes() -> Outcome {
    for frame in FRAMES {
        let kernel = AdditiveNoise::gaussian(move |y: f64, ()| y + 0.01 * frame.scale, 0.0)?;
        let mdp =
            Problem::new(kernel, |_, ()| 0.01, [()], Objective::Total)?.terminal_states(move |y| match frame
                .back(y)
            {
                0.995.. => Some(0.0),
                x => (x > 0.515 && x < 0.545).then_some(100.0),
            });
        let (plan, start) = (Planner::new(&mdp).solve(&frame.line(0.0, 1.0, 10))?, frame.out(0.0));
        let (error, estimate) = ((plan.value(&start)? - 100.52).abs(), plan.error_estimate(&start)?);
        assert!((error * (1.0 - 1e-9)..3.0 * error).contains(&estimate), "{estimate} for {error}");
        assert_close(plan.simulated_cost(&start, 2)?.mean(), 100.52, 1e-9);
    }
    Ok(())
}

#[test]
fn a_rare_failure_of_a_simulator_is_counted_or_refused() -> Outcome {
    let frame = FRAMES[3];
    let draw =
        move |_: f64, (), rng: &mut Stream| frame.out(rng.uniform() + 10.0 * f64::from(rng.uniform() < 1e-3));
    let mdp = Problem::new(
        Simulator::new(draw),
        move |y, ()| if frame.back(y) > 5.0 { 1000.0 } else { 1.0 },
        [()],
        Objective::Discounted(0.9),
    )?;
    match Planner::new(&mdp).solve_to_tolerance(&frame.out(0.5), 3e-2) {
        Ok(plan) => assert_close(plan.value(&frame.out(0.5))?, 18.991, 3e-2),
        Err(error) => assert!(error.to_string().contains("too many draws"), "{error}"),
    }
    Ok(())
}

#[test]
fn regimes_that_are_tested_for_equality_get_a_discrete_axis() -> Outcome {
    for frame in FRAMES {
        let regimes = [0.0, 1.0, 2.0].map(|x| frame.out(x));
        let following = move |y: f64| {
            regimes[regimes.iter().position(|&regime| regime == y).map_or(0, |index| (index + 1) % 3)]
        };
        let kernel = FiniteOutcomes::new(move |y: f64, ()| [(y, 0.9), (following(y), 0.1)]);
        let mdp = Problem::new(
            kernel,
            move |y, ()| if y == regimes[1] { 10.0 } else { 1.0 },
            [()],
            Objective::Average,
        )?;
        let plan = Planner::new(&mdp).solve_to_tolerance(&regimes[0], 1e-3)?;
        assert_close(plan.value(&regimes[0])?, 4.0, 1e-7);
        assert!(plan.quantizer().axes()[0].is_discrete());
    }
    Ok(())
}

#[test]
fn a_cost_whose_tail_does_not_settle_is_an_error() -> Outcome {
    for frame in FRAMES {
        let kernel = AdditiveNoise::iid(
            move |y, ()| frame.out(0.5 * frame.back(y)),
            StudentsT::new(0.0, frame.scale, 2.0)?,
        );
        let mdp = Problem::new(kernel, move |y, ()| frame.back(y).powi(2), [()], Objective::Average)?;
        let on_a_grid =
            Planner::new(&mdp).solve(&frame.line(-10.0, 10.0, 40))?.value(&frame.out(0.0)).unwrap_err();
        for error in [on_a_grid, Planner::new(&mdp).solve_to_tolerance(&frame.out(0.0), 1e-2).unwrap_err()] {
            assert!(matches!(error, Error::HeavyTail { .. }), "{error}");
        }
    }
    Ok(())
}

#[test]
fn the_simulated_cost_is_unbiased_on_a_poor_grid_for_every_kernel() -> Outcome {
    // Each next state is 0 or has the variance 1, so the cost |x|² from 0 is the sum of the discounts after the first.
    let (normal, centre) = (Normal::standard(), |_: f64, ()| 0.0);
    let kernels: [&dyn Kernel<State = f64, Action = ()>; 6] = [
        &AdditiveNoise::gaussian(centre, 1.0)?,
        &AdditiveNoise::iid(centre, StudentsT::new(0.0, 0.75_f64.sqrt(), 8.0)?),
        &ShockDriven::new(|_, (), [a, b]: [f64; 2]| 0.6 * a + 0.8 * b, [normal; 2]),
        &FiniteOutcomes::new(|_, ()| [(0.5, 0.8), (-2.0, 0.2)]),
        &Simulator::new(|_, (), rng: &mut Stream| rng.normal()),
        &EulerMaruyama::new(Diffusion::new(|x: f64, ()| -x, |_, ()| 1.0), 1.0)?,
    ];
    // The planner stops following the process where that changes the value by 10⁻⁷, and so few paths never get there.
    for (kind, kernel) in kernels.into_iter().enumerate() {
        for (objective, answer) in
            [(Objective::Discounted(0.8), 4.0), (Objective::horizon(4), 3.0), (Objective::Average, 1.0)]
        {
            let mdp = Problem::new(kernel, |x: f64, ()| x * x, [()], objective)?;
            let cost =
                Planner::new(&mdp).solve(&UniformQuantizer::new(-7.0, 8.0, 3)?)?.simulated_cost(&0.0, 200)?;
            assert!(
                (cost.mean() - answer).abs() <= 4.0 * cost.std_error() + 1e-7
                    && cost.std_error() < 0.05 * answer,
                "{kind}, {objective:?}: {cost:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_step_that_blows_the_scheme_up_is_an_error() -> Outcome {
    let kernel = EulerMaruyama::new(Diffusion::new(|x: f64, ()| -30.0 * x, |_: f64, ()| 1.0), 0.1)?;
    let mdp =
        Problem::continuous_time(kernel, |x: f64, ()| x * x, [()], ContinuousObjective::DiscountRate(0.1))?;
    let on_a_grid =
        Planner::new(&mdp).solve(&UniformQuantizer::new(-1.0, 1.0, 40)?)?.value(&0.0).unwrap_err();
    for error in [on_a_grid, Planner::new(&mdp).solve_to_tolerance(&0.0, 1e-2).unwrap_err()] {
        assert!(matches!(error, Error::BlewUp { .. }), "{error}");
    }
    Ok(())
}
