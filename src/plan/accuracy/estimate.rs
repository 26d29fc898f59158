//! The error that the cells cause, from the Bellman residual of the solution's cubic interpolant.
//!
//! If V̂ is any function and r = TV̂ − V̂, then V* − TV̂ at the start is about `Σ βᵗ·E r(Xₜ)` over t ≥ 1, and the
//! error in the average cost is the long-run mean of r. Here T is the same construction on a grid that is finer
//! along one axis at a time, which also says which axis and which cells are to blame. Residuals are taken in
//! magnitude: they change sign as the kinks of V move against the grid, and their cancelling is luck.

use super::Outlook;
use crate::plan::assembly::Settings;
use crate::plan::look_ahead::{Choices, Discretised, offer_at};
use crate::plan::rules::interpolate::resample;
use crate::plan::rules::nodes::Nodes;
use crate::plan::view::{Offer, View};
use crate::vector::least;
use crate::{Error, Mdp, Result};

/// Makes up for the part of the error that the finer grid shares.
const MARGIN: f64 = 1.25;

/// Sampled rows have residuals that are mostly noise, which does cancel. They are summed with their signs over
/// this many stretches of each axis.
const STRETCHES: f64 = 8.0;

/// With more actions than this, the fine model leaves out those that are beaten.
const MANY_ACTIONS: usize = 8;

pub(in crate::plan) struct Estimate {
    pub total: f64,
    /// The part of the total that each cell of each axis is to blame for.
    pub(super) by_cell: Vec<Vec<f64>>,
}

pub(in crate::plan) fn estimate<M: Mdp>(
    mdp: &M,
    outlook: &Outlook<'_, M::State>,
    start: &M::State,
    settings: &Settings,
) -> Result<Estimate> {
    let nodes = &outlook.model.sites.nodes;
    let mut by_cell: Vec<Vec<f64>> =
        nodes.axes.iter().map(|axis| vec![0.0; axis.points().len() - 1]).collect();
    let mut total = 0.0;
    let mut axes: Vec<usize> = (0..nodes.axes.len()).filter(|&axis| !nodes.axes[axis].is_discrete).collect();
    let parts = [1, 4, 3][axes.len().min(2)];
    // With no axis to refine, there are still the quadrature and the solver to check.
    axes.extend(axes.is_empty().then_some(0));
    for axis in axes {
        let errors = along_axis(mdp, outlook, start, (axis, parts), settings)?;
        total += errors.iter().sum::<f64>();
        let cells = by_cell[axis].len();
        for (index, error) in errors.into_iter().enumerate().filter(|_| cells > 0) {
            by_cell[axis][(index / parts).min(cells - 1)] += error;
        }
    }
    Ok(Estimate { total, by_cell })
}

/// The error at each node of one axis, once its cells are cut into `parts`.
fn along_axis<M: Mdp>(
    mdp: &M,
    outlook: &Outlook<'_, M::State>,
    start: &M::State,
    (axis, parts): (usize, usize),
    settings: &Settings,
) -> Result<Vec<f64>> {
    let (solved, sites, discount) = (outlook.solved, &outlook.model.sites, mdp.objective().discount());
    let coarse = &sites.nodes;
    let nodes =
        if parts > 1 { coarse.with_axis(axis, coarse.axes[axis].subdivided(parts))? } else { coarse.clone() };
    // One sweep is all that is wanted of the fine model, so it needs no rows for actions that are well beaten.
    let coarse_view = View::new(mdp, &solved.model.quadrature);
    let screen = |x: &M::State, offer: &mut Offer| {
        solved.drop_beaten_actions(&coarse_view, outlook.model, x, 0, offer)
    };
    let is_screened = mdp.actions().len() > MANY_ACTIONS && mdp.objective().stages().is_none();
    let chart = (sites.coordinates, outlook.model.is_cartesian);
    let fine =
        Discretised::with_fineness(mdp, nodes.clone(), chart, 2, is_screened.then_some(&screen), settings)?;
    let model = fine.nodes().ok_or(Error::Empty { what: "nodes" })?;
    let interpolant = |stage: usize| resample(solved.values_after(stage), coarse, &nodes);
    let view = View::new(mdp, &fine.quadrature);
    let (is_sampled, is_diffuse) = (view.is_sampled(), view.is_diffuse());

    let mut errors = vec![0.0; nodes.shape[axis]];
    let mut masses = errors.clone();
    let (mut sweeps, gain) = (fine.finite.operator().improvement(), solved.solution.gain());
    let (mut improved, mut policy) = (vec![0.0; nodes.count()], vec![0; nodes.count()]);
    for (layer, visits) in outlook.visits.iter().enumerate() {
        let values = interpolant(layer);
        match &fine.terminal_costs {
            Some(costs) if layer + 1 == outlook.visits.len() => improved.copy_from_slice(costs),
            Some(_) => sweeps.improve(&interpolant(layer + 1), discount, &mut improved, &mut policy)?,
            None => sweeps.improve(&values, discount, &mut improved, &mut policy)?,
        }
        let residual = |node: usize| {
            if model.sites.is_live(node) { improved[node] - values[node] - gain.unwrap_or(0.0) } else { 0.0 }
        };
        share_out(visits, coarse, &nodes, axis, parts, |node, index, mass| {
            let error = match (is_sampled, is_diffuse) {
                (true, _) => residual(node),
                (_, true) => residual(node).abs(),
                // Atoms may all sit where the residual peaks, as they do on the kinks of V.
                _ => {
                    let around = (1 - parts as isize..parts as isize)
                        .filter_map(|step| nodes.neighbour(node, axis, step));
                    around.map(|node| residual(node).abs()).fold(0.0, f64::max)
                }
            };
            errors[index] += mass * error;
            masses[index] += mass;
        });
    }
    if is_sampled {
        sum_over_stretches(&mut errors, &masses);
    }
    if gain.is_none() {
        let choices = Choices::on_nodes(&view, model, start, &offer_at(&view, start)?)?;
        let (_, look_ahead) = least(choices.action_values(&interpolant(0), discount))
            .ok_or_else(|| Error::no_feasible_action(start))?;
        let survival: f64 = outlook.first_step.iter().sum();
        let change = (look_ahead - outlook.look_ahead).abs();
        if survival > 1e-6 {
            share_out(&outlook.first_step, coarse, &nodes, axis, parts, |_, index, mass| {
                errors[index] += change * mass / survival
            });
        } else {
            errors[nodes.axes[axis]
                .locate(sites.coordinates.of(start)[axis], 0)
                .0
                .min(nodes.shape[axis] - 1)] += change;
        }
    }
    Ok(errors.into_iter().map(|error| MARGIN * error).collect())
}

/// Shares the mass of each coarse node among the fine ones around it, and visits each with its index on the axis.
fn share_out(
    masses: &[f64],
    coarse: &Nodes,
    fine: &Nodes,
    axis: usize,
    parts: usize,
    mut visit: impl FnMut(usize, usize, f64),
) {
    let (along, stride, reach) = (&fine.axes[axis], coarse.strides[axis], parts as isize - 1);
    for (node, &mass) in masses.iter().enumerate().filter(|entry| *entry.1 > 0.0) {
        let centre = (coarse.index(node, axis) * parts) as isize;
        let first = node / (stride * coarse.shape[axis]) * stride * fine.shape[axis] + node % stride;
        let exists =
            |step: &isize| along.is_periodic || (0..along.count() as isize).contains(&(centre + step));
        let hat = |step: isize| (parts as isize - step.abs()) as f64;
        let total: f64 = (-reach..=reach).filter(exists).map(hat).sum();
        for step in (-reach..=reach).filter(exists) {
            let index = along.fold(centre + step);
            visit(first + index * stride, index, mass * hat(step) / total);
        }
    }
}

/// Replaces signed errors by the magnitudes of their sums over stretches of equal mass, shared out by mass.
fn sum_over_stretches(errors: &mut [f64], masses: &[f64]) {
    let (enough, mut first, mut mass) = (masses.iter().sum::<f64>() / STRETCHES, 0, 0.0);
    for last in 0..errors.len() {
        mass += masses[last];
        if mass > 0.0 && (mass >= enough || last + 1 == errors.len()) {
            let rate = errors[first..=last].iter().sum::<f64>().abs() / mass;
            (first..=last).for_each(|index| errors[index] = rate * masses[index]);
            (first, mass) = (last + 1, 0.0);
        }
    }
}
