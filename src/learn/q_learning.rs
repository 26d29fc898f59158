//! Quantized Q-learning.

use std::fmt::Debug;

use super::action_values::ActionValues;
use super::editor::{Averaged, Plain};
use super::layout::{Layout, Sample, tabular_learner};
use super::speedy::Speedy;
use super::step_size::Schedule;
use super::variance_reduced::VarianceReduced;
use super::{Coverage, StepSize};
use crate::error::{Error, Result, finite};
use crate::memory;
use crate::objective::Objective;
use crate::policy::QTable;
use crate::quantize::Quantizer;

/// The most that any rule and its table take for one bin and action.
const BYTES_PER_PAIR: usize = 64;
const BYTES_PER_BIN: usize = 64;
/// The least κ of the default step. The level of the table is learned apart, so the step need only outlast the
/// mixing of the chain, not the discount; and a longer one adds noise, which the minimum turns into bias.
const LEAST_RATE: f64 = 0.02;

/// How [`QLearning`] turns transitions into values. With a step size that decays, all have the same limit.
///
/// All but [`Plain`](Self::Plain) are unaffected by the scale and the offset of the costs, and ignore actions
/// with too few visits.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum UpdateRule {
    /// The usual update, reported as an average of each entry's history in which step t has weight t², and
    /// shifted so that its mean error over the data is zero.
    ///
    /// This is the default, with the rescaled linear step at `κ = max(1 − β, 0.02)`; β is 1 for average cost.
    Averaged(StepSize),
    /// The usual update and nothing else. Untried actions take part at their initial value, even infeasible
    /// ones. It needs a discount.
    Plain {
        /// The step of each update.
        step_size: StepSize,
        /// The value of every action at the start.
        initial_value: f64,
    },
    /// Speedy Q-learning, in which momentum between rounds keeps old targets up to date. A round ends when every action tried so far has
    /// been seen again, or after 16 steps for each of them. It needs a discount, and begins with 256 ordinary
    /// updates for each.
    Speedy,
    /// Variance-reduced Q-learning with step ½, in epochs that double in length. It needs a
    /// discount, and begins with 256 ordinary updates for each action tried.
    VarianceReduced,
}

impl UpdateRule {
    /// Algorithm 1 of Biçer, Kara and Yüksel exactly, from `Q₀ = 0`. Use it to reproduce the paper: it is far too
    /// slow for a discount near 1.
    pub const ALGORITHM_1: Self = Self::Plain { step_size: StepSize::Harmonic, initial_value: 0.0 };
}

/// A table with its rule: everything that learning changes.
#[derive(Clone, Debug, PartialEq)]
struct Learning {
    values: ActionValues,
    rule: Rule,
}

#[derive(Clone, Debug, PartialEq)]
enum Rule {
    Averaged(Schedule),
    Plain(Schedule),
    Speedy(Speedy),
    VarianceReduced(VarianceReduced),
}

impl Learning {
    fn learn(&mut self, samples: &[Sample]) -> Result<()> {
        match &mut self.rule {
            // The usual steps get loops of their own, which hold them in registers.
            &mut Rule::Averaged(Schedule::Reciprocal(steps)) => {
                self.values.apply(samples, &mut Averaged(move |n| steps.at(n)))
            }
            &mut Rule::Plain(Schedule::Reciprocal(steps)) => {
                self.values.apply(samples, &mut Plain(move |n| steps.at(n)))
            }
            Rule::Averaged(steps) => self.values.apply(samples, &mut Averaged(|n| steps.at(n))),
            Rule::Plain(steps) => self.values.apply(samples, &mut Plain(|n| steps.at(n))),
            Rule::Speedy(rule) => self.values.apply(samples, rule),
            Rule::VarianceReduced(rule) => self.values.apply(samples, rule),
        }
    }
}

/// Q-learning on the bins of a quantizer, for discounted or average cost.
///
/// Each transition moves `Q(y, u)` a step towards `c + β·min Q(y′, ·)`, where `y` and `y′` are the bins of the
/// two states. Under a fixed exploration rule whose chain is ergodic, this converges to the values of the finite
/// model that weights each bin by the chain's invariant law (Biçer, Kara and Yüksel, Theorem 3.1). A bin that has
/// never been left is valued like the bin that led to it.
///
/// [`EmpiricalModel`](super::EmpiricalModel) has the same limit and gets there sooner. Choose Q-learning when
/// memory must not grow with the data.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.7 * x + u, 0.5)?;
/// let mdp = Problem::new(kernel, |x: f64, _: f64| x * x, [-0.5, 0.5], Objective::Discounted(0.9))?;
/// let mut learner = QLearning::new(UniformQuantizer::new(-2.0, 2.0, 8)?, mdp.actions(), mdp.objective())?;
/// Explorer::new(&mdp, 0.0).run(&mut learner, 20_000)?;
/// assert_eq!(learner.table()?.action(&1.2)?, -0.5);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct QLearning<Q, U> {
    layout: Layout<Q, U>,
    learning: Learning,
}

impl<Q: Quantizer<State: Debug>, U: Clone> QLearning<Q, U> {
    /// A learner with the default [`UpdateRule`] and no data.
    ///
    /// # Errors
    /// If there are no actions, the objective is invalid or a finite horizon, or the table would pass 8 GiB.
    pub fn new(quantizer: Q, actions: &[U], objective: Objective) -> Result<Self> {
        Self::with_memory_limit(quantizer, actions, objective, memory::DEFAULT_LIMIT)
    }

    /// As [`new`](Self::new), with another limit on memory.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn with_memory_limit(quantizer: Q, actions: &[U], objective: Objective, bytes: u64) -> Result<Self> {
        let layout = Layout::new(quantizer, actions, objective)?;
        if objective.stages().is_some() {
            let remedy = "use `EmpiricalModel`";
            return Err(Error::Unsupported { method: "Q-learning", case: "a finite horizon", remedy });
        }
        let bins = layout.quantizer.bin_count();
        memory::check("Q-learning", &[bins, actions.len() * BYTES_PER_PAIR + BYTES_PER_BIN], bytes)?;
        let values = ActionValues::new(bins, actions.len(), objective.discount());
        let rule = Rule::Averaged(Schedule::rescaled((1.0 - objective.discount()).max(LEAST_RATE)));
        Ok(Self { layout, learning: Learning { values, rule } })
    }

    /// Chooses the update rule, before any learning.
    ///
    /// # Errors
    /// If a number in the rule is out of range, the rule does not cover the objective, or learning has begun.
    pub fn with_rule(mut self, rule: UpdateRule) -> Result<Self> {
        let refusal = |case, remedy| Err(Error::Unsupported { method: "this update rule", case, remedy });
        if self.learning.values.steps() > 0 {
            return refusal("a learner that already has data", "choose the rule first");
        }
        let (objective, bins) = (self.layout.objective, self.layout.quantizer.bin_count());
        let mut start = None;
        self.learning.rule = match rule {
            UpdateRule::Averaged(step_size) => Rule::Averaged(Schedule::new(step_size)?),
            _ if objective == Objective::Average => {
                return refusal("average cost", "use `UpdateRule::Averaged`");
            }
            UpdateRule::Plain { step_size, initial_value } => {
                start = Some(finite("the initial value", initial_value)?);
                Rule::Plain(Schedule::new(step_size)?)
            }
            UpdateRule::Speedy => Rule::Speedy(Speedy::new(bins, self.layout.pair_count())),
            UpdateRule::VarianceReduced => Rule::VarianceReduced(VarianceReduced::new(bins)),
        };
        self.learning.values.start_from(start);
        Ok(self)
    }

    /// What has been learned so far. The values are estimates, with no bound on their error.
    ///
    /// # Errors
    /// If a value overflowed.
    pub fn table(&self) -> Result<QTable<Q, U>>
    where
        Q: Clone,
    {
        let Learning { values, rule } = &self.learning;
        let (action_values, gain) = values.report(matches!(rule, Rule::Averaged(_)))?;
        self.layout.table(action_values, gain)
    }

    /// The visits so far, and the gaps in them.
    pub fn coverage(&self) -> Coverage {
        self.learning.values.coverage()
    }
}

tabular_learner!(QLearning.learning {});

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::learn::{action_values, speedy, variance_reduced};
    use crate::record::recorded;

    #[derive(Serialize, Deserialize)]
    struct Record<Q, A> {
        quantizer: Q,
        actions: A,
        objective: Objective,
        rule: RuleRecord,
        table: action_values::record::Record,
    }

    #[derive(Serialize, Deserialize)]
    enum RuleRecord {
        Averaged(Schedule),
        Plain(Schedule),
        Speedy(speedy::record::Record),
        VarianceReduced(variance_reduced::record::Record),
    }

    impl<Q: Quantizer<State: Debug>, U: Clone> QLearning<Q, U> {
        fn from_record(
            Record { quantizer, actions, objective, rule, table }: Record<Q, Vec<U>>,
        ) -> Result<Self> {
            // Once the record is known to be as large as the table, the table needs no limit of its own.
            let bins = quantizer.bin_count();
            table.check(bins, actions.len())?;
            let fresh = Self::with_memory_limit(quantizer, &actions, objective, u64::MAX)?;
            let pairs = fresh.layout.pair_count();
            let (mut learner, rule) = match rule {
                RuleRecord::Averaged(steps) => (fresh, Rule::Averaged(steps)),
                RuleRecord::Plain(steps) => (fresh.with_rule(UpdateRule::ALGORITHM_1)?, Rule::Plain(steps)),
                RuleRecord::Speedy(rounds) => (
                    fresh.with_rule(UpdateRule::Speedy)?,
                    Rule::Speedy(Speedy::from_record(rounds, bins, pairs)?),
                ),
                RuleRecord::VarianceReduced(epochs) => (
                    fresh.with_rule(UpdateRule::VarianceReduced)?,
                    Rule::VarianceReduced(VarianceReduced::from_record(epochs, bins)?),
                ),
            };
            learner.learning.rule = rule;
            learner.learning.values.restore(table);
            Ok(learner)
        }
    }

    recorded! {
        "QLearning": QLearning<Q, U>,
        save [Q: Serialize, U: Serialize] |Self { layout, learning }| Record {
            quantizer: &layout.quantizer,
            actions: &layout.actions,
            objective: layout.objective,
            rule: match &learning.rule {
                Rule::Averaged(steps) => RuleRecord::Averaged(steps.clone()),
                Rule::Plain(steps) => RuleRecord::Plain(steps.clone()),
                Rule::Speedy(rounds) => RuleRecord::Speedy(rounds.record()),
                Rule::VarianceReduced(epochs) => RuleRecord::VarianceReduced(epochs.record()),
            },
            table: learning.values.record()?,
        },
        load [Q: Quantizer<State: Debug> + Deserialize<'de>, U: Clone + Deserialize<'de>]
        |record: Record<Q, Vec<U>>| Self::from_record(record),
    }
}
