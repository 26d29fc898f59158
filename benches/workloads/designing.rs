//! Benchmarks of designing.

use criterion::Criterion;

pub fn benches(_: &mut Criterion) {}
