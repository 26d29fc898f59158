//! The interval holds the optimal cost, and is narrow.

use quantized_mdp::prelude::*;

use crate::models::*;

/// `value` is known to half a unit in its last digit, which is the `unit`.
pub fn assert_brackets(interval: Interval, value: f64, unit: f64, share: f64) {
    assert!(
        interval.low <= value + 0.5 * unit && value - 0.5 * unit <= interval.high,
        "{value} is not in {interval}"
    );
    assert!(interval.width() < share * value, "{interval} is wider than {share} of {value}");
}

#[test]
fn a_thousand_cells_on_a_line() {
    for (model, unit) in [(LINEAR, 1e-4), (PATIENT, 1e-3), (WAVY, 1e-4), (QUADRATIC, 1e-4)] {
        let plan = model.plan(1000);
        for (facts, share) in [(model.slopes(), 0.0025), (model.constants(), 0.01)] {
            let interval = Certificate::new(&plan, &facts).unwrap().interval(&1.0).unwrap();
            assert_brackets(interval, model.value, unit, share);
        }
    }
}

#[test]
fn four_constants_are_enough() {
    let facts = Regularity::new()
        .dynamics_lipschitz(0.9)
        .cost_lipschitz(6.0)
        .cost_at_most(9.5)
        .cost_outside_at_least(9.0);
    let interval = Certificate::new(&LINEAR.plan(1000), &facts).unwrap().interval(&1.0).unwrap();
    assert_brackets(interval, LINEAR.value, 1e-4, 0.005);
}

#[test]
fn two_hundred_cells_a_side_in_the_plane() {
    let (plan, x) = (swing_plan(200), [1.0, 0.0]);
    assert_brackets(
        Certificate::new(&plan, &swing_slopes()).unwrap().interval(&x).unwrap(),
        18.89,
        0.01,
        0.02,
    );
    assert_brackets(
        Certificate::new(&plan, &swing_constants()).unwrap().interval(&x).unwrap(),
        18.89,
        0.01,
        0.1,
    );
}

#[test]
fn the_average_cost_is_the_limit_of_the_discounted_one() {
    let per_step = |objective, scale: f64| {
        let model = Line { objective, ..LINEAR };
        let interval = Certificate::new(&model.plan(1000), &model.slopes()).unwrap().interval(&1.0).unwrap();
        assert!(interval.width() < 0.001 * interval.low, "{interval}");
        Interval { low: interval.low * scale, high: interval.high * scale }
    };
    let (average, patient) =
        (per_step(Objective::Average, 1.0), per_step(Objective::Discounted(1.0 - 1e-7), 1e-7));
    assert!(average.contains(patient.low.midpoint(patient.high)), "{average} against {patient}");
}

#[test]
fn the_width_is_of_second_order_with_slopes() {
    let width = |cells| {
        Certificate::new(&LINEAR.plan(cells), &LINEAR.slopes()).unwrap().interval(&1.0).unwrap().width()
    };
    let order = (width(100) / width(800)).log(8.0);
    assert!(order > 1.8, "measured {order}");
}

#[test]
fn the_papers_model_serves_as_well_as_the_default() {
    let bins = OverflowQuantizer::new(UniformQuantizer::new(-5.0, 5.0, 400).unwrap());
    let plan = Planner::new(LINEAR.mdp()).weighting(Weighting::Point).solve(&bins).unwrap();
    let interval = Certificate::new(&plan, &LINEAR.slopes()).unwrap().interval(&1.0).unwrap();
    assert_brackets(interval, LINEAR.value, 1e-4, 0.005);
}

#[test]
fn units_and_origin_do_not_matter() {
    let width = |length: f64, money: f64, origin: f64| {
        let step = |x: f64, u: f64| origin + 0.9 * (x - origin) + length * u;
        let cost = |x: f64, u: f64| money * (((x - origin) / length).powi(2) + 0.5 * u * u);
        let kernel = AdditiveNoise::gaussian(step, 0.5 * length).unwrap();
        let mdp = Problem::new(kernel, cost, linspace(-1.0, 1.0, 11), LINEAR.objective).unwrap();
        let grid = UniformQuantizer::new(origin - 5.0 * length, origin + 5.0 * length, 200).unwrap();
        let facts = Regularity::new()
            .dynamics_lipschitz(0.9)
            .cost_lipschitz(10.0 * money / length)
            .cost_outside_at_least(24.0 * money)
            .centre(origin)
            .fallback(|_| 0.0, 0.81, 0.25 * length * length)
            .fallback_cost_at_most(0.0, money / (length * length));
        let certificate = Certificate::new(&Planner::new(&mdp).solve(&grid).unwrap(), &facts).unwrap();
        let Interval { low, high } = certificate.interval(&(origin + 1.01 * length)).unwrap();
        [low / money, high / money]
    };
    let plain = width(1.0, 1.0, 0.0);
    for (length, money, origin) in
        [(1e-12, 1e12, 0.0), (1e12, 1e-12, 0.0), (1.0, 1.0, 1e7), (1e-3, 1e100, -50.0)]
    {
        let scaled = width(length, money, origin);
        assert!(
            (0..2).all(|end| (scaled[end] - plain[end]).abs() < 0.02 * (plain[1] - plain[0])),
            "{scaled:?}, {plain:?}"
        );
    }
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let plan = swing_plan(40);
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Certificate::new(&plan, &swing_slopes()).unwrap().interval(&[1.0, 0.0]).unwrap())
    };
    assert_eq!(run(1), run(3));
}

#[test]
fn a_rounded_interval_still_holds_its_ends() {
    assert_eq!(format!("{:.2}", Interval { low: 1.238, high: 1.241 }), "[1.23, 1.25]");
}

#[test]
fn the_widths_in_the_guide() {
    for (cells, shares) in [(100, [0.0295, 0.0235]), (1000, [0.000_875, 0.000_225])] {
        let plan = LINEAR.plan(cells);
        let facts = [("constants", LINEAR.constants()), ("slopes", LINEAR.slopes())];
        for ((kind, facts), share) in facts.into_iter().zip(shares) {
            let interval = Certificate::new(&plan, &facts).unwrap().interval(&1.0).unwrap();
            println!("{cells} cells, {kind}: {:.3}%", 100.0 * interval.width() / LINEAR.value);
            assert_brackets(interval, LINEAR.value, 1e-4, share);
        }
    }
}
