//! Learning the finite model itself.

use std::fmt::Debug;

use super::Coverage;
use super::completion::Completion;
use super::counts::{Counts, Mean};
use super::table_shape::{TableShape, tabular_learner};
use crate::error::{Error, Result, finite};
use crate::finite::{FiniteMdp, Solver};
use crate::memory;
use crate::objective::Objective;
use crate::policy::QTable;
use crate::quantize::Quantizer;

/// The recommended learner: it counts transitions between bins, averages their costs, and solves that model.
///
/// It has the limit of [`QLearning`](super::QLearning), but no step size, and a smaller error from the same data.
/// It covers every objective. It takes four bytes for each bin and action, at most 4 MiB of counters, and beyond
/// that, memory in proportion to the distinct transitions seen.
///
/// Thin data does not decide:
/// - An action counts in a bin once it has ten visits, or as many as any other action there.
/// - A bin that was reached but never left costs the largest mean cost seen, and moves to the observed
///   distribution of next bins.
/// - For average cost, each action in a bin where none has ten visits gets one more visit of that kind. For total
///   cost only those actions do from which the process could otherwise go on for ever.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let bins = UniformQuantizer::new(0.0, 2.0, 2)?;
/// let mut model = EmpiricalModel::new(bins, &["wait", "sell"], Objective::Discounted(0.5))?;
/// model.observe(&Transition { state: 0.5, action: 0, cost: 1.0, next: Some(1.5) })?;
/// model.observe(&Transition { state: 1.5, action: 1, cost: -8.0, next: None })?;
/// let table = model.table()?;
/// assert_eq!(table.action(&1.2)?, "sell");
/// assert!((table.value(&0.2)? + 3.0).abs() < 1e-6);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct EmpiricalModel<Q, U> {
    shape: TableShape<Q, U>,
    counts: Counts,
    /// By bin under a finite horizon; otherwise empty.
    terminal_costs: Vec<Mean>,
}

impl<Q: Quantizer<State: Debug>, U: Clone> EmpiricalModel<Q, U> {
    /// A model with no data, which may grow to 8 GiB.
    ///
    /// # Errors
    /// If there are no actions, the objective is invalid, or there are too many bins and actions.
    pub fn new(quantizer: Q, actions: &[U], objective: Objective) -> Result<Self> {
        Self::with_memory_limit(quantizer, actions, objective, memory::DEFAULT_LIMIT)
    }

    /// As [`new`](Self::new), with another limit on the memory of the counts, and of each thing made from them.
    /// A transition that would pass it is refused.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn with_memory_limit(quantizer: Q, actions: &[U], objective: Objective, bytes: u64) -> Result<Self> {
        let shape = TableShape::new(quantizer, actions, objective)?;
        // The table is the point of learning, so one that cannot be made is refused before the work.
        let (layers, bins) = (objective.stages().unwrap_or(1), shape.quantizer.bin_count());
        memory::check("the learned table", &[layers, bins, actions.len() + 3, size_of::<f64>()], bytes)?;
        let terminal_costs = vec![Mean::default(); objective.stages().map_or(0, |_| bins)];
        Ok(Self { counts: Counts::new(bins, shape.pair_count(), bytes)?, shape, terminal_costs })
    }

    /// Adds the data of another model, as from another thread or machine. The counts are then exactly those of
    /// learning from both, and the costs the same up to rounding.
    ///
    /// # Errors
    /// If the quantizers, the actions or the objectives differ, or the two together pass the memory limit.
    pub fn merge(&mut self, other: &Self) -> Result<()>
    where
        Q: PartialEq + Debug,
        U: PartialEq + Debug,
    {
        if self.shape != other.shape {
            let [first, second] = [self, other].map(|model| format!("{:?}", model.shape));
            return Err(Error::Mismatch {
                what: "the bins, actions or objectives of the two models",
                first,
                second,
            });
        }
        self.counts.merge(&other.counts)?;
        self.terminal_costs
            .iter_mut()
            .zip(&other.terminal_costs)
            .for_each(|(ours, &theirs)| ours.merge(theirs));
        Ok(())
    }

    /// The learned model, whose states are the bins. It has the actions that count; a bin without data has only
    /// action 0, with a guessed row.
    ///
    /// # Errors
    /// If there is no data, a sum of costs overflowed, or the model would pass the memory limit.
    pub fn finite_mdp(&self) -> Result<FiniteMdp> {
        self.completion()?.finite_mdp(0.0)
    }

    /// Solves the model learned so far. The values are estimates, with no bound on their error.
    ///
    /// # Errors
    /// As for [`table_with`](Self::table_with).
    pub fn table(&self) -> Result<QTable<Q, U>>
    where
        Q: Clone,
    {
        self.table_with(&Solver::new().memory_limit(self.counts.memory_limit))
    }

    /// As [`table`](Self::table), with a solver of your own settings.
    ///
    /// # Errors
    /// If a value overflows, the model passes the memory limit, or the solver fails. For average cost it fails
    /// if the process can end, or if the data holds closed classes of bins with different costs.
    /// For total cost it is an error if no episode has ended. [`Error::Stopped`] if the solver's observer stops it,
    /// since a table cannot say that it is unfinished.
    pub fn table_with(&self, solver: &Solver) -> Result<QTable<Q, U>>
    where
        Q: Clone,
    {
        let (values, gain) = self.completion()?.solve(solver, &self.terminal_costs)?;
        self.shape.table(values, gain)
    }

    /// The visits so far, and the gaps in them.
    pub fn coverage(&self) -> Coverage {
        let visits = (0..self.shape.pair_count()).map(|pair| self.counts.cost(pair).count).collect();
        let arrivals = self.counts.arrivals();
        Coverage::new(visits, arrivals.iter().map(|&count| count > 0).collect())
    }

    fn completion(&self) -> Result<Completion<'_>> {
        let TableShape { quantizer, actions, objective } = &self.shape;
        Completion::new(&self.counts, quantizer.bin_count(), actions.len(), *objective)
    }
}

tabular_learner!(EmpiricalModel.counts {
    fn observe_terminal_cost(&mut self, state: &Q::State, cost: f64) -> Result<()> {
        let (bin, cost) = (self.shape.bin(state)?, finite("a terminal cost", cost)?);
        if let Some(mean) = self.terminal_costs.get_mut(bin) {
            mean.merge(Mean::of(cost));
        }
        Ok(())
    }
});

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::same_length;
    use crate::learn::counts::record::{MeanRecord, RowRecord};
    use crate::record::recorded;

    #[derive(Serialize, Deserialize)]
    struct Record<Q, A> {
        quantizer: Q,
        actions: A,
        objective: Objective,
        memory_limit: u64,
        bins: Vec<Vec<RowRecord>>,
        terminal_costs: Vec<MeanRecord>,
    }

    recorded! {
        "EmpiricalModel": EmpiricalModel<Q, U>,
        save [Q: Serialize, U: Serialize] |Self { shape, counts, terminal_costs }| Record {
            quantizer: &shape.quantizer,
            actions: &shape.actions,
            objective: shape.objective,
            memory_limit: counts.memory_limit,
            bins: counts.record()?,
            terminal_costs: terminal_costs.iter().map(|cost| cost.record()).collect::<Result<_>>()?,
        },
        load [Q: Quantizer<State: Debug> + Deserialize<'de>, U: Clone + Deserialize<'de>]
        |record: Record<Q, Vec<U>>| {
            let Record { quantizer, actions, objective, memory_limit, bins, terminal_costs } = record;
            same_length("bins", quantizer.bin_count(), bins.len())?;
            let mut model = Self::with_memory_limit(quantizer, &actions, objective, memory_limit)?;
            same_length("terminal costs", model.terminal_costs.len(), terminal_costs.len())?;
            model.terminal_costs = terminal_costs.into_iter().map(Mean::from_record).collect::<Result<_>>()?;
            model.counts.restore(bins).map(|()| model)
        },
    }
}
