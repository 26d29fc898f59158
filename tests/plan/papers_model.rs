//! The papers' C* and P*, under each weighting.

use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Continuous, ContinuousCDF, Exp, Normal};

use crate::{Outcome, assert_close};

fn probability(finite: &FiniteMdp, from: usize, to: usize) -> f64 {
    finite.row(from, 0).unwrap().iter().find(|entry| entry.0 == to).map_or(0.0, |entry| entry.1)
}

fn tauchen(persistence: f64, deviation: f64) -> FiniteMdp {
    let radius = 1.25 * 3.0 * deviation / (1.0 - persistence * persistence).sqrt();
    let kernel = AdditiveNoise::gaussian(move |x: f64, _: ()| persistence * x, deviation).unwrap();
    let mdp = Problem::new(kernel, |_, _| 0.0, [()], Objective::Discounted(0.5)).unwrap();
    let grid = UniformQuantizer::new(-radius, radius, 5).unwrap();
    Planner::new(mdp).weighting(Weighting::Point).solve(&grid).unwrap().finite_model().clone()
}

#[test]
fn midpoints_give_tauchens_matrix() {
    let rows = [
        [0.193_238_115_4, 0.613_523_769_2, 0.188_550_731_2, 0.004_679_933_062, 7.451_167_896e-6],
        [0.041_632_258_33, 0.458_367_741_7, 0.458_367_741_7, 0.041_366_255_58, 0.000_266_002_752_6],
        [0.004_687_384_23, 0.188_550_731_2, 0.613_523_769_2, 0.188_550_731_2, 0.004_687_384_23],
    ];
    let finite = tauchen(0.5, 1.0);
    for (from, row) in rows.iter().enumerate() {
        for (to, &expected) in row.iter().enumerate() {
            assert_close(probability(&finite, from, to), expected, 1e-9);
            assert_close(probability(&finite, 4 - from, 4 - to), expected, 1e-9);
        }
    }
    // These are from the README of the R package Rtauchen.
    let finite = tauchen(0.98, 0.02);
    for (from, to, expected) in
        [(0, 1, 2.627_787e-4), (1, 0, 4.433_929e-5), (2, 0, 6.080_528e-30), (4, 0, 3.015_878e-150)]
    {
        assert_close(probability(&finite, from, to), expected, 1e-6);
    }
}

/// The expected values come from an independent solver whose rows end at six deviations.
#[track_caller]
fn check_values(solution: &Solution, mean: f64, states: [(usize, f64, usize); 3]) {
    let values = solution.values();
    assert_close(values.iter().sum::<f64>() / values.len() as f64, mean, 1e-7);
    for (state, value, action) in states {
        assert_close(values[state], value, 1e-6);
        assert_eq!(solution.policy()[state], action);
    }
}

#[test]
fn midpoints_reproduce_the_benchmark_models() -> Outcome {
    let cost = |x: f64, u: f64| x * x + 0.5 * u * u;
    let line = |cells, actions| {
        let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.9 * x + u, 0.3)?;
        let mdp = Problem::new(kernel, cost, linspace(-1.0, 1.0, actions), Objective::Discounted(0.95))?;
        Planner::new(mdp).weighting(Weighting::Point).solve(&UniformQuantizer::new(-6.0, 6.0, cells)?)
    };
    check_values(
        line(50, 5)?.solution(),
        23.000_049_08,
        [(0, 66.844_982_6, 4), (25, 3.077_100_04, 2), (37, 16.115_680_02, 0)],
    );
    check_values(
        line(2000, 21)?.solution(),
        22.209_512_05,
        [(0, 69.184_017_02, 20), (1000, 2.228_938_417, 10), (1500, 15.351_210_96, 0)],
    );

    let step = 1e-3_f64;
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + step * u, step.sqrt())?;
    let mdp = Problem::new(
        kernel,
        |x, u| step * cost(x, u),
        linspace(-2.0, 2.0, 11),
        Objective::Discounted((-step).exp()),
    )?;
    let plan =
        Planner::new(mdp).weighting(Weighting::Point).solve(&UniformQuantizer::new(-4.0, 4.0, 1000)?)?;
    check_values(
        plan.solution(),
        3.219_145_569,
        [(0, 8.123_019_737, 6), (500, 0.509_763_136, 5), (750, 2.524_395_512, 0)],
    );

    let plan = Planner::new(crate::problems::pendulum())
        .weighting(Weighting::Point)
        .solve(&UniformQuantizer::new([-4.0; 2], [4.0; 2], [100; 2])?)?;
    check_values(
        plan.solution(),
        202.826_827_4,
        [(0, 726.961_316_1, 8), (5050, 23.314_433_8, 4), (7525, 83.364_743_12, 7)],
    );
    Ok(())
}

#[test]
fn a_uniform_weighting_averages_over_the_cell() -> Outcome {
    // For a random walk, P* is a second difference of G(z) = zΦ(z) + φ(z).
    let normal = Normal::standard();
    for deviation in [0.1, 2.0] {
        let integral = |y: f64| y * normal.cdf(y / deviation) + deviation * normal.pdf(y / deviation);
        let kernel = AdditiveNoise::gaussian(|x: f64, _: ()| x, deviation)?;
        let mdp = Problem::new(kernel, |x: f64, _: ()| x * x, [()], Objective::Discounted(0.5))?;
        let plan =
            Planner::new(&mdp).weighting(Weighting::Uniform).solve(&UniformQuantizer::new(0.0, 10.0, 10)?)?;
        assert_close(plan.finite_model().cost(4, 0).unwrap(), 4.5 * 4.5 + 1.0 / 12.0, 1e-13);
        for step in [0.0, 1.0] {
            let expected = integral(step + 1.0) - 2.0 * integral(step) + integral(step - 1.0);
            assert_close(probability(plan.finite_model(), 4, 4 + step as usize), expected, 1e-7);
        }
    }
    Ok(())
}

#[test]
fn samples_weight_their_bins_and_the_overflow_bin() -> Outcome {
    let additive = AdditiveNoise::iid(|x: f64, _: ()| x - 3.0, Exp::new(1.0)?);
    let shocked = ShockDriven::new(|x: f64, _: (), w: f64| x - 3.0 + w, Exp::new(1.0)?);
    for (kernel, tolerance) in [(&additive as &dyn Kernel<State = f64, Action = ()>, 1e-12), (&shocked, 0.02)]
    {
        let mdp = Problem::new(kernel, |x: f64, _: ()| x, [()], Objective::Discounted(0.5))?;
        let weighting = Weighting::WeightedSamples(vec![0.2, 0.6, 3.0], vec![3.0, 1.0, 1.0]);
        let plan = Planner::new(&mdp)
            .weighting(weighting)
            .solve(&OverflowQuantizer::new(UniformQuantizer::new(0.0, 2.0, 2)?))?;
        let finite = plan.finite_model();
        for (bin, cost) in [0.3, 1.5, 3.0].into_iter().enumerate() {
            assert_close(finite.cost(bin, 0).unwrap(), cost, 1e-14);
            assert_close(plan.table()?.value(&cost)?, plan.solution().values()[bin], 1e-7);
        }
        let first_cell = |x: f64| (x - 3.0).exp() - (x - 4.0).exp();
        assert_close(probability(finite, 0, 0), 0.75 * first_cell(0.2) + 0.25 * first_cell(0.6), tolerance);
        assert_close(probability(finite, 2, 2), (-2.0_f64).exp(), tolerance);
    }
    Ok(())
}

#[test]
fn an_overflow_bin_takes_what_leaves_the_box_on_any_axis() -> Outcome {
    let kernel = AdditiveNoise::gaussian(|_: [f64; 2], _: ()| [0.0; 2], [1.0, 2.0])?;
    let mdp = Problem::new(kernel, |_, _| 1.0, [()], Objective::Discounted(0.5))?;
    let bins = OverflowQuantizer::new(UniformQuantizer::new([-1.0; 2], [1.0; 2], [3, 40])?);
    let plan = Planner::new(&mdp).weighting(Weighting::Point).solve(&bins)?;
    assert_close(
        probability(plan.finite_model(), 7, 120),
        1.0 - 0.682_689_492_137_085_9 * 0.382_924_922_548_026_2,
        1e-12,
    );
    assert_close(plan.value(&[9.0, 0.0])?, 2.0, 1e-7);
    Ok(())
}

/// Lengths of a queue, which is no grid.
#[derive(Clone)]
struct Lengths;

impl Quantizer for Lengths {
    type State = u32;

    fn bin_count(&self) -> usize {
        60
    }

    fn bin(&self, length: &u32) -> quantized_mdp::Result<usize> {
        Ok((*length).min(59) as usize)
    }

    fn representative(&self, bin: usize) -> u32 {
        bin as u32
    }
}

#[test]
fn any_state_type_and_quantizer_will_do() -> Outcome {
    // Up with chance 1/3 and down otherwise: the length is geometric with mean 1.
    let listed = FiniteOutcomes::new(|n: u32, _: ()| [(n + 1, 1.0 / 3.0), (n.saturating_sub(1), 2.0 / 3.0)]);
    let sampled = Simulator::new(
        |n: u32, _: (), rng: &mut Stream| if rng.uniform() < 1.0 / 3.0 { n + 1 } else { n.saturating_sub(1) },
    );
    for (kernel, tolerance) in [(&listed as &dyn Kernel<State = u32, Action = ()>, 1e-6), (&sampled, 0.04)] {
        let mdp = Problem::new(kernel, |n, _| f64::from(n), [()], Objective::Average)?;
        assert_close(Planner::new(&mdp).samples(50_000).solve(&Lengths)?.value(&3)?, 1.0, tolerance);
    }
    Ok(())
}

#[test]
fn samples_are_shared_by_actions_and_independent_between_bins() -> Outcome {
    let kernel = Simulator::new(|_: f64, _: u8, rng: &mut Stream| rng.normal());
    let mdp = Problem::new(kernel, |_, _| 0.0, [0, 1], Objective::Discounted(0.5))?;
    for planner in [Planner::new(&mdp), Planner::new(&mdp).weighting(Weighting::Point)] {
        let plan = planner.solve(&UniformQuantizer::new(-3.0, 3.0, 12)?)?;
        let finite = plan.finite_model();
        assert_eq!(finite.row(2, 0), finite.row(2, 1));
        assert_ne!(finite.row(2, 0), finite.row(3, 0));
    }
    Ok(())
}
