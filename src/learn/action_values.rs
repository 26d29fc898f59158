//! The working table that every Q-learning rule updates.
//!
//! Values are held relative to a running estimate `g` of the cost per step: `Q = value + g/(1 − β)`. Each update
//! also moves `g`, and so the whole table. A bin that is seldom visited therefore never lags behind the others on
//! the way from an arbitrary start, and adding a constant to the costs changes nothing but `g`.

use super::Coverage;
use super::coverage::visits_needed;
use super::editor::{Editor, Update, most_visits};
use super::layout::Samples;
use crate::vector::vectorised;
use crate::{Error, Result};

/// What is known of one action in one bin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Entry {
    pub value: f64,
    /// A float, because every update computes with it.
    pub visits: f64,
    /// A sum that the update rule keeps.
    pub sum: f64,
}

/// The numbers that all entries share.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Level {
    /// The first cost. Costs are measured from it, so that a large common part takes no precision.
    pub origin: f64,
    /// `g`, from the origin.
    pub gain: f64,
    /// The share of each change of a value that goes to `g`. It is 0 once a path has ended: an ending is worth 0
    /// whatever `g` is, so it pins the level.
    pub share: f64,
    pub cost_sum: f64,
    pub tried_pairs: u64,
    pub endings: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ActionValues {
    entries: Vec<Entry>,
    /// The entries' values again, with +∞ for an action that does not count, so that a minimum is a plain scan.
    counted: Vec<f64>,
    /// By bin, the least of those, if the rows are too long to scan at every step.
    best: Vec<f64>,
    arrivals: Vec<u64>,
    /// By bin, how far the discounted duration of the greedy policy falls short of `1/(1 − β)`.
    time_lost: Vec<f64>,
    level: Level,
    /// 1 for average cost.
    discount: f64,
    /// Whether this is the textbook table, in which every action counts and values are absolute.
    is_plain: bool,
}

/// Up to this many actions, scanning a row costs less than the mispredicted branches of keeping its minimum.
const SHORT_ROW: usize = 24;

impl ActionValues {
    pub fn new(bins: usize, actions: usize, discount: f64) -> Self {
        Self {
            entries: vec![Entry::default(); bins * actions],
            counted: vec![f64::INFINITY; bins * actions],
            best: vec![f64::INFINITY; if actions > SHORT_ROW { bins } else { 0 }],
            arrivals: vec![0; bins],
            time_lost: vec![0.0; bins],
            level: Level::default(),
            discount,
            is_plain: false,
        }
    }

    /// Makes an unused table plain, with this value everywhere, or with `None` relative.
    pub fn start_from(&mut self, initial_value: Option<f64>) {
        self.is_plain = initial_value.is_some();
        self.entries.fill(Entry { value: initial_value.unwrap_or(0.0), ..Entry::default() });
        self.counted.fill(initial_value.unwrap_or(f64::INFINITY));
        self.best.fill(initial_value.unwrap_or(f64::INFINITY));
    }

    pub fn steps(&self) -> u64 {
        self.entries.iter().map(|entry| entry.visits as u64).sum()
    }

    pub fn coverage(&self) -> Coverage {
        Coverage::new(self.entries.iter().map(|entry| entry.visits as u64).collect(), self.arrivals.clone())
    }

    /// Applies `update` to each sample in turn, in a loop compiled for the best instruction set.
    pub fn apply(&mut self, samples: Samples<'_>, update: &mut impl Update) -> Result<()> {
        let Self { entries, counted, best, arrivals, time_lost, level, discount, .. } = self;
        vectorised!(simd => {
            let (actions, counted) = (samples.action_count, &mut counted[..entries.len()]);
            let mut table =
                Editor { simd, entries, counted, best, arrivals, time_lost, level: *level, discount: *discount, actions };
            let mut outcome = Ok(());
            for sample in samples.iter() {
                if let Err(error) = update.update(&mut table, sample) {
                    outcome = Err(error);
                    break;
                }
            }
            *level = table.level;
            outcome
        })
    }

    /// The values to publish, from each entry's `estimate`, and for average cost that cost.
    pub fn report(&self, estimate: impl Fn(&Entry) -> f64) -> Result<(Vec<f64>, Option<f64>)> {
        let actions = self.entries.len() / self.arrivals.len();
        let mut values = vec![f64::INFINITY; self.entries.len()];
        for (row, values) in self.entries.chunks_exact(actions).zip(values.chunks_exact_mut(actions)) {
            let most = most_visits(row);
            let needed = if self.is_plain && most > 0 { 0.0 } else { visits_needed(most) as f64 };
            for (entry, value) in row.iter().zip(values).filter(|(entry, _)| entry.visits >= needed) {
                *value = in_f64_range(estimate(entry))?;
            }
        }
        if self.is_plain || self.level.tried_pairs == 0 {
            return Ok((values, None));
        }
        let residual = self.mean_residual(&values, estimate);
        let gain = in_f64_range(self.level.origin + (self.level.gain + residual))?;
        if self.discount == 1.0 {
            return Ok((values, Some(gain)));
        }
        // The residual is paid again at each step for as long as the process lasts.
        for (row, time_lost) in values.chunks_exact_mut(actions).zip(&self.time_lost) {
            let offset = gain / (1.0 - self.discount) - residual * time_lost;
            for value in row.iter_mut().filter(|value| value.is_finite()) {
                *value = in_f64_range(*value + offset)?;
            }
        }
        Ok((values, None))
    }

    /// The mean of `target − value` over every transition seen, had the table been the estimates all along.
    fn mean_residual(&self, counted: &[f64], estimate: impl Fn(&Entry) -> f64) -> f64 {
        let steps = self.steps() as f64;
        let tried = self.entries.iter().filter(|entry| entry.visits > 0.0);
        let mean_value: f64 = tried.map(|entry| entry.visits / steps * estimate(entry)).sum();
        let rows = counted.chunks_exact(counted.len() / self.arrivals.len());
        let arrivals = rows.zip(&self.arrivals).map(|(row, &arrivals)| {
            let best = row.iter().copied().fold(f64::INFINITY, f64::min);
            arrivals as f64 / steps * if best.is_finite() { best } else { mean_value }
        });
        let mut mean_next: f64 = arrivals.sum();
        if self.level.endings > 0 {
            mean_next += self.level.endings as f64 / steps * self.level.value_of_ending(self.discount);
        }
        self.level.cost_sum / steps - self.level.gain + (self.discount * mean_next - mean_value)
    }
}

impl Level {
    /// Takes note of an action's first visit in a bin.
    #[inline(always)]
    pub fn admit_pair(&mut self, cost: f64) {
        self.tried_pairs += 1;
        if self.endings == 0 {
            self.origin = if self.tried_pairs == 1 { cost } else { self.origin };
            self.share = 1.0 / (self.tried_pairs + 1) as f64;
        }
    }

    #[inline(always)]
    pub fn value_of_ending(self, discount: f64) -> f64 {
        -(self.origin + self.gain) / (1.0 - discount)
    }
}

pub(super) fn in_f64_range(value: f64) -> Result<f64> {
    if value.is_finite() { Ok(value) } else { Err(Error::Overflow { what: "an action value" }) }
}
