//! The exact probabilities of the cells of one axis, for the papers' model.

use std::collections::HashMap;

use crate::mesh::SparseVectors;
use crate::normal;
use crate::plan::model::AxisNoise;
use crate::quantize::Axis;

/// Past this many deviations, a tail's mass is below the rounding of the row's sum.
const EXACT_REACH: f64 = 8.3;

/// An axis with no more cells than this keeps its whole rows, however small their tails.
const SHORT_AXIS: usize = 32;

/// Means that differ by less than this share of a cell, which is rounding, share their weights.
const SAME_OFFSET: f64 = 1.0 / (1_u64 << 36) as f64;

/// The turns of a periodic axis that are summed. A law that reaches further is all but uniform on the circle.
const MOST_TURNS: f64 = 32.0;

/// From this deviation on, in cells, a cell's mass follows from the density's Taylor series to rounding.
const SERIES_DEVIATION: f64 = 8.0;

/// The cells after which the recurrence for the density is started afresh, before its rounding builds up.
const RESTART: usize = 32;

/// Working space for the cell probabilities of one axis. It serves one pool of factors at a time.
#[derive(Default)]
pub(crate) struct CellRule {
    /// On an even axis a Gaussian's masses depend only on the variance and on where the mean lies in its cell.
    /// This says where in the pool the masses for those two are.
    patterns: HashMap<(u64, u64), usize>,
    masses: Vec<f64>,
    width: Option<Option<f64>>,
}

impl CellRule {
    pub fn forget(&mut self) {
        self.patterns.clear();
    }

    /// Adds the law of `centre + noise` to the open vector of `out`. With `overflow`, the mass outside the box
    /// is left out and returned; otherwise the end cells take it.
    pub fn factor(
        &mut self,
        axis: &Axis,
        centre: f64,
        noise: AxisNoise<'_>,
        overflow: bool,
        out: &mut SparseVectors,
    ) -> f64 {
        let cells = axis.cell_count();
        let reach = match noise {
            AxisNoise::Gaussian(0.0) if overflow && !axis.contains(centre) => return 1.0,
            AxisNoise::Gaussian(0.0) => {
                out.push(axis.cell(centre), 1.0);
                return 0.0;
            }
            AxisNoise::Gaussian(variance) => EXACT_REACH * variance.sqrt(),
            AxisNoise::Other(_) => f64::INFINITY,
        };
        if axis.is_periodic() {
            self.wrapped(axis, centre, noise, reach, out);
            return 0.0;
        }
        let tails = if let (AxisNoise::Gaussian(variance), Some(width)) =
            (noise, *self.width.get_or_insert_with(|| axis.even_width()))
            && cells > SHORT_AXIS
            && reach < cells as f64 * width
            && (axis.low() - reach..=axis.high() + reach).contains(&centre)
        {
            self.shifted(axis, width, centre, variance, out)
        } else {
            let (first, last) = match cells > SHORT_AXIS && reach.is_finite() {
                true => (axis.cell(centre - reach), axis.cell(centre + reach)),
                false => (0, cells - 1),
            };
            self.masses.clear();
            let tails = masses_between(
                noise,
                (first..=last + 1).map(|index| axis.edge(index) - centre),
                &mut self.masses,
            );
            out.push_run(first, &self.masses);
            [if first == 0 { tails[0] } else { 0.0 }, if last == cells - 1 { tails[1] } else { 0.0 }]
        };
        if overflow {
            return tails[0] + tails[1];
        }
        out.push(0, tails[0]);
        out.push(cells - 1, tails[1]);
        0.0
    }

    /// Lays a shared pattern over the axis, and returns its mass below and above the box.
    fn shifted(
        &mut self,
        axis: &Axis,
        width: f64,
        centre: f64,
        variance: f64,
        out: &mut SparseVectors,
    ) -> [f64; 2] {
        let position = (centre - axis.low()) / width;
        let deviation = variance.sqrt() / width;
        let grain = SAME_OFFSET * deviation.clamp(f64::EPSILON, 1.0);
        let offset = ((position - position.floor()) / grain).round() * grain;
        let radius = (EXACT_REACH * deviation).ceil() as usize;
        let length = 2 * radius + 1;
        let at = *self.patterns.entry((offset.to_bits(), variance.to_bits())).or_insert_with(|| {
            self.masses.clear();
            gaussian_pattern(-(radius as f64) - offset, length, deviation, &mut self.masses);
            out.store(&self.masses)
        });
        let first = position.floor() as isize - radius as isize;
        let inside = |index: isize| (index - first).clamp(0, length as isize) as usize;
        let (low, high) = (inside(0), inside(axis.cell_count() as isize));
        out.push_stored((first + low as isize).max(0) as usize, at + low, high - low);
        let score = |edge: usize| (edge as f64 - radius as f64 - offset) / deviation;
        let below = if low > 0 { normal::cdf(score(low)) } else { 0.0 };
        [below, if high < length { normal::cdf(-score(high)) } else { 0.0 }]
    }

    /// Sums the masses of each cell's images. What lies beyond many turns is spread evenly.
    fn wrapped(
        &mut self,
        axis: &Axis,
        centre: f64,
        noise: AxisNoise<'_>,
        reach: f64,
        out: &mut SparseVectors,
    ) {
        let (cells, period) = (axis.cell_count(), axis.period().unwrap_or(0.0));
        let median = if let AxisNoise::Other(law) = noise { law.median() } else { 0.0 };
        let centre = axis.low() + (centre + median - axis.low()).rem_euclid(period) - median;
        let turns = (reach / period).ceil().min(MOST_TURNS) as usize;
        let edge = |index: usize| {
            axis.edge(index % cells) + (index / cells) as f64 * period - turns as f64 * period - centre
        };
        self.masses.clear();
        let beyond: f64 =
            masses_between(noise, (0..=(2 * turns + 1) * cells).map(edge), &mut self.masses).iter().sum();
        for cell in 0..cells {
            let mass = self.masses[cell..].iter().step_by(cells).sum::<f64>();
            let mass = mass + beyond * (axis.edge(cell + 1) - axis.edge(cell)) / period;
            out.push(cell, if cells > SHORT_AXIS && mass < f64::EPSILON / cells as f64 { 0.0 } else { mass });
        }
    }
}

/// Appends the masses between consecutive edges, and returns those below the first and from the last on.
/// Each comes from the nearer tail, so that small masses keep their digits.
fn masses_between(noise: AxisNoise<'_>, edges: impl Iterator<Item = f64>, masses: &mut Vec<f64>) -> [f64; 2] {
    // The smaller of the two tails at an edge, and whether it is the upper one.
    let mut tails = edges.map(|edge| match noise {
        AxisNoise::Gaussian(variance) => (normal::cdf(-edge.abs() / variance.sqrt()), edge > 0.0),
        AxisNoise::Other(law) => {
            // A cell holds its lower edge, which matters where the law has an atom.
            let edge = if law.is_continuous() { edge } else { edge.next_down() };
            Some((law.cdf(edge), false))
                .filter(|tail| tail.0 <= 0.5)
                .unwrap_or_else(|| (law.survival(edge), true))
        }
    });
    let first = tails.next().unwrap_or((0.0, false));
    let last = tails.fold(first, |low, high| {
        let mass = match (low.1, high.1) {
            (false, false) => high.0 - low.0,
            (true, _) => low.0 - high.0,
            (false, true) => 1.0 - low.0 - high.0,
        };
        masses.push(mass.max(0.0));
        high
    });
    [if first.1 { 1.0 - first.0 } else { first.0 }, if last.1 { last.0 } else { 1.0 - last.0 }]
}

/// Appends the masses that `N(0, deviation²)` gives to `count` unit cells from `start` on.
fn gaussian_pattern(start: f64, count: usize, deviation: f64, masses: &mut Vec<f64>) {
    if deviation < SERIES_DEVIATION {
        let edges = (0..=count).map(|index| start + index as f64);
        masses_between(AxisNoise::Gaussian(deviation * deviation), edges, masses);
        return;
    }
    // Cells this narrow follow from the density's Taylor series, which is far cheaper than Φ at every edge.
    let width = 1.0 / deviation;
    let (square, decay) = (width * width, (-width * width).exp());
    for block in (0..count).step_by(RESTART) {
        let score = |index: usize| (start + 0.5 + index as f64) * width;
        let (mut density, mut ratio) =
            (width * normal::density(score(block)), (-score(block) * width - 0.5 * square).exp());
        masses.extend((block..count.min(block + RESTART)).map(|index| {
            let z2 = score(index) * score(index);
            let hermite = [z2 - 1.0, (z2 - 6.0) * z2 + 3.0, ((z2 - 15.0) * z2 + 45.0) * z2 - 15.0];
            let series = hermite[0] * (1.0 / 24.0)
                + square * (hermite[1] * (1.0 / 1920.0) + square * hermite[2] * (1.0 / 322_560.0));
            let mass = density * (1.0 + square * series);
            (density, ratio) = (density * ratio, ratio * decay);
            mass
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn far_tails_keep_their_digits() {
        // The mass is from Laplace's continued fraction for the tail, in 60 digits.
        for edges in [[10.0, 11.0], [-11.0, -10.0]] {
            let mut masses = Vec::new();
            masses_between(AxisNoise::Gaussian(1.0), edges.into_iter(), &mut masses);
            assert!((masses[0] / 7.619_661_958_203_076e-24 - 1.0).abs() < 1e-12);
        }
    }

    #[test]
    fn the_series_agrees_with_the_distribution_function() {
        for deviation in [8.0, 13.7, 400.0] {
            let (start, count) = (-EXACT_REACH * deviation - 0.3, (2.0 * EXACT_REACH * deviation) as usize);
            let (mut series, mut exact) = (Vec::new(), Vec::new());
            gaussian_pattern(start, count, deviation, &mut series);
            let edges = (0..=count).map(|index| start + index as f64);
            masses_between(AxisNoise::Gaussian(deviation * deviation), edges, &mut exact);
            assert!(series.iter().zip(&exact).map(|(a, b)| (a - b).abs()).sum::<f64>() < 1e-12);
        }
    }
}
