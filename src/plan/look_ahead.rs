//! A solved finite model, read at any real state by looking one step ahead.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::OnceLock;

use super::assembly::Settings;
use super::bin_model::{BinRows, Bins};
use super::node_model::NodeModel;
use super::node_rows::NodeRows;
use super::quadrature::Quadrature;
use super::rules::interpolate::resample;
use super::rules::nodes::{NodeAxis, Nodes};
use super::successors::Successors;
use super::view::{Offer, Screen, View};
use crate::finite::structured::{ProductBlock, Scratch};
use crate::point::Coordinates;
use crate::vector::least;
use crate::{Error, FiniteMdp, Mdp, Quantizer, Result, Solution, Solver, Weighting};

/// The random stream of a look-ahead, which no state of a finite model shares.
const LOOK_AHEAD_ITEM: u64 = u64::MAX;

/// With no more actions than this, a look-ahead values them all.
const FEW_ACTIONS: usize = 5;

/// A row with more than this on one node is too narrow to say anything about the states around its own.
const NARROW: f64 = 0.6;

/// The most entries that are kept to spare a look-ahead some of its actions.
const MOST_CONTINUATIONS: usize = 1 << 24;

/// How a grid's coordinates map to states, and whether they are the states' own.
pub(super) type Chart<X> = (Coordinates<X>, bool);

/// What the states of a finite model stand for.
pub(super) enum States<X> {
    Nodes(Box<NodeModel<X>>),
    /// The bins of the plan's quantizer, as in the papers' model.
    Bins,
}

/// A finite model, and how it lies in the continuous space.
pub(super) struct Discretised<X> {
    pub finite: FiniteMdp,
    pub states: States<X>,
    pub quadrature: Quadrature,
    /// For a finite horizon, the cost of standing at each state when it runs out.
    pub terminal_costs: Option<Vec<f64>>,
}

impl<X: Debug + Sync> Discretised<X> {
    /// The moment-matched model on these nodes.
    pub fn on_nodes<M: Mdp<State = X>>(
        mdp: &M,
        nodes: Nodes,
        chart: Chart<X>,
        settings: &Settings,
    ) -> Result<Self> {
        Self::with_fineness(mdp, nodes, chart, 1, None, settings)
    }

    /// The same with `fineness` times the points of quadrature, and only the rows that pass the `screen`.
    pub fn with_fineness<M: Mdp<State = X>>(
        mdp: &M,
        nodes: Nodes,
        chart: Chart<X>,
        fineness: usize,
        screen: Option<&Screen<'_, X>>,
        settings: &Settings,
    ) -> Result<Self> {
        let quadrature = Quadrature::for_nodes(&nodes.shape, fineness, settings.samples, settings.seed);
        let (model, finite, terminal_costs) = {
            let view = View::new(mdp, &quadrature);
            let (model, finite) = NodeModel::build(&view, nodes, chart.0, chart.1, screen, settings)?;
            let terminal_costs = mdp.objective().stages().map(|_| model.terminal_costs(&view)).transpose()?;
            (model, finite, terminal_costs)
        };
        Ok(Self { finite, states: States::Nodes(Box::new(model)), quadrature, terminal_costs })
    }

    /// The papers' model on these bins.
    pub fn on_bins<M: Mdp<State = X>, Q: Quantizer<State = X>>(
        mdp: &M,
        quantizer: &Q,
        weighting: &Weighting<X>,
        settings: &Settings,
    ) -> Result<Self> {
        let quadrature = Quadrature::for_bins(settings.samples, settings.seed);
        let (finite, terminal_costs) = {
            let view = View::new(mdp, &quadrature);
            let bins = Bins::new(&view, quantizer, weighting)?;
            (bins.build(settings)?, mdp.objective().stages().map(|_| bins.terminal_costs()).transpose()?)
        };
        Ok(Self { finite, states: States::Bins, quadrature, terminal_costs })
    }

    /// Values to start from, solved on every other node. Most of a large solve goes on carrying information
    /// across the grid, which a coarse one does for a small part of the cost.
    fn rough_values<M: Mdp<State = X>>(&self, mdp: &M, settings: &Settings) -> Option<Vec<f64>> {
        let model =
            self.nodes().filter(|_| self.terminal_costs.is_none() && mdp.objective().discount() > 0.9)?;
        let nodes = &model.sites.nodes;
        let coarse = Nodes::new(nodes.axes.iter().map(NodeAxis::coarsened).collect()).ok()?;
        if nodes.count() < 50_000
            || 3 * coarse.count() > nodes.count()
            || crate::model::declared_law(mdp).is_none()
        {
            return None;
        }
        // Any fault of the model shows in the real solve, so here it only costs the head start.
        let solver =
            Solver::new().tolerance(1e-3).max_sweeps(1000).best_effort().memory_limit(settings.memory_limit);
        let settings = Settings { solver, ..settings.clone() }.unobserved();
        let chart = (model.sites.coordinates, model.is_cartesian);
        let solved = Self::on_nodes(mdp, coarse, chart, &settings).ok()?.solve(mdp, None, &settings).ok()?;
        Some(resample(solved.values_after(0), &solved.model.nodes()?.sites.nodes, nodes))
    }

    pub fn solve<M: Mdp<State = X>>(
        self,
        mdp: &M,
        start: Option<&[f64]>,
        settings: &Settings,
    ) -> Result<Solved<X>> {
        let (solver, objective) = (&settings.solver, mdp.objective());
        let rough = start.is_none().then(|| self.rough_values(mdp, settings)).flatten();
        let start = start.or(rough.as_deref());
        let solution = match (&self.terminal_costs, start) {
            (Some(costs), _) => solver.solve_with_terminal_cost(&self.finite, objective, costs)?,
            (None, Some(start)) => solver.solve_from(&self.finite, objective, start)?,
            (None, None) => solver.solve(&self.finite, objective)?,
        };
        let tables = vec![OnceLock::new(); objective.stages().unwrap_or(1)];
        Ok(Solved { model: self, solution, continuations: tables.clone(), tables })
    }
}

impl<X> Discretised<X> {
    pub fn nodes(&self) -> Option<&NodeModel<X>> {
        match &self.states {
            States::Nodes(model) => Some(model),
            States::Bins => None,
        }
    }
}

/// The whole expected cost of each action at one state, with its row.
pub(super) struct Choices {
    pub costs: Vec<f64>,
    pub rows: ProductBlock,
}

impl Choices {
    pub fn on_nodes<M: Mdp>(
        view: &View<'_, M>,
        model: &NodeModel<M::State>,
        x: &M::State,
        offer: &Offer,
    ) -> Result<Self> {
        let (mut rows, source) =
            (NodeRows::new(view, &model.sites, model.is_cartesian), model.sites.coordinates.of(x));
        let costs = (0..offer.costs.len())
            .map(|action| rows.push(x, &source, action, offer))
            .collect::<Result<_>>()?;
        Ok(Self { costs, rows: rows.into_block() })
    }

    fn on_bins<M: Mdp>(
        view: &View<'_, M>,
        quantizer: &dyn Quantizer<State = M::State>,
        x: &M::State,
        offer: &Offer,
    ) -> Result<Self> {
        let mut rows = BinRows::new(view, quantizer);
        let costs =
            (0..offer.costs.len()).map(|action| rows.push(x, action, offer)).collect::<Result<_>>()?;
        Ok(Self { costs, rows: rows.block })
    }

    /// `c(x, u) + β·E next(x′)` for each action.
    pub fn action_values(&self, next: &[f64], discount: f64) -> impl Iterator<Item = f64> {
        let mut scratch = Scratch::default();
        let costs = self.costs.iter().enumerate();
        costs.map(move |(action, cost)| cost + discount * self.rows.expectation(action, next, &mut scratch))
    }
}

pub(super) fn offer_at<M: Mdp>(view: &View<'_, M>, x: &M::State) -> Result<Offer> {
    let mut offer = Offer::default();
    view.offer(x, LOOK_AHEAD_ITEM, &mut offer).map(|()| offer)
}

/// A finite model with its solution.
pub(super) struct Solved<X> {
    pub model: Discretised<X>,
    pub solution: Solution,
    /// In the factored form, the table of the values after each stage, made when it is first read.
    tables: Vec<OnceLock<Vec<f64>>>,
    /// Otherwise, all but the stage cost of each pair's value, by stage, made when it is first read.
    continuations: Vec<OnceLock<Vec<f64>>>,
}

impl<X> Solved<X> {
    /// The values that a look-ahead from `stage` reads.
    pub fn values_after(&self, stage: usize) -> &[f64] {
        match self.model.terminal_costs {
            Some(_) => self.solution.values_at(stage + 1).unwrap_or_default(),
            None => self.solution.relative_values(),
        }
    }

    /// `c(x, u) + β·E v(x′)` for each of the stages and each action; +∞ where that is infeasible or not wanted.
    pub fn action_values<M: Mdp<State = X>>(
        &self,
        view: &View<'_, M>,
        quantizer: &dyn Quantizer<State = X>,
        x: &X,
        stages: Range<usize>,
        wanted: Wanted,
    ) -> Result<Vec<f64>> {
        if self.values_after(stages.start).is_empty() {
            return Err(Error::Stopped { task: "working back from the horizon" });
        }
        let mut offer = offer_at(view, x)?;
        let (actions, discount) = (offer.costs.len(), view.mdp.objective().discount());
        let mut values = Vec::with_capacity(stages.len() * actions);
        if let Some((table, stencils)) = self.model.nodes().and_then(|model| model.stencils(&offer)) {
            view.add_transition_costs(x, &mut offer, &mut Successors::default())?;
            values.resize(stages.len() * actions, 0.0);
            for (stage, layer) in stages.zip(values.chunks_exact_mut(actions)) {
                let smoothed = kept(&self.tables[stage], || {
                    Ok(table.stencils.smoothing.table(self.values_after(stage)))
                })?;
                table.stencils.read_all(smoothed, &stencils, layer);
                layer
                    .iter_mut()
                    .zip(&offer.costs)
                    .for_each(|(value, cost)| *value = cost + discount * *value);
            }
            return Ok(values);
        }
        let choices = match self.model.nodes() {
            Some(model) => {
                if wanted == Wanted::Best {
                    self.drop_beaten_actions(view, model, x, stages.start, &mut offer)?;
                }
                Choices::on_nodes(view, model, x, &offer)?
            }
            None => Choices::on_bins(view, quantizer, x, &offer)?,
        };
        stages.for_each(|stage| values.extend(choices.action_values(self.values_after(stage), discount)));
        Ok(values)
    }

    /// Rows are dear, so this marks as infeasible each action that one rival beats at every corner of the cell of
    /// `x`, when both pay their exact stage cost at `x`. A law wider than the cell changes too little across a cell for such
    /// an action to win inside it.
    pub fn drop_beaten_actions<M: Mdp<State = X>>(
        &self,
        view: &View<'_, M>,
        model: &NodeModel<X>,
        x: &X,
        stage: usize,
        offer: &mut Offer,
    ) -> Result<()> {
        let (sites, actions, finite) = (&model.sites, view.mdp.actions(), &self.model.finite);
        let point = sites.coordinates.of(x);
        let entries = (finite.state_count() * actions.len()).saturating_mul(self.tables.len());
        if actions.len() <= FEW_ACTIONS
            || entries > MOST_CONTINUATIONS
            || !view.is_diffuse()
            || view.mdp.exit_cost().is_some()
            || !sites.contains(&point)
        {
            return Ok(());
        }
        let continuations = kept(&self.continuations[stage], || {
            let mut values =
                finite.action_values(self.values_after(stage), view.mdp.objective().discount())?;
            let (policy, mut row) =
                (self.solution.policy_at(stage).unwrap_or(self.solution.policy()), Vec::new());
            for (node, values) in values.chunks_exact_mut(actions.len()).enumerate() {
                row.clear();
                finite.operator().row(node, policy[node], &mut row);
                if row.iter().any(|entry| entry.1 > NARROW) {
                    values.fill(f64::INFINITY);
                }
                let x = sites.state(node, &mut Vec::new());
                values
                    .iter_mut()
                    .zip(actions)
                    .filter(|pair| pair.0.is_finite())
                    .for_each(|(value, u)| *value -= view.mdp.cost(&x, u));
            }
            Ok(values)
        })?;
        let corners = sites.nodes.corners(&point);
        let value = |corner: usize, action: usize| {
            offer.costs[action] + continuations[corner * actions.len() + action]
        };
        let total = |action: usize| corners.iter().map(|&corner| value(corner, action)).sum::<f64>();
        let Some((rival, _)) = least((0..actions.len()).map(total)) else { return Ok(()) };
        let is_beaten = |action: &usize| {
            corners.iter().all(|&corner| {
                value(corner, *action).is_finite() && value(corner, *action) > value(corner, rival)
            })
        };
        // The rival's neighbours in the list stay, since on a gridded action set they are its closest contenders.
        let beaten: Vec<usize> =
            (0..actions.len()).filter(|action| action.abs_diff(rival) > 1).filter(is_beaten).collect();
        for action in beaten {
            (offer.costs[action], offer.moves[action]) = (f64::INFINITY, false);
        }
        Ok(())
    }
}

/// Which actions a look-ahead must value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    All,
    /// Only those that may be the best.
    Best,
}

/// The contents of `cell`, made if need be. Making them may use the thread pool, whose other jobs may want them
/// too, so no lock is held meanwhile.
fn kept(cell: &OnceLock<Vec<f64>>, make: impl FnOnce() -> Result<Vec<f64>>) -> Result<&[f64]> {
    match cell.get() {
        Some(contents) => Ok(contents),
        None => make().map(|contents| &cell.get_or_init(|| contents)[..]),
    }
}
