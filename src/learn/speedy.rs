//! Speedy Q-learning, in rounds, from a single stream of transitions.

use super::editor::{Editor, Update};
use super::layout::Sample;
use crate::Result;
use crate::vector::Simd;

/// A round waits for its last pair at most this many steps per known pair, so that a rare one cannot stall it.
const PATIENCE: usize = 16;

/// The state of the rounds. Each entry's `sum` collects the targets of the current one.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Speedy {
    /// By pair.
    tallies: Vec<Tally>,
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
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    rounds: f64,
    samples: f64,
}

impl Speedy {
    pub fn new(bins: usize, pairs: usize) -> Self {
        Self {
            tallies: vec![Tally::default(); pairs],
            known: Vec::new(),
            known_bins: Vec::new(),
            previous_best: vec![f64::INFINITY; bins],
            gain_change: 0.0,
            pairs_seen: 0,
            round_length: 0,
        }
    }
}

impl Update for Speedy {
    #[inline(always)]
    fn update(&mut self, table: &mut Editor<'_, impl Simd>, sample: Sample) -> Result<()> {
        let target = table.count(sample)? - table.level.gain;
        if table.entries[sample.pair].visits == 1.0 {
            self.known.push(sample.pair as u32);
            if table.best(sample.bin) == f64::INFINITY {
                self.known_bins.push(sample.bin as u32);
                table.refresh(sample.bin);
            }
        }
        let change =
            sample.next.map_or(0.0, |next| table.change_since(&self.previous_best, next) - self.gain_change);
        let tally = &mut self.tallies[sample.pair];
        table.entries[sample.pair].sum += target + (tally.rounds - 1.0).max(0.0) * change;
        self.pairs_seen += usize::from(tally.samples == 0.0);
        tally.samples += 1.0;
        self.round_length += 1;
        if self.pairs_seen == self.known.len() || self.round_length >= PATIENCE * self.known.len() {
            self.finish_round(table);
        }
        Ok(())
    }
}

impl Speedy {
    #[inline(always)]
    fn finish_round(&mut self, table: &mut Editor<'_, impl Simd>) {
        let mut total_change = 0.0;
        for &pair in &self.known {
            let (tally, entry) = (&mut self.tallies[pair as usize], &mut table.entries[pair as usize]);
            if tally.samples > 0.0 {
                let change = (entry.sum / tally.samples - entry.value) / (tally.rounds + 1.0);
                (entry.value, entry.sum) = (entry.value + change, 0.0);
                *tally = Tally { rounds: tally.rounds + 1.0, samples: 0.0 };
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
