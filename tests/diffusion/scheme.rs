use approx::assert_relative_eq;
use quantized_mdp::Error;
use quantized_mdp::nalgebra::{Matrix2x3, Vector2};
use quantized_mdp::prelude::*;

use crate::{assert_mean, assert_refused, idle, scheme};

#[test]
fn ornstein_uhlenbeck_has_the_moments_of_its_euler_chain() {
    for (steps, mean, variance) in [(4, 1.305_175_781, 0.144_253_578_2), (64, 1.438_361_87, 0.115_589_733_3)]
    {
        let kernel = |step| scheme(|x| 1.5 * (1.0 - x), |_| 0.6, step);
        let (in_steps, in_substeps) = (kernel(1.0 / steps as f64), kernel(1.0).substeps(steps).unwrap());
        let mut rng = Stream::new(1);
        for ends in [
            in_steps.end_points(&3.0, idle, 1.0, 100_020, 1).unwrap(),
            in_substeps.end_points(&3.0, idle, 1.0, 100_100, 2).unwrap(),
            (0..100_000).map(|_| in_substeps.sample(&3.0, &(), &mut rng).unwrap()).collect(),
        ] {
            assert_mean(ends.iter().copied(), mean);
            assert_mean(ends.iter().map(|x| (x - mean).powi(2)), variance);
        }
    }
}

#[test]
fn geometric_brownian_motion_has_strong_order_a_half_and_weak_order_one() {
    let errors = [(16, 0.012_570_260_13, 0.264_468_456_1), (256, 0.000_803_796_987, 0.064_369_868_52)];
    let [coarse, fine] = errors.map(|(steps, weak, strong): (usize, f64, f64)| {
        let kernel = scheme(|x| 0.5 * x, |x| 0.8 * x, 1.0).substeps(steps).unwrap();
        let mut rng = Stream::new(5);
        let gap = |_| {
            let normals: Vec<f64> = (0..steps).map(|_| rng.normal()).collect();
            let brownian = normals.iter().sum::<f64>() / (steps as f64).sqrt();
            (0.18 + 0.8 * brownian).exp() - kernel.step_with_normals(&1.0, &(), &normals).unwrap()
        };
        let gaps: Vec<f64> = (0..100_000).map(gap).collect();
        assert_mean(gaps.iter().copied(), weak);
        assert_mean(gaps.iter().map(|gap| gap * gap), strong * strong);
        // The scheme is linear in each normal, so zeros give its mean exactly.
        let bias = 0.5_f64.exp() - kernel.step_with_normals(&1.0, &(), &vec![0.0; steps]).unwrap();
        assert_relative_eq!(bias, weak, max_relative = 1e-8);
        [bias, (gaps.iter().map(|gap| gap * gap).sum::<f64>() / 1e5).sqrt()]
    });
    let [weak_order, strong_order] = [0, 1].map(|kind| (coarse[kind] / fine[kind]).log(16.0));
    assert!(
        (weak_order - 1.0).abs() < 0.02 && (strong_order - 0.5).abs() < 0.03,
        "{weak_order}, {strong_order}"
    );
}

#[test]
fn noise_scales_with_the_root_of_the_step() {
    let kernel = scheme(|_| 0.0, |_| 2.0, 0.01);
    assert_relative_eq!(kernel.step_with_normals(&0.0, &(), &[1.0]).unwrap(), 0.2);
    assert_mean(kernel.end_points(&0.0, idle, 0.5, 50_000, 1).unwrap().iter().map(|x| x * x), 2.0);
}

#[test]
fn blocks_of_normals_are_normal_and_independent() {
    let draws = scheme(|_| 0.0, |_| 1.0, 1.0).end_points(&0.0, idle, 1.0, 4_000_000, 1).unwrap();
    for (level, mass) in [(0.0, 0.5), (0.1, 0.460_172_163), (2.0, 0.022_750_132), (4.1, 2.065_75e-5)] {
        assert_mean(draws.iter().map(|&draw| f64::from(draw > level)), mass);
    }
    for lag in [1, 8, 128] {
        assert_mean(draws.iter().zip(&draws[lag..]).map(|(first, second)| first * second), 0.0);
    }
}

#[test]
fn a_wide_matrix_gives_its_covariance() {
    let matrix = Matrix2x3::new(1.0, 2.0, 0.0, 0.0, -1.0, 3.0);
    let sde = Diffusion::correlated(|_: Vector2<f64>, _: f64| Vector2::zeros(), |_, u| matrix * u);
    let kernel = EulerMaruyama::new(sde, 0.25).unwrap();
    let ends = kernel.end_points(&Vector2::zeros(), |_| 2.0, 0.5, 100_000, 1).unwrap();
    for (row, column, covariance) in [(0, 0, 10.0), (0, 1, -4.0), (1, 1, 20.0)] {
        assert_mean(ends.iter().map(|x| x[row] * x[column]), covariance);
    }
    assert_eq!(kernel.sample(&Vector2::x(), &0.0, &mut Stream::new(1)), Ok(Vector2::x()));
}

#[test]
fn the_control_is_held_across_substeps() {
    let sde = Diffusion::new(|_: f64, u: f64| u, |_, _| 0.0);
    let kernel = EulerMaruyama::new(sde, 0.5).unwrap().substeps(4).unwrap();
    assert_eq!(kernel.path(&8.0, |x| -x, 1.0, &mut Stream::new(1)).unwrap(), [8.0, 4.0, 2.0]);
    assert_eq!(kernel.end_points(&8.0, |x| -x, 1.0, 130, 1).unwrap(), [2.0; 130]);
    assert_eq!(format!("{:?}", kernel.law()), "Some(Law::sampled)");
    assert_eq!(format!("{:?}", kernel.substeps(1).unwrap().law()), "Some(Law::gaussian)");
}

#[test]
fn rounding_adds_no_step() {
    let states =
        |duration, step| scheme(|_| 1.0, |_| 0.0, step).path(&0.0, idle, duration, &mut Stream::new(1));
    assert_eq!([states(0.8, 0.1), states(0.07, 0.01)].map(|path| path.unwrap().len() - 1), [8, 7]);
    for duration in [-0.1, f64::NAN, f64::INFINITY] {
        assert_refused(states(duration, 0.1), "the duration is");
    }
    assert_refused(states(0.85, 0.1), "a whole number");
    assert_refused(states(1e300, 0.1), "the list of steps needs");
}

#[test]
fn paths_differ_and_threads_do_not_matter() {
    for paths in [64, 1000] {
        let run = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| scheme(|_| 0.0, |_| 1.0, 0.1).end_points(&0.0, idle, 1.0, paths, 9).unwrap())
        };
        let mut ends = run(1);
        assert!(run(2) == ends && run(5) == ends);
        ends.sort_by(f64::total_cmp);
        assert!(ends.is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn a_blow_up_names_its_step() {
    // Each step multiplies the state by −999, which passes 10¹⁵⁰ in the 51st.
    let stiff = || scheme(|x| -1e4 * x, |_| 0.0, 0.1);
    let objective = ContinuousObjective::Average;
    let mdp = Problem::continuous_time(stiff(), |x, ()| x * x, vec![()], objective).unwrap();
    for error in [
        stiff().path(&1.0, idle, 100.0, &mut Stream::new(1)).unwrap_err(),
        stiff().end_points(&1.0, idle, 100.0, 500, 1).unwrap_err(),
        MonteCarlo::new(&mdp).evaluate(&idle, &1.0).unwrap_err(),
    ] {
        assert!(matches!(error, Error::BlewUp { step: 50, length: 0.1, .. }), "{error}");
    }
}

#[test]
fn bad_input_is_an_error() {
    let sde = Diffusion::new(|x: f64, ()| x, |x: f64, ()| x.sqrt());
    for step in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused(EulerMaruyama::new(sde.clone(), step), "the time step is");
    }
    let kernel = EulerMaruyama::new(sde, 0.1).unwrap();
    let sample = |x| kernel.sample(&x, &(), &mut Stream::new(1));
    assert!(matches!(sample(-1.0), Err(Error::InvalidModel { what: "diffusion", .. })));
    assert!(matches!(sample(f64::NAN), Err(Error::InvalidState { .. })));
    for (count, causes) in
        [(0, ["substeps is 0", "paths is 0"]), (usize::MAX, ["substeps needs", "end points needs"])]
    {
        assert_refused(kernel.clone().substeps(count), causes[0]);
        assert_refused(kernel.end_points(&1.0, idle, 1.0, count, 1), causes[1]);
    }
    for (normals, cause) in [(&[][..], "found 0"), (&[0.0, 0.0], "found 2"), (&[f64::NAN], "a normal is NaN")]
    {
        assert_refused(kernel.step_with_normals(&1.0, &(), normals), cause);
    }
}
