//! Checks that a user's own kernel or quantizer keeps the promises of its trait.
//!
//! The planner reads a kernel's declared law, while simulation and learning draw its samples. If the two disagree,
//! so do the results. Call [`check_kernel`] in a test of each kernel that you write, or [`check_kernel_by`] if its
//! states are not points, and [`check_quantizer`] for each quantizer.

mod declared;
mod kernel;
mod quantizer;
mod two_samples;

pub use kernel::{check_kernel, check_kernel_by};
pub use quantizer::check_quantizer;
