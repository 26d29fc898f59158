//! A damaged file is an error. So is a sound file of a value that breaks its rules, or else the value is usable.

use ciborium::Value;
use quantized_mdp::io::{load, save};
use quantized_mdp::prelude::*;
use serde::de::DeserializeOwned;

use crate::fixtures::{self, Exploration, Learners, Models, Quantizers, Tables};
use crate::{Scratch, assert_refused, regulator, step};

#[test]
fn every_cut_flip_and_addition_is_refused() {
    let (bytes, file) = (std::fs::read(fixtures::path("finite_model")).unwrap(), Scratch::new());
    let flips = (0..8 * bytes.len()).map(|bit| {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        flipped
    });
    let cuts = (0..bytes.len()).map(|length| bytes[..length].to_vec());
    for damaged in flips.chain(cuts).chain([[&bytes[..], &[0]].concat()]) {
        std::fs::write(&file.path, damaged).unwrap();
        assert_refused(load::<FiniteMdp>(&file.path), &["altered"]);
    }
}

/// A file laid out as the specification says.
fn sealed(version: u32, body: &[u8]) -> Vec<u8> {
    let bytes = [b"\x89QMDP\r\n\x1a", &version.to_le_bytes()[..], body].concat();
    [&bytes[..], &crc32fast::hash(&bytes).to_le_bytes()].concat()
}

#[test]
fn the_envelope_is_as_specified() {
    let file = Scratch::new();
    save(&file.path, &7).unwrap();
    assert_eq!(std::fs::read(&file.path).unwrap(), sealed(1, &[7]));
    assert_refused(load::<u8>(&Scratch::holding(sealed(2, &[7])).path), &["version 2", "update"]);
    assert_refused(load::<u8>(&Scratch::holding(sealed(1, &[7, 7])).path), &["more than that"]);
    assert_refused(load::<u8>(&Scratch::holding("x,u,cost\n").path), &["not a file that `save` wrote"]);
    let endless_list = [0x9b, 0x0f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff];
    assert_refused(load::<Vec<f64>>(&Scratch::holding(sealed(1, &endless_list)).path), &["malformed"]);
    assert_refused(load::<Value>(&Scratch::holding(sealed(1, &[0x81; 100_000])).path), &["malformed"]);
}

/// Every value that differs from this one in a single number or list.
fn mutants(value: &Value) -> Vec<Value> {
    match value {
        Value::Float(_) => {
            [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, -1.0, 0.0].map(Value::from).into()
        }
        Value::Integer(_) => [0, 1, 2, 9, u64::from(u32::MAX - 2), 1 << 45, u64::MAX].map(Value::from).into(),
        Value::Bool(flag) => vec![Value::Bool(!flag)],
        Value::Array(list) => {
            let resized = [Vec::new(), list[list.len().min(1)..].to_vec(), [&list[..], &list[..]].concat()];
            let changed = (0..list.len())
                .flat_map(|at| mutants(&list[at]).into_iter().map(move |item| with(list, at, item)));
            resized.into_iter().chain(changed).map(Value::Array).collect()
        }
        Value::Map(fields) => (fields.iter().enumerate())
            .flat_map(|(at, (name, field))| {
                mutants(field)
                    .into_iter()
                    .map(move |field| Value::Map(with(fields, at, (name.clone(), field))))
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn with<T: Clone>(list: &[T], at: usize, item: T) -> Vec<T> {
    [&list[..at], &[item], &list[at + 1..]].concat()
}

/// Loads each mutant of a fixture, and lets `employ` try those that pass. Only an explorer's state, whose type is
/// the user's, may hold a NaN.
fn try_mutants<T: DeserializeOwned>(name: &str, employ: impl Fn(T)) {
    try_mutants_of(&load(fixtures::path(name)).unwrap(), employ);
}

fn try_mutants_of<T: DeserializeOwned>(value: &Value, employ: impl Fn(T)) {
    let file = Scratch::new();
    for mutant in mutants(value) {
        let mut body = Vec::new();
        ciborium::into_writer(&mutant, &mut body).unwrap();
        std::fs::write(&file.path, sealed(1, &body)).unwrap();
        if let Ok(value) = load(&file.path) {
            let text = format!("{mutant:?}").replace("(\"state\"), Array([Float(NaN)", "");
            assert!(!text.contains("NaN"), "{text}");
            employ(value);
        }
    }
}

fn look_up<Q: Quantizer>(quantizer: Q) {
    for bin in (0..quantizer.bin_count()).take(50) {
        let found = quantizer.bin(&quantizer.representative(bin));
        assert!(found.is_ok_and(|found| found < quantizer.bin_count()));
    }
}

fn teach(learner: &mut impl Learner<State = f64>) {
    let states: Vec<f64> = (0..61).map(|step| f64::from(step % 3)).collect();
    _ = learner.observe_path(&states, &[0, 1].repeat(30), &[1.0; 60]);
}

#[test]
fn mutant_quantizers_and_tables() {
    try_mutants("quantizers", |(grid, overflow, line, tree, medians, nearest, beliefs): Quantizers| {
        _ = [look_up(grid), look_up(overflow), look_up(line), look_up(tree)];
        _ = [look_up(medians), look_up(nearest), look_up(beliefs)];
    });
    try_mutants("tables", |(table, nearest): Tables| {
        for x in [-1.0, 0.5, 1.5, 2.5] {
            assert!(table.value(&x).unwrap_or(0.0).is_finite());
            assert!(nearest.action(&x).is_ok());
        }
    });
}

#[test]
fn mutant_learners() {
    let employ = |learners: Learners| {
        for mut learner in learners {
            teach(&mut learner);
            _ = (learner.table(), learner.coverage().to_string());
        }
    };
    try_mutants("q_learning", employ);
    let (mut ended, file): (Learners, _) = (load(fixtures::path("q_learning")).unwrap(), Scratch::new());
    ended.iter_mut().for_each(|learner| learner.observe(&step(0.5, 0, 1.0, None)).unwrap());
    save(&file.path, &ended).unwrap();
    try_mutants_of(&load(&file.path).unwrap(), employ);
    try_mutants("empirical_models", |models: Models| {
        for mut model in models {
            teach(&mut model);
            _ = (model.merge(&model.clone()), model.finite_mdp(), model.coverage().to_string());
        }
    });
}

#[test]
fn mutant_finite_models_and_explorers() {
    try_mutants("finite_model", |mdp: FiniteMdp| _ = Solver::new().solve(&mdp, Objective::Discounted(0.5)));
    let mdp = regulator(Objective::Discounted(0.0));
    try_mutants("exploration", |(paths, weights, _): Exploration| {
        let linear = LinearQLearning::new(
            1,
            |_: f64, _: f64, out: &mut [f64]| out[0] = 1.0,
            mdp.actions(),
            mdp.objective(),
        );
        if let Ok(mut learner) = quantized_mdp::CoupledQLearning::new(linear.unwrap()).resume(weights) {
            _ = Explorer::new(&mdp, 0.0).resume(paths).run(&mut learner, 100);
        }
    });
}
