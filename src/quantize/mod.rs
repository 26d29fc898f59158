//! Quantizers: maps from states to finitely many bins.

mod axis;
mod grid;
mod overflow;
mod quantizer;
mod uniform;
mod weighting;

pub use axis::Axis;
pub use grid::{Grid, GridQuantizer};
pub use overflow::OverflowQuantizer;
pub use quantizer::Quantizer;
pub use uniform::UniformQuantizer;
pub use weighting::Weighting;
