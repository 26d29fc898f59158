//! The working table that every Q-learning rule updates.
//!
//! Values are held relative to a running estimate `g` of the cost per step: `Q = value + g/(1 − β)`. Each update
//! also moves `g`, and so the whole table. A bin that is seldom visited therefore never lags behind the others on
//! the way from an arbitrary start, and adding a constant to the costs changes nothing but `g`.

use super::Coverage;
use super::coverage::visits_needed;
use super::editor::{Editor, LONG_ROW, Update, most_visits};
use super::layout::Sample;

use crate::error::{Error, Result};
use crate::vector::vectorised;

/// What is known of one action in one bin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Entry {
    pub value: f64,
    pub visits: u64,
    /// A weighted sum that the update rule keeps, and its total weight.
    pub sum: f64,
    pub weight: f64,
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
    pub tried_pairs: u64,
    pub has_ended: bool,
    /// The steps so far, and the sum of their costs and of those that ended, under the weights of the average.
    pub steps: f64,
    pub cost_sum: f64,
    pub ending_weight: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ActionValues {
    actions: usize,
    entries: Vec<Entry>,
    /// The entries' values again, with +∞ for an action that does not count, so that a minimum is a plain scan.
    /// Short rows are padded to a whole number of vectors.
    counted: Vec<f64>,
    /// By bin, the least of those, if the rows are too long to scan at every step.
    best: Vec<f64>,
    /// By bin, the weight of the steps that led there.
    arrivals: Vec<f64>,
    /// By bin, how far the discounted duration of the greedy policy falls short of `1/(1 − β)`.
    time_lost: Vec<f64>,
    level: Level,
    /// 1 for average cost.
    discount: f64,
    /// Whether this is the textbook table, in which every action counts and values are absolute.
    is_plain: bool,
}

/// Up to this many actions, scanning a row costs less than the mispredicted branches of keeping its minimum.
const SHORT_ROW: usize = 16;

impl ActionValues {
    pub fn new(bins: usize, actions: usize, discount: f64) -> Self {
        Self {
            actions,
            entries: vec![Entry::default(); bins * actions],
            counted: vec![
                f64::INFINITY;
                bins * if actions > SHORT_ROW { actions } else { actions.next_multiple_of(4) }
            ],
            best: vec![f64::INFINITY; if actions > SHORT_ROW { bins } else { 0 }],
            arrivals: vec![0.0; bins],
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
        let (actions, width) = (self.actions, self.counted.len() / self.arrivals.len());
        for row in self.counted.chunks_exact_mut(width) {
            row[..actions].fill(initial_value.unwrap_or(f64::INFINITY));
        }
        self.best.fill(initial_value.unwrap_or(f64::INFINITY));
    }

    pub fn steps(&self) -> u64 {
        self.entries.iter().map(|entry| entry.visits).sum()
    }

    pub fn coverage(&self) -> Coverage {
        let visits = self.entries.iter().map(|entry| entry.visits).collect();
        Coverage::new(visits, self.arrivals.iter().map(|&weight| weight > 0.0).collect())
    }

    /// Applies `update` to each sample in turn, in a loop compiled for the length of the rows.
    pub fn apply(&mut self, samples: &[Sample], update: &mut impl Update) -> Result<()> {
        let ending = if self.discount == 1.0 {
            samples.iter().position(|sample| sample.next().is_none())
        } else {
            None
        };
        let samples = &samples[..ending.unwrap_or(samples.len())];
        match self.actions {
            0..=4 => self.apply_to_rows::<4>(samples, update),
            5..=8 => self.apply_to_rows::<8>(samples, update),
            9..=12 => self.apply_to_rows::<12>(samples, update),
            13..=SHORT_ROW => self.apply_to_rows::<SHORT_ROW>(samples, update),
            _ => self.apply_to_rows::<LONG_ROW>(samples, update),
        }
        let (case, remedy) = ("a process that ends", "use a discount, or let the ending lead to a new start");
        ending.map_or(Ok(()), |_| Err(Error::Unsupported { method: "average-cost Q-learning", case, remedy }))
    }

    #[inline(never)]
    fn apply_to_rows<const WIDTH: usize>(&mut self, samples: &[Sample], update: &mut impl Update) {
        let Self { entries, counted, best, arrivals, time_lost, level, discount, .. } = self;
        let (actions, discount) = (self.actions, *discount);
        let table =
            Editor::<WIDTH> { entries, counted, best, arrivals, time_lost, level: *level, discount, actions };
        *level = vectorised!(_ => {
            let mut table = table;
            for &sample in samples {
                update.update(&mut table, sample);
            }
            table.level
        });
    }

    /// The values to publish, and for average cost that cost.
    pub fn report(&self, is_averaged: bool) -> Result<(Vec<f64>, Option<f64>)> {
        let estimate = |entry: &Entry| if is_averaged { entry.sum / entry.weight } else { entry.value };
        let actions = self.actions;
        let mut values = vec![f64::INFINITY; self.entries.len()];
        for (row, values) in self.entries.chunks_exact(actions).zip(values.chunks_exact_mut(actions)) {
            let most = most_visits(row);
            let needed = if self.is_plain && most > 0 { 0 } else { visits_needed(most) };
            for (entry, value) in row.iter().zip(values).filter(|(entry, _)| entry.visits >= needed) {
                *value = in_f64_range(estimate(entry))?;
            }
        }
        if self.is_plain || self.level.tried_pairs == 0 {
            return Ok((values, None));
        }
        let residual = if is_averaged { self.mean_residual(&values) } else { 0.0 };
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

    /// The mean of `target − value` over every transition seen, had the table been the averages all along.
    ///
    /// The transitions are weighted as in the averages. Their noise then cancels, and only the bias is left; under
    /// other weights the noise of actions that no good policy takes would be multiplied by `1/(1 − β)`.
    fn mean_residual(&self, averages: &[f64]) -> f64 {
        let (Level { gain, cost_sum, ending_weight, .. }, discount) = (self.level, self.discount);
        let total: f64 = self.entries.iter().map(|entry| entry.weight).sum();
        let mean_value: f64 = self.entries.iter().map(|entry| entry.sum / total).sum();
        let rows = averages.chunks_exact(self.actions);
        let arrivals = rows.zip(&self.arrivals).map(|(row, weight)| {
            let best = row.iter().copied().fold(f64::INFINITY, f64::min);
            weight / total * if best.is_finite() { best } else { mean_value }
        });
        let mut mean_next: f64 = arrivals.sum();
        if self.level.has_ended {
            mean_next += ending_weight / total * self.level.value_of_ending(discount);
        }
        cost_sum / total - gain + (discount * mean_next - mean_value)
    }
}

impl Level {
    /// Takes note of an action's first visit in a bin.
    #[inline(always)]
    pub fn admit_pair(&mut self, cost: f64) {
        self.tried_pairs += 1;
        if !self.has_ended {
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

#[cfg(feature = "serde")]
pub(super) mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::same_length;
    use crate::record::{finite_list, plausible_steps, value_list};

    /// The first five lists are by bin and action, and the next two by bin.
    #[derive(Serialize, Deserialize)]
    pub struct Record {
        values: Vec<f64>,
        visits: Vec<u64>,
        sums: Vec<f64>,
        weights: Vec<f64>,
        counted: Vec<f64>,
        arrivals: Vec<f64>,
        time_lost: Vec<f64>,
        origin: f64,
        gain: f64,
        share: f64,
        has_ended: bool,
        steps: f64,
        cost_sum: f64,
        ending_weight: f64,
    }

    impl Record {
        pub fn check(&self, bins: usize, actions: usize) -> Result<()> {
            let pairs = bins.saturating_mul(actions);
            same_length("counts of visits", pairs, self.visits.len())?;
            self.visits
                .iter()
                .try_fold(0, |total: u64, &visits| plausible_steps(total.saturating_add(visits)))?;
            plausible_steps(self.steps as u64)?;
            finite_list("action values", pairs, &self.values)?;
            finite_list("sums of values", pairs, &self.sums)?;
            finite_list("weights", pairs, &self.weights)?;
            value_list("counted values", pairs, &self.counted)?;
            finite_list("arrivals", bins, &self.arrivals)?;
            finite_list("durations", bins, &self.time_lost)?;
            let Self { origin, gain, share, steps, cost_sum, ending_weight, .. } = *self;
            finite_list("the table's level", 6, &[origin, gain, share, steps, cost_sum, ending_weight])
        }
    }

    impl ActionValues {
        pub fn record(&self) -> Result<Record> {
            let Level { origin, gain, share, has_ended, steps, cost_sum, ending_weight, .. } = self.level;
            let column = |read: fn(&Entry) -> f64| self.entries.iter().map(read).collect();
            let rows = self.counted.chunks_exact(self.counted.len() / self.arrivals.len());
            let record = Record {
                values: column(|entry| entry.value),
                visits: self.entries.iter().map(|entry| entry.visits).collect(),
                sums: column(|entry| entry.sum),
                weights: column(|entry| entry.weight),
                counted: rows.flat_map(|row| &row[..self.actions]).copied().collect(),
                arrivals: self.arrivals.clone(),
                time_lost: self.time_lost.clone(),
                origin,
                gain,
                share,
                has_ended,
                steps,
                cost_sum,
                ending_weight,
            };
            record.check(self.arrivals.len(), self.actions).map(|()| record)
        }

        /// Fills an unused table from a record that was checked for its size.
        pub fn restore(&mut self, record: Record) {
            let Record { values, visits, sums, weights, origin, gain, share, has_ended, steps, .. } = record;
            for (pair, entry) in self.entries.iter_mut().enumerate() {
                *entry = Entry {
                    value: values[pair],
                    visits: visits[pair],
                    sum: sums[pair],
                    weight: weights[pair],
                };
            }
            let (rows, width) =
                (record.counted.chunks_exact(self.actions), self.counted.len() / self.arrivals.len());
            for (padded, row) in self.counted.chunks_exact_mut(width).zip(rows.clone()) {
                padded[..self.actions].copy_from_slice(row);
            }
            for (best, row) in self.best.iter_mut().zip(rows) {
                *best = row.iter().copied().fold(f64::INFINITY, f64::min);
            }
            let tried_pairs = visits.iter().filter(|&&visits| visits > 0 && !self.is_plain).count() as u64;
            let (cost_sum, ending_weight) = (record.cost_sum, record.ending_weight);
            self.level =
                Level { origin, gain, share, tried_pairs, has_ended, steps, cost_sum, ending_weight };
            (self.arrivals, self.time_lost) = (record.arrivals, record.time_lost);
        }
    }
}
