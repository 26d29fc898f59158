//! Proved bounds on the error of quantization.
