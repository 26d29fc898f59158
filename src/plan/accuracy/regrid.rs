//! New nodes for an axis, placed where the error is.

use crate::plan::rules::nodes::NodeAxis;
use crate::point::equal_shares;

/// The fewest cells that an axis is given.
pub(super) const FEWEST_CELLS: usize = 24;

/// How fast the cells' width may change with distance.
const GRADING: f64 = 0.2;

/// How many times finer each cell should become, so that the axis has the error `target` with the fewest cells.
///
/// A cell's error falls with the square of its refinement, so the best refinement goes with the error's cube root.
/// Limits on each round keep a rough estimate from going far wrong.
pub(super) fn refinements(errors: &[f64], target: f64, most: f64) -> Vec<f64> {
    // Residuals come and go with where a kink happens to fall, so neighbours share them.
    let smoothed = |cell: usize| {
        let [before, after] =
            [cell.saturating_sub(1), (cell + 1).min(errors.len() - 1)].map(|cell| errors[cell]);
        (0.25 * before + 0.5 * errors[cell] + 0.25 * after).cbrt()
    };
    let roots: Vec<f64> = (0..errors.len()).map(smoothed).collect();
    let sum: f64 = roots.iter().sum();
    let scale = if sum > 0.0 { (sum / target).sqrt().min(most * errors.len() as f64 / sum) } else { 0.0 };
    roots.iter().map(|root| (scale * root).clamp(0.7, 2.0 * most)).collect()
}

/// `axis` between the same faces, with each old cell about `refinements[cell]` times as fine.
pub(super) fn regrid(axis: &NodeAxis, refinements: &[f64]) -> NodeAxis {
    const PIECES: usize = 8;
    let edges = axis.subdivided(PIECES).points().to_vec();
    let length = |piece: usize| edges[piece + 1] - edges[piece];
    let finest = 1024.0 * axis.rounding();
    let mut widths: Vec<f64> = (0..edges.len() - 1)
        .map(|piece| (axis.gap((piece / PIECES) as isize) / refinements[piece / PIECES]).max(finest))
        .collect();
    for piece in 1..widths.len() {
        widths[piece] = widths[piece].min(widths[piece - 1] + GRADING * length(piece));
    }
    for piece in (0..widths.len() - 1).rev() {
        widths[piece] = widths[piece].min(widths[piece + 1] + GRADING * length(piece));
    }
    let shares: Vec<f64> = widths.iter().enumerate().map(|(piece, width)| length(piece) / width).collect();
    let cells = (shares.iter().sum::<f64>().ceil() as usize).max(FEWEST_CELLS);
    axis.with_points(equal_shares(&edges, &shares, cells))
}
