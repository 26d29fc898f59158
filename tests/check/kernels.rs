use quantized_mdp::nalgebra::Matrix2;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Cauchy, Exp, Poisson, StudentsT};
use quantized_mdp::{Error, Point, Result, check_kernel, check_kernel_by};

/// Samples as the first kernel does, and declares the law of the second.
struct Claims<S, D>(S, D);

impl<S: Kernel, D: Kernel<State = S::State, Action = S::Action>> Kernel for Claims<S, D> {
    type State = S::State;
    type Action = S::Action;

    fn sample(&self, x: &S::State, u: &S::Action, rng: &mut Stream) -> Result<S::State> {
        self.0.sample(x, u, rng)
    }

    fn law(&self) -> Option<Law<'_, S::State, S::Action>> {
        self.1.law()
    }
}

/// Declares the kernel's law, but overrides `advance` to drop all but the next state.
struct Forgetful<K>(K);

impl<K: Kernel<State = f64, Action = f64>> Kernel for Forgetful<K> {
    type State = f64;
    type Action = f64;

    fn sample(&self, x: &f64, u: &f64, rng: &mut Stream) -> Result<f64> {
        self.0.sample(x, u, rng)
    }

    fn law(&self) -> Option<Law<'_, f64, f64>> {
        self.0.law()
    }

    fn advance(&self, x: &f64, u: &f64, rng: &mut Stream) -> Result<quantized_mdp::Outcome<f64>> {
        Ok(quantized_mdp::Outcome { next: self.sample(x, u, rng)?, cost: 0.0, exit_cost: None })
    }
}

fn gaussian<X: Point>(deviations: X) -> impl Kernel<State = X, Action = f64> {
    AdditiveNoise::gaussian(|x: X, u: f64| X::from_fn(|axis| x.coordinates()[axis] + u), deviations).unwrap()
}

/// What the checker finds wrong at the state `x`, under the action 0.
#[track_caller]
fn fault<K: Kernel<State: Point, Action = f64>>(kernel: &K, x: K::State) -> String {
    match check_kernel(kernel, [(x, 0.0)]) {
        Err(error @ Error::InvalidModel { .. }) => error.to_string(),
        other => panic!("expected a fault, but got {other:?}"),
    }
}

#[test]
fn every_ready_made_kernel_passes() -> Result<(), Box<dyn std::error::Error>> {
    let (line, plane) = ([(0.5, 1.0), (-3.0, 0.0)], [([0.5, 2.0], 1.0)]);
    let shift = |[a, b]: [f64; 2], u: f64| [a + u, b];
    check_kernel(&gaussian([0.0, 2.0]), plane)?;
    check_kernel(&AdditiveNoise::correlated(shift, Matrix2::new(1.0, -3.0, -3.0, 9.0))?, plane)?;
    check_kernel(&AdditiveNoise::iid(shift, Cauchy::new(1.0, 2.0)?), plane)?;
    check_kernel(&AdditiveNoise::varying(|x: f64, u: f64| x + u, |x: f64, u: f64| x * u), line)?;
    check_kernel(&FiniteOutcomes::new(|x: f64, u: f64| [(x, 0.999), (9.0, 0.0), (u, 0.001)]), line)?;
    let next = |x: f64, u: f64, [arrivals, service]: [f64; 2]| (x + arrivals - u * service).max(0.0);
    let queue = ShockDriven::new(next, (Poisson::new(2.0)?, Exp::new(0.5)?));
    Ok(check_kernel(&queue.with_cost(|_, _, [arrivals, _]| arrivals), line)?)
}

#[test]
fn diffusions_pass_at_every_kind_of_wall() -> Result<()> {
    let free = || EulerMaruyama::new(Diffusion::new(|_: [f64; 2], u: f64| [u, 0.0], |_, _| [1.0, 0.5]), 0.25);
    let pairs = [[0.1, 0.9], [0.0, 0.5], [1.2, 0.5]].map(|x| (x, -1.0));
    check_kernel(&free()?.reflecting([0.0; 2], [1.0; 2])?, pairs)?;
    check_kernel(&free()?.truncated([0.0; 2], [1.0; 2])?, pairs)?;
    let volatility =
        |[_, v]: [f64; 2], ()| v.sqrt() * quantized_mdp::nalgebra::Matrix2::new(1.0, 0.0, -0.6, 0.8);
    let heston =
        EulerMaruyama::new(Diffusion::correlated(|[_, v]: [f64; 2], ()| [0.0, 0.04 - v], volatility), 0.1)?;
    check_kernel(&heston.truncated([f64::NEG_INFINITY, 0.0], [f64::INFINITY; 2])?, [([0.0, 0.02], ())])?;
    check_kernel(&free()?.absorbing([0.0; 2], [1.0; 2], |[a, b]| a + 2.0 * b)?, pairs)
}

#[test]
fn a_wall_that_is_sampled_otherwise_is_caught() -> Result<()> {
    let free = || EulerMaruyama::new(Diffusion::new(|_: f64, u: f64| u, |_, _| 1.0), 0.25);
    let (reflecting, absorbing) = (free()?.reflecting(0.0, 9.0)?, free()?.absorbing(0.0, 9.0, |_| 1.0)?);
    assert!(fault(&Claims(free()?.truncated(0.0, 9.0)?, reflecting), 0.5).contains("next[0] ≤"));
    assert!(fault(&Claims(free()?.truncated(0.0, 9.0)?, &absorbing), 0.5).contains("next[0] ≤"));
    assert!(fault(&Forgetful(&absorbing), 0.5).contains("exits"));
    check_kernel(&Claims(&absorbing, &absorbing), [(0.5, 0.0)])?;
    Ok(())
}

#[test]
fn small_errors_of_scale_and_centre_are_caught_in_any_units() -> Result<()> {
    for (centre, unit) in [(0.0, 1.0), (0.0, 1e-12), (-3e12, 1e12), (1e9, 0.1)] {
        check_kernel(&Claims(gaussian(unit), gaussian(unit)), [(centre, 0.0)])?;
        for factor in [0.93, 1.07] {
            fault(&Claims(gaussian(unit), gaussian(factor * unit)), centre);
        }
        fault(
            &Claims(gaussian(unit), AdditiveNoise::gaussian(|x: f64, _: f64| x + 0.1 * unit, unit)?),
            centre,
        );
    }
    Ok(())
}

#[test]
fn a_wrong_correlation_is_caught_though_each_axis_is_right() {
    let kernel = |correlation: f64| {
        let covariance = Matrix2::new(1e-8, correlation, correlation, 1e8);
        AdditiveNoise::correlated(|x: [f64; 2], _: f64| x, covariance).unwrap()
    };
    for (sampled, declared) in [(0.1, -0.1), (0.0, 0.2), (0.9, 0.87)] {
        assert!(fault(&Claims(kernel(sampled), kernel(declared)), [0.0; 2]).contains("·next[0]"));
    }
}

#[test]
fn wrong_shapes_shocks_and_probabilities_are_caught() -> Result<(), Box<dyn std::error::Error>> {
    let same_variance = StudentsT::new(0.0, 0.75_f64.sqrt(), 8.0)?;
    fault(&Claims(AdditiveNoise::iid(|x: f64, _: f64| x, same_variance), gaussian(1.0)), 0.0);

    let demand = |rate| ShockDriven::new(|x: f64, _: f64, demand: f64| x - demand, Exp::new(rate).unwrap());
    fault(&Claims(demand(1.1), demand(1.0 / 1.1)), 0.0);
    let costly = demand(1.0).with_cost(|_, _, demand| demand);
    assert!(fault(&Forgetful(&costly), 0.0).contains("the shock's cost"));
    check_kernel(&Claims(&costly, &costly), [(0.0, 0.0)])?;

    let ruin = |chance: f64| FiniteOutcomes::new(move |x: f64, _: f64| [(x, 1.0 - chance), (0.0, chance)]);
    fault(&Claims(ruin(0.0), ruin(0.001)), 1.0);
    fault(&Claims(ruin(0.5), ruin(0.53)), 1.0);
    assert!(fault(&Claims(ruin(0.5), ruin(1.5)), 1.0).contains("probability of an outcome"));
    Ok(())
}

#[test]
fn the_first_offending_pair_is_named() {
    let kernel = |cap: u32| FiniteOutcomes::new(move |x: u32, u: u32| [((x + u).min(cap), 0.5), (0, 0.5)]);
    let pairs = [(1, 1), (4, 1), (4, 2), (5, 5)];
    let error = check_kernel_by(&Claims(kernel(5), kernel(6)), pairs, |&x| f64::from(x)).unwrap_err();
    assert!(matches!(error, Error::InvalidModel { state, action, .. } if state == "4" && action == "2"));
}

#[test]
fn two_ways_to_round_one_formula_agree() -> Result<()> {
    let sampled = Simulator::new(|x: f64, u: f64, _: &mut Stream| 0.1 * x + 0.2 * x - u);
    let declared = AdditiveNoise::gaussian(|x: f64, u: f64| 0.3 * x - u, 0.0)?;
    assert_ne!(sampled.sample(&1.0, &0.3, &mut Stream::new(0))?, 0.0);
    check_kernel(&Claims(sampled, declared), [(1.0, 0.3), (7.0, 0.0)])?;

    let jackpot = |prize: f64| FiniteOutcomes::new(move |x: f64, _: f64| [(x, 0.99), (prize, 0.01)]);
    check_kernel(&Claims(jackpot(1e9), jackpot(1e9_f64.next_up())), [(0.0, 0.0)])
}

#[test]
fn an_independent_sampler_of_the_same_law_raises_no_alarm() -> Result<()> {
    let box_muller = Simulator::new(|x: f64, u: f64, rng: &mut Stream| {
        x + u + (-2.0 * (1.0 - rng.uniform()).ln()).sqrt() * (std::f64::consts::TAU * rng.uniform()).cos()
    });
    check_kernel(&Claims(box_muller, gaussian(1.0)), linspace(-5.0, 5.0, 30).into_iter().map(|x| (x, 1.0)))
}

#[test]
fn what_cannot_be_checked_is_refused() {
    let simulator = Simulator::new(|x: f64, _: f64, _: &mut Stream| x.sqrt());
    assert!(matches!(check_kernel(&simulator, [(1.0, 0.0)]), Err(Error::Unsupported { .. })));
    assert!(matches!(check_kernel(&gaussian(1.0), []), Err(Error::Empty { .. })));
    assert!(matches!(check_kernel(&gaussian(1.0), [(f64::NAN, 0.0)]), Err(Error::InvalidState { .. })));
    assert!(fault(&Claims(simulator, gaussian(1.0)), -1.0).contains("next state is NaN"));
}
