//! Do a quantizer's methods agree with each other?

use std::fmt::Debug;

use crate::error::{Error, Result, at_least_one, nonempty, same_length};
use crate::memory;
use crate::quantize::{Axis, Grid, Quantizer};

/// How far inside a cell's edge it is probed, as a share of its width.
const INSET: f64 = 1e-3;

/// Checks that a quantizer's methods agree with each other.
///
/// Each representative must fall in its own bin, and an overflow bin must come last. If a [`Grid`] is
/// declared, its cells must be the bins. That is tried at each representative, just inside each cell's faces,
/// and beyond each face of the box; and a state's coordinates must survive being read and written. Nothing
/// here is random.
///
/// # Example: rounding down, but representing by the upper edge
/// ```
/// use quantized_mdp::{Quantizer, Result, UniformQuantizer, check_quantizer};
///
/// struct Tens;
///
/// impl Quantizer for Tens {
///     type State = u32;
///
///     fn bin_count(&self) -> usize { 10 }
///     fn bin(&self, x: &u32) -> Result<usize> { Ok((x / 10).min(9) as usize) }
///     fn representative(&self, bin: usize) -> u32 { 10 * (bin as u32 + 1) }
/// }
///
/// assert!(check_quantizer(&Tens).unwrap_err().to_string().contains("10 stands for bin 0"));
/// check_quantizer(&UniformQuantizer::new(0.0, 100.0, 10)?)?;
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
///
/// # Errors
/// [`Error::Mismatch`], with the first offending state, if two methods disagree. Also if there are no bins or
/// too many to index, the grid has the wrong number of axes or cells, or [`bin`](Quantizer::bin) refuses a
/// state of its own.
pub fn check_quantizer<Q: Quantizer<State: Debug>>(quantizer: &Q) -> Result<()> {
    let count =
        memory::indexable("the quantizer", [at_least_one("the number of bins", quantizer.bin_count())?])?;
    let ordinary = quantizer.overflow_bin().unwrap_or(count);
    if quantizer.overflow_bin().is_some_and(|bin| bin != count - 1) {
        let (first, second) = (format!("bin {ordinary}"), format!("bin {}", count - 1));
        return Err(Error::Mismatch { what: "the overflow bin and the last bin", first, second });
    }
    for bin in 0..ordinary {
        let x = quantizer.representative(bin);
        let found = quantizer.bin(&x)?;
        if found != bin {
            let (first, second) = (format!("{x:?} stands for bin {bin}"), format!("it falls in bin {found}"));
            return Err(Error::Mismatch { what: "`representative` and `bin`", first, second });
        }
    }
    let Some(grid) = quantizer.grid() else { return Ok(()) };
    nonempty("axes", grid.axes())?;
    let cells = memory::indexable("the grid", grid.axes().iter().map(Axis::cell_count))?;
    same_length("cells in the grid, one for each bin", ordinary, cells)?;
    (0..ordinary).try_for_each(|bin| check_cell(quantizer, &grid, bin))
}

fn check_cell<Q: Quantizer<State: Debug>>(
    quantizer: &Q,
    grid: &Grid<'_, Q::State>,
    bin: usize,
) -> Result<()> {
    let (axes, cells) = (grid.axes(), grid.cells_of(bin));
    check_state(quantizer, grid, &quantizer.representative(bin))?;
    let centre: Vec<f64> = axes.iter().zip(&cells).map(|(axis, &cell)| axis.representative(cell)).collect();
    let x = (grid.coordinates.read)(&centre);
    let written = grid.coordinates.of(&x);
    // Whole numbers and wrapped angles may move a point, but not out of its cell.
    if !axes.iter().zip(&written).map(|(axis, &y)| axis.cell(y)).eq(cells.iter().copied()) {
        let (first, second) =
            (format!("{centre:?} is read as {x:?}"), format!("that is written as {written:?}"));
        return Err(Error::Mismatch { what: "the grid's `read` and `write`", first, second });
    }
    for (index, (axis, &cell)) in axes.iter().zip(&cells).enumerate().filter(|entry| !entry.1.0.is_discrete())
    {
        let (low, high) = (axis.edge(cell), axis.edge(cell + 1));
        let inset = INSET * (high - low);
        let below = (cell == 0).then_some(low - (high - low) / 2.0);
        let above = (cell + 1 == axis.cell_count()).then_some(high + (high - low) / 2.0);
        for y in [low + inset, high - inset].into_iter().chain(below).chain(above) {
            let mut point = centre.clone();
            point[index] = y;
            let x = (grid.coordinates.read)(&point);
            // Beyond the box there may be no such state, and then `bin` is right to refuse it.
            if (low..=high).contains(&y) || quantizer.bin(&x).is_ok() {
                check_state(quantizer, grid, &x)?;
            }
        }
    }
    Ok(())
}

/// Compares the bin of `x` with the one that its coordinates give.
fn check_state<Q: Quantizer<State: Debug>>(
    quantizer: &Q,
    grid: &Grid<'_, Q::State>,
    x: &Q::State,
) -> Result<()> {
    let point = grid.coordinates.of(x);
    same_length("coordinates, one for each axis", grid.axes().len(), point.len())?;
    let cell =
        grid.axes().iter().zip(&point).fold(0, |bin, (axis, &y)| bin * axis.cell_count() + axis.cell(y));
    let expected = quantizer.overflow_bin().filter(|_| !quantizer.covers(x)).unwrap_or(cell);
    let found = quantizer.bin(x)?;
    if found == expected {
        return Ok(());
    }
    let (first, second) =
        (format!("the grid puts {x:?} in bin {expected}"), format!("it falls in bin {found}"));
    Err(Error::Mismatch { what: "`grid` and `bin`", first, second })
}
