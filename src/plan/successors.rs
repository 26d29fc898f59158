//! Where a state and an action truly lead, as weighted points, and what the move is expected to cost.

use super::quadrature::{Quadrature, Tensor};
use super::view::{Additive, Offer, View};
use crate::model::law::Form;
use crate::model::outcomes::checked_sum;
use crate::model::{NoiseForm, cost_if_terminal, square_root};
use crate::point::Coordinates;
use crate::vector::{dot, vectorised};
use crate::{Error, ExitCost, Mdp, Result, Stream};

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
    points: Vec<f64>,
}

impl<X> Default for Successors<'_, X> {
    fn default() -> Self {
        let (states, weights, costs, points) = Default::default();
        Self { states, weights, tensor: None, are_atoms: false, may_end: false, costs, points }
    }
}

impl<'a, M: Mdp> View<'a, M> {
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
        let points = &mut next.points;
        points.resize(tensor.weights.len() * dimension, 0.0);
        for (axis, &centre) in law.centre.iter().enumerate() {
            points[axis..].iter_mut().step_by(dimension).for_each(|y| *y = centre);
            for shock in 0..shocks {
                let loading =
                    root.as_ref().map_or(f64::from(shock == axis), |root| root[shock * dimension + axis]);
                let pairs = points.chunks_exact_mut(dimension).zip(tensor.points.chunks_exact(shocks));
                pairs
                    .filter(|_| loading != 0.0)
                    .for_each(|(point, draws)| point[axis] += loading * draws[shock]);
            }
        }
        next.weights.extend_from_slice(&tensor.weights);
        if !walls.is_empty() {
            let (source, wall_cost) =
                (coordinates.of(x), |point: &[f64], axis, side| self.wall_cost(point, axis, side));
            for (point, weight) in points.chunks_exact_mut(dimension).zip(&mut next.weights) {
                if let Some(absorbed) =
                    law.meet_walls(walls.iter().copied(), &source, point, weight, &wall_cost)
                {
                    (cost, next.may_end) = (cost + absorbed, true);
                }
            }
        }
        next.states.extend(points.chunks_exact(dimension).map(coordinates.read));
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
        let ends = |exit_cost: &ExitCost<'_, M::State>| next.states.iter().any(|y| exit_cost(y).is_some());
        if !self.mdp.exit_cost().is_some_and(ends) {
            return Ok(0.0);
        }
        let exits: Vec<Option<f64>> =
            next.states.iter().map(|y| cost_if_terminal(self.mdp, y)).collect::<Result<_>>()?;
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
                        Form::Outcomes(_) | Form::Sampled => {}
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
