//! How a planner builds and solves.

use super::model::Sampling;
use crate::error::Result;
use crate::finite::Solver;
use crate::memory;
use crate::progress::Observer;

/// The bytes that each pair and each state surely take: a cost and a link, and the solver's vectors.
const PAIR_BYTES: f64 = 16.0;
const STATE_BYTES: f64 = 128.0;

/// The sweeps that each of the planner's further solves may take. Those that need more are defeated by rounding.
pub(super) const FURTHER_SWEEPS: usize = 100_000;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub solver: Solver,
    pub sampling: Sampling,
    /// How many times the usual number of points the laws are integrated with.
    pub fineness: usize,
    /// The relative error that the grid is chosen for, if the planner chooses it.
    pub tolerance: Option<f64>,
    pub memory_limit: u64,
    pub observer: Observer,
}

impl Settings {
    /// For the planner's own further solves, which must be accurate at each state whatever the user's solver asks.
    pub fn precise(&self) -> Self {
        let solver = Solver::new().best_effort().max_sweeps(FURTHER_SWEEPS).memory_limit(self.memory_limit);
        Self { solver: solver.with_observer(self.observer.clone()), ..self.clone() }
    }

    pub fn with_tolerance(&self, tolerance: f64) -> Self {
        Self { solver: self.precise().solver.tolerance(tolerance), ..self.clone() }
    }

    pub fn unobserved(self) -> Self {
        Self { solver: self.solver.with_observer(Observer::default()), observer: Observer::default(), ..self }
    }

    /// Refuses a model that cannot fit however short its rows are, and returns the bytes that it surely needs.
    pub fn check_size(&self, states: f64, actions: usize) -> Result<f64> {
        let bytes = states * (PAIR_BYTES * actions as f64 + STATE_BYTES);
        memory::check_bytes("the finite model", bytes, self.memory_limit).map(|()| bytes)
    }
}
