//! The minimum over the actions, at every node at once.

mod list;

pub(super) use list::{ListOperator, PairTable};
