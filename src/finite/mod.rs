//! Finite MDPs, their storage and their solvers.

pub(crate) mod operator;
pub(crate) mod structured;
