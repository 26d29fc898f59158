//! Proved intervals around the optimal cost of the continuous problem.

mod advantage;
mod anderson;
mod certifier;
mod index;
mod iteration;
mod lattice;
mod model;
mod operator;
mod outside;
mod patch;
mod proof;
mod pyramid;
mod refine;
mod setting;
mod smoothed;

use std::fmt::{self, Debug};
use std::sync::Arc;

pub use certifier::Certifier;
use iteration::Ending;
use proof::Proof;

use super::regularity::Fallback;
use super::{Closures, Regularity};
use crate::point::is_finite;
use crate::{Axis, Error, Mdp, Plan, Point, Policy, Quantizer, Result};

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Interval {
    /// `high − low`.
    pub fn width(&self) -> f64 {
        self.high - self.low
    }

    /// Whether `value` lies in the interval.
    pub fn contains(&self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A precision would round the ends inwards, so each is first moved outwards to that many decimals.
        match formatter.precision().map(|digits| (digits, 10.0_f64.powi(digits as i32))) {
            Some((digits, scale)) if (self.width() * scale).is_finite() => {
                let (low, high) = ((self.low * scale).floor() / scale, (self.high * scale).ceil() / scale);
                write!(formatter, "[{low:.digits$}, {high:.digits$}]")
            }
            _ => write!(formatter, "[{}, {}]", self.low, self.high),
        }
    }
}

/// Where the width of a certificate comes from. The parts add up to it; the split is a guide and not a proof.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WidthParts {
    /// From the size of the cells. More cells, or slopes in place of constants, shrink it.
    pub from_cells: f64,
    /// From not knowing what happens outside the box. A larger box, or a higher floor outside it, shrinks it.
    pub from_box: f64,
}

/// A proof that `low ≤ J*(x) ≤ Jᵖ(x) ≤ high` at every state x of a box, where J* is the optimal cost of the
/// continuous problem, and Jᵖ the cost of this certificate as a [`Policy`].
///
#[doc = include_str!("../../../docs/certificates.md")]
#[derive(Clone)]
pub struct Certificate<'a, X, U> {
    proof: Arc<dyn Proof>,
    axes: Vec<Axis>,
    actions: Vec<U>,
    fallback: Option<Fallback<'a, X, U>>,
    stopped: bool,
}

impl<'a, X: Point, U: Clone + Debug + Send + Sync> Certificate<'a, X, U> {
    /// Certifies a plan on a product grid. A poor or unfinished plan only widens the interval. [`Certifier`] has
    /// further settings, and refines the grid.
    ///
    /// # Errors
    /// If the proof does not cover the model or the grid, a fact is missing, or a value of the model contradicts
    /// a fact; and [`Error::NotConverged`] if the cells are too wide for how little one step moves the state.
    pub fn new<M, Q, C>(plan: &Plan<M, Q>, facts: &Regularity<C>) -> Result<Self>
    where
        M: Mdp<State = X, Action = U>,
        Q: Quantizer<State = X> + Clone,
        C: Clone + Into<Closures<'a, X, U>>,
    {
        Certifier::new(facts).certify(plan)
    }

    /// The interval at `x`. For the average cost it is the same at every state.
    ///
    /// # Errors
    /// If `x` is not finite, or lies outside the box.
    pub fn interval(&self, x: &X) -> Result<Interval> {
        if !self.covers(x)? {
            let remedy = "plan on a wider box, on which Plan::error_estimate or a certificate will answer";
            return Err(Error::Unsupported {
                method: model::METHOD,
                case: "a state outside the box",
                remedy,
            });
        }
        Ok(self.proof.interval(x.coordinates()))
    }

    /// How much of the width at `x` comes from the cells, and how much from the box. The first call repeats
    /// the sweeps of the proof.
    ///
    /// # Errors
    /// If `x` is not finite, or lies outside the box.
    pub fn width_parts(&self, x: &X) -> Result<WidthParts> {
        let width = self.interval(x)?.width();
        let from_cells = self.proof.width_from_cells(x.coordinates())?.min(width);
        Ok(WidthParts { from_cells, from_box: width - from_cells })
    }

    /// The axes of the grid on which it was proved.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// Whether the observer stopped the work. The interval is then wider, and just as true.
    pub fn was_stopped(&self) -> bool {
        self.stopped
    }

    fn settled(self) -> Result<Self> {
        match self.proof.ending() {
            Ending::Unsettled(error) => Err(error.clone()),
            _ => Ok(self),
        }
    }

    fn covers(&self, x: &X) -> Result<bool> {
        if !is_finite(x) {
            return Err(Error::invalid_state(x));
        }
        Ok(self.axes.iter().zip(x.coordinates()).all(|(axis, &coordinate)| axis.contains(coordinate)))
    }
}

/// The certified policy: one action on each cell, and outside the box the fallback's or the nearest cell's.
impl<X: Point, U: Clone + Debug + Send + Sync> Policy<X> for Certificate<'_, X, U> {
    type Action = U;

    fn action(&self, x: &X) -> Result<U> {
        let action = match (self.covers(x)?, &self.fallback) {
            (false, Some(fallback)) => fallback(*x, &self.actions)?,
            _ => self.proof.action(x.coordinates()),
        };
        Ok(self.actions[action].clone())
    }
}

impl<X, U> Debug for Certificate<'_, X, U> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Certificate");
        fields.field("axes", &self.axes).field("stopped", &self.stopped).finish_non_exhaustive()
    }
}
