//! Coupled Q-learning.

use std::fmt::Debug;

use super::{LinearQLearning, LinearState};
use crate::error::Result;
use crate::learn::step_size::Schedule;
use crate::learn::{Learner, Transition};
use crate::objective::Objective;

/// The slow weights' step decays with this power, faster than that of θ, so that θ sees them as fixed.
const SLOW_POWER: f64 = 0.9;

/// Coupled Q-learning, which **solves a nearly myopic problem instead of yours**.
///
/// If `E[φφᵀ] = σI`, its limit has the discount `βσ`, and σ is at most one over the number of features. It is
/// here to reproduce Remark 6 of Bayraktar and Kara. Targets use a second, slow set of weights
/// `ϑ += t^(−0.9)·(φφᵀθ − ϑ)`, which keeps the rule from diverging when `‖φ‖ ≤ 1` and the states are
/// [drawn independently](crate::learn::Explorer::independent_states).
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
        linear.weights.preconditioner = None;
        linear.weights.slow = vec![0.0; linear.weights.fast.len()];
        linear.weights.slow_schedule = Some(Schedule::polynomial(SLOW_POWER));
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
