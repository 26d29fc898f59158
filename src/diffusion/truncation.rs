//! A Gaussian step that keeps its mean and its variance when it is clamped at a wall.
//!
//! Clamping the Euler step of a square-root diffusion raises its mean, and step after step that pushes the process
//! away from the wall. Andersen's truncated Gaussian scheme clamps another Gaussian instead, chosen
//! so that the result has the moments of the Euler step.

use std::sync::LazyLock;

use crate::normal;

/// A wall that is this many deviations from the mean moves it by under 2·10⁻¹⁰ of one, and is ignored.
pub(super) const REACH: f64 = 6.0;
/// The variance is matched while the mean lies this many deviations inside the wall, so up to 64 times the squared mean.
/// Closer than that only the mean is, since only rare long leaps could supply the variance.
const LEAST_SCORE: f64 = 0.125;
/// Cubic interpolation between knots this far apart errs by under 10⁻⁶ of a deviation, and by under 10⁻⁹ from half a
/// deviation inside the wall on.
const SPACING: f64 = 1.0 / 512.0;
/// Enough for Newton's method to reach rounding from the solution at the knot before.
const NEWTON_STEPS: usize = 4;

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
        let target = if at_wall == 0.0 {
            self
        } else {
            let reflected = Self { deviation: at_wall, ..self }.clamped();
            let vanishing = (self.deviation - at_wall) * (self.deviation + at_wall);
            Self { deviation: (reflected.deviation.powi(2) + vanishing).sqrt(), ..reflected }
        };
        let mean = target.mean.max(0.0);
        if mean >= REACH * target.deviation {
            return target;
        }
        let score = (mean / target.deviation).clamp(LEAST_SCORE, REACH);
        standard_match(score).times(target.deviation.min(mean / LEAST_SCORE))
    }

    fn times(self, factor: f64) -> Self {
        Self { mean: factor * self.mean, deviation: factor * self.deviation }
    }

    /// The moments of the larger of this Gaussian and zero.
    fn clamped(self) -> Self {
        let score = self.mean / self.deviation;
        // Further out the wall is beyond rounding, or the variance below would cancel.
        if score.abs() > 2.0 * REACH {
            return self.times(f64::from(score > 0.0));
        }
        let inside = normal::cdf(score);
        let mean = normal::density(score) + score * inside;
        Self { mean, deviation: (inside + mean * (score - mean)).max(0.0).sqrt() }.times(self.deviation)
    }
}

/// The Gaussian that, once clamped, has the deviation 1 and the mean `score`, from [`LEAST_SCORE`] to [`REACH`].
fn standard_match(score: f64) -> Gap {
    static KNOTS: LazyLock<Vec<Gap>> = LazyLock::new(solve_knots);
    let position = (score - LEAST_SCORE) / SPACING;
    let (knots, t) = (&KNOTS[position as usize..][..4], position - (position as usize) as f64);
    let (outer, inner) = (t * (t - 1.0) / 6.0, 0.5 * (t + 1.0) * (t - 2.0));
    let weights = [outer * (2.0 - t), inner * (t - 1.0), -inner * t, outer * (t + 1.0)];
    let add = |sum: Gap, (knot, weight): (&Gap, f64)| Gap {
        mean: sum.mean + weight * knot.mean,
        deviation: sum.deviation + weight * knot.deviation,
    };
    knots.iter().zip(weights).fold(Gap { mean: 0.0, deviation: 0.0 }, add)
}

/// The matches from one knot below [`LEAST_SCORE`] to two beyond [`REACH`]. They are solved from the far end, where a
/// Gaussian is its own match.
fn solve_knots() -> Vec<Gap> {
    let count = ((REACH - LEAST_SCORE) / SPACING) as usize + 4;
    let mut standard = Gap { mean: REACH, deviation: 1.0 };
    let solve = |knot: usize| {
        let score = LEAST_SCORE + SPACING * (knot as f64 - 1.0);
        for _ in 0..NEWTON_STEPS {
            let (Gap { mean, deviation }, inside) = (standard.clamped(), normal::cdf(standard.mean));
            let slope = (inside - (mean / deviation).powi(2) * (1.0 - inside)) / deviation;
            standard.mean -= (mean / deviation - score) / slope;
        }
        standard.times(score / standard.clamped().mean)
    };
    let mut knots: Vec<Gap> = (0..count).rev().map(solve).collect();
    knots.reverse();
    knots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matched_gaussian_has_the_wanted_moments_once_clamped() {
        for mean in (1..7000).map(|thousandths| 1e-3 * f64::from(thousandths)) {
            let found = Gap { mean, deviation: 1.0 }.matched(0.0).clamped();
            let tolerance = if mean < 0.5 { 1e-6 } else { 1e-9 };
            assert!((found.mean - mean).abs() < tolerance, "{} for {mean}", found.mean);
            assert!((found.deviation - (mean / LEAST_SCORE).min(1.0)).abs() < 1e-6, "at {mean}");
        }
        let beyond = Gap { mean: -0.1, deviation: 1.0 }.matched(0.0);
        assert_eq!([beyond.mean, beyond.deviation], [0.0; 2]);
    }
}
