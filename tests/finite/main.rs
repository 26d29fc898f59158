//! Finite models and their solvers.

mod bad_input;
mod distributions;
mod hard_chains;
mod models;
mod pitfalls;
mod properties;
mod storages;
mod textbook;
