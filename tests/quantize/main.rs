//! Quantizers: given, fitted and designed.

mod grids;
mod losses;
mod medians;
mod nearest;

use proptest::test_runner::{Config, RngSeed};
use quantized_mdp::prelude::*;

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

fn levels<Q: Quantizer>(quantizer: &Q) -> Vec<Q::State> {
    (0..quantizer.bin_count()).map(|bin| quantizer.representative(bin)).collect()
}

#[track_caller]
fn assert_representatives_are_at_home(quantizer: &impl Quantizer) {
    for bin in (0..quantizer.bin_count()).filter(|&bin| quantizer.overflow_bin() != Some(bin)) {
        assert_eq!(quantizer.bin(&quantizer.representative(bin)), Ok(bin));
    }
}

#[track_caller]
fn assert_refused<T>(outcome: quantized_mdp::Result<T>, cause: &str) {
    let message = outcome.err().expect("this should be an error").to_string();
    assert!(message.contains(cause), "{cause:?} is not in: {message}");
}
