//! Benchmarks of certifying.

use criterion::Criterion;

pub fn benches(_: &mut Criterion) {}
