//! A smooth interpolant that a minimiser can be trusted with: Hermite cubics with slopes from five nodes, stored as a
//! net of Bézier points. It is of fourth order, and has a continuous slope wherever no limit acts.
//!
//! A minimiser finds every undershoot, and collects it at each step. So a cubic may only sag below the chord of its cell
//! as far as the convexity on both sides of the cell accounts for.

use super::axis::MeshAxis;
use crate::vector::lesser;

/// The cells from whose secants the slope at a node is made.
const SLOPE_CELLS: usize = 4;

/// A cubic may sag this many times as far as the gentlest curvature around its cell would take it.
const SAG_ALLOWANCE: f64 = 2.0;

/// It may rise this many times as far. No minimiser seeks that out, so this only keeps a jump from spreading.
const RISE_ALLOWANCE: f64 = 4.0;

/// Curvatures change steadily if each of their three steps is more than this share of the whole change.
const UNSTEADY: f64 = 1.0 / 12.0;

/// An uneven axis is indexed at this many equal parts for each cell, most of which then hold at most one node.
const INDEX_PARTS: usize = 4;

/// The most axes of a net.
pub(crate) const MOST_CUBIC_AXES: usize = 6;

/// One axis of a net. Each cell has two inner points, unless the axis is discrete.
#[derive(Clone, Debug)]
pub(crate) struct CubicAxis {
    pub nodes: MeshAxis,
    gaps: Vec<f64>,
    inverse_gaps: Vec<f64>,
    /// For equal parts of an uneven axis: the cell in which each begins, and the number of parts in a unit.
    index: (Vec<u32>, f64),
    /// By point of the axis: the first of some cells, and the weights of their secants in the slope there.
    slopes: Vec<(isize, [f64; SLOPE_CELLS])>,
    /// Whether the nodes before and after a cell must be convex too, for it to sag.
    is_cautious: bool,
}

/// Where a coordinate lies in a line of the net, and the weights of the points from there on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub first: usize,
    pub count: usize,
    pub weights: [f64; 4],
}

/// Working space for making lines of a net.
#[derive(Default)]
pub(crate) struct Lines {
    secants: Vec<f64>,
    curvatures: Vec<f64>,
    slopes: Vec<f64>,
}

impl CubicAxis {
    /// On several axes the sags add up, and a narrow valley can hide between the nodes; so there it `is_cautious`.
    pub fn new(nodes: &MeshAxis, is_cautious: bool) -> Self {
        let cells = nodes.cells() as isize;
        let used = if nodes.is_periodic { SLOPE_CELLS } else { SLOPE_CELLS.min(nodes.cells()) };
        let slope = |node: isize| {
            let first = node - SLOPE_CELLS as isize / 2;
            let first = if nodes.is_periodic { first } else { first.clamp(0, cells - used as isize) };
            let gaps = std::array::from_fn(|cell| nodes.gap(first + cell as isize));
            (first, secant_weights(gaps, used, (node - first) as usize))
        };
        let parts =
            if nodes.spacing.is_none() && !nodes.is_discrete { INDEX_PARTS * nodes.cells() } else { 0 };
        let start = |part: usize| {
            nodes.cell_near(nodes.low() + nodes.length() * (part as f64 / parts as f64), 0) as u32
        };
        Self {
            nodes: nodes.clone(),
            inverse_gaps: (0..cells).map(|cell| nodes.gap(cell).recip()).collect(),
            index: ((0..parts).map(start).collect(), parts as f64 / nodes.length()),
            gaps: (0..cells).map(|cell| nodes.gap(cell)).collect(),
            slopes: if nodes.is_discrete { Vec::new() } else { (0..=cells).map(slope).collect() },
            is_cautious,
        }
    }

    /// The points in a line of the net.
    pub fn length(&self) -> usize {
        if self.nodes.is_discrete { self.gaps.len() + 1 } else { 3 * self.gaps.len() + 1 }
    }

    #[inline(always)]
    pub fn place(&self, y: f64) -> Place {
        let (cell, t) = self.locate(y);
        let (s, first) = (1.0 - t, if self.nodes.is_discrete { cell } else { 3 * cell });
        if t == 0.0 {
            Place { first, count: 1, weights: [1.0, 0.0, 0.0, 0.0] }
        } else if self.nodes.is_discrete {
            Place { first, count: 2, weights: [s, t, 0.0, 0.0] }
        } else {
            Place { first, count: 4, weights: [s * s * s, 3.0 * s * s * t, 3.0 * s * t * t, t * t * t] }
        }
    }

    /// As [`MeshAxis::locate`], which on an uneven axis would search.
    #[inline(always)]
    fn locate(&self, y: f64) -> (usize, f64) {
        let (points, (starts, per_unit)) = (self.nodes.points(), &self.index);
        let Some(&start) = starts.get(((y - points[0]) * per_unit) as u32 as usize) else {
            return self.nodes.locate(y, 0);
        };
        let cell = start as usize + usize::from(y >= points[start as usize + 1]);
        match self.inverse_gaps.get(cell).map(|inverse| (y - points[cell]) * inverse) {
            Some(share @ 0.0..1.0) => (cell, share),
            _ => self.nodes.locate(y, cell),
        }
    }

    /// The cell that stands for one that may lie beyond the ends.
    #[inline(always)]
    fn cell(&self, cell: isize) -> usize {
        let cells = self.gaps.len() as isize;
        match (0..cells).contains(&cell) {
            true => cell as usize,
            false if self.nodes.is_periodic => cell.rem_euclid(cells) as usize,
            false => cell.clamp(0, cells - 1) as usize,
        }
    }

    /// Writes the line of the net for the `values` at the nodes.
    pub fn expand(&self, values: &[f64], Lines { secants, curvatures, slopes }: &mut Lines, net: &mut [f64]) {
        let (cells, at) = (self.gaps.len(), |node: usize| values.get(node).copied().unwrap_or(values[0]));
        if self.nodes.is_discrete {
            return net.iter_mut().enumerate().for_each(|(node, slot)| *slot = at(node));
        }
        secants.clear();
        secants.extend(
            self.inverse_gaps
                .iter()
                .enumerate()
                .map(|(cell, inverse)| (at(cell + 1) - values[cell]) * inverse),
        );
        slopes.clear();
        slopes.extend(self.slopes.iter().map(|(first, weights)| {
            (*first..).zip(weights).map(|(cell, weight)| weight * secants[self.cell(cell)]).sum::<f64>()
        }));
        // Half the second derivative at each node, from one before the first. A face takes its neighbour's.
        curvatures.clear();
        curvatures.extend((-1..=cells as isize + 1).map(|node| {
            let node = if self.nodes.is_periodic { node } else { node.min(cells as isize - 1).max(1) };
            let (before, after) = (self.cell(node - 1), self.cell(node));
            (secants[after] - secants[before]) / (self.gaps[before] + self.gaps[after])
        }));
        for (cell, (net, around)) in net.chunks_exact_mut(3).zip(curvatures.windows(4)).enumerate() {
            let (gap, secant) = (self.gaps[cell], secants[cell]);
            let own = lesser(around[1], around[2]);
            let convexity = if self.is_cautious { lesser(own, lesser(around[0], around[3])) } else { own };
            let turn = inflection(around);
            let sag = -SAG_ALLOWANCE * gap * (convexity.max(0.0) + turn);
            let rise = RISE_ALLOWANCE * gap * (lesser(around[1].abs(), around[2].abs()) + turn);
            let [left, right] =
                [slopes[cell] - secant, secant - slopes[cell + 1]].map(|bend| lesser(bend, rise).max(sag));
            net[0] = values[cell];
            net[1] = values[cell] + gap / 3.0 * (secant + left);
            net[2] = at(cell + 1) + gap / 3.0 * (right - secant);
        }
        net[3 * cells] = at(cells);
    }

    /// Visits the nodes behind a point of the net where no limit acts, and their weights.
    pub fn for_each_node(&self, point: usize, visit: &mut impl FnMut(usize, f64)) {
        let (node, fold) = ((point + 1) / 3, |node: usize| self.nodes.fold(node as isize));
        visit(fold(node), 1.0);
        if point != 3 * node {
            let (length, (first, weights)) = (self.gaps[point / 3] / 3.0, self.slopes[node]);
            for (cell, weight) in (first..).map(|cell| self.cell(cell)).zip(weights) {
                let weight = weight * length / self.gaps[cell] * if point > 3 * node { 1.0 } else { -1.0 };
                visit(fold(cell + 1), weight);
                visit(cell, -weight);
            }
        }
    }
}

/// Where the curvatures around a cell pass steadily through zero, about the least of their steps; and otherwise zero. The
/// gentlest curvature says nothing at such an inflection, while at a kink, a jump or a wall the steps are unlike. This is
/// continuous in the curvatures, or no iteration through it would settle.
#[inline(always)]
fn inflection(around: &[f64]) -> f64 {
    let [low, high] = if around[0] < around[3] { [around[0], around[3]] } else { [around[3], around[0]] };
    let (from_zero, sign) = (low.max(-high).max(0.0), (around[3] - around[0]).signum());
    let step = |at: usize| sign * (around[at + 1] - around[at]);
    (lesser(step(0), lesser(step(1), step(2))) - UNSTEADY * (high - low) - from_zero).max(0.0)
}

/// The weights of the secants of the first `used` cells in the slope, at their node `at`, of the polynomial through
/// their nodes.
fn secant_weights(gaps: [f64; SLOPE_CELLS], used: usize, at: usize) -> [f64; SLOPE_CELLS] {
    let (mut points, mut weights) = ([0.0; SLOPE_CELLS + 1], [0.0; SLOPE_CELLS]);
    (0..used).for_each(|cell| points[cell + 1] = points[cell] + gaps[cell]);
    for node in (0..=used).filter(|&node| node != at) {
        let others = (0..=used).filter(|&other| other != node && other != at);
        let factor: f64 =
            others.map(|other| (points[at] - points[other]) / (points[node] - points[other])).product();
        for cell in node.min(at)..node.max(at) {
            weights[cell] += factor * gaps[cell] / (points[node] - points[at]).abs();
        }
    }
    weights
}

/// Maps each line of `values` along one axis to a line of `length` entries, and updates `counts`.
pub(crate) fn along_axis(
    values: &[f64],
    counts: &mut [usize],
    (axis, length): (usize, usize),
    map: &mut dyn FnMut(&[f64], &mut [f64]),
) -> Vec<f64> {
    let (count, inner) = (std::mem::replace(&mut counts[axis], length), counts[axis + 1..].iter().product());
    let (mut out, mut line, mut mapped) = (vec![0.0; values.len() / count * length], Vec::new(), Vec::new());
    for (slab, out) in values.chunks_exact(count * inner).zip(out.chunks_exact_mut(length * inner)) {
        if inner == 1 {
            map(slab, out);
            continue;
        }
        mapped.resize(length, 0.0);
        for column in 0..inner {
            line.clear();
            line.extend(slab[column..].iter().step_by(inner));
            map(&line, &mut mapped);
            out[column..].iter_mut().step_by(inner).zip(&mapped).for_each(|(slot, entry)| *slot = *entry);
        }
    }
    out
}

/// The axes of a net on a mesh.
#[derive(Clone, Debug)]
pub(crate) struct Cubic {
    pub axes: Vec<CubicAxis>,
    strides: Vec<usize>,
}

impl Cubic {
    pub fn new(axes: &[MeshAxis]) -> Self {
        let is_cautious = axes.iter().filter(|axis| !axis.is_discrete).count() > 1;
        let axes: Vec<CubicAxis> = axes.iter().map(|axis| CubicAxis::new(axis, is_cautious)).collect();
        let stride = |axis: usize| axes[axis + 1..].iter().map(CubicAxis::length).product();
        Self { strides: (0..axes.len()).map(stride).collect(), axes }
    }

    /// The net for the `values` at the nodes.
    pub fn net(&self, values: &[f64]) -> Vec<f64> {
        let mut counts: Vec<usize> = self.axes.iter().map(|axis| axis.nodes.count()).collect();
        let (mut net, mut lines) = (Vec::new(), Lines::default());
        for (index, axis) in self.axes.iter().enumerate() {
            let source = if index == 0 { values } else { &net };
            net = along_axis(source, &mut counts, (index, axis.length()), &mut |line, out| {
                axis.expand(line, &mut lines, out)
            });
        }
        net
    }

    /// The interpolant at `point`. Beyond a face it is flat.
    #[inline(always)]
    pub fn read(&self, net: &[f64], point: &[f64]) -> f64 {
        match (&self.axes[..], point) {
            ([only], &[y]) => blend(&only.place(y), net),
            ([first, last], &[x, y]) => plane(&first.place(x), &last.place(y), self.strides[0], net),
            _ => {
                let mut places = [Place::default(); MOST_CUBIC_AXES];
                places
                    .iter_mut()
                    .zip(&self.axes)
                    .zip(point)
                    .for_each(|((place, axis), &y)| *place = axis.place(y));
                contract(&places[..point.len()], &self.strides, net)
            }
        }
    }
}

#[inline(always)]
fn blend(Place { first, count, weights }: &Place, line: &[f64]) -> f64 {
    match line[*first..*first + *count] {
        [a, b, c, d] => (weights[0] * a + weights[1] * b) + (weights[2] * c + weights[3] * d),
        [a, b] => weights[0] * a + weights[1] * b,
        _ => line[*first],
    }
}

#[inline(always)]
fn plane(outer: &Place, inner: &Place, stride: usize, net: &[f64]) -> f64 {
    (0..outer.count)
        .map(|step| outer.weights[step] * blend(inner, &net[(outer.first + step) * stride..]))
        .sum()
}

fn contract(places: &[Place], strides: &[usize], net: &[f64]) -> f64 {
    let (outer, rest) = (&places[0], &places[1..]);
    if let [inner] = rest {
        return plane(outer, inner, strides[0], net);
    }
    let part = |step: usize| contract(rest, &strides[1..], &net[(outer.first + step) * strides[0]..]);
    (0..outer.count).map(|step| outer.weights[step] * part(step)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::Mesh;
    use crate::model::walls::Wall;

    fn reader(points: &[f64], axes: usize, f: impl Fn(&[f64]) -> f64) -> impl Fn(&[f64]) -> f64 {
        let mesh = Mesh::new(vec![MeshAxis::through(points.to_vec(), false, [Wall::Open; 2]); axes]).unwrap();
        let cubic = Cubic::new(&mesh.axes);
        let net = cubic.net(&(0..mesh.count()).map(|node| f(&mesh.point(node))).collect::<Vec<_>>());
        move |point| cubic.read(&net, point)
    }

    #[test]
    fn convex_cubics_are_exact_on_uneven_axes() {
        let cubic = |p: &[f64]| p[0].powi(3) * p[1] + p[1].powi(3) + p[2] * p[2] * p[0];
        let read = reader(&[3.0, 3.3, 3.5, 4.0, 4.2, 4.9, 5.0], 3, cubic);
        for point in (0..200).map(|k| [0.01, 0.37, 0.83].map(|step| 3.0 + (step * f64::from(k)) % 2.0)) {
            assert!((read(&point) - cubic(&point)).abs() < 1e-10, "{point:?}");
        }
    }

    #[test]
    fn a_wall_makes_no_dip_and_spoils_no_far_cell() {
        let points: Vec<f64> = (0..12).map(f64::from).collect();
        let read = reader(&points, 1, |p| if p[0] > 8.5 { 1e12 } else { 1.0 + 0.01 * p[0] * p[0] });
        for y in (0..1100).map(|k| 0.01 * f64::from(k)) {
            assert!(read(&[y]) >= 1.0 + 0.01 * y * y - 0.003, "{y}");
            assert!(y > 6.0 || (read(&[y]) - 1.0 - 0.01 * y * y).abs() < 1e-12, "{y}");
        }
    }
}
