//! The Euler–Maruyama scheme as a [`Kernel`].

use super::euler::EulerMaruyama;
use super::sde::{Sde, Volatility};
use super::stability::EulerMap;
use crate::error::Result;
use crate::model::law::{Form, Sampler, Scheme};
use crate::model::{Kernel, Law, Outcome};
use crate::point::Point;
use crate::random::Stream;

impl<X: Point, S: Sde<State = X>> EulerMaruyama<'_, S> {
    #[inline(always)]
    fn outcome(&self, x: &X, u: &S::Action, rng: &mut Stream, visit: impl FnMut(&X)) -> Result<Outcome<X>> {
        let x = self.confine(x);
        let (inner, is_absorbed) = if self.domain.absorbs(&x) {
            (x, true)
        } else if self.domain.truncates {
            self.hold::<true>(x, u, rng, visit)?
        } else {
            self.hold::<false>(x, u, rng, visit)?
        };
        let next = self.confine(&inner);
        let exit_cost = self.domain.exit_cost.as_ref().filter(|_| is_absorbed).map(|cost| cost(&{ next }));
        Ok(Outcome { next, cost: 0.0, exit_cost })
    }

    /// The law of one Euler step of this `length`, without its walls.
    #[inline(always)]
    fn gaussian_law(&self, length: f64) -> Law<'_, X, S::Action> {
        if self.domain.truncates {
            return Law::gaussian(move |x, u, covariance| {
                let (mean, factors, volatility) = self.matched_moments(&self.confine(x), u, length);
                write_covariance(covariance, length, &factors, &volatility);
                mean
            });
        }
        Law::gaussian(move |x, u, covariance| {
            let (mean, volatility) = self.euler_moments(&self.confine(x), u, length);
            write_covariance(covariance, length, &X::from_fn(|_| 1.0), &volatility);
            mean
        })
    }

    #[inline(always)]
    fn with_walls<'a>(&'a self, law: Law<'a, X, S::Action>) -> Law<'a, X, S::Action> {
        Law {
            walls: &self.domain.walls,
            wall_cost: self.domain.exit_cost.as_deref().map(|cost| cost as _),
            ..law
        }
    }
}

/// Writes by rows the covariance over the time `length`, when each axis's noise is multiplied by its factor.
#[inline(always)]
fn write_covariance<X: Point>(out: &mut [f64], length: f64, factors: &X, volatility: &impl Volatility<X>) {
    for (index, entry) in out.iter_mut().enumerate() {
        let (row, column) = (index / X::DIMENSION, index % X::DIMENSION);
        let factor = factors.coordinates()[row] * factors.coordinates()[column];
        *entry = length * factor * volatility.covariance(row, column);
    }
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
        let law = if self.substeps == 1 { self.gaussian_law(self.step) } else { Law::of(Form::Sampled) };
        let sampler = self.domain.exit_cost.is_some().then_some(self as &dyn Sampler<X, S::Action>);
        Some(Law { sampler, scheme: Some(self), ..self.with_walls(law) })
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

    fn check_stable(&self, x: &X, u: &S::Action) -> Result<()> {
        let (x, point) = (self.confine(x), |coordinates: &[f64]| X::from_fn(|axis| coordinates[axis]));
        let volatility = self.sde.diffusion(&x, u);
        let map = EulerMap {
            shift: &|y| {
                self.sde.drift(&point(y), u).coordinates().iter().map(|drift| self.length * drift).collect()
            },
            confine: &|y| self.confine(&point(y)).coordinates().to_vec(),
            noise: &Vec::from_iter(
                (0..X::DIMENSION).map(|axis| (self.length * volatility.covariance(axis, axis)).sqrt()),
            ),
        };
        if map.blows_up(x.coordinates()) { Err(self.blow_up(&x)) } else { Ok(()) }
    }

    fn halved(&self) -> Law<'_, X, S::Action> {
        self.with_walls(self.gaussian_law(0.5 * self.step))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diffusion::Diffusion;
    use crate::error::Error;

    fn blows_up<X: Point>(drift: impl Fn(X) -> X + Sync, noise: f64, step: f64, x: X) -> bool {
        let sde = Diffusion::new(|x, ()| drift(x), |_, ()| X::from_fn(|_| noise));
        let verdict = EulerMaruyama::new(sde, step).unwrap().law().unwrap().check_stable(&x, &());
        assert!(matches!(verdict, Ok(()) | Err(Error::BlewUp { .. })));
        verdict.is_err()
    }

    #[test]
    fn a_step_is_unstable_exactly_when_it_overshoots_a_linear_pull() {
        for (centre, unit) in [(0.0, 1.0), (1e6, 1.0), (0.0, 1e-30), (-3e20, 1e20)] {
            for offset in [0.0, 3.0] {
                let at = |step| blows_up(|x: f64| 10.0 * (centre - x), unit, step, centre + offset * unit);
                assert_eq!([0.01, 0.199, 0.201, 5.0].map(at), [false, false, true, true]);
            }
        }
    }

    #[test]
    fn growth_and_kinks_are_not_blamed_on_the_step() {
        assert!(!blows_up(|x: f64| 30.0 * x, 1.0, 0.1, 1.0));
        for x in [-0.05, -1e-9, 0.0, 0.02] {
            assert!(!blows_up(|x: f64| if x > 0.0 { -3.0 } else { 1.0 }, 0.01, 0.1, x));
        }
        // A cubic pull runs away just where h·x² passes 2.
        assert_eq!([4.4, 4.6].map(|x| blows_up(|x: f64| -x.powi(3), 0.1, 0.1, x)), [false, true]);
    }

    #[test]
    fn a_damped_rotation_is_unstable_once_it_runs_away() {
        let at = |step| blows_up(|[x, v]: [f64; 2]| [v, -100.0 * x - v], 0.1, step, [1.0, 0.0]);
        assert_eq!([0.001, 0.02, 0.05, 0.2].map(at), [false, false, true, true]);
    }

    #[test]
    fn a_halved_law_is_that_of_half_the_step() {
        let kernel = |step| {
            let sde = Diffusion::new(|x: f64, ()| 0.04 - x, |x: f64, ()| x.sqrt());
            EulerMaruyama::new(sde, step).unwrap().truncated(0.0, 9.0).unwrap()
        };
        let read = |law: Law<'_, f64, ()>| {
            let (Form::Additive { moments, .. }, mut mean, mut variance) = (law.form, [0.0], [0.0]) else {
                panic!("the law is not Gaussian");
            };
            moments(&0.01, &[()], &[true], &mut mean, &mut variance);
            (mean, variance, law.walls.to_vec())
        };
        let (whole, half) = (kernel(0.2).substeps(3).unwrap(), kernel(0.1));
        assert_eq!(read(whole.law().unwrap().halved().unwrap()), read(half.law().unwrap()));
    }
}
