//! The planner's one reading of a model: what each action costs at a state, and the form of its law.

use super::quadrature::Quadrature;
use super::rules::independent::{AxisNoise, absorb};
use crate::model::law::Form;
use crate::model::walls::{Wall, confine};
use crate::model::{NoiseForm, coupled_axes, declared_law};
use crate::{Error, Law, Mdp, Result};

/// A model, with its law and the rules that integrate it.
pub(super) struct View<'a, M: Mdp> {
    pub mdp: &'a M,
    pub law: Option<Law<'a, M::State, M::Action>>,
    pub quadrature: &'a Quadrature,
}

/// Marks as infeasible the actions at a state whose rows are not worth making.
pub(super) type Screen<'a, X> = dyn Fn(&X, &mut Offer) -> Result<()> + Sync + 'a;

/// What one state offers.
#[derive(Default)]
pub(super) struct Offer {
    /// By action; +∞ where it is infeasible.
    pub costs: Vec<f64>,
    /// By action: whether it is feasible and does not stop the process.
    pub moves: Vec<bool>,
    /// For an additive law, each action's centre, and its covariance if that varies.
    pub centres: Vec<f64>,
    pub covariances: Vec<f64>,
    /// Which random stream this state's samples come from. All its actions share them.
    pub item: u64,
}

/// The law of one pair, where it is a centre plus noise.
#[derive(Clone, Copy)]
pub(super) struct Additive<'a> {
    pub centre: &'a [f64],
    pub noise: Option<&'a NoiseForm>,
    varying: &'a [f64],
}

impl<'a> Additive<'a> {
    /// The covariance, if the noise is Gaussian.
    pub fn covariance(&self) -> Option<&'a [f64]> {
        match self.noise {
            Some(NoiseForm::Independent(_)) => None,
            Some(NoiseForm::Gaussian(covariance)) => Some(covariance),
            None => Some(self.varying),
        }
    }

    pub fn is_independent(&self) -> bool {
        self.covariance()
            .is_none_or(|covariance| coupled_axes(covariance, self.centre.len()).next().is_none())
    }

    pub fn on_axis(&self, axis: usize) -> AxisNoise<'a> {
        match self.noise {
            Some(NoiseForm::Independent(laws)) => AxisNoise::Other(&laws[axis]),
            _ => AxisNoise::Gaussian(
                self.covariance().map_or(0.0, |matrix| matrix[axis * (self.centre.len() + 1)]),
            ),
        }
    }

    /// Confines `point`, takes from its weight what the walls absorb on the way from `source`, and returns the
    /// cost of that if there is any.
    #[inline]
    pub fn meet_walls(
        &self,
        walls: impl Iterator<Item = [Wall; 2]>,
        source: &[f64],
        point: &mut [f64],
        weight: &mut f64,
        wall_cost: &dyn Fn(&[f64], usize, usize) -> f64,
    ) -> Option<f64> {
        let mut cost = None;
        for (axis, walls) in walls.enumerate().filter(|entry| entry.1 != [Wall::Open; 2]) {
            let (AxisNoise::Gaussian(variance), mut absorbed) = (self.on_axis(axis), [0.0; 2]) else {
                continue;
            };
            absorb(walls, source[axis], point[axis], variance, weight, &mut absorbed);
            for side in (0..2).filter(|&side| absorbed[side] > 0.0) {
                *cost.get_or_insert(0.0) += absorbed[side] * wall_cost(point, axis, side);
            }
            point[axis] = confine(walls, point[axis]);
        }
        cost
    }

    pub fn noise(&self) -> NoiseForm {
        self.noise.cloned().unwrap_or_else(|| NoiseForm::Gaussian(self.varying.to_vec()))
    }
}

impl<'a, M: Mdp> View<'a, M> {
    pub fn new(mdp: &'a M, quadrature: &'a Quadrature) -> Self {
        Self { mdp, law: declared_law(mdp), quadrature }
    }

    pub fn walls(&self) -> &'a [[Wall; 2]] {
        self.law.as_ref().map_or(&[], |law| law.walls)
    }

    /// Whether rows can be read off an additive law, without visiting its points one by one.
    pub fn is_plainly_additive(&self) -> bool {
        let is_additive = matches!(self.law, Some(Law { form: Form::Additive { .. }, .. }));
        is_additive
            && self.mdp.exit_cost().is_none()
            && (self.walls().is_empty() || self.mdp.transition_cost().is_none())
    }

    /// Whether rows come from samples: there is no law, or it has too many shocks for a tensor rule.
    pub fn is_sampled(&self) -> bool {
        self.law.as_ref().is_none_or(
            |law| matches!(law.form, Form::Shocks { laws, .. } if self.quadrature.shocks(laws).is_none()),
        )
    }

    /// Whether the next state is spread out, as far as the kind of law can tell.
    pub fn is_diffuse(&self) -> bool {
        match self.law.as_ref().map(|law| &law.form) {
            Some(Form::Additive { noise: Some(NoiseForm::Gaussian(covariance)), .. }) => {
                covariance.iter().any(|&entry| entry > 0.0)
            }
            Some(Form::Shocks { laws, .. }) => laws.iter().any(crate::ScalarLaw::is_continuous),
            Some(Form::Outcomes(_)) => false,
            _ => true,
        }
    }

    /// The deviation on each axis, if the noise is Gaussian and fixed.
    pub fn fixed_deviations(&self) -> Option<impl Iterator<Item = f64>> {
        let Form::Additive { noise: Some(NoiseForm::Gaussian(covariance)), coordinates, .. } =
            &self.law.as_ref()?.form
        else {
            return None;
        };
        Some(covariance.iter().step_by(coordinates.dimension + 1).map(|variance| variance.sqrt()))
    }

    /// The discounted cost of ending at `point`, moved onto the wall on one side of one axis.
    pub fn wall_cost(&self, point: &[f64], axis: usize, side: usize) -> f64 {
        let Some(Law { form: Form::Additive { coordinates, .. }, walls, wall_cost: Some(cost), .. }) =
            &self.law
        else {
            return 0.0;
        };
        let mut point: Vec<f64> = point.iter().zip(*walls).map(|(&y, &walls)| confine(walls, y)).collect();
        point[axis] = walls[axis][side].position().unwrap_or(point[axis]);
        self.mdp.objective().discount() * cost(&(coordinates.read)(&point))
    }

    /// `x` brought between the walls.
    pub fn within_walls(&self, x: &M::State) -> M::State {
        let Some(Law { form: Form::Additive { coordinates, .. }, walls: walls @ [_, ..], .. }) = &self.law
        else {
            return x.clone();
        };
        let confined = coordinates.of(x).into_iter().zip(*walls).map(|(y, &walls)| confine(walls, y));
        (coordinates.read)(&confined.collect::<Vec<_>>())
    }

    pub fn has_feasible_action(&self, x: &M::State) -> bool {
        self.mdp.actions().iter().any(|u| self.mdp.is_feasible(x, u))
    }

    /// Reads the costs at `x`, and the moments if the law is additive.
    pub fn offer(&self, x: &M::State, item: u64, offer: &mut Offer) -> Result<()> {
        let (mdp, actions) = (self.mdp, self.mdp.actions());
        offer.item = item;
        offer.costs.resize(actions.len(), 0.0);
        offer.moves.resize(actions.len(), false);
        for ((u, cost), moves) in actions.iter().zip(&mut offer.costs).zip(&mut offer.moves) {
            (*cost, *moves) = (f64::INFINITY, false);
            if mdp.is_feasible(x, u) {
                (*cost, *moves) = (mdp.cost(x, u), !mdp.stops(x, u));
                if !cost.is_finite() {
                    return Err(Error::not_finite("cost", *cost, x, u));
                }
            }
        }
        let Some(Law { form: Form::Additive { moments, noise, coordinates }, .. }) = &self.law else {
            return Ok(());
        };
        let dimension = coordinates.dimension;
        let size = if noise.is_some() { 0 } else { dimension * dimension };
        offer.centres.resize(actions.len() * dimension, 0.0);
        offer.covariances.resize(actions.len() * size, 0.0);
        moments(x, actions, &offer.moves, &mut offer.centres, &mut offer.covariances);
        for (what, values, width) in
            [("next state's centre", &offer.centres, dimension), ("covariance", &offer.covariances, size)]
        {
            if !all_finite(values) {
                let action = values.iter().position(|value| !value.is_finite()).unwrap_or(0) / width;
                return Err(Error::not_finite(what, &values[action * width..][..width], x, &actions[action]));
            }
        }
        for (u, covariance) in actions.iter().zip(offer.covariances.chunks_exact(size.max(1))) {
            if covariance.iter().step_by(dimension + 1).any(|&variance| variance < 0.0) {
                return Err(Error::invalid_model("covariance", &covariance, x, u, "positive semidefinite"));
            }
        }
        Ok(())
    }

    /// The law of a pair, if it is additive.
    pub fn additive<'b>(&'b self, offer: &'b Offer, action: usize) -> Option<Additive<'b>> {
        let Some(Law { form: Form::Additive { noise, coordinates, .. }, .. }) = &self.law else {
            return None;
        };
        let (dimension, size) = (coordinates.dimension, offer.covariances.len() / offer.costs.len());
        let centre = &offer.centres[action * dimension..][..dimension];
        Some(Additive { centre, noise: *noise, varying: &offer.covariances[action * size..][..size] })
    }
}

#[inline]
pub(super) fn all_finite(values: &[f64]) -> bool {
    // Adding one to an exponent of all ones carries into the sign bit. Integer steps vectorise on any processor.
    const EXPONENT: u64 = 0x7FF << 52;
    values.iter().fold(0, |bits, value| bits | ((value.to_bits() & EXPONENT) + (1 << 52))) >> 63 == 0
}
