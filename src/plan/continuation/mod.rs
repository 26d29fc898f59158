//! The continuation W = E v: prepared once from the values v, and then read for each pair.
//!
//! A pair reads it in one of two ways. If its law is the usual additive noise, it has a *stencil* of three points an
//! axis on a table of the smoothed values. Otherwise, as near a wall or a terminal set, it has a *row* of its own.

mod factor_cache;
mod pairs;
mod row_writer;
mod rows;
mod smooth;
mod smoothed;
mod stencil;
mod table;
mod table_axis;

pub(super) use pairs::{Continuation, Pairs, Prepared, Readings};
pub(super) use row_writer::{RowWriter, Transition};
pub(super) use smooth::{Smooth, SmoothValues};
pub(super) use stencil::Link;
pub(super) use table::{CommonNoise, Table};
