//! Benchmarks of solving.

use criterion::Criterion;

pub fn benches(_: &mut Criterion) {}
