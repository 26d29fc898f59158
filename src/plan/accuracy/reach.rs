//! Widening the box to wherever the process goes. A face only moves along true steps of the process, so the model
//! is not asked about states far from those that it can reach.

use super::Outlook;
use crate::model::walls::Wall;
use crate::plan::assembly::Settings;
use crate::plan::look_ahead::{Chart, Discretised, Solved, offer_at};
use crate::plan::rules::independent::AxisNoise;
use crate::plan::rules::interpolate::resample;
use crate::plan::rules::nodes::{NodeAxis, Nodes};
use crate::plan::successors::{Successors, border};
use crate::plan::view::View;
use crate::scalar_law::NORMAL_REACH;
use crate::{Error, Mdp, Result};

/// A tail that holds less than this share of the cost is beyond the process's reach.
const NEGLIGIBLE: f64 = 1e-7;

/// The ratio of each new cell to the one before it.
const GROWTH: f64 = 1.3;

/// A box that has at least doubled this often is following a process that never stops spreading.
pub(super) const MOST_WIDENINGS: usize = 24;

/// The points of quadrature that one walk outwards may spend.
const WALK_BUDGET: usize = 2_000_000;

/// For each axis, the farthest point below and above.
pub(super) type Extremes = Vec<[Vec<f64>; 2]>;

/// Explores the true process one step at a time.
pub(super) struct Scout<'a, 'b, M: Mdp> {
    pub view: &'b View<'a, M>,
    pub chart: Chart<M::State>,
}

impl<M: Mdp> Scout<'_, '_, M> {
    /// Pushes `extremes` out to the next states from `point`, under `action` or else under all. Those beyond
    /// `score` normal deviations are left out. Returns the work done.
    pub fn step(
        &self,
        point: &[f64],
        action: Option<usize>,
        score: f64,
        extremes: &mut Extremes,
    ) -> Result<usize> {
        let (view, (coordinates, is_cartesian)) = (self.view, self.chart);
        let x = (coordinates.read)(point);
        let (offer, dimension, tail) = (offer_at(view, &x)?, point.len(), crate::normal::cdf(-score));
        let (mut next, mut points, mut work) = (Successors::default(), Vec::new(), 64);
        for action in (0..offer.moves.len())
            .filter(|&index| offer.moves[index] && action.is_none_or(|only| only == index))
        {
            points.clear();
            if let Some(law) = view.additive(&offer, action).filter(|_| is_cartesian) {
                for (axis, sign) in (0..dimension).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]) {
                    points.extend((0..dimension).map(|other| {
                        let shift = match (law.on_axis(other), law.on_axis(axis), law.covariance()) {
                            (AxisNoise::Other(noise), ..) if other == axis => {
                                noise.near_quantile(sign * score)
                            }
                            (AxisNoise::Other(noise), ..) => noise.median(),
                            (_, AxisNoise::Gaussian(variance), Some(covariance)) if variance > 0.0 => {
                                sign * score * covariance[axis * dimension + other] / variance.sqrt()
                            }
                            _ => 0.0,
                        };
                        view.walls().get(other).map_or(law.centre[other] + shift, |&walls| {
                            stop_at(walls, law.centre[other] + shift)
                        })
                    }));
                }
            } else {
                view.integrate(&x, action, &offer, &mut next)?;
                (coordinates.write)(&next.states, &mut points);
                if let Some(index) = points.iter().position(|y| !y.is_finite()) {
                    return Err(Error::not_finite(
                        "next state",
                        &next.states[index / dimension],
                        &x,
                        &view.mdp.actions()[action],
                    ));
                }
                let weights = next.tensor.map_or(&next.weights, |tensor| &tensor.weights);
                if score < NORMAL_REACH {
                    points = central(&points, weights, dimension, tail);
                }
            }
            work += points.len();
            for point in points.chunks_exact(dimension) {
                for (axis, [low, high]) in extremes.iter_mut().enumerate() {
                    if point[axis] < low[axis] {
                        low.copy_from_slice(point);
                    }
                    if point[axis] > high[axis] {
                        high.copy_from_slice(point);
                    }
                }
            }
        }
        Ok(work)
    }

    /// Whether the process can act at `point`.
    pub fn is_usable(&self, point: &[f64]) -> bool {
        let x = (self.chart.0.read)(point);
        matches!(self.view.exit_cost(&x), Ok(None))
            && offer_at(self.view, &x).is_ok_and(|offer| offer.costs.iter().any(|cost| cost.is_finite()))
    }

    /// The last usable point on the way from a usable one to `target`.
    pub fn last_usable(&self, from: &[f64], target: &[f64]) -> Vec<f64> {
        if self.is_usable(target) {
            return target.to_vec();
        }
        let mut last = from.to_vec();
        border(|share| {
            let point: Vec<f64> = from.iter().zip(target).map(|(a, b)| a + share * (b - a)).collect();
            let is_usable = self.is_usable(&point);
            if is_usable {
                last = point;
            }
            is_usable
        });
        last
    }

    /// Takes the most outward step again and again, until it passes `goal` or gets no further.
    fn walk(&self, mut point: Vec<f64>, (axis, side): (usize, usize), goal: f64) -> Result<f64> {
        let (outwards, origin, mut work, mut first_step) = ([-1.0, 1.0][side], point[axis], 0, None);
        while outwards * (goal - point[axis]) > 0.0 {
            let mut extremes = at_point(&point);
            work += self.step(&point, None, NORMAL_REACH, &mut extremes)?;
            let next = self.last_usable(&point, &extremes[axis][side]);
            let step = outwards * (next[axis] - point[axis]);
            let first_step = *first_step.get_or_insert(step);
            if step <= (4.0 * f64::EPSILON * point[axis].abs()).max(1e-6 * first_step) {
                break;
            } else if next != extremes[axis][side] {
                return Ok(next[axis]);
            }
            point = next;
            if work > WALK_BUDGET {
                // The steps are too short to follow. If they are shrinking, they end about this much further on.
                let left = (point[axis] - origin).abs() * step / (first_step - step).max(0.0);
                let (mut target, walls) = (point.clone(), self.view.walls().get(axis).copied());
                target[axis] += 0.5 * outwards * left.min(outwards * (goal - point[axis])).max(0.0);
                target[axis] = stop_at(walls.unwrap_or([Wall::Open; 2]), target[axis]);
                return Ok(self.last_usable(&point, &target)[axis]);
            }
        }
        Ok(point[axis])
    }

    /// Reports a state beyond a face at which the model breaks down. An infinite cost or the end of the process
    /// is no breakdown.
    fn check_defined(&self, point: &[f64]) -> Result<()> {
        let (mdp, x) = (self.view.mdp, (self.chart.0.read)(point));
        if self.view.exit_cost(&x)?.is_some()
            || mdp.actions().iter().any(|u| mdp.is_feasible(&x, u) && mdp.cost(&x, u) == f64::INFINITY)
        {
            return Ok(());
        }
        offer_at(self.view, &x)?;
        if self.view.has_feasible_action(&x) { Ok(()) } else { Err(Error::no_feasible_action(&x)) }
    }
}

/// A step that a wall would turn back shows that the wall is within reach.
fn stop_at(walls: [Wall; 2], y: f64) -> f64 {
    let [low, high] = walls.map(Wall::position);
    y.max(low.unwrap_or(f64::NEG_INFINITY)).min(high.unwrap_or(f64::INFINITY))
}

pub(super) fn at_point(point: &[f64]) -> Extremes {
    vec![[point.to_vec(), point.to_vec()]; point.len()]
}

/// On each axis, the two points beyond which there is a mass of at most `tail`.
fn central(points: &[f64], weights: &[f64], dimension: usize, tail: f64) -> Vec<f64> {
    let (mut order, mut kept): (Vec<usize>, _) = ((0..weights.len()).collect(), Vec::new());
    for (axis, sign) in (0..dimension).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
        order.sort_by(|a, b| {
            (sign * points[a * dimension + axis]).total_cmp(&(sign * points[b * dimension + axis]))
        });
        let mut beyond = 0.0;
        let first = order.iter().find(|&&index| {
            beyond += weights[index];
            beyond > tail
        });
        kept.extend(first.into_iter().flat_map(|index| &points[index * dimension..][..dimension]));
    }
    kept
}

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
        let Some(nodes) = wider_nodes(mdp, &outlook, start)? else { return Ok(widest) };
        widest = Some(solve_again(mdp, &outlook, nodes, settings)?);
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
                scout.check_defined(&reach[axis][side])?;
            }
            continue;
        }
        let goal = face + outwards * (along.high() - along.low());
        let limit =
            if is_busy && !is_blocked { scout.walk(target, (axis, side), goal)? } else { target[axis] };
        // A process that only creeps towards a limit is as good as there.
        if outwards * (limit - face) > 1e-3 * gap {
            (axes[axis], is_wider) = (extended(&axes[axis], side, limit), true);
        }
    }
    is_wider.then(|| Nodes::new(axes)).transpose()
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
