//! The policy that explores.

use std::fmt::Debug;
use std::marker::PhantomData;

use rand::RngExt;

use super::rule::{Policy, Situation};
use crate::error::{Error, Result};

/// Chooses uniformly among the feasible actions. It only acts within a simulation.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let kernel = AdditiveNoise::gaussian(|x: f64, _: f64| x, 0.0)?;
/// let mdp = Problem::new(kernel, |_: f64, u: f64| u, vec![0.0, 2.0], Objective::horizon(1))?;
/// let cost = MonteCarlo::new(&mdp).evaluate(&RandomPolicy::new(), &0.0)?;
/// assert!((cost.mean() - 1.0).abs() < 4.0 * cost.std_error());
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RandomPolicy<U>(PhantomData<fn() -> U>);

impl<U> RandomPolicy<U> {
    /// The policy. A simulation tells it the model's actions.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<U> Default for RandomPolicy<U> {
    fn default() -> Self {
        Self::new()
    }
}

impl<X: Debug, U: Clone> Policy<X> for RandomPolicy<U> {
    type Action = U;

    fn action(&self, _: &X) -> Result<U> {
        Err(Error::Unsupported {
            method: "a random policy",
            case: "a choice outside a simulation",
            remedy: "run it with `MonteCarlo`, or call `decide`",
        })
    }

    #[inline]
    fn decide(&self, x: &X, situation: &mut Situation<'_, U>) -> Result<U> {
        let Situation { actions, is_feasible, rng, .. } = situation;
        let mut pick = |count: usize| rng.random_range(0..count.max(1));
        // A first guess is uniform given that it is feasible, and it usually spares the scan.
        let guess = actions.get(pick(actions.len())).filter(|u| is_feasible(u));
        let mut feasible = actions.iter().filter(|u| is_feasible(u));
        let action = guess.or_else(|| feasible.nth(pick(feasible.clone().count())));
        action.cloned().ok_or_else(|| match actions {
            [] => Error::needs_a_list("a random policy"),
            _ => Error::no_feasible_action(x),
        })
    }

    #[inline(always)]
    fn takes_first_feasible(&self) -> bool {
        true
    }
}
