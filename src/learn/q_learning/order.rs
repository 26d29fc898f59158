//! Noticing a log that was sorted by something other than time.
//!
//! Q-learning updates a pair only while its transitions come in. If those of one state all come together, it is
//! valued from neighbours that are not learned yet, and never again. Paths and shuffled logs do not do that.

use super::averaged::mean_weight;
use crate::error::{Error, Result};
use crate::learn::coverage::ENOUGH_VISITS;
use crate::learn::table_shape::Sample;

/// One transition in this many is compared with the next, which costs the inner loop nothing. A prime does not
/// fall in step with episodes of a round length.
const STRIDE: u64 = 61;

/// A pair was abandoned if its visits have this share of the mean weight, as when all lie in the first 45% of a log.
const ABANDONED_WEIGHT: f64 = 0.2;

/// A sorted log has a quarter of its transitions in abandoned pairs, and a shuffled one has none.
const MOST_ABANDONED: f64 = 0.15;

/// How often a transition to another bin was followed by one from that bin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct OrderCheck {
    /// The transitions to pass over before the next one is looked at.
    skip: u64,
    /// Where the latest transition led, if it was looked at and changed bins.
    awaited: Option<usize>,
    /// The moves that were followed up, less those that were not.
    balance: i64,
}

impl OrderCheck {
    pub fn watch(&mut self, mut samples: &[Sample]) {
        while let Some(first) = samples.first() {
            if let Some(bin) = self.awaited.take() {
                self.balance = self.balance.saturating_add(if first.bin() == bin { 1 } else { -1 });
            }
            let Some((sample, rest)) = samples.get(self.skip as usize..).and_then(<[_]>::split_first) else {
                self.skip -= samples.len() as u64;
                return;
            };
            (self.awaited, self.skip) = (sample.next().filter(|&next| next != sample.bin()), STRIDE - 1);
            samples = rest;
        }
    }

    /// Refuses data that forms no paths and leaves many pairs behind. `pairs` gives the visits of each, and their
    /// weight in the averages after so many `steps`.
    pub fn verify(&self, steps: f64, pairs: impl Iterator<Item = (u64, f64)>) -> Result<()> {
        let is_abandoned = |&(visits, weight): &(u64, f64)| {
            visits >= ENOUGH_VISITS && weight < ABANDONED_WEIGHT * visits as f64 * mean_weight(steps)
        };
        let share = pairs.filter(is_abandoned).map(|(visits, _)| visits).sum::<u64>() as f64 / steps;
        if self.balance < 0 && share > MOST_ABANDONED {
            return Err(Error::Precondition {
                result: "Q-learning",
                requirement: "transitions in the order of time, or shuffled",
                found: format!(
                    "they seem sorted, as {:.0}% are of bins and actions that came up only early on; use \
                     `EmpiricalModel`, which takes any order",
                    100.0 * share
                ),
            });
        }
        Ok(())
    }
}
