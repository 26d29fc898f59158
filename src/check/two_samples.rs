//! Whether two samples of one size come from one law, with a false-alarm rate that holds for every law.
//!
//! If they do, then given the pooled values, which sample each came from is a random split. Among the k least
//! (or greatest) values, the share q of one sample is then hypergeometric, and by Hoeffding's bound it strays
//! that far above ½ with a chance of at most `exp(−k·KL(q ‖ ½))`. Unlike Kolmogorov–Smirnov, this sees faults
//! in the tails.

/// The tail in which two samples differ the most.
pub(super) struct Difference {
    /// Minus the logarithm of a bound on the chance of so large a difference anywhere.
    pub surprise: f64,
    /// Whether the tail lies above the threshold.
    pub is_upper: bool,
    pub threshold: f64,
    /// The share of each sample that lies in the tail.
    pub shares: [f64; 2],
}

/// Compares two samples. Values within `rounding` of each other may be equal, and never count against them.
pub(super) fn largest_difference(mut samples: [Vec<f64>; 2], rounding: f64) -> Difference {
    samples.iter_mut().for_each(|sample| sample.sort_unstable_by(f64::total_cmp));
    let size = samples[0].len();
    // Either sample may lead, in either tail, at any of the 2·size cuts.
    let chances = (8.0 * size as f64).ln();
    let mut largest = Difference { surprise: -chances, is_upper: false, threshold: 0.0, shares: [0.0; 2] };
    for is_upper in [false, true] {
        let inward = |side: usize, rank: usize| match is_upper {
            true => -samples[side][size - 1 - rank],
            false => samples[side][rank],
        };
        for (leader, follower) in [(0, 1), (1, 0)] {
            let mut behind = 0;
            for ahead in 1..=size {
                let threshold = inward(leader, ahead - 1);
                while behind < size && inward(follower, behind) <= threshold + rounding {
                    behind += 1;
                }
                // The χ² statistic bounds the evidence from above, and spares nearly all its logarithms.
                let lead = ahead.saturating_sub(behind) as f64;
                if lead * lead <= (largest.surprise + chances) * (ahead + behind) as f64 {
                    continue;
                }
                let surprise = evidence(ahead as f64, behind as f64) - chances;
                if surprise > largest.surprise {
                    let mut shares = [ahead as f64 / size as f64; 2];
                    shares[follower] = behind as f64 / size as f64;
                    let threshold = if is_upper { -threshold } else { threshold };
                    largest = Difference { surprise, is_upper, threshold, shares };
                }
            }
        }
    }
    largest
}

/// `k·KL(q ‖ ½)` for a split of k values into these two counts.
fn evidence(first: f64, second: f64) -> f64 {
    let term = |count: f64| if count > 0.0 { count * (2.0 * count / (first + second)).ln() } else { 0.0 };
    term(first) + term(second)
}
