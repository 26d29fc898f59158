//! Benchmarks of simulating.

use criterion::{Criterion, Throughput};
use quantized_mdp::prelude::*;

pub fn benches(criterion: &mut Criterion) {
    paths(criterion);
    monte_carlo(criterion);
}

/// 4096 Ornstein–Uhlenbeck paths of 1000 steps.
fn paths(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("paths");
    group.throughput(Throughput::Elements(4096 * 1000));
    let line = EulerMaruyama::new(Diffusion::new(|x: f64, ()| -x, |_, ()| 1.0), 1e-3).unwrap();
    group.bench_function("ou1", |bench| bench.iter(|| line.end_points(&1.0, |_| (), 1.0, 4096, 1).unwrap()));

    let spiral = Diffusion::new(|[x, y]: [f64; 2], ()| [y - x, -(x + y)], |_, ()| [1.0; 2]);
    let plane = EulerMaruyama::new(spiral, 1e-3).unwrap();
    group.bench_function("ou2", |bench| {
        bench.iter(|| plane.end_points(&[1.0, 0.0], |_| (), 1.0, 4096, 1).unwrap())
    });

    let walled = line.reflecting(0.0, f64::INFINITY).unwrap();
    group.bench_function("reflected", |bench| {
        bench.iter(|| walled.end_points(&1.0, |_| (), 1.0, 4096, 1).unwrap())
    });
    group.finish();
}

/// 10 000 paths of 200 stages under a linear feedback.
fn monte_carlo(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("monte_carlo");
    group.throughput(Throughput::Elements(10_000 * 200));
    let (cost, feedback) = (|x: f64, u: f64| x * x + 0.5 * u * u, |x: f64| -0.6 * x);

    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.9 * x + u, 0.3).unwrap();
    let mdp = Problem::new(kernel, cost, vec![0.0], Objective::horizon(200)).unwrap();
    let simulation = MonteCarlo::new(&mdp).paths(10_000);
    group.bench_function("line", |bench| bench.iter(|| simulation.evaluate(&feedback, &1.0).unwrap()));

    let kernel = EulerMaruyama::new(Diffusion::new(|x: f64, u: f64| u - x, |_, _| 1.0), 0.01).unwrap();
    let mdp = Problem::continuous_time(kernel, cost, vec![0.0], ContinuousObjective::horizon(2.0)).unwrap();
    let simulation = MonteCarlo::new(&mdp).paths(10_000);
    group.bench_function("diffusion", |bench| bench.iter(|| simulation.evaluate(&feedback, &1.0).unwrap()));
    group.finish();
}
