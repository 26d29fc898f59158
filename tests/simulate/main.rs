//! Random streams, and policies run on the true model.

mod endings;
mod laws;
mod monte_carlo;
mod occupation;
mod streams;
mod wrappers;

use quantized_mdp::SimulatedCost;
use quantized_mdp::prelude::*;

/// x′ = 0.9x + u + w with cost x² + u²/2.
fn regulator(objective: Objective) -> impl Mdp<State = f64, Action = f64> + Send {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.9 * x + u, 1.0).unwrap();
    Problem::new(kernel, |x: f64, u: f64| x * x + 0.5 * u * u, vec![-1.0, 0.0, 1.0], objective).unwrap()
}

/// A process without noise or choice, whose stage cost is its state.
fn orbit(
    next: impl Fn(f64) -> f64 + Sync,
    objective: Objective,
) -> Problem<'static, impl Kernel<State = f64, Action = ()>, impl Fn(f64, ()) -> f64 + Sync> {
    let kernel = AdditiveNoise::gaussian(move |x: f64, (): ()| next(x), 0.0).unwrap();
    Problem::new(kernel, |x: f64, (): ()| x, vec![()], objective).unwrap()
}

fn idle(_: f64) {}

#[track_caller]
fn assert_covers(cost: SimulatedCost, exact: f64, largest_error: f64) {
    assert!(
        (cost.mean() - exact).abs() <= 4.0 * cost.std_error() + 1e-9 * exact.abs(),
        "{cost:?} for {exact}"
    );
    assert!(cost.std_error() <= largest_error, "{cost:?}");
}

/// Asserts that `result` is an error whose message holds `cause`.
#[track_caller]
fn assert_refused<T>(result: quantized_mdp::Result<T>, cause: &str) {
    let message = result.err().expect("it was not refused").to_string();
    assert!(message.contains(cause), "{message}");
}
