//! The one entry to planning.

use std::ops::ControlFlow;

use super::Plan;
use super::accuracy::refine;
use super::assembly::Settings;
use super::look_ahead::Discretised;
use super::node_model::nodes_of;
use crate::error::{at_least_one, nonempty, require};
use crate::progress::Observer;
use crate::{Error, GridQuantizer, Mdp, Point, Progress, Quantizer, Result, Solver, Weighting, memory};

/// Turns a model into a [`Plan`]: builds a finite model on a quantizer, and solves it.
///
/// On a grid the finite model is *moment-matched*: its states are the cell edges, and each row has the true
/// mean and, wherever the grid allows, the true variance. That is far more accurate than the papers' model,
/// which [`weighting`](Self::weighting) selects. A quantizer that is no grid gets the papers' model at its
/// representatives. The [method](crate::guide::method) page has the details.
///
/// # Example: a linear system with a quadratic cost
/// ```
/// use quantized_mdp::prelude::*;
///
/// let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.9 * x + u, 1.0)?;
/// let cost = |x: f64, u: f64| x * x + 0.5 * u * u;
/// let mdp = Problem::new(kernel, cost, linspace(-5.0, 5.0, 101), Objective::Discounted(0.95))?;
/// let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-6.0, 6.0, 100)?)?;
///
/// // The Riccati equation gives 25.75.
/// assert!((plan.value(&1.0)? - 25.75).abs() < 0.05);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Planner<M: Mdp> {
    model: M,
    weighting: Option<Weighting<M::State>>,
    solver: Solver,
    samples: usize,
    seed: u64,
    memory_limit: Option<u64>,
    observer: Option<Observer>,
}

impl<M: Mdp> Planner<M> {
    /// A planner for `model`, which the plan will keep. Pass a reference to keep it yourself.
    pub fn new(model: M) -> Self {
        Self {
            model,
            weighting: None,
            solver: Solver::new(),
            samples: 1024,
            seed: 0,
            memory_limit: None,
            observer: None,
        }
    }

    /// Builds exactly the papers' finite model: one state per bin, with the cost C* and the kernel P* averaged
    /// over this weighting. The a-priori bounds are about this model, and learning converges to it.
    #[must_use]
    pub fn weighting(mut self, weighting: Weighting<M::State>) -> Self {
        self.weighting = Some(weighting);
        self
    }

    /// Solves the finite model with these settings.
    #[must_use]
    pub fn solver(mut self, solver: Solver) -> Self {
        self.solver = solver;
        self
    }

    /// The draws for each row of a kernel that can only sample; 1024 by default. The actions of one state share
    /// their random numbers, and different states have independent ones.
    #[must_use]
    pub fn samples(mut self, samples: usize) -> Self {
        self.samples = samples;
        self
    }

    /// The seed of those draws; 0 by default.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// The most memory, in bytes, that the finite model and its solver may each take; 8 GiB by default.
    #[must_use]
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Reports building, solving and refining to `hook`, which may be called from any thread. If it breaks,
    /// the plan so far is returned and says that it [was stopped](Plan::was_stopped).
    #[must_use]
    pub fn observer(mut self, hook: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        self.observer = Some(Observer::new(hook));
        self
    }

    /// Builds the finite model on `quantizer`, and solves it.
    ///
    /// # Errors
    /// - [`Error::InvalidModel`] if a cost or a next state is not finite.
    /// - [`Error::NoFeasibleAction`] if the process can reach a state in the box that has none.
    /// - [`Error::TooLarge`] if the finite model would pass the memory limit.
    /// - [`Error::Stopped`] if the observer breaks before there is a finite model.
    /// - Whatever [`Solver::solve`] returns.
    pub fn solve<Q: Quantizer<State = M::State> + Clone>(self, quantizer: &Q) -> Result<Plan<M, Q>> {
        let settings = self.settings()?;
        let discretised = match (&self.weighting, quantizer.grid()) {
            (None, Some(grid)) => {
                let nodes = nodes_of(&self.model, &grid, &settings)?;
                Discretised::on_nodes(&self.model, nodes, (grid.coordinates, grid.is_cartesian), &settings)?
            }
            (weighting, _) => Discretised::on_bins(
                &self.model,
                quantizer,
                weighting.as_ref().unwrap_or(&Weighting::Point),
                &settings,
            )?,
        };
        let solved = discretised.solve(&self.model, None, &settings)?;
        Ok(Plan::new(self.model, quantizer.clone(), solved, settings, false))
    }

    /// Chooses the grid too: finds where the controlled process lives from `start`, then widens the box and
    /// refines each axis until the [estimated](Plan::error_estimate) error at `start` is under `tolerance`
    /// times the value there.
    ///
    /// A value near zero has no useful relative error, so the value is taken to be at least 1% of what it would
    /// be if every cost were replaced by its magnitude. The box only grows along true steps of the process, and
    /// stops where the model is not defined. Each finite model is solved as exactly as rounding allows, whatever
    /// [`solver`](Self::solver) says.
    ///
    /// ```
    /// use quantized_mdp::prelude::*;
    ///
    /// // An uncontrolled process around 5000, whose variance settles at 4/3.
    /// let kernel = AdditiveNoise::gaussian(|x: f64, _: ()| 2500.0 + 0.5 * x, 1.0)?;
    /// let mdp = Problem::new(kernel, |x: f64, _: ()| (x - 5000.0).powi(2), [()], Objective::Average)?;
    /// let plan = Planner::new(&mdp).solve_to_tolerance(&5000.0, 1e-3)?;
    /// assert!((plan.value(&5000.0)? * 0.75 - 1.0).abs() < 1e-3);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::TargetMissed`], with the relative error that was reached, if memory, an unstable process or
    /// slow convergence stops it. [`Error::Unsupported`] under a [`weighting`](Self::weighting). Otherwise as
    /// for [`solve`](Self::solve).
    pub fn solve_to_tolerance(
        self,
        start: &M::State,
        tolerance: f64,
    ) -> Result<Plan<M, GridQuantizer<M::State>>>
    where
        M::State: Point,
    {
        require(tolerance > 0.0 && tolerance < 1.0, "the tolerance", tolerance, "between 0 and 1")?;
        if self.weighting.is_some() {
            return Err(Error::Unsupported {
                method: "solving to a tolerance",
                case: "the papers' weightings",
                remedy: "leave the weighting out, or give a quantizer to `solve`",
            });
        }
        let refined = refine(&self.model, start, tolerance, self.settings()?)?;
        Ok(Plan::new(self.model, refined.quantizer, refined.solved, refined.settings, refined.was_stopped))
    }

    fn settings(&self) -> Result<Settings> {
        self.model.objective().other_than_total("the planner")?;
        nonempty("actions", self.model.actions())?;
        let memory_limit = self.memory_limit.unwrap_or(memory::DEFAULT_LIMIT);
        let samples = at_least_one("the number of samples", self.samples)?;
        memory::check("the samples of one row", &[samples, 64 + size_of::<M::State>()], memory_limit)?;
        let mut solver = self.solver.clone();
        if let Some(limit) = self.memory_limit {
            solver = solver.memory_limit(limit);
        }
        if let Some(observer) = &self.observer {
            solver = solver.with_observer(observer.clone());
        }
        Ok(Settings {
            solver,
            samples,
            seed: self.seed,
            memory_limit,
            observer: self.observer.clone().unwrap_or_default(),
        })
    }
}
