//! How wrong a plan is, and how to choose a grid on which it is right enough.

mod estimate;
mod outlook;
mod reach;
mod refine;
mod regrid;
mod scout;

pub(super) use estimate::estimate;
pub(super) use outlook::Outlook;
pub(super) use reach::widen;
pub(super) use refine::refine;
