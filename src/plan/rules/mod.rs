//! The rules that turn a law on the continuous space into weights on a grid.
//!
//! Everything here works on coordinates and knows no state type, so it is compiled once. `docs/method.md`
//! explains each rule and the failure that it mends.

pub(super) mod cells;
pub(super) mod correlated;
pub(super) mod independent;
pub(super) mod interpolate;
pub(super) mod jumps;
pub(super) mod lattice;
pub(super) mod nodes;
pub(super) mod spread;
pub(super) mod table;
