//! The [`Policy`] trait.

use crate::error::Result;
use crate::random::Stream;

/// A rule that chooses an action at each state. Plans, tables and closures `|x| u` are policies.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let damping = |x: f64| -0.5 * x;
/// assert_eq!(damping.action(&2.0)?, -1.0);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
pub trait Policy<X>: Sync {
    /// What is chosen.
    type Action;

    /// The action at `x`; for a finite horizon, at the first stage.
    ///
    /// # Errors
    /// If the policy has no answer at `x`.
    fn action(&self, x: &X) -> Result<Self::Action>;

    /// The action at `x` in a simulation. Override this for a policy that depends on the stage, needs to be
    /// told what is feasible, or is random.
    ///
    /// # Errors
    /// If the policy has no answer at `x`.
    #[inline(always)]
    fn decide(&self, x: &X, _situation: &mut Situation<'_, Self::Action>) -> Result<Self::Action> {
        self.action(x)
    }

    /// Whether [`decide`](Self::decide) takes the first feasible action in some order, and has no other effect. A
    /// simulation then need not compute a cost to tell it what is feasible: it asks again if the cost proves to be +∞.
    #[doc(hidden)]
    #[inline(always)]
    fn takes_first_feasible(&self) -> bool {
        false
    }
}

impl<X: Clone, U, F: Fn(X) -> U + Sync> Policy<X> for F {
    type Action = U;

    #[inline(always)]
    fn action(&self, x: &X) -> Result<U> {
        Ok(self(x.clone()))
    }
}

/// What a simulation tells a [`Policy`] besides the state.
pub struct Situation<'a, U> {
    /// The number of decisions already made on this path.
    pub stage: usize,
    /// All of the model's actions; none if it has a box of them.
    pub actions: &'a [U],
    /// Whether an action is allowed at the current state: it is feasible, and its cost is not +∞.
    pub is_feasible: &'a dyn Fn(&U) -> bool,
    /// Randomness for the policy, apart from the model's.
    pub rng: &'a mut Stream,
}
