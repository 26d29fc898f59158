//! Controlled diffusions, and the MDPs that sample them.

mod continuous_time;
mod domain;
mod euler;
mod kernel;
mod paths;
mod sde;
mod stability;
mod truncation;

pub use continuous_time::ContinuousObjective;
pub use euler::EulerMaruyama;
pub use sde::{Diffusion, PerAxis, Sde, Volatility};
