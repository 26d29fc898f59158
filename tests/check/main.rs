//! The checkers pass what is right, and catch the slips that people make.

mod kernels;
mod quantizers;
