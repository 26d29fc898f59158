//! Quantizers: maps from states to finitely many bins.

mod axis;
mod design;
mod grid;
mod loss;
mod marginal;
mod median;
mod metric;
mod nearest;
mod overflow;
mod product;
mod quantizer;
mod uniform;
mod weighting;

pub use axis::Axis;
pub use grid::Grid;
pub use loss::distortion;
pub use median::{MedianQuantizer, MedianRepresentatives};
pub use metric::{Manhattan, Metric, Wasserstein};
pub use nearest::NearestQuantizer;
pub use overflow::OverflowQuantizer;
pub use product::GridQuantizer;
pub use quantizer::Quantizer;
pub use uniform::UniformQuantizer;
pub use weighting::Weighting;
