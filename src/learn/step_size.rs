//! How far an update moves a value towards its target.

use crate::error::{Result, require};

/// The step `αₙ` of the n-th update, n = 1, 2, …. A tabular learner counts each bin and action apart.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum StepSize {
    /// `1/(1 + n)`, the step of both papers. On its own it is very slow: at β = 0.99 it keeps 82% of the initial
    /// error after 10⁹ updates.
    Harmonic,
    /// `n^(−ω)` for this ω in (½, 1]. Past 255, n is rounded down to eight significant bits.
    Polynomial(f64),
    /// `1/(1 + κ(n − 1))` for this κ in (0, 1]. Theory takes `κ = 1 − β`, or for average cost the mass of a
    /// minorizing measure.
    RescaledLinear(f64),
    /// This step in (0, 1], every time. It never forgets its noise, unless it is averaged.
    Constant(f64),
}

/// The binary digits of a count, after its leading one, that a polynomial step depends on. The others would
/// change it by under 1%.
const DIGITS: u32 = 7;

/// A [`StepSize`] made ready for an inner loop.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Schedule {
    Reciprocal(Reciprocal),
    /// The exponent ω, and the power of each leading group of digits, then of each power of two. `powf` would
    /// take several times as long as all the rest of an update.
    Power(f64, Vec<f64>),
}

/// `1/(base + slope·n)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reciprocal {
    base: f64,
    slope: f64,
}

impl Reciprocal {
    #[inline(always)]
    pub fn at(self, count: u64) -> f64 {
        1.0 / (self.base + self.slope * as_float(count))
    }
}

impl Schedule {
    pub fn new(step_size: StepSize) -> Result<Self> {
        match step_size {
            StepSize::Harmonic => Ok(Self::Reciprocal(Reciprocal { base: 1.0, slope: 1.0 })),
            StepSize::Polynomial(power) => {
                require(power > 0.5 && power <= 1.0, "the power of the step size", power, "in (0.5, 1]")?;
                Ok(Self::polynomial(power))
            }
            StepSize::RescaledLinear(rate) => Ok(Self::rescaled(require(
                rate > 0.0 && rate <= 1.0,
                "the rate of the step size",
                rate,
                "in (0, 1]",
            )?)),
            StepSize::Constant(step) => {
                require((f64::MIN_POSITIVE..=1.0).contains(&step), "the step size", step, "in (0, 1]")?;
                Ok(Self::Reciprocal(Reciprocal { base: step.recip(), slope: 0.0 }))
            }
        }
    }

    pub fn polynomial(power: f64) -> Self {
        let leading = (0..1 << DIGITS).map(|digits| 1.0 + f64::from(digits) / f64::from(1 << DIGITS));
        let counts = leading.chain((0..64).map(|exponent| 2f64.powi(exponent)));
        Self::Power(power, counts.map(|count| count.powf(-power)).collect())
    }

    #[inline(always)]
    pub fn rescaled(rate: f64) -> Self {
        Self::Reciprocal(Reciprocal { base: 1.0 - rate, slope: rate })
    }

    /// The step of update `count`, from 1.
    #[inline(always)]
    pub fn at(&self, count: u64) -> f64 {
        match self {
            Self::Reciprocal(steps) => steps.at(count),
            Self::Power(_, powers) => {
                let from_one =
                    (as_float(count).to_bits() - 1f64.to_bits()) >> (f64::MANTISSA_DIGITS - 1 - DIGITS);
                let (exponent, leading) = (from_one as usize >> DIGITS, from_one as usize % (1 << DIGITS));
                powers[(1 << DIGITS) + exponent] * powers[leading]
            }
        }
    }
}

/// Signed numbers convert in one instruction.
#[inline(always)]
fn as_float(count: u64) -> f64 {
    count as i64 as f64
}

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::record::recorded;

    #[derive(Serialize, Deserialize)]
    enum Record {
        Reciprocal { base: f64, slope: f64 },
        Power(f64),
    }

    recorded! {
        "StepSize": Schedule,
        save |schedule| match *schedule {
            Self::Reciprocal(Reciprocal { base, slope }) => Record::Reciprocal { base, slope },
            Self::Power(power, _) => Record::Power(power),
        },
        load |record: Record| match record {
            Record::Reciprocal { base, slope } => {
                require((0.0..=1.0).contains(&slope), "the rate of the step size", slope, "in [0, 1]")?;
                let first = Reciprocal { base, slope }.at(1);
                require(first > 0.0 && first <= 1.0 + f64::EPSILON, "the first step", first, "in (0, 1]")?;
                Ok(Self::Reciprocal(Reciprocal { base, slope }))
            }
            Record::Power(power) => Self::new(StepSize::Polynomial(power)),
        },
    }
}
