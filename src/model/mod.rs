//! Controlled processes and their costs: the traits, and ready-made kernels.

mod action_box;
mod action_grid;
mod additive;
mod kernel;
pub(crate) mod law;
mod mdp;
mod noise;
pub(crate) mod outcomes;
mod problem;
mod shock_driven;
mod simulator;
mod status;
pub(crate) mod walls;

pub use action_box::{ActionBox, Actions, ContinuousAction};
pub(crate) use action_box::{BoxShape, Control, MOST_COORDINATES, Shares};
pub use action_grid::ActionGrid;
pub use additive::{AdditiveNoise, VaryingNoise};
pub use kernel::Kernel;
pub(crate) use kernel::{declared_law, required_time_step};
pub use law::{Law, Outcome};
pub use mdp::{ExitCost, Mdp, Step, TransitionCost};
pub use noise::Noise;
pub(crate) use noise::{NoiseForm, coupled_axes, square_root};
pub use outcomes::FiniteOutcomes;
pub use problem::Problem;
pub use shock_driven::{ShockDriven, Shocks};
pub use simulator::Simulator;
pub(crate) use status::{
    checked_terminal_cost, cost_if_ended, has_ended, is_allowed, is_live, is_within_limits, listed_actions,
};
