//! From counts to a finite model, with a cautious guess wherever the data is missing or thin.

use super::counts::Counts;
use super::coverage::{ENOUGH_VISITS, visits_needed};
use crate::error::{Error, Result};
use crate::finite::FiniteMdp;
use crate::objective::Objective;

/// The guessed rows together get about this many entries, or as many each as `LEAST_GUESSED_ENTRIES`.
const GUESSED_ENTRIES: usize = 1 << 20;
const LEAST_GUESSED_ENTRIES: usize = 16;

/// Counts, and what they say about the places that they do not cover.
pub(super) struct Completion<'a> {
    counts: &'a Counts,
    actions: usize,
    objective: Objective,
    /// By bin, the visits of its most tried action.
    pub most_visits: Vec<u64>,
    arrivals: Vec<u64>,
    /// The least and the largest mean cost.
    cost_range: (f64, f64),
}

impl<'a> Completion<'a> {
    pub fn new(counts: &'a Counts, bins: usize, actions: usize, objective: Objective) -> Result<Self> {
        let mut cost_range = (f64::INFINITY, f64::NEG_INFINITY);
        for cost in counts.costs().filter_map(|cost| cost.value()) {
            if !cost.is_finite() {
                return Err(Error::Overflow { what: "a sum of costs" });
            }
            cost_range = (cost_range.0.min(cost), cost_range.1.max(cost));
        }
        let most =
            |bin| (0..actions).map(|action| counts.cost(bin * actions + action).count).max().unwrap_or(0);
        let most_visits = (0..bins).map(most).collect();
        Ok(Self { counts, actions, objective, most_visits, arrivals: counts.arrivals(), cost_range })
    }

    /// The part that all costs have in common, if taking it away shifts every value alike. The solver's
    /// tolerance is relative to the values, so a large one would blur the differences between actions.
    pub fn common_cost(&self) -> f64 {
        let steps: u64 = self.counts.costs().map(|cost| cost.count).sum();
        let never_ends = self.arrivals.iter().sum::<u64>() == steps;
        if never_ends { 0f64.max(self.cost_range.0).min(self.cost_range.1) } else { 0.0 }
    }

    /// The finite model, with `common_cost` taken from every cost.
    pub fn finite_mdp(&self, common_cost: f64) -> Result<FiniteMdp> {
        if self.counts.is_empty() {
            return Err(Error::Empty { what: "transitions" });
        }
        let bins = self.most_visits.len();
        let (worst_cost, guess) = (self.cost_range.1 - common_cost, self.guessed_successors());
        let busiest = (0..bins).max_by_key(|&bin| self.most_visits[bin]).unwrap_or(0);
        let mut builder = FiniteMdp::builder(bins).memory_limit(self.counts.memory_limit);
        for (bin, &most) in self.most_visits.iter().enumerate() {
            match (most, self.arrivals[bin]) {
                // Nothing leads here, so any row will do that forms no class of its own.
                (0, 0) => builder.push(bin, 0, worst_cost, [(busiest, 1.0)])?,
                (0, _) => builder.push(bin, 0, worst_cost, guess.iter().copied())?,
                _ => {}
            }
            let guessed_visits = if self.is_doubted(bin) { 1.0 } else { 0.0 };
            let guess = if self.is_doubted(bin) { &guess[..] } else { &[] };
            for action in self.actions_that_count(bin) {
                let pair = bin * self.actions + action;
                let (mean, seen) = (self.counts.cost(pair), self.counts.successors(pair));
                let visits = mean.count as f64 + guessed_visits;
                let mut cost = mean.value().map_or(worst_cost, |cost| cost - common_cost);
                cost += guessed_visits / visits * (worst_cost - cost);

                let ends = seen.iter().map(|entry| entry.1).sum::<u64>() < mean.count;
                let weights =
                    seen.into_iter().map(|(next, count)| (next, count as f64)).chain(guess.iter().copied());
                let successors = weights.map(|(next, weight)| (next, weight / visits));
                match ends {
                    true => builder.push_ending(bin, action, cost, successors)?,
                    false => builder.push(bin, action, cost, successors)?,
                }
            }
        }
        builder.build()
    }

    /// Under average cost, one chance loop in a thin bin could pass for a class of states and set the cost of
    /// the whole model.
    fn is_doubted(&self, bin: usize) -> bool {
        self.objective == Objective::Average && self.most_visits[bin] < ENOUGH_VISITS
    }

    fn actions_that_count(&self, bin: usize) -> impl Iterator<Item = usize> {
        let needed = visits_needed(self.most_visits[bin]);
        (0..self.actions).filter(move |action| self.counts.cost(bin * self.actions + action).count >= needed)
    }

    /// The observed distribution of next bins. Where that many copies of it would swamp the model, each group of
    /// consecutive bins is represented by its most frequent one.
    fn guessed_successors(&self) -> Vec<(usize, f64)> {
        let copies = |bin| match self.most_visits[bin] {
            0 => usize::from(self.arrivals[bin] > 0),
            _ if self.is_doubted(bin) => self.actions_that_count(bin).count(),
            _ => 0,
        };
        let copies: usize = (0..self.arrivals.len()).map(copies).sum();
        let groups = (GUESSED_ENTRIES / copies.max(1)).max(LEAST_GUESSED_ENTRIES);
        let reached: Vec<_> = self.arrivals.iter().copied().enumerate().filter(|entry| entry.1 > 0).collect();
        let mass = |group: &[(usize, u64)]| group.iter().map(|entry| entry.1).sum::<u64>() as f64;
        let total = mass(&reached);
        let merged =
            |group: &[(usize, u64)]| Some((group.iter().max_by_key(|entry| entry.1)?.0, mass(group) / total));
        reached.chunks(reached.len().div_ceil(groups).max(1)).filter_map(merged).collect()
    }
}
