//! How wrong can the answer be? Certificates after solving, and a-priori bounds before.
//!
#![doc = include_str!("../../docs/bounds.md")]

mod bound;
mod certificate;
mod continuous;
mod discrete;
mod drift;
mod grid;
mod regularity;

pub use bound::{Bound, ErrorParts};
pub use certificate::{Certificate, Certifier, Interval, WidthParts};
pub use continuous::{
    DiffusionBounds, DiffusionConstants, GeneratorDrift, Lipschitz, OverflowRegion, Resolution,
    SampleComplexity, wasserstein_bound,
};
pub use discrete::{BoundedDesign, BoundedQuantizer, Construction, ErrorBounds, MdpBound, WorstCase};
pub use drift::{Drift, Minorization};
pub use regularity::{Closures, Regularity};
