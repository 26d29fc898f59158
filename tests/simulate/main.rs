//! Random streams, and policies run on the true model.

mod monte_carlo;
mod occupation;
mod streams;
mod wrappers;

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
