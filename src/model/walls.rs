//! What happens to a coordinate at the edge of a diffusion's domain.

/// A chance of e⁻⁴⁰ is below the resolution of a uniform draw, and is not worth an exponential.
const NEGLIGIBLE_EXPONENT: f64 = 40.0;

/// One end of one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wall {
    Open,
    /// A step past this position is mirrored back.
    Reflecting(f64),
    /// A path that touches this position ends there.
    Absorbing(f64),
    /// A step past this position stops at it.
    Truncating(f64),
}

impl Wall {
    #[inline]
    pub fn position(self) -> Option<f64> {
        match self {
            Self::Open => None,
            Self::Reflecting(position) | Self::Absorbing(position) | Self::Truncating(position) => {
                Some(position)
            }
        }
    }
}

/// Brings `y` between the lower and the upper wall. A step past an absorbing wall stops on it.
#[inline]
pub(crate) fn confine([lower, upper]: [Wall; 2], y: f64) -> f64 {
    let (low, high) =
        (lower.position().unwrap_or(f64::NEG_INFINITY), upper.position().unwrap_or(f64::INFINITY));
    let mirrored = match (lower, upper) {
        (Wall::Reflecting(_), Wall::Reflecting(_)) if y < low || y > high => {
            let offset = (y - low).abs() % (2.0 * (high - low));
            low + offset.min(2.0 * (high - low) - offset)
        }
        (Wall::Reflecting(_), _) if y < low => low + (low - y),
        (_, Wall::Reflecting(_)) if y > high => high - (y - high),
        _ => y,
    };
    mirrored.clamp(low, high)
}

/// The chance that a Brownian bridge of this `variance` touches a wall, when it starts at the distance
/// `from` inside the wall and ends at the distance `to`.
#[inline]
pub(crate) fn crossing_chance(from: f64, to: f64, variance: f64) -> f64 {
    if from <= 0.0 || to <= 0.0 {
        return 1.0;
    }
    let exponent = 2.0 * from * to / variance;
    if exponent > NEGLIGIBLE_EXPONENT { 0.0 } else { (-exponent).exp() }
}
