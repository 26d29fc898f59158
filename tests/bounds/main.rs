//! The a-priori bounds: their formulas, the cases that refute the printed ones, and true errors.

mod counterexamples;
mod fixture;
mod golden_continuous;
mod golden_discrete;
mod preconditions;
mod true_errors;
