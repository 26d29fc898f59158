//! Planning, against closed forms and independent computations.

mod accuracy;
mod bad_input;
mod edges;
mod fine;
mod known_answers;
mod papers_model;
mod problems;
mod properties;
mod rules;
mod search;
mod using_plans;
mod work;

use quantized_mdp::Point;
use quantized_mdp::prelude::*;

/// The test's outcome; `?` then works on this crate's errors and on those of `statrs`.
type Outcome = Result<(), Box<dyn std::error::Error>>;

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    let error = (found / expected - 1.0).abs();
    assert!(error <= tolerance, "{found} is {error:.2e} from {expected}, over {tolerance:.2e}");
}

/// Checks that a tolerance is met, and that the plan says so.
#[track_caller]
fn meets<M: Mdp<State: Point>>(mdp: M, start: M::State, answer: f64, tolerance: f64) {
    let plan = Planner::new(mdp).solve_to_tolerance(&start, tolerance).unwrap();
    let value = plan.value(&start).unwrap();
    assert_close(value, answer, tolerance);
    assert!(plan.error_estimate(&start).unwrap() <= tolerance * value.abs());
}
