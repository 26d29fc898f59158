//! Reinforcement learning: action values from a simulator or a log of transitions.
//!
#![doc = include_str!("../../docs/learning.md")]

mod action_values;
mod chain;
mod completion;
mod counts;
mod coverage;
mod dice;
mod editor;
mod empirical;
mod explorer;
mod layout;
mod learner;
mod linear;
mod q_learning;
mod resolution;
mod speedy;
mod step_size;
mod successors;
mod variance_reduced;

pub use coverage::Coverage;
pub use empirical::EmpiricalModel;
pub use explorer::{Explored, Explorer, ExplorerState};
pub use learner::{Learner, Transition};
pub use linear::{CoupledQLearning, LinearQLearning, LinearState};
pub use q_learning::{QLearning, UpdateRule};
pub use resolution::{learning_quantizer, learning_time_step};
pub use step_size::StepSize;
