//! Learning from simulators and logs.

mod diffusions;
mod episodes;
mod exploring;
mod limits;
mod linear;
mod logs;
mod problems;
