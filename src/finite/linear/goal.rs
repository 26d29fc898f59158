//! When a correction may end.

#[derive(Clone, Copy)]
pub(in crate::finite) struct Goal {
    /// The size of residual that is small enough.
    pub distance: f64,
    /// The sweeps that are worth spending.
    pub sweeps: usize,
    pub steps: Steps,
}

impl Goal {
    /// The most sweeps between two checks of the true residual, from which the updated one drifts by rounding.
    pub const LONGEST: usize = 4000;
}

/// The kinds of step that a correction may take.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::finite) enum Steps {
    Any,
    /// No Krylov steps, which need a norm that fits the solution.
    PowerOrFactors,
    /// For a policy whose equations may have no solution.
    Power,
}
