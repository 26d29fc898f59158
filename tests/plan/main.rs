//! Planning, against closed forms and independent computations.

mod accuracy;
mod bad_input;
mod known_answers;
mod papers_model;
mod problems;
mod properties;
mod rules;
mod using_plans;

/// The test's outcome; `?` then works on this crate's errors and on those of `statrs`.
type Outcome = Result<(), Box<dyn std::error::Error>>;

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    let error = (found / expected - 1.0).abs();
    assert!(error <= tolerance, "{found} is {error:.2e} from {expected}, over {tolerance:.2e}");
}
