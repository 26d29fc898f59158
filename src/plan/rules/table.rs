//! The factored construction. When every row has the same noise, the expected value is a function of the centre
//! alone: it is tabulated on a lattice of centres, which reaches beyond the box, and each pair reads three points
//! per axis around its own.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::independent::{AxisNoise, AxisWork, rule_size};
use super::lattice::{Jump, LEAST_EIGENVALUE, cascade, decompose, raise_eigenvalues};
use super::nodes::{NodeAxis, Nodes};
use super::spread::{Correction, Spreader};
use crate::finite::structured::{Factors, Filter, MOST_AXES, Smoothing, Stage, Stencil, Stencils, strides};
use crate::model::NoiseForm;
use crate::model::coupled_axes;
use crate::model::walls::Wall;
use crate::{Axis, ScalarLaw};

/// The variance of a full three-point stencil, in squared steps of the table.
const STENCIL_VARIANCE: f64 = 0.25;

/// The lattice of centres, and the smoothing that fills it.
#[derive(Debug)]
pub(crate) struct Table {
    rulers: Vec<Ruler>,
    /// The index of the first stencil's corner.
    origin: usize,
    pub stencils: Arc<Stencils>,
}

/// Turns a centre into a position along one axis of the table.
#[derive(Debug)]
struct Ruler {
    /// The centre at position 0.
    zero: f64,
    /// The length of a step. Without one, positions count the nodes themselves, and there is no noise.
    step: Option<f64>,
    steps_per_unit: f64,
    /// The length of the period in steps, on a periodic axis.
    period: Option<f64>,
    /// Beyond these positions all the mass is clamped to a face, so the expected value stays as it is.
    saturation: [f64; 2],
    /// The first and last position that a stencil's middle point may take.
    range: [f64; 2],
    stride: usize,
}

impl Ruler {
    #[inline(always)]
    fn position(&self, nodes: &NodeAxis, centre: f64) -> f64 {
        if self.step.is_none() {
            let (node, share) = nodes.locate(crate::model::walls::confine(nodes.walls, centre), 0);
            return node as f64 + share;
        }
        let position = (centre - self.zero) * self.steps_per_unit;
        match self.period {
            Some(period) => position.rem_euclid(period),
            None if position < self.saturation[0] => self.saturation[0],
            None if position > self.saturation[1] => self.saturation[1],
            None => position,
        }
    }
}

/// How the noise on one axis is shared between the stencil and the filter.
struct Share<'a> {
    step: Option<f64>,
    /// The stencil's variance, in squared steps.
    stencil: f64,
    /// What is left for the filter. Another law than the Gaussian is kept whole, and the filter takes the
    /// stencil's variance out of it.
    filter: AxisNoise<'a>,
    median: f64,
}

impl<'a> Share<'a> {
    fn gaussian(axis: &NodeAxis, variance: f64, dimension: usize) -> Self {
        let deviation = variance.sqrt();
        // Off an even axis the lattice is free. The expected value is smooth on the scale of the noise.
        let finest = deviation / if dimension == 1 { 32.0 } else { 4.0 };
        let free = || axis.least_gap().max(finest).min(0.5 * deviation);
        let step = (variance > 0.0).then(|| axis.spacing.unwrap_or_else(|| fit_period(axis, free())));
        let stencil = step.map_or(0.0, |step| (variance / (step * step)).min(STENCIL_VARIANCE));
        let rest = step.map_or(0.0, |step| (variance - STENCIL_VARIANCE * step * step).max(0.0));
        Self { step, stencil, filter: AxisNoise::Gaussian(rest), median: 0.0 }
    }

    /// The stencil's variance can only be taken out of a law that spans several steps.
    fn other(axis: &NodeAxis, law: &'a ScalarLaw) -> Option<Self> {
        let step = axis.spacing.unwrap_or_else(|| fit_period(axis, axis.least_gap().min(0.25 * law.scale())));
        let share = || Self {
            step: Some(step),
            stencil: STENCIL_VARIANCE,
            filter: AxisNoise::Other(law),
            median: law.median(),
        };
        (law.is_continuous() && step > 0.0 && law.scale() >= 2.0 * step).then(share)
    }

    /// How many steps the noise reaches, down and up.
    fn reach(&self) -> [f64; 2] {
        let step = self.step.unwrap_or(1.0);
        match self.filter {
            AxisNoise::Gaussian(variance) => [8.0 * variance.sqrt() / step; 2],
            AxisNoise::Other(law) => {
                let points = &law.rule(128).points;
                [self.median - points[0], points[points.len() - 1] - self.median]
                    .map(|distance| distance / step)
            }
        }
    }
}

/// The nearest step, no longer than `step`, that divides a periodic axis.
fn fit_period(axis: &NodeAxis, step: f64) -> f64 {
    let period = axis.high() - axis.low();
    if axis.is_periodic { period / (period / step).ceil() } else { step }
}

impl Table {
    /// The table for centres within `ranges`, unless the noise does not suit one, or it would pass
    /// `most_entries`, or it would cost more than giving each of the `pairs` its own row.
    pub fn new(
        nodes: &Nodes,
        noise: &NoiseForm,
        ranges: &[[f64; 2]],
        pairs: f64,
        most_entries: f64,
    ) -> Option<Self> {
        let dimension = nodes.axes.len();
        if dimension > MOST_AXES || nodes.axes.iter().any(NodeAxis::absorbs) {
            return None;
        }
        let (shares, jumps) = share_out(nodes, noise)?;
        // Rows with correlated noise are no products, and so are far dearer.
        let row_cost = if jumps.is_empty() { 1.0 } else { 8.0_f64.powi(dimension as i32 - 1) };
        let most_entries = most_entries.min(row_cost * pairs + 8.0 * nodes.count() as f64 + 4096.0);
        let diagonal_reach = |axis: usize| -> f64 {
            jumps
                .iter()
                .map(|jump| jump.direction[axis].abs() as f64 * (10.0 * jump.variance.sqrt() + 1.0))
                .sum()
        };
        let mut rulers: Vec<Ruler> = (0..dimension)
            .map(|axis| ruler(&nodes.axes[axis], &shares[axis], ranges[axis], diagonal_reach(axis)))
            .collect();
        // This first count, with generous margins, only guards the arithmetic below.
        let rough = |(axis, ruler): (usize, &Ruler)| {
            let reach =
                if let AxisNoise::Gaussian(_) = shares[axis].filter { shares[axis].reach()[0] } else { 0.0 };
            ruler.range[1] - ruler.range[0] + 3.0 + 2.0 * diagonal_reach(axis) + reach / 8.0
        };
        let entries: f64 = rulers.iter().enumerate().map(rough).product();
        if entries.is_nan() || entries > 4.0 * most_entries || entries > f64::from(u32::MAX / 2) {
            return None;
        }
        let radius =
            |jump: &Jump| cascade(jump.variance, 1).iter().map(|stage| stage.halo() / 2).sum::<usize>();
        let margins: Vec<usize> = (0..dimension)
            .map(|axis| jumps.iter().map(|jump| jump.direction[axis].unsigned_abs() * radius(jump)).sum())
            .collect();
        let shape: Vec<usize> = rulers
            .iter()
            .zip(&margins)
            .map(|(ruler, margin)| (ruler.range[1] - ruler.range[0]) as usize + 3 + 2 * margin)
            .collect();
        if shape.iter().product::<usize>() as f64 > most_entries {
            return None;
        }

        let strides = strides(&shape);
        let flat = |jump: &Jump| {
            jump.direction.iter().zip(&strides).map(|(entry, &stride)| entry * stride as isize).sum::<isize>()
        };
        let diagonals: Vec<Stage> =
            jumps.iter().flat_map(|jump| cascade(jump.variance, flat(jump).unsigned_abs())).collect();
        let origin = margins.iter().zip(&strides).map(|(margin, stride)| margin * stride).sum::<usize>()
            - diagonals.iter().map(|stage| stage.halo() / 2).sum::<usize>();
        let filter = |axis: usize| {
            let first = rulers[axis].range[0] as isize - 1 - margins[axis] as isize;
            filter(&nodes.axes[axis], &shares[axis], first, shape[axis])
        };
        let smoothing =
            Smoothing::new(&nodes.shape, (0..dimension).map(filter).collect::<Option<_>>()?, diagonals);
        rulers.iter_mut().zip(strides).for_each(|(ruler, stride)| ruler.stride = stride);
        let variances: Vec<f64> = shares.iter().map(|share| share.stencil).collect();
        Some(Self { rulers, origin, stencils: Arc::new(Stencils::new(smoothing, &shape, &variances)) })
    }

    /// Writes the stencil of each wanted centre, and [`Stencil::ENDS`] for the others. Returns `false` if a
    /// centre lies off the table.
    pub fn locate(&self, nodes: &Nodes, centres: &[f64], wanted: &[bool], stencils: &mut [Stencil]) -> bool {
        let start = Stencil { corner: self.origin as u32, ..Stencil::ENDS };
        stencils
            .iter_mut()
            .zip(wanted)
            .for_each(|(stencil, &wanted)| *stencil = if wanted { start } else { Stencil::ENDS });
        for (axis, (ruler, along)) in self.rulers.iter().zip(&nodes.axes).enumerate() {
            // Most actions leave most axes alone.
            let mut last = (f64::NAN, 0, 0.0);
            for (stencil, centre) in stencils.iter_mut().zip(centres.chunks_exact(self.rulers.len())) {
                if stencil.ends() {
                    continue;
                }
                if centre[axis] != last.0 {
                    let position = ruler.position(along, centre[axis]);
                    if position < ruler.range[0] || position > ruler.range[1] {
                        return false;
                    }
                    let index = (position - ruler.range[0] + 0.5) as u32;
                    let offset = (position - (ruler.range[0] + f64::from(index))).clamp(-0.5, 0.5);
                    last = (centre[axis], index * ruler.stride as u32, offset as f32);
                }
                stencil.corner += last.1;
                stencil.offsets[axis] = last.2;
            }
        }
        true
    }
}

/// Shares each axis's noise between its stencil and its filter, and leaves correlations to diagonal jumps.
fn share_out<'a>(nodes: &Nodes, noise: &'a NoiseForm) -> Option<(Vec<Share<'a>>, Vec<Jump>)> {
    let (axes, dimension) = (&nodes.axes, nodes.axes.len());
    let covariance = match noise {
        NoiseForm::Gaussian(covariance) => covariance,
        NoiseForm::Independent(laws) => {
            return Some((
                axes.iter().zip(laws).map(|(axis, law)| Share::other(axis, law)).collect::<Option<_>>()?,
                Vec::new(),
            ));
        }
    };
    let variance = |axis: usize| covariance[axis * (dimension + 1)];
    let mut shares: Vec<Share> =
        (0..dimension).map(|axis| Share::gaussian(&axes[axis], variance(axis), dimension)).collect();
    let coupled: Vec<usize> = coupled_axes(covariance, dimension).collect();
    if coupled.is_empty() {
        return Some((shares, Vec::new()));
    }
    let steps: Vec<f64> = coupled.iter().map(|&axis| shares[axis].step).collect::<Option<_>>()?;
    let entry = |i: usize, j: usize| covariance[coupled[i] * dimension + coupled[j]] / (steps[i] * steps[j]);
    let mut rest = DMatrix::from_fn(coupled.len(), coupled.len(), entry);
    let scales: Vec<f64> = rest.diagonal().iter().map(|variance| variance.sqrt()).collect();
    let ([independent, _], _) = raise_eigenvalues(&rest, &scales);
    // An uneven axis needs noise of its own, from which to take back what spreading over its nodes adds.
    let mut own: Vec<f64> = (0..coupled.len())
        .map(|i| {
            if axes[coupled[i]].spacing.is_some() {
                0.0
            } else {
                (0.7 * independent * rest[(i, i)] - STENCIL_VARIANCE).max(0.0)
            }
        })
        .collect();
    own.iter().enumerate().for_each(|(i, own)| rest[(i, i)] -= own + STENCIL_VARIANCE);
    let ([least, most], _) = raise_eigenvalues(&rest, &scales);
    if least <= 0.0 || least < LEAST_EIGENVALUE * most {
        return None;
    }
    let mut diagonals = Vec::new();
    for jump in decompose(&rest) {
        let mut moved = (0..coupled.len()).filter(|&i| jump.direction[i] != 0);
        if let (Some(i), None) = (moved.next(), moved.next()) {
            own[i] += jump.variance * jump.direction[i].pow(2) as f64;
        } else {
            let mut direction = vec![0; dimension];
            coupled.iter().zip(jump.direction).for_each(|(&axis, entry)| direction[axis] = entry);
            diagonals.push(Jump { direction, variance: jump.variance });
        }
    }
    for (i, &axis) in coupled.iter().enumerate() {
        shares[axis].filter = AxisNoise::Gaussian(own[i] * steps[i] * steps[i]);
    }
    Some((shares, diagonals))
}

fn ruler(axis: &NodeAxis, share: &Share<'_>, centres: [f64; 2], diagonal_reach: f64) -> Ruler {
    let steps_per_unit = share.step.map_or(0.0, f64::recip);
    let length =
        share.step.map_or((axis.points().len() - 1) as f64, |step| (axis.high() - axis.low()) / step);
    let [down, up] = share.reach().map(|reach| 1.5 * reach + diagonal_reach + 2.0);
    let reflects = |side: usize| matches!(axis.walls[side], Wall::Reflecting(_));
    let saturation = [
        if reflects(0) { f64::NEG_INFINITY } else { -up.ceil() },
        if reflects(1) { f64::INFINITY } else { (length + down).ceil() },
    ];
    let period = axis.is_periodic.then_some(length.round());
    let zero = axis.low() - share.median;
    let mut ruler = Ruler {
        zero,
        step: share.step,
        steps_per_unit,
        period,
        saturation,
        range: [0.0, length.round()],
        stride: 0,
    };
    if share.step.is_some() && period.is_none() {
        // A little slack covers centres between the nodes that were sampled.
        let [low, high] = centres.map(|centre| ruler.position(axis, centre));
        let slack = 1.0 + 0.01 * (high - low);
        ruler.range = [(low - slack).floor().max(saturation[0]), (high + slack).ceil().min(saturation[1])];
    }
    ruler
}

/// The filter for `count` positions from `first` on.
fn filter(axis: &NodeAxis, share: &Share<'_>, first: isize, count: usize) -> Option<Filter> {
    let convolution = |stages: Vec<Stage>, before: isize| {
        let length = count + stages.iter().map(Stage::halo).sum::<usize>();
        let sources = (first - before..).take(length).map(|index| axis.fold(index) as u32).collect();
        Some(Filter::Convolution { sources, stages })
    };
    let Some(step) = share.step else { return convolution(cascade(0.0, 1), 0) };
    let surplus = share.stencil * step * step;
    match (share.filter, axis.spacing) {
        (AxisNoise::Gaussian(variance), Some(_)) => {
            let stages = cascade(variance / (step * step), 1);
            let radius = stages.iter().map(|stage| stage.halo() / 2).sum::<usize>();
            convolution(stages, radius as isize)
        }
        (AxisNoise::Other(law), Some(_)) => {
            // The law is spread once, on a line so long that its ends lie beyond the faces from every position.
            let radius = axis.count()
                + first.unsigned_abs().max((first + count as isize - axis.count() as isize).unsigned_abs());
            let line = Axis::uniform(-(radius as f64), radius as f64, 2 * radius).ok()?;
            let rule = law.rule(rule_size(law.scale() / step, 4096).max(512));
            let period = axis.count() as f64;
            let wrap =
                |steps: f64| if axis.is_periodic { steps - (steps / period).round() * period } else { steps };
            let points: Vec<f64> =
                rule.points.iter().map(|point| wrap((point - share.median) / step)).collect();
            let (line, mut spread) = ([NodeAxis::new(&line, [Wall::Open; 2]).ok()?], Factors::default());
            Spreader::default().spread(
                &line,
                &points,
                &rule.weights,
                Correction::Remove(share.stencil),
                &mut spread,
            );
            let row = spread.finish();
            let (least, greatest) = spread.span(row)?;
            let mut taps = vec![0.0; greatest - least + 1];
            spread.entries(row).for_each(|(index, weight)| taps[index - least] += weight);
            convolution(vec![Stage { stride: 1, taps }], radius as isize - least as isize)
        }
        (noise, None) => {
            let surplus = if let AxisNoise::Other(_) = noise { surplus } else { 0.0 };
            let (mut rows, mut work) = (Factors::default(), AxisWork::default());
            for position in (first..).take(count) {
                let centre = axis.low() - share.median + position as f64 * step;
                work.by_quadrature(axis, centre, centre, noise, surplus, &mut rows);
                rows.finish();
            }
            Some(Filter::Matrix(rows))
        }
    }
}
