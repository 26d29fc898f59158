//! Benchmarks of reading logs, and of saving and loading.

use std::fmt::Write;

use criterion::{Criterion, Throughput};
use quantized_mdp::io::{self, CsvLog, CsvWriter};
use quantized_mdp::prelude::*;

const ROWS: u64 = 200_000;
const ACTIONS: [f64; 3] = [-0.5, 0.0, 0.5];

pub fn benches(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let (mut rng, mut x, mut text) = (Stream::new(1), 0.0, String::from("x,u,cost,next\n"));
    for _ in 0..ROWS {
        let u = ACTIONS[(3.0 * rng.uniform()) as usize];
        let next = 0.7 * x + u + 0.5 * rng.normal();
        writeln!(text, "{x},{u},{},{next}", x * x).unwrap();
        x = next;
    }
    let log = CsvLog::new(&path, &["x"]).action(&["u"]).cost("cost").next_state(&["next"]);
    let bins = UniformQuantizer::new(-3.0, 3.0, 100_000).unwrap();
    let mut learner = QLearning::new(bins, &ACTIONS, Objective::Discounted(0.9)).unwrap();

    let mut group = criterion.benchmark_group("log");
    group.throughput(Throughput::Elements(ROWS));
    for (name, text) in [("semicolons", text.replace(',', ";").replace('.', ",")), ("commas", text)] {
        std::fs::write(&path, text).unwrap();
        group.bench_function(name, |bench| bench.iter(|| log.feed(&mut learner).unwrap()));
    }
    group.finish();

    let mut group = criterion.benchmark_group("file");
    let (table, writer) = (learner.table().unwrap(), CsvWriter::new(&["x"], &["u"]));
    group.bench_function("export", |bench| bench.iter(|| writer.table(&path, &table).unwrap()));
    group.bench_function("save", |bench| bench.iter(|| io::save(&path, &learner).unwrap()));
    io::save(&path, &learner).unwrap();
    group.bench_function("load", |bench| bench.iter(|| learner = io::load(&path).unwrap()));
    group.finish();
}
