//! Spreading weighted points over the nodes: split each linearly, then take back the variance that added.

use super::nodes::NodeAxis;
use crate::finite::structured::{Factors, merge};

/// What is done about the variance that splitting adds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Correction {
    /// Nothing: the points are the law's own atoms.
    None,
    /// It is taken back as far as the weights allow, together with this much more on each axis.
    Remove(f64),
}

/// Working space for spreading.
#[derive(Default)]
pub(crate) struct Spreader {
    /// By point, then axis: the node below, and the share of the cell beyond it.
    places: Vec<(isize, f64)>,
    weights: Vec<f64>,
    /// By axis: the first node, the number of nodes and the stride of the window that holds all points.
    window: Vec<(isize, usize, usize)>,
    mass: Vec<f64>,
    /// By axis, then node of the window: the variance to take back there.
    excess: Vec<f64>,
    gaps: Vec<f64>,
    entries: Vec<(usize, f64)>,
}

impl Spreader {
    /// Adds the law with these points (their coordinates end to end) to the open vector of `out`.
    pub fn spread(
        &mut self,
        axes: &[NodeAxis],
        points: &[f64],
        weights: &[f64],
        correction: Correction,
        out: &mut Factors,
    ) {
        // The usual numbers of axes get their own copies, in which the loops over axes unroll.
        match axes.len() {
            1 => self.spread_inlined(&axes[..1], points, weights, correction, out),
            2 => self.spread_inlined(&axes[..2], points, weights, correction, out),
            _ => self.spread_inlined(axes, points, weights, correction, out),
        }
    }

    #[inline(always)]
    fn spread_inlined(
        &mut self,
        axes: &[NodeAxis],
        points: &[f64],
        weights: &[f64],
        correction: Correction,
        out: &mut Factors,
    ) {
        let Some(volume) = self.place(axes, points, weights) else { return };
        // Points far apart leave nothing beside them to take variance from, and their window is mostly empty.
        if volume > (self.weights.len() << axes.len()).saturating_mul(16) {
            return self.split_sparsely(axes, out);
        }
        self.mass.clear();
        self.mass.resize(volume, 0.0);
        self.excess.clear();
        self.excess.resize(volume * axes.len(), 0.0);
        self.split(axes, if let Correction::Remove(surplus) = correction { surplus } else { 0.0 });
        if correction != Correction::None {
            (0..axes.len()).for_each(|axis| self.correct(&axes[axis], axis));
        }
        self.emit(axes, out);
    }

    /// Locates the points that have weight, and returns the volume of their window, if there are any.
    #[inline(always)]
    fn place(&mut self, axes: &[NodeAxis], points: &[f64], weights: &[f64]) -> Option<usize> {
        let dimension = axes.len();
        self.weights.clear();
        self.weights.extend(weights.iter().filter(|&&weight| weight > 0.0));
        if self.weights.is_empty() {
            return None;
        }
        self.places.resize(self.weights.len() * dimension, (0, 0.0));
        self.window.resize(dimension, (0, 0, 0));
        let mut volume = 1_usize;
        for (index, axis) in axes.iter().enumerate().rev() {
            let weighted = points.chunks_exact(dimension).zip(weights).filter(|point| *point.1 > 0.0);
            let (mut guess, mut first, mut last) = (0, isize::MAX, isize::MIN);
            // On a circle, take each point's image nearest to a central one, so that the window is short.
            let period = axis.count() as isize;
            let anchor = axis
                .is_periodic
                .then(|| axis.locate(points[weights.len() / 2 * dimension + index], 0).0 as isize);
            for ((point, _), place) in weighted.zip(self.places.chunks_exact_mut(dimension)) {
                let share;
                (guess, share) = axis.locate(point[index], guess);
                let cell = anchor.map_or(guess as isize, |anchor| {
                    anchor + (guess as isize - anchor + period / 2).rem_euclid(period) - period / 2
                });
                place[index] = (cell, share);
                (first, last) = (first.min(cell), last.max(cell + isize::from(share > 0.0)));
            }
            self.window[index] = (first, (last - first) as usize + 1, volume);
            volume = volume.saturating_mul((last - first) as usize + 1);
        }
        Some(volume)
    }

    fn split_sparsely(&mut self, axes: &[NodeAxis], out: &mut Factors) {
        self.entries.clear();
        for (places, &weight) in self.places.chunks_exact(axes.len()).zip(&self.weights) {
            for corner in 0..1_usize << axes.len() {
                let (mut node, mut mass) = (0, weight);
                for (index, (axis, &(cell, share))) in axes.iter().zip(places).enumerate() {
                    let is_upper = corner >> index & 1 == 1;
                    node = node * axis.count() + axis.fold(cell + isize::from(is_upper));
                    mass *= if is_upper { share } else { 1.0 - share };
                }
                self.entries.push((node, mass));
            }
        }
        merge(&mut self.entries);
        self.entries.iter().for_each(|&(node, mass)| out.push(node, mass));
    }

    /// Splits each point between the corners of its cell, and credits the added variance on each axis to the
    /// nearest node that has a neighbour on both sides.
    #[inline(always)]
    fn split(&mut self, axes: &[NodeAxis], surplus: f64) {
        let (dimension, volume) = (axes.len(), self.mass.len());
        let window = &self.window[..dimension];
        for (places, &weight) in self.places.chunks_exact(dimension).zip(&self.weights) {
            for corner in 0..1_usize << dimension {
                let (mut node, mut mass) = (0, weight);
                for (axis, (&(cell, share), &(first, _, stride))) in places.iter().zip(window).enumerate() {
                    let is_upper = corner >> axis & 1 == 1;
                    node += ((cell - first) as usize + usize::from(is_upper)) * stride;
                    mass *= if is_upper { share } else { 1.0 - share };
                }
                if mass == 0.0 {
                    continue;
                }
                self.mass[node] += mass;
                for (axis, (&(cell, share), &(first, count, stride))) in places.iter().zip(window).enumerate()
                {
                    if count >= 3 {
                        let below = (cell - first) as usize;
                        let nearest = (below + usize::from(share > 0.5)).clamp(1, count - 2);
                        let target = node + nearest * stride - (below + (corner >> axis & 1)) * stride;
                        let added = share * (1.0 - share) * axes[axis].gap(cell).powi(2);
                        self.excess[axis * volume + target] += mass * (added + surplus);
                    }
                }
            }
        }
    }

    /// Takes variance back along every line of one axis, by moving mass from a node's two neighbours onto it.
    /// That keeps the mean, and leaves the tails as heavy as they are.
    fn correct(&mut self, nodes: &NodeAxis, axis: usize) {
        let ((first, count, stride), volume) = (self.window[axis], self.mass.len());
        if count < 3 {
            return;
        }
        self.gaps.clear();
        self.gaps.extend((0..count as isize - 1).map(|cell| nodes.gap(first + cell)));
        let (mass, excess) = (&mut self.mass, &mut self.excess[axis * volume..][..volume]);
        for start in (0..volume).step_by(count * stride).flat_map(|slab| slab..slab + stride) {
            // What cannot be taken at a node is passed to its heavier neighbour, and tried once more.
            for _ in 0..2 {
                let mut is_left = false;
                for index in 1..count - 1 {
                    let node = start + index * stride;
                    if excess[node] == 0.0 {
                        continue;
                    }
                    let (left, right) = (self.gaps[index - 1], self.gaps[index]);
                    let (below, above) = (mass[node - stride], mass[node + stride]);
                    // The moment that each neighbour gives up about the node; they are equal, to keep the mean.
                    let wanted = excess[node] / (left + right);
                    let moment = wanted.min(below * left).min(above * right);
                    let (from_below, from_above) = ((moment / left).min(below), (moment / right).min(above));
                    (mass[node - stride], mass[node + stride]) = (below - from_below, above - from_above);
                    mass[node] += from_below + from_above;
                    excess[node] = 0.0;
                    if moment < wanted {
                        let heavier = if below > above { index - 1 } else { index + 1 }.clamp(1, count - 2);
                        excess[start + heavier * stride] += (wanted - moment) * (left + right);
                        is_left = true;
                    }
                }
                if !is_left {
                    break;
                }
            }
        }
    }

    fn emit(&self, axes: &[NodeAxis], out: &mut Factors) {
        let (last, (first, count, _)) = (&axes[axes.len() - 1], self.window[axes.len() - 1]);
        for (line, masses) in self.mass.chunks_exact(count).enumerate() {
            let leading = axes[..axes.len() - 1].iter().zip(&self.window);
            let start = leading.fold(0, |node, (axis, &(first, size, stride))| {
                node * axis.count() + axis.fold(first + (line * count / stride % size) as isize)
            });
            for (index, &mass) in (first..).zip(masses) {
                out.push(start * last.count() + last.fold(index), mass);
            }
        }
    }
}
