//! Learning from transitions.
