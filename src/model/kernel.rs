//! The [`Kernel`] trait.

use std::fmt::Debug;

use super::Law;
use crate::error::positive;
use crate::{Error, Result, Stream};

/// A controlled Markov transition: the law of the next state, given a state and an action.
///
/// Only [`sample`](Self::sample) is required. A kernel that also declares its [`Law`] is planned without
/// sampling error, and much faster.
///
/// # Example: a random walk on the integers
/// ```
/// use quantized_mdp::{Kernel, Result, Stream};
///
/// struct Walk;
///
/// impl Kernel for Walk {
///     type State = i64;
///     type Action = i64;
///
///     fn sample(&self, x: &i64, u: &i64, rng: &mut Stream) -> Result<i64> {
///         Ok(x + u + if rng.uniform() < 0.5 { -1 } else { 1 })
///     }
/// }
///
/// assert_eq!((Walk.sample(&0, &10, &mut Stream::new(1))? - 10).abs(), 1);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
pub trait Kernel: Sync {
    /// The state; any type will do.
    type State: Clone + Debug + Send + Sync;
    /// The action; any type will do.
    type Action: Clone + Debug + Send + Sync;

    /// Draws the next state.
    ///
    /// # Errors
    /// If the next state cannot be computed, or is not finite.
    fn sample(&self, x: &Self::State, u: &Self::Action, rng: &mut Stream) -> Result<Self::State>;

    /// The law that [`sample`](Self::sample) draws from, if it can be told.
    fn law(&self) -> Option<Law<'_, Self::State, Self::Action>> {
        None
    }

    /// The time that one step takes, for a sampled diffusion.
    fn time_step(&self) -> Option<f64> {
        None
    }

    /// Draws the next state together with what the move itself costs. Override this only for a kernel whose
    /// shock has a cost, or that can end the process.
    ///
    /// # Errors
    /// As for [`sample`](Self::sample).
    #[inline(always)]
    fn advance(&self, x: &Self::State, u: &Self::Action, rng: &mut Stream) -> Result<Outcome<Self::State>> {
        Ok(Outcome { next: self.sample(x, u, rng)?, cost: 0.0, exit_cost: None })
    }

    /// The exit cost, if `x` is a state where this kernel has already ended the process, as on an absorbing
    /// wall.
    fn absorption_cost(&self, _x: &Self::State) -> Option<f64> {
        None
    }

    /// The number of equal parts in which a step is simulated.
    fn substep_count(&self) -> usize {
        1
    }

    /// Draws as [`advance`](Self::advance) does, and shows `visit` the state at the start of each substep.
    ///
    /// # Errors
    /// As for [`sample`](Self::sample).
    fn advance_visiting(
        &self,
        x: &Self::State,
        u: &Self::Action,
        rng: &mut Stream,
        visit: &mut dyn FnMut(&Self::State),
    ) -> Result<Outcome<Self::State>> {
        visit(x);
        self.advance(x, u, rng)
    }
}

/// The time step of `kernel`, which `method` cannot do without.
pub(crate) fn required_time_step(kernel: &impl Kernel, method: &'static str) -> Result<f64> {
    let step = kernel.time_step().ok_or(Error::Unsupported {
        method,
        case: "a kernel with no time step",
        remedy: "sample an SDE with `EulerMaruyama`, or implement `Kernel::time_step`",
    })?;
    positive("the time step", step)
}

/// One draw from a [`Kernel`], with the costs that only the kernel can know.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome<X> {
    /// The next state.
    pub next: X,
    /// A cost of the shock, paid with the stage cost.
    pub cost: f64,
    /// If the process ended, what that costs. It is paid one stage later, so it is discounted once.
    pub exit_cost: Option<f64>,
}

impl<K: Kernel + ?Sized> Kernel for &K {
    type State = K::State;
    type Action = K::Action;

    #[inline(always)]
    fn sample(&self, x: &K::State, u: &K::Action, rng: &mut Stream) -> Result<K::State> {
        (**self).sample(x, u, rng)
    }

    fn law(&self) -> Option<Law<'_, K::State, K::Action>> {
        (**self).law()
    }

    fn time_step(&self) -> Option<f64> {
        (**self).time_step()
    }

    #[inline(always)]
    fn advance(&self, x: &K::State, u: &K::Action, rng: &mut Stream) -> Result<Outcome<K::State>> {
        (**self).advance(x, u, rng)
    }

    fn absorption_cost(&self, x: &K::State) -> Option<f64> {
        (**self).absorption_cost(x)
    }

    fn substep_count(&self) -> usize {
        (**self).substep_count()
    }

    #[inline(always)]
    fn advance_visiting(
        &self,
        x: &K::State,
        u: &K::Action,
        rng: &mut Stream,
        visit: &mut dyn FnMut(&K::State),
    ) -> Result<Outcome<K::State>> {
        (**self).advance_visiting(x, u, rng, visit)
    }
}
