//! Counts of work, so that a fall off a fast path fails without a clock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Normal, StudentsT};

use crate::Outcome;
use crate::problems::{self, Frame, PENDULUM_NOISE, pendulum_cost, pendulum_step};

/// The pairs of the README's pendulum.
const PAIRS: usize = 81 * 81 * 9;

/// Counts the calls of a closure.
#[derive(Default)]
struct Calls(AtomicUsize);

impl Calls {
    fn count<T>(&self, result: T) -> T {
        self.0.fetch_add(1, Relaxed);
        result
    }

    fn per_pair(&self) -> f64 {
        self.0.swap(0, Relaxed) as f64 / PAIRS as f64
    }
}

/// Solves a variant of the pendulum within some bytes for each pair, which bounds what is stored, and reads a value.
#[track_caller]
fn sweeps(mdp: impl problems::Planar, bytes: usize) -> usize {
    let plan = Planner::new(mdp)
        .memory_limit((bytes * PAIRS) as u64)
        .solve(&Frame::OWN.plane([4.0; 2], 80))
        .unwrap();
    plan.value(&[1.0, 0.0]).unwrap();
    plan.solution().sweeps()
}

#[test]
fn the_pendulum_and_its_variants_keep_to_their_fast_paths() -> Outcome {
    let (steps, tests, objective) = (Calls::default(), Calls::default(), Objective::Discounted(0.99));
    let kernel = AdditiveNoise::gaussian(|x, u| steps.count(pendulum_step(x, u)), PENDULUM_NOISE)?;
    let plain = || Problem::new(&kernel, pendulum_cost, linspace(-2.0, 2.0, 9), objective);
    let within = |found: f64, most: f64| assert!(found <= most, "{found} is over {most}");

    within(sweeps(plain()?, 60) as f64, 152.0);
    within(steps.per_pair(), 1.1);

    within(
        sweeps(plain()?.terminal_states(|x| tests.count((x[0].abs() > 3.0).then_some(500.0))), 120) as f64,
        190.0,
    );
    within(tests.per_pair(), 8.0);

    within(
        sweeps(plain()?.with_transition_cost(|x, _, y| tests.count((y[1] - x[1]).powi(2))), 60) as f64,
        152.0,
    );
    within(tests.per_pair(), 122.0);

    let shocked = |x, u, w: [f64; 2]| {
        tests.count([0, 1].map(|axis| pendulum_step(x, u)[axis] + PENDULUM_NOISE[axis] * w[axis]))
    };
    let kernel = ShockDriven::new(shocked, [Normal::standard(); 2]);
    within(
        sweeps(Problem::new(kernel, pendulum_cost, linspace(-2.0, 2.0, 9), objective)?, 250) as f64,
        152.0,
    );
    within(tests.per_pair(), 135.0);
    Ok(())
}

#[test]
fn wide_noise_does_not_make_rows_long() -> Outcome {
    // The noise spans 800 cells, so a row on the mesh itself would take 80 kB.
    let (centre, normal) = (|x: f64, ()| 0.5 * x, Normal::standard());
    let kernels: [&dyn Kernel<State = f64, Action = ()>; 4] = [
        &AdditiveNoise::varying(centre, |x: f64, ()| 1.0 + 1e-9 * x),
        &AdditiveNoise::iid(centre, StudentsT::new(0.0, 0.9_f64.sqrt(), 20.0)?),
        &ShockDriven::new(|x: f64, (), w: f64| 0.5 * x + w, normal),
        &ShockDriven::new(|x: f64, (), [a, b]: [f64; 2]| 0.5 * x + 0.6 * a + 0.8 * b, [normal; 2]),
    ];
    for kernel in kernels {
        let mdp = Problem::new(kernel, |x: f64, ()| x * x, [()], Objective::Average)?;
        let plan =
            Planner::new(&mdp).memory_limit(16_000 * 4000).solve(&Frame::OWN.line(-10.0, 10.0, 16_000))?;
        crate::assert_close(plan.value(&0.0)?, 4.0 / 3.0, 1e-4);
    }
    Ok(())
}

#[test]
fn five_axes_get_a_table() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|x: [f64; 5], ()| x.map(|x| 0.2 * x), [1.0; 5])?;
    let mdp =
        Problem::new(kernel, |x: [f64; 5], ()| x.iter().map(|x| x * x).sum(), [()], Objective::Average)?;
    let plan = Planner::new(&mdp)
        .memory_limit(300 * 11_u64.pow(5))
        .solve(&UniformQuantizer::new([-5.0; 5], [5.0; 5], [10; 5])?)?;
    crate::assert_close(plan.value(&[0.0; 5])?, 5.0 / 0.96, 1e-4);
    Ok(())
}

#[test]
fn the_error_falls_at_second_order() -> Outcome {
    // Kinks move against the grid, so the order is fitted over many grids that resolve the noise, and each error is
    // the largest of five.
    let answers = problems::SATURATING_ANSWERS;
    let mut points = Vec::new();
    for cells in (0..11).map(|step| 40.0 * 1.35_f64.powi(step)) {
        let plan = Planner::new(problems::saturating(Frame::OWN)).solve(&Frame::OWN.line(
            -6.0,
            6.0,
            cells as usize,
        ))?;
        let error =
            answers.iter().map(|(x, value)| (plan.value(x).unwrap() - value).abs()).fold(0.0, f64::max);
        points.push([cells.ln(), error.ln()]);
    }
    let mean = |term: &dyn Fn(&[f64; 2]) -> f64| points.iter().map(term).sum::<f64>() / points.len() as f64;
    let (x, y) = (mean(&|point| point[0]), mean(&|point| point[1]));
    let order = -mean(&|point| (point[0] - x) * (point[1] - y)) / mean(&|point| (point[0] - x).powi(2));
    assert!(order >= 1.8, "the order is {order}");
    Ok(())
}
