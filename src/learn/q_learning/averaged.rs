//! The default rule while no episode has ended: relative Q-learning with Polyak–Ruppert averaging.

use super::action_values::{ActionValues, Entry, Report};
use super::table_update::{TableUpdate, Update};
use crate::error::Result;
use crate::learn::step_size::Schedule;
use crate::learn::table_shape::Sample;
use crate::vector::least;

/// The values that a pair has had, with weight t² for the one that step t gave it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct History {
    pub sum: f64,
    pub weight: f64,
}

/// The mean of t² over the steps so far.
pub(super) fn mean_weight(steps: f64) -> f64 {
    steps * steps / 3.0
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Averaged {
    pub table: ActionValues<History>,
    pub schedule: Schedule,
}

impl Averaged {
    /// Takes over the table of a rule that keeps no history, as if its values had been right all along.
    pub fn resuming<S: Copy + Default>(table: &ActionValues<S>, schedule: Schedule) -> Result<Self> {
        let steps = table.entries.iter().map(|entry| entry.visits).sum::<u64>() as f64;
        let mut table = table.with_statistics(|entry| {
            let weight = entry.visits as f64 * mean_weight(steps);
            History { sum: weight * entry.value, weight }
        });
        table.arrivals.iter_mut().for_each(|count| *count *= mean_weight(steps));
        table.totals.ending_weight *= mean_weight(steps);
        (table.totals.steps, table.totals.cost) = (steps, 0.0);
        let mut rule = Self { table, schedule };
        if steps > 0.0 {
            let residual = rule.mean_residual(&rule.table.estimates(|entry| entry.value)?);
            rule.table.totals.cost = -residual * steps * mean_weight(steps);
        }
        Ok(rule)
    }

    pub fn learn(&mut self, samples: &[Sample]) -> usize {
        match self.schedule {
            // The usual steps get a loop of their own, which holds them in registers.
            Schedule::Reciprocal(steps) => {
                self.table.apply(samples, &mut AveragedUpdate(move |n| steps.at(n)))
            }
            ref steps => self.table.apply(samples, &mut AveragedUpdate(|n| steps.at(n))),
        }
    }

    pub fn report(&self) -> Result<Report> {
        let averages = self.table.estimates(|entry| entry.statistics.sum / entry.statistics.weight)?;
        let residual = self.mean_residual(&averages);
        self.table.report_of(averages, residual)
    }

    /// The mean of `target − value` over every transition seen, had the table been the averages all along.
    fn mean_residual(&self, averages: &[f64]) -> f64 {
        let table = &self.table;
        let total: f64 = table.entries.iter().map(|entry| entry.statistics.weight).sum();
        let [fall] =
            mean_fall(table, averages, total, |entry| [entry.statistics.sum], |pair| [averages[pair]]);
        table.totals.cost / total - table.gain.excess - fall
    }
}

/// For each of N quantities f that are kept by pair, the mean of `f(y, u) − β·f(y′, u′)` over every transition seen,
/// where u′ has the least of `values` in the next bin. `sums` are an entry's weighted sums of them, `averages` gives
/// them for a pair, and `total` is the weight of all steps.
///
/// The transitions are weighted as in the averages. Their noise then cancels, and only the bias is left; under other
/// weights the noise of actions that no good policy takes would be multiplied by `1/(1 − β)`.
pub(super) fn mean_fall<S, const N: usize>(
    table: &ActionValues<S>,
    values: &[f64],
    total: f64,
    sums: impl Fn(&Entry<S>) -> [f64; N],
    averages: impl Fn(usize) -> [f64; N],
) -> [f64; N] {
    let (mut before, mut after) = ([0.0; N], [0.0; N]);
    for entry in &table.entries {
        before.iter_mut().zip(sums(entry)).for_each(|(mean, sum)| *mean += sum / total);
    }
    for (bin, (row, weight)) in values.chunks_exact(table.actions).zip(&table.arrivals).enumerate() {
        let next =
            least(row.iter().copied()).map_or(before, |(action, _)| averages(bin * row.len() + action));
        after.iter_mut().zip(next).for_each(|(mean, next)| *mean += weight / total * next);
    }
    std::array::from_fn(|index| before[index] - table.discount * after[index])
}

/// The update with the step that this function gives for a count.
struct AveragedUpdate<F>(F);

impl<F: Fn(u64) -> f64> Update<History> for AveragedUpdate<F> {
    #[inline(always)]
    fn accepts<const WIDTH: usize>(&self, _: &TableUpdate<'_, History, WIDTH>, sample: Sample) -> bool {
        sample.next().is_some()
    }

    #[inline(always)]
    fn update<const WIDTH: usize>(&mut self, table: &mut TableUpdate<'_, History, WIDTH>, sample: Sample) {
        let weight = table.weigh();
        let target = table.count(sample, weight, 0.0);
        table.totals.cost += weight * (sample.cost - table.gain.origin);
        let value = table.approach(sample, target, self.0(table.entries[sample.pair()].visits));
        let history = &mut table.entries[sample.pair()].statistics;
        (history.sum, history.weight) = (history.sum + weight * value, history.weight + weight);
    }
}
