//! Finite models and their solvers.

mod models;
mod textbook;
