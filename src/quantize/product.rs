//! The quantizer whose bins are the cells of a product grid.

use std::marker::PhantomData;

use super::grid::{box_contains, nearest_cell};
use super::{Axis, Grid, Quantizer};
use crate::error::{Error, Result, nonempty, same_length};
use crate::memory;
use crate::point::{Point, is_finite};

/// A product of any [`Axis`] values, with the last one varying fastest.
///
/// # Example: an angle, and a regime that is 0 or 1
/// ```
/// use quantized_mdp::prelude::*;
///
/// let axes = [Axis::uniform(0.0, 360.0, 4)?.periodic(), Axis::discrete([0.0, 1.0])?];
/// let grid = GridQuantizer::new(axes)?;
/// assert_eq!(grid.representative(grid.bin(&[370.0, 1.0])?), [45.0, 1.0]);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct GridQuantizer<X> {
    axes: Vec<Axis>,
    bins: usize,
    state: PhantomData<fn(X)>,
}

impl<X: Point> GridQuantizer<X> {
    /// The product of these axes.
    ///
    /// # Errors
    /// If there is not one axis per coordinate, or there would be 2³² − 1 bins or more.
    pub fn new(axes: impl Into<Vec<Axis>>) -> Result<Self> {
        let axes = axes.into();
        nonempty("axes", &axes)?;
        same_length("axes", X::DIMENSION, axes.len())?;
        let bins = memory::indexable("the grid", axes.iter().map(Axis::cell_count))?;
        Ok(Self { axes, bins, state: PhantomData })
    }

    /// The axes.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }
}

impl<X: Point> Quantizer for GridQuantizer<X> {
    type State = X;

    #[inline]
    fn bin_count(&self) -> usize {
        self.bins
    }

    #[inline]
    fn bin(&self, x: &X) -> Result<usize> {
        if !is_finite(x) {
            return Err(Error::invalid_state(x));
        }
        Ok(nearest_cell(&self.axes, x.coordinates()))
    }

    fn representative(&self, bin: usize) -> X {
        assert!(bin < self.bins, "bin {bin} does not exist: there are {}", self.bins);
        let cells = Grid::<X>::new(&self.axes).cells_of(bin);
        X::from_fn(|axis| self.axes[axis].representative(cells[axis]))
    }

    fn grid(&self) -> Option<Grid<'_, X>> {
        Some(Grid::new(&self.axes))
    }

    #[inline]
    fn covers(&self, x: &X) -> bool {
        box_contains(&self.axes, x.coordinates())
    }
}

#[cfg(feature = "serde")]
mod record {
    use super::*;
    use crate::record::recorded;

    recorded! {
        "GridQuantizer": GridQuantizer<X>,
        save |grid| &grid.axes,
        load [X: Point] |axes: Vec<Axis>| Self::new(axes),
    }
}
