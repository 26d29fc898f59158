//! Benchmarks of simulating.

use criterion::Criterion;

pub fn benches(_: &mut Criterion) {}
