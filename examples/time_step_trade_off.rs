//! The trade-off in section 5 of Bayraktar and Kara: at a fixed number of samples, a shorter step approximates
//! the diffusion better but is harder to learn.
//!
//! The problem is `dX = (u − X/2) dt + 0.8 dB` with cost rate `x² + u²/2` and discount rate ½. Each step gets the
//! bins that suit it. The errors are those of the value at 0, in percent of the true one: from the learned value
//! to the learner's limit, from the limit to the truth, and in all. The first and last are root mean squares.

use std::ops::ControlFlow;

use indicatif::ProgressBar;
use quantized_mdp::Result;
use quantized_mdp::prelude::*;

const TRUE_VALUE: f64 = 0.544_499_878;
const STEPS: [f64; 7] = [0.4, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005];
const SAMPLES: u64 = 500_000;
const SAMPLES_FOR_THE_LIMIT: u64 = 200_000_000;
const SEEDS: u64 = 10;

/// The learned value at 0, and the number of bins.
fn learn(step: f64, seed: u64, samples: u64, bar: &ProgressBar) -> Result<(f64, usize)> {
    let sde = Diffusion::new(|x: f64, u: f64| u - 0.5 * x, |_: f64, _: f64| 0.8);
    let (kernel, objective) = (EulerMaruyama::new(sde, step)?, ContinuousObjective::DiscountRate(0.5));
    let cost_rate = |x: f64, u: f64| x * x + 0.5 * u * u;
    let mdp = Problem::continuous_time(kernel, cost_rate, linspace(-2.0, 2.0, 17), objective)?;
    let bins = learning_quantizer(&mdp, -2.5, 2.5)?;
    let mut model = EmpiricalModel::new(&bins, mdp.actions(), mdp.objective())?;
    let (bar, done) = (bar.clone(), bar.position());
    let mut explorer = Explorer::new(&mdp, 0.0).seed(seed).observer(move |progress| {
        bar.set_position(done + progress.done);
        ControlFlow::Continue(())
    });
    explorer.run(&mut model, samples)?;
    Ok((model.table()?.value(&0.0)?, bins.bin_count()))
}

fn main() -> Result<()> {
    let bar = ProgressBar::new(STEPS.len() as u64 * (SAMPLES_FOR_THE_LIMIT + SEEDS * SAMPLES));
    bar.suspend(|| println!("    step  bins  learning  approximation   total"));
    for step in STEPS {
        let (limit, bins) = learn(step, 0, SAMPLES_FOR_THE_LIMIT, &bar)?;
        let values = (1..=SEEDS).map(|seed| Ok(learn(step, seed, SAMPLES, &bar)?.0));
        let values = values.collect::<Result<Vec<_>>>()?;
        let distance_to = |target: f64| {
            let mean_square = values.iter().map(|value| (value - target).powi(2)).sum::<f64>() / SEEDS as f64;
            100.0 * mean_square.sqrt() / TRUE_VALUE
        };
        let (learning, total) = (distance_to(limit), distance_to(TRUE_VALUE));
        let approximation = 100.0 * (limit / TRUE_VALUE - 1.0).abs();
        bar.suspend(|| println!("{step:8} {bins:5} {learning:9.1} {approximation:14.1} {total:7.1}"));
    }
    bar.finish_and_clear();
    Ok(())
}
