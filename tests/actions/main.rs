//! Planning with a box of actions, against closed forms and independent computations.

mod answers;
mod closed_forms;
mod endings;
mod policies;
mod problems;
mod properties;
mod refusals;
mod safeguards;
mod workloads;

/// The test's outcome; `?` then works on this crate's errors and on those of `statrs`.
type Outcome = Result<(), Box<dyn std::error::Error>>;

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    let error = (found / expected - 1.0).abs();
    assert!(error <= tolerance, "{found} is {error:.2e} from {expected}, over {tolerance:.2e}");
}

#[track_caller]
fn assert_near(found: f64, expected: f64, distance: f64) {
    let error = (found - expected).abs();
    assert!(error <= distance, "{found} is {error:.2e} from {expected}, over {distance:.2e}");
}
