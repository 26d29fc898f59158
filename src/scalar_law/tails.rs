//! A distribution function, read from either end, and its inversion.

use crate::error::{Result, finite, require};
use crate::normal;

use super::rule::NORMAL_REACH;

/// A search for a quantile ends when the tail is this close in relative terms, which is the rounding of a good
/// distribution function.
const TAIL_TOLERANCE: f64 = 1e-13;
/// At least one step in this many halves the bracket, so 64 times as many reach neighbouring floats.
const STEPS_PER_HALVING: usize = 4;
/// A distribution function that contradicts itself by more than this is broken, and not merely rounded.
const MASS_SLACK: f64 = 1e-6;

/// Which tail is meant: `W ≤ x` or `W > x`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Lower,
    Upper,
}

impl Side {
    /// The smaller tail at a normal score, and its mass.
    pub fn at(score: f64) -> (Self, f64) {
        (if score > 0.0 { Self::Upper } else { Self::Lower }, normal::cdf(-score.abs()))
    }

    pub fn pick<T>(self, [lower, upper]: [T; 2]) -> T {
        if self == Self::Lower { lower } else { upper }
    }

    pub fn opposite(self) -> Self {
        self.pick([Self::Upper, Self::Lower])
    }
}

/// The masses of both tails of a law.
pub(super) struct Tails {
    pub support: [f64; 2],
    /// Whether the law lives on whole numbers.
    is_count: bool,
    /// It is called only within the support, short of its upper end, and for a count only at whole numbers.
    inner_mass: Box<dyn Fn(Side, f64) -> f64 + Send + Sync>,
}

impl Tails {
    pub fn new(support: [f64; 2], mass: impl Fn(Side, f64) -> f64 + Send + Sync + 'static) -> Self {
        Self { support, is_count: false, inner_mass: Box::new(mass) }
    }

    pub fn of_count(support: [f64; 2], mass: impl Fn(Side, f64) -> f64 + Send + Sync + 'static) -> Self {
        Self { is_count: true, ..Self::new(support, mass) }
    }

    pub fn mass(&self, side: Side, x: f64) -> f64 {
        let [low, high] = self.support;
        if x.is_nan() {
            x
        } else if x >= high {
            side.pick([1.0, 0.0])
        } else if x < low || x == f64::NEG_INFINITY {
            side.pick([0.0, 1.0])
        } else {
            (self.inner_mass)(side, if self.is_count { x.floor() } else { x })
        }
    }

    /// P(`low` < W ≤ `high`), from the tail in which the difference keeps its digits.
    pub fn between(&self, low: f64, high: f64) -> f64 {
        match self.mass(Side::Lower, high) {
            below if below < 0.5 => below - self.mass(Side::Lower, low),
            _ => self.mass(Side::Upper, low) - self.mass(Side::Upper, high),
        }
    }

    /// The finite point of the support that is nearest to `x`.
    pub fn clamp(&self, x: f64) -> f64 {
        let (low, high) = (self.support[0].max(f64::MIN), self.support[1].min(f64::MAX));
        if x < low {
            low
        } else if x > high {
            high
        } else {
            x
        }
    }

    /// The quantile at the level Φ(`score`). It is bracketed by doubling `step` from `start`, and closed in on by the
    /// Illinois method. Only the distribution function is used, since some quantile functions panic in the tails.
    pub fn quantile(&self, score: f64, start: f64, step: f64) -> f64 {
        let (side, tail) = Side::at(score);
        let excess = |x: f64| side.pick([1.0, -1.0]) * (self.mass(side, x) - tail);
        let start = self.clamp(start);
        let (mut near, mut far) = ((start, excess(start)), (start, excess(start)));
        let rising = near.1 < 0.0;
        // A formula that overflows does so far out, so a NaN counts as past the quantile.
        let is_below = |excess: f64| if excess.is_nan() { !rising } else { excess < 0.0 };
        let mut step = step.max(start.abs() * f64::EPSILON).max(f64::MIN_POSITIVE.max(self.is_count.into()));
        while is_below(far.1) == rising {
            let x = self.clamp(if rising { far.0 + step } else { far.0 - step });
            if x == far.0 && self.clamp(if rising { x.next_up() } else { x.next_down() }) == x || x.is_nan() {
                return x;
            }
            (near, far, step) = (far, (x, excess(x)), 2.0 * step);
        }
        let (mut low, mut high) = if rising { (near, far) } else { (far, near) };
        let mut moved_low = None;
        for round in 1.. {
            let middle = middle_float(low.0, high.0);
            if middle <= low.0 || middle >= high.0 || self.is_count && high.0.floor() - low.0.floor() <= 1.0 {
                break;
            }
            let secant = low.0 + (high.0 - low.0) * (low.1 / (low.1 - high.1));
            let takes_secant = round % STEPS_PER_HALVING != 0 && low.0 < secant && secant < high.0;
            let x = if takes_secant { secant } else { middle };
            let point = (x, excess(x));
            if !self.is_count && point.1.abs() <= TAIL_TOLERANCE * tail {
                return x;
            }
            let below = is_below(point.1);
            let (moved, kept) = if below { (&mut low, &mut high) } else { (&mut high, &mut low) };
            *moved = point;
            if moved_low.replace(below) == Some(below) {
                kept.1 *= 0.5;
            }
        }
        if self.is_count { high.0.floor() } else { high.0 }
    }

    /// Checks the distribution function wherever a rule has points.
    pub fn check(&self, median: f64, scale: f64) -> Result<()> {
        const NAME: &str = "the distribution function of the shock";
        let (mut last, reach) = (f64::NEG_INFINITY, 2 * NORMAL_REACH as i32);
        for score in (-reach..=reach).map(|halves| 0.5 * f64::from(halves)) {
            let x = self.quantile(score, median, scale);
            for x in [x.next_down(), x] {
                let [below, above] = [Side::Lower, Side::Upper].map(|side| self.mass(side, x));
                require((-MASS_SLACK..=1.0 + MASS_SLACK).contains(&below), NAME, below, "in [0, 1]")?;
                let is_whole = (below + above - 1.0).abs() <= MASS_SLACK;
                require(is_whole, "the sum of the two tails of the shock", below + above, "1")?;
                require(
                    below >= self.mass(Side::Lower, last.min(x)) - MASS_SLACK,
                    NAME,
                    below,
                    "increasing",
                )?;
            }
            // Only a tail that outruns the range of `f64` ends there, and it is negligible or a fault.
            if x.abs() == f64::MAX {
                let beyond = self.mass(if x > 0.0 { Side::Upper } else { Side::Lower }, x);
                require(beyond <= MASS_SLACK, "the mass of the shock beyond the range of f64", beyond, "0")?;
            }
            last = x;
        }
        finite("the spread of the shock", scale).map(drop)
    }
}

/// The float with as many floats between it and `low` as between it and `high`, so that bisection needs no scale.
pub(super) fn middle_float(low: f64, high: f64) -> f64 {
    let rank = |x: f64| if x < 0.0 { -((-x).to_bits() as i64) } else { x.abs().to_bits() as i64 };
    let middle = rank(low).midpoint(rank(high));
    f64::from_bits(middle.unsigned_abs()).copysign(middle as f64)
}
