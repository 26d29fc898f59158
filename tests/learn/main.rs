//! Learning from simulators and logs.

mod diffusions;
mod exploring;
mod limits;
mod linear;
mod logs;
mod problems;
