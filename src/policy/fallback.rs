//! Policies that answer where a table has no data.

use std::collections::VecDeque;

use super::{Policy, QTable, Situation};
use crate::error::{Error, Result, require};
use crate::quantize::{Axis, Quantizer};

/// A policy that asks a second one wherever the first has no data.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let bins = UniformQuantizer::new(0.0, 2.0, 2)?;
/// let mut learner = QLearning::new(bins, &[-1.0, 1.0], Objective::Discounted(0.5))?;
/// learner.observe(&Transition { state: 0.5, action: 1, cost: 1.0, next: Some(0.5) })?;
/// let policy = Fallback::new(learner.table()?, |_: f64| -1.0);
/// assert_eq!((policy.action(&0.5)?, policy.action(&1.5)?), (1.0, -1.0));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Fallback<P, F> {
    policy: P,
    fallback: F,
}

impl<P, F> Fallback<P, F> {
    /// Asks `fallback` where `policy` answers [`Error::NoData`]. Other errors pass through.
    pub fn new(policy: P, fallback: F) -> Self {
        Self { policy, fallback }
    }
}

impl<X, P: Policy<X>, F: Policy<X, Action = P::Action>> Policy<X> for Fallback<P, F> {
    type Action = P::Action;

    fn action(&self, x: &X) -> Result<P::Action> {
        match self.policy.action(x) {
            Err(Error::NoData { .. }) => self.fallback.action(x),
            answer => answer,
        }
    }

    #[inline]
    fn decide(&self, x: &X, situation: &mut Situation<'_, P::Action>) -> Result<P::Action> {
        match self.policy.decide(x, situation) {
            Err(Error::NoData { .. }) => self.fallback.decide(x, situation),
            answer => answer,
        }
    }
}

/// A table that answers for a bin without data as for the nearest bin with data.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let bins = UniformQuantizer::new(0.0, 5.0, 5)?;
/// let mut learner = QLearning::new(bins, &["left", "right"], Objective::Discounted(0.5))?;
/// learner.observe_path(&[0.5, 3.5, 0.5], &[1, 0], &[1.0, 1.0])?;
/// let policy = NearestBin::new(learner.table()?)?;
/// assert_eq!((policy.action(&1.5)?, policy.action(&2.5)?), ("right", "left"));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct NearestBin<Q, U> {
    table: QTable<Q, U>,
    /// The bin that answers for each; `None` for an overflow bin without data, where that depends on the state.
    nearest: Vec<Option<u32>>,
}

impl<Q: Quantizer, U: Clone> NearestBin<Q, U> {
    /// Measures distance in steps from cell to cell of the table's grid, so that the units of the axes do not
    /// matter. An overflow bin without data is answered from the cell nearest to the state.
    ///
    /// # Errors
    /// If the quantizer is no grid, or none of its cells has data.
    pub fn new(table: QTable<Q, U>) -> Result<Self> {
        let grid = table.quantizer().grid().ok_or(Error::Unsupported {
            method: "`NearestBin::new`",
            case: "a quantizer that is no grid",
            remedy: "give a distance to `NearestBin::by_distance`",
        })?;
        let mut nearest = bins_with_data(&table)?;
        let cells = table.quantizer().overflow_bin().unwrap_or(nearest.len());
        let mut frontier: VecDeque<usize> = (0..cells).filter(|&bin| nearest[bin].is_some()).collect();
        if frontier.is_empty() {
            return Err(NO_BINS_WITH_DATA);
        }
        let shape = grid.shape();
        while let Some(bin) = frontier.pop_front() {
            for (index, axis) in grid.axes().iter().enumerate().rev() {
                let (cell, stride) = (shape.index(bin, index), shape.strides()[index]);
                for neighbour in neighbours(axis, cell).map(|other| bin - cell * stride + other * stride) {
                    if nearest[neighbour].is_none() {
                        nearest[neighbour] = nearest[bin];
                        frontier.push_back(neighbour);
                    }
                }
            }
        }
        Ok(Self { table, nearest })
    }

    /// Measures by `distance` between representatives, for any quantizer. It compares every bin without data
    /// with every bin that has some.
    ///
    /// # Errors
    /// If no bin has data, or a distance is NaN or negative.
    pub fn by_distance(table: QTable<Q, U>, distance: impl Fn(&Q::State, &Q::State) -> f64) -> Result<Self> {
        let mut nearest = bins_with_data(&table)?;
        let representative = |bin: u32| (bin, table.quantizer().representative(bin as usize));
        let sources: Vec<_> = nearest.iter().flatten().copied().map(representative).collect();
        for (bin, slot) in nearest.iter_mut().enumerate().filter(|(_, slot)| slot.is_none()) {
            let (x, mut least) = (table.quantizer().representative(bin), f64::INFINITY);
            for (source, y) in &sources {
                let length = distance(&x, y);
                require(length >= 0.0, "a distance", length, "at least 0")?;
                if slot.is_none() || length < least {
                    (*slot, least) = (Some(*source), length);
                }
            }
            slot.ok_or(NO_BINS_WITH_DATA)?;
        }
        Ok(Self { table, nearest })
    }

    /// The table itself.
    pub fn table(&self) -> &QTable<Q, U> {
        &self.table
    }

    #[inline]
    fn answering_bin(&self, x: &Q::State) -> Result<usize> {
        let bin = self.table.bin(x)?;
        let cell_nearest_to_x = || self.nearest[self.table.quantizer().grid()?.nearest_cell(x)];
        Ok(self.nearest[bin].or_else(cell_nearest_to_x).ok_or(Error::NoData { bin })? as usize)
    }
}

const NO_BINS_WITH_DATA: Error = Error::Empty { what: "bins with data" };

/// Each bin's own index if it has data.
fn bins_with_data<Q: Quantizer, U: Clone>(table: &QTable<Q, U>) -> Result<Vec<Option<u32>>> {
    let own_index =
        |bin| Ok(table.action_values(bin)?.iter().any(|value| value.is_finite()).then_some(bin as u32));
    (0..table.quantizer().bin_count()).map(own_index).collect()
}

fn neighbours(axis: &Axis, cell: usize) -> impl Iterator<Item = usize> {
    let last = axis.cell_count() - 1;
    let below = cell.checked_sub(1).or(axis.is_periodic().then_some(last));
    let above = (cell < last).then_some(cell + 1).or(axis.is_periodic().then_some(0));
    below.into_iter().chain(above)
}

impl<Q: Quantizer, U: Clone + Sync> Policy<Q::State> for NearestBin<Q, U> {
    type Action = U;

    fn action(&self, x: &Q::State) -> Result<U> {
        self.table.action_in(0, self.answering_bin(x)?, |_| true)
    }

    #[inline]
    fn decide(&self, x: &Q::State, situation: &mut Situation<'_, U>) -> Result<U> {
        self.table.action_in(situation.stage, self.answering_bin(x)?, situation.is_feasible)
    }
}

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::{in_range, same_length};
    use crate::record::recorded;

    #[derive(Serialize, Deserialize)]
    struct Record<T, N> {
        table: T,
        nearest: N,
    }

    recorded! {
        "NearestBin": NearestBin<Q, U>,
        save [Q: Serialize, U: Serialize] |policy| Record { table: &policy.table, nearest: &policy.nearest },
        load [Q: Quantizer + Deserialize<'de>, U: Clone + Deserialize<'de>]
        |record: Record<QTable<Q, U>, Vec<Option<u32>>>| {
            let Record { table, nearest } = record;
            let (bins, with_data) = (table.quantizer(), bins_with_data(&table)?);
            same_length("nearest bins", bins.bin_count(), nearest.len())?;
            for (bin, (&answer, own)) in nearest.iter().zip(&with_data).enumerate() {
                let is_sound = match answer {
                    Some(other) => {
                        let has_data = with_data[in_range("bin", other as usize, nearest.len())?].is_some();
                        has_data && own.is_none_or(|own| own == other)
                    }
                    None => own.is_none() && bins.overflow_bin() == Some(bin) && bins.grid().is_some(),
                };
                if !is_sound {
                    return Err(Error::NoData { bin });
                }
            }
            Ok(Self { table, nearest })
        },
    }
}
