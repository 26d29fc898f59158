//! Q-learning with linear features.

use std::fmt::{self, Debug};
use std::sync::Arc;

use super::LinearState;
use super::preconditioner::dot;
use crate::error::{Error, Result, at_least_one, finite, nonempty, same_length};
use crate::learn::learner::check_step;
use crate::learn::step_size::Schedule;
use crate::learn::table_shape::no_episode_ended;
use crate::learn::{Learner, StepSize, Transition};
use crate::memory;
use crate::objective::Objective;
use crate::policy::{Policy, Situation};

type Condition<X, U> = Arc<dyn Fn(&X, &U) -> bool + Send + Sync>;

/// The user's closures, and the actions that they are evaluated for.
#[derive(Clone)]
struct Basis<X, U, F> {
    features: F,
    actions: Vec<U>,
    feasible: Option<Condition<X, U>>,
}

/// Q-learning with `Q(x, u) = θᵀφ(x, u)`, for discounted or total cost. **It can diverge**, which is an error.
///
/// Each transition does `θ += αₜ·Σ⁻¹φ(x, u)·(c + β·min θᵀφ(x′, ·) − θᵀφ(x, u))`, where Σ is the mean of `φφᵀ` so
/// far, so that neither the scale of the features nor their correlation matters. The step `αₜ` is `t^(−0.6)`, or
/// longer while t is small against the horizon. The weights that are reported are an average of θ over time. The
/// learner is itself the greedy [`Policy`].
///
/// [`with_step_size`](Self::with_step_size) gives the plain rule, which has the same fixed point and can be far
/// slower to reach it. With more than 64 features the default is the plain rule too.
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
    pub(super) weights: LinearState,
    /// Room for the features of a transition and the direction of its step, so that no step allocates.
    scratch: Vec<f64>,
}

impl<X: Clone + Debug, U: Clone + Debug, F: Fn(X, U, &mut [f64])> LinearQLearning<X, U, F> {
    /// A learner from `θ = 0`. `features(x, u, out)` writes `φ(x, u)` into `dimension` zeros.
    ///
    /// # Errors
    /// If there are no actions or features, or too many features, or the objective is neither a valid discount
    /// nor the total cost.
    pub fn new(dimension: usize, features: F, actions: &[U], objective: Objective) -> Result<Self> {
        nonempty("actions", actions)?;
        at_least_one("the number of features", dimension)?;
        memory::check("the weights", &[dimension, 4, size_of::<f64>()], memory::DEFAULT_LIMIT)?;
        if !matches!(objective.validated()?, Objective::Discounted(_) | Objective::Total) {
            return Err(Error::Unsupported {
                method: "Q-learning with features",
                case: "an objective other than discounted or total cost",
                remedy: "use `EmpiricalModel`",
            });
        }
        let weights = LinearState::new(dimension, objective.discount());
        let basis = Basis { features, actions: actions.to_vec(), feasible: None };
        Ok(Self { basis, weights, scratch: vec![0.0; 2 * dimension] })
    }

    /// Chooses the plain rule, with this step size, which counts all transitions together.
    ///
    /// That is equation (20) of Bayraktar and Kara, with a minimum where they print a maximum. It has no Σ and no
    /// averaging, and its step is divided by the largest `‖φ‖²` so far.
    ///
    /// # Errors
    /// If its number is out of range.
    pub fn with_step_size(mut self, step_size: StepSize) -> Result<Self> {
        self.weights.schedule = Schedule::new(step_size)?;
        self.weights.preconditioner = None;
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
        if let Some(preconditioner) = &mut self.weights.preconditioner {
            preconditioner.average.copy_from_slice(weights);
        }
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
        self.weights.estimate()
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
    /// If a feature is not finite, no action is feasible, or the cost is total and no episode has ended.
    pub fn value(&self, x: &X) -> Result<f64> {
        if self.weights.discount == 1.0 && self.weights.endings == 0 {
            return Err(no_episode_ended(self.weights.steps));
        }
        Ok(self.greedy(x, &|_| true)?.1)
    }

    fn greedy(&self, x: &X, is_feasible: &dyn Fn(&U) -> bool) -> Result<(&U, f64)> {
        self.basis.greedy(x, self.weights(), &mut vec![0.0; self.weights().len()], is_feasible)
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

impl<X: Clone + Debug, U: Clone + Debug, F: Fn(X, U, &mut [f64])> Learner for LinearQLearning<X, U, F> {
    type State = X;
    type Action = U;

    fn actions(&self) -> &[U] {
        &self.basis.actions
    }

    fn objective(&self) -> Objective {
        if self.weights.discount < 1.0 {
            Objective::Discounted(self.weights.discount)
        } else {
            Objective::Total
        }
    }

    #[inline]
    fn observe(&mut self, &Transition { ref state, action, cost, ref next }: &Transition<X>) -> Result<()> {
        let Self { basis, weights, scratch } = self;
        check_step(state, action, basis.actions.len(), cost)?;
        let (mut target, features) = (cost, &mut scratch[..weights.fast.len()]);
        if let Some(next) = next {
            let target_weights = if weights.slow.is_empty() { &weights.fast } else { &weights.slow };
            target += weights.discount * basis.greedy(next, target_weights, features, |_| true)?.1;
        }
        let value = basis.evaluate(state, &basis.actions[action], &weights.fast, features)?;
        weights.update(scratch, (cost, next.is_none()), value, target)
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
            .field("weights", &self.weights.estimate())
            .field("steps", &self.weights.steps)
            .finish_non_exhaustive()
    }
}
