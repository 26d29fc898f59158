//! How far states are from what stands for them.

use super::marginal::Marginal;
use super::{Axis, Quantizer, Weighting};
use crate::error::{Result, in_range, nonempty};
use crate::point::Point;

/// The mean ℓ₁ distance from equally weighted samples to the representatives of their bins.
///
/// For weighted samples, weight the [loss](Weighting::loss) of [`Weighting::Point`] yourself.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// assert_eq!(distortion(&UniformQuantizer::new(0.0, 4.0, 2)?, &[0.0, 3.0])?, 0.5);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
///
/// # Errors
/// If there are no samples, or the quantizer refuses one.
pub fn distortion<X: Point>(quantizer: &impl Quantizer<State = X>, samples: &[X]) -> Result<f64> {
    nonempty("samples", samples)?;
    let losses = Weighting::Point.loss(quantizer, samples)?;
    Ok(losses.iter().map(|loss| loss / samples.len() as f64).sum())
}

impl<X: Point> Weighting<X> {
    /// The loss `L(x) = ∫ ‖x − x′‖₁ πᵢ(dx′)` of Biçer, Kara and Yüksel at each of `states`, where πᵢ is this
    /// weighting on the bin of x. On a periodic axis, points are first brought into the box.
    ///
    /// ```
    /// use quantized_mdp::prelude::*;
    ///
    /// let bins = UniformQuantizer::new(0.0, 4.0, 2)?;
    /// assert_eq!(Weighting::Uniform.loss(&bins, &[1.0, 2.0])?, [0.5, 1.0]);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the quantizer refuses a state or a sample, the samples or their weights are invalid, or a uniform
    /// weighting is laid over a quantizer that is no grid.
    pub fn loss(&self, quantizer: &impl Quantizer<State = X>, states: &[X]) -> Result<Vec<f64>> {
        let weights = self.over(quantizer, 1)?;
        let grid = quantizer.grid().filter(|grid| grid.is_cartesian);
        let axes = grid.as_ref().map_or(&[][..], |grid| grid.axes());
        let wrapped = |x: &X| {
            X::from_fn(|axis| {
                axes.get(axis).map_or(x.coordinates()[axis], |line| line.wrap(x.coordinates()[axis]))
            })
        };
        let place = |(index, x)| Ok((in_range("bin", quantizer.bin(x)?, quantizer.bin_count())?, index));
        let mut places = states.iter().enumerate().map(place).collect::<Result<Vec<_>>>()?;
        places.sort_unstable();

        let mut losses = vec![0.0; states.len()];
        for members in places.chunk_by(|a, b| a.0 == b.0) {
            let bin = members[0].0;
            let points: Vec<_> =
                weights.points(bin).iter().map(|(x, weight)| (wrapped(x), *weight)).collect();
            let is_uniform = matches!(self, Self::Uniform) && quantizer.overflow_bin() != Some(bin);
            let cells = grid.as_ref().filter(|_| is_uniform).map(|grid| grid.cells_of(bin));
            for axis in 0..X::DIMENSION {
                let law = Marginal::of(&points, axis)?;
                let sums = law.running_sums(law.all(), law.points[0]);
                for &(_, index) in members {
                    let x = wrapped(&states[index]).coordinates()[axis];
                    losses[index] += match &cells {
                        Some(cells) if !axes[axis].is_discrete() => {
                            distance_to_cell(&axes[axis], cells[axis], x)
                        }
                        _ => distance_to_points(&law.points, &sums, x),
                    };
                }
            }
        }
        Ok(losses)
    }
}

/// The mean distance from `x` to a uniform point of a cell. Quadrature would miss the kink at `x`.
fn distance_to_cell(axis: &Axis, cell: usize, x: f64) -> f64 {
    let (low, high) = (axis.edge(cell), axis.edge(cell + 1));
    let inside = x.clamp(low, high);
    let share = (inside - low) / (high - low);
    (x - inside).abs() + (high - low) * (0.5 - share * (1.0 - share))
}

/// The mean distance from `x` to weighted points, given their running sums about the first.
fn distance_to_points(points: &[f64], sums: &[[f64; 2]], x: f64) -> f64 {
    let [mass, moment] = sums[points.partition_point(|&point| point < x)];
    let [total_mass, total_moment] = sums[points.len()];
    ((x - points[0]) * (2.0 * mass - total_mass) + total_moment - 2.0 * moment).max(0.0)
}
