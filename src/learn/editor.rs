//! The steps that Q-learning rules are made of, and the two rules that use them directly.

use super::action_values::{Entry, Level};
use super::coverage::{ENOUGH_VISITS, visits_needed};
use super::layout::Sample;
use super::step_size::Schedule;
use crate::vector::{lesser, rarely};

/// The width that stands for rows whose minimum is kept, not scanned for.
pub(super) const LONG_ROW: usize = 0;

/// The ordinary updates per tried pair with which speedy and variance-reduced learning begin, and their κ.
const WARM_UP: u64 = 256;
const WARM_UP_RATE: f64 = 0.02;

/// What a rule does with one sample.
pub(super) trait Update {
    fn update<const WIDTH: usize>(&mut self, table: &mut Editor<'_, WIDTH>, sample: Sample);
}

/// The textbook update, on absolute values, with the step that this function gives for a count.
pub(super) struct Plain<F>(pub F);

impl<F: Fn(u64) -> f64> Update for Plain<F> {
    #[inline(always)]
    fn update<const WIDTH: usize>(&mut self, table: &mut Editor<'_, WIDTH>, sample: Sample) {
        let mut target = sample.cost;
        if let Some(next) = sample.next() {
            table.arrivals[next] = 1.0;
            target += table.discount * table.best(next);
        }
        let entry = &mut table.entries[sample.pair()];
        entry.visits += 1;
        let value = entry.value + self.0(entry.visits) * (target - entry.value);
        table.store(sample, value);
    }
}

/// The update on relative values. Each entry's `sum` weights the value that step t gave it by t².
pub(super) struct Averaged<F>(pub F);

impl<F: Fn(u64) -> f64> Update for Averaged<F> {
    #[inline(always)]
    fn update<const WIDTH: usize>(&mut self, table: &mut Editor<'_, WIDTH>, sample: Sample) {
        table.level.steps += 1.0;
        let weight = table.level.steps * table.level.steps;
        let target = table.count(sample, weight);
        table.level.cost_sum += weight * (sample.cost - table.level.origin);
        if table.level.has_ended {
            rarely();
            table.learn_duration(sample);
        }
        let value = table.approach(sample, target, self.0(table.entries[sample.pair()].visits));
        let entry = &mut table.entries[sample.pair()];
        (entry.sum, entry.weight) = (entry.sum + weight * value, entry.weight + weight);
    }
}

/// The parts of an [`ActionValues`](super::action_values::ActionValues) during a batch. It is a local value, so
/// that the level stays in registers.
pub(super) struct Editor<'a, const WIDTH: usize> {
    pub entries: &'a mut [Entry],
    pub counted: &'a mut [f64],
    pub best: &'a mut [f64],
    pub arrivals: &'a mut [f64],
    pub time_lost: &'a mut [f64],
    pub level: Level,
    pub discount: f64,
    pub actions: usize,
}

impl<const WIDTH: usize> Editor<'_, WIDTH> {
    /// The least value among the actions that count in a bin; +∞ until it has been left.
    #[inline(always)]
    pub fn best(&self, bin: usize) -> f64 {
        if WIDTH == LONG_ROW { self.best[bin] } else { self.scan(bin) }
    }

    /// Counts a sample and gives its target, from which `g` is still to be taken.
    #[inline(always)]
    pub fn count(&mut self, sample: Sample, weight: f64) -> f64 {
        let next_value = match sample.next() {
            Some(next) => {
                self.arrivals[next] += weight;
                let mut best = self.best(next);
                if best == f64::INFINITY {
                    rarely();
                    best = Some(self.best(sample.bin())).filter(|best| best.is_finite()).unwrap_or(0.0);
                }
                best
            }
            None => {
                rarely();
                (self.level.has_ended, self.level.share) = (true, 0.0);
                self.level.ending_weight += weight;
                self.level.value_of_ending(self.discount)
            }
        };
        let entry = &mut self.entries[sample.pair()];
        if entry.visits == 0 {
            rarely();
            self.level.admit_pair(sample.cost);
            entry.value = (sample.cost - self.level.origin) + self.discount * next_value - self.level.gain;
        }
        entry.visits += 1;
        (sample.cost - self.level.origin) + self.discount * next_value
    }

    #[inline(always)]
    fn learn_duration(&mut self, sample: Sample) {
        let Entry { value, visits, .. } = self.entries[sample.pair()];
        if value <= self.best(sample.bin()) {
            let rate = 1.0 - self.discount;
            let later = sample.next().map_or(1.0 / rate, |next| self.time_lost[next]);
            let time_lost = &mut self.time_lost[sample.bin()];
            *time_lost += Schedule::rescaled(rate).at(visits) * (self.discount * later - *time_lost);
        }
    }

    /// Moves the sample's value, and `g` with it, a `step` of the way to `target − g`. Gives the new value.
    #[inline(always)]
    pub fn approach(&mut self, sample: Sample, target: f64, step: f64) -> f64 {
        let Entry { value, visits, .. } = self.entries[sample.pair()];
        // `g` comes last, so that each update waits for the one before as briefly as possible.
        let error = (target - value) - self.level.gain;
        self.level.gain += (step * self.level.share) * error;
        let value = value + step * error;
        if visits > ENOUGH_VISITS {
            self.store(sample, value);
        } else {
            rarely();
            self.entries[sample.pair()].value = value;
            self.refresh(sample.bin());
        }
        value
    }

    /// Makes an ordinary update, and says whether there have been enough. The faster rules turn large changes of
    /// the table into lasting noise, so they start from one that is roughly right.
    #[inline(always)]
    pub fn warm_up(&mut self, sample: Sample, target: f64) -> bool {
        self.approach(
            sample,
            target,
            Schedule::rescaled(WARM_UP_RATE).at(self.entries[sample.pair()].visits),
        );
        self.level.steps += 1.0;
        self.level.steps as u64 >= WARM_UP * self.level.tried_pairs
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
        let needed = visits_needed(most_visits(entries));
        let start = bin * self.width();
        for (counted, entry) in self.counted[start..].iter_mut().zip(entries) {
            *counted = if entry.visits >= needed { entry.value } else { f64::INFINITY };
        }
        if WIDTH == LONG_ROW {
            self.best[bin] = self.scan(bin);
        }
    }

    /// Sets the value of an action that counts.
    #[inline(always)]
    fn store(&mut self, sample: Sample, value: f64) {
        self.entries[sample.pair()].value = value;
        let old = std::mem::replace(&mut self.counted[sample.bin() * self.width() + sample.action()], value);
        if WIDTH == LONG_ROW {
            let best = lesser(value, self.best[sample.bin()]);
            self.best[sample.bin()] = if old <= best { self.scan(sample.bin()) } else { best };
        }
    }

    #[inline(always)]
    fn scan(&self, bin: usize) -> f64 {
        let (vectors, rest) = self.counted[bin * self.width()..][..self.width()].as_chunks::<4>();
        let lanes = vectors[1..]
            .iter()
            .fold(vectors[0], |least, values| std::array::from_fn(|lane| lesser(least[lane], values[lane])));
        let least = lesser(lesser(lanes[0], lanes[2]), lesser(lanes[1], lanes[3]));
        rest.iter().copied().fold(least, lesser)
    }

    #[inline(always)]
    fn width(&self) -> usize {
        if WIDTH == LONG_ROW { self.actions } else { WIDTH }
    }
}

#[inline(always)]
pub(super) fn most_visits(row: &[Entry]) -> u64 {
    row.iter().map(|entry| entry.visits).max().unwrap_or(0)
}
