//! The Euler–Maruyama scheme as a [`Kernel`].

use std::fmt;
use std::sync::Arc;

use super::domain::Domain;
use super::sde::{Sde, Volatility};
use crate::error::{Error, Result, at_least_one, finite, positive, same_length};
use crate::memory;
use crate::model::law::{Form, Sampler, Scheme};
use crate::model::walls::Wall;
use crate::model::{Kernel, Law, Outcome};
use crate::point::{Point, is_finite};
use crate::random::Stream;

/// A state this large has blown up: its square is about to overflow.
const BLOWN_UP: f64 = 1e150;

pub(super) type Normals<S> = <<S as Sde>::Volatility as Volatility<<S as Sde>::State>>::Normals;

/// An [`Sde`] whose action is held for a step h: the kernel `x′ = x + b·h + σ·√h·w`, with standard normal `w`.
///
/// The scheme has weak order 1 and strong order ½. With one [substep](Self::substeps) it declares its Gaussian
/// law, so the planner samples nothing.
///
/// # Boundaries
/// Each side of each axis may have one wall, which [reflects](Self::reflecting), [absorbs](Self::absorbing) or
/// [truncates](Self::truncated). An infinite coordinate leaves that side as it is, so calls can be chained to
/// mix them. The drift and the diffusion are never evaluated beyond a wall.
///
/// # Example: a queue that cannot go below zero
/// ```
/// use quantized_mdp::prelude::*;
///
/// let sde = Diffusion::new(|_: f64, service: f64| 1.0 - service, |_: f64, _: f64| 0.5);
/// let kernel = EulerMaruyama::new(sde, 0.01)?.reflecting(0.0, f64::INFINITY)?;
/// let path = kernel.path(&0.0, |_| 2.0, 1.0, &mut Stream::new(1))?;
/// assert!(path.len() == 101 && path.iter().all(|&x| x >= 0.0));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone)]
pub struct EulerMaruyama<'a, S: Sde> {
    sde: S,
    pub(super) step: f64,
    pub(super) substeps: usize,
    /// The length of a substep, and its square root.
    length: f64,
    root_length: f64,
    pub(super) domain: Domain<'a, S::State>,
}

impl<'a, X: Point, S: Sde<State = X>> EulerMaruyama<'a, S> {
    /// The scheme that holds each action for the time `step`, with one substep and no boundary.
    ///
    /// # Errors
    /// If the step is not positive and finite.
    pub fn new(sde: S, step: f64) -> Result<Self> {
        let step = positive("the time step", step)?;
        Ok(Self { sde, step, substeps: 1, length: step, root_length: step.sqrt(), domain: Domain::open() })
    }

    /// Simulates each step in `count` equal parts, with the action held. With more than one, a planner has to
    /// sample the kernel.
    ///
    /// # Errors
    /// If `count` is zero or enormous.
    pub fn substeps(self, count: usize) -> Result<Self> {
        let substeps =
            memory::indexable("a step's substeps", [at_least_one("the number of substeps", count)?])?;
        let length = positive("the length of a substep", self.step / substeps as f64)?;
        Ok(Self { substeps, length, root_length: length.sqrt(), ..self })
    }

    /// Mirrors a path back into the box from `low` to `high`.
    ///
    /// # Errors
    /// If a coordinate is NaN, a side already has a wall, or the box would be empty.
    pub fn reflecting(mut self, low: X, high: X) -> Result<Self> {
        self.domain.add_walls(low, high, Wall::Reflecting)?;
        Ok(self)
    }

    /// Ends a path where it touches the box from `low` to `high`, and charges `exit_cost` of that point.
    /// Touches within a substep are drawn from the Brownian bridge, which removes an error of order √h.
    ///
    /// # Errors
    /// As for [`reflecting`](Self::reflecting), and if this was called before.
    pub fn absorbing(
        mut self,
        low: X,
        high: X,
        exit_cost: impl Fn(X) -> f64 + Send + Sync + 'a,
    ) -> Result<Self> {
        if self.domain.exit_cost.replace(Arc::new(move |x| exit_cost(*x))).is_some() {
            return Err(Error::Unsupported {
                method: "a diffusion",
                case: "two exit costs",
                remedy: "give all absorbing walls in one call",
            });
        }
        self.domain.add_walls(low, high, Wall::Absorbing)?;
        Ok(self)
    }

    /// Full truncation, for a square-root diffusion: an inner state may leave the box from `low` to `high`,
    /// while the coefficients and the caller see the nearest point of the box.
    ///
    /// The inner state is carried across substeps, and along [`path`](Self::path) and
    /// [`end_points`](Self::end_points). An MDP has only the state that it reports, so there each step starts
    /// afresh from it. If the wall is often reached, use substeps to shrink the bias that this brings.
    ///
    /// # Errors
    /// As for [`reflecting`](Self::reflecting).
    pub fn truncated(mut self, low: X, high: X) -> Result<Self> {
        self.domain.add_walls(low, high, Wall::Truncating)?;
        Ok(self)
    }

    /// One step driven by the caller's standard normals: one entry for each substep.
    ///
    /// It takes and gives the inner state, which [`confine`](Self::confine) turns into the reported one. They
    /// differ only beyond a truncating wall. A path that reaches an absorbing wall stays there.
    ///
    /// # Errors
    /// If the number of entries is wrong, an input is not finite, or the state blows up.
    pub fn step_with_normals(&self, x: &X, u: &S::Action, normals: &[Normals<S>]) -> Result<X> {
        same_length("normals, one entry a substep", self.substeps, normals.len())?;
        let mut inner = *x;
        for normals in normals {
            normals.coordinates().iter().try_for_each(|&normal| finite("a normal", normal).map(drop))?;
            let x = self.confine(&inner);
            if self.domain.absorbs(&x) {
                return Ok(x);
            }
            inner = self.checked(self.moved(&inner, &x, u, normals).0, &x, u)?;
            inner = self.domain.carry(inner);
        }
        Ok(inner)
    }

    /// The state within the walls that `x` stands for: its mirror image in a reflecting wall, and the nearest
    /// point of any other.
    #[inline(always)]
    pub fn confine(&self, x: &X) -> X {
        self.domain.confine(x)
    }

    /// One substep from `inner`, with the coefficients of `x`.
    #[inline(always)]
    pub(super) fn moved(&self, inner: &X, x: &X, u: &S::Action, normals: &Normals<S>) -> (X, S::Volatility) {
        let (drift, volatility) = (self.sde.drift(x, u), self.sde.diffusion(x, u));
        let noise =
            volatility.times(&Point::from_fn(|motion| self.root_length * normals.coordinates()[motion]));
        let next = X::from_fn(|axis| {
            inner.coordinates()[axis] + noise.coordinates()[axis] + self.length * drift.coordinates()[axis]
        });
        (next, volatility)
    }

    /// Holds `u` for a step from an inner state. Gives the next one, and whether a wall absorbed it.
    #[inline(always)]
    pub(super) fn hold(
        &self,
        mut inner: X,
        u: &S::Action,
        rng: &mut Stream,
        mut visit: impl FnMut(&X),
    ) -> Result<(X, bool)> {
        let mut x = self.confine(&inner);
        for _ in 0..self.substeps {
            visit(&x);
            let (next, volatility) = self.moved(&inner, &x, u, &Point::from_fn(|_| rng.normal()));
            inner = self.domain.carry(self.checked(next, &x, u)?);
            let from = std::mem::replace(&mut x, self.confine(&inner));
            let variance = |axis| self.length * volatility.covariance(axis, axis);
            if let Some(exit) = self.domain.exit(&from, &x, variance, rng) {
                return Ok((exit, true));
            }
        }
        Ok((inner, false))
    }

    #[inline(always)]
    fn outcome(&self, x: &X, u: &S::Action, rng: &mut Stream, visit: impl FnMut(&X)) -> Result<Outcome<X>> {
        let x = self.confine(x);
        let (inner, is_absorbed) =
            if self.domain.absorbs(&x) { (x, true) } else { self.hold(x, u, rng, visit)? };
        let next = self.confine(&inner);
        let exit_cost = self.domain.exit_cost.as_ref().filter(|_| is_absorbed).map(|cost| cost(&{ next }));
        Ok(Outcome { next, cost: 0.0, exit_cost })
    }

    #[inline(always)]
    pub(super) fn checked(&self, next: X, x: &X, u: &S::Action) -> Result<X> {
        if headroom_of(&next) >= 0 { Ok(next) } else { Err(self.diagnose(*x, u.clone())) }
    }

    /// Why the substep from `x` failed.
    #[cold]
    fn diagnose(&self, x: X, u: S::Action) -> Error {
        if !is_finite(&x) {
            return Error::invalid_state(&x);
        }
        // A runaway state can also make a NaN, as ∞ − ∞, but only once it is enormous.
        if x.coordinates().iter().all(|x| x.abs() < BLOWN_UP.cbrt()) {
            let (drift, volatility) = (self.sde.drift(&x, &u), self.sde.diffusion(&x, &u));
            if drift.coordinates().iter().any(|drift| drift.is_nan()) {
                return Error::not_finite("drift", drift, &x, &u);
            }
            if (0..X::DIMENSION).any(|axis| volatility.covariance(axis, axis).is_nan()) {
                return Error::not_finite("diffusion", volatility, &x, &u);
            }
        }
        Error::BlewUp { step: 0, state: format!("{x:?}"), length: self.length }
    }
}

/// Negative if `x` has blown up or is NaN. Unlike a `bool`, this vectorises at the width of the state.
#[inline(always)]
pub(super) fn headroom_of<X: Point>(x: &X) -> i64 {
    let headroom = |x: &f64| BLOWN_UP.to_bits() as i64 - x.abs().to_bits() as i64;
    x.coordinates().iter().fold(0, |all, x| all | headroom(x))
}

impl<X: Point, S: Sde<State = X>> Kernel for EulerMaruyama<'_, S> {
    type State = X;
    type Action = S::Action;

    #[inline(always)]
    fn sample(&self, x: &X, u: &S::Action, rng: &mut Stream) -> Result<X> {
        Ok(self.advance(x, u, rng)?.next)
    }

    #[inline]
    fn law(&self) -> Option<Law<'_, X, S::Action>> {
        let moments = |x: &X, u: &S::Action, covariance: &mut [f64]| {
            let x = self.confine(x);
            let (mean, volatility) = self.moved(&x, &x, u, &Point::from_fn(|_| 0.0));
            for (index, entry) in covariance.iter_mut().enumerate() {
                *entry = self.length * volatility.covariance(index / X::DIMENSION, index % X::DIMENSION);
            }
            mean
        };
        let wall_cost = self.domain.exit_cost.as_deref().map(|cost| cost as _);
        let sampler = wall_cost.is_some().then_some(self as &dyn Sampler<X, S::Action>);
        let law = if self.substeps == 1 { Law::gaussian(moments) } else { Law::of(Form::Sampled) };
        Some(Law { walls: &self.domain.walls, wall_cost, sampler, scheme: Some(self), ..law })
    }

    fn time_step(&self) -> Option<f64> {
        Some(self.step)
    }

    #[inline(always)]
    fn advance(&self, x: &X, u: &S::Action, rng: &mut Stream) -> Result<Outcome<X>> {
        self.outcome(x, u, rng, |_| {})
    }

    fn absorption_cost(&self, x: &X) -> Option<f64> {
        let (cost, x) = (self.domain.exit_cost.as_ref()?, self.confine(x));
        self.domain.absorbs(&x).then(|| cost(&x))
    }

    fn substep_count(&self) -> usize {
        self.substeps
    }

    #[inline(always)]
    fn advance_visiting(
        &self,
        x: &X,
        u: &S::Action,
        rng: &mut Stream,
        visit: &mut dyn FnMut(&X),
    ) -> Result<Outcome<X>> {
        self.outcome(x, u, rng, visit)
    }
}

impl<X: Point, S: Sde<State = X>> Scheme<X, S::Action> for EulerMaruyama<'_, S> {
    fn step(&self) -> f64 {
        self.step
    }

    fn parts(&self) -> usize {
        self.substeps
    }

    fn cost_if_absorbed(&self, x: &X) -> Option<f64> {
        self.absorption_cost(x)
    }

    fn draw_visiting(
        &self,
        x: &X,
        u: &S::Action,
        rng: &mut Stream,
        visit: &mut dyn FnMut(&X),
    ) -> Result<Outcome<X>> {
        self.outcome(x, u, rng, visit)
    }
}

impl<S: Sde> fmt::Debug for EulerMaruyama<'_, S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("EulerMaruyama")
            .field("step", &self.step)
            .field("substeps", &self.substeps)
            .field("walls", &self.domain.walls)
            .finish_non_exhaustive()
    }
}
