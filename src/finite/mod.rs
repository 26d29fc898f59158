//! Finite MDPs, their storage and their solvers.

mod budget;
mod builder;
mod distribution;
mod horizon;
mod interval;
mod iteration;
mod linear;
mod model;
pub(crate) mod operator;
mod restricted;
mod rows;
mod solution;
mod solver;
mod sparse;
pub(crate) mod structured;
mod unequal_gains;

pub use builder::FiniteMdpBuilder;
pub use model::FiniteMdp;
pub use solution::Solution;
pub use solver::{Method, Solver};
