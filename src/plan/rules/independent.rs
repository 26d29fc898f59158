//! One axis of a row whose noise is independent between axes.

use std::sync::Arc;

use super::lattice::lattice_gaussian;
use super::nodes::NodeAxis;
use super::spread::{Correction, Spreader};
use crate::ScalarLaw;
use crate::finite::structured::{Factors, three_point};
use crate::model::walls::{Wall, confine, crossing_chance};
use crate::scalar_law::Rule;

/// The noise on one axis.
#[derive(Clone, Copy)]
pub(crate) enum AxisNoise<'a> {
    /// Gaussian, with this variance, which may be zero.
    Gaussian(f64),
    Other(&'a ScalarLaw),
}

/// The size of a rule whose points, in the bulk of the law, are about half a cell apart.
pub(super) fn rule_size(scale_in_cells: f64, most: usize) -> usize {
    ((32.0 * scale_in_cells).min(most as f64) as usize).next_power_of_two().clamp(32, most)
}

/// Working space for the factors of one axis.
#[derive(Default)]
pub(crate) struct AxisWork {
    spreader: Spreader,
    points: Vec<f64>,
    weights: Vec<f64>,
    folded: Vec<f64>,
    /// The lattice noise last used, and its variance.
    taps: (Vec<f64>, f64),
    rule: Option<Arc<Rule>>,
    least_gap: Option<f64>,
}

impl AxisWork {
    /// Adds the law of `centre + noise` to the open vector of `out`, for a step that starts at `source`.
    /// Returns the mass that the lower and the upper wall absorb, which the vector leaves out.
    pub fn factor(
        &mut self,
        axis: &NodeAxis,
        source: f64,
        centre: f64,
        noise: AxisNoise<'_>,
        out: &mut Factors,
    ) -> [f64; 2] {
        if let (AxisNoise::Gaussian(variance), Some(spacing)) = (noise, axis.spacing) {
            // Noise far wider than the axis is cheaper to integrate by a fixed rule than cell by cell.
            if variance > 0.0 && variance.sqrt() < (4 * axis.count()) as f64 * spacing {
                return self.on_lattice(axis, spacing, source, centre, variance, out);
            }
        }
        self.by_quadrature(axis, source, centre, noise, 0.0, out)
    }

    /// Three points that carry the mean and up to a quarter of a squared cell of variance, then lattice noise.
    fn on_lattice(
        &mut self,
        axis: &NodeAxis,
        spacing: f64,
        source: f64,
        centre: f64,
        variance: f64,
        out: &mut Factors,
    ) -> [f64; 2] {
        let in_cells = variance / (spacing * spacing);
        let rest = (in_cells - 0.25).max(0.0);
        if self.taps.0.is_empty() || self.taps.1 != rest {
            lattice_gaussian(rest, &mut self.taps.0);
            self.taps.1 = rest;
        }
        let taps = &self.taps.0;
        let position = axis.even_position(centre).clamp(-1e15, 1e15);
        let nearest = position.round();
        self.weights.clear();
        self.weights.resize(taps.len() + 2, 0.0);
        for (shift, share) in three_point(position - nearest, in_cells.min(0.25)).into_iter().enumerate() {
            self.weights[shift..].iter_mut().zip(taps).for_each(|(weight, tap)| *weight += share * tap);
        }
        let first = nearest as isize - (self.weights.len() / 2) as isize;
        let mut absorbed = [0.0; 2];
        if axis.absorbs() {
            for (index, weight) in (first..).zip(&mut self.weights) {
                let node = usize::try_from(index).ok().and_then(|index| axis.points().get(index));
                let y = node.copied().unwrap_or(axis.low() + index as f64 * spacing);
                absorb(axis.walls, source, y, variance, weight, &mut absorbed);
            }
        }
        let indices = first..first + self.weights.len() as isize;
        if first >= 0 && indices.end <= axis.count() as isize {
            let at = out.store(&self.weights);
            out.push_stored(first as usize, at, self.weights.len());
        } else if axis.is_periodic && self.weights.len() <= axis.count() {
            indices.zip(&self.weights).for_each(|(index, &weight)| out.push(axis.fold(index), weight));
        } else {
            let nodes = indices.map(|index| axis.fold(index));
            let (least, greatest) =
                nodes.clone().fold((usize::MAX, 0), |span, node| (span.0.min(node), span.1.max(node)));
            self.folded.clear();
            self.folded.resize(greatest - least + 1, 0.0);
            nodes.zip(&self.weights).for_each(|(node, weight)| self.folded[node - least] += weight);
            (least..).zip(&self.folded).for_each(|(node, &weight)| out.push(node, weight));
        }
        absorbed
    }

    /// Noise that is narrow against the cells on both sides of the nearest node is matched exactly by that node and
    /// its neighbours, or as nearly as possible by a plain split. Returns `false` if the noise is wider.
    fn on_three_nodes(&mut self, axis: &NodeAxis, centre: f64, variance: f64) -> bool {
        let (cell, share) = axis.locate(centre, 0);
        let node = cell as isize + isize::from(share > 0.5);
        let (left, right) = (axis.gap(node - 1), axis.gap(node));
        let offset = if share > 0.5 { (share - 1.0) * left } else { share * right };
        let square = variance + offset * offset;
        let below = (square - offset * right) / (left * (left + right));
        let above = (square + offset * left) / (right * (left + right));
        let is_inner = axis.is_periodic || (1..axis.count() as isize - 1).contains(&node);
        if !is_inner || variance > 0.4 * left * right || below + above > 1.0 {
            return false;
        }
        if below < 0.0 || above < 0.0 {
            self.points.push(centre);
            self.weights.push(1.0);
        } else {
            self.points.extend([-1, 0, 1].map(|step| axis.points()[axis.fold(node + step)]));
            self.weights.extend([below, 1.0 - below - above, above]);
        }
        true
    }

    /// Spreads a quadrature rule, and takes back `surplus` more variance than the spreading added.
    pub(super) fn by_quadrature(
        &mut self,
        axis: &NodeAxis,
        source: f64,
        centre: f64,
        noise: AxisNoise<'_>,
        surplus: f64,
        out: &mut Factors,
    ) -> [f64; 2] {
        self.points.clear();
        self.weights.clear();
        let (mut variance, mut correction) = (0.0, Correction::Remove(surplus));
        let least_gap = *self.least_gap.get_or_insert_with(|| axis.least_gap());
        match noise {
            AxisNoise::Gaussian(0.0) => {
                self.points.push(centre);
                self.weights.push(1.0);
            }
            AxisNoise::Gaussian(given) if self.on_three_nodes(axis, centre, given) => {
                (variance, correction) = (given, Correction::None);
            }
            AxisNoise::Gaussian(given) => {
                variance = given;
                let deviation = variance.sqrt();
                let gap = axis.gap(axis.locate(centre, 0).0 as isize).min(4.0 * least_gap);
                let rule = Rule::shared_normal(rule_size(deviation / gap, 1024));
                self.points.extend(rule.points.iter().map(|z| centre + deviation * z));
                self.weights.extend_from_slice(&rule.weights);
            }
            AxisNoise::Other(law) => {
                let rule = self
                    .rule
                    .get_or_insert_with(|| law.rule(rule_size(law.scale() / least_gap, 1024).max(128)));
                self.points.extend(rule.points.iter().map(|shock| centre + shock));
                self.weights.extend_from_slice(&rule.weights);
                if law.is_finite() {
                    correction = Correction::None;
                }
            }
        }
        let mut absorbed = [0.0; 2];
        if axis.walls != [Wall::Open; 2] {
            for (y, weight) in self.points.iter_mut().zip(&mut self.weights) {
                absorb(axis.walls, source, *y, variance, weight, &mut absorbed);
                *y = confine(axis.walls, *y);
            }
        }
        self.spreader.spread(std::slice::from_ref(axis), &self.points, &self.weights, correction, out);
        absorbed
    }
}

/// Moves from `weight` into `absorbed` the chance that the path from `source` to `y` touches each absorbing wall.
#[inline]
pub(crate) fn absorb(
    walls: [Wall; 2],
    source: f64,
    y: f64,
    variance: f64,
    weight: &mut f64,
    absorbed: &mut [f64; 2],
) {
    let y = confine(walls, y);
    for (side, inwards) in [(0, 1.0), (1, -1.0)] {
        if let Wall::Absorbing(wall) = walls[side] {
            let (from, to) = (inwards * (source - wall), inwards * (y - wall));
            let chance =
                if variance > 0.0 { crossing_chance(from, to, variance) } else { f64::from(to <= 0.0) };
            absorbed[side] += *weight * chance;
            *weight *= 1.0 - chance;
        }
    }
}
