//! Proves that the average cost depends on the starting state.
//!
//! For any h, let d = Th − h. From a state, the greedy policy's average cost is at most the largest d that
//! it can reach, and every policy's is at least the smallest d that any policy can reach.

use super::operator::Operator;
use super::span::Span;
use crate::error::{Error, Result};

/// Says when [`check`], which may read every row, is worth its cost.
#[derive(Default)]
pub(super) struct GainWatch {
    rounds: u64,
    distance: f64,
    /// The rounding at the latest check.
    rounding: f64,
}

impl GainWatch {
    /// Unequal gains keep the residual from shrinking, and make the bias grow until its rounding hides them.
    pub fn is_due(&mut self, distance: f64, rounding: f64) -> bool {
        self.rounds += 1;
        let is_stuck = distance > 0.7 * std::mem::replace(&mut self.distance, distance);
        let is_time = self.rounds.is_power_of_two() || rounding > 2.0 * self.rounding;
        let is_due = self.rounds >= 3 && is_stuck && is_time;
        if is_due {
            self.rounding = rounding;
        }
        is_due
    }
}

/// Fails if the states with the least and the greatest residual provably have different average costs.
pub(super) fn check(operator: &dyn Operator, policy: &[u32], residual: &[f64], rounding: f64) -> Result<()> {
    let range = Span::of(residual);
    let margin = range.width() / 4.0;
    let find = |value: f64| residual.iter().position(|&entry| entry == value).unwrap_or(0);
    let (low_state, high_state) = (find(range.low), find(range.high));
    let greedy = |state: usize| vec![policy[state] as usize];
    if rounding < margin
        && let Some(above) = spread(operator, residual, low_state, margin, &greedy)
        && let Some(below) = spread(operator, residual, high_state, margin, &|state| operator.actions(state))
    {
        let (low, high) = (range.low + above + rounding, range.high - below - rounding);
        return Err(Error::UnequalAverageCosts { low_state, low, high_state, high });
    }
    Ok(())
}

/// How far the residual strays from that of `start` on the states within its reach, unless past `margin`.
fn spread(
    operator: &dyn Operator,
    residual: &[f64],
    start: usize,
    margin: f64,
    actions: &dyn Fn(usize) -> Vec<usize>,
) -> Option<f64> {
    let (mut seen, mut pending, mut entries) = (vec![false; residual.len()], vec![start], Vec::new());
    let mut furthest = 0.0_f64;
    while let Some(state) = pending.pop() {
        for action in actions(state) {
            operator.row(state, action, &mut entries);
        }
        for (successor, probability) in entries.drain(..) {
            let successor = successor as usize;
            if probability > 0.0 && !std::mem::replace(&mut seen[successor], true) {
                furthest = furthest.max((residual[successor] - residual[start]).abs());
                pending.push(successor);
            }
        }
        if furthest > margin {
            return None;
        }
    }
    Some(furthest)
}
