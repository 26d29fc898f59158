//! The nodes of the moment-matched model: the cell edges, so that both faces of the box are nodes.

use crate::finite::structured::strides;
use crate::model::walls::Wall;
use crate::{Axis, Error, Result, linspace, memory};

/// The nodes along one axis.
#[derive(Clone, Debug)]
pub(crate) struct NodeAxis {
    /// Increasing. A periodic axis ends with its first node again, one period on.
    points: Vec<f64>,
    /// The common gap, if there is one.
    pub spacing: Option<f64>,
    pub is_periodic: bool,
    pub is_discrete: bool,
    pub walls: [Wall; 2],
    /// A state this close to a node is on it: the difference is rounding.
    rounding: f64,
    cells_per_unit: f64,
}

impl NodeAxis {
    /// The nodes of `axis`, cut back to the domain between `walls`, so that a wall in the box is a face.
    pub fn new(axis: &Axis, walls: [Wall; 2]) -> Result<Self> {
        if axis.is_discrete() {
            let values = (0..axis.cell_count()).map(|cell| axis.representative(cell)).collect();
            return Ok(Self { is_discrete: true, ..Self::through(values, None, false, walls) });
        }
        let low = walls[0].position().map_or(axis.low(), |wall| wall.max(axis.low()));
        let high = walls[1].position().map_or(axis.high(), |wall| wall.min(axis.high()));
        if low >= high || (axis.is_periodic() && walls != [Wall::Open; 2]) {
            let (first, second) = (format!("{:?}", [axis.low(), axis.high()]), format!("{walls:?}"));
            return Err(Error::Mismatch {
                what: "the grid's axis and the diffusion's boundaries",
                first,
                second,
            });
        }
        if (low, high) == (axis.low(), axis.high()) {
            return Ok(Self::through(axis.edges(), axis.even_width(), axis.is_periodic(), walls));
        }
        if let Some(width) = axis.even_width() {
            return Self::new(
                &Axis::uniform(low, high, ((high - low) / width).round().max(1.0) as usize)?,
                walls,
            );
        }
        // An edge just inside a wall would leave a sliver of a cell.
        let keep = |index: &usize| {
            let [before, edge, after] = [index - 1, *index, index + 1].map(|index| axis.edge(index));
            edge - low > 0.25 * (edge - before) && high - edge > 0.25 * (after - edge)
        };
        let inner = (1..axis.cell_count()).filter(keep).map(|index| axis.edge(index));
        Ok(Self::through([low].into_iter().chain(inner).chain([high]).collect(), None, false, walls))
    }

    fn through(points: Vec<f64>, spacing: Option<f64>, is_periodic: bool, walls: [Wall; 2]) -> Self {
        let (low, high) = (points[0], points[points.len() - 1]);
        let cells_per_unit = (points.len() - 1) as f64 / (high - low);
        let rounding = 4.0 * f64::EPSILON * low.abs().max(high.abs());
        Self { points, spacing, is_periodic, is_discrete: false, walls, rounding, cells_per_unit }
    }

    /// An axis of the same kind through other points. One point alone is a discrete axis.
    pub fn with_points(&self, points: Vec<f64>) -> Self {
        Self { is_discrete: points.len() == 1, ..Self::through(points, None, self.is_periodic, self.walls) }
    }

    /// An axis of one node.
    pub fn at(point: f64, walls: [Wall; 2]) -> Self {
        Self { is_discrete: true, ..Self::through(vec![point], None, false, walls) }
    }

    /// This axis with each cell cut into `parts` equal ones.
    pub fn subdivided(&self, parts: usize) -> Self {
        let cut = |pair: &[f64]| {
            let (low, high) = (pair[0], pair[1]);
            (0..parts).map(move |part| low + (high - low) * (part as f64 / parts as f64))
        };
        let points = self.points.windows(2).flat_map(cut).chain([self.high()]).collect();
        Self { spacing: self.spacing.map(|spacing| spacing / parts as f64), ..self.with_points(points) }
    }

    /// This axis with about half as many cells, unless it has few.
    pub fn coarsened(&self) -> Self {
        let cells = (self.points.len() - 1).div_ceil(2);
        if self.is_discrete || cells < 6 {
            return self.clone();
        }
        let spacing = self.spacing.map(|_| (self.high() - self.low()) / cells as f64);
        let points = match spacing {
            Some(_) => linspace(self.low(), self.high(), cells + 1),
            None => self.points.iter().copied().step_by(2).take(cells).chain([self.high()]).collect(),
        };
        Self { spacing, ..self.with_points(points) }
    }

    /// Moves the lower (0) or upper (1) face half a cell inwards.
    pub fn move_face(&mut self, side: usize) {
        let last = self.points.len() - 1;
        let (face, neighbour) = if side == 0 { (0, 1) } else { (last, last - 1) };
        self.points[face] = self.points[face].midpoint(self.points[neighbour]);
        self.spacing = None;
    }

    /// The edges between which the nodes' cells lie.
    pub fn points(&self) -> &[f64] {
        &self.points
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.points.len() - usize::from(self.is_periodic)
    }

    #[inline]
    pub fn low(&self) -> f64 {
        self.points[0]
    }

    #[inline]
    pub fn high(&self) -> f64 {
        self.points[self.points.len() - 1]
    }

    pub fn rounding(&self) -> f64 {
        self.rounding
    }

    /// Whether the axis has faces, and cells between them.
    pub fn is_interval(&self) -> bool {
        !self.is_periodic && !self.is_discrete
    }

    pub fn least_gap(&self) -> f64 {
        self.spacing.unwrap_or_else(|| {
            self.points.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min)
        })
    }

    /// The width of a cell. On a periodic axis, cells are numbered on past both ends.
    #[inline]
    pub fn gap(&self, cell: isize) -> f64 {
        self.spacing.unwrap_or_else(|| {
            let cells = self.points.len() as isize - 1;
            let cell =
                if self.is_periodic { cell.rem_euclid(cells) } else { cell.min(cells - 1).max(0) } as usize;
            self.points.get(cell + 1).map_or(1.0, |next| next - self.points[cell])
        })
    }

    /// The position of `y` on an even axis, in cells from the first node. It may lie beyond the faces.
    #[inline(always)]
    pub fn even_position(&self, y: f64) -> f64 {
        (y - self.points[0]) * self.cells_per_unit
    }

    /// `y` brought into the box: wrapped on a periodic axis, and otherwise clamped.
    #[inline(always)]
    pub fn inside(&self, y: f64) -> f64 {
        let (low, high) = (self.low(), self.high());
        match y >= low && y <= high {
            true => y,
            false if self.is_periodic => (low + (y - low).rem_euclid(high - low)).min(high),
            false if y < low => low,
            false => high,
        }
    }

    /// The node at or below `y`, once that is brought into the box, and the share of the cell from it to `y`.
    /// The share is below 1, and is 0 at the upper face. `guess` speeds up a run of nearby calls.
    #[inline(always)]
    pub fn locate(&self, y: f64, guess: usize) -> (usize, f64) {
        let (y, last) = (self.inside(y), self.points.len() - 1);
        let (cell, share, slack) = if self.spacing.is_some() {
            let position = self.even_position(y);
            let cell = position as u32;
            (cell as usize, position - f64::from(cell), self.rounding * self.cells_per_unit)
        } else {
            let cell = self.cell_near(y, guess);
            let inverse = self.points.get(cell + 1).map_or(0.0, |next| 1.0 / (next - self.points[cell]));
            (cell, (y - self.points[cell]) * inverse, self.rounding * inverse)
        };
        if cell >= last || share <= slack {
            (cell.min(last), 0.0)
        } else if share >= 1.0 - slack {
            (cell + 1, 0.0)
        } else {
            (cell, share)
        }
    }

    /// The last node at or below a `y` in the box, up to rounding.
    #[inline(always)]
    pub fn cell_near(&self, y: f64, guess: usize) -> usize {
        if self.spacing.is_some() {
            return self.even_position(y) as u32 as usize;
        }
        let holds = |cell: usize| matches!(self.points.get(cell..cell.wrapping_add(2)), Some(&[low, high]) if low <= y && y < high);
        if holds(guess) {
            guess
        } else if holds(guess + 1) {
            guess + 1
        } else if guess > 0 && holds(guess - 1) {
            guess - 1
        } else {
            self.points[1..].partition_point(|&point| point <= y)
        }
    }

    /// Whether the lower (0) or upper (1) face is a reflecting wall.
    pub fn reflects(&self, side: usize) -> bool {
        self.walls[side] == Wall::Reflecting([self.low(), self.high()][side])
    }

    pub fn absorbs(&self) -> bool {
        self.walls.iter().any(|wall| matches!(wall, Wall::Absorbing(_)))
    }

    /// The node that receives the mass of a lattice point that may lie beyond the faces. It is the next state
    /// that is clamped, folded or wrapped, never its mean.
    #[inline]
    pub fn fold(&self, index: isize) -> usize {
        let last = self.count() as isize - 1;
        if (0..=last).contains(&index) {
            return index as usize;
        }
        let folded = match (self.reflects(0), self.reflects(1)) {
            _ if self.is_periodic => index.rem_euclid(last + 1),
            (true, true) if last > 0 => last - (index.rem_euclid(2 * last) - last).abs(),
            (true, _) if index < 0 => -index,
            (_, true) if index > last => 2 * last - index,
            _ => index,
        };
        folded.clamp(0, last) as usize
    }
}

/// The product of some [`NodeAxis`] values, numbered with the last varying fastest.
#[derive(Clone, Debug)]
pub(crate) struct Nodes {
    pub axes: Vec<NodeAxis>,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

impl Nodes {
    pub fn new(axes: Vec<NodeAxis>) -> Result<Self> {
        let shape: Vec<usize> = axes.iter().map(NodeAxis::count).collect();
        memory::indexable("the grid", shape.iter().copied())?;
        Ok(Self { axes, strides: strides(&shape), shape })
    }

    pub fn count(&self) -> usize {
        self.shape[0] * self.strides[0]
    }

    /// The index of `node` along one axis.
    #[inline]
    pub fn index(&self, node: usize, axis: usize) -> usize {
        (node as u32 / self.strides[axis] as u32 % self.shape[axis] as u32) as usize
    }

    #[inline]
    pub fn write_coordinates(&self, node: usize, out: &mut Vec<f64>) {
        out.clear();
        out.extend(self.axes.iter().enumerate().map(|(axis, nodes)| nodes.points[self.index(node, axis)]));
    }

    pub fn coordinates(&self, node: usize) -> Vec<f64> {
        let mut coordinates = Vec::new();
        self.write_coordinates(node, &mut coordinates);
        coordinates
    }

    /// The node `step` places along an axis, if the grid goes that far.
    pub fn neighbour(&self, node: usize, axis: usize, step: isize) -> Option<usize> {
        let index = self.index(node, axis);
        let moved = index as isize + step;
        let exists = self.axes[axis].is_periodic || (0..self.shape[axis] as isize).contains(&moved);
        exists.then(|| node - index * self.strides[axis] + self.axes[axis].fold(moved) * self.strides[axis])
    }

    /// These nodes with another axis in one place.
    pub fn with_axis(&self, axis: usize, along: NodeAxis) -> Result<Self> {
        let mut axes = self.axes.clone();
        axes[axis] = along;
        Self::new(axes)
    }

    /// The sums of `weights`, one per node, over all axes but one.
    pub fn marginal(&self, weights: &[f64], axis: usize) -> Vec<f64> {
        let mut sums = vec![0.0; self.shape[axis]];
        weights.iter().enumerate().for_each(|(node, weight)| sums[self.index(node, axis)] += weight);
        sums
    }

    /// The corners of the cell that holds `point`; fewer, where it lies on a face of the cell.
    pub fn corners(&self, point: &[f64]) -> Vec<usize> {
        let mut corners = vec![0];
        for ((axis, &y), stride) in self.axes.iter().zip(point).zip(&self.strides) {
            let (cell, share) = axis.locate(y, 0);
            let ends = (0..=isize::from(share > 0.0)).map(|step| axis.fold(cell as isize + step) * stride);
            corners = corners.iter().flat_map(|corner| ends.clone().map(move |end| corner + end)).collect();
        }
        corners
    }

    pub fn nearest(&self, point: &[f64]) -> usize {
        let index = |(axis, &y): (&NodeAxis, &f64)| {
            let (cell, share) = axis.locate(y, 0);
            axis.fold(cell as isize + isize::from(share > 0.5))
        };
        self.axes.iter().zip(point).map(index).zip(&self.strides).map(|(index, stride)| index * stride).sum()
    }

    /// At most `per_axis` nodes along each axis, evenly chosen, with both faces among them.
    pub fn sample(&self, per_axis: usize) -> Vec<usize> {
        self.shape.iter().zip(&self.strides).fold(vec![0], |nodes, (&count, stride)| {
            let taken = count.min(per_axis);
            let indices = (0..taken).map(|pick| pick * (count - 1) / (taken - 1).max(1));
            nodes.iter().flat_map(|node| indices.clone().map(move |index| node + index * stride)).collect()
        })
    }
}
