//! Learning a sampled diffusion, and matching its step to the bins.

use approx::assert_relative_eq;
use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::problems::*;

/// `dX = (u − X/2) dt + 0.8 dB`, with states multiplied by `scale`.
fn linear(step: f64, substeps: usize, scale: f64) -> impl Mdp<State = f64, Action = f64> {
    let sde = Diffusion::new(move |x: f64, u: f64| scale * u - 0.5 * x, move |_: f64, _: f64| 0.8 * scale);
    let kernel = EulerMaruyama::new(sde, step).unwrap().substeps(substeps).unwrap();
    let cost_rate = move |x: f64, u: f64| (x / scale).powi(2) + 0.5 * u * u;
    Problem::continuous_time(
        kernel,
        cost_rate,
        linspace(-2.0, 2.0, 17),
        ContinuousObjective::DiscountRate(0.5),
    )
    .unwrap()
}

#[test]
fn a_learned_value_is_near_that_of_the_diffusion() {
    let mdp = linear(0.02, 1, 1.0);
    let mut model = model_for(line(-2.0, 2.0, 101), &mdp);
    Explorer::new(&mdp, 0.0).seed(7).run(&mut model, 50_000_000).unwrap();
    assert_relative_eq!(model.table().unwrap().value(&0.0).unwrap(), 0.5445, max_relative = 0.06);
}

#[test]
fn both_learners_control_a_bounded_diffusion_within_three_percent() {
    // The cost is made so that the value is (1.25 − exp(−x²/2))/4.
    let volatility = |x: f64| 0.5 + 0.25 * x.sin();
    let cost_rate = move |x: f64, u: f64| {
        let bell = (-x * x / 2.0).exp();
        let curvature = volatility(x).powi(2) * (1.0 - x * x) * bell;
        (u * u + 5.0 - 4.0 * bell + (x * bell).powi(2) + x * bell * x.tanh() - curvature) / 8.0
    };
    let problem = |step: f64, substeps: usize| {
        let sde = Diffusion::new(|x: f64, u: f64| u - 0.5 * x.tanh(), move |x: f64, _: f64| volatility(x));
        let kernel = EulerMaruyama::new(sde, step).unwrap().substeps(substeps).unwrap();
        Problem::continuous_time(
            kernel,
            cost_rate,
            linspace(-1.0, 1.0, 9),
            ContinuousObjective::DiscountRate(2.0),
        )
        .unwrap()
    };
    let bins = line(-2.5, 2.5, 100);
    let step = learning_time_step(&problem(0.01, 1), &bins).unwrap();
    let (mdp, truth) = (problem(step, 1), problem(step, 10));
    for table in both_tables(&bins, &mdp, |mdp| Explorer::new(mdp, 0.0), 10_000_000) {
        let policy = NearestBin::new(table).unwrap();
        let cost = MonteCarlo::new(&truth).paths(10_000).along_substeps().evaluate(&policy, &1.0).unwrap();
        let excess = cost.mean() / 0.160_867_335_1 - 1.0;
        println!("step {step}: {excess} over the optimum, ± {}", cost.std_error() / cost.mean());
        assert!(excess.abs() < 0.03);
    }
}

#[test]
fn a_step_that_hides_in_a_bin_is_refused_with_one_that_works() {
    for (substeps, scale) in [(1, 1.0), (4, 1.0), (1, 1e-12), (1, 1e12)] {
        let run = |step: f64, insist: bool| {
            let mdp = linear(step, substeps, scale);
            let mut explorer =
                if insist { Explorer::new(&mdp, 0.0).allow_small_steps() } else { Explorer::new(&mdp, 0.0) };
            explorer.run(&mut q_learning_for(line(-2.0 * scale, 2.0 * scale, 50), &mdp), 10)
        };
        // The noise of a step is 10·√h bins.
        let Err(Error::StepTooSmall { axis: 0, suggested_step, .. }) = run(0.0020, false) else {
            panic!("accepted")
        };
        assert_relative_eq!(suggested_step, 0.04, max_relative = 0.1);
        assert!(run(suggested_step, false).is_ok() && run(0.0030, false).is_ok() && run(1e-6, true).is_ok());
    }
}

#[test]
fn the_step_and_the_bins_are_chosen_from_each_other() {
    let mdp = linear(0.01, 1, 1.0);
    assert!(learning_quantizer(&mdp, -2.0, 2.0).unwrap().bin_count().abs_diff(100) <= 4);
    assert_relative_eq!(learning_time_step(&mdp, &line(-2.0, 2.0, 200)).unwrap(), 0.0025, max_relative = 0.1);
    assert_relative_eq!(learning_time_step(&mdp, &line(-2.0, 2.0, 16)).unwrap(), 0.2, max_relative = 1e-9);
    assert!(matches!(learning_time_step(&mdp, &line(-2.0, 2.0, 4)), Err(Error::Precondition { .. })));
    assert_refused(learning_time_step(&bounded_cost(1.0, 0.0), &line(-2.0, 2.0, 4)), "time step");
}

#[test]
fn an_axis_without_noise_of_its_own_is_not_refused() {
    for substeps in [1, 5] {
        let sde = Diffusion::new(|[_, speed]: [f64; 2], u: f64| [speed, u], |_: [f64; 2], _: f64| [0.0, 1.0]);
        let kernel = EulerMaruyama::new(sde, 0.04).unwrap().substeps(substeps).unwrap();
        let objective = ContinuousObjective::DiscountRate(1.0);
        let mdp = Problem::continuous_time(kernel, |_: [f64; 2], u: f64| u, [-1.0, 1.0], objective).unwrap();
        let run = |cells| {
            let bins = UniformQuantizer::new([-1.0, -1.0], [1.0, 1.0], cells).unwrap();
            Explorer::new(&mdp, [0.0, 0.0]).run(&mut model_for(bins, &mdp), 10)
        };
        assert!(run([20, 20]).is_ok());
        assert!(matches!(run([20, 4]), Err(Error::StepTooSmall { axis: 1, .. })));
    }
}
