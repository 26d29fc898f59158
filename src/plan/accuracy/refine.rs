//! Choosing the grid: widen, estimate, refine, and repeat.

use super::Outlook;
use super::estimate::{Estimate, estimate};
use super::reach::{MOST_WIDENINGS, UNSTABLE, better_far_away, solve_again, wider_nodes};
use super::regrid::{FEWEST_CELLS, refinements, regrid};
use super::scout::{Scout, at_point};
use crate::model::cost_if_ended;
use crate::model::walls::Wall;
use crate::plan::assembly::Settings;
use crate::plan::look_ahead::{Discretised, Solved};
use crate::plan::quadrature::Quadrature;
use crate::plan::rules::nodes::{NodeAxis, Nodes};
use crate::plan::view::View;
use crate::point::{Coordinates, is_finite};
use crate::{Axis, Error, GridQuantizer, Mdp, Point, Result, Task, linspace};

/// The rounds of refining after which the search gives up.
const MOST_REFINEMENTS: usize = 40;

/// The search also gives up when this many refinements in a row fail to cut the error by a fifth.
const MOST_STALLS: usize = 5;

/// A value counts as at least this share of its gross cost.
const LEAST_SHARE: f64 = 0.01;

/// The most draws that one finite model may take from a kernel that can only sample.
const MOST_DRAWS: f64 = 2e9;

pub(in crate::plan) struct Refined<X> {
    pub quantizer: GridQuantizer<X>,
    pub solved: Solved<X>,
    pub settings: Settings,
    pub was_stopped: bool,
}

/// What a round found.
enum Verdict {
    Accurate,
    Stopped,
    Widen(Nodes),
    Refine(Nodes),
}

pub(in crate::plan) fn refine<M: Mdp<State: Point>>(
    mdp: &M,
    start: &M::State,
    tolerance: f64,
    settings: Settings,
) -> Result<Refined<M::State>> {
    if !is_finite(start) {
        return Err(Error::invalid_state(start));
    }
    let mut search = Search {
        mdp,
        start: *start,
        tolerance,
        settings: settings.precise(),
        reached: f64::INFINITY,
        rounds: [0; 2],
        stalls: 0,
    };
    let nodes = search.first_nodes()?;
    let mut solved = Discretised::on_nodes(mdp, nodes, (Coordinates::of_point(), true), &search.settings)?
        .solve(mdp, None, &search.settings)?;
    let was_stopped = loop {
        match search.round(&solved) {
            Ok(Ok(next)) => solved = next,
            Ok(Err(was_stopped)) => break was_stopped,
            Err(Error::Stopped { .. }) => break true,
            Err(Error::TooLarge { .. }) => {
                return Err(search.missed("a finer grid would pass the memory limit"));
            }
            Err(Error::Overflow { .. }) => return Err(search.missed(UNSTABLE)),
            Err(error) => return Err(error),
        }
    };
    let axes = solved.model.nodes().map_or(&[][..], |model| &model.sites.nodes.axes);
    let axis = |nodes: &NodeAxis| {
        if nodes.is_discrete { Axis::discrete(nodes.points()) } else { Axis::from_edges(nodes.points()) }
    };
    let quantizer = GridQuantizer::new(axes.iter().map(axis).collect::<Result<Vec<_>>>()?)?;
    Ok(Refined { quantizer, solved, settings: search.settings, was_stopped })
}

struct Search<'a, M: Mdp> {
    mdp: &'a M,
    start: M::State,
    tolerance: f64,
    settings: Settings,
    /// The least relative error estimated so far.
    reached: f64,
    /// The rounds spent widening, and refining.
    rounds: [usize; 2],
    stalls: usize,
}

impl<M: Mdp<State: Point>> Search<'_, M> {
    fn missed(&self, cause: &'static str) -> Error {
        Error::TargetMissed { reached: self.reached, target: self.tolerance, cause }
    }

    /// Even cells over the bulk of the first few steps, which is enough for every coordinate to have moved.
    fn first_nodes(&mut self) -> Result<Nodes> {
        const BULK: f64 = 2.0;
        let quadrature = Quadrature::for_nodes(
            &vec![FEWEST_CELLS; M::State::DIMENSION],
            1,
            self.settings.samples,
            self.settings.seed,
        );
        let view = View::new(self.mdp, &quadrature);
        let start = view.within_walls(&self.start);
        if cost_if_ended(view.mdp, &start)?.is_some() {
            let (method, remedy) = ("solving to a tolerance", "start from a state that is not terminal");
            return Err(Error::Unsupported {
                method,
                case: "a start at which the process has ended",
                remedy,
            });
        }
        self.start = start;
        let scout = Scout { view: &view, chart: (Coordinates::of_point(), true) };
        let mut extremes = at_point(start.coordinates());
        for _ in 0..M::State::DIMENSION {
            for point in extremes.concat() {
                let mut reached = at_point(&point);
                scout.step(&point, None, BULK, &mut reached)?;
                for (axis, [low, high]) in reached.iter().enumerate() {
                    let [low, high] = [low, high].map(|target| scout.last_usable(&point, target));
                    if low[axis] < extremes[axis][0][axis] {
                        extremes[axis][0] = low;
                    }
                    if high[axis] > extremes[axis][1][axis] {
                        extremes[axis][1] = high;
                    }
                }
            }
        }
        let axis = |(axis, [low, high]): (usize, &[Vec<f64>; 2])| {
            let still = NodeAxis::at(
                start.coordinates()[axis],
                view.walls().get(axis).copied().unwrap_or([Wall::Open; 2]),
            );
            let is_still = high[axis] - low[axis] <= 256.0 * still.rounding();
            if is_still {
                still
            } else {
                still.with_points(linspace(low[axis], high[axis], FEWEST_CELLS + 1))
            }
        };
        Nodes::new(extremes.iter().enumerate().map(axis).collect())
    }

    /// The solution on the next grid; or, if this one is the last, whether the observer made it so.
    fn round(&mut self, solved: &Solved<M::State>) -> Result<Result<Solved<M::State>, bool>> {
        if solved.solution.was_stopped() {
            return Ok(Err(true));
        }
        let outlook = Outlook::new(self.mdp, solved, &self.start, &self.settings)?;
        let (kind, nodes) = match self.judge(&outlook)? {
            Verdict::Accurate => {
                let Some(better) = better_far_away(self.mdp, &outlook, &self.start, &self.settings)? else {
                    return Ok(Err(false));
                };
                (self.reached, self.stalls, self.rounds[0]) = (f64::INFINITY, 0, self.rounds[0] + 1);
                return if self.rounds[0] > MOST_WIDENINGS {
                    Err(self.missed(UNSTABLE))
                } else {
                    Ok(Ok(better))
                };
            }
            Verdict::Stopped => return Ok(Err(true)),
            Verdict::Widen(nodes) => (0, nodes),
            Verdict::Refine(nodes) => (1, nodes),
        };
        self.rounds[kind] += 1;
        if self.rounds[kind] > [MOST_WIDENINGS, MOST_REFINEMENTS][kind] || self.stalls >= MOST_STALLS {
            return Err(self.missed([UNSTABLE, "finer grids have stopped reducing the error"][kind]));
        }
        let next = solve_again(self.mdp, &outlook, nodes, &self.settings)?;
        // A solve that was cut short is worse than the one before it.
        Ok(if next.solution.was_stopped() { Err(true) } else { Ok(next) })
    }

    fn judge(&mut self, outlook: &Outlook<'_, M::State>) -> Result<Verdict> {
        let should_stop = |search: &Self| {
            let (done, error) = (
                (search.rounds[0] + search.rounds[1] + 1) as u64,
                search.reached.is_finite().then_some(search.reached),
            );
            search.settings.observer.should_stop(Task::Refining, done, None, error)
        };
        if let Some(nodes) = wider_nodes(self.mdp, outlook, &self.start)? {
            return Ok(if should_stop(self) { Verdict::Stopped } else { Verdict::Widen(nodes) });
        }
        let Estimate { total, by_cell } = estimate(self.mdp, outlook, &self.start, &self.settings)?;
        let scale = outlook.value.abs().max(LEAST_SHARE * outlook.gross_cost());
        let error = if total > 0.0 { total / scale } else { 0.0 };
        let peaks = self.unresolved_peaks(outlook)?;
        self.stalls = if error < 0.8 * self.reached || !peaks.is_empty() { 0 } else { self.stalls + 1 };
        self.reached = if peaks.is_empty() { self.reached.min(error) } else { f64::INFINITY };
        let is_stopped = should_stop(self);
        if error <= self.tolerance && peaks.is_empty() {
            return Ok(Verdict::Accurate);
        } else if is_stopped {
            return Ok(Verdict::Stopped);
        }

        let nodes = &outlook.model.sites.nodes;
        let moving = nodes.axes.iter().filter(|axis| !axis.is_discrete).count().max(1) as f64;
        let target = 0.5 * self.tolerance * scale / moving;
        let mut most = 6.0_f64.powf(1.0 / moving.sqrt());
        if View::new(self.mdp, &outlook.solved.model.quadrature).is_sampled() {
            // Sampling error falls with draws and with cells alike, and draws are the cheaper.
            (most, self.settings.samples) = (1.5, self.settings.samples.saturating_mul(4));
            let draws = self.settings.samples as f64 * (nodes.count() * self.mdp.actions().len()) as f64;
            if draws > MOST_DRAWS {
                return Err(self.missed("sampled rows would need too many draws"));
            }
        }
        let refined = |(index, (axis, errors)): (usize, (&NodeAxis, &Vec<f64>))| {
            if axis.is_discrete {
                return axis.clone();
            }
            let mut factors = refinements(errors, target, most);
            for &(_, node) in peaks.iter().filter(|peak| peak.0 == index) {
                factors[node.saturating_sub(1)..(node + 1).min(errors.len())].fill(8.0);
            }
            regrid(axis, &factors)
        };
        Ok(Verdict::Refine(Nodes::new(nodes.axes.iter().zip(&by_cell).enumerate().map(refined).collect())?))
    }

    /// Where the process gathers within a cell or two that are wider than its noise, as axes and nodes along
    /// them. A residual cannot be trusted there, since the finer grid may miss what happens too.
    fn unresolved_peaks(&self, outlook: &Outlook<'_, M::State>) -> Result<Vec<(usize, usize)>> {
        let (sites, visits) = (&outlook.model.sites, outlook.total_visits());
        let (nodes, view) = (&sites.nodes, View::new(self.mdp, &outlook.solved.model.quadrature));
        let scout = Scout { view: &view, chart: (sites.coordinates, true) };
        let (total, mut peaks) = (visits.iter().sum::<f64>(), Vec::new());
        for (axis, along) in nodes.axes.iter().enumerate().filter(|entry| !entry.1.is_discrete) {
            let marginal = nodes.marginal(&visits, axis);
            let within = |index: usize, reach: usize| {
                marginal[index.saturating_sub(reach)..(index + reach + 1).min(marginal.len())]
                    .iter()
                    .sum::<f64>()
            };
            for index in (0..marginal.len()).filter(|&index| marginal[index] > self.tolerance * total) {
                let is_peak =
                    within(index, 1) >= 0.7 * within(index, 4) && 3.0 * marginal[index] >= within(index, 1);
                // Truncation acts within one step of its wall, so that layer must be resolved too.
                let truncates =
                    |side: usize| along.walls[side] == Wall::Truncating([along.low(), along.high()][side]);
                let is_layer = (index == 1 && truncates(0)) || (index + 2 == marginal.len() && truncates(1));
                if !is_peak && !is_layer {
                    continue;
                }
                let on_peak = (0..nodes.count()).filter(|&node| nodes.index(node, axis) == index);
                let node = on_peak.max_by(|&a, &b| visits[a].total_cmp(&visits[b])).unwrap_or(0);
                let mut point = Vec::new();
                sites.state(node, &mut point);
                let mut step = vec![
                    [vec![f64::INFINITY; point.len()], vec![f64::NEG_INFINITY; point.len()]];
                    point.len()
                ];
                scout.step(&point, Some(outlook.solved.solution.policy()[node]), 2.0, &mut step)?;
                let (spread, gap) = (
                    step[axis][1][axis] - step[axis][0][axis],
                    along.gap(index as isize).max(along.gap(index as isize - 1)),
                );
                // A diffusion spreads over many of its steps, so one step understates how wide a peak is.
                let widest = spread
                    * if is_layer {
                        0.5
                    } else if self.mdp.time_step().is_some() {
                        64.0
                    } else {
                        1.0
                    };
                if spread > 1024.0 * along.rounding() && gap > widest {
                    peaks.push((axis, index));
                }
            }
        }
        Ok(peaks)
    }
}
