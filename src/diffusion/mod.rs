//! Controlled diffusions.
