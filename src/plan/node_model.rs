//! The moment-matched model: the planner's default on a grid.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::assembly::{Assembled, Meter, Settings, assemble};
use super::node_rows::NodeRows;
use super::rules::jumps::average_over_jumps;
use super::rules::nodes::{NodeAxis, Nodes};
use super::rules::table::Table;
use super::sites::Sites;
use super::successors::Successors;
use super::view::{Offer, Screen, View};
use crate::error::{nonempty, same_length};
use crate::finite::structured::{Costs, Factored, Products, Stencil, StencilBlock};
use crate::model::walls::Wall;
use crate::model::{NoiseForm, checked_terminal_cost};
use crate::point::Coordinates;
use crate::{FiniteMdp, Grid, Mdp, Result, memory};

/// How the states of a moment-matched model lie in the continuous space.
#[derive(Debug)]
pub(super) struct NodeModel<X> {
    pub sites: Sites<X>,
    pub is_cartesian: bool,
    /// In the factored form, the table, and the covariance that it is for if the law could have another.
    table: Option<(Table, Vec<f64>)>,
}

/// The nodes of a grid, within the model's walls.
pub(super) fn nodes_of<M: Mdp>(mdp: &M, grid: &Grid<'_, M::State>, settings: &Settings) -> Result<Nodes> {
    let axes = grid.axes();
    nonempty("axes", axes)?;
    same_length("axes", grid.coordinates.dimension, axes.len())?;
    let counts =
        axes.iter().map(|axis| axis.cell_count() + usize::from(!axis.is_discrete() && !axis.is_periodic()));
    settings.check_size(counts.clone().map(|count| count as f64).product(), mdp.actions().len())?;
    memory::indexable("the grid", counts)?;
    let walls =
        crate::model::declared_law(mdp).filter(|_| grid.is_cartesian).map_or(&[][..], |law| law.walls);
    let axis = |(index, axis)| NodeAxis::new(axis, walls.get(index).copied().unwrap_or([Wall::Open; 2]));
    Nodes::new(axes.iter().enumerate().map(axis).collect::<Result<_>>()?)
}

impl<X: std::fmt::Debug> NodeModel<X> {
    pub fn build<M: Mdp<State = X>>(
        view: &View<'_, M>,
        nodes: Nodes,
        coordinates: Coordinates<X>,
        is_cartesian: bool,
        screen: Option<&Screen<'_, X>>,
        settings: &Settings,
    ) -> Result<(Self, FiniteMdp)>
    where
        X: Sync,
    {
        settings.check_size(nodes.count() as f64, view.mdp.actions().len())?;
        let mut model = Self { sites: Sites::new(view, nodes, coordinates)?, is_cartesian, table: None };
        if is_cartesian && view.is_plainly_additive() && model.sites.suspects.is_empty() {
            let per_axis = if coordinates.dimension == 1 { 17 } else { 5 };
            let mut survey = Survey::default();
            for node in model.sites.nodes.sample(per_axis) {
                let mut offer = Offer::default();
                view.offer(&model.sites.state(node, &mut Vec::new()), 0, &mut offer)?;
                survey.include(view, &offer);
            }
            // A few nodes usually show how far the centres range. If not, the first attempt sees them all.
            for _ in 0..2 {
                if let Some(finite) = model.factored(view, &mut survey, settings)? {
                    return Ok((model, finite));
                }
            }
        }
        let finite = model.by_rows(view, screen, settings)?;
        Ok((model, finite))
    }

    /// The factored form, if the noise allows it and every centre lies on the table that `survey` calls for.
    fn factored<M: Mdp<State = X>>(
        &mut self,
        view: &View<'_, M>,
        survey: &mut Survey,
        settings: &Settings,
    ) -> Result<Option<FiniteMdp>> {
        let (sites, actions) = (&self.sites, view.mdp.actions().len());
        let (states, axes) = (sites.nodes.count(), sites.nodes.axes.len());
        let spare_bytes = settings.memory_limit as f64 - settings.check_size(states as f64, actions)?;
        let (pairs, most_entries) = ((states * actions) as f64, spare_bytes / 32.0);
        let noise = survey.noise.as_ref().filter(|_| !survey.varies);
        let Some(table) =
            noise.and_then(|noise| Table::new(&sites.nodes, noise, &survey.ranges, pairs, most_entries))
        else {
            return Ok(None);
        };
        let covariance = survey.covariance.clone();
        let missed = Mutex::new(survey);
        let fill = |nodes: Range<usize>, costs: &mut [f64], _: &Meter| {
            let (mut offer, mut point, mut next) = (Offer::default(), Vec::new(), Successors::default());
            let (mut stencils, mut fits) = (vec![Stencil::ENDS; costs.len()], true);
            for (node, (costs, stencils)) in
                nodes.zip(costs.chunks_exact_mut(actions).zip(stencils.chunks_exact_mut(actions)))
            {
                let x = sites.state(node, &mut point);
                view.offer(&x, node as u64, &mut offer)?;
                if !(has_covariance(&offer, &covariance)
                    && table.locate(&sites.nodes, &offer.centres, &offer.moves, stencils))
                {
                    let mut survey = missed.lock().unwrap_or_else(PoisonError::into_inner);
                    survey.include(view, &offer);
                    fits = false;
                    if survey.varies {
                        break;
                    }
                    continue;
                }
                view.add_transition_costs(&x, &mut offer, &mut next)?;
                costs.copy_from_slice(&offer.costs);
            }
            Ok(fits.then(|| StencilBlock::new(&stencils, axes, actions)))
        };
        let Assembled { mut costs, blocks, block_states } = assemble(settings, states, actions, 8000, &fill)?;
        let Some(blocks) = blocks.into_iter().collect() else { return Ok(None) };
        self.smooth_costs(view, &mut costs);
        let factored = Factored::new(
            costs,
            Arc::clone(&table.stencils),
            blocks,
            block_states,
            sites.nodes.shape.clone(),
        );
        self.table = Some((table, covariance));
        Ok(Some(FiniteMdp::from_operator(factored)))
    }

    fn by_rows<M: Mdp<State = X>>(
        &self,
        view: &View<'_, M>,
        screen: Option<&Screen<'_, X>>,
        settings: &Settings,
    ) -> Result<FiniteMdp> {
        let (sites, actions, is_cartesian) = (&self.sites, view.mdp.actions().len(), self.is_cartesian);
        let fill = |nodes: Range<usize>, costs: &mut [f64], meter: &Meter| {
            let (mut offer, mut point, mut rows) =
                (Offer::default(), Vec::new(), NodeRows::new(view, sites, is_cartesian));
            for (node, costs) in nodes.zip(costs.chunks_exact_mut(actions)) {
                let (x, bytes) = (sites.state(node, &mut point), rows.block().bytes());
                view.offer(&x, node as u64, &mut offer)?;
                screen.map_or(Ok(()), |screen| screen(&x, &mut offer))?;
                for (action, cost) in costs.iter_mut().enumerate() {
                    *cost = rows.push(&x, &point, action, &offer)?;
                }
                meter.record(rows.block().bytes() - bytes)?;
            }
            Ok((rows.may_end, rows.into_block()))
        };
        let Assembled { mut costs, blocks, block_states } =
            assemble(settings, sites.nodes.count(), actions, 200, &fill)?;
        self.smooth_costs(view, &mut costs);
        let (may_end, blocks): (Vec<bool>, _) = blocks.into_iter().unzip();
        Products::new(costs, blocks, block_states, may_end.contains(&true)).map(FiniteMdp::from_operator)
    }

    fn smooth_costs<M: Mdp<State = X>>(&self, view: &View<'_, M>, costs: &mut Costs) {
        let mdp = view.mdp;
        self.average_over_jumps(view, &mut costs.values, |x, action| {
            let u = &mdp.actions()[action];
            mdp.is_feasible(x, u).then(|| mdp.cost(x, u))
        });
    }

    /// Where states are atoms and not spread out, the cost at a node is exact, and is left alone.
    fn average_over_jumps<M: Mdp<State = X>>(
        &self,
        view: &View<'_, M>,
        costs: &mut [f64],
        cost: impl Fn(&X, usize) -> Option<f64> + Sync,
    ) {
        let (read, exit_cost) = (self.sites.coordinates.read, view.mdp.exit_cost());
        let cost_at = |point: &[f64], action: usize| {
            let x = read(point);
            let is_live = exit_cost.is_none_or(|exit_cost| exit_cost(&x).is_none());
            is_live.then(|| cost(&x, action)).flatten().filter(|cost| cost.is_finite())
        };
        if view.is_diffuse() {
            average_over_jumps(&self.sites.nodes, costs, &cost_at, &|axis| self.nodes_with_atoms(view, axis));
        }
    }

    /// The nodes of an axis that steps land on exactly, as a sample of them shows; the cost there needs no average.
    /// If none lands between nodes, as with a count or a regime, that is all of them.
    fn nodes_with_atoms<M: Mdp<State = X>>(&self, view: &View<'_, M>, axis: usize) -> Vec<bool> {
        let (sites, mut offer, mut next) = (&self.sites, Offer::default(), Successors::default());
        let (along, dimension) = (&sites.nodes.axes[axis], sites.nodes.axes.len());
        let (mut has_atom, mut is_spread, mut points) = (vec![false; along.count()], false, Vec::new());
        for node in sites.nodes.sample(if dimension == 1 { 16 } else { 4 }) {
            let x = sites.state(node, &mut points);
            let actions = if view.offer(&x, node as u64, &mut offer).is_ok() { offer.moves.len() } else { 0 };
            for action in
                (0..actions).step_by(actions.div_ceil(8).max(1)).filter(|&action| offer.moves[action])
            {
                points.clear();
                if view.integrate(&x, action, &offer, &mut next).is_ok() {
                    (sites.coordinates.write)(&next.states, &mut points);
                }
                for (index, share) in points.iter().skip(axis).step_by(dimension).map(|&y| along.locate(y, 0))
                {
                    is_spread |= share > 0.0;
                    has_atom[along.fold(index as isize)] |= share == 0.0;
                }
            }
        }
        has_atom.into_iter().map(|has_atom| has_atom || !is_spread).collect()
    }

    /// The cost of standing at each node when a finite horizon runs out.
    pub fn terminal_costs<M: Mdp<State = X>>(&self, view: &View<'_, M>) -> Result<Vec<f64>> {
        let mut point = Vec::new();
        let costs = (0..self.sites.nodes.count())
            .map(|node| checked_terminal_cost(view.mdp, &self.sites.state(node, &mut point)));
        let mut costs = costs.collect::<Result<Vec<f64>>>()?;
        self.average_over_jumps(view, &mut costs, |x, _| Some(view.mdp.terminal_cost(x)));
        Ok(costs)
    }
}

impl<X> NodeModel<X> {
    /// The table and each action's stencil on it, if the model is factored and they all fit.
    pub fn stencils(&self, offer: &Offer) -> Option<(&Table, Vec<Stencil>)> {
        let (table, _) = self.table.as_ref().filter(|(_, covariance)| has_covariance(offer, covariance))?;
        let mut stencils = vec![Stencil::ENDS; offer.moves.len()];
        table
            .locate(&self.sites.nodes, &offer.centres, &offer.moves, &mut stencils)
            .then_some((table, stencils))
    }
}

/// Whether every move has this covariance. A law with fixed noise lists none, and so always has.
fn has_covariance(offer: &Offer, covariance: &[f64]) -> bool {
    let mut listed = offer.covariances.chunks_exact(covariance.len().max(1)).zip(&offer.moves);
    listed.all(|(own, &moves)| !moves || own == covariance)
}

/// What some states show of an additive law.
#[derive(Default)]
struct Survey {
    noise: Option<NoiseForm>,
    /// The first covariance that the law listed.
    covariance: Vec<f64>,
    varies: bool,
    /// The least and the greatest centre on each axis.
    ranges: Vec<[f64; 2]>,
}

impl Survey {
    fn include<M: Mdp>(&mut self, view: &View<'_, M>, offer: &Offer) {
        for law in (0..offer.moves.len())
            .filter(|&action| offer.moves[action])
            .filter_map(|action| view.additive(offer, action))
        {
            if self.noise.is_none() {
                self.noise = Some(law.noise());
                self.covariance =
                    law.covariance().filter(|_| !offer.covariances.is_empty()).unwrap_or_default().to_vec();
                self.ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; law.centre.len()];
            }
            for (range, &centre) in self.ranges.iter_mut().zip(law.centre) {
                *range = [range[0].min(centre), range[1].max(centre)];
            }
        }
        self.varies |= !has_covariance(offer, &self.covariance);
    }
}
