//! Q-learning with linear features, plain and coupled.

mod coupled;
mod learner;
mod preconditioner;
#[cfg(feature = "serde")]
mod record;
mod state;

pub use coupled::CoupledQLearning;
pub use learner::LinearQLearning;
pub use state::LinearState;
