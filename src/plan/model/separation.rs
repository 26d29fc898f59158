//! Splitting a law into independent groups of axes, so that its row is a product of short vectors.

use super::quadrature::{TYPICAL_POINTS, Tensor};
use super::region::Axes;

/// The draws whose gaps are measured, and the deviation of a normal law over the median gap between so many.
const GAUGED_DRAWS: usize = 64;
const DEVIATION_PER_GAP: f64 = 24.0;

/// The law of some axes, which are independent of the rest, as weighted points.
#[derive(Default)]
pub(crate) struct Part {
    pub axes: Axes,
    /// The coordinates on those axes, point after point.
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
    /// On each of them, the deviation of a normal law whose density changes about as quickly as this one's. It is empty if
    /// the law has no density, and need not be filled where the mesh has no coarse levels.
    pub deviations: Vec<f64>,
    /// Where there are deviations: whether neighbouring points come from neighbouring values of a continuous shock.
    pub is_ordered: bool,
}

impl Part {
    /// Takes the coordinates on `axes` from all of `points`.
    pub(super) fn fill(&mut self, axes: Axes, points: &[f64], weights: &[f64]) {
        let dimension = points.len() / weights.len();
        self.axes = axes;
        self.deviations.clear();
        weights.clone_into(&mut self.weights);
        self.points.clear();
        match axes.count() {
            count if count == dimension => self.points.extend_from_slice(points),
            1 => self.points.extend(points.chunks_exact(dimension).map(|point| point[axes.first()])),
            _ => self
                .points
                .extend(points.chunks_exact(dimension).flat_map(|point| axes.iter().map(|axis| point[axis]))),
        }
    }

    /// Takes them from the points of `tensor` at which the shocks outside the group are central.
    pub(super) fn fill_group(&mut self, group: Group, tensor: &Tensor, points: &[f64]) {
        if group.shocks.count() == tensor.rules.len() {
            return self.fill(group.axes, points, &tensor.weights);
        }
        let (dimension, shape) = (points.len() / tensor.weights.len(), &tensor.shape);
        let central = |shock: usize| if group.shocks.contains(shock) { 0 } else { shape.counts()[shock] / 2 };
        let first = shape.flat((0..tensor.rules.len()).map(central));
        self.axes = group.axes;
        self.deviations.clear();
        self.points.clear();
        self.weights.clear();
        self.gather(group.shocks, tensor, (points, dimension), first, 1.0);
    }

    /// Finds the deviations from how fast the `points` of a tensor move with its continuous shocks. The spread of the
    /// points themselves would mislead, since a law may have several narrow modes.
    pub(super) fn measure(&mut self, tensor: &Tensor, points: &[f64]) {
        let (dimension, shape) = (points.len() / tensor.weights.len(), &tensor.shape);
        let shocks = tensor.continuous().filter(|&shock| shape.counts()[shock] > 1);
        let mut moving = Axes::default();
        for axis in self.axes.iter() {
            let mut squares = tensor.typical.map(|at| {
                let square = |shock: usize| {
                    let change = points[at * dimension + axis]
                        - points[(at - shape.strides()[shock]) * dimension + axis];
                    moving = if change == 0.0 { moving } else { moving.with(Axes::one(shock % Axes::MOST)) };
                    (change / tensor.spacings[shock]).powi(2)
                };
                shocks.clone().map(square).sum::<f64>()
            });
            squares.sort_unstable_by(f64::total_cmp);
            // An atom does not move at all, and is not blurred. The narrowest point of the rest may be a turning point.
            let narrowest = squares.iter().position(|&square| square > 0.0).unwrap_or(0);
            self.deviations.push(squares[(narrowest + 1).min(TYPICAL_POINTS - 1)].sqrt());
        }
        // The last shock of the part varies fastest, unless a count comes after it.
        let is_later_count = |shock: usize| !tensor.laws[shock].is_continuous() && shape.counts()[shock] > 1;
        self.is_ordered =
            moving.iter().last().is_some_and(|last| !(last..tensor.laws.len()).any(is_later_count));
        if moving.count() < self.axes.count() {
            self.deviations.clear();
        }
    }

    /// The same for equally likely draws, from the gaps between some of them.
    pub(super) fn measure_draws(&mut self) {
        let width = self.axes.count();
        self.is_ordered = false;
        for axis in (0..width).filter(|_| self.weights.len() >= GAUGED_DRAWS) {
            let mut draws: [f64; GAUGED_DRAWS] = std::array::from_fn(|draw| self.points[draw * width + axis]);
            draws.sort_unstable_by(f64::total_cmp);
            let mut gaps: [f64; GAUGED_DRAWS - 1] = std::array::from_fn(|at| draws[at + 1] - draws[at]);
            self.deviations
                .push(DEVIATION_PER_GAP * *gaps.select_nth_unstable_by(GAUGED_DRAWS / 2, f64::total_cmp).1);
        }
    }

    fn gather(
        &mut self,
        shocks: Axes,
        tensor: &Tensor,
        (points, dimension): (&[f64], usize),
        first: usize,
        scale: f64,
    ) {
        let (shock, rest) = (shocks.first(), shocks.without(Axes::one(shocks.first())));
        for (index, weight) in
            (first..).step_by(tensor.shape.strides()[shock]).zip(&tensor.rules[shock].weights)
        {
            if rest.is_empty() {
                self.axes.iter().for_each(|axis| self.points.push(points[index * dimension + axis]));
                self.weights.push(scale * weight);
            } else {
                self.gather(rest, tensor, (points, dimension), index, scale * weight);
            }
        }
    }
}

/// Some axes, and the shocks that move them and no others.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub axes: Axes,
    pub shocks: Axes,
}

/// Lists the groups, by comparing every point of `tensor` with its neighbours exactly.
pub(super) fn find_groups(tensor: &Tensor, points: &[f64], groups: &mut Vec<Group>) {
    let dimension = points.len() / tensor.weights.len();
    groups.clear();
    for (shock, (&stride, &count)) in tensor.shape.strides().iter().zip(tensor.shape.counts()).enumerate() {
        let mut group =
            Group { axes: varying_axes(points, dimension, stride, count), shocks: Axes::one(shock) };
        groups.retain(|other| {
            let is_apart = !other.axes.meets(group.axes);
            if !is_apart {
                group = Group { axes: group.axes.with(other.axes), shocks: group.shocks.with(other.shocks) };
            }
            is_apart
        });
        groups.extend((!group.axes.is_empty()).then_some(group));
    }
}

/// The axes on which some point differs from the one `stride` later, within slabs of `count` strides.
pub(super) fn varying_axes(points: &[f64], dimension: usize, stride: usize, count: usize) -> Axes {
    #[inline(always)]
    fn compare(points: &[f64], dimension: usize, step: usize, count: usize, bits: &mut [u64]) {
        for slab in points.chunks_exact(step * count) {
            for (a, b) in slab.chunks_exact(dimension).zip(slab[step..].chunks_exact(dimension)) {
                (0..dimension).for_each(|axis| bits[axis] |= a[axis].to_bits() ^ b[axis].to_bits());
            }
        }
    }
    /// With the dimension known, the bits stay in registers.
    fn fixed<const D: usize>(points: &[f64], stride: usize, count: usize) -> Axes {
        let mut bits = [0; D];
        compare(points, D, stride * D, count, &mut bits);
        (0..D).filter(|&axis| bits[axis] != 0).collect()
    }
    match dimension {
        1 => fixed::<1>(points, stride, count),
        2 => fixed::<2>(points, stride, count),
        3 => fixed::<3>(points, stride, count),
        4 => fixed::<4>(points, stride, count),
        _ => {
            let mut bits = vec![0; dimension];
            compare(points, dimension, stride * dimension, count, &mut bits);
            (0..dimension).filter(|&axis| bits[axis] != 0).collect()
        }
    }
}
