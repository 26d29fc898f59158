//! Speedy Q-learning, in rounds, from a single stream of transitions.

use super::editor::{Editor, Update};
use super::layout::Sample;

/// A round waits for its last pair at most this many steps per known pair, so that a rare one cannot stall it.
const PATIENCE: usize = 16;

/// The state of the rounds. Each entry's `sum` collects the targets of the current one. A value is the mean of
/// all its targets, and momentum keeps the older ones up to date with the table.
///
/// A round counts for as many samples as it had. Giving rounds equal weight would be biased, because a pair that
/// leads back to its own bin has more samples in that round.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Speedy {
    /// By pair, how far those targets lie above what the table of the round before would have given.
    changes: Vec<f64>,
    /// The pairs that have been tried.
    known: Vec<u32>,
    /// The bins that have been left.
    known_bins: Vec<u32>,
    /// Each bin's best value in the round before; +∞ if it had none.
    previous_best: Vec<f64>,
    /// How far `g` has moved since the round before.
    gain_change: f64,
    pairs_seen: usize,
    round_length: usize,
    is_warm: bool,
}

impl Speedy {
    pub fn new(bins: usize, pairs: usize) -> Self {
        Self {
            changes: vec![0.0; pairs],
            known: Vec::new(),
            known_bins: Vec::new(),
            previous_best: vec![f64::INFINITY; bins],
            gain_change: 0.0,
            pairs_seen: 0,
            round_length: 0,
            is_warm: false,
        }
    }
}

impl Update for Speedy {
    #[inline(always)]
    fn update<const WIDTH: usize>(&mut self, table: &mut Editor<'_, WIDTH>, sample: Sample) {
        let target = table.count(sample, 1.0);
        if table.entries[sample.pair()].visits == 1 {
            self.known.push(sample.pair() as u32);
            if table.best(sample.bin()) == f64::INFINITY {
                self.known_bins.push(sample.bin() as u32);
                table.refresh(sample.bin());
            }
        }
        if !self.is_warm {
            self.is_warm = table.warm_up(sample, target);
            return;
        }
        let change = sample
            .next()
            .map_or(0.0, |next| table.change_since(&self.previous_best, next) - self.gain_change);
        let entry = &mut table.entries[sample.pair()];
        self.pairs_seen += usize::from(entry.weight == 0.0);
        entry.sum += target - table.level.gain;
        self.changes[sample.pair()] += change;
        entry.weight += 1.0;
        self.round_length += 1;
        if self.pairs_seen == self.known.len() || self.round_length >= PATIENCE * self.known.len() {
            self.finish_round(table);
        }
    }
}

impl Speedy {
    #[inline(always)]
    fn finish_round<const WIDTH: usize>(&mut self, table: &mut Editor<'_, WIDTH>) {
        let mut total_change = 0.0;
        for &pair in &self.known {
            let (changes, entry) = (&mut self.changes[pair as usize], &mut table.entries[pair as usize]);
            if entry.weight > 0.0 {
                let step = entry.weight / entry.visits as f64;
                let momentum = std::mem::take(changes) / entry.weight;
                let change = step * (entry.sum / entry.weight - entry.value) + (1.0 - step) * momentum;
                (entry.value, entry.sum, entry.weight) = (entry.value + change, 0.0, 0.0);
                total_change += change;
            }
        }
        for &bin in &self.known_bins {
            self.previous_best[bin as usize] = table.best(bin as usize);
            table.refresh(bin as usize);
        }
        self.gain_change = table.level.share * total_change;
        table.level.gain += self.gain_change;
        (self.pairs_seen, self.round_length) = (0, 0);
    }
}

#[cfg(feature = "serde")]
pub(super) mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::{Result, finite, in_range};
    use crate::record::{finite_list, plausible_steps, value_list};

    #[derive(Serialize, Deserialize)]
    pub struct Record {
        changes: Vec<f64>,
        tried_pairs: Vec<u32>,
        left_bins: Vec<u32>,
        previous_best: Vec<f64>,
        gain_change: f64,
        pairs_seen: usize,
        round_length: usize,
        is_warm: bool,
    }

    impl Speedy {
        pub fn record(&self) -> Record {
            let Self {
                changes,
                known,
                known_bins,
                previous_best,
                gain_change,
                pairs_seen,
                round_length,
                is_warm,
            } = self.clone();
            let (tried_pairs, left_bins) = (known, known_bins);
            Record {
                changes,
                tried_pairs,
                left_bins,
                previous_best,
                gain_change,
                pairs_seen,
                round_length,
                is_warm,
            }
        }

        pub fn from_record(record: Record, bins: usize, pairs: usize) -> Result<Self> {
            let Record { changes, previous_best, gain_change, pairs_seen, round_length, is_warm, .. } =
                record;
            let (known, known_bins) = (record.tried_pairs, record.left_bins);
            finite_list("changes of targets", pairs, &changes)?;
            value_list("best values", bins, &previous_best)?;
            known.iter().try_for_each(|&pair| in_range("pair", pair as usize, pairs).map(drop))?;
            known_bins.iter().try_for_each(|&bin| in_range("bin", bin as usize, bins).map(drop))?;
            finite("the change of the level", gain_change)?;
            plausible_steps(pairs_seen.max(round_length) as u64)?;
            Ok(Self {
                changes,
                known,
                known_bins,
                previous_best,
                gain_change,
                pairs_seen,
                round_length,
                is_warm,
            })
        }
    }
}
