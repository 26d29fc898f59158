//! The stability conditions of the a-priori bounds.

use std::f64::consts::{PI, SQRT_2};

use crate::error::{Error, Result, finite, nonnegative, positive, require};
use crate::normal;
use crate::objective::Objective;
use crate::point::Point;

/// A Lyapunov condition, which bounds a moment of `‖x − centre‖₁` under every policy.
///
/// ```
/// use quantized_mdp::Objective;
/// use quantized_mdp::bounds::Drift;
///
/// // x′ = 0.5x + u + N(0, 1) with |u| ≤ 1 gives E x′² ≤ 0.5x² + 3.
/// let drift = Drift::gaussian(2.0, 0.5, 1.0, 1.0)?;
/// assert_eq!(drift.moment_root(Objective::Average, 0.0)?, 6.0_f64.sqrt());
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drift {
    pub(crate) order: f64,
    /// `None` if only the long-run average is bounded.
    rate: Option<f64>,
    offset: f64,
}

impl Drift {
    /// `E‖x′‖ᵐ ≤ (1 − rate)·‖x‖ᵐ + offset` for every state and action, where m is the `order`.
    ///
    /// # Errors
    /// Unless the order is positive, the rate is in (0, 1], and the offset is at least 0.
    pub fn geometric(order: f64, rate: f64, offset: f64) -> Result<Self> {
        require(rate > 0.0 && rate <= 1.0, "the drift's rate", rate, "in (0, 1]")?;
        Ok(Self { rate: Some(rate), ..Self::average(order, offset)? })
    }

    /// `E V(x′) ≤ V(x) − ‖x‖ᵐ + offset` for some finite V ≥ 0, as in Theorem 2.11. It serves the average cost
    /// only.
    ///
    /// # Errors
    /// Unless the order is positive, and the offset is at least 0.
    pub fn average(order: f64, offset: f64) -> Result<Self> {
        let order = positive("the drift's order", order)?;
        Ok(Self { order, rate: None, offset: nonnegative("the drift's offset", offset)? })
    }

    /// The geometric drift of `x′ = f(x, u) + w`, where `‖f(x, u)‖₁ ≤ gain·‖x‖₁ + reach` and w is Gaussian with
    /// these standard deviations. Both norms are distances from the centre. A Lipschitz constant of f is a gain,
    /// with the largest `‖f(centre, u) − centre‖₁` as reach.
    ///
    /// # Errors
    /// Unless the order is at least 1, the gain is in [0, 1), and the rest are at least 0.
    pub fn gaussian<X: Point>(order: f64, gain: f64, reach: f64, deviations: X) -> Result<Self> {
        require(order >= 1.0 && order.is_finite(), "the drift's order", order, "finite and at least 1")?;
        require((0.0..1.0).contains(&gain), "the gain", gain, "in [0, 1)")?;
        nonnegative("the reach", reach)?;
        let deviations =
            deviations.coordinates().iter().map(|&each| nonnegative("a standard deviation", each));
        let (noise, rate) = (deviations.sum::<Result<f64>>()?, 1.0 - gain);
        // By convexity, (gain·r + s)ᵐ ≤ gain·rᵐ + rate·(s/rate)ᵐ.
        let offset = if X::DIMENSION == 1 && order == 2.0 {
            reach * reach / rate + noise * noise
        } else {
            let normal_norm = SQRT_2 * ((libm::lgamma(0.5 * (order + 1.0)) - 0.5 * PI.ln()) / order).exp();
            rate * ((reach + noise * normal_norm) / rate).powf(order)
        };
        Self::geometric(order, rate, offset)
    }

    /// `C^(1/m)`, where C bounds the discounted or long-run average of `E‖xₜ‖ᵐ` from a start at this
    /// `distance` from the centre. C itself may overflow.
    ///
    /// # Errors
    /// If the objective has a finite horizon, or is discounted while the drift is [`average`](Self::average).
    pub fn moment_root(&self, objective: Objective, distance: f64) -> Result<f64> {
        let distance = nonnegative("the start's distance from the centre", distance)?;
        let root = |power: f64| power.powf(self.order.recip());
        let moment = match (objective.validated()?, self.rate) {
            (Objective::Average, rate) => root(self.offset / rate.unwrap_or(1.0)),
            (Objective::Discounted(discount), Some(rate)) => {
                let terms = [root(1.0 - discount) * distance, root(discount * self.offset)];
                let (small, large) = (terms[0].min(terms[1]), terms[0].max(terms[1]));
                let ratio = if large > 0.0 { small / large } else { 0.0 };
                large * root((1.0 + ratio.powf(self.order)) / ((1.0 - discount) + rate * discount))
            }
            _ => {
                return Err(Error::Precondition {
                    result: "the moment bound",
                    requirement: "the average cost, or a discount with a geometric drift",
                    found: format!("the objective is {objective:?} and the drift is {self:?}"),
                });
            }
        };
        if moment.is_finite() { Ok(moment) } else { Err(Error::Overflow { what: "the moment bound" }) }
    }
}

/// `T(·|x, u) ≥ μ(·)` for every state and action, where the measure μ has positive mass.
///
/// Linear dynamics on an unbounded space do not satisfy this.
///
/// ```
/// use quantized_mdp::bounds::Minorization;
///
/// // The mean of the next state is within one standard deviation of 0.
/// assert!((Minorization::gaussian(-1.0, 1.0, 1.0)?.mass() - 0.3173).abs() < 1e-4);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Minorization(f64);

impl Minorization {
    /// A minorizing measure of this mass.
    ///
    /// # Errors
    /// If the mass is not in (0, 1].
    pub fn new(mass: f64) -> Result<Self> {
        require(mass > 0.0 && mass <= 1.0, "the minorizing mass", mass, "in (0, 1]").map(Self)
    }

    /// The minorization of independent Gaussian noise around a mean that stays in the box from `low` to `high`.
    ///
    /// # Errors
    /// If the box is not finite and ordered, a deviation is not positive, or the mass underflows.
    pub fn gaussian<X: Point>(low: X, high: X, deviations: X) -> Result<Self> {
        let overlap = |axis: usize| {
            let [low, high, deviation] = [&low, &high, &deviations].map(|point| point.coordinates()[axis]);
            let width = nonnegative("the width of the box of means", high - finite("its lower end", low)?)?;
            Ok(2.0 * normal::cdf(-0.5 * width / positive("a standard deviation", deviation)?))
        };
        Self::new((0..X::DIMENSION).map(overlap).product::<Result<f64>>()?)
    }

    /// The mass ρ of the measure.
    pub fn mass(&self) -> f64 {
        self.0
    }
}
