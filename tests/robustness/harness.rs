//! Runs a call that works, with its arguments spoiled one at a time and then in random combinations.

use std::cell::RefCell;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use quantized_mdp::Result;

/// Far longer than any case takes, even on a loaded machine.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const NOT_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const EXTREME: [f64; 7] = [0.0, -1.0, f64::MAX, f64::MIN, 1e200, 1e-200, 5e-324];
const HUGE: [usize; 3] = [usize::MAX, 1 << 62, 1 << 40];
/// It fits a 32-bit index, but not the memory.
const LARGE: usize = 4_000_000_000;
const WAYS_TO_SPOIL: usize = NOT_FINITE.len() + EXTREME.len();

/// Hands a case its arguments. Each is the valid value that the case names, unless it is to be spoiled.
pub struct Arguments {
    /// For each argument in turn, the way to spoil it.
    ways: Vec<Option<usize>>,
    record: RefCell<Record>,
}

#[derive(Default)]
struct Record {
    arguments: usize,
    spoiled: Vec<String>,
    /// A doubtful argument, such as a duration of zero, may leave an invalid one unused.
    any_doubtful: bool,
    /// The phrases that would name one of the invalid arguments.
    causes: Vec<String>,
}

/// The phrases by which an error can name an invalid value. A number that is not finite may be named as it is after
/// some arithmetic, which can turn an infinity into NaN, or as the blow-up of a diffusion.
fn causes(value: &str) -> Vec<String> {
    let phrases: &[&str] = match value {
        "NaN" => &["NaN"],
        "inf" | "-inf" => &["inf", "∞", "NaN", "blew up"],
        "0" => &["is 0.0", "there are no", "there are 0", "the limit of 0.0"],
        "[]" => &["there are no", "found 0", "is 0.0"],
        count => {
            let as_float = format!("is {:?}", count.parse::<f64>().unwrap_or(f64::NAN));
            return vec![count.into(), as_float, "over the limit".into()];
        }
    };
    phrases.iter().map(|phrase| phrase.to_string()).collect()
}

impl Arguments {
    /// A number that must be finite.
    pub fn number(&self, valid: f64) -> f64 {
        self.choose(valid, &NOT_FINITE, &EXTREME)
    }

    /// A number for which an infinity may mean "no limit".
    pub fn limit(&self, valid: f64) -> f64 {
        self.choose(valid, &NOT_FINITE[..1], &[&NOT_FINITE[1..], &EXTREME].concat())
    }

    /// A count of things that are stored, which must be neither zero nor huge.
    pub fn size(&self, valid: usize) -> usize {
        self.choose(valid, &[&[0], &HUGE[..]].concat(), &[1, LARGE])
    }

    /// A count of steps, for which a large one is valid but slow.
    pub fn length(&self, valid: usize) -> usize {
        self.choose(valid, &[&[0], &HUGE[..]].concat(), &[1])
    }

    /// A count that need only be positive: a cap, or an amount of work that the case cuts short.
    pub fn cap(&self, valid: usize) -> usize {
        self.choose(valid, &[0], &[&[1, LARGE], &HUGE[..]].concat())
    }

    /// A count that may be anything.
    pub fn any_count(&self, valid: usize) -> usize {
        self.choose(valid, &[], &[&[0, 1, LARGE], &HUGE[..]].concat())
    }

    /// An index into something short.
    pub fn index(&self, valid: usize) -> usize {
        self.choose(valid, &[&[LARGE], &HUGE[..]].concat(), &[])
    }

    /// A list that must not be empty.
    pub fn list<T: Clone + Debug>(&self, valid: &[T]) -> Vec<T> {
        self.choose(
            valid.to_vec(),
            &[Vec::new()],
            &[valid[..1].to_vec(), vec![valid[0].clone(); valid.len()]],
        )
    }

    /// Such a list, of numbers that must be finite.
    pub fn numbers(&self, valid: &[f64]) -> Vec<f64> {
        self.list(valid).into_iter().map(|number| self.number(number)).collect()
    }

    fn choose<T: Clone + Debug>(&self, valid: T, invalid: &[T], doubtful: &[T]) -> T {
        let mut record = self.record.borrow_mut();
        let position = record.arguments;
        record.arguments += 1;
        let Some(&Some(way)) = self.ways.get(position) else { return valid };
        let Some(value) = invalid.iter().chain(doubtful).nth(way) else { return valid };
        record.any_doubtful |= way >= invalid.len();
        record.causes.extend(causes(&format!("{value:?}")));
        record.spoiled.push(format!("argument {position} as {value:?}"));
        value.clone()
    }
}

/// A case with its result as text, so that the harness is compiled once.
type Case = Arc<dyn Fn(&Arguments) -> Result<String> + Send + Sync>;

/// The number of arguments that the case took, or what it did wrong.
fn attempt(case: &Case, ways: Vec<Option<usize>>) -> Result<usize, String> {
    let (sender, receiver) = channel();
    let described = format!(
        "{:?}",
        ways.iter().enumerate().filter_map(|(at, way)| Some((at, (*way)?))).collect::<Vec<_>>()
    );
    let case = Arc::clone(case);
    thread::spawn(move || {
        let arguments = Arguments { ways, record: RefCell::default() };
        let outcome = case(&arguments).map_err(|error| error.to_string());
        sender.send((outcome, arguments.record.into_inner()))
    });
    match receiver.recv_timeout(TIME_LIMIT) {
        Err(RecvTimeoutError::Timeout) => panic!("it hung on (argument, way) {described}"),
        Err(RecvTimeoutError::Disconnected) => Err(format!("it panicked on (argument, way) {described}")),
        Ok((Err(error), record)) if record.spoiled.is_empty() => Err(format!("valid input gave: {error}")),
        Ok((Err(error), record))
            if !record.any_doubtful && !record.causes.iter().any(|cause| error.contains(cause)) =>
        {
            Err(format!("{} gave an error that does not name it: {error}", record.spoiled.join(" and ")))
        }
        Ok((Ok(result), record))
            if !(record.spoiled.is_empty() || record.any_doubtful) || result.contains("NaN") =>
        {
            Err(format!("{} gave {result:.200}", record.spoiled.join(" and ")))
        }
        Ok((_, record)) => Ok(record.arguments),
    }
}

/// Asserts that invalid arguments give an error that names one of them, and that doubtful ones give an error or a
/// result without a NaN.
#[track_caller]
pub fn withstands<T: Debug + 'static>(case: fn(&Arguments) -> Result<T>) {
    spoil(&(Arc::new(move |given: &Arguments| case(given).map(|result| format!("{result:?}"))) as Case));
}

#[track_caller]
fn spoil(case: &Case) {
    let count = attempt(case, Vec::new()).unwrap();
    let alone = |position, way| [vec![None; position], vec![Some(way)]].concat();
    let singly = (0..count).flat_map(|position| (0..WAYS_TO_SPOIL).map(move |way| alone(position, way)));
    let faults: Vec<String> = singly.filter_map(|ways| attempt(case, ways).err()).collect();
    assert!(faults.is_empty(), "{faults:#?}");

    let config =
        Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let share = (2.5 / count as f64).min(0.8);
    let ways = prop::collection::vec(prop::option::weighted(share, 0..WAYS_TO_SPOIL), count);
    TestRunner::new(config)
        .run(&ways, |ways| attempt(case, ways).map(drop).map_err(TestCaseError::fail))
        .unwrap();
}
