//! Benchmarks of designing.

use criterion::Criterion;
use quantized_mdp::prelude::*;

pub fn benches(criterion: &mut Criterion) {
    let mut rng = Stream::new(1);
    let space: Vec<[f64; 3]> = (0..1_000_000).map(|_| [rng.normal(), rng.normal(), rng.uniform()]).collect();
    let line: Vec<f64> = space.iter().map(|point| point[0]).collect();

    let mut group = criterion.benchmark_group("design");
    group.bench_function("medians/line", |bench| bench.iter(|| MedianQuantizer::fit(&line, 1000).unwrap()));
    group.bench_function("medians/space", |bench| bench.iter(|| MedianQuantizer::fit(&space, 1000).unwrap()));
    group
        .bench_function("grid/space", |bench| bench.iter(|| GridQuantizer::design(&space, [50; 3]).unwrap()));

    let (points, queries) = space[..20_000].split_at(10_000);
    let look_up =
        |bins: &dyn Quantizer<State = [f64; 3]>| queries.iter().map(|x| bins.bin(x).unwrap()).sum::<usize>();
    let tree = MedianQuantizer::fit(points, 1000).unwrap();
    group.bench_function("lookup/medians", |bench| bench.iter(|| look_up(&tree)));
    let nearest = NearestQuantizer::new(points, Manhattan).unwrap();
    group.bench_function("lookup/nearest", |bench| bench.iter(|| look_up(&nearest)));
    group.finish();
}
