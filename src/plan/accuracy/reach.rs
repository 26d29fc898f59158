//! Widening the box to wherever the process goes. A face only moves along true steps of the process, so the model
//! is not asked about states far from those that it can reach.

use super::Outlook;
use super::scout::{Scout, at_point};
use crate::plan::assembly::Settings;
use crate::plan::look_ahead::{Discretised, Solved};
use crate::plan::rules::interpolate::resample;
use crate::plan::rules::nodes::{NodeAxis, Nodes};
use crate::plan::view::View;
use crate::scalar_law::NORMAL_REACH;
use crate::{Error, Mdp, Result};

/// A tail that holds less than this share of the cost is beyond the process's reach.
const NEGLIGIBLE: f64 = 1e-7;

/// The ratio of each new cell to the one before it.
const GROWTH: f64 = 1.3;

/// A box that has at least doubled this often is following a process that never stops spreading.
pub(super) const MOST_WIDENINGS: usize = 24;

/// How many widths of the box beyond each face a better region is looked for.
const FAR: f64 = 64.0;

/// Solves on ever wider grids until the process from `start` stays inside. Returns `None` if it already does.
pub(in crate::plan) fn widen<M: Mdp>(
    mdp: &M,
    solved: &Solved<M::State>,
    start: &M::State,
    settings: &Settings,
) -> Result<Option<Solved<M::State>>> {
    let (mut widest, mut last_value, mut change) = (None, f64::NAN, f64::INFINITY);
    for _ in 0..MOST_WIDENINGS {
        let outlook = Outlook::new(mdp, widest.as_ref().unwrap_or(solved), start, settings)?;
        (change, last_value) = (((outlook.value - last_value) / outlook.value).abs(), outlook.value);
        let wider = match wider_nodes(mdp, &outlook, start)? {
            Some(nodes) => Some(solve_again(mdp, &outlook, nodes, settings)?),
            None => better_far_away(mdp, &outlook, start, settings)?,
        };
        let Some(wider) = wider else { return Ok(widest) };
        widest = Some(wider);
    }
    Err(Error::TargetMissed { reached: change, target: 0.0, cause: UNSTABLE })
}

pub(super) const UNSTABLE: &str = "the controlled process keeps spreading, so its cost may be infinite";

/// Solves on other nodes, starting from the values in hand.
pub(super) fn solve_again<M: Mdp>(
    mdp: &M,
    outlook: &Outlook<'_, M::State>,
    nodes: Nodes,
    settings: &Settings,
) -> Result<Solved<M::State>> {
    settings.check_size(nodes.count() as f64, mdp.actions().len())?;
    let start = resample(outlook.solved.values_after(0), &outlook.model.sites.nodes, &nodes);
    let chart = (outlook.model.sites.coordinates, outlook.model.is_cartesian);
    Discretised::on_nodes(mdp, nodes, chart, settings)?.solve(mdp, Some(&start), settings)
}

/// The nodes with further cells on each side where the process leaves them, if it does.
pub(super) fn wider_nodes<M: Mdp>(
    mdp: &M,
    outlook: &Outlook<'_, M::State>,
    start: &M::State,
) -> Result<Option<Nodes>> {
    let sites = &outlook.model.sites;
    let (nodes, view) = (&sites.nodes, View::new(mdp, &outlook.solved.model.quadrature));
    let scout = Scout { view: &view, chart: (sites.coordinates, outlook.model.is_cartesian) };
    let (visits, weights) = (outlook.total_visits(), importance(outlook));
    let start = sites.coordinates.of(start);

    // Every action is tried, since a better one may lead to where the box hides it.
    let (mut reach, mut sources) = (at_point(&start), at_point(&start));
    let frontier = frontier(nodes, &weights).into_iter().map(|node| {
        let mut point = Vec::new();
        sites.state(node, &mut point);
        point
    });
    for point in frontier.chain([start.clone()]) {
        let before = reach.clone();
        scout.step(&point, None, NORMAL_REACH, &mut reach)?;
        for (axis, side) in sides(nodes).filter(|&(axis, side)| before[axis][side] != reach[axis][side]) {
            sources[axis][side].clone_from(&point);
        }
    }

    let (mut axes, mut is_wider) = (nodes.axes.clone(), false);
    for (axis, side) in sides(nodes) {
        let (along, outwards) = (&nodes.axes[axis], [-1.0, 1.0][side]);
        let (face, end) = ([along.low(), along.high()][side], side * (along.count() - 1));
        let rounding = 256.0 * along.rounding();
        let gap = if along.is_discrete { 0.0 } else { along.gap(end as isize) };
        // Where steps are far shorter than the cells, the face itself holds next to nothing of the end cell's mass.
        let end_cell = end.saturating_sub(side)..(end + 2 - side).min(along.count());
        let is_busy = nodes.marginal(&weights, axis)[end_cell].iter().sum::<f64>() > NEGLIGIBLE;
        let margin = if is_busy { rounding } else { rounding.max(gap) };
        if outwards * (reach[axis][side][axis] - face) <= margin {
            continue;
        }
        let target = scout.last_usable(&sources[axis][side], &reach[axis][side]);
        let is_blocked = target != reach[axis][side];
        if outwards * (target[axis] - face) <= if is_blocked { margin.max(0.05 * gap) } else { margin } {
            if nodes.marginal(&visits, axis)[end] > 1e-3 * visits.iter().sum::<f64>() {
                scout
                    .check_defined(&reach[axis][side], (reach[axis][side][axis] - face).abs() < 0.25 * gap)?;
            }
            continue;
        }
        let goal = face + outwards * (along.high() - along.low());
        let limit = if is_busy && !is_blocked {
            scout.walk(target, (axis, side), goal, NORMAL_REACH, f64::INFINITY)?
        } else {
            target[axis]
        };
        // A process that only creeps towards a limit is as good as there.
        if outwards * (limit - face) > 1e-3 * gap {
            (axes[axis], is_wider) = (extended(&axes[axis], side, limit), true);
        }
    }
    is_wider.then(|| Nodes::new(axes)).transpose()
}

/// A solution whose policy gains by going beyond the box, if there is one. The policy in hand shows no sign of a
/// reward that lies several costly steps out, so this extends each axis as far as the actions alone can drive it.
pub(super) fn better_far_away<M: Mdp>(
    mdp: &M,
    outlook: &Outlook<'_, M::State>,
    start: &M::State,
    settings: &Settings,
) -> Result<Option<Solved<M::State>>> {
    let (sites, objective) = (&outlook.model.sites, mdp.objective());
    let (nodes, view) = (&sites.nodes, View::new(mdp, &outlook.solved.model.quadrature));
    let scout = Scout { view: &view, chart: (sites.coordinates, outlook.model.is_cartesian) };
    let steps = objective
        .stages()
        .map_or((NEGLIGIBLE.ln() / objective.discount().ln()).abs(), |stages| stages as f64);
    let (mut axes, mut is_wider) = (nodes.axes.clone(), false);
    for (axis, side) in sides(nodes).filter(|_| mdp.actions().len() > 1) {
        let (along, outwards) = (&nodes.axes[axis], [-1.0, 1.0][side]);
        let (face, width) = ([along.low(), along.high()][side], along.high() - along.low());
        let limit =
            scout.walk(sites.coordinates.of(start), (axis, side), face + outwards * FAR * width, 0.0, steps);
        if let Some(limit) =
            limit.ok().filter(|limit| outwards * (limit - face) > 0.1 * width + 256.0 * along.rounding())
        {
            (axes[axis], is_wider) = (extended(&axes[axis], side, limit), true);
        }
    }
    let solve = || {
        let solved = solve_again(mdp, outlook, Nodes::new(axes)?, settings)?;
        let far = Outlook::new(mdp, &solved, start, settings)?;
        let (visits, far_nodes) = (far.total_visits(), &far.model.sites.nodes);
        let outside =
            visits.iter().enumerate().filter(|&(node, _)| !sites.contains(&far_nodes.coordinates(node)));
        let is_used = outside.map(|entry| entry.1).sum::<f64>() > 1e-4 * visits.iter().sum::<f64>();
        Ok((is_used && far.value < outlook.value).then_some(solved))
    };
    // The process need never go out there, so a model that is not defined there is not at fault.
    match is_wider.then(solve) {
        Some(stopped @ Err(Error::Stopped { .. })) => stopped,
        outcome => Ok(outcome.and_then(Result::ok).flatten()),
    }
}

/// The faces that may move. An axis of one node may yet turn out to vary.
fn sides(nodes: &Nodes) -> impl Iterator<Item = (usize, usize)> {
    let may_move = |&axis: &usize| nodes.axes[axis].is_interval() || nodes.axes[axis].points().len() == 1;
    (0..nodes.axes.len()).filter(may_move).flat_map(|axis| [(axis, 0), (axis, 1)])
}

/// Each node's share of the visits, raised where its value is extreme: a rare state matters if it is costly.
fn importance<X: std::fmt::Debug + Sync>(outlook: &Outlook<'_, X>) -> Vec<f64> {
    let (visits, values) = (outlook.total_visits(), outlook.solved.values_after(0));
    let total = visits.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mean = |of: &dyn Fn(f64) -> f64| {
        visits.iter().zip(values).map(|(visits, &value)| visits * of(value)).sum::<f64>() / total
    };
    let centre = mean(&|value| value);
    let spread = mean(&|value| (value - centre).abs()).max(1e-9 * centre.abs()).max(f64::MIN_POSITIVE);
    visits
        .iter()
        .zip(values)
        .map(|(visits, value)| visits / total * (1.0 + (value - centre).abs() / spread) / 2.0)
        .collect()
}

/// The nodes to explore from: some of all that matter, and some of the outermost on each side.
fn frontier(nodes: &Nodes, weights: &[f64]) -> Vec<usize> {
    let some_of = |list: Vec<usize>, count: usize| {
        let last = list.len().saturating_sub(1);
        (0..count.min(list.len())).map(move |pick| list[pick * last / (count.min(last + 1) - 1).max(1)])
    };
    let cutoff = NEGLIGIBLE * nodes.shape.iter().copied().max().unwrap_or(1) as f64 / nodes.count() as f64;
    let busy: Vec<usize> = (0..nodes.count()).filter(|&node| weights[node] > cutoff).collect();
    let mut chosen: Vec<usize> = some_of(busy.clone(), 32).collect();
    for (axis, side) in sides(nodes) {
        let indices = busy.iter().map(|&node| nodes.index(node, axis));
        let outermost = if side == 0 { indices.min() } else { indices.max() };
        let edge = busy.iter().copied().filter(|&node| Some(nodes.index(node, axis)) == outermost);
        for node in some_of(edge.collect(), 8) {
            let is_face = |&next: &usize| nodes.index(next, axis) == side * (nodes.shape[axis] - 1);
            chosen.push(nodes.neighbour(node, axis, 2 * side as isize - 1).filter(is_face).unwrap_or(node));
        }
    }
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}

/// `axis` with growing cells added on one side, out to `limit`.
fn extended(axis: &NodeAxis, side: usize, limit: f64) -> NodeAxis {
    let mut points = axis.points().to_vec();
    if side == 0 {
        points.reverse();
    }
    let distance = (limit - points[points.len() - 1]).abs();
    let mut gap = if axis.is_discrete { distance / 16.0 } else { axis.gap((side * axis.count()) as isize) };
    // A sliver would make a poor cell, so the end cell stretches instead.
    if distance < 0.5 * gap {
        points.pop();
    }
    let (face, mut offsets) = (points[points.len() - 1], vec![0.0]);
    while offsets[offsets.len() - 1] + 0.5 * gap < distance {
        // The first new cell is no wider than the old, so that the old face keeps its accuracy.
        offsets.push(offsets[offsets.len() - 1] + gap);
        gap *= GROWTH;
    }
    let last = offsets.pop().unwrap_or(1.0);
    points.extend(offsets.iter().skip(1).map(|offset| face + (limit - face) * (offset / last)));
    points.push(limit);
    if side == 0 {
        points.reverse();
    }
    axis.with_points(points)
}
