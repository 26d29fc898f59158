//! The tails of the gamma and beta laws, for arguments at which those of `statrs` panic or stop short.

use std::f64::consts::TAU;

use statrs::function::gamma::{gamma_lr, gamma_ur};

use super::tails::Side;
use crate::normal;

/// From this shape on, the approximation of Wilson and Hilferty errs by under 10⁻⁸, which is less than the series
/// loses to rounding.
const NEARLY_NORMAL_SHAPE: f64 = 1e6;
/// From here on, five terms of Stirling's series are exact to rounding.
const STIRLING_START: f64 = 15.0;
/// Beyond this sum of its shapes the continued fraction has no digits left, and a beta tail is NaN, so that its law is
/// refused.
const MOST_SHAPE: f64 = 1e15;
/// The continued fraction needs some ten times the cube root of its smaller shape in terms.
const MOST_TERMS: usize = 1 << 20;

/// A tail of the gamma law with this `shape` and the rate 1.
pub(super) fn gamma_tail(side: Side, shape: f64, x: f64) -> f64 {
    if x <= 0.0 || x == f64::INFINITY {
        return side.pick([f64::from(x > 0.0), f64::from(x <= 0.0)]);
    }
    if shape >= NEARLY_NORMAL_SHAPE {
        let root_excess = (((x - shape) / shape).ln_1p() / 3.0).exp_m1();
        let score = (root_excess + 1.0 / (9.0 * shape)) * 3.0 * shape.sqrt();
        return normal::cdf(side.pick([score, -score]));
    }
    if x < f64::EPSILON {
        // The first term of the series is all of it. `statrs` rounds the least such arguments to zero.
        let exponent = shape * x.ln() - libm::lgamma(shape + 1.0);
        return side.pick([exponent.exp(), -exponent.exp_m1()]);
    }
    side.pick([gamma_lr, gamma_ur])(shape, x)
}

/// A tail of the beta law with the shapes `a` and `b`, at `x`. The caller also gives `y = 1 − x`, with all its digits.
pub(super) fn beta_tail(side: Side, [a, b]: [f64; 2], [x, y]: [f64; 2]) -> f64 {
    if a + b > MOST_SHAPE {
        return f64::NAN;
    }
    if x * (b + 1.0) > y * (a + 1.0) {
        return beta_tail(side.opposite(), [b, a], [y, x]);
    }
    let lower = if x > 0.0 { beta_weight(a, b, x, y) * beta_fraction(a, b, x) / a } else { 0.0 };
    side.pick([lower, 1.0 - lower])
}

/// `xᵃ yᵇ / B(a, b)`, expanded about its peak so that large shapes cancel before they are rounded.
fn beta_weight(a: f64, b: f64, x: f64, y: f64) -> f64 {
    let (sum, gap) = (a + b, x * b - y * a);
    let deviance = |shape: f64, share: f64, gap: f64| {
        let excess = gap / shape;
        gap - shape * if excess.abs() < 0.5 { excess.ln_1p() } else { share.ln() + (sum / shape).ln() }
    };
    let correction = stirling_error(sum) - stirling_error(a) - stirling_error(b);
    (a / sum * b / TAU).sqrt() * (correction - deviance(a, x, gap) - deviance(b, y, -gap)).exp()
}

/// What Stirling's formula leaves of ln Γ(x).
fn stirling_error(x: f64) -> f64 {
    if x < STIRLING_START {
        return libm::lgamma(x) - (x - 0.5) * x.ln() + x - 0.5 * TAU.ln();
    }
    [1188.0, -1680.0, 1260.0, -360.0, 12.0].iter().fold(0.0, |sum, divisor| sum / (x * x) + 1.0 / divisor) / x
}

/// The continued fraction of the incomplete beta function, by Lentz's method.
fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    let nonzero = |value: f64| if value == 0.0 { f64::EPSILON.powi(2) } else { value };
    let (mut reciprocal, mut numerators, mut denominators) = (1.0, 1.0, 0.0);
    for term in 1..MOST_TERMS {
        let (half, base) = ((term / 2) as f64, a + term as f64);
        let top = if term % 2 == 0 { half * (b - half) } else { -(a + half) * (a + b + half) };
        let coefficient = top * x / ((a + (term - 1) as f64) * base);
        denominators = 1.0 / nonzero(1.0 + coefficient * denominators);
        numerators = nonzero(1.0 + coefficient / numerators);
        reciprocal *= numerators * denominators;
        if term % 2 == 1 && (numerators * denominators - 1.0).abs() <= 2.0 * f64::EPSILON {
            return 1.0 / reciprocal;
        }
    }
    f64::NAN
}
