//! Planning: from a model and a quantizer to a finite model, and from its solution to a policy.

mod accuracy;
mod assembly;
mod bin_model;
mod look_ahead;
mod node_model;
mod node_rows;
mod planner;
mod quadrature;
mod rules;
mod sites;
mod solved;
mod successors;
mod view;

pub use planner::Planner;
pub use solved::Plan;
