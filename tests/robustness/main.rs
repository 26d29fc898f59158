//! Every constructor and entry point meets bad input with an error: never a panic, a hang, a NaN or a huge
//! allocation.

mod bounds;
mod harness;
mod learning;
mod models;
mod quantizers;
mod solving;
