//! One row of the moment-matched model, by whichever rule suits its law.

use std::collections::HashMap;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::quadrature::Tensor;
use super::rules::correlated::CorrelatedWork;
use super::rules::independent::{AxisNoise, AxisWork};
use super::rules::nodes::{NodeAxis, Nodes};
use super::rules::spread::{Correction, Spreader};
use super::sites::Sites;
use super::successors::Successors;
use super::view::{Additive, Offer, View, all_finite};
use crate::finite::structured::{Factors, ProductBlock, Scratch};
use crate::model::law::Form;
use crate::vector::vectorised;
use crate::{Error, Law, Mdp, Result};

/// Writes rows into one block.
pub(super) struct NodeRows<'a, 'b, M: Mdp> {
    view: &'b View<'a, M>,
    sites: &'b Sites<M::State>,
    /// Whether the grid's coordinates are those in which an additive law adds its noise.
    is_cartesian: bool,
    next: Successors<'a, M::State>,
    writer: Writer,
    pub may_end: bool,
}

impl<'a, 'b, M: Mdp> NodeRows<'a, 'b, M> {
    pub fn new(view: &'b View<'a, M>, sites: &'b Sites<M::State>, is_cartesian: bool) -> Self {
        Self {
            view,
            sites,
            is_cartesian,
            next: Successors::default(),
            writer: Writer::new(&sites.nodes),
            may_end: false,
        }
    }

    pub fn block(&self) -> &ProductBlock {
        &self.writer.block
    }

    pub fn into_block(self) -> ProductBlock {
        self.writer.block
    }

    /// Adds the row of one pair, empty unless it moves, and returns the pair's whole expected cost.
    pub fn push(&mut self, x: &M::State, source: &[f64], action: usize, offer: &Offer) -> Result<f64> {
        let (view, nodes, mut cost) = (self.view, &self.sites.nodes, offer.costs[action]);
        if !offer.moves[action] {
            self.may_end |= cost.is_finite();
            self.writer.block.finish_scattered();
            return Ok(cost);
        }
        let u = &view.mdp.actions()[action];
        let additive = view.additive(offer, action).filter(|_| self.is_cartesian);
        let mut is_integrated = additive.is_none() || !view.is_plainly_additive();
        if is_integrated {
            cost += view.integrate(x, action, offer, &mut self.next)?;
        }
        // Far from the terminal states, an additive law is as plain as ever.
        let direct = additive.filter(|_| !is_integrated || (!self.next.may_end && view.walls().is_empty()));
        if let Some(law) = direct.filter(Additive::is_independent) {
            let mut alive = 1.0;
            for (axis, (along, &source)) in nodes.axes.iter().zip(source).enumerate() {
                let absorbed = self.writer.push_additive(along, axis, source, law);
                for side in (0..2).filter(|&side| absorbed[side] > 0.0) {
                    cost += alive * absorbed[side] * view.wall_cost(law.centre, axis, side);
                    self.may_end = true;
                }
                alive *= 1.0 - absorbed[0] - absorbed[1];
            }
            if !cost.is_finite() {
                return Err(Error::not_finite("exit cost", cost, x, u));
            }
        } else if let Some(law) = direct
            && let Some(absorbed) = self
                .writer
                .push_correlated(nodes, source, law, &|point, axis, side| view.wall_cost(point, axis, side))
        {
            self.may_end |= absorbed.is_some();
            cost += absorbed.unwrap_or(0.0);
        } else {
            if !std::mem::replace(&mut is_integrated, true) {
                cost += view.integrate(x, action, offer, &mut self.next)?;
            }
            self.may_end |= self.next.may_end;
            self.write_points(x, u)?;
            let is_fixed_rule = matches!(view.law, Some(Law { form: Form::Shocks { .. }, .. }));
            let tensor = self.next.tensor.filter(|_| !self.next.may_end);
            let correction = if self.next.are_atoms { Correction::None } else { Correction::Remove(0.0) };
            self.writer.push_points(nodes, &self.next.weights, tensor, correction, is_fixed_rule);
        }
        if !is_integrated {
            cost += view.transition_cost(x, action, offer, &mut self.next)?;
        }
        if !self.sites.suspects.is_empty() && self.writer.last_row_touches(&self.sites.suspects) {
            if !is_integrated {
                view.integrate(x, action, offer, &mut self.next)?;
            }
            self.write_points(x, u)?;
            self.check_for_stuck_states()?;
        }
        Ok(cost)
    }

    fn write_points(&mut self, x: &M::State, u: &M::Action) -> Result<()> {
        let (points, dimension) = (&mut self.writer.points, self.sites.nodes.axes.len());
        points.clear();
        (self.sites.coordinates.write)(&self.next.states, points);
        crate::error::same_length(
            "coordinates from the grid",
            self.next.states.len() * dimension,
            points.len(),
        )?;
        if all_finite(points) {
            return Ok(());
        }
        let index = points.iter().position(|y| !y.is_finite()).unwrap_or(0) / dimension;
        Err(Error::not_finite("next state", &self.next.states[index], x, u))
    }

    /// Mass near a node with no feasible action is harmless, unless the true next state has none either.
    fn check_for_stuck_states(&self) -> Result<()> {
        let points = self.writer.points.chunks_exact(self.sites.nodes.axes.len());
        for ((y, point), &weight) in self.next.states.iter().zip(points).zip(&self.next.weights) {
            if weight > 0.0 && self.sites.contains(point) && !self.view.has_feasible_action(y) {
                // A state within rounding of a live node is that node.
                let nodes = &self.sites.nodes;
                let is_node = nodes.axes.iter().zip(point).all(|(axis, &y)| {
                    axis.locate(y, 0).1 == 0.0 && (axis.inside(y) - y).abs() <= axis.rounding()
                });
                if !(is_node && self.sites.is_live(nodes.nearest(point))) {
                    return Err(Error::no_feasible_action(y));
                }
            }
        }
        Ok(())
    }
}

/// The part of the work that knows only coordinates.
struct Writer {
    block: ProductBlock,
    axes: Vec<AxisWriter>,
    spreader: Spreader,
    correlated: CorrelatedWork,
    points: Vec<f64>,
    weights: Vec<f64>,
    line: Vec<f64>,
    scratch: Scratch,
}

#[derive(Default)]
struct AxisWriter {
    work: AxisWork,
    /// The last additive factor: its source, centre and variance, its number, and what the walls absorbed.
    last: Option<([f64; 3], u32, [f64; 2])>,
    memo: Memo,
}

impl Writer {
    fn new(nodes: &Nodes) -> Self {
        let (spreader, correlated, points, weights, line, scratch) = Default::default();
        let axes = nodes.axes.iter().map(|_| AxisWriter::default()).collect();
        Self {
            block: ProductBlock::new(&nodes.shape),
            axes,
            spreader,
            correlated,
            points,
            weights,
            line,
            scratch,
        }
    }

    fn push_additive(&mut self, nodes: &NodeAxis, axis: usize, source: f64, law: Additive<'_>) -> [f64; 2] {
        let (writer, noise) = (&mut self.axes[axis], law.on_axis(axis));
        let key = [
            source,
            law.centre[axis],
            if let AxisNoise::Gaussian(variance) = noise { variance } else { 0.0 },
        ];
        let (_, factor, absorbed) = writer.last.filter(|last| last.0 == key).unwrap_or_else(|| {
            let absorbed =
                writer.work.factor(nodes, source, law.centre[axis], noise, &mut self.block.factors);
            (key, self.block.factors.finish(), absorbed)
        });
        writer.last = Some((key, factor, absorbed));
        self.block.push_factor(factor);
        absorbed
    }

    /// Returns `None`, having done nothing, if the noise is too wide; otherwise the cost of any absorbed mass.
    fn push_correlated(
        &mut self,
        nodes: &Nodes,
        source: &[f64],
        law: Additive<'_>,
        wall_cost: &dyn Fn(&[f64], usize, usize) -> f64,
    ) -> Option<Option<f64>> {
        self.points.clear();
        self.weights.clear();
        if !self.correlated.points(
            &nodes.axes,
            law.centre,
            law.covariance()?,
            &mut self.points,
            &mut self.weights,
        ) {
            return None;
        }
        let mut cost = None;
        for (point, weight) in self.points.chunks_exact_mut(source.len()).zip(&mut self.weights) {
            if let Some(absorbed) =
                law.meet_walls(nodes.axes.iter().map(|axis| axis.walls), source, point, weight, wall_cost)
            {
                *cost.get_or_insert(0.0) += absorbed;
            }
        }
        self.spreader.spread(
            &nodes.axes,
            &self.points,
            &self.weights,
            Correction::Remove(0.0),
            &mut self.block.factors,
        );
        self.block.finish_scattered();
        Some(cost)
    }

    /// Spreads `self.points`. Where no two coordinates share a shock, the row is stored as its factors.
    fn push_points(
        &mut self,
        nodes: &Nodes,
        weights: &[f64],
        tensor: Option<&Tensor>,
        correction: Correction,
        is_fixed_rule: bool,
    ) {
        let dimension = nodes.axes.len();
        let Some((tensor, shocks)) =
            tensor.and_then(|tensor| Some((tensor, separate(tensor, &self.points, dimension)?)))
        else {
            self.spreader.spread(&nodes.axes, &self.points, weights, correction, &mut self.block.factors);
            return self.block.finish_scattered();
        };
        for (axis, (writer, along)) in self.axes.iter_mut().zip(&nodes.axes).enumerate() {
            let (stride, weights) = match shocks[axis] {
                0 => (1, &[1.0][..]),
                mask if mask.is_power_of_two() => {
                    let shock = mask.ilog2() as usize;
                    (tensor.stride(shock), &tensor.rules[shock].weights[..])
                }
                _ => (1, weights),
            };
            let mut line = &self.points[..weights.len()];
            if stride * dimension > 1 {
                self.line.clear();
                self.line.extend(self.points[axis..].iter().step_by(stride * dimension).take(weights.len()));
                line = &self.line;
            }
            let mut make = |factors: &mut Factors| {
                self.spreader.spread(std::slice::from_ref(along), line, weights, correction, factors);
                factors.finish()
            };
            let factor = match is_fixed_rule {
                true => {
                    writer.memo.factor(along, shocks[axis], line, weights, || make(&mut self.block.factors))
                }
                false => make(&mut self.block.factors),
            };
            self.block.push_factor(factor);
        }
    }

    fn last_row_touches(&mut self, marked: &[bool]) -> bool {
        let mut touches = false;
        self.block
            .for_each_entry(self.block.row_count() - 1, &mut self.scratch, |node, _| touches |= marked[node]);
        touches
    }
}

/// For each coordinate, the set of shocks that it depends on, if no two coordinates share one.
fn separate(tensor: &Tensor, points: &[f64], dimension: usize) -> Option<Vec<u64>> {
    if tensor.rules.len() >= 64 {
        return None;
    }
    if dimension == 1 {
        return Some(vec![(1 << tensor.rules.len()) - 1]);
    }
    let mut sets = vec![0; dimension];
    for shock in 0..tensor.rules.len() {
        let (step, size) = (tensor.stride(shock) * dimension, tensor.rules[shock].points.len());
        let varies = |axis: &usize| {
            let differs = |slab: &[f64]| {
                slab[*axis..]
                    .iter()
                    .zip(&slab[step..][(*axis).min(slab.len() - step)..])
                    .step_by(dimension)
                    .any(|(a, b)| a != b)
            };
            points.chunks_exact(step * size).any(differs)
        };
        let mut moved = (0..dimension).filter(varies);
        match (moved.next(), moved.next()) {
            (_, Some(_)) => return None,
            (Some(axis), None) => sets[axis] |= 1 << shock,
            (None, None) => {}
        }
    }
    Some(sets)
}

/// Factors by the laws that they came from. Many pairs lead to the same law, as when it depends only on the
/// stock after ordering. Two laws on one rule count as the same if, up to rounding, they have the same mean and
/// deviation and agree at eight of their points.
#[derive(Default)]
struct Memo(HashMap<u64, ([f64; 10], u32)>);

impl Memo {
    const MOST_LAWS: usize = 1 << 14;

    fn factor(
        &mut self,
        axis: &NodeAxis,
        shocks: u64,
        points: &[f64],
        weights: &[f64],
        make: impl FnOnce() -> u32,
    ) -> u32 {
        let mut marks: [f64; 10] = std::array::from_fn(|mark| points[mark.min(7) * (points.len() - 1) / 7]);
        let [first, second] = vectorised!(simd => moments(simd, points, weights, marks[3]));
        (marks[8], marks[9]) = (marks[3] + first, marks[3] + second.sqrt());
        let per_grain = 1e6 / axis.gap(0);
        let mix = |key: u64, mark: &f64| {
            (key ^ ((mark - axis.low()) * per_grain + 0.123) as i64 as u64)
                .wrapping_mul(0x9E37_79B9_7F4A_7C15)
                .rotate_left(29)
        };
        let key = marks.iter().fold(shocks, mix);
        let is_same =
            |(a, b): (&f64, &f64)| (a - b).abs() <= 2.0 * axis.rounding() + 8.0 * f64::EPSILON * a.abs();
        if let Some((_, factor)) = self.0.get(&key).filter(|(known, _)| known.iter().zip(&marks).all(is_same))
        {
            return *factor;
        }
        let factor = make();
        if self.0.len() < Self::MOST_LAWS {
            self.0.insert(key, (marks, factor));
        }
        factor
    }
}

/// The first two moments about `centre`.
#[inline(always)]
fn moments<S: Simd>(simd: S, points: &[f64], weights: &[f64], centre: f64) -> [f64; 2] {
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for (points, weights) in points.chunks_exact(8).zip(weights.chunks_exact(8)) {
        let offsets = f64x8::from_slice(simd, points) - centre;
        let terms = offsets * f64x8::from_slice(simd, weights);
        sums = [sums[0] + terms, sums[1] + terms * offsets];
    }
    let rest = points.iter().zip(weights).skip(points.len() / 8 * 8);
    rest.fold([sums[0].reduce_sum(), sums[1].reduce_sum()], |[first, second], (point, weight)| {
        [first + weight * (point - centre), second + weight * (point - centre).powi(2)]
    })
}
