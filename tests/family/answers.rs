//! The answers: how they are computed, and the file that stores them.

use std::fmt::Write;

use crate::brute_force::{self, Answer};
use crate::generate::{self, COUNT};
use crate::problem::{Case, Goal, Line};

const STORED: &str = include_str!("answers.txt");
const HEADER: &str =
    "# The index of each problem, its value, and an estimate of that value's absolute error.\n";
/// An answer's own error may be this share of its problem's tolerance.
const SHARE_OF_TOLERANCE: f64 = 0.1;
/// In a line's own units, where a stage costs about one, a smaller value would be near zero.
const LEAST_VALUE: f64 = 0.3;

pub fn stored(index: usize) -> Answer {
    let line = STORED.lines().nth(index + 1).expect("every problem has a stored answer");
    let numbers: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
    assert_eq!(numbers[0], index as f64);
    Answer { value: numbers[1], error: numbers[2] }
}

/// The value of a manufactured line.
fn closed_form(line: &Line, goal: Goal) -> Option<f64> {
    let chosen = line.chosen?;
    let rates = match goal {
        Goal::Average => return Some(chosen.rate),
        Goal::Discounted(discount) => 1.0 / (1.0 - discount),
        Goal::Horizon(stages, discount) => (0..stages).map(|stage| discount.powi(stage as i32)).sum(),
        Goal::Total => unreachable!("a manufactured problem never ends"),
    };
    Some(chosen.at(line.start) + rates * chosen.rate)
}

fn compute(case: &Case) -> Answer {
    let mut total = Answer { value: 0.0, error: 0.0 };
    for line in case.lines.iter().filter(|line| !line.is_passenger()) {
        let by_force = || brute_force::solve(line, case.goal, SHARE_OF_TOLERANCE * case.tolerance);
        let answer = closed_form(line, case.goal).map_or_else(by_force, Answer::exact);
        total.value += case.cost_scale * answer.value;
        total.error += case.cost_scale * answer.error;
    }
    total
}

#[test]
fn each_stored_answer_is_ten_times_finer_than_its_tolerance() {
    const { assert!(COUNT >= 300) };
    assert_eq!(STORED.lines().count(), COUNT + 1);
    for case in (0..COUNT).map(generate::case) {
        let Answer { value, error } = stored(case.index);
        let name = format!("{} {}", case.index, case.describe());
        assert!(error <= SHARE_OF_TOLERANCE * case.tolerance * value.abs(), "{name}: {value} ± {error}");
        assert!(value.abs() >= LEAST_VALUE * case.cost_scale, "{name}: {value} is near zero");
    }
}

/// The two sources of answers check each other, and with them each law's formulas.
#[test]
fn brute_force_finds_manufactured_values() {
    for (line, goal) in generate::manufactured_for_each_density() {
        let (exact, answer) = (closed_form(&line, goal).unwrap(), brute_force::solve(&line, goal, 1e-4));
        assert!((answer.value - exact).abs() <= answer.error, "{answer:?} for {exact}: {line:?}");
        assert!(answer.error <= 1e-4 * exact);
    }
}

#[test]
#[ignore = "takes about a minute, and up to 2 GB"]
fn the_stored_answers_can_be_recomputed() {
    if std::env::var_os("FAMILY_REWRITE").is_some() {
        let mut text = HEADER.to_owned();
        for index in 0..COUNT {
            let Answer { value, error } = compute(&generate::case(index));
            writeln!(text, "{index} {value:.12e} {error:.2e}").unwrap();
        }
        return std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/family/answers.txt"), text)
            .unwrap();
    }
    for case in crate::selected(0..COUNT) {
        let (new, old) = (compute(&case), stored(case.index));
        let agrees = (new.value - old.value).abs() <= brute_force::ROUNDING * old.value.abs()
            && (new.error / old.error - 1.0).abs() < 0.01;
        assert!(agrees, "problem {}: computed {new:?}, stored {old:?}", case.index);
    }
}
