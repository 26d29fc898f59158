//! Controlled processes and their costs: the traits, and ready-made kernels.

mod additive;
mod kernel;
pub(crate) mod law;
mod mdp;
mod noise;
pub(crate) mod outcomes;
pub(crate) mod problem;
mod shock_driven;
mod simulator;
pub(crate) mod walls;

pub use additive::{AdditiveNoise, VaryingNoise};
pub(crate) use kernel::required_time_step;
pub use kernel::{Kernel, Outcome};
pub use law::Law;
pub use mdp::{ExitCost, Mdp, Step, TransitionCost};
pub(crate) use mdp::{checked_terminal_cost, cost_if_ended, cost_if_terminal};
pub use noise::Noise;
pub(crate) use noise::{NoiseForm, square_root};
pub use outcomes::FiniteOutcomes;
pub use problem::Problem;
pub use shock_driven::{ShockDriven, Shocks};
pub use simulator::Simulator;
