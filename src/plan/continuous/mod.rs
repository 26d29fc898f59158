//! Planning with a box of actions.
//!
//! Each node's best control for each discrete choice is searched for against a cubic of the values. Those controls then
//! get the monotone pairs of any list, and what the cubic adds is frozen into their costs. So the finite model has the
//! cubic's solution, and everything that follows a policy through it works as for a list.

mod change;
mod floor;
mod rounds;
mod scorer;
mod stages;
mod start;
mod steering;
mod sweep;
mod tabulate;

pub(super) use start::solve_box;
pub(super) use steering::Steering;
pub(super) use tabulate::tabulate;
