//! Checks that a user's own kernel or quantizer keeps the promises of its trait.

mod declared;
mod kernel;
mod quantizer;
mod two_samples;

pub use kernel::{check_kernel, check_kernel_by};
pub use quantizer::check_quantizer;
