//! The result of planning.

use std::fmt;
use std::ops::Range;

use rayon::prelude::*;

use super::accuracy::{Outlook, estimate};
use super::assembly::Settings;
use super::look_ahead::{Solved, Wanted, offer_at};
use super::node_model::nodes_of;
use super::successors::Successors;
use super::view::View;
use crate::error::in_range;
use crate::model::cost_if_ended;
use crate::vector::least;
use crate::{Error, FiniteMdp, Mdp, Policy, QTable, Quantizer, Result, Situation, Solution, memory};

/// A solved model, which gives a value and an action at any real state. [`Planner`](super::Planner) makes it.
///
/// A plan answers by looking one step ahead on the true model, so its value is accurate between the grid's
/// nodes and its action is feasible at the state itself. That costs one evaluation of the model per action;
/// [`table`](Self::table) answers in constant time.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// // A store of at most 1, from which 0.3 may be sold whenever it is there.
/// let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x - u, 0.0)?;
/// let mdp = Problem::new(kernel, |_: f64, u: f64| -u, [0.0, 0.3], Objective::Discounted(0.9))?
///     .feasible(|x: f64, u: f64| u <= x);
/// let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(0.0, 1.0, 2)?)?;
/// assert_eq!((plan.action(&0.29)?, plan.action(&0.31)?), (0.0, 0.3));
/// assert!(plan.value(&1.5).is_err(), "outside the box");
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
pub struct Plan<M: Mdp, Q> {
    model: M,
    quantizer: Q,
    solved: Solved<M::State>,
    settings: Settings,
    was_stopped: bool,
}

impl<M: Mdp, Q: Quantizer<State = M::State>> Plan<M, Q> {
    pub(super) fn new(
        model: M,
        quantizer: Q,
        solved: Solved<M::State>,
        settings: Settings,
        was_stopped: bool,
    ) -> Self {
        let was_stopped = was_stopped || solved.solution.was_stopped();
        Self { model, quantizer, solved, settings: settings.precise().unobserved(), was_stopped }
    }

    /// The optimal cost from `x` under the model's objective. This is an approximation, whose error
    /// [`error_estimate`](Self::error_estimate) estimates and a [`Certificate`](crate::Certificate) bounds.
    ///
    /// # Errors
    /// [`Error::OutsideBox`] if `x` lies outside the grid's box and there is no overflow bin; or if `x` is
    /// invalid or has no feasible action, or the model is not finite there.
    pub fn value(&self, x: &M::State) -> Result<f64> {
        self.value_at(0, x)
    }

    /// The same when `stage` decisions of a finite horizon have been made. Other objectives ignore the stage.
    ///
    /// # Errors
    /// As for [`value`](Self::value), or if the stage is past the last decision.
    pub fn value_at(&self, stage: usize, x: &M::State) -> Result<f64> {
        let (view, gain) = (self.view(), self.solved.solution.gain());
        self.quantizer.bin(x)?;
        if let Some(exit_cost) = cost_if_ended(view.mdp, x)? {
            return Ok(gain.map_or(exit_cost, |_| 0.0));
        }
        if !self.quantizer.covers(x) && self.quantizer.overflow_bin().is_none() {
            return Err(Error::OutsideBox { state: format!("{x:?}") });
        }
        gain.map_or_else(|| Ok(self.best(&view, &view.within_walls(x), stage)?.1), Ok)
    }

    /// The look-ahead value at any state, in the box or not. For average cost this is the relative value
    /// (the bias), of which only differences mean anything.
    ///
    /// # Errors
    /// If `x` is invalid or has no feasible action, or the model is not finite there.
    pub fn relative_value(&self, x: &M::State) -> Result<f64> {
        self.quantizer.bin(x)?;
        let view = self.view();
        match cost_if_ended(view.mdp, x)? {
            Some(exit_cost) => Ok(exit_cost),
            None => {
                Ok(self.best(&view, &view.within_walls(x), 0)?.1 - self.solved.solution.gain().unwrap_or(0.0))
            }
        }
    }

    /// The best feasible action at `x`. Far outside the box, where the values say nothing, it is the best one at
    /// the nearest point of the box that is feasible at `x`.
    ///
    /// # Errors
    /// If `x` is invalid or has no feasible action, or the model is not finite there.
    pub fn action(&self, x: &M::State) -> Result<M::Action> {
        self.action_at(0, x)
    }

    /// The same when `stage` decisions of a finite horizon have been made. Other objectives ignore the stage.
    ///
    /// # Errors
    /// As for [`action`](Self::action), or if the stage is past the last decision.
    pub fn action_at(&self, stage: usize, x: &M::State) -> Result<M::Action> {
        Ok(self.model.actions()[self.choose(&self.view(), x, stage)?].clone())
    }

    /// The action values of each bin, as an owned policy that answers in constant time. They are the
    /// look-ahead's at the representatives; for the papers' model they are exactly its Q-function.
    ///
    /// # Errors
    /// If the table would pass the memory limit, or the model is not finite at a representative.
    pub fn table(&self) -> Result<QTable<Q, M::Action>>
    where
        Q: Clone,
    {
        let (objective, actions) = (self.model.objective(), self.model.actions());
        let (stages, bins) = (objective.stages().unwrap_or(1), self.quantizer.bin_count());
        memory::check("the table", &[stages, bins, actions.len(), 16], self.settings.memory_limit)?;
        let mut values = Vec::with_capacity(stages * bins * actions.len());
        if let Some(model) = self.solved.model.nodes() {
            let (view, sites) = (self.view(), &model.sites);
            let of_bin = |bin| {
                let x = view.within_walls(&self.quantizer.representative(bin));
                let nearest = || sites.nodes.nearest(&sites.coordinates.of(&x));
                // The rest of a bin may be live when its representative is not.
                let is_live = crate::model::is_live(view.mdp, &x);
                let x = if is_live { x } else { sites.state(nearest(), &mut Vec::new()) };
                self.solved.action_values(&view, &self.quantizer, &x, 0..stages, Wanted::All)
            };
            let by_bin: Vec<Result<Vec<f64>>> =
                (0..bins).into_par_iter().with_min_len(16).map(of_bin).collect();
            let by_bin: Vec<Vec<f64>> = by_bin.into_iter().collect::<Result<_>>()?;
            for stage in 0..stages {
                by_bin.iter().for_each(|layers| {
                    values.extend_from_slice(&layers[stage * actions.len()..][..actions.len()])
                });
            }
        } else {
            for stage in 0..stages {
                values.extend(
                    self.finite_model()
                        .action_values(self.solved.values_after(stage), objective.discount())?,
                );
            }
        }
        QTable::new(self.quantizer.clone(), actions.to_vec(), objective, values, self.solved.solution.gain())
    }

    /// An estimate, in cost units, of the gap between [`value`](Self::value) at `x` and the optimal cost of the
    /// continuous problem with the same actions. It covers both the cells and the space outside the box.
    ///
    /// The model is solved again on a grid that reaches as far as the process goes. The estimate is the change
    /// that this makes, plus that solution's Bellman residual on a finer grid, weighted by where the process
    /// spends its time. It needs no constants and costs up to some twenty solves. It is not a bound; for one, see
    /// [`Certificate`](crate::Certificate).
    ///
    /// ```
    /// use quantized_mdp::prelude::*;
    ///
    /// // The average cost is exactly 4/3, but the box cuts off the tails.
    /// let kernel = AdditiveNoise::gaussian(|x: f64, _: ()| 0.5 * x, 1.0)?;
    /// let mdp = Problem::new(kernel, |x: f64, _: ()| x * x, [()], Objective::Average)?;
    /// let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-2.0, 2.0, 50)?)?;
    /// let error = (plan.value(&0.0)? - 4.0 / 3.0).abs();
    /// assert!((plan.error_estimate(&0.0)? / error - 1.0).abs() < 0.1);
    /// assert!((plan.mass_outside(&0.0)? - 0.083).abs() < 0.002);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the quantizer is no grid; [`Error::TargetMissed`] if the process never stops
    /// spreading; or as for [`value`](Self::value) and [`Planner::solve`](super::Planner::solve).
    pub fn error_estimate(&self, x: &M::State) -> Result<f64> {
        let value = self.value(x)?;
        let Some(x) = self.live(x)? else { return Ok(0.0) };
        self.widened(&x, |outlook| {
            Ok((outlook.value - value).abs() + estimate(&self.model, outlook, &x, &self.settings)?.total)
        })
    }

    /// An estimate of the share of its time that the true process spends outside the box under this plan, from
    /// `start`. Time is discounted as the costs are. If the share is not small, widen the box.
    ///
    /// # Errors
    /// As for [`error_estimate`](Self::error_estimate), which also has an example.
    pub fn mass_outside(&self, start: &M::State) -> Result<f64> {
        self.value(start)?;
        let (Some(start), view) = (self.live(start)?, self.view()) else { return Ok(0.0) };
        let axes = self.quantizer.grid().map_or(&[][..], |grid| grid.axes());
        self.widened(&start, |outlook| {
            outlook.share_outside(&self.model, axes, &start, &self.settings, &|x, stage| {
                self.choose(&view, x, stage)
            })
        })
    }

    /// The model.
    pub fn model(&self) -> &M {
        &self.model
    }

    /// The quantizer.
    pub fn quantizer(&self) -> &Q {
        &self.quantizer
    }

    /// The finite model, which can be inspected row by row. [`state`](Self::state) says what its states are.
    pub fn finite_model(&self) -> &FiniteMdp {
        &self.solved.model.finite
    }

    /// The solution of the finite model. Its error bound is about that model, and leaves out quantization.
    pub fn solution(&self) -> &Solution {
        &self.solved.solution
    }

    /// The real state behind a state of the finite model. By default those are the vertices of the grid's
    /// cells, with the last axis varying fastest; in the papers' model they are the bins' representatives.
    ///
    /// # Panics
    /// If the finite model has no such state.
    pub fn state(&self, index: usize) -> M::State {
        let count = self.finite_model().state_count();
        assert!(index < count, "state {index} does not exist: there are {count}");
        match self.solved.model.nodes() {
            Some(model) => model.sites.state(index, &mut Vec::new()),
            None => self.quantizer.representative(index),
        }
    }

    /// Whether the observer stopped the work early. The solution's error bound and the error estimate then say
    /// what accuracy was reached.
    pub fn was_stopped(&self) -> bool {
        self.was_stopped
    }

    fn view(&self) -> View<'_, M> {
        View::new(&self.model, &self.solved.model.quadrature)
    }

    /// `x` within the walls, unless the process has ended there.
    fn live(&self, x: &M::State) -> Result<Option<M::State>> {
        let view = self.view();
        Ok(cost_if_ended(view.mdp, x)?.is_none().then(|| view.within_walls(x)))
    }

    fn layer(&self, stage: usize) -> Result<Range<usize>> {
        let stage =
            self.model.objective().stages().map_or(Ok(0), |stages| in_range("stage", stage, stages))?;
        Ok(stage..stage + 1)
    }

    fn best(&self, view: &View<'_, M>, x: &M::State, stage: usize) -> Result<(usize, f64)> {
        least(self.solved.action_values(view, &self.quantizer, x, self.layer(stage)?, Wanted::Best)?)
            .ok_or_else(|| Error::no_feasible_action(x))
    }

    fn choose(&self, view: &View<'_, M>, x: &M::State, stage: usize) -> Result<usize> {
        self.quantizer.bin(x)?;
        let x = &view.within_walls(x);
        let action = self.best(view, x, stage)?.0;
        let Some(grid) = self.quantizer.grid().filter(|_| !self.quantizer.covers(x)) else {
            return Ok(action);
        };
        let offer = offer_at(view, x)?;
        if !offer.moves[action] {
            return Ok(action);
        }
        let mut next = Successors::default();
        view.integrate(x, action, &offer, &mut next)?;
        let stays_out = next.states.iter().zip(&next.weights).filter(|(y, _)| !self.quantizer.covers(y));
        let clamp = |(axis, y): (&crate::Axis, f64)| {
            if axis.is_periodic() { y } else { y.clamp(axis.low(), axis.high()) }
        };
        let mut point: Vec<f64> = grid.axes().iter().zip(grid.coordinates.of(x)).map(clamp).collect();
        // Beyond a face the values are flat, so a look-ahead that stays out there sees no reason to return.
        if stays_out.map(|(_, weight)| weight).sum::<f64>() <= 0.5 {
            return Ok(action);
        }
        let nearest = match self.solved.model.nodes() {
            Some(model) => model.sites.state(model.sites.nodes.nearest(&point), &mut point),
            None => self.quantizer.representative(self.quantizer.bin(&(grid.coordinates.read)(&point))?),
        };
        let values =
            self.solved.action_values(view, &self.quantizer, &nearest, self.layer(stage)?, Wanted::All)?;
        let feasible = values
            .into_iter()
            .zip(&offer.costs)
            .map(|(value, cost)| if cost.is_finite() { value } else { *cost });
        Ok(least(feasible).map_or(action, |best| best.0))
    }

    /// Calls `read` with the moment-matched solution on this grid, widened as far as the process goes from `x`.
    fn widened<T>(&self, x: &M::State, read: impl FnOnce(&Outlook<'_, M::State>) -> Result<T>) -> Result<T> {
        let grid = self.quantizer.grid().ok_or(Error::Unsupported {
            method: "looking beyond the box",
            case: "a quantizer that is no grid",
            remedy: "plan on a grid, or compare the plan's value with `MonteCarlo`",
        })?;
        let own;
        let solved = if self.solved.model.nodes().is_some() {
            &self.solved
        } else {
            let (nodes, chart) =
                (nodes_of(&self.model, &grid, &self.settings)?, (grid.coordinates, grid.is_cartesian));
            own = super::look_ahead::Discretised::on_nodes(&self.model, nodes, chart, &self.settings)?
                .solve(&self.model, None, &self.settings)?;
            &own
        };
        let wider = super::accuracy::widen(&self.model, solved, x, &self.settings)?;
        read(&Outlook::new(&self.model, wider.as_ref().unwrap_or(solved), x, &self.settings)?)
    }
}

impl<M: Mdp, Q: Quantizer<State = M::State>> Policy<M::State> for Plan<M, Q> {
    type Action = M::Action;

    fn action(&self, x: &M::State) -> Result<M::Action> {
        self.action_at(0, x)
    }

    fn decide(&self, x: &M::State, situation: &mut Situation<'_, M::Action>) -> Result<M::Action> {
        self.action_at(situation.stage, x)
    }
}

impl<M: Mdp, Q> fmt::Debug for Plan<M, Q> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Plan");
        fields
            .field("finite_model", &self.solved.model.finite)
            .field("error_bound", &self.solved.solution.error_bound());
        fields.finish_non_exhaustive()
    }
}
