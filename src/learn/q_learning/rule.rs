//! The choice of update rule, and the passage from one rule to another when episodes begin to end.

use super::action_values::{ActionValues, Report};
use super::averaged::Averaged;
use super::episodic::Episodic;
use super::order::OrderCheck;
use super::plain::Plain;
use super::speedy::Speedy;
use super::table_update::LEAST_RATE;
use super::variance_reduced::VarianceReduced;
use crate::error::{Error, Result, finite};
use crate::learn::Coverage;
use crate::learn::step_size::{Schedule, StepSize};
use crate::learn::table_shape::{Sample, no_episode_ended};
use crate::memory;
use crate::objective::Objective;

/// The most that a rule and its table take for one pair and for one bin, while no episode has ended.
const BYTES_PER_PAIR: usize = 64;
const BYTES_PER_BIN: usize = 64;
/// The most for one pair after that, with the table that is being replaced.
const BYTES_PER_PAIR_WITH_ENDINGS: usize = 192;

/// How [`QLearning`](super::QLearning) turns transitions into values. With a step size that decays, all have the same limit.
///
/// All but [`Plain`](Self::Plain) are unaffected by the scale of the costs, and by their offset unless episodes
/// end. They ignore actions with too few visits, and report no value outside what the costs seen allow.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum UpdateRule {
    /// The usual update, reported as an average of each entry's history in which step t has weight t², and
    /// shifted so that its mean error over the data is zero.
    ///
    /// This is the default, with the rescaled linear step at `κ = max(1 − β, 0.02)`; β is 1 for average and
    /// total cost.
    Averaged(StepSize),
    /// The usual update and nothing else. Untried actions take part at their initial value, even infeasible
    /// ones. It does not cover average cost.
    Plain {
        /// The step of each update.
        step_size: StepSize,
        /// The value of every action at the start.
        initial_value: f64,
    },
    /// Speedy Q-learning, in which momentum between rounds keeps old targets up to date. A round ends when every
    /// action tried so far has been seen again, or after 16 steps for each of them. It does not cover average cost.
    ///
    /// It begins with 256 ordinary updates for each action tried. From the first ending of an episode it uses the
    /// default rule, until the values no longer rest on their first guess. Episodes of many hundreds of steps
    /// can put that off for good.
    Speedy,
    /// Variance-reduced Q-learning with step ½, in epochs that double in length. It covers the same objectives as
    /// [`Speedy`](Self::Speedy), and begins in the same way.
    VarianceReduced,
}

impl UpdateRule {
    /// Algorithm 1 of Biçer, Kara and Yüksel exactly, from `Q₀ = 0`. Use it to reproduce the paper: it is far too
    /// slow for a discount near 1.
    pub const ALGORITHM_1: Self = Self::Plain { step_size: StepSize::Harmonic, initial_value: 0.0 };
}

/// The rule at work, with its table.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Rule {
    Plain(Plain),
    Averaged(Averaged),
    /// The default rule after an ending, and the rule for which it only warms the table up.
    Episodic(Episodic, Option<FastRule>),
    Speedy(Speedy),
    VarianceReduced(VarianceReduced),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FastRule {
    Speedy,
    VarianceReduced,
}

impl FastRule {
    pub fn starting_from<S: Copy + Default>(self, table: &ActionValues<S>) -> Rule {
        match self {
            Self::Speedy => Rule::Speedy(Speedy::new(table)),
            Self::VarianceReduced => Rule::VarianceReduced(VarianceReduced::new(table)),
        }
    }
}

/// Evaluates `$body` for whichever rule is at work.
macro_rules! with_rule {
    ($rule:expr, $name:ident => $body:expr) => {
        match $rule {
            Rule::Plain($name) => $body,
            Rule::Averaged($name) => $body,
            Rule::Episodic($name, _) => $body,
            Rule::Speedy($name) => $body,
            Rule::VarianceReduced($name) => $body,
        }
    };
}

/// Everything that learning changes. It knows nothing of states, so it is compiled once.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Learning {
    pub rule: Rule,
    pub order: OrderCheck,
    pub objective: Objective,
    pub memory_limit: u64,
}

impl Learning {
    /// The default rule, with no data.
    pub fn new(bins: usize, actions: usize, objective: Objective, memory_limit: u64) -> Result<Self> {
        if objective.stages().is_some() {
            let remedy = "use `EmpiricalModel`";
            return Err(Error::Unsupported { method: "Q-learning", case: "a finite horizon", remedy });
        }
        memory::check("Q-learning", &[bins, actions * BYTES_PER_PAIR + BYTES_PER_BIN], memory_limit)?;
        let table = ActionValues::new(bins, actions, objective.discount());
        let rule = Rule::Averaged(Averaged { table, schedule: default_schedule(objective) });
        Ok(Self { rule, order: OrderCheck::default(), objective, memory_limit })
    }

    pub fn choose(&mut self, rule: UpdateRule) -> Result<()> {
        let refusal = |case, remedy| Err(Error::Unsupported { method: "this update rule", case, remedy });
        if with_rule!(&self.rule, rule => rule.table.entries.iter().any(|entry| entry.visits > 0)) {
            return refusal("a learner that already has data", "choose the rule first");
        }
        let ([bins, actions], discount) = (self.size(), self.objective.discount());
        let unused = || ActionValues::<()>::new(bins, actions, discount);
        self.rule = match rule {
            UpdateRule::Averaged(step_size) => {
                let schedule = Schedule::new(step_size)?;
                Rule::Averaged(Averaged { table: ActionValues::new(bins, actions, discount), schedule })
            }
            _ if self.objective == Objective::Average => {
                return refusal("average cost", "use `UpdateRule::Averaged`");
            }
            UpdateRule::Plain { step_size, initial_value } => {
                let initial_value = finite("the initial value", initial_value)?;
                Rule::Plain(Plain::new(unused(), Schedule::new(step_size)?, initial_value))
            }
            UpdateRule::Speedy => FastRule::Speedy.starting_from(&unused()),
            UpdateRule::VarianceReduced => FastRule::VarianceReduced.starting_from(&unused()),
        };
        Ok(())
    }

    pub fn learn(&mut self, mut samples: &[Sample]) -> Result<()> {
        loop {
            let learned;
            (learned, samples) = samples.split_at(with_rule!(&mut self.rule, rule => rule.learn(samples)));
            self.order.watch(learned);
            if samples.is_empty() {
                return Ok(());
            }
            self.clear_the_way()?;
        }
    }

    /// Does what the rule stopped for: a revision of the episodic rule's guess, or else the first ending.
    #[cold]
    fn clear_the_way(&mut self) -> Result<()> {
        let Rule::Episodic(rule, successor) = &mut self.rule else {
            return self.admit_endings(Episodic::begin);
        };
        if let (true, Some(successor)) = (rule.revise(), successor)
            && let Ok(Report { values, .. }) = rule.report()
        {
            let learned = rule.table.entries.iter_mut().zip(values).filter(|(_, value)| value.is_finite());
            learned.for_each(|(entry, value)| entry.value = value);
            rule.table.recount();
            self.rule = successor.starting_from(&rule.table);
        }
        Ok(())
    }

    /// Passes a relative table to the episodic rule that `begin` makes of it.
    pub fn admit_endings(&mut self, begin: impl Fn(&Averaged) -> Episodic) -> Result<()> {
        if self.objective == Objective::Average {
            let (case, remedy) =
                ("a process that ends", "use a discount, or let the ending lead to a new start");
            return Err(Error::Unsupported { method: "average-cost Q-learning", case, remedy });
        }
        let ([bins, actions], schedule) = (self.size(), default_schedule(self.objective));
        let per_bin = actions * BYTES_PER_PAIR_WITH_ENDINGS + BYTES_PER_BIN;
        memory::check("Q-learning of episodes that end", &[bins, per_bin], self.memory_limit)?;
        self.rule = match &self.rule {
            Rule::Averaged(rule) => Rule::Episodic(begin(rule), None),
            Rule::Speedy(rule) => {
                Rule::Episodic(begin(&Averaged::resuming(&rule.table, schedule)?), Some(FastRule::Speedy))
            }
            Rule::VarianceReduced(rule) => Rule::Episodic(
                begin(&Averaged::resuming(&rule.table, schedule)?),
                Some(FastRule::VarianceReduced),
            ),
            Rule::Plain(_) | Rule::Episodic(..) => return Ok(()),
        };
        Ok(())
    }

    pub fn report(&self) -> Result<Report> {
        // Only the rules that weight their steps by time can tell which pairs were left behind.
        macro_rules! in_order {
            ($rule:expr) => {{
                let pairs = $rule.table.entries.iter().map(|entry| (entry.visits, entry.statistics.weight));
                self.order.verify($rule.table.totals.steps, pairs).and_then(|()| $rule.report())
            }};
        }
        let report = match &self.rule {
            Rule::Plain(rule) => rule.report(),
            Rule::Averaged(rule) => in_order!(rule),
            Rule::Episodic(rule, _) => in_order!(rule),
            Rule::Speedy(rule) => rule.table.report(),
            Rule::VarianceReduced(rule) => rule.table.report(),
        }?;
        if self.objective == Objective::Total && report.gain.is_some() {
            return Err(no_episode_ended(self.coverage().steps()));
        }
        Ok(report)
    }

    pub fn coverage(&self) -> Coverage {
        with_rule!(&self.rule, rule => rule.table.coverage())
    }

    /// The numbers of bins and of actions.
    fn size(&self) -> [usize; 2] {
        with_rule!(&self.rule, rule => [rule.table.arrivals.len(), rule.table.actions])
    }
}

pub(super) fn default_schedule(objective: Objective) -> Schedule {
    Schedule::rescaled((1.0 - objective.discount()).max(LEAST_RATE))
}
