//! Benchmarks of learning.

use criterion::Criterion;

pub fn benches(_: &mut Criterion) {}
