//! Policies, and their simulation on the true model.

mod rule;
mod table;

pub use rule::{Policy, Situation};
pub use table::QTable;
