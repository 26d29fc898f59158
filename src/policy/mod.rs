//! Policies, and their simulation on the true model.

mod estimate;
mod fallback;
mod monte_carlo;
mod occupation;
mod path_cost;
mod random;
mod rounds;
mod rule;
mod table;
mod walker;

pub(crate) use estimate::Tally;
pub use estimate::{Comparison, SimulatedCost};
pub use fallback::{Fallback, NearestBin};
pub use monte_carlo::{MonteCarlo, Trajectory};
pub use random::RandomPolicy;
pub use rule::{Policy, Situation};
pub use table::QTable;
