//! The grids that the proofs cover.

use crate::error::{Error, Result};
use crate::quantize::{Axis, Grid, Quantizer};

/// The quantizer's grid, if it cuts a box of the state's own coordinates into intervals.
pub(crate) fn plain_grid<'a, Q: Quantizer>(
    quantizer: &'a Q,
    method: &'static str,
    remedy: &'static str,
) -> Result<Grid<'a, Q::State>> {
    let case = match quantizer.grid() {
        None => "a quantizer that is no product grid",
        Some(grid) if !grid.is_cartesian => "a grid in other coordinates than the state's own",
        Some(grid) if grid.axes().iter().any(Axis::is_periodic) => "a periodic axis",
        Some(grid) if grid.axes().iter().any(Axis::is_discrete) => "a discrete axis",
        Some(grid) => return Ok(grid),
    };
    Err(Error::Unsupported { method, case, remedy })
}

/// The distance from `point` to the nearest state outside the box, in any of the usual norms.
pub(crate) fn distance_to_outside(axes: &[Axis], point: &[f64]) -> f64 {
    let margins = axes.iter().zip(point).map(|(axis, x)| (x - axis.low()).min(axis.high() - x));
    margins.fold(f64::INFINITY, f64::min).max(0.0)
}
