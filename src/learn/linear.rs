//! Q-learning with linear features, plain and coupled.

#[cfg(feature = "serde")]
mod record;

use std::fmt::{self, Debug};
use std::sync::Arc;

use super::learner::check_step;
use super::step_size::Schedule;
use super::{Learner, StepSize, Transition};
use crate::error::{Error, Result, at_least_one, finite, nonempty, same_length};
use crate::memory;
use crate::objective::Objective;
use crate::policy::{Policy, Situation};

/// Values this many times larger than any policy could cost are taken to have diverged.
const RUNAWAY: f64 = 100.0;

type Condition<X, U> = Arc<dyn Fn(&X, &U) -> bool + Send + Sync>;

/// The user's closures, and the actions that they are evaluated for.
#[derive(Clone)]
struct Basis<X, U, F> {
    features: F,
    actions: Vec<U>,
    feasible: Option<Condition<X, U>>,
}

/// The weights and step sizes of a [`LinearQLearning`]: everything but its closures and actions. Another learner
/// with the same ones can [`resume`](LinearQLearning::resume) from it.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearState {
    fast: Vec<f64>,
    /// The weights of the coupled rule's targets; empty for the plain rule.
    slow: Vec<f64>,
    discount: f64,
    schedule: Schedule,
    slow_schedule: Option<Schedule>,
    steps: u64,
    /// The largest `|c|` so far.
    largest_cost: f64,
    /// The largest `‖φ‖²` so far.
    largest_square: f64,
    initial_norm: f64,
}

/// Q-learning with `Q(x, u) = θᵀφ(x, u)`, for discounted cost. **It can diverge**, which is an error.
///
/// Each transition does `θ += αₜ·φ(x, u)·(c + β·min θᵀφ(x′, ·) − θᵀφ(x, u))`: equation (20) of Bayraktar and
/// Kara, with a minimum where they print a maximum. The step `αₜ` is `t^(−0.6)` by default, divided by the
/// largest `‖φ‖²` so far, so that the scale of the features does not matter. The learner is itself the greedy
/// [`Policy`].
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// // Every step costs x and leads to 0, so Q(x, u) = x.
/// let features = |x: f64, _: (), out: &mut [f64]| out[0] = x;
/// let mut learner = LinearQLearning::new(1, features, &[()], Objective::Discounted(0.9))?;
/// learner.observe(&Transition { state: 2.0, action: 0, cost: 2.0, next: Some(0.0) })?;
/// assert_eq!(learner.value(&3.0)?, 3.0);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone)]
pub struct LinearQLearning<X, U, F> {
    basis: Basis<X, U, F>,
    weights: LinearState,
    /// Room for the features of a transition, so that no step allocates.
    scratch: Vec<f64>,
}

impl<X: Clone + Debug, U: Clone + Debug, F: Fn(X, U, &mut [f64])> LinearQLearning<X, U, F> {
    /// A learner from `θ = 0`. `features(x, u, out)` writes `φ(x, u)` into `dimension` zeros.
    ///
    /// # Errors
    /// If there are no actions or features, or too many features, or the objective is not a valid discount.
    pub fn new(dimension: usize, features: F, actions: &[U], objective: Objective) -> Result<Self> {
        nonempty("actions", actions)?;
        at_least_one("the number of features", dimension)?;
        memory::check("the weights", &[dimension, 3, size_of::<f64>()], memory::DEFAULT_LIMIT)?;
        let Objective::Discounted(discount) = objective.validated()? else {
            return Err(Error::Unsupported {
                method: "Q-learning with features",
                case: "an objective other than discounted cost",
                remedy: "use `EmpiricalModel`",
            });
        };
        let weights = LinearState {
            fast: vec![0.0; dimension],
            slow: Vec::new(),
            discount,
            schedule: Schedule::polynomial(0.6),
            slow_schedule: None,
            steps: 0,
            largest_cost: 0.0,
            largest_square: 0.0,
            initial_norm: 0.0,
        };
        let basis = Basis { features, actions: actions.to_vec(), feasible: None };
        Ok(Self { basis, weights, scratch: vec![0.0; dimension] })
    }

    /// Chooses the step size, which counts all transitions together.
    ///
    /// # Errors
    /// If its number is out of range.
    pub fn with_step_size(mut self, step_size: StepSize) -> Result<Self> {
        self.weights.schedule = Schedule::new(step_size)?;
        Ok(self)
    }

    /// Starts from these weights.
    ///
    /// # Errors
    /// If there is not one finite weight per feature.
    pub fn with_weights(mut self, weights: &[f64]) -> Result<Self> {
        same_length("weights", self.weights.fast.len(), weights.len())?;
        self.weights.initial_norm = finite("the norm of the weights", dot(weights, weights).sqrt())?;
        self.weights.fast.copy_from_slice(weights);
        Ok(self)
    }

    /// Leaves `u` out of the minimum at `x` unless `condition(x, u)` holds. Features give every action a value,
    /// tried or not, so a model with infeasible actions needs this.
    #[must_use]
    pub fn feasible(mut self, condition: impl Fn(X, U) -> bool + Send + Sync + 'static) -> Self {
        self.basis.feasible = Some(Arc::new(move |x, u| condition(x.clone(), u.clone())));
        self
    }

    /// The weights θ.
    pub fn weights(&self) -> &[f64] {
        &self.weights.fast
    }

    /// All that another learner needs in order to carry on.
    pub fn state(&self) -> &LinearState {
        &self.weights
    }

    /// Carries on from another learner's [`state`](Self::state), with its step sizes.
    ///
    /// # Errors
    /// If the number of features or the discount differs, or only one of the two learners is coupled.
    pub fn resume(mut self, state: LinearState) -> Result<Self> {
        let describe = |state: &LinearState| {
            let rule = if state.slow.is_empty() { "plain" } else { "coupled" };
            format!("{} {rule} weights at discount {:?}", state.fast.len(), state.discount)
        };
        let (first, second) = (describe(&self.weights), describe(&state));
        if first != second {
            return Err(Error::Mismatch { what: "the learner and the state to resume from", first, second });
        }
        self.weights = state;
        Ok(self)
    }

    /// The least action value at `x`: an estimate, with no bound on its error.
    ///
    /// # Errors
    /// If a feature is not finite, or no action is feasible.
    pub fn value(&self, x: &X) -> Result<f64> {
        Ok(self.greedy(x, &|_| true)?.1)
    }

    fn greedy(&self, x: &X, is_feasible: &dyn Fn(&U) -> bool) -> Result<(&U, f64)> {
        self.basis.greedy(x, self.weights(), &mut vec![0.0; self.scratch.len()], is_feasible)
    }
}

impl<X: Clone + Debug, U: Clone + Debug, F: Fn(X, U, &mut [f64])> Basis<X, U, F> {
    /// Writes `φ(x, u)` to `out`, and gives its product with `weights`.
    #[inline(always)]
    fn evaluate(&self, x: &X, u: &U, weights: &[f64], out: &mut [f64]) -> Result<f64> {
        out.fill(0.0);
        (self.features)(x.clone(), u.clone(), out);
        let value = dot(weights, out);
        if value.is_finite() {
            Ok(value)
        } else {
            Err(Error::not_finite("weighted sum of features", value, x, u))
        }
    }

    #[inline(always)]
    fn greedy(
        &self,
        x: &X,
        weights: &[f64],
        scratch: &mut [f64],
        is_feasible: impl Fn(&U) -> bool,
    ) -> Result<(&U, f64)> {
        let (mut best, mut least) = (None, f64::INFINITY);
        let is_allowed =
            |u: &&U| is_feasible(u) && self.feasible.as_ref().is_none_or(|feasible| feasible(x, u));
        for u in self.actions.iter().filter(is_allowed) {
            let value = self.evaluate(x, u, weights, scratch)?;
            if value < least {
                (best, least) = (Some(u), value);
            }
        }
        Ok((best.ok_or_else(|| Error::no_feasible_action(x))?, least))
    }
}

impl LinearState {
    /// Moves the weights for a transition with these `features`, whose action `value` should be `target`.
    #[inline(always)]
    fn update(&mut self, features: &[f64], cost: f64, value: f64, target: f64) -> Result<()> {
        let largest_square = self.largest_square.max(dot(features, features));
        let largest_cost = self.largest_cost.max(cost.abs());
        let plausible = largest_cost / (1.0 - self.discount) + self.initial_norm * largest_square.sqrt();
        if !(value.abs() <= RUNAWAY * plausible && largest_square.is_finite() && target.is_finite()) {
            let remedy = "use other features or a smaller discount, or learn on bins, which cannot diverge";
            return Err(Error::Diverged { steps: self.steps, remedy });
        }
        (self.largest_square, self.largest_cost, self.steps) = (largest_square, largest_cost, self.steps + 1);
        if let Some(schedule) = &self.slow_schedule {
            let step = schedule.at(self.steps);
            self.slow
                .iter_mut()
                .zip(features)
                .for_each(|(slow, feature)| *slow += step * (feature * value - *slow));
        }
        if largest_square > 0.0 {
            let change = self.schedule.at(self.steps) / largest_square * (target - value);
            self.fast.iter_mut().zip(features).for_each(|(weight, feature)| *weight += change * feature);
        }
        Ok(())
    }
}

#[inline(always)]
fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(first, second)| first * second).sum()
}

impl<X: Clone + Debug, U: Clone + Debug, F: Fn(X, U, &mut [f64])> Learner for LinearQLearning<X, U, F> {
    type State = X;
    type Action = U;

    fn actions(&self) -> &[U] {
        &self.basis.actions
    }

    fn objective(&self) -> Objective {
        Objective::Discounted(self.weights.discount)
    }

    #[inline]
    fn observe(&mut self, &Transition { ref state, action, cost, ref next }: &Transition<X>) -> Result<()> {
        let Self { basis, weights, scratch } = self;
        check_step(state, action, basis.actions.len(), cost)?;
        let mut target = cost;
        if let Some(next) = next {
            let target_weights = if weights.slow.is_empty() { &weights.fast } else { &weights.slow };
            target += weights.discount * basis.greedy(next, target_weights, scratch, |_| true)?.1;
        }
        let value = basis.evaluate(state, &basis.actions[action], &weights.fast, scratch)?;
        weights.update(scratch, cost, value, target)
    }
}

impl<X, U, F> Policy<X> for LinearQLearning<X, U, F>
where
    X: Clone + Debug,
    U: Clone + Debug + Sync,
    F: Fn(X, U, &mut [f64]) + Sync,
{
    type Action = U;

    fn action(&self, x: &X) -> Result<U> {
        Ok(self.greedy(x, &|_| true)?.0.clone())
    }

    fn decide(&self, x: &X, situation: &mut Situation<'_, U>) -> Result<U> {
        Ok(self.greedy(x, situation.is_feasible)?.0.clone())
    }
}

impl<X, U, F> Debug for LinearQLearning<X, U, F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("LinearQLearning");
        fields
            .field("weights", &self.weights.fast)
            .field("steps", &self.weights.steps)
            .finish_non_exhaustive()
    }
}

/// Coupled Q-learning, which **solves a nearly myopic problem instead of yours**.
///
/// If `E[φφᵀ] = σI`, its limit has the discount `βσ`, and σ is at most one over the number of features. It is
/// here to reproduce Remark 6 of Bayraktar and Kara. Targets use a second, slow set of weights
/// `ϑ += t^(−0.9)·(φφᵀθ − ϑ)`, which keeps the rule from diverging when `‖φ‖ ≤ 1` and the states are
/// [drawn independently](super::Explorer::independent_states).
///
/// ```
/// use quantized_mdp::{CoupledQLearning, prelude::*};
///
/// // A cost of 1 for ever is worth 2, but with σ = ¼ the rule finds 1/(1 − ⅛).
/// let features = |_: f64, _: (), out: &mut [f64]| out[0] = 0.5;
/// let linear = LinearQLearning::new(1, features, &[()], Objective::Discounted(0.5))?;
/// let mut coupled = CoupledQLearning::new(linear);
/// coupled.observe_path(&[0.0; 1001], &[0; 1000], &[1.0; 1000])?;
/// assert!((coupled.linear().value(&0.0)? - 8.0 / 7.0).abs() < 0.01);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CoupledQLearning<X, U, F>(LinearQLearning<X, U, F>);

impl<X: Clone + Debug, U: Clone + Debug, F: Fn(X, U, &mut [f64])> CoupledQLearning<X, U, F> {
    /// Couples a learner's weights to slow ones that start at 0.
    pub fn new(mut linear: LinearQLearning<X, U, F>) -> Self {
        linear.weights.slow = vec![0.0; linear.weights.fast.len()];
        linear.weights.slow_schedule = Some(Schedule::polynomial(0.9));
        Self(linear)
    }

    /// Carries on from the [`state`](LinearQLearning::state) of another's [`linear`](Self::linear) part.
    ///
    /// # Errors
    /// As for [`LinearQLearning::resume`].
    pub fn resume(self, state: LinearState) -> Result<Self> {
        self.0.resume(state).map(Self)
    }

    /// The weights θ, with their values and their policy.
    pub fn linear(&self) -> &LinearQLearning<X, U, F> {
        &self.0
    }
}

impl<X: Clone + Debug, U: Clone + Debug, F: Fn(X, U, &mut [f64])> Learner for CoupledQLearning<X, U, F> {
    type State = X;
    type Action = U;

    fn actions(&self) -> &[U] {
        self.0.actions()
    }

    fn objective(&self) -> Objective {
        self.0.objective()
    }

    #[inline]
    fn observe(&mut self, transition: &Transition<X>) -> Result<()> {
        self.0.observe(transition)
    }
}
