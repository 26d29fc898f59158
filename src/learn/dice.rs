//! Uniform draws of actions.

use rand::Rng;

use crate::error::{Error, Result};
use crate::model::Mdp;
use crate::random::Stream;

/// How often [`feasible_action`] guesses before it lists the feasible actions.
const GUESSES: usize = 4;

/// Draws indices several to a random word, as the leading digits of a fraction.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Dice {
    rng: Stream,
    fraction: u64,
    digits_left: u32,
}

impl Dice {
    pub fn new(rng: Stream) -> Self {
        Self { rng, fraction: 0, digits_left: 0 }
    }

    /// Fills `out` with indices below `count`. Only half of each word is used, so the bias is under 2⁻³².
    pub fn roll(&mut self, count: usize, out: &mut [usize]) {
        let digits_per_word = (32 / count.max(2).next_power_of_two().ilog2()).max(1);
        let mut dice = self.clone();
        for slot in out {
            if dice.digits_left == 0 {
                (dice.fraction, dice.digits_left) = (dice.rng.next_u64(), digits_per_word);
            }
            *slot = index_below(count, dice.fraction);
            (dice.fraction, dice.digits_left) =
                (dice.fraction.wrapping_mul(count as u64), dice.digits_left - 1);
        }
        *self = dice;
    }
}

/// A uniform draw from the actions that are feasible at `x`.
#[cold]
#[inline(never)]
pub(super) fn feasible_action<M: Mdp>(mdp: &M, x: M::State, seed: u64) -> Result<usize> {
    let (actions, mut rng) = (mdp.actions(), Stream::new(seed));
    let is_feasible = |&action: &usize| mdp.is_feasible(&x, &actions[action]);
    let guess = (0..GUESSES).map(|_| index_below(actions.len(), rng.next_u64())).find(is_feasible);
    let mut feasible = (0..actions.len()).filter(is_feasible);
    let action = guess.or_else(|| feasible.nth(index_below(feasible.clone().count(), rng.next_u64())));
    action.ok_or_else(|| Error::no_feasible_action(&x))
}

/// The leading digit, in base `count`, of the fraction `bits/2⁶⁴`.
#[inline(always)]
pub(super) fn index_below(count: usize, bits: u64) -> usize {
    ((u128::from(bits) * count as u128) >> 64) as usize
}

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::require;
    use crate::record::recorded;

    #[derive(Serialize, Deserialize)]
    struct Record {
        stream: Stream,
        fraction: u64,
        digits_left: u32,
    }

    recorded! {
        "Dice": Dice,
        save |dice| Record { stream: dice.rng.clone(), fraction: dice.fraction, digits_left: dice.digits_left },
        load |record: Record| {
            let Record { stream, fraction, digits_left } = record;
            require(digits_left <= 32, "the number of unused digits", digits_left.into(), "at most 32")?;
            Ok(Self { rng: stream, fraction, digits_left })
        },
    }
}
