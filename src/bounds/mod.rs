//! Bounds on the error before anything is solved, from the constants of a problem alone.
//!
#![doc = include_str!("../../docs/bounds.md")]

mod bound;
mod continuous;
mod discrete;

pub use bound::{Bound, ErrorParts};
pub use continuous::{
    DiffusionBounds, DiffusionConstants, GeneratorDrift, Lipschitz, OverflowRegion, Resolution,
    SampleComplexity, wasserstein_bound,
};
pub use discrete::{BoundedDesign, BoundedQuantizer, Construction, ErrorBounds, MdpBound, WorstCase};

#[doc(no_inline)]
pub use crate::certify::{Certificate, Certifier, Closures, Interval, Regularity, WidthParts};
pub use crate::regularity::{Drift, Minorization};
