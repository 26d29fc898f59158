//! A finite model given row by row.

use std::fmt;

use super::rows::Rows;
use super::storage::{Sparse, StoredPair};
use crate::error::{Error, Result, at_least_one, in_range, sums_to_one};
use crate::finite::model::FiniteMdp;
use crate::finite::operator::tidy;
use crate::memory;

/// Collects the rows of a [`FiniteMdp`], in any order, in memory proportional to their nonzeros.
///
/// A state has the actions that it is given, which need not be numbered consecutively. A row that is
/// refused leaves the builder as it was. See [`FiniteMdp`] for an example.
#[derive(Clone)]
pub struct FiniteMdpBuilder {
    states: usize,
    rows: Rows,
    pairs: Vec<StoredPair>,
    can_end: bool,
    bandwidth: (usize, usize),
    memory_limit: u64,
    entries: Vec<(u32, f64)>,
}

impl FiniteMdp {
    /// Starts a model with this many states, to be given row by row.
    pub fn builder(states: usize) -> FiniteMdpBuilder {
        let (rows, pairs, can_end, bandwidth, entries) = Default::default();
        FiniteMdpBuilder {
            states,
            rows,
            pairs,
            can_end,
            bandwidth,
            memory_limit: memory::DEFAULT_LIMIT,
            entries,
        }
    }
}

impl FiniteMdpBuilder {
    /// Sets the most bytes that the rows may take. The default is 8 GiB.
    #[must_use]
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// Gives `state` an action, with its cost and its `(successor, probability)` pairs.
    ///
    /// Successors may come in any order, and repeats add up. The sum may miss one by 1e-9 plus the rounding
    /// of its terms; the row is then divided by it.
    ///
    /// # Errors
    /// [`Error::InvalidRow`] if the cost is not finite, a successor does not exist, a probability is
    /// negative or not finite, or the sum is not one. [`Error::IndexOutOfRange`] if the state does not
    /// exist, and [`Error::TooLarge`] past the memory limit or 32-bit indices.
    pub fn push(
        &mut self,
        state: usize,
        action: usize,
        cost: f64,
        successors: impl IntoIterator<Item = (usize, f64)>,
    ) -> Result<()> {
        self.read(state, action, successors)?;
        self.store(state, action, cost, false, f64::EPSILON)
    }

    /// Like [`push`](Self::push), for a row that may sum to less than one.
    ///
    /// The rest is the chance that the process ends, after which nothing is paid.
    ///
    /// ```
    /// use quantized_mdp::prelude::*;
    ///
    /// let mut rows = FiniteMdp::builder(2);
    /// rows.push(0, 0, 0.0, [(1, 1.0)])?;
    /// rows.push_ending(1, 0, -5.0, [])?;
    /// let solution = Solver::new().solve(&rows.build()?, Objective::Discounted(0.8))?;
    /// assert!((solution.values()[0] + 4.0).abs() < 1e-7);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`push`](Self::push), but the sum is refused only if it exceeds one.
    pub fn push_ending(
        &mut self,
        state: usize,
        action: usize,
        cost: f64,
        successors: impl IntoIterator<Item = (usize, f64)>,
    ) -> Result<()> {
        self.read(state, action, successors)?;
        self.store(state, action, cost, true, f64::EPSILON)
    }

    /// Takes back a row of a model that was built before. Dividing it by its sum again would change its last bits.
    #[cfg(feature = "serde")]
    pub(in crate::finite) fn restore(
        &mut self,
        (state, action): (usize, usize),
        cost: f64,
        successors: impl IntoIterator<Item = (usize, f64)>,
        can_end: bool,
    ) -> Result<()> {
        self.can_end = can_end;
        self.read(state, action, successors)?;
        self.store(state, action, cost, can_end, 2.0 * f64::EPSILON)
    }

    /// Finishes the model.
    ///
    /// # Errors
    /// [`Error::DuplicateRow`] if a pair was given twice, [`Error::NoFeasibleAction`] if a state was given
    /// no row, and [`Error::InvalidParameter`] if there are no states.
    pub fn build(mut self) -> Result<FiniteMdp> {
        at_least_one("the number of states", self.states)?;
        let key = |pair: &StoredPair| (pair.state as usize, pair.action as usize);
        self.pairs.sort_unstable_by_key(key);
        if let Some(twins) = self.pairs.windows(2).find(|twins| key(&twins[0]) == key(&twins[1])) {
            let (state, action) = key(&twins[0]);
            return Err(Error::DuplicateRow { state, action });
        }
        let groups = self.pairs.chunk_by(|a, b| a.state == b.state).enumerate();
        let covered = groups.take_while(|(state, group)| group[0].state as usize == *state).count();
        if covered < self.states {
            return Err(Error::no_feasible_action(&covered));
        }
        Ok(FiniteMdp::from_operator(Sparse::new(self.rows, &self.pairs, self.can_end, self.bandwidth)))
    }

    fn read(
        &mut self,
        state: usize,
        action: usize,
        successors: impl IntoIterator<Item = (usize, f64)>,
    ) -> Result<()> {
        in_range("state", state, self.states)?;
        memory::indexable("the list of states", [self.states])?;
        memory::indexable("the list of actions", [action.saturating_add(1)])?;
        let invalid = |what, value, expected| Err(Error::InvalidRow { state, action, what, value, expected });
        self.entries.clear();
        for (successor, probability) in successors {
            if successor >= self.states {
                return invalid("successor", successor as f64, "below the number of states");
            }
            if !(0.0..f64::INFINITY).contains(&probability) {
                return invalid("probability", probability, "finite and at least 0");
            }
            if self.entries.len() == self.entries.capacity() {
                memory::check("one row", &[self.entries.len(), size_of::<(u32, f64)>()], self.memory_limit)?;
            }
            self.entries.push((successor as u32, probability));
        }
        Ok(())
    }

    /// A row whose sum is within `slack` of one is stored as it is.
    fn store(&mut self, state: usize, action: usize, cost: f64, may_end: bool, slack: f64) -> Result<()> {
        let invalid = |what, value, expected| Err(Error::InvalidRow { state, action, what, value, expected });
        if !cost.is_finite() {
            return invalid("cost", cost, "finite; leave out an action that is not allowed");
        }
        let terms = self.entries.len();
        tidy(&mut self.entries);
        let sum = accurate_sum(&self.entries);
        // However small a chance of ending is, it was asked for.
        let ends = may_end && sum < 1.0 - f64::EPSILON;
        if !ends && !sums_to_one(sum, terms) {
            return invalid("sum of the probabilities", sum, if may_end { "at most 1" } else { "1" });
        }
        let bytes =
            self.rows.bytes() + 12 * self.entries.len() + size_of::<StoredPair>() * (self.pairs.len() + 1);
        memory::check("the finite model", &[bytes], self.memory_limit)?;
        if !ends && (sum - 1.0).abs() > slack {
            self.entries.iter_mut().for_each(|entry| entry.1 /= sum);
        }
        if let (Some(first), Some(last)) = (self.entries.first(), self.entries.last()) {
            self.bandwidth.0 = self.bandwidth.0.max(state.saturating_sub(first.0 as usize));
            self.bandwidth.1 = self.bandwidth.1.max((last.0 as usize).saturating_sub(state));
        }
        self.can_end |= ends;
        let row = self.rows.push(&self.entries, self.states);
        self.pairs.push(StoredPair { state: state as u32, action: action as u32, cost, row });
        Ok(())
    }
}

/// The sum of the probabilities, with the rounding error of every addition added back.
fn accurate_sum(entries: &[(u32, f64)]) -> f64 {
    let (mut sum, mut lost) = (0.0, 0.0);
    for &(_, term) in entries {
        let total = sum + term;
        let taken = total - sum;
        lost += (sum - (total - taken)) + (term - taken);
        sum = total;
    }
    if f64::is_finite(sum) { sum + lost } else { sum }
}

impl fmt::Debug for FiniteMdpBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("FiniteMdpBuilder");
        fields.field("states", &self.states).field("rows", &self.pairs.len()).finish_non_exhaustive()
    }
}
