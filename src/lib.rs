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
mod diffusion;
mod finite;
mod learn;
mod model;
mod plan;
mod policy;
mod quantize;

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
