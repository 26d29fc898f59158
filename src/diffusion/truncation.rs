//! A Gaussian step that keeps its mean and its variance when it is clamped at a wall.
//!
//! Clamping the Euler step of a square-root diffusion raises its mean, and step after step that pushes the process
//! away from the wall. Andersen's truncated Gaussian scheme ("Efficient Simulation of the Heston Stochastic Volatility
//! Model") clamps another Gaussian instead, chosen so that the result has the moments of the Euler step.

use std::sync::LazyLock;

use crate::normal;
use crate::point::linspace;

/// A wall that is this many deviations from the mean moves it by under 2·10⁻¹⁰ of one, and is ignored.
pub(super) const REACH: f64 = 6.0;
/// The Gaussian's mean lies at most this many of its deviations beyond the wall, which matches a variance of up to 79
/// times the squared mean. Past that the variance is given up, since only rare long leaps could supply it.
const DEEPEST: f64 = 2.0;
/// Interpolating between this many knots errs by under 10⁻⁴ in the variance. The mean is always exact.
const KNOTS: usize = 1024;

/// A distance from a wall, counted inwards, with Gaussian noise.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub mean: f64,
    pub deviation: f64,
}

impl Gap {
    /// The Gaussian to clamp in place of this one.
    ///
    /// Noise that is still there on the wall, `at_wall`, would carry the true process across. Holding that back is a
    /// reflection, which does push, so its share of the push is kept.
    pub fn matched(self, at_wall: f64) -> Self {
        if at_wall.is_nan() || at_wall >= self.deviation {
            return self;
        }
        let reflected = Self { deviation: at_wall, ..self }.clamped();
        let vanishing = self.deviation * (1.0 - (at_wall / self.deviation).powi(2)).sqrt();
        let score = score_for(reflected.mean / reflected.deviation.hypot(vanishing));
        let deviation = reflected.mean / Self { mean: score, deviation: 1.0 }.clamped().mean;
        Self { mean: score * deviation, deviation }
    }

    /// The moments of the larger of this Gaussian and zero.
    fn clamped(self) -> Self {
        let score = self.mean / self.deviation;
        if self.deviation == 0.0 || score.abs() > REACH {
            return if self.mean > 0.0 { self } else { Self { mean: 0.0, deviation: 0.0 } };
        }
        let inside = normal::cdf(score);
        let mean = normal::density(score) + score * inside;
        let variance = inside + mean * (score - mean);
        Self { mean: self.deviation * mean, deviation: self.deviation * variance.sqrt() }
    }
}

/// The mean, in deviations, of the Gaussian whose clamped mean is `ratio` of its clamped deviations.
fn score_for(ratio: f64) -> f64 {
    static TABLE: LazyLock<Vec<[f64; 2]>> = LazyLock::new(|| {
        let knot = |score: f64| {
            let clamped = Gap { mean: score, deviation: 1.0 }.clamped();
            [clamped.mean / clamped.deviation, score]
        };
        linspace(-DEEPEST, REACH, KNOTS).into_iter().map(knot).collect()
    });
    match TABLE.partition_point(|knot| knot[0] <= ratio) {
        0 => -DEEPEST,
        KNOTS => ratio,
        next => {
            let ([low, first], [high, second]) = (TABLE[next - 1], TABLE[next]);
            first + (second - first) * (ratio - low) / (high - low)
        }
    }
}
