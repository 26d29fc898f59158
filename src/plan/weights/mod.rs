//! One law, turned into weights on nodes. Everything here works on coordinates, and knows no model.

mod cells;
mod correlated;
mod lattice;
mod levels;
mod moment_matching;
mod spread;
mod tiers;

pub(super) use cells::CellRule;
pub(super) use correlated::CorrelatedRule;
pub(super) use lattice::{
    Jump, LEAST_EIGENVALUE, STENCIL_VARIANCE, cascade, decompose, raise_eigenvalues, three_point,
};
pub(super) use levels::Levels;
pub(super) use moment_matching::{MomentMatcher, Order, three_nodes};
pub(super) use spread::Correction;
