//! Finite MDPs, their storage and their solvers.

mod budget;
mod distribution;
mod horizon;
mod interval;
mod iteration;
mod linear;
mod model;
pub(crate) mod operator;
mod pace;
#[cfg(feature = "serde")]
mod record;
mod restricted;
mod solution;
mod solver;
mod sparse;
pub(crate) mod structured;
mod unequal_gains;

pub use model::FiniteMdp;
pub use solution::Solution;
pub use solver::{Method, Solver};
pub use sparse::FiniteMdpBuilder;
