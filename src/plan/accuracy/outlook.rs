//! A solved model as seen from one start: its value there, and where the process then spends its time.

use rayon::prelude::*;

use crate::finite::structured::Scratch;
use crate::plan::assembly::Settings;
use crate::plan::look_ahead::{Choices, Solved, offer_at};
use crate::plan::node_model::NodeModel;
use crate::plan::view::View;
use crate::vector::least;
use crate::{Axis, Error, FiniteMdp, Mdp, Objective, Result};

/// Chooses the index of an action, given a state and a stage.
type Chooser<'a, X> = dyn Fn(&X, usize) -> Result<usize> + Sync + 'a;

pub(in crate::plan) struct Outlook<'a, X> {
    pub(super) solved: &'a Solved<X>,
    pub(super) model: &'a NodeModel<X>,
    /// The cost from the start: the gain, for average cost.
    pub value: f64,
    /// The look-ahead value at the start.
    pub(super) look_ahead: f64,
    /// The magnitude of the first stage's cost.
    first_cost: f64,
    /// The law of the first step, by node.
    pub(super) first_step: Vec<f64>,
    /// `βᵗ·P(Xₜ = node)` for each t from 1 to a finite horizon. Otherwise one layer: their sum, or for average
    /// cost the long-run law.
    pub(super) visits: Vec<Vec<f64>>,
}

impl<'a, X: std::fmt::Debug + Sync> Outlook<'a, X> {
    pub fn new<M: Mdp<State = X>>(
        mdp: &M,
        solved: &'a Solved<X>,
        start: &X,
        settings: &Settings,
    ) -> Result<Self> {
        let model = solved.model.nodes().ok_or(Error::Empty { what: "nodes" })?;
        if solved.values_after(0).is_empty() {
            return Err(Error::Stopped { task: "working back from the horizon" });
        }
        let view = View::new(mdp, &solved.model.quadrature);
        let choices = Choices::on_nodes(&view, model, start, &offer_at(&view, start)?)?;
        let values = choices.action_values(solved.values_after(0), mdp.objective().discount());
        let (action, look_ahead) = least(values).ok_or_else(|| Error::no_feasible_action(start))?;
        let first_step = dense_row(&choices, action, model.sites.nodes.count());
        let solution = &solved.solution;
        let policy = |stage| solution.policy_at(stage).unwrap_or(solution.policy());
        let visits = visits(&solved.model.finite, mdp.objective(), &first_step, &policy, settings)?;
        let value = solution.gain().unwrap_or(look_ahead);
        Ok(Self {
            solved,
            model,
            value,
            look_ahead,
            first_cost: choices.costs[action].abs(),
            first_step,
            visits,
        })
    }

    /// The visits to each node, over all stages.
    pub(super) fn total_visits(&self) -> Vec<f64> {
        (0..self.first_step.len()).map(|node| self.visits.iter().map(|layer| layer[node]).sum()).collect()
    }

    /// What the value would be if each cost were replaced by its magnitude.
    pub(super) fn gross_cost(&self) -> f64 {
        let (solution, discretised) = (&self.solved.solution, &self.solved.model);
        let of_layer = |(layer, visits): (usize, &Vec<f64>)| {
            let terminal = discretised.terminal_costs.as_ref().filter(|_| layer + 1 == self.visits.len());
            let policy = solution.policy_at(layer + 1).unwrap_or(solution.policy());
            let cost = |node: usize| {
                terminal.map_or_else(
                    || discretised.finite.cost(node, policy[node]).unwrap_or(0.0),
                    |costs| costs[node],
                )
            };
            visits.iter().enumerate().map(|(node, visits)| visits * cost(node).abs()).sum::<f64>()
        };
        self.visits.iter().enumerate().map(of_layer).sum::<f64>()
            + solution.gain().map_or(self.first_cost, |_| 0.0)
    }

    /// The share of its time that the process spends outside the box of `axes`, when `choose` controls it.
    pub fn share_outside<M: Mdp<State = X>>(
        &self,
        mdp: &M,
        axes: &[Axis],
        start: &X,
        settings: &Settings,
        choose: &Chooser<'_, X>,
    ) -> Result<f64> {
        let (sites, objective) = (&self.model.sites, mdp.objective());
        let nodes = &sites.nodes;
        let policy_at = |stage| {
            (0..nodes.count())
                .into_par_iter()
                .map(|node| choose(&sites.state(node, &mut Vec::new()), stage))
                .collect()
        };
        let policies: Vec<Vec<usize>> =
            (0..objective.stages().unwrap_or(1)).map(policy_at).collect::<Result<_>>()?;
        let view = View::new(mdp, &self.solved.model.quadrature);
        let choices = Choices::on_nodes(&view, self.model, start, &offer_at(&view, start)?)?;
        let first_step = dense_row(&choices, choose(start, 0)?, nodes.count());
        let visits =
            visits(&self.solved.model.finite, objective, &first_step, &|stage| &policies[stage], settings)?;
        // A node on a face stands for states on both sides of it.
        let inside = |node: usize, axis: usize| {
            let (along, index) = (&nodes.axes[axis], nodes.index(node, axis));
            let y = along.points()[index];
            let low = y.midpoint(along.points()[index.saturating_sub(1)]);
            let high = y.midpoint(along.points()[(index + 1).min(along.points().len() - 1)]);
            let overlap = (high.min(axes[axis].high()) - low.max(axes[axis].low())).max(0.0);
            if along.is_interval() { overlap / (high - low) } else { 1.0 }
        };
        let (mut outside, mut total) = (0.0, 0.0);
        if objective != Objective::Average {
            (outside, total) = (
                f64::from(!axes.iter().zip(sites.coordinates.of(start)).all(|(axis, y)| axis.contains(y))),
                1.0,
            );
        }
        for (node, visits) in visits.iter().flat_map(|layer| layer.iter().enumerate()) {
            outside += visits * (1.0 - (0..axes.len()).map(|axis| inside(node, axis)).product::<f64>());
            total += visits;
        }
        Ok(if total > 0.0 { (outside / total).clamp(0.0, 1.0) } else { 0.0 })
    }
}

fn dense_row(choices: &Choices, action: usize, states: usize) -> Vec<f64> {
    let mut row = vec![0.0; states];
    choices.rows.for_each_entry(action, &mut Scratch::default(), |node, mass| row[node] += mass);
    row
}

fn visits<'a>(
    finite: &FiniteMdp,
    objective: Objective,
    first_step: &[f64],
    policy: &dyn Fn(usize) -> &'a [usize],
    settings: &Settings,
) -> Result<Vec<Vec<f64>>> {
    let discount = objective.discount();
    let scaled =
        |law: &[f64], factor: f64| law.iter().map(|mass| mass.max(0.0) * factor).collect::<Vec<f64>>();
    if let Some(stages) = objective.stages() {
        let (mut sweeps, mut layers) = (finite.operator().improvement(), vec![scaled(first_step, discount)]);
        let mut next = vec![0.0; first_step.len()];
        for stage in 1..stages {
            sweeps.select(&policy(stage).iter().map(|&action| action as u32).collect::<Vec<_>>());
            sweeps.chain().push_forward(&layers[stage - 1], &mut next);
            layers.push(scaled(&next, discount));
        }
        return Ok(layers);
    }
    let survival: f64 = first_step.iter().sum();
    if !survival.is_normal() {
        return Ok(vec![scaled(first_step, 0.0)]);
    }
    let (start, solver) = (scaled(first_step, 1.0 / survival), settings.solver.clone().tolerance(1e-10));
    Ok(vec![match objective {
        Objective::Average => {
            scaled(&solver.rough_stationary_distribution(finite, policy(0), &start)?, survival)
        }
        _ => scaled(
            &solver.occupation(finite, policy(0), &start, discount)?,
            survival * discount / (1.0 - discount),
        ),
    }])
}
