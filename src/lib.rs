//! Stochastic control with continuous states.

#![allow(dead_code, unused_imports, unused_macros)]

mod error;
mod memory;
mod normal;
mod objective;
mod point;
mod progress;
mod random;
mod scalar_law;
mod vector;

pub mod bounds;
mod check;
mod diffusion;
mod finite;
#[cfg(any(feature = "csv", feature = "serde"))]
pub mod io;
mod learn;
mod model;
mod plan;
#[cfg(feature = "plot")]
pub mod plot;
mod policy;
mod quantize;

pub use check::*;
pub use error::{Error, Result};
pub use objective::Objective;
pub use point::{Point, linspace};
pub use progress::{Progress, Task};
pub use random::Stream;
pub use scalar_law::ScalarLaw;
pub use {bounds::*, diffusion::*, finite::*, learn::*, model::*, plan::*, policy::*, quantize::*};
pub use {nalgebra, rand, rand_distr, statrs};

/// The names that most programs need.
pub mod prelude {
    pub use crate::{Objective, Progress, ScalarLaw, Stream, Task, linspace};
    pub use crate::{
        bounds::*, diffusion::*, finite::*, learn::*, model::*, plan::*, policy::*, quantize::*,
    };
}
