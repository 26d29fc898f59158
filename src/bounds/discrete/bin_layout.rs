//! The bins of a [`BoundedDesign`](super::BoundedDesign).

use crate::error::Result;
use crate::memory;
use crate::point::Point;
use crate::quantize::{Axis, Grid, GridQuantizer, Quantizer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum BinLayout {
    Cube { radius: f64 },
    Graded { scale: f64, order: f64 },
}

impl BinLayout {
    /// How far the grid's box reaches from the centre.
    pub fn extent(&self, cells: usize) -> f64 {
        match *self {
            Self::Cube { radius } => radius,
            // The end cells are unbounded, so the face only has to lie beyond the last cut.
            Self::Graded { scale, order } => 2.0 * graded_cut(scale, order, cells / 2 - 1, cells) + scale,
        }
    }

    pub fn quantizer<X: Point>(&self, centre: X, cells: usize) -> Result<BoundedQuantizer<X>> {
        memory::indexable("the grid", vec![cells; X::DIMENSION])?;
        let extent = self.extent(cells);
        let axis = |&centre: &f64| {
            let Self::Graded { scale, order } = *self else {
                return Axis::uniform(centre - extent, centre + extent, cells);
            };
            memory::check("a graded axis", &[cells, 4 * size_of::<f64>()], memory::DEFAULT_LIMIT)?;
            let cuts = (0..cells / 2).map(|index| graded_cut(scale, order, index, cells));
            let below = cuts.clone().rev().map(|cut| centre - cut);
            let above = cuts.map(|cut| centre + cut);
            let inner = below.clone().chain(above.clone().skip(1));
            let edges: Vec<f64> =
                [centre - extent].into_iter().chain(inner).chain([centre + extent]).collect();
            // A cell does not hold its upper edge.
            Axis::from_edges(edges)?
                .with_representatives(below.map(f64::next_down).chain(above).collect::<Vec<_>>())
        };
        let grid = GridQuantizer::new(centre.coordinates().iter().map(axis).collect::<Result<Vec<_>>>()?)?;
        Ok(BoundedQuantizer { grid, overflow: matches!(self, Self::Cube { .. }).then_some(centre) })
    }
}

/// `scale·((1 − 2·index/cells)^(−1/(order − 1)) − 1)`.
fn graded_cut(scale: f64, order: f64, index: usize, cells: usize) -> f64 {
    let excess = (2 * index) as f64 / (cells - 2 * index) as f64;
    scale * (excess.ln_1p() / (order - 1.0)).exp_m1()
}

/// The quantizer of a [`BoundedDesign`](super::BoundedDesign): a cube with an overflow bin, or a graded grid
/// whose end cells are unbounded. Either way it has a bin for every state.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundedQuantizer<X> {
    grid: GridQuantizer<X>,
    /// The representative of the overflow bin, if there is one.
    overflow: Option<X>,
}

impl<X: Point> Quantizer for BoundedQuantizer<X> {
    type State = X;

    fn bin_count(&self) -> usize {
        self.grid.bin_count() + usize::from(self.overflow.is_some())
    }

    #[inline]
    fn bin(&self, x: &X) -> Result<usize> {
        let bin = self.grid.bin(x)?;
        Ok(if self.covers(x) { bin } else { self.grid.bin_count() })
    }

    fn representative(&self, bin: usize) -> X {
        self.overflow
            .filter(|_| bin == self.grid.bin_count())
            .unwrap_or_else(|| self.grid.representative(bin))
    }

    fn grid(&self) -> Option<Grid<'_, X>> {
        self.grid.grid()
    }

    #[inline]
    fn covers(&self, x: &X) -> bool {
        self.overflow.is_none() || self.grid.covers(x)
    }

    fn overflow_bin(&self) -> Option<usize> {
        self.overflow.map(|_| self.grid.bin_count())
    }
}
