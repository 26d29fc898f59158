//! The planner's one reading of a model: what each action costs at a state, and where it truly leads.

use super::quadrature::{Quadrature, Tensor};
use super::rules::independent::{AxisNoise, absorb};
use super::rules::lattice::coupled_axes;
use crate::model::law::Form;
use crate::model::outcomes::checked_sum;
use crate::model::walls::{Wall, confine};
use crate::model::{NoiseForm, square_root};
use crate::point::Coordinates;
use crate::vector::{dot, vectorised};
use crate::{Error, Law, Mdp, Result, Stream};

/// A model, with its law and the rules that integrate it.
pub(super) struct View<'a, M: Mdp> {
    pub mdp: &'a M,
    pub law: Option<Law<'a, M::State, M::Action>>,
    pub quadrature: &'a Quadrature,
}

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

/// The true next states of one pair, as weighted points. One at which the process has ended has no weight.
pub(super) struct Successors<'a, X> {
    pub states: Vec<X>,
    pub weights: Vec<f64>,
    /// The rule whose weights these still are.
    pub tensor: Option<&'a Tensor>,
    /// Whether the points are all there is to the law, and not a stand-in for something spread out.
    pub are_atoms: bool,
    /// Whether the process may have ended.
    pub may_end: bool,
    costs: Vec<f64>,
    point: Vec<f64>,
}

impl<X> Default for Successors<'_, X> {
    fn default() -> Self {
        let (states, weights, costs, point) = Default::default();
        Self { states, weights, tensor: None, are_atoms: false, may_end: false, costs, point }
    }
}

/// The law of one pair, where it is a centre plus noise.
#[derive(Clone, Copy)]
pub(super) struct Additive<'a> {
    pub centre: &'a [f64],
    noise: Option<&'a NoiseForm>,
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
        Self { mdp, law: mdp.law(), quadrature }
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

    pub fn exit_cost(&self, x: &M::State) -> Result<Option<f64>> {
        match self.mdp.exit_cost().and_then(|exit_cost| exit_cost(x)) {
            Some(cost) if !cost.is_finite() => Err(Error::not_finite("exit cost", cost, x, &"(none)")),
            cost => Ok(cost),
        }
    }

    pub fn terminal_cost(&self, x: &M::State) -> Result<f64> {
        let cost = self.mdp.terminal_cost(x);
        if cost.is_finite() { Ok(cost) } else { Err(Error::not_finite("terminal cost", cost, x, &"(none)")) }
    }

    /// The discounted cost of ending at `point`, moved onto the wall on one side of one axis.
    pub fn wall_cost(&self, point: &[f64], axis: usize, side: usize) -> f64 {
        let Some(Law { form: Form::Additive { coordinates, .. }, walls, wall_cost: Some(cost) }) = &self.law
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

    /// The exit cost, if `x` is terminal or lies on an absorbing wall.
    pub fn cost_if_ended(&self, x: &M::State) -> Result<Option<f64>> {
        Ok(self.exit_cost(x)?.or_else(|| self.mdp.absorption_cost(x)))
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

    /// The expected cost of the next state, for a pair whose row does not come from its points.
    pub fn transition_cost(
        &self,
        x: &M::State,
        action: usize,
        offer: &Offer,
        next: &mut Successors<'a, M::State>,
    ) -> Result<f64> {
        if self.mdp.transition_cost().is_some() { self.integrate(x, action, offer, next) } else { Ok(0.0) }
    }

    /// Adds the expected cost of the next state to each action, for a state that is given no rows.
    #[inline]
    pub fn add_transition_costs(
        &self,
        x: &M::State,
        offer: &mut Offer,
        next: &mut Successors<'a, M::State>,
    ) -> Result<()> {
        if self.mdp.transition_cost().is_some() {
            for action in 0..offer.costs.len() {
                if offer.moves[action] {
                    offer.costs[action] += self.integrate(x, action, offer, next)?;
                }
            }
        }
        Ok(())
    }

    /// Lists where a pair leads, and returns all that it is expected to cost beyond its stage cost.
    pub fn integrate(
        &self,
        x: &M::State,
        action: usize,
        offer: &Offer,
        next: &mut Successors<'a, M::State>,
    ) -> Result<f64> {
        let u = &self.mdp.actions()[action];
        next.states.clear();
        next.weights.clear();
        next.costs.clear();
        (next.tensor, next.are_atoms, next.may_end) = (None, false, false);
        let mut cost = 0.0;
        match (self.law.as_ref().map(|law| &law.form), self.additive(offer, action)) {
            (Some(Form::Outcomes(list)), _) => {
                list(x, u, &mut next.states, &mut next.weights);
                let sum = checked_sum(next.weights.iter().copied(), x, u)?;
                let mut is_possible = next.weights.iter().map(|&weight| weight > 0.0);
                next.states.retain(|_| is_possible.next().unwrap_or(false));
                next.weights.retain(|&weight| weight > 0.0);
                next.weights.iter_mut().for_each(|weight| *weight /= sum);
                next.are_atoms = true;
            }
            (Some(Form::Shocks { laws, response }), _) => {
                next.tensor = self.quadrature.shocks(laws).filter(|_| !laws.is_empty());
                if let Some(tensor) = next.tensor {
                    response(x, u, &tensor.points, &mut next.states, &mut next.costs);
                    next.weights.extend_from_slice(&tensor.weights);
                    next.are_atoms = laws.iter().all(crate::ScalarLaw::is_finite);
                    cost += vectorised!(simd => dot(simd, &next.costs, &next.weights));
                }
            }
            (Some(Form::Additive { coordinates, .. }), Some(law)) => {
                cost += self.add_noise(x, u, law, *coordinates, next)?
            }
            _ => {}
        }
        if next.states.is_empty() {
            cost += self.sample(x, u, offer.item, next)?;
        } else {
            cost += self.expected_transition_cost(x, u, next);
        }
        cost += self.end_at_terminal_states(x, u, next)?;
        if cost.is_finite() {
            Ok(cost)
        } else {
            Err(Error::not_finite("expected cost of the move", cost, x, u))
        }
    }

    fn expected_transition_cost(&self, x: &M::State, u: &M::Action, next: &Successors<'a, M::State>) -> f64 {
        let Some(cost) = self.mdp.transition_cost() else { return 0.0 };
        // A step that a wall absorbs still pays for its move, so this takes the weights from before that.
        let weights = next.tensor.map_or(&next.weights, |tensor| &tensor.weights);
        next.states.iter().zip(weights).map(|(y, weight)| weight * cost(x, u, y)).sum()
    }

    /// Lays the noise's rule around the centre, and returns the cost of what the walls absorb.
    fn add_noise(
        &self,
        x: &M::State,
        u: &M::Action,
        law: Additive<'_>,
        coordinates: Coordinates<M::State>,
        next: &mut Successors<'a, M::State>,
    ) -> Result<f64> {
        let dimension = law.centre.len();
        let root = law.covariance().map(|covariance| {
            let invalid = |_| {
                Error::invalid_model("covariance", &covariance, x, u, "symmetric and positive semidefinite")
            };
            square_root(covariance, dimension).map_err(invalid)
        });
        let root = root.transpose()?;
        next.tensor = match (&root, law.noise) {
            (None, Some(NoiseForm::Independent(laws))) => self.quadrature.shocks(laws),
            _ => self.quadrature.normals(root.as_ref().map_or(0, Vec::len) / dimension),
        };
        let Some(tensor) = next.tensor else { return Ok(0.0) };
        let (shocks, walls, mut cost) = (tensor.rules.len(), self.walls(), 0.0);
        let source = if walls.is_empty() { Vec::new() } else { coordinates.of(x) };
        for (index, &(mut weight)) in tensor.weights.iter().enumerate() {
            next.point.clear();
            next.point.extend_from_slice(law.centre);
            for (shock, &draw) in tensor.points[index * shocks..][..shocks].iter().enumerate() {
                match &root {
                    Some(root) => next
                        .point
                        .iter_mut()
                        .zip(&root[shock * dimension..])
                        .for_each(|(y, entry)| *y += entry * draw),
                    None => next.point[shock] += draw,
                }
            }
            let wall_cost = |point: &[f64], axis, side| self.wall_cost(point, axis, side);
            if let Some(absorbed) =
                law.meet_walls(walls.iter().copied(), &source, &mut next.point, &mut weight, &wall_cost)
            {
                (cost, next.may_end) = (cost + absorbed, true);
            }
            next.states.push((coordinates.read)(&next.point));
            next.weights.push(weight);
        }
        Ok(cost)
    }

    /// Draws the successors, and returns their mean cost.
    fn sample(
        &self,
        x: &M::State,
        u: &M::Action,
        item: u64,
        next: &mut Successors<'a, M::State>,
    ) -> Result<f64> {
        let Quadrature { samples, seed, .. } = *self.quadrature;
        let (weight, discount) = (1.0 / samples as f64, self.mdp.objective().discount());
        // A diffusion's drift per step is far below the sampling error of its noise, unless draws come in
        // mirrored pairs.
        let is_paired = self.mdp.time_step().is_some();
        let (mut rng, mut mirror, mut cost) = (Stream::for_item(seed, item), None, 0.0);
        for _ in 0..samples {
            let outcome = match mirror.take() {
                Some(mut twin) => self.mdp.advance(x, u, &mut twin)?,
                None => {
                    mirror = is_paired.then(|| rng.mirrored());
                    self.mdp.advance(x, u, &mut rng)?
                }
            };
            cost += outcome.cost + discount * outcome.exit_cost.unwrap_or(0.0);
            cost += self.mdp.transition_cost().map_or(0.0, |cost| cost(x, u, &outcome.next));
            next.may_end |= outcome.exit_cost.is_some();
            next.weights.push(if outcome.exit_cost.is_some() { 0.0 } else { weight });
            next.states.push(outcome.next);
        }
        Ok(cost * weight)
    }

    /// Tests each true next state, takes the weight from those that are terminal, and returns their cost.
    fn end_at_terminal_states(
        &self,
        x: &M::State,
        u: &M::Action,
        next: &mut Successors<'a, M::State>,
    ) -> Result<f64> {
        if self.mdp.exit_cost().is_none() {
            return Ok(0.0);
        }
        let exits: Vec<Option<f64>> = next.states.iter().map(|y| self.exit_cost(y)).collect::<Result<_>>()?;
        if exits.iter().all(Option::is_none) {
            return Ok(0.0);
        }
        next.may_end = true;
        if let Some(tensor) = next.tensor {
            self.sharpen_border(x, u, tensor, &exits, next);
        }
        let ended = exits
            .iter()
            .zip(&mut next.weights)
            .filter_map(|(exit, weight)| exit.map(|cost| cost * std::mem::take(weight)));
        Ok(self.mdp.objective().discount() * ended.sum::<f64>())
    }

    /// A rule puts the border of the terminal set halfway between two of its points, a first-order error.
    /// This finds the border by bisection, and moves weight across to match.
    fn sharpen_border(
        &self,
        x: &M::State,
        u: &M::Action,
        tensor: &Tensor,
        exits: &[Option<f64>],
        next: &mut Successors<'a, M::State>,
    ) {
        let (Some(law), Some(exit_cost), count) = (&self.law, self.mdp.exit_cost(), tensor.rules.len())
        else {
            return;
        };
        let (mut probe, mut unused) = (Vec::new(), Vec::new());
        let crossings = |shock: usize| {
            let (stride, size) = (tensor.stride(shock), tensor.rules[shock].points.len());
            let pairs = (0..exits.len() - stride).map(move |near| (near, near + stride));
            pairs.filter(move |&(near, far)| {
                exits[near].is_some() != exits[far].is_some() && near / stride % size + 1 < size
            })
        };
        // One shock is enough to measure each line across the border: the one that crosses it most.
        let weight = |&shock: &usize| crossings(shock).map(|(near, _)| tensor.weights[near]).sum::<f64>();
        let continuous = (0..count).filter(|&shock| tensor.is_continuous[shock]);
        if let Some(shock) = continuous.max_by(|a, b| weight(a).total_cmp(&weight(b))) {
            for (near, far) in crossings(shock) {
                let ends = [near, far].map(|index| match &law.form {
                    Form::Additive { coordinates, .. } => coordinates.of(&next.states[index]),
                    _ => tensor.points[index * count..][..count].to_vec(),
                });
                let share = border(|share| {
                    let point: Vec<f64> =
                        ends[0].iter().zip(&ends[1]).map(|(a, b)| a + share * (b - a)).collect();
                    probe.clear();
                    match &law.form {
                        Form::Additive { coordinates, .. } => probe.push((coordinates.read)(&point)),
                        Form::Shocks { response, .. } => response(x, u, &point, &mut probe, &mut unused),
                        Form::Outcomes(_) => {}
                    }
                    probe.iter().any(|y| exit_cost(y).is_some()) == exits[near].is_some()
                });
                let moved = (share - 0.5) * next.weights[near].midpoint(next.weights[far]);
                let moved = moved.clamp(-next.weights[near], next.weights[far]);
                next.weights[near] += moved;
                next.weights[far] -= moved;
            }
        }
    }
}

/// The share of the way from 0, where `is_near` holds, to 1, at which it stops holding; to within 1/512.
pub(super) fn border(mut is_near: impl FnMut(f64) -> bool) -> f64 {
    (2..10).fold(0.5, |share, level| share + if is_near(share) { 1.0 } else { -1.0 } * 0.5_f64.powi(level))
}

#[inline]
pub(super) fn all_finite(values: &[f64]) -> bool {
    // Adding one to an exponent of all ones carries into the sign bit. Integer steps vectorise on any processor.
    const EXPONENT: u64 = 0x7FF << 52;
    values.iter().fold(0, |bits, value| bits | ((value.to_bits() & EXPONENT) + (1 << 52))) >> 63 == 0
}
