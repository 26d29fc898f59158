//! One axis of a product grid.

use crate::error::{Result, at_least_one, finite, nonempty, require, same_length};
use crate::memory;
use crate::point::between;

/// The cells along one coordinate: even, uneven, periodic or discrete.
///
/// A cell holds its lower edge but not its upper one. Unless the axis is periodic, the two end cells reach to
/// infinity, and the outer edges only mark the box.
///
/// ```
/// use quantized_mdp::Axis;
///
/// let angle = Axis::uniform(0.0, 360.0, 4)?.periodic();
/// assert_eq!(angle.cell(-10.0), 3);
/// let wealth = Axis::from_edges([0.0, 1.0, 10.0, 100.0])?;
/// assert_eq!((wealth.cell(5.0), wealth.representative(1)), (1, 5.5));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    low: f64,
    high: f64,
    cells: usize,
    /// `None` on an even axis.
    edges: Option<Vec<f64>>,
    /// `None` for the midpoints.
    representatives: Option<Vec<f64>>,
    kind: AxisKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum AxisKind {
    Line,
    Periodic,
    Discrete,
    /// Discrete and periodic.
    Cyclic,
}

impl Axis {
    /// `cells` equal cells on `[low, high]`, represented by their midpoints.
    ///
    /// # Errors
    /// If the ends are not finite and increasing, or there are no cells, or more than `f64` can tell apart.
    pub fn uniform(low: f64, high: f64, cells: usize) -> Result<Self> {
        finite("the lower end of an axis", low)?;
        require(
            high > low && high.is_finite(),
            "the upper end of an axis",
            high,
            "finite and above the lower",
        )?;
        memory::indexable("an axis", [at_least_one("the number of cells", cells)?])?;
        let (width, size) = ((high - low) / cells as f64, low.abs().max(high.abs()));
        let resolved =
            width.is_normal() && width > 8.0 * f64::EPSILON * size && (size * cells as f64).is_finite();
        require(resolved, "the width of a cell", width, "within the range and precision of f64")?;
        Ok(Self { low, high, cells, edges: None, representatives: None, kind: AxisKind::Line })
    }

    /// The cells between these increasing edges, represented by their midpoints.
    ///
    /// # Errors
    /// If there are fewer than two edges, or they are not finite and strictly increasing.
    pub fn from_edges(edges: impl Into<Vec<f64>>) -> Result<Self> {
        let edges = edges.into();
        require(edges.len() >= 2, "the number of edges", edges.len() as f64, "at least 2")?;
        increasing("an edge", &edges)?;
        let (low, high, cells) = (edges[0], edges[edges.len() - 1], edges.len() - 1);
        Ok(Self { low, high, cells, edges: Some(edges), representatives: None, kind: AxisKind::Line })
    }

    /// A coordinate that only takes these increasing values, such as a regime or a count. Each has its own
    /// cell, and any other number belongs to the nearest.
    ///
    /// # Errors
    /// If there are no values, or they are not finite and strictly increasing.
    pub fn discrete(values: impl Into<Vec<f64>>) -> Result<Self> {
        let values = values.into();
        nonempty("values on a discrete axis", &values)?;
        increasing("a value of a discrete axis", &values)?;
        let (low, high, cells) = (values[0], values[values.len() - 1], values.len());
        let inner = values.windows(2).map(|pair| edge_between(pair[0], pair[1]));
        let edges = [low].into_iter().chain(inner).chain([high]).collect();
        Ok(Self {
            low,
            high,
            cells,
            edges: Some(edges),
            representatives: Some(values),
            kind: AxisKind::Discrete,
        })
    }

    /// Joins the two ends, as for an angle. On a discrete axis, such as the hours of a day, the first value comes again one
    /// mean gap after the last; an axis of one value stays as it is.
    #[must_use]
    pub fn periodic(mut self) -> Self {
        self.kind = match self.kind {
            AxisKind::Line => AxisKind::Periodic,
            AxisKind::Discrete if self.cells > 1 => AxisKind::Cyclic,
            kind => kind,
        };
        self
    }

    /// Replaces the midpoints by these representatives, one per cell.
    ///
    /// # Errors
    /// If their number is wrong, or one is not finite or lies outside its cell.
    pub fn with_representatives(mut self, representatives: impl Into<Vec<f64>>) -> Result<Self> {
        let representatives = representatives.into();
        same_length("representatives", self.cells, representatives.len())?;
        for (cell, &point) in representatives.iter().enumerate() {
            require(
                point.is_finite() && self.cell(point) == cell,
                "a representative",
                point,
                "in its own cell",
            )?;
        }
        self.representatives = Some(representatives);
        Ok(self)
    }

    /// The number of cells.
    #[inline]
    pub fn cell_count(&self) -> usize {
        self.cells
    }

    /// The lower face of the box.
    #[inline]
    pub fn low(&self) -> f64 {
        self.low
    }

    /// The upper face of the box.
    #[inline]
    pub fn high(&self) -> f64 {
        self.high
    }

    /// Whether the ends are joined.
    #[inline]
    pub fn is_periodic(&self) -> bool {
        matches!(self.kind, AxisKind::Periodic | AxisKind::Cyclic)
    }

    /// The distance after which a periodic axis repeats.
    #[inline]
    pub(crate) fn period(&self) -> Option<f64> {
        self.is_periodic().then(|| self.high - self.low + self.closing_gap())
    }

    /// The distance from the upper face round to the lower one.
    #[inline]
    fn closing_gap(&self) -> f64 {
        if self.kind == AxisKind::Cyclic { (self.high - self.low) / (self.cells - 1) as f64 } else { 0.0 }
    }

    /// Whether the coordinate only takes the representatives' values.
    pub fn is_discrete(&self) -> bool {
        matches!(self.kind, AxisKind::Discrete | AxisKind::Cyclic)
    }

    /// The lower edge of cell `index`, or the upper face if `index` is the number of cells or more.
    #[inline]
    pub fn edge(&self, index: usize) -> f64 {
        let index = index.min(self.cells);
        self.edges
            .as_ref()
            .map_or_else(|| between(self.low, self.high, index, self.cells), |edges| edges[index])
    }

    /// All edges, from the lower face to the upper.
    pub fn edges(&self) -> Vec<f64> {
        (0..=self.cells).map(|index| self.edge(index)).collect()
    }

    /// The point that stands for a cell.
    ///
    /// # Panics
    /// If there is no such cell.
    pub fn representative(&self, cell: usize) -> f64 {
        assert!(cell < self.cells, "cell {cell} does not exist: there are {}", self.cells);
        match &self.representatives {
            Some(representatives) => representatives[cell],
            None => self.edge(cell).midpoint(self.edge(cell + 1)).min(self.edge(cell + 1).next_down()),
        }
    }

    /// The cell that holds a finite `x`.
    #[inline]
    pub fn cell(&self, x: f64) -> usize {
        let x = self.wrap(x);
        match &self.edges {
            Some(edges) => edges[1..self.cells].partition_point(|&edge| edge <= x),
            None => even_cell(x - self.low, self.cells_per_unit(), (self.cells - 1) as f64),
        }
    }

    /// The point of the box that `x` stands for on a periodic axis; otherwise `x`.
    #[inline]
    pub(super) fn wrap(&self, x: f64) -> f64 {
        // A point of the box is left alone, since rounding could carry it over an edge.
        let is_outside = self.is_periodic() && !(self.low..self.high).contains(&x);
        let Some(period) = self.period().filter(|_| is_outside) else { return x };
        let start = self.low - 0.5 * self.closing_gap();
        start + (x - start).rem_euclid(period)
    }

    /// Whether `x` lies in the box, faces included. A periodic axis contains every finite number.
    #[inline]
    pub fn contains(&self, x: f64) -> bool {
        if self.is_periodic() { x.is_finite() } else { self.low <= x && x <= self.high }
    }

    /// The common width of the cells, if they have one.
    pub(crate) fn even_width(&self) -> Option<f64> {
        let width = (self.high - self.low) / self.cells as f64;
        let rounding = 4.0 * f64::EPSILON * self.low.abs().max(self.high.abs());
        let is_even = |edges: &Vec<f64>| {
            let exact = |index| between(self.low, self.high, index, self.cells);
            edges.iter().enumerate().all(|(index, edge)| (edge - exact(index)).abs() <= rounding)
        };
        (!self.is_discrete() && self.edges.as_ref().is_none_or(is_even)).then_some(width)
    }

    #[inline]
    pub(super) fn cells_per_unit(&self) -> f64 {
        self.cells as f64 / (self.high - self.low)
    }
}

#[inline(always)]
pub(super) fn even_cell(from_low: f64, cells_per_unit: f64, last: f64) -> usize {
    let position = from_low * cells_per_unit;
    // The cast takes negative positions to 0.
    (if position < last { position } else { last }) as u32 as usize
}

pub(super) fn increasing(name: &'static str, points: &[f64]) -> Result<()> {
    finite(name, points[0])?;
    for pair in points.windows(2) {
        let valid = pair[1] > pair[0] && (pair[1] - points[0]).is_finite();
        require(valid, name, pair[1], "finite and above the one before it")?;
    }
    Ok(())
}

/// An edge midway between two values, which leaves the lower one below it even if they are neighbours in `f64`.
pub(super) fn edge_between(lower: f64, upper: f64) -> f64 {
    lower.midpoint(upper).max(lower.next_up())
}

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::record::recorded;

    #[derive(Serialize, Deserialize)]
    struct Record {
        cells: Cells,
        periodic: bool,
        representatives: Option<Vec<f64>>,
    }

    #[derive(Serialize, Deserialize)]
    enum Cells {
        Even {
            low: f64,
            high: f64,
            count: usize,
        },
        Edges(Vec<f64>),
        /// The edges of a discrete axis, whose representatives may have been moved since they were laid.
        Discrete(Vec<f64>),
    }

    impl Axis {
        /// Whether this is what [`Axis::uniform`] makes, and no more.
        pub(in crate::quantize) fn is_plain(&self) -> bool {
            self.kind == AxisKind::Line && self.edges.is_none() && self.representatives.is_none()
        }

        fn discrete_between(edges: Vec<f64>) -> Result<Self> {
            require(edges.len() >= 2, "the number of edges", edges.len() as f64, "at least 2")?;
            let (low, high, cells) = (edges[0], edges[edges.len() - 1], edges.len() - 1);
            // The last cell may be a single point.
            increasing("an edge", &edges[..cells + usize::from(high != edges[cells - 1])])?;
            Ok(Self { low, high, cells, edges: Some(edges), representatives: None, kind: AxisKind::Discrete })
        }
    }

    recorded! {
        "Axis": Axis,
        save |axis| Record {
            cells: match axis.edges.clone() {
                None => Cells::Even { low: axis.low, high: axis.high, count: axis.cells },
                Some(edges) if axis.is_discrete() => Cells::Discrete(edges),
                Some(edges) => Cells::Edges(edges),
            },
            periodic: axis.is_periodic(),
            representatives: axis.representatives.clone(),
        },
        load |record: Record| {
            let axis = match record.cells {
                Cells::Even { low, high, count } => Self::uniform(low, high, count)?,
                Cells::Edges(edges) => Self::from_edges(edges)?,
                Cells::Discrete(edges) => Self::discrete_between(edges)?,
            };
            let join = |axis: Self| if record.periodic { axis.periodic() } else { axis };
            match record.representatives {
                None if !axis.is_discrete() => Ok(join(axis)),
                // The ends may have been joined before the representatives were chosen, or after.
                points => {
                    let points = points.unwrap_or_default();
                    let joined_first = join(axis.clone()).with_representatives(points.clone());
                    joined_first.or_else(|_| axis.with_representatives(points).map(join))
                }
            }
        },
    }
}
