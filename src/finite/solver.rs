//! The solvers' settings and entry points.

use std::ops::ControlFlow;

use super::model::FiniteMdp;
use super::operator::Operator;
use super::restricted::Restricted;
use super::solution::Solution;
use super::{distribution, horizon, iteration};
use crate::error::{Error, Result, at_least_one, positive};
use crate::memory;
use crate::objective::Objective;
use crate::progress::{Observer, Progress};

const DEFAULT_TOLERANCE: f64 = 1e-8;
/// The states from which a solve repays moving to the thread pool.
const POOLED_STATES: usize = 1000;
/// The relative error past which rounding is no excuse for missing the default tolerance.
pub(super) const LOOSEST_DEFAULT: f64 = 1e-3;

/// How an infinite horizon is solved. Every method stops by the same proved rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Starts as modified policy iteration, and turns to Krylov steps or a factorisation where they pay.
    #[default]
    Automatic,
    /// Repeats [`FiniteMdp::sweep`].
    ValueIteration,
    /// Follows each sweep over the actions with cheaper sweeps over the greedy policy alone.
    ModifiedPolicyIteration,
    /// Evaluates each greedy policy in full, by a factorisation or by Krylov steps.
    PolicyIteration,
}

/// Solves a [`FiniteMdp`], and evaluates its policies.
///
/// With `(Tv)(s) = minₐ c(s, a) + β·Σₜ p(t | s, a)·v(t)` and `d = Tv − v`, the optimal values lie between
/// `Tv + β/(1 − β)·min d` and `Tv + β/(1 − β)·max d`, and the optimal average cost between `min d` and
/// `max d`. A solver stops when that interval, widened by the worst case of rounding, meets its tolerance.
/// A finite horizon is solved by backward induction.
///
/// # Example: when to replace a machine
/// ```
/// use quantized_mdp::prelude::*;
///
/// let mut rows = FiniteMdp::builder(2);
/// rows.push(0, 0, 0.0, [(0, 0.75), (1, 0.25)])?; // Sound: run it.
/// rows.push(1, 0, 2.0, [(1, 1.0)])?; // Worn: run it,
/// rows.push(1, 1, 5.0, [(0, 1.0)])?; // or replace it.
/// let solution = Solver::new().solve(&rows.build()?, Objective::Average)?;
/// assert_eq!(solution.policy(), [0, 1]);
/// assert!((solution.values()[0] - 1.0).abs() <= solution.error_bound());
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Solver {
    tolerance: Option<f64>,
    pub(super) method: Method,
    pub(super) max_sweeps: Option<usize>,
    pub(super) memory_limit: u64,
    pub(super) observer: Observer,
    best_effort: bool,
}

impl Default for Solver {
    fn default() -> Self {
        let (tolerance, method, max_sweeps, observer, best_effort) = Default::default();
        Self { tolerance, method, max_sweeps, memory_limit: memory::DEFAULT_LIMIT, observer, best_effort }
    }
}

impl Solver {
    /// A solver with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the error allowed, relative to the largest value. Missing it is an error.
    ///
    /// Unset, it is 1e-8, or as near to that as rounding allows, but never over 1e-3. An average cost is
    /// found relative to itself, or, if it is too near zero for that, relative to the largest bias.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.tolerance = Some(tolerance);
        self
    }

    /// Sets the method for an infinite horizon.
    #[must_use]
    pub fn method(mut self, method: Method) -> Self {
        self.method = method;
        self
    }

    /// Sets the most [sweeps](Solution::sweeps) to take. Running out of them is an error.
    ///
    /// Unset, an infinite horizon gets at least 100 000, and more the smaller the model is.
    #[must_use]
    pub fn max_sweeps(mut self, sweeps: usize) -> Self {
        self.max_sweeps = Some(sweeps);
        self
    }

    /// Sets the most bytes that the solver's vectors and factors may take. The default is 8 GiB.
    ///
    /// Beyond that, a solve may copy the part of the model that one policy uses.
    #[must_use]
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// Calls `hook` after each sweep, perhaps on another thread. If it breaks,
    /// the solver returns what it has, with its error bound.
    #[must_use]
    pub fn observer(self, hook: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        self.with_observer(Observer::new(hook))
    }

    pub(crate) fn with_observer(mut self, observer: Observer) -> Self {
        self.observer = observer;
        self
    }

    /// Returns what was reached, with its bound, in place of [`Error::NotConverged`].
    pub(crate) fn best_effort(mut self) -> Self {
        self.best_effort = true;
        self
    }

    /// Finds the optimal values and a policy. A finite horizon has no terminal cost.
    ///
    /// # Errors
    /// - [`Error::InvalidParameter`] for a setting or an objective outside its range.
    /// - [`Error::NotConverged`] if the sweeps run out, or rounding rules out the tolerance.
    /// - [`Error::UnequalAverageCosts`] if the average cost depends on the start, and
    ///   [`Error::Unsupported`] for the average cost of a process that can end.
    /// - [`Error::Overflow`] if the values pass the range of `f64`, and [`Error::TooLarge`] past the memory
    ///   limit.
    /// - [`Error::Stopped`] if the observer stops a finite horizon before it reaches stage 0.
    pub fn solve(&self, mdp: &FiniteMdp, objective: Objective) -> Result<Solution> {
        self.run(mdp.operator(), objective, None)
    }

    /// Solves from a guess at the [relative values](Solution::relative_values), such as those of a similar
    /// model. The guess changes only the time taken, and a finite horizon has no use for it.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve), and if there is not one finite value for each state.
    pub fn solve_from(&self, mdp: &FiniteMdp, objective: Objective, start: &[f64]) -> Result<Solution> {
        mdp.check_values("starting values", "a starting value", start)?;
        self.run(mdp.operator(), objective, objective.stages().is_none().then_some(start))
    }

    /// Solves a finite horizon that charges `costs[s]` for finishing in state `s`.
    ///
    /// ```
    /// # use quantized_mdp::prelude::*;
    /// let mut rows = FiniteMdp::builder(2);
    /// rows.push(0, 0, 0.0, [(0, 1.0)])?; // Put the job off,
    /// rows.push(0, 1, 4.0, [(1, 1.0)])?; // or do it.
    /// rows.push(1, 0, 0.0, [(1, 1.0)])?;
    /// let objective = Objective::FiniteHorizon { stages: 2, discount: 0.5 };
    /// let solution = Solver::new().solve_with_terminal_cost(&rows.build()?, objective, &[100.0, 0.0])?;
    /// assert_eq!(solution.values(), [2.0, 0.0]);
    /// assert_eq!(solution.policy_at(1), Some(&[1, 0][..]));
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`solve`](Self::solve), if there is not one finite cost for each state, and
    /// [`Error::Unsupported`] if the horizon is infinite.
    pub fn solve_with_terminal_cost(
        &self,
        mdp: &FiniteMdp,
        objective: Objective,
        costs: &[f64],
    ) -> Result<Solution> {
        mdp.check_values("terminal costs", "a terminal cost", costs)?;
        objective.stages().ok_or(Error::Unsupported {
            method: "a terminal cost",
            case: "an infinite horizon",
            remedy: "use `Objective::FiniteHorizon`, or call `solve`",
        })?;
        self.run(mdp.operator(), objective, Some(costs))
    }

    /// The cost of always taking action `policy[s]` in state `s`, with a proved bound.
    ///
    /// ```
    /// # use quantized_mdp::prelude::*;
    /// let mut rows = FiniteMdp::builder(1);
    /// rows.push(0, 0, 1.0, [(0, 1.0)])?;
    /// rows.push(0, 1, 3.0, [(0, 1.0)])?;
    /// let cost = Solver::new().evaluate(&rows.build()?, &[1], Objective::Discounted(0.5))?;
    /// assert_eq!(cost.values(), [6.0]);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`solve`](Self::solve), and if the policy does not give each state one of its actions.
    pub fn evaluate(&self, mdp: &FiniteMdp, policy: &[usize], objective: Objective) -> Result<Solution> {
        self.run(&Restricted { model: mdp.operator(), policy: mdp.checked_policy(policy)? }, objective, None)
    }

    /// The discounted occupation measure `(1 − β)·Σₜ βᵗ·P(state at time t = s)` of a policy, from the
    /// distribution `start`.
    ///
    /// It sums to one unless the process can end. The tolerance applies to the sum of the errors.
    ///
    /// ```
    /// # use quantized_mdp::prelude::*;
    /// let mut rows = FiniteMdp::builder(2);
    /// rows.push(0, 0, 0.0, [(1, 1.0)])?;
    /// rows.push(1, 0, 0.0, [(1, 1.0)])?;
    /// let shares = Solver::new().occupation(&rows.build()?, &[0, 0], &[1.0, 0.0], 0.75)?;
    /// assert!((shares[0] - 0.25).abs() < 1e-8);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the policy does not give each state one of its actions, `start` is not a distribution over the
    /// states, or the discount is outside [0, 1). Also [`Error::NotConverged`] and [`Error::TooLarge`] as
    /// for [`solve`](Self::solve), and [`Error::Stopped`] if the observer stops it.
    pub fn occupation(
        &self,
        mdp: &FiniteMdp,
        policy: &[usize],
        start: &[f64],
        discount: f64,
    ) -> Result<Vec<f64>> {
        Objective::Discounted(discount).validated()?;
        in_pool(mdp.operator(), || distribution::occupation(self.validated()?, mdp, policy, start, discount))
    }

    /// The long-run share of time that a policy spends in each state, from the distribution `start`.
    ///
    /// The chain may be periodic or have several closed classes. Where it is cheap to factorise, the result
    /// is exact but for rounding. Otherwise one step of the chain moves it by under 1e-4 of the tolerance,
    /// which is no proof of its distance from the limit.
    ///
    /// ```
    /// # use quantized_mdp::prelude::*;
    /// let mut rows = FiniteMdp::builder(2);
    /// rows.push(0, 0, 0.0, [(1, 1.0)])?;
    /// rows.push(1, 0, 0.0, [(0, 1.0)])?;
    /// let shares = Solver::new().stationary_distribution(&rows.build()?, &[0, 0], &[1.0, 0.0])?;
    /// assert!((shares[0] - 0.5).abs() < 1e-8);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`occupation`](Self::occupation).
    pub fn stationary_distribution(
        &self,
        mdp: &FiniteMdp,
        policy: &[usize],
        start: &[f64],
    ) -> Result<Vec<f64>> {
        in_pool(mdp.operator(), || distribution::occupation(self.validated()?, mdp, policy, start, 1.0))
    }

    /// `values` are the terminal costs of a finite horizon, or the first guess of an infinite one.
    fn run(&self, operator: &dyn Operator, objective: Objective, values: Option<&[f64]>) -> Result<Solution> {
        self.validated()?;
        in_pool(operator, || match objective.other_than_total("the solver")?.stages() {
            Some(stages) => horizon::solve(self, operator, stages, objective.discount(), values),
            None => iteration::solve(self, operator, objective.discount(), values),
        })
    }

    fn validated(&self) -> Result<&Self> {
        positive("the tolerance", self.tolerance.unwrap_or(DEFAULT_TOLERANCE))?;
        at_least_one("the most sweeps", self.max_sweeps.unwrap_or(1))?;
        Ok(self)
    }

    /// The error allowed in a result of size `scale`, which may itself be too large by that error.
    pub(super) fn allowed_error(&self, scale: f64) -> f64 {
        let tolerance = self.tolerance.unwrap_or(DEFAULT_TOLERANCE);
        tolerance / (1.0 + tolerance) * scale
    }

    /// Whether a result short of the tolerance is returned, given that rounding is or is not the cause.
    pub(super) fn accepts_a_miss(&self, out_of_precision: bool, relative_error: f64) -> bool {
        self.best_effort
            || (out_of_precision && self.tolerance.is_none() && relative_error <= LOOSEST_DEFAULT)
    }
}

/// From outside the thread pool, every parallel sweep would put this thread to sleep and wake it again.
fn in_pool<T: Send>(operator: &dyn Operator, work: impl FnOnce() -> T + Send) -> T {
    if operator.state_count() < POOLED_STATES { work() } else { crate::threads::in_pool(work) }
}
