//! The sufficient statistics of a finite model.

use super::layout::{Sample, Samples};
use super::successors::Successors;
use crate::{Result, memory};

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
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Row {
    pub cost: Mean,
    pub successors: Successors,
}

/// A row for each pair that has been tried.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Counts {
    /// By pair, one more than the position of its row; 0 if it has none. Pages of zeros take no memory.
    row_numbers: Vec<u32>,
    rows: Vec<Row>,
    bytes: usize,
    pub memory_limit: u64,
}

const WHAT: &str = "the empirical model";

impl Counts {
    pub fn new(pairs: usize, memory_limit: u64) -> Result<Self> {
        memory::check(WHAT, &[pairs, size_of::<u32>()], memory_limit)?;
        Ok(Self {
            row_numbers: vec![0; pairs],
            rows: Vec::new(),
            bytes: pairs * size_of::<u32>(),
            memory_limit,
        })
    }

    pub fn row(&self, pair: usize) -> Option<&Row> {
        self.rows.get((self.row_numbers[pair] as usize).wrapping_sub(1))
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn learn(&mut self, samples: Samples<'_>) -> Result<()> {
        for Sample { pair, cost, next, .. } in samples.iter() {
            if let Some(row) = self.rows.get_mut((self.row_numbers[pair] as usize).wrapping_sub(1))
                && next.is_none_or(|next| row.successors.try_add(next as u32, 1))
            {
                row.cost.count += 1;
                row.cost.excess += cost - row.cost.first;
            } else {
                self.record_new(pair, cost, next)?;
            }
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn record_new(&mut self, pair: usize, cost: f64, next: Option<usize>) -> Result<()> {
        let more = self.row(pair).map_or(2 * size_of::<Row>(), |row| row.successors.bytes_to_grow());
        memory::check(WHAT, &[self.bytes + more], self.memory_limit)?;
        self.add(pair, Mean::of(cost), next.map(|next| (next as u32, 1)));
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
                self.add(pair, row.cost, row.successors.iter());
            }
        }
        Ok(())
    }

    fn add(&mut self, pair: usize, cost: Mean, successors: impl IntoIterator<Item = (u32, u32)>) {
        if self.row_numbers[pair] == 0 {
            let row = Row { cost: Mean::default(), successors: Successors::new() };
            self.bytes += size_of::<Row>() + row.successors.bytes();
            self.rows.push(row);
            self.row_numbers[pair] = self.rows.len() as u32;
        }
        let row = &mut self.rows[self.row_numbers[pair] as usize - 1];
        let before = row.successors.bytes();
        row.cost.merge(cost);
        successors.into_iter().for_each(|(bin, count)| row.successors.add(bin, count));
        self.bytes += row.successors.bytes() - before;
    }

    /// How often each of `bins` bins was reached.
    pub fn arrivals(&self, bins: usize) -> Vec<u64> {
        let mut arrivals = vec![0; bins];
        for (bin, count) in self.rows.iter().flat_map(|row| row.successors.iter()) {
            arrivals[bin as usize] += u64::from(count);
        }
        arrivals
    }

    pub fn visits(&self, pair: usize) -> u64 {
        self.row(pair).map_or(0, |row| row.cost.count)
    }
}
