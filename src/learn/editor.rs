//! The steps that Q-learning rules are made of, and the two rules that use them directly.

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::action_values::{Entry, Level};
use super::coverage::{ENOUGH_VISITS, visits_needed};
use super::layout::Sample;
use super::step_size::Schedule;
use crate::{Error, Result};

/// What a rule does with one sample.
pub(super) trait Update {
    fn update(&mut self, table: &mut Editor<'_, impl Simd>, sample: Sample) -> Result<()>;
}

/// The textbook update, on absolute values.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Plain(pub Schedule);

impl Update for Plain {
    #[inline(always)]
    fn update(&mut self, table: &mut Editor<'_, impl Simd>, sample: Sample) -> Result<()> {
        let mut target = sample.cost;
        if let Some(next) = sample.next {
            table.arrivals[next] += 1;
            target += table.discount * table.best(next);
        }
        let entry = &mut table.entries[sample.pair];
        entry.visits += 1.0;
        let value = entry.value + self.0.at(entry.visits) * (target - entry.value);
        table.store(sample, value);
        Ok(())
    }
}

/// The update on relative values. Each entry's `sum` weights its n-th value by n².
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Averaged(pub Schedule);

impl Averaged {
    pub fn value(&Entry { sum, visits, .. }: &Entry) -> f64 {
        let sum_of_squares = visits * (visits + 1.0) * (2.0 * visits + 1.0) / 6.0;
        sum / sum_of_squares
    }
}

impl Update for Averaged {
    #[inline(always)]
    fn update(&mut self, table: &mut Editor<'_, impl Simd>, sample: Sample) -> Result<()> {
        let target = table.count(sample)?;
        let visits = table.entries[sample.pair].visits;
        let value = table.approach(sample, target, self.0.at(visits));
        table.entries[sample.pair].sum += visits * visits * value;
        Ok(())
    }
}

/// The parts of an [`ActionValues`](super::action_values::ActionValues) during a batch. It is a local value, so
/// that the level stays in registers.
pub(super) struct Editor<'a, S> {
    pub simd: S,
    pub entries: &'a mut [Entry],
    pub counted: &'a mut [f64],
    pub best: &'a mut [f64],
    pub arrivals: &'a mut [u64],
    pub time_lost: &'a mut [f64],
    pub level: Level,
    pub discount: f64,
    pub actions: usize,
}

impl<S: Simd> Editor<'_, S> {
    /// The least value among the actions that count in a bin; +∞ until it has been left.
    #[inline(always)]
    pub fn best(&self, bin: usize) -> f64 {
        if self.best.is_empty() { self.scan(bin) } else { self.best[bin] }
    }

    /// Counts a sample and gives its target, from which `g` is still to be taken.
    #[inline(always)]
    pub fn count(&mut self, sample: Sample) -> Result<f64> {
        let next_value = match sample.next {
            Some(next) => {
                self.arrivals[next] += 1;
                let mut best = self.best(next);
                if best == f64::INFINITY {
                    rarely();
                    best = Some(self.best(sample.bin)).filter(|best| best.is_finite()).unwrap_or(0.0);
                }
                best
            }
            None if self.discount == 1.0 => return Err(ending_under_average_cost()),
            None => {
                rarely();
                (self.level.endings, self.level.share) = (self.level.endings + 1, 0.0);
                self.level.value_of_ending(self.discount)
            }
        };
        let entry = &mut self.entries[sample.pair];
        if entry.visits == 0.0 {
            rarely();
            self.level.admit_pair(sample.cost);
            entry.value = (sample.cost - self.level.origin) + self.discount * next_value - self.level.gain;
        }
        entry.visits += 1.0;
        let cost = sample.cost - self.level.origin;
        self.level.cost_sum += cost;
        if self.level.endings > 0 {
            rarely();
            self.learn_duration(sample);
        }
        Ok(cost + self.discount * next_value)
    }

    #[inline(always)]
    fn learn_duration(&mut self, sample: Sample) {
        let Entry { value, visits, .. } = self.entries[sample.pair];
        if value <= self.best(sample.bin) {
            let rate = 1.0 - self.discount;
            let later = sample.next.map_or(1.0 / rate, |next| self.time_lost[next]);
            let time_lost = &mut self.time_lost[sample.bin];
            *time_lost += Schedule::rescaled(rate).at(visits) * (self.discount * later - *time_lost);
        }
    }

    /// Moves the sample's value, and `g` with it, a `step` of the way to `target − g`. Gives the new value.
    #[inline(always)]
    pub fn approach(&mut self, sample: Sample, target: f64, step: f64) -> f64 {
        let Entry { value, visits, .. } = self.entries[sample.pair];
        // `g` comes last, so that each update waits for the one before as briefly as possible.
        let error = (target - value) - self.level.gain;
        self.level.gain += (step * self.level.share) * error;
        let value = value + step * error;
        if visits > ENOUGH_VISITS as f64 {
            self.store(sample, value);
        } else {
            rarely();
            self.entries[sample.pair].value = value;
            self.refresh(sample.bin);
        }
        value
    }

    /// The discounted change of a bin's best value from an `earlier` list of them, or 0 if it had none there.
    #[inline(always)]
    pub fn change_since(&self, earlier: &[f64], bin: usize) -> f64 {
        if earlier[bin].is_finite() { self.discount * (self.best(bin) - earlier[bin]) } else { 0.0 }
    }

    /// Decides afresh which actions count in a bin, and takes up their values.
    #[inline(always)]
    pub fn refresh(&mut self, bin: usize) {
        let entries = &self.entries[bin * self.actions..][..self.actions];
        let needed = visits_needed(most_visits(entries)) as f64;
        for (counted, entry) in self.counted[bin * self.actions..].iter_mut().zip(entries) {
            *counted = if entry.visits >= needed { entry.value } else { f64::INFINITY };
        }
        if !self.best.is_empty() {
            self.best[bin] = self.scan(bin);
        }
    }

    /// Sets the value of an action that counts.
    #[inline(always)]
    fn store(&mut self, sample: Sample, value: f64) {
        self.entries[sample.pair].value = value;
        let old = std::mem::replace(&mut self.counted[sample.pair], value);
        if !self.best.is_empty() {
            let best = lesser(value, self.best[sample.bin]);
            self.best[sample.bin] = if old <= best { self.scan(sample.bin) } else { best };
        }
    }

    #[inline(always)]
    fn scan(&self, bin: usize) -> f64 {
        let row = &self.counted[bin * self.actions..][..self.actions];
        let Some(last) = row.last_chunk::<4>() else {
            return lesser(lesser(row[0], row[row.len() / 2]), row[row.len() - 1]);
        };
        // The last vector may overlap the one before it, which does a minimum no harm.
        let mut least = f64x4::from_slice(self.simd, last);
        let mut start = 0;
        while start + 4 < row.len() {
            least = least.min(f64x4::from_slice(self.simd, &row[start..start + 4]));
            start += 4;
        }
        least.reduce_min()
    }
}

/// Keeps the code of the branch that calls it out of the way of the usual one.
#[cold]
#[inline(always)]
fn rarely() {}

/// One instruction, unlike `f64::min`. A NaN stays in its entry, where the report finds it.
#[inline(always)]
fn lesser(value: f64, least: f64) -> f64 {
    if value < least { value } else { least }
}

#[inline(always)]
pub(super) fn most_visits(row: &[Entry]) -> u64 {
    row.iter().fold(0.0, |most, entry| if entry.visits > most { entry.visits } else { most }) as u64
}

#[cold]
fn ending_under_average_cost() -> Error {
    Error::Unsupported {
        method: "average-cost Q-learning",
        case: "a process that ends",
        remedy: "use a discount, or let the ending lead to a new start",
    }
}
