//! The sufficient statistics of a finite model.

use super::successors::Successors;
use super::table_shape::Sample;
use crate::error::Result;
use crate::memory;

/// A mean that is summed from its first term, so that a large common part takes no precision.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Mean {
    pub count: u64,
    first: f64,
    excess: f64,
}

impl Mean {
    pub fn of(first: f64) -> Self {
        Self { count: 1, first, excess: 0.0 }
    }

    pub fn value(self) -> Option<f64> {
        (self.count > 0).then(|| self.first + self.excess / self.count as f64)
    }

    pub fn merge(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
        } else if other.count > 0 {
            self.excess += other.excess + (other.first - self.first) * other.count as f64;
            self.count += other.count;
        }
    }
}

/// What followed one bin and action. The visits that have no successor ended the process.
#[derive(Clone, Debug)]
struct PairCounts {
    cost: Mean,
    successors: Successors,
}

/// The counts of each pair that has been tried.
#[derive(Clone, Debug)]
pub(super) struct Counts {
    bins: usize,
    /// By pair, one more than the position of its row; 0 if it has none. Pages of zeros take no memory.
    row_numbers: Vec<u32>,
    rows: Vec<PairCounts>,
    /// By pair and next bin, the visits not yet carried over to the rows. Only a small model has these.
    recent: Vec<u8>,
    bytes: usize,
    pub memory_limit: u64,
}

const WHAT: &str = "the empirical model";
/// Up to this size, a byte for every possible transition stays in the cache, and is found without a search.
const MOST_RECENT_COUNTS: u64 = 4 << 20;

impl Counts {
    pub fn new(bins: usize, pairs: usize, memory_limit: u64) -> Result<Self> {
        memory::check(WHAT, &[pairs, size_of::<u32>()], memory_limit)?;
        let possible =
            pairs.checked_mul(bins).filter(|&size| size as u64 <= MOST_RECENT_COUNTS.min(memory_limit / 4));
        let recent = vec![0; possible.unwrap_or(0)];
        let bytes = pairs * size_of::<u32>() + recent.len();
        Ok(Self { bins, row_numbers: vec![0; pairs], rows: Vec::new(), recent, bytes, memory_limit })
    }

    pub fn learn(&mut self, mut samples: &[Sample]) -> Result<()> {
        loop {
            let counted =
                count_in_place(samples, &self.row_numbers, &mut self.rows, &mut self.recent, self.bins);
            let Some((&sample, rest)) = samples[counted..].split_first() else { return Ok(()) };
            self.make_room_and_count(sample.pair(), sample.cost, sample.next())?;
            samples = rest;
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room_and_count(&mut self, pair: usize, cost: f64, next: Option<usize>) -> Result<()> {
        let more = self
            .row(pair)
            .map_or(size_of::<PairCounts>() + Successors::FIRST_BYTES, |row| row.successors.bytes_to_grow());
        memory::check(WHAT, &[self.bytes + more], self.memory_limit)?;
        let visits = next.map(|next| {
            let recent = self.recent.chunks_mut(self.bins).nth(pair).map(|counts| &mut counts[next]);
            (next as u32, 1 + u32::from(recent.map_or(0, std::mem::take)))
        });
        self.add(pair, Mean::of(cost), visits);
        Ok(())
    }

    /// Adds counts of the same pairs.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        memory::check(
            WHAT,
            &[self.bytes + other.bytes - size_of_val(&*other.row_numbers)],
            self.memory_limit,
        )?;
        for pair in 0..self.row_numbers.len() {
            if let Some(row) = other.row(pair) {
                self.add(pair, row.cost, other.parts(pair));
            }
        }
        Ok(())
    }

    fn add(&mut self, pair: usize, cost: Mean, successors: impl IntoIterator<Item = (u32, u32)>) {
        if self.row_numbers[pair] == 0 {
            self.bytes += size_of::<PairCounts>() + Successors::FIRST_BYTES;
            self.rows.push(PairCounts { cost: Mean::default(), successors: Successors::new() });
            self.row_numbers[pair] = self.rows.len() as u32;
        }
        let row = &mut self.rows[self.row_numbers[pair] as usize - 1];
        let before = row.successors.bytes();
        row.cost.merge(cost);
        successors.into_iter().for_each(|(bin, count)| row.successors.add(bin, count));
        self.bytes += row.successors.bytes() - before;
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The cost of a pair, whose count is its visits.
    pub fn cost(&self, pair: usize) -> Mean {
        self.row(pair).map_or(Mean::default(), |row| row.cost)
    }

    /// The costs of the pairs that have been tried.
    pub fn costs(&self) -> impl Iterator<Item = Mean> {
        self.rows.iter().map(|row| row.cost)
    }

    /// Each bin that followed a pair, with how often, in increasing order.
    pub fn successors(&self, pair: usize) -> Vec<(usize, u64)> {
        let mut parts: Vec<_> = self.parts(pair).collect();
        parts.sort_unstable();
        let total =
            |same: &[(u32, u32)]| (same[0].0 as usize, same.iter().map(|part| u64::from(part.1)).sum());
        parts.chunk_by(|first, second| first.0 == second.0).map(total).collect()
    }

    /// How often each bin was reached.
    pub fn arrivals(&self) -> Vec<u64> {
        let mut arrivals = vec![0; self.bins];
        let tried = (0..self.row_numbers.len()).filter(|&pair| self.row_numbers[pair] > 0);
        tried
            .flat_map(|pair| self.parts(pair))
            .for_each(|(bin, count)| arrivals[bin as usize] += u64::from(count));
        arrivals
    }

    fn row(&self, pair: usize) -> Option<&PairCounts> {
        self.rows.get((self.row_numbers[pair] as usize).wrapping_sub(1))
    }

    /// The successors of a pair in no order, with some counts in several parts.
    fn parts(&self, pair: usize) -> impl Iterator<Item = (u32, u32)> {
        let recent = self.recent.chunks(self.bins).nth(pair).unwrap_or_default();
        let recent =
            (0..).zip(recent).filter(|(_, count)| **count > 0).map(|(bin, &count)| (bin, u32::from(count)));
        self.row(pair).into_iter().flat_map(|row| row.successors.iter()).chain(recent)
    }
}

/// Equal counts may be stored differently, as after a merge or a load.
impl PartialEq for Counts {
    fn eq(&self, other: &Self) -> bool {
        let shape = |counts: &Self| (counts.bins, counts.row_numbers.len(), counts.memory_limit);
        let agree = |pair| {
            self.cost(pair) == other.cost(pair)
                && (self.row(pair).is_none() || self.successors(pair) == other.successors(pair))
        };
        shape(self) == shape(other) && (0..self.row_numbers.len()).all(agree)
    }
}

/// Counts samples for as long as their counters exist and have room, and says how many that was.
#[inline(never)]
fn count_in_place(
    samples: &[Sample],
    row_numbers: &[u32],
    rows: &mut [PairCounts],
    recent: &mut [u8],
    bins: usize,
) -> usize {
    let locate = |sample: &Sample| (row_numbers[sample.pair()] as usize).wrapping_sub(1);
    let Some(mut position) = samples.first().map(locate) else { return 0 };
    for (counted, sample) in samples.iter().enumerate() {
        // Finding the next row before writing to this one keeps the processor from waiting for its address.
        let upcoming = samples.get(counted + 1).map_or(0, locate);
        let Some(row) = rows.get_mut(std::mem::replace(&mut position, upcoming)) else { return counted };
        let has_room = sample.next().is_none_or(|next| {
            if recent.is_empty() {
                return row.successors.try_add(next as u32, 1);
            }
            let count = &mut recent[sample.pair() * bins + next];
            count.checked_add(1).map(|sum| *count = sum).is_some()
        });
        if !has_room {
            return counted;
        }
        row.cost.count += 1;
        row.cost.excess += sample.cost - row.cost.first;
    }
    samples.len()
}

#[cfg(feature = "serde")]
pub(super) mod record {
    use super::*;
    use crate::error::{in_range, require};
    use crate::record::{finite_list, plausible_steps};

    /// The number of terms, the first, and the sum of the others' excesses over it.
    pub type MeanRecord = (u64, f64, f64);
    /// An action, its cost, and each next bin with its count.
    pub type RowRecord = (usize, MeanRecord, Vec<(usize, u64)>);

    impl Mean {
        pub fn record(self) -> Result<MeanRecord> {
            let record = (self.count, self.first, self.excess);
            Self::from_record(record).map(|_| record)
        }

        pub fn from_record((count, first, excess): MeanRecord) -> Result<Self> {
            finite_list("a sum of costs", 2, &[first, excess])?;
            Ok(Self { count: plausible_steps(count)?, first, excess })
        }
    }

    impl Counts {
        /// For each bin, the actions that were tried there.
        pub fn record(&self) -> Result<Vec<Vec<RowRecord>>> {
            let actions = self.row_numbers.len() / self.bins;
            let of_bin = |bin: usize| {
                let pairs = (bin * actions..).zip(0..actions).filter(|&(pair, _)| self.row(pair).is_some());
                pairs
                    .map(|(pair, action)| Ok((action, self.cost(pair).record()?, self.successors(pair))))
                    .collect()
            };
            (0..self.bins).map(of_bin).collect()
        }

        /// Fills unused counts from a record with one entry for each bin.
        pub fn restore(&mut self, record: Vec<Vec<RowRecord>>) -> Result<()> {
            let (actions, mut steps) = (self.row_numbers.len() / self.bins, 0);
            for (bin, rows) in record.into_iter().enumerate() {
                for (action, cost, successors) in rows {
                    let (pair, cost) =
                        (bin * actions + in_range("action", action, actions)?, Mean::from_record(cost)?);
                    if self.row(pair).is_some() {
                        return Err(crate::error::Error::DuplicateRow { state: bin, action });
                    }
                    steps = plausible_steps(steps + cost.count)?;
                    let moves = successors.iter().fold(0, |moves: u64, next| moves.saturating_add(next.1));
                    let expected = "at least 1, and at least the sum of its successors' counts";
                    require(cost.count >= moves.max(1), "the count of visits", cost.count as f64, expected)?;
                    self.add(pair, cost, None);
                    for (next, count) in successors {
                        self.restore_count(pair, in_range("bin", next, self.bins)?, count);
                    }
                }
            }
            Ok(())
        }

        /// Keeps a count where learning would have, so that a loaded model takes no more memory than it did.
        fn restore_count(&mut self, pair: usize, next: usize, mut count: u64) {
            if let (Some(recent @ 0), Ok(small)) =
                (self.recent.get_mut(pair * self.bins + next), count.try_into())
            {
                (*recent, count) = (small, 0);
            }
            while count > 0 {
                let part = count.try_into().unwrap_or(u32::MAX);
                self.add(pair, Mean::default(), Some((next as u32, part)));
                count -= u64::from(part);
            }
        }
    }
}
