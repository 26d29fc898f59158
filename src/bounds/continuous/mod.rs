//! A-priori bounds for sampled diffusions, after Bayraktar and Kara.

mod diffusion_bounds;
mod learning;
mod overflow;
mod wasserstein;

pub use diffusion_bounds::{DiffusionBounds, DiffusionConstants};
pub use learning::SampleComplexity;
pub use overflow::{GeneratorDrift, OverflowRegion};
pub use wasserstein::{Lipschitz, Resolution, wasserstein_bound};
