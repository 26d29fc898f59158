//! Diffusions: their scheme, their walls, and the MDPs that sample them.

mod costs;
mod planning;
mod scheme;
mod walls;

use quantized_mdp::prelude::*;

/// The scheme for an uncontrolled scalar equation.
fn scheme(
    drift: impl Fn(f64) -> f64 + Sync,
    diffusion: impl Fn(f64) -> f64 + Sync,
    step: f64,
) -> EulerMaruyama<'static, impl Sde<State = f64, Action = (), Volatility = PerAxis<f64>>> {
    EulerMaruyama::new(Diffusion::new(move |x, ()| drift(x), move |x, ()| diffusion(x)), step).unwrap()
}

fn idle<X>(_: X) {}

/// Asserts that the mean of independent `values` is within four standard errors of `exact`.
#[track_caller]
fn assert_mean(values: impl IntoIterator<Item = f64>, exact: f64) {
    let errors: Vec<f64> = values.into_iter().map(|value| value - exact).collect();
    let (sum, squares) = (errors.iter().sum::<f64>(), errors.iter().map(|error| error * error).sum::<f64>());
    let count = errors.len() as f64;
    assert!(sum.abs() < 4.0 * (squares - sum * sum / count).sqrt(), "{} is not {exact}", exact + sum / count);
}

/// Asserts that `result` is an error whose message holds `cause`.
#[track_caller]
fn assert_refused<T>(result: quantized_mdp::Result<T>, cause: &str) {
    let message = result.err().expect("it was not refused").to_string();
    assert!(message.contains(cause), "{message}");
}
