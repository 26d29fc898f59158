//! Finite MDPs, their storage and their solvers.

mod budget;
mod distribution;
mod horizon;
mod iteration;
mod linear;
mod model;
pub(crate) mod operator;
#[cfg(feature = "serde")]
mod record;
mod restricted;
mod schedule;
mod settings;
mod solution;
mod solver;
mod span;
mod sparse;
pub(crate) mod structured;
mod unequal_gains;

pub use model::FiniteMdp;
pub use settings::Method;
pub use solution::Solution;
pub use solver::Solver;
pub use sparse::FiniteMdpBuilder;
