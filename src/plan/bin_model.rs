//! The papers' model: one state per bin, with the cost C* and the kernel P* averaged over a weighting.

use std::ops::Range;

use super::assembly::{Assembled, Meter, Settings, assemble};
use super::rules::cells::CellWork;
use super::rules::independent::AxisNoise;
use super::successors::Successors;
use super::view::{Additive, Offer, View};
use crate::error::{at_least_one, in_range};
use crate::finite::structured::{ProductBlock, Products, Scratch};
use crate::model::{checked_terminal_cost, cost_if_ended};
use crate::vector::merge;
use crate::{Axis, Error, FiniteMdp, Mdp, Quantizer, Result, Weighting, memory};

/// The centre and the variance of the last factor made on an axis, and its number.
type LastFactor = Option<([f64; 2], u32)>;

/// Writes the probabilities of the bins, from single states, into one block.
pub(super) struct BinRows<'a, 'b, M: Mdp> {
    view: &'b View<'a, M>,
    quantizer: &'b dyn Quantizer<State = M::State>,
    /// The grid's axes, if the law is additive along them and has no walls; its masses are then exact.
    axes: Option<&'b [Axis]>,
    cells: Vec<(CellWork, LastFactor)>,
    next: Successors<'a, M::State>,
    entries: Vec<(usize, f64)>,
    /// Rows over the grid alone, which are then copied out beside the overflow bin's mass.
    inside: ProductBlock,
    pub block: ProductBlock,
    pub may_end: bool,
}

impl<'a, 'b, M: Mdp> BinRows<'a, 'b, M> {
    pub fn new(view: &'b View<'a, M>, quantizer: &'b dyn Quantizer<State = M::State>) -> Self {
        let is_exact = view.is_plainly_additive() && view.walls().is_empty();
        let axes = quantizer.grid().filter(|grid| grid.is_cartesian && is_exact).map(|grid| grid.axes());
        let flat = vec![quantizer.bin_count()];
        let shape = axes.map_or(flat.clone(), |axes| axes.iter().map(Axis::cell_count).collect());
        Self {
            view,
            quantizer,
            axes,
            cells: shape.iter().map(|_| Default::default()).collect(),
            next: Successors::default(),
            entries: Vec::new(),
            inside: ProductBlock::new(&shape),
            block: ProductBlock::new(if quantizer.overflow_bin().is_some() { &flat } else { &shape }),
            may_end: false,
        }
    }

    fn clear(&mut self) {
        self.block.clear();
        self.forget_factors();
    }

    fn forget_factors(&mut self) {
        for (work, last) in &mut self.cells {
            work.forget();
            *last = None;
        }
    }

    /// Adds the row of one pair, empty unless it moves, and returns the pair's whole expected cost.
    pub fn push(&mut self, x: &M::State, action: usize, offer: &Offer) -> Result<f64> {
        let (view, cost) = (self.view, offer.costs[action]);
        if !offer.moves[action] {
            self.may_end |= cost.is_finite();
            self.block.finish_scattered();
            return Ok(cost);
        }
        if let (Some(axes), Some(law)) =
            (self.axes, view.additive(offer, action).filter(Additive::is_independent))
        {
            self.push_exact(axes, law);
            return Ok(cost + view.transition_cost(x, action, offer, &mut self.next)?);
        }
        let cost = cost + view.integrate(x, action, offer, &mut self.next)?;
        self.may_end |= self.next.may_end;
        self.entries.clear();
        for (y, &weight) in self.next.states.iter().zip(&self.next.weights).filter(|point| *point.1 > 0.0) {
            let bin = self.quantizer.bin(y).map_err(|error| match error {
                Error::InvalidState { .. } => {
                    Error::not_finite("next state", y, x, &view.mdp.actions()[action])
                }
                other => other,
            })?;
            match self.entries.last_mut() {
                Some(last) if last.0 == bin => last.1 += weight,
                _ => self.entries.push((in_range("bin", bin, self.quantizer.bin_count())?, weight)),
            }
        }
        merge(&mut self.entries);
        self.entries.iter().for_each(|&(bin, mass)| self.block.factors.push(bin, mass));
        self.block.finish_scattered();
        Ok(cost)
    }

    fn push_exact(&mut self, axes: &[Axis], law: Additive<'_>) {
        let Some(overflow) = self.quantizer.overflow_bin() else {
            for (index, (axis, (work, last))) in axes.iter().zip(&mut self.cells).enumerate() {
                let noise = law.on_axis(index);
                let key = [
                    law.centre[index],
                    if let AxisNoise::Gaussian(variance) = noise { variance } else { 0.0 },
                ];
                let (_, factor) = last.filter(|last| last.0 == key).unwrap_or_else(|| {
                    work.factor(axis, key[0], noise, false, &mut self.block.factors);
                    (key, self.block.factors.finish())
                });
                *last = Some((key, factor));
                self.block.push_factor(factor);
            }
            return;
        };
        self.inside.clear();
        self.forget_factors();
        let mut outside = 0.0;
        for (index, (axis, (work, _))) in axes.iter().zip(&mut self.cells).enumerate() {
            outside += (1.0 - outside)
                * work.factor(axis, law.centre[index], law.on_axis(index), true, &mut self.inside.factors);
            let factor = self.inside.factors.finish();
            self.inside.push_factor(factor);
        }
        self.inside
            .for_each_entry(0, &mut Scratch::default(), |bin, mass| self.block.factors.push(bin, mass));
        self.block.factors.push(overflow, outside);
        self.block.finish_scattered();
    }
}

/// A weighting laid over a quantizer, and restricted to the states where the process can act.
pub(super) struct Bins<'a, 'b, M: Mdp> {
    view: &'b View<'a, M>,
    quantizer: &'b dyn Quantizer<State = M::State>,
    points: Box<PointsOf<'b, M::State>>,
}

/// The points of a bin's weighting, with their weights.
type PointsOf<'a, X> = dyn Fn(usize) -> Vec<(X, f64)> + Sync + 'a;

/// What a bin's row is made from.
enum Source<X> {
    Points(Vec<(X, f64)>),
    /// Its weighting lies in the terminal set, at this mean cost.
    Terminal(f64),
    /// No action is feasible anywhere that was tried.
    Stuck,
}

impl<'a, 'b, M: Mdp> Bins<'a, 'b, M> {
    pub fn new(
        view: &'b View<'a, M>,
        quantizer: &'b impl Quantizer<State = M::State>,
        weighting: &'b Weighting<M::State>,
    ) -> Result<Self> {
        // A uniform weighting needs many points only where the noise is too narrow to smooth over a cell.
        let axes = quantizer.grid().map_or(&[][..], |grid| grid.axes());
        let is_smooth =
            |(axis, deviation): (&Axis, f64)| axis.even_width().is_some_and(|width| deviation >= width);
        let panels = match (
            axes.len(),
            view.fixed_deviations().is_some_and(|deviations| axes.iter().zip(deviations).all(is_smooth)),
        ) {
            (1, true) => 2,
            (1, false) => 16,
            (2, false) => 3,
            _ => 1,
        };
        let weights = weighting.over(quantizer, panels)?;
        Ok(Self { view, quantizer, points: Box::new(move |bin| weights.points(bin)) })
    }

    fn source(&self, bin: usize) -> Result<Source<M::State>> {
        let (mut live, mut ended, mut exit_cost) = (Vec::new(), 0.0, 0.0);
        for (x, weight) in (self.points)(bin) {
            let x = self.view.within_walls(&x);
            match cost_if_ended(self.view.mdp, &x)? {
                Some(cost) => (ended, exit_cost) = (ended + weight, exit_cost + weight * cost),
                None if self.view.has_feasible_action(&x) => live.push((x, weight)),
                None => {}
            }
        }
        if live.is_empty() && ended > 0.0 {
            return Ok(Source::Terminal(exit_cost / ended));
        }
        // Another part of the cell may have feasible actions, and be the part that the process reaches.
        if let Some(grid) =
            self.quantizer.grid().filter(|_| live.is_empty() && self.quantizer.overflow_bin() != Some(bin))
        {
            let cells = grid.cells_of(bin);
            let corner = |corner: usize| {
                let along = |(index, (axis, &cell)): (usize, (&Axis, &usize))| match (
                    axis.is_discrete(),
                    corner >> index & 1,
                ) {
                    (true, _) => axis.representative(cell),
                    (false, 0) => axis.edge(cell),
                    (false, _) => axis.edge(cell + 1).next_down(),
                };
                (grid.coordinates.read)(
                    &grid.axes().iter().zip(&cells).enumerate().map(along).collect::<Vec<_>>(),
                )
            };
            live.extend(
                (0..1 << cells.len().min(16))
                    .map(corner)
                    .find(|x| self.view.has_feasible_action(x))
                    .map(|x| (x, 1.0)),
            );
        }
        Ok(if live.is_empty() { Source::Stuck } else { Source::Points(live) })
    }

    /// The mean cost of standing in each bin when a finite horizon runs out.
    pub fn terminal_costs(&self) -> Result<Vec<f64>> {
        let mean = |bin| {
            (self.points)(bin)
                .iter()
                .map(|(x, weight)| Ok(weight * checked_terminal_cost(self.view.mdp, x)?))
                .sum()
        };
        (0..self.quantizer.bin_count()).map(mean).collect()
    }

    pub fn build(&self, settings: &Settings) -> Result<FiniteMdp> {
        let (bins, actions) =
            (at_least_one("the number of bins", self.quantizer.bin_count())?, self.view.mdp.actions().len());
        settings.check_size(memory::indexable("the quantizer", [bins])? as f64, actions)?;
        let stuck: Vec<bool> =
            (0..bins).map(|bin| Ok(matches!(self.source(bin)?, Source::Stuck))).collect::<Result<_>>()?;
        let stuck_at = |bin| Error::no_feasible_action(&self.quantizer.representative(bin));
        let usable = stuck.iter().position(|&stuck| !stuck).ok_or_else(|| stuck_at(0))?;
        let any_stuck = stuck.contains(&true);
        let fill = |range: Range<usize>, costs: &mut [f64], meter: &Meter| {
            let mut rows = BinRows::new(self.view, self.quantizer);
            let mut average = Average::new(BinRows::new(self.view, self.quantizer));
            for (bin, costs) in range.zip(costs.chunks_exact_mut(actions)) {
                let (bytes, first_row) = (rows.block.bytes(), rows.block.row_count());
                // Nothing may lead to a stuck bin, so any usable rows can fill its place.
                match self.source(if stuck[bin] { usable } else { bin })? {
                    Source::Points(points) => average.push(bin, &points, &mut rows, costs)?,
                    Source::Terminal(cost) => {
                        costs.fill(cost);
                        costs.iter().for_each(|_| rows.block.finish_scattered());
                        rows.may_end = true;
                    }
                    Source::Stuck => return Err(stuck_at(bin)),
                }
                let mut reached = None;
                for row in (first_row..rows.block.row_count()).filter(|_| any_stuck) {
                    rows.block.for_each_entry(row, &mut Scratch::default(), |bin, _| {
                        reached = reached.or(stuck[bin].then_some(bin))
                    });
                }
                reached.map_or(Ok(()), |bin| Err(stuck_at(bin)))?;
                meter.record(rows.block.bytes() - bytes)?;
            }
            Ok((rows.may_end || average.single.may_end, rows.block))
        };
        let Assembled { costs, blocks, block_states } = assemble(settings, bins, actions, 500, &fill)?;
        let (may_end, blocks): (Vec<bool>, _) = blocks.into_iter().unzip();
        Products::new(costs, blocks, block_states, may_end.contains(&true)).map(FiniteMdp::from_operator)
    }
}

/// Averages rows over the points of a weighting.
struct Average<'a, 'b, M: Mdp> {
    single: BinRows<'a, 'b, M>,
    offers: Vec<Offer>,
    /// By bin; all zero between rows.
    masses: Vec<f64>,
    touched: Vec<usize>,
}

impl<'a, 'b, M: Mdp> Average<'a, 'b, M> {
    fn new(single: BinRows<'a, 'b, M>) -> Self {
        Self { single, offers: Vec::new(), masses: Vec::new(), touched: Vec::new() }
    }

    /// Adds the rows of one bin. An action is averaged over the points where it is feasible, as in learning.
    fn push(
        &mut self,
        bin: usize,
        points: &[(M::State, f64)],
        rows: &mut BinRows<'a, 'b, M>,
        costs: &mut [f64],
    ) -> Result<()> {
        self.offers.resize_with(points.len(), Offer::default);
        for (index, ((x, _), offer)) in points.iter().zip(&mut self.offers).enumerate() {
            rows.view.offer(x, (index as u64) << 32 | bin as u64, offer)?;
        }
        for (action, cost) in costs.iter_mut().enumerate() {
            if let [(x, _)] = points {
                *cost = rows.push(x, action, &self.offers[0])?;
                continue;
            }
            self.masses.resize(rows.quantizer.bin_count(), 0.0);
            let (mut total, mut weighted_cost) = (0.0, 0.0);
            for ((x, weight), offer) in
                points.iter().zip(&self.offers).filter(|point| point.1.costs[action].is_finite())
            {
                self.single.clear();
                (total, weighted_cost) =
                    (total + weight, weighted_cost + weight * self.single.push(x, action, offer)?);
                self.single.block.for_each_entry(0, &mut Scratch::default(), |bin, mass| {
                    if self.masses[bin] == 0.0 {
                        self.touched.push(bin);
                    }
                    self.masses[bin] += weight * mass;
                });
            }
            *cost = if total > 0.0 { weighted_cost / total } else { f64::INFINITY };
            self.touched.sort_unstable();
            for bin in self.touched.drain(..) {
                rows.block.factors.push(bin, std::mem::take(&mut self.masses[bin]) / total);
            }
            rows.block.finish_scattered();
        }
        Ok(())
    }
}
