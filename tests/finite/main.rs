//! Finite models and their solvers.

mod bad_input;
mod distributions;
mod enumeration;
mod hard_chains;
mod models;
mod pitfalls;
mod properties;
mod scales;
mod storages;
mod textbook;
mod total_cost;
mod work;
