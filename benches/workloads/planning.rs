//! Benchmarks of planning.

use criterion::Criterion;

pub fn benches(_: &mut Criterion) {}
