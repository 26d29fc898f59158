//! A kernel with finitely many next states.

use std::fmt::{self, Debug};
use std::marker::PhantomData;

use super::kernel::{Kernel, free_moves};
use super::law::{Law, Outcome};
use crate::error::{Error, Result, sums_to_one};
use crate::random::Stream;

/// A kernel whose next states are listed, with their probabilities, for each state and action.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let bet = FiniteOutcomes::new(|wealth: f64, stake: f64| [(wealth + stake, 0.6), (wealth - stake, 0.4)]);
/// assert!([3.0, 1.0].contains(&bet.sample(&2.0, &1.0, &mut Stream::new(1))?));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone)]
pub struct FiniteOutcomes<X, U, F> {
    list: F,
    types: PhantomData<fn(X, U)>,
}

impl<X, U, I: IntoIterator<Item = (X, f64)>, F: Fn(X, U) -> I> FiniteOutcomes<X, U, F> {
    /// Wraps `list(x, u)`, which gives `(next state, probability)`. Probabilities that are not a
    /// distribution are an error wherever they are met. An outcome of probability zero is ignored.
    pub fn new(list: F) -> Self {
        Self { list, types: PhantomData }
    }
}

impl<X, U, I, F> Kernel for FiniteOutcomes<X, U, F>
where
    X: Clone + Debug + Send + Sync,
    U: Clone + Debug + Send + Sync,
    I: IntoIterator<Item = (X, f64)>,
    F: Fn(X, U) -> I + Sync,
{
    type State = X;
    type Action = U;

    #[inline]
    fn sample(&self, x: &X, u: &U, rng: &mut Stream) -> Result<X> {
        let (draw, mut chosen, mut below) = (rng.uniform(), None, 0.0);
        let probabilities = (self.list)(x.clone(), u.clone()).into_iter().map(|(state, probability)| {
            if below <= draw && probability > 0.0 {
                chosen = Some(state);
            }
            below += probability;
            probability
        });
        checked_sum(probabilities, x, u)?;
        chosen.ok_or(Error::Empty { what: "outcomes" })
    }

    free_moves!();

    #[inline]
    fn law(&self) -> Option<Law<'_, X, U>> {
        Some(Law::outcomes(|x: &X, u: &U| (self.list)(x.clone(), u.clone())))
    }
}

impl<X, U, F> Debug for FiniteOutcomes<X, U, F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("FiniteOutcomes").finish_non_exhaustive()
    }
}

/// The sum of the outcomes' probabilities, if they are a distribution.
#[inline]
pub(crate) fn checked_sum(
    probabilities: impl Iterator<Item = f64>,
    x: &dyn Debug,
    u: &dyn Debug,
) -> Result<f64> {
    let (mut sum, mut terms) = (0.0, 0);
    for probability in probabilities {
        if probability.is_nan() || probability < 0.0 {
            return Err(Error::invalid_model("probability of an outcome", &probability, x, u, "at least 0"));
        }
        (sum, terms) = (sum + probability, terms + 1);
    }
    if sums_to_one(sum, terms) {
        Ok(sum)
    } else {
        Err(Error::invalid_model("sum of probabilities", &sum, x, u, "1"))
    }
}
