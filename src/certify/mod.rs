//! Proved intervals around the optimal cost of the continuous problem.
//!
#![doc = include_str!("../../docs/certificates.md")]

mod advantage;
mod anderson;
mod certificate;
mod certifier;
mod index;
mod interval;
mod iteration;
mod lattice;
mod model;
mod operator;
mod outside;
mod patch;
mod proof;
mod pyramid;
mod refine;
mod setting;
mod smoothed;

pub use certificate::{Certificate, WidthParts};
pub use certifier::Certifier;
pub use interval::Interval;

pub use crate::regularity::{Closures, Regularity};
