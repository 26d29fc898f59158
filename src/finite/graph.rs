//! Which states can stay in a set, and which can be sure to end, using some of a model's actions.
//!
//! Short rows are read once and listed by successor. Long ones are never read: a sweep over an indicator function
//! shows which of them enter a set.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::budget::Budget;
use super::operator::{Improvement, Operator, Pair, ending_chance, shortfall, tidy};
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::memory;

/// The mean length up to which rows are listed. That takes about as long as a few dozen sweeps.
const SHORT_ROW: usize = 32;
/// The entries that are always few enough to list.
const FEW_ENTRIES: usize = 1 << 16;
/// The rows that their mean length is judged by.
const PROBES: usize = 64;
/// The bytes for each pair, and for each listed entry while the list is made.
const PAIR_BYTES: usize = 64;
const ENTRY_BYTES: usize = 24;

pub(super) struct Graph<'a> {
    states: usize,
    /// In order of state.
    pairs: Vec<Pair>,
    edges: Edges<'a>,
}

enum Edges<'a> {
    /// The pairs that enter node `t` are `incoming[first[t]..first[t + 1]]`. The last node is the end of the process.
    Listed {
        first: Vec<usize>,
        incoming: Vec<(u32, f32)>,
    },
    Swept(PairSweeps<'a>),
}

/// Whether the rows of `count` pairs, of which `pair` gives any, are worth listing.
pub(super) fn has_short_rows(
    operator: &dyn Operator,
    count: usize,
    pair: impl Fn(usize) -> (usize, usize),
) -> bool {
    estimated_entries(operator, count, pair) <= FEW_ENTRIES + SHORT_ROW * count
}

fn estimated_entries(operator: &dyn Operator, count: usize, pair: impl Fn(usize) -> (usize, usize)) -> usize {
    let (probes, mut entries) = (count.min(PROBES), Vec::new());
    // Equal strides could land on one face of a grid, and multiples of the golden ratio do not.
    let place =
        |probe: usize| ((probe as f64 * (5.0_f64.sqrt() - 1.0) / 2.0).fract() * count as f64) as usize;
    (0..probes)
        .map(|probe| pair(place(probe)))
        .for_each(|(state, action)| operator.row(state, action, &mut entries));
    entries.iter().filter(|entry| entry.1 > 0.0).count() * count / probes.max(1)
}

impl<'a> Graph<'a> {
    pub fn new(settings: &Settings, operator: &'a dyn Operator, pairs: Vec<Pair>) -> Result<Self> {
        let (states, bytes) = (operator.state_count(), (PAIR_BYTES * pairs.len()) as f64);
        let what = "the graph of the model";
        settings.check_workspace(what, bytes)?;
        memory::indexable(what, [pairs.len()])?;
        let entries = estimated_entries(operator, pairs.len(), |index| pairs[index].indices());
        let is_listed = entries <= FEW_ENTRIES + SHORT_ROW * pairs.len()
            && settings.check_workspace(what, bytes + (ENTRY_BYTES * entries) as f64).is_ok();
        let edges = if is_listed { list(operator, &pairs) } else { Edges::Swept(PairSweeps::new(operator)) };
        Ok(Self { states, pairs, edges })
    }

    pub fn is_listed(&self) -> bool {
        matches!(self.edges, Edges::Listed { .. })
    }

    /// For each state of the largest set that the process need never leave, an action that stays in it or ends.
    pub fn staying_actions(&mut self, budget: &mut Budget) -> Result<Vec<Option<u32>>> {
        let (mut actions, mut usable) = (vec![None; self.states], vec![true; self.pairs.len()]);
        let mut counts = self.counts();
        let outside = (0..self.states).filter(|&state| counts[state] == 0).collect();
        self.avoid(outside, &mut usable, &mut counts, budget)?;
        for (pair, _) in self.pairs.iter().zip(usable).rev().filter(|entry| entry.1) {
            actions[pair.state as usize] = Some(pair.action);
        }
        Ok(actions)
    }

    /// For each state that can be sure to end or to reach one of `targets`, an action of a policy that does.
    ///
    /// The `reserves` become targets where they cannot be sure of that themselves. Targets get no action. The policy
    /// follows shortest paths, and is optimal where moves are certain and no cost is negative.
    pub fn ending_actions(
        &mut self,
        targets: &[usize],
        reserves: &[usize],
        budget: &mut Budget,
    ) -> Result<Vec<Option<u32>>> {
        let (mut usable, mut counts) = (vec![true; self.pairs.len()], self.counts());
        let (mut targets, mut is_open) = (targets.to_vec(), vec![true; self.states]);
        // A state that can stop is never left with nothing to do.
        targets.iter().chain(reserves).for_each(|&state| counts[state] += 1);
        loop {
            targets.iter().for_each(|&state| is_open[state] = false);
            self.pairs.iter().zip(&mut usable).for_each(|(pair, slot)| *slot &= is_open[pair.state as usize]);
            let actions = self.shortest_paths(&targets, &usable, budget)?;
            let is_lost = |state: &usize| is_open[*state] && actions[*state].is_none();
            let count = targets.len();
            targets.extend(reserves.iter().copied().filter(is_lost));
            if targets.len() > count {
                continue;
            }
            let lost: Vec<_> = (0..self.states).filter(is_lost).collect();
            if lost.is_empty() {
                return Ok(actions);
            }
            lost.iter().for_each(|&state| counts[state] = 0);
            self.pairs
                .iter()
                .zip(&mut usable)
                .for_each(|(pair, slot)| *slot &= counts[pair.state as usize] > 0);
            self.avoid(lost, &mut usable, &mut counts, budget)?;
            is_open.iter_mut().zip(&counts).for_each(|(slot, &count)| *slot &= count > 0);
        }
    }

    /// Whether each state can be entered at a negative cost. With long rows, each is taken to be.
    pub fn rewarded_states(&self) -> Vec<bool> {
        let Edges::Listed { first, incoming } = &self.edges else { return vec![true; self.states] };
        let is_reward = |edge: &(u32, f32)| self.pairs[edge.0 as usize].cost < 0.0;
        (0..self.states).map(|state| incoming[first[state]..first[state + 1]].iter().any(is_reward)).collect()
    }

    /// Whether some sequence of the pairs can end, from each state.
    pub fn can_end(&mut self, budget: &mut Budget) -> Result<Vec<bool>> {
        Ok(self
            .shortest_paths(&[], &vec![true; self.pairs.len()], budget)?
            .iter()
            .map(Option::is_some)
            .collect())
    }

    /// The number of pairs of each state.
    fn counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.states];
        self.pairs.iter().for_each(|pair| counts[pair.state as usize] += 1);
        counts
    }

    /// Strikes out the pairs that can enter `lost`, then those that can enter a state left with none, and so on.
    fn avoid(
        &mut self,
        mut lost: Vec<usize>,
        usable: &mut [bool],
        counts: &mut [u32],
        budget: &mut Budget,
    ) -> Result<()> {
        let mut found = Vec::new();
        while !lost.is_empty() {
            self.find_entering(&lost, |pair| usable[pair], &mut found, budget)?;
            lost.clear();
            for &(pair, _) in &found {
                let state = self.pairs[pair].state as usize;
                if std::mem::take(&mut usable[pair]) {
                    counts[state] -= 1;
                    lost.extend((counts[state] == 0).then_some(state));
                }
            }
        }
        Ok(())
    }

    /// Dijkstra's search backwards from the end and the targets. A move of chance p counts as 1/p tries, and paths
    /// are compared by cost and then by tries. Sweeps settle a whole layer at a time.
    fn shortest_paths(
        &mut self,
        targets: &[usize],
        usable: &[bool],
        budget: &mut Budget,
    ) -> Result<Vec<Option<u32>>> {
        let mut actions = vec![None; self.states];
        let mut shortest = vec![[i64::MAX; 2]; self.states];
        let mut is_pending = usable.to_vec();
        let first_pair: Vec<_> = (0..=self.states).map(|state| self.first_pair(state)).collect();
        let (mut frontier, mut found, mut queue) =
            ([targets, &[self.states]].concat(), Vec::new(), BinaryHeap::new());
        let mut length = [0.0; 2];
        while !frontier.is_empty() {
            self.find_entering(&frontier, |pair| is_pending[pair], &mut found, budget)?;
            for &(index, chance) in &found {
                let Pair { state, cost, .. } = self.pairs[index];
                let cost = if cost > 0.0 { cost / chance } else { cost };
                let key = [length[0] + cost, length[1] + 1.0 / chance]
                    .map(|part: f64| in_order(part.to_bits() as i64));
                if key < shortest[state as usize] {
                    shortest[state as usize] = key;
                    queue.push(Reverse((key, index)));
                }
            }
            frontier.clear();
            while (frontier.is_empty() || !self.is_listed())
                && let Some(Reverse((key, index))) = queue.pop()
            {
                let state = self.pairs[index].state as usize;
                if actions[state].is_none() {
                    actions[state] = Some(self.pairs[index].action);
                    is_pending[first_pair[state]..first_pair[state + 1]].fill(false);
                    frontier.push(state);
                    length = if self.is_listed() {
                        key.map(|part| f64::from_bits(in_order(part) as u64))
                    } else {
                        length
                    };
                }
            }
        }
        Ok(actions)
    }

    fn first_pair(&self, state: usize) -> usize {
        self.pairs.partition_point(|pair| (pair.state as usize) < state)
    }

    /// Lists the `wanted` pairs that can enter `nodes`, perhaps more than once, each with a chance that it does.
    fn find_entering(
        &mut self,
        nodes: &[usize],
        wanted: impl Fn(usize) -> bool,
        found: &mut Vec<(usize, f64)>,
        budget: &mut Budget,
    ) -> Result<()> {
        found.clear();
        match &mut self.edges {
            Edges::Listed { first, incoming } => {
                let edges = nodes.iter().flat_map(|&node| &incoming[first[node]..first[node + 1]]);
                found.extend(
                    edges.map(|&(pair, chance)| (pair as usize, chance.into())).filter(|edge| wanted(edge.0)),
                );
            }
            Edges::Swept(sweeps) => {
                let wanted: Vec<_> = (0..self.pairs.len()).filter(|&pair| wanted(pair)).collect();
                let mut indicator = vec![0.0; self.states + 1];
                nodes.iter().for_each(|&node| indicator[node] = 1.0);
                if indicator.pop() == Some(1.0) && sweeps.operator.can_end() {
                    let roundings = sweeps.improvement.roundings();
                    let visit = |pair, sum| found.push((pair, shortfall(sum, roundings)));
                    sweeps.expect(&self.pairs, wanted.clone(), &vec![1.0; self.states], visit, budget)?;
                }
                if indicator.contains(&1.0) {
                    sweeps.expect(
                        &self.pairs,
                        wanted,
                        &indicator,
                        |pair, sum| found.push((pair, sum)),
                        budget,
                    )?;
                }
                found.retain(|entry| entry.1 > 0.0);
            }
        }
        Ok(())
    }
}

/// Maps the bits of a float to an integer in the same order, and back.
fn in_order(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn list(operator: &dyn Operator, pairs: &[Pair]) -> Edges<'static> {
    let states = operator.state_count();
    let (mut edges, mut row, mut first) = (Vec::new(), Vec::new(), vec![0; states + 2]);
    for (index, pair) in (0_u32..).zip(pairs) {
        row.clear();
        operator.row(pair.state as usize, pair.action as usize, &mut row);
        let ending = ending_chance(operator, &row);
        row.push((states as u32, ending));
        tidy(&mut row);
        for &(node, chance) in row.iter().filter(|entry| entry.1 > 0.0) {
            edges.push((node, index, (chance as f32).max(f32::MIN_POSITIVE)));
            first[node as usize] += 1;
        }
    }
    (1..first.len()).for_each(|node| first[node] += first[node - 1]);
    let mut incoming = vec![(0, 0.0); edges.len()];
    for &(node, pair, chance) in edges.iter().rev() {
        first[node as usize] -= 1;
        incoming[first[node as usize]] = (pair, chance);
    }
    Edges::Listed { first, incoming }
}

/// Takes expectations under any list of pairs, with one pair of each state to a sweep.
pub(super) struct PairSweeps<'a> {
    operator: &'a dyn Operator,
    improvement: Box<dyn Improvement + 'a>,
    policy: Vec<u32>,
}

impl<'a> PairSweeps<'a> {
    pub fn new(operator: &'a dyn Operator) -> Self {
        let policy = (0..operator.state_count()).map(|state| operator.actions(state)[0] as u32).collect();
        Self { operator, improvement: operator.improvement(), policy }
    }

    /// Calls `visit` with each index in `wanted` and the expectation of `values` under that one of `pairs`.
    pub fn expect(
        &mut self,
        pairs: &[Pair],
        mut wanted: Vec<usize>,
        values: &[f64],
        mut visit: impl FnMut(usize, f64),
        budget: &mut Budget,
    ) -> Result<()> {
        let mut expected = vec![0.0; values.len()];
        while !wanted.is_empty() {
            if budget.stopped {
                return Err(Error::Stopped { task: "finding which states can end" });
            }
            let (mut taken, mut previous) = (Vec::new(), None);
            wanted.retain(|&index| {
                let is_repeat = previous.replace(pairs[index].state) == Some(pairs[index].state);
                taken.extend((!is_repeat).then_some(index));
                is_repeat
            });
            taken.iter().for_each(|&index| self.policy[pairs[index].state as usize] = pairs[index].action);
            self.improvement.select(&self.policy);
            self.improvement.chain().expect(values, &mut expected);
            budget.spend();
            taken.iter().for_each(|&index| visit(index, expected[pairs[index].state as usize]));
        }
        Ok(())
    }
}
