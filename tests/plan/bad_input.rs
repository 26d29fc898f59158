//! Faulty models and settings get errors that name the cause.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::Normal;

use crate::Outcome;
use crate::problems::{self, Frame};

fn failures(kernel: &dyn Kernel<State = f64, Action = u8>, cost: fn(f64, u8) -> f64) -> [String; 2] {
    let mdp = Problem::new(kernel, cost, [0, 1], Objective::Discounted(0.9)).unwrap();
    let planners = [Planner::new(&mdp), Planner::new(&mdp).weighting(Weighting::Point)];
    planners
        .map(|planner| planner.solve(&UniformQuantizer::new(0.0, 8.0, 4).unwrap()).unwrap_err().to_string())
}

#[test]
fn a_fault_in_a_closure_is_reported_with_its_state_and_action() -> Outcome {
    fn spoil(x: f64, u: u8, fault: f64) -> f64 {
        if (3.5..5.5).contains(&x) && u == 1 { fault } else { 1.0 }
    }
    let sound = AdditiveNoise::gaussian(|x: f64, _: u8| x, 1.0)?;
    let cases = [
        ("cost is NaN", failures(&sound, |x, u| spoil(x, u, f64::NAN))),
        ("cost is -inf", failures(&sound, |x, u| spoil(x, u, f64::NEG_INFINITY))),
        (
            "centre is [NaN]",
            failures(&AdditiveNoise::gaussian(|x, u| spoil(x, u, f64::NAN), 1.0)?, |_, _| 0.0),
        ),
        (
            "covariance is [inf]",
            failures(&AdditiveNoise::varying(|x, _| x, |x, u| spoil(x, u, f64::INFINITY)), |_, _| 0.0),
        ),
        (
            "next state is NaN",
            failures(&ShockDriven::new(|x, u, _: f64| spoil(x, u, f64::NAN), Normal::standard()), |_, _| 0.0),
        ),
        (
            "next state is inf",
            failures(&Simulator::new(|x, u, _: &mut Stream| spoil(x, u, f64::INFINITY)), |_, _| 0.0),
        ),
        (
            "sum of probabilities is 0.7",
            failures(&FiniteOutcomes::new(|x, u| [(x, spoil(x, u, 0.7))]), |_, _| 0.0),
        ),
        ("outcome is -1.0", failures(&FiniteOutcomes::new(|x, u| [(x, spoil(x, u, -1.0))]), |_, _| 0.0)),
    ];
    for (cause, [on_nodes, on_bins]) in cases {
        assert!(on_nodes.contains(cause) && on_nodes.contains("state 4.0 under action 1"), "{on_nodes}");
        assert!(on_bins.contains(cause) && on_bins.contains("state 5.0 under action 1"), "{on_bins}");
    }
    Ok(())
}

#[test]
fn invalid_models_are_refused_when_they_are_made() {
    let same = |x: [f64; 2], _: ()| x;
    for deviation in [-1.0, f64::NAN, f64::INFINITY, 1e200] {
        assert!(AdditiveNoise::gaussian(same, [1.0, deviation]).is_err());
    }
    for covariance in [
        [[1.0, 2.0], [2.0, 1.0]],
        [[1.0, 0.5], [0.2, 1.0]],
        [[0.0, 0.1], [0.1, 1.0]],
        [[f64::NAN, 0.0], [0.0, 1.0]],
    ] {
        assert!(AdditiveNoise::correlated(same, covariance).is_err());
    }
    assert!(AdditiveNoise::correlated(same, [[1.0]]).is_err());
    let indefinite = [[1.0, 0.9, -0.9], [0.9, 1.0, 0.9], [-0.9, 0.9, 1.0]];
    assert!(AdditiveNoise::correlated(|x: [f64; 3], _: ()| x, indefinite).is_err());
    let problem = |actions: Vec<()>, objective| {
        Problem::new(AdditiveNoise::gaussian(same, [1.0; 2])?, |_, _| 0.0, actions, objective)
    };
    for objective in [Objective::Discounted(1.0), Objective::Discounted(f64::NAN), Objective::horizon(0)] {
        assert!(problem(vec![()], objective).is_err());
    }
    assert!(problem(vec![], Objective::Average).is_err());
    for atoms in [vec![], vec![(0.0, 0.5)], vec![(f64::NAN, 1.0)], vec![(0.0, 2.0), (1.0, -1.0)]] {
        assert!(ScalarLaw::finite(atoms).is_err());
    }
}

#[test]
fn jobs_past_the_memory_limit_are_refused_with_their_size() -> Outcome {
    let too_large = |error: Error| matches!(error, Error::TooLarge { needed, limit, .. } if needed > limit);
    assert!(too_large(
        Planner::new(problems::pendulum()).solve(&Frame::OWN.plane([4.0; 2], 60_000)).unwrap_err()
    ));

    // Here the pairs fit, and it is their rows that do not.
    let kernel = AdditiveNoise::varying(|x: f64, _: ()| 0.5 * x, |x: f64, _: ()| 1.0 + 0.1 * x.sin());
    let mdp = Problem::new(kernel, |x, _| x, [()], Objective::Average)?;

    assert!(too_large(
        Planner::new(&mdp).memory_limit(1 << 20).solve(&Frame::OWN.line(-5.0, 5.0, 3000)).unwrap_err()
    ));
    assert!(too_large(
        Planner::new(&mdp).samples(usize::MAX).solve(&Frame::OWN.line(-5.0, 5.0, 10)).unwrap_err()
    ));

    let endless = problems::regulator(Frame::OWN, Objective::horizon(usize::MAX));
    assert!(too_large(Planner::new(endless).solve(&Frame::OWN.line(-5.0, 5.0, 10)).unwrap_err()));
    Ok(())
}

#[test]
fn invalid_settings_are_refused() {
    let (mdp, grid) = (problems::saturating(Frame::OWN), Frame::OWN.line(-1.0, 1.0, 4));
    assert!(Planner::new(&mdp).samples(0).solve(&grid).is_err());
    for weighting in [
        Weighting::Samples(vec![]),
        Weighting::Samples(vec![f64::NAN]),
        Weighting::WeightedSamples(vec![0.0], vec![-1.0]),
    ] {
        assert!(Planner::new(&mdp).weighting(weighting).solve(&grid).is_err());
    }
    for (start, tolerance) in [(0.0, 0.0), (0.0, f64::NAN), (0.0, 1.0), (f64::INFINITY, 0.1)] {
        assert!(Planner::new(&mdp).solve_to_tolerance(&start, tolerance).is_err());
    }
}

#[test]
fn extreme_noise_and_centres_are_ordinary() -> Outcome {
    // The cost is the nearest point of [0, 1]: huge noise puts half the mass beyond each end, and a huge centre all beyond one.
    for (centre, deviation, answer) in [(0.5, 1e100, 0.5), (1e300, 1.0, 1.0), (0.25, 1e-150, 0.25)] {
        let mdp = Problem::new(
            AdditiveNoise::gaussian(move |_: f64, _: ()| centre, deviation)?,
            |x: f64, _| x.clamp(0.0, 1.0),
            [()],
            Objective::Average,
        )?;
        crate::assert_close(
            Planner::new(&mdp).solve(&Frame::OWN.line(0.0, 1.0, 50))?.value(&0.0)?,
            answer,
            1e-6,
        );
        crate::assert_close(
            Planner::new(&mdp)
                .weighting(Weighting::Point)
                .solve(&Frame::OWN.line(0.0, 1.0, 50))?
                .value(&0.0)?,
            answer,
            0.011,
        );
    }
    Ok(())
}
