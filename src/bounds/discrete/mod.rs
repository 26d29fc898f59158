//! A-priori bounds in discrete time, after Biçer, Kara and Yüksel.

mod bin_layout;
mod design;
mod error_bounds;
mod lemma;
mod partition;
mod worst_case;

pub use bin_layout::BoundedQuantizer;
pub use design::{BoundedDesign, Construction};
pub use error_bounds::ErrorBounds;
pub use lemma::MdpBound;
pub use worst_case::WorstCase;
