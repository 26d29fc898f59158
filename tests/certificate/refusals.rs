//! What the proof does not cover is refused, and a false fact is caught.

use quantized_mdp::bounds::Certifier;
use quantized_mdp::prelude::*;
use quantized_mdp::{Error, Point, Result};

use crate::models::*;

fn attempt<X: Point>(mdp: impl Mdp<State = X, Action = f64>, axis: Axis) -> Result<()> {
    let facts =
        Regularity::new().dynamics_lipschitz(2.0).cost_lipschitz(1.0).cost_at_least(0.0).cost_at_most(1.0);
    let grid = GridQuantizer::new(vec![axis; X::DIMENSION])?;
    Certifier::new(&facts).certify_guess(&mdp, &grid, |_| Ok(0.0)).map(drop)
}

fn problem<K: Kernel<Action = f64>>(kernel: K) -> Problem<'static, K, impl Fn(K::State, f64) -> f64 + Sync> {
    Problem::new(kernel, |_, _| 0.5, [0.0, 1.0], Objective::Discounted(0.9)).unwrap()
}

#[test]
fn each_uncovered_model_is_named() {
    let line = || Axis::uniform(-1.0, 1.0, 4).unwrap();
    let (halve, still) = (|x: f64, _: f64| 0.5 * x, |x: [f64; 2], _: f64| x);
    let plain = || problem(AdditiveNoise::gaussian(halve, 1.0).unwrap());
    let diffusion =
        || EulerMaruyama::new(Diffusion::new(|x: f64, _: f64| -x, |_: f64, _: f64| 1.0), 0.1).unwrap();
    let under = |objective| {
        Problem::new(AdditiveNoise::gaussian(halve, 1.0).unwrap(), |_, _| 0.5, [0.0], objective).unwrap()
    };
    let laplace = quantized_mdp::statrs::distribution::Laplace::new(0.0, 1.0).unwrap();
    let cases = [
        ("no noise", attempt(problem(AdditiveNoise::gaussian(still, [1.0, 0.0]).unwrap()), line())),
        (
            "correlated",
            attempt(problem(AdditiveNoise::correlated(still, [[1.0, 0.5], [0.5, 1.0]]).unwrap()), line()),
        ),
        (
            "depends on the state",
            attempt(problem(AdditiveNoise::varying(halve, |x: f64, _| 1.0 + 0.1 * x * x)), line()),
        ),
        ("or the action", attempt(problem(AdditiveNoise::varying(halve, |_, u: f64| 1.0 + u)), line())),
        ("Gaussian", attempt(problem(AdditiveNoise::iid(halve, laplace)), line())),
        ("only samples", attempt(problem(diffusion().substeps(2).unwrap()), line())),
        ("walls", attempt(problem(diffusion().reflecting(-1.0, 1.0).unwrap()), line())),
        ("feasible", attempt(plain().feasible(|x, u| u == 0.0 || x < 0.7), line())),
        ("feasible", attempt(plain().feasible(|x, u| u == 0.0 || x < 2.0), line())),
        ("stop", attempt(plain().stop_when(|_, u| u == 1.0), line())),
        ("terminal", attempt(plain().terminal_states(|x| (x > 9.0).then_some(0.0)), line())),
        ("cost of the next state", attempt(plain().with_transition_cost(|_, _, _| 0.0), line())),
        ("finite horizon", attempt(under(Objective::horizon(3)), line())),
        ("total cost", attempt(under(Objective::Total), line())),
        ("periodic", attempt(plain(), line().periodic())),
        ("discrete", attempt(plain(), Axis::discrete([0.0, 1.0]).unwrap())),
        (
            "three dimensions",
            attempt(problem(AdditiveNoise::gaussian(|x: [f64; 4], _| x, [1.0; 4]).unwrap()), line()),
        ),
    ];
    for (cause, result) in cases {
        let message = result.expect_err(cause).to_string();
        assert!(message.contains(cause) && message.contains("error_estimate"), "{cause}: {message}");
    }
    assert_eq!(attempt(plain(), line()), Ok(()));
}

#[test]
fn a_state_outside_the_box_has_no_interval() {
    let certificate = Certificate::new(&LINEAR.plan(20), &LINEAR.constants()).unwrap();
    assert!(certificate.interval(&5.0).is_ok() && certificate.interval(&-5.0).is_ok());
    let message = certificate.interval(&5.001).unwrap_err().to_string();
    assert!(message.contains("outside the box") && message.contains("error_estimate"));
    assert!(matches!(certificate.interval(&f64::NAN), Err(Error::InvalidState { .. })));
    assert!(matches!(certificate.action(&f64::INFINITY), Err(Error::InvalidState { .. })));
}

#[test]
fn a_false_fact_is_refuted_with_a_witness() {
    let (plan, facts) = (LINEAR.plan(100), || LINEAR.constants());
    let slips = [
        ("dynamics_lipschitz", facts().dynamics_lipschitz(0.899)),
        ("cost_lipschitz", facts().cost_lipschitz(5.8)),
        ("cost_at_most", facts().cost_at_most(9.4)),
        ("cost_at_least", facts().cost_at_least(0.001)),
        ("cost_outside_at_least", facts().cost_outside_at_least(9.1)),
        ("cost_slopes", facts().cost_slopes(|low, high, _| (low, high))),
        ("cost_slopes", facts().cost_slopes(|_, _, _| (6.0, -6.0))),
        ("cost_slopes", facts().cost_slopes(|_, _, _| (f64::NAN, 6.0))),
        ("dynamics_slopes", facts().dynamics_slopes(|_, _, _, _| (0.91, 1.0))),
        ("cost_range", facts().cost_range(|_, _, _| (0.0, 9.0))),
        ("cost_range", facts().cost_range(|_, _, _| (0.0, f64::NAN))),
        ("dynamics_range", facts().dynamics_range(|low, high, _| (0.9 * low, 0.9 * high))),
        ("second moment under the fallback", facts().fallback(|_| 0.0, 0.81, 0.2)),
        ("fallback_cost_at_most", facts().fallback_cost_at_most(1.0, 0.1)),
    ];
    for (slip, facts) in slips {
        match Certificate::new(&plan, &facts) {
            Err(Error::Contradiction { fact, witness, .. }) => {
                assert!(fact == slip && witness.contains("action"), "{slip}: {fact}")
            }
            other => panic!("{slip}: {other:?}"),
        }
    }
    let error = Certificate::new(&plan, &facts().dynamics_lipschitz(0.5)).unwrap_err();
    assert!(
        matches!(error, Error::Contradiction { stated: 0.5, observed, .. } if (observed - 0.9).abs() < 1e-9)
    );
}

#[test]
fn the_constant_of_the_dynamics_is_for_the_sum_of_the_coordinates() {
    let result = Certificate::new(&swing_plan(20), &swing_constants().dynamics_lipschitz(1.0));
    assert!(matches!(result, Err(Error::Contradiction { fact: "dynamics_lipschitz", .. })));
}

#[test]
fn a_missing_or_useless_fact_is_named() {
    let message = |plan, facts: Regularity| Certificate::new(plan, &facts).unwrap_err().to_string();
    let (plan, average) = (LINEAR.plan(20), Line { objective: Objective::Average, ..LINEAR }.plan(20));
    let smooth = || Regularity::new().cost_lipschitz(6.0).dynamics_lipschitz(0.9);
    let complete = || smooth().cost_outside_at_least(9.0).cost_at_most(9.5);
    assert!(message(&plan, Regularity::new()).contains("cost_lipschitz"));
    assert!(message(&plan, Regularity::new().cost_lipschitz(6.0)).contains("dynamics_lipschitz"));
    assert!(message(&plan, smooth()).contains("cost_outside_at_least"));
    assert!(message(&plan, smooth().cost_at_least(0.0)).contains("cost_at_most"));
    assert!(message(&average, complete()).contains("fallback"));
    assert!(message(&plan, complete().centre([0.0; 2])).contains("centre"));
    for bad in [f64::NAN, f64::INFINITY, -1.0] {
        assert!(message(&plan, complete().cost_lipschitz(bad)).contains("cost_lipschitz is"));
    }
    for facts in [complete().fallback(|_| 0.0, 1.0, 0.25), complete().fallback(|_| 0.123, 0.9, 1.0)] {
        assert!(matches!(Certificate::new(&average, &facts), Err(Error::Precondition { .. })));
    }
}

#[test]
fn numbers_that_are_not_finite_are_caught() {
    let (certifier, grid) =
        (Certifier::new(&LINEAR.constants()), UniformQuantizer::new(-5.0, 5.0, 20).unwrap());
    assert!(matches!(
        certifier.certify_guess(&LINEAR.mdp(), &grid, |_| Ok(f64::NAN)),
        Err(Error::InvalidParameter { .. })
    ));
    assert!(matches!(
        certifier.certify_guess(&LINEAR.mdp(), &grid, |x| Ok(3e307 * x)),
        Err(Error::Overflow { .. })
    ));
    let mdp = problem(AdditiveNoise::gaussian(|x: f64, _: f64| (x + 1.0).sqrt(), 1.0).unwrap());
    assert!(matches!(attempt(mdp, Axis::uniform(0.0, 1.0, 4).unwrap()), Err(Error::InvalidModel { .. })));
}

#[test]
fn size_is_checked_first() {
    let huge = UniformQuantizer::new(-5.0, 5.0, 1 << 30).unwrap();
    let result = Certifier::new(&LINEAR.constants()).certify_guess(&LINEAR.mdp(), &huge, |_| Ok(0.0));
    assert!(matches!(result, Err(Error::TooLarge { .. })));
    let faint = problem(AdditiveNoise::gaussian(|x: [f64; 2], _: f64| x, [1e-9; 2]).unwrap());
    assert!(matches!(attempt(faint, Axis::uniform(0.0, 1.0, 4).unwrap()), Err(Error::TooLarge { .. })));
}

#[test]
fn a_gross_overstatement_is_still_true() {
    let facts = swing_constants().dynamics_lipschitz(1e9).cost_at_least(0.0);
    assert!(
        Certificate::new(&swing_plan(30), &facts).unwrap().interval(&[1.0, 0.0]).unwrap().contains(18.89)
    );
}
