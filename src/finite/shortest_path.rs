//! Total cost, and discounted cost on each state's own scale: the stochastic shortest path problem.
//!
//! A state that can stay for ever at no cost is given an action that stops, so that only policies that end need be
//! compared. Sweeps usually find such a policy by themselves. If they do not, a search of the model's graph gives
//! one, and shows which states have none.

use super::bracket::{Bracket, Enclosure, Status};
use super::budget::Budget;
use super::graph::{Graph, PairSweeps, has_short_rows};
use super::guard::Guard;
use super::operator::{Operator, Pair, pairs, policy_pairs};
use super::restricted::Restricted;
use super::settings::Settings;
use super::span::Span;
use super::stopping::{Role, STOP, Stopping};
use crate::error::{Error, Result};

/// With less discounting than this, a policy that never ends is too slow to evaluate by sweeps, and too far off to
/// learn from.
const SLIGHT_LEAK: f64 = 2e-7;
/// The sweeps to spend before searching the graph. Each is about what the search costs, with short rows and with
/// long ones, where its policy is also a poor start.
const SHORT_ROW_SWEEPS: usize = 40;
const LONG_ROW_SWEEPS: usize = 300;

pub(super) fn is_nearly_undiscounted(discount: f64) -> bool {
    1.0 - discount < SLIGHT_LEAK
}

/// A model, with what one pass over its costs shows.
pub(super) struct ShortestPath<'a> {
    settings: &'a Settings,
    operator: &'a dyn Operator,
    discount: f64,
    costs: Span,
    /// Whether some state has several actions.
    has_choices: bool,
    /// The least cost of each state, or nothing if some cost is negative.
    least_costs: Option<Vec<f64>>,
    /// For each state that can stay for ever or end at no cost, an action that does so.
    free_actions: Vec<Option<u32>>,
}

impl<'a> ShortestPath<'a> {
    pub fn new(
        settings: &'a Settings,
        operator: &'a dyn Operator,
        discount: f64,
        budget: &mut Budget,
    ) -> Result<Self> {
        let (mut least_costs, mut free) = (vec![f64::INFINITY; operator.state_count()], Vec::new());
        let (mut costs, mut count) = (Span::point(0.0), 0);
        pairs(operator).for_each(|pair| {
            count += 1;
            costs = costs.hull(Span::point(pair.cost));
            least_costs[pair.state as usize] = least_costs[pair.state as usize].min(pair.cost);
            free.extend((pair.cost == 0.0).then_some(pair));
        });
        let least_costs = (costs.low >= 0.0).then_some(least_costs);
        // With a real discount, a stop is only of use where it is known to be best.
        let is_useful = !free.is_empty() && (least_costs.is_some() || is_nearly_undiscounted(discount));
        let free_actions = match is_useful {
            true => Graph::new(settings, operator, free)?.staying_actions(budget)?,
            false => vec![None; operator.state_count()],
        };
        let has_choices = count > operator.state_count();
        Ok(Self { settings, operator, discount, costs, has_choices, least_costs, free_actions })
    }

    /// Whether some state is known to be worth nothing, as an absorbing goal is.
    pub fn has_a_goal(&self) -> bool {
        let absorbs = |state: usize| {
            let actions = self.operator.actions(state);
            actions.iter().all(|&action| self.operator.cost(state, action) == Some(0.0))
                && actions.iter().all(|&action| self.successors(state, action).all(|next| next == state))
        };
        let mut free = (0..self.free_actions.len()).filter(|&state| self.free_actions[state].is_some());
        free.any(|state| self.least_costs.is_some() || absorbs(state))
    }

    pub fn solve(&self, start: Vec<f64>, budget: &mut Budget) -> Result<Enclosure> {
        let (mut enclosure, roles) = self.solve_stopping(start, budget)?;
        let mut rests = false;
        for (state, slot) in enclosure.policy.iter_mut().enumerate().filter(|entry| *entry.1 == STOP) {
            *slot = self.free_actions[state].unwrap_or_else(|| self.operator.actions(state)[0] as u32);
            rests =
                rests || (roles[state] != Role::Barred && self.successors(state, *slot as usize).count() > 0);
        }
        let can_choose = self.has_choices && self.operator.can_end() && is_nearly_undiscounted(self.discount);
        if rests && can_choose && enclosure.status != Status::OutOfSweeps {
            self.prefer_ending(&mut enclosure, budget)?;
        }
        Ok(enclosure)
    }

    /// Solves the model in which the free states can stop, and gives the role that each state had.
    fn solve_stopping(&self, start: Vec<f64>, budget: &mut Budget) -> Result<(Enclosure, Vec<Role>)> {
        let free_role = if self.least_costs.is_some() { Role::Stops } else { Role::MayStop };
        let mut roles: Vec<_> =
            self.free_actions.iter().map(|action| action.map_or(Role::Continues, |_| free_role)).collect();
        let mut enclosure = match self.solve_by_sweeps(&roles, start, budget)? {
            Some(enclosure) => enclosure,
            None => self.solve_from_graph(&mut roles, budget)?,
        };
        for (state, role) in roles.iter().enumerate() {
            if matches!(role, Role::Stops | Role::Barred) {
                enclosure.values[state] = if *role == Role::Stops { 0.0 } else { f64::INFINITY };
                enclosure.bounds[state] = 0.0;
            }
        }
        Ok((enclosure, roles))
    }

    fn successors(&self, state: usize, action: usize) -> impl Iterator<Item = usize> {
        let mut row = Vec::new();
        self.operator.row(state, action, &mut row);
        row.into_iter().filter(|entry| entry.1 > 0.0).map(|entry| entry.0 as usize)
    }

    /// Returns nothing if sweeps alone do not get far enough in good time.
    fn solve_by_sweeps(
        &self,
        roles: &[Role],
        start: Vec<f64>,
        budget: &mut Budget,
    ) -> Result<Option<Enclosure>> {
        let stopping = Stopping::new(self.operator, roles);
        let is_plain = self.discount < 1.0 && roles.iter().all(|&role| role == Role::Continues);
        let operator = if is_plain { self.operator } else { &stopping };
        let guard = (is_nearly_undiscounted(self.discount) && operator.can_end()).then(|| {
            let first_pair = |state: usize| (state, self.operator.actions(state)[0]);
            let is_short = has_short_rows(self.operator, roles.len(), first_pair);
            let sweeps = if is_short { SHORT_ROW_SWEEPS } else { LONG_ROW_SWEEPS };
            Guard::hoping(self.least_costs.clone(), budget.sweeps + sweeps, is_short)
        });
        let mut bracket = Bracket::new(self.settings, operator, self.discount, self.costs, start)?;
        bracket.guard(guard);
        bracket.solve(budget)
    }

    /// Starts from the policy that a search gives. With no discount, bars the states that cannot be sure to end.
    fn solve_from_graph(&self, roles: &mut [Role], budget: &mut Budget) -> Result<Enclosure> {
        let moves = pairs(self.operator).filter(|pair| roles[pair.state as usize] != Role::Stops);
        let mut graph = Graph::new(self.settings, self.operator, moves.collect())?;
        // A policy that stopped wherever it may would leave the way to a reward to be found one step at a time.
        let (is_rewarded, is_listed) = (graph.rewarded_states(), graph.is_listed());
        let (targets, reserves): (Vec<_>, Vec<_>) = (0..roles.len())
            .filter(|&state| roles[state] != Role::Continues)
            .partition(|&state| roles[state] == Role::Stops || is_rewarded[state]);
        let actions = graph.ending_actions(&targets, &reserves, budget)?;
        drop(graph);
        let mut policy: Vec<_> = actions.iter().map(|action| action.unwrap_or(STOP)).collect();
        let mut has_traps = false;
        for (state, role) in roles.iter_mut().enumerate() {
            if *role == Role::Continues && actions[state].is_none() {
                has_traps = true;
                match self.discount == 1.0 {
                    true => *role = Role::Barred,
                    false => policy[state] = self.operator.actions(state)[0] as u32,
                }
            }
        }
        if has_traps && self.discount == 1.0 && self.least_costs.is_none() {
            self.check_that_costs_accrue(roles, budget)?;
        }
        self.solve_from_policy(roles, policy, is_listed, has_traps && self.discount < 1.0, budget)
    }

    /// `policy` ends from every state, unless `has_traps`.
    fn solve_from_policy(
        &self,
        roles: &[Role],
        policy: Vec<u32>,
        has_short_rows: bool,
        has_traps: bool,
        budget: &mut Budget,
    ) -> Result<Enclosure> {
        let stopping = Stopping::new(self.operator, roles);
        let mut bracket =
            Bracket::new(self.settings, &stopping, self.discount, self.costs, vec![0.0; roles.len()])?;
        bracket.guard(Some(Guard::with_policy(self.least_costs.clone(), policy)));
        bracket.expect_rows(has_short_rows || has_traps);
        if has_traps {
            bracket.aim_at_rounding();
        }
        Ok(bracket.solve(budget)?.expect("the guard was given a policy that ends"))
    }

    /// Fails unless every cycle among the barred states has a positive cost. Letting each of them stop makes their
    /// values finite just when that is so.
    fn check_that_costs_accrue(&self, roles: &[Role], budget: &mut Budget) -> Result<()> {
        let swap = |&role: &Role| if role == Role::Barred { Role::MayStop } else { Role::Stops };
        let roles: Vec<_> = roles.iter().map(swap).collect();
        let enclosure = self.solve_from_policy(&roles, vec![STOP; roles.len()], true, false, budget)?;
        if enclosure.has_free_cycle {
            return Err(Error::Unsupported {
                method: "total cost",
                case: "a cycle whose costs cancel and that cannot be left, since their sum has no limit",
                remedy: "give it a way to end, or use a discount",
            });
        }
        Ok(())
    }

    /// Where the policy may rest for ever, takes tied actions that are sure to end, if they prove to be as good.
    fn prefer_ending(&self, enclosure: &mut Enclosure, budget: &mut Budget) -> Result<()> {
        let Self { settings, operator, discount, .. } = *self;
        let followed = policy_pairs(operator, &enclosure.policy).collect();
        let ends = Graph::new(settings, operator, followed)?.ending_actions(&[], &[], budget)?;
        let targets: Vec<_> = (0..ends.len()).filter(|&state| ends[state].is_some()).collect();
        let is_open = |pair: &Pair| {
            ends[pair.state as usize].is_none() && enclosure.values[pair.state as usize].is_finite()
        };
        let open: Vec<_> = pairs(operator).filter(is_open).collect();

        // States of infinite value have no pairs here, so the search avoids them whatever they count for.
        let Enclosure { values, bounds, .. } = &*enclosure;
        let lower = |(value, bound): (&f64, &f64)| if value.is_finite() { value - 2.0 * bound } else { 0.0 };
        let lower: Vec<_> = values.iter().zip(bounds).map(lower).collect();
        let mut is_tied = vec![false; open.len()];
        let compare = |index: usize, expected: f64| {
            let state = open[index].state as usize;
            is_tied[index] = open[index].cost + discount * expected <= values[state] + 2.0 * bounds[state];
        };
        PairSweeps::new(operator).expect(&open, (0..open.len()).collect(), &lower, compare, budget)?;
        let tied = open.iter().zip(is_tied).filter(|entry| entry.1).map(|entry| *entry.0).collect();
        let actions = Graph::new(settings, operator, tied)?.ending_actions(&targets, &[], budget)?;
        let policy: Vec<_> =
            actions.iter().zip(&enclosure.policy).map(|(new, old)| new.unwrap_or(*old)).collect();
        if policy == enclosure.policy {
            return Ok(());
        }

        // Only the states that now end need proving, and they lead to no others, which may as well be free.
        let is_ending = |state: usize| actions[state].or(ends[state]).is_some();
        let ending: Vec<_> = (0..policy.len()).filter(|&state| is_ending(state)).collect();
        let (mut costs, mut start) = (vec![0.0; policy.len()], vec![0.0; policy.len()]);
        for pair in policy_pairs(operator, &policy).filter(|pair| is_ending(pair.state as usize)) {
            (costs[pair.state as usize], start[pair.state as usize]) =
                (pair.cost, values[pair.state as usize]);
        }
        let chain = Restricted::with_costs(operator, &policy, costs);
        let cost = ShortestPath::new(settings, &chain, discount, budget)?.solve_stopping(start, budget)?.0;
        let is_as_good =
            |&state: &usize| cost.values[state] - cost.bounds[state] <= values[state] + bounds[state];
        if cost.status != Status::OutOfSweeps && ending.iter().all(is_as_good) {
            for &state in &ending {
                let (value, bound) = (enclosure.values[state], &mut enclosure.bounds[state]);
                *bound = bound.max((cost.values[state] + cost.bounds[state] - value + *bound) / 2.0);
            }
            enclosure.policy = policy;
        }
        Ok(())
    }
}
