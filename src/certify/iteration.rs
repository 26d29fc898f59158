//! Interval value iteration, which has a true bound in hand after every sweep.

use super::interval::{extremes, larger};
use super::operator::{End, Operator, OuterCells, quantile};
use crate::anderson::Anderson;
use crate::error::{Error, Result};
use crate::progress::{Observer, Task};

/// The bound is kept when this many sweeps in a row have not brought the iteration nearer to its limit.
const MOST_STALLED_SWEEPS: usize = 60;

/// Acceleration can wander on a map with kinks, and plain sweeps from the closest point cannot. They take over
/// after this many stalled sweeps, which leaves them most of the allowance.
const MOST_STALLED_ACCELERATED_SWEEPS: usize = MOST_STALLED_SWEEPS / 4;

/// An iteration that needs more has cells too wide for the drift, and finer cells are the quicker remedy.
const MOST_SWEEPS: u64 = 2000;

/// Changes are measured in this quantile of the cells' widths per step. A low one keeps the wide cells at the edge
/// of the box from loosening the tolerance for the rest.
const UNIT_QUANTILE: f64 = 0.25;

/// The iteration ends when it could narrow the interval by no more than about this share.
const TOLERANCE: f64 = 0.01;

/// One end of the interval, proved: a sweep raises no margin by more than `excess`.
#[derive(Clone, Debug, Default)]
pub(super) struct Margins {
    pub by_cell: Vec<f64>,
    pub excess: f64,
    pub policy: Vec<u32>,
}

/// Why the sweeps ended. The margins are true in every case.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum SweepStatus {
    Settled,
    Stopped,
    /// They ran out, or stalled far from their limit.
    Unsettled(Error),
}

/// The two ends, low then high.
pub(super) fn iterate<const D: usize>(
    operator: &Operator<D>,
    outer_cells: OuterCells,
    observer: &Observer,
) -> Result<([Margins; 2], SweepStatus)> {
    let unit = quantile(operator.step_widths.clone(), UNIT_QUANTILE).max(f64::MIN_POSITIVE);
    let [mut low, mut high] =
        [End::Low, End::High].map(|end| Iteration::new(operator, end, outer_cells, unit));
    let (mut sweeps, mut stopped) = (0, false);
    while sweeps < MOST_SWEEPS && !stopped {
        sweeps += 1;
        if rayon::join(|| low.advance(), || high.advance()) == (true, true) {
            break;
        }
        stopped = observer.should_stop(Task::Solving, sweeps, None, None);
    }
    if !(low.best_score.is_finite() && high.best_score.is_finite()) {
        return Err(Error::Overflow { what: "the certificate" });
    }
    let status = match [&low, &high].into_iter().find(|end| end.is_unsettled()) {
        _ if stopped => SweepStatus::Stopped,
        None => SweepStatus::Settled,
        Some(end) => SweepStatus::Unsettled(Error::NotConverged {
            sweeps: sweeps as usize,
            bound: end.closest.0 * unit,
            tolerance: TOLERANCE * unit,
            remedy: "a certificate needs cells narrower than one step's drift; use more cells, \
                     Certifier::refine, or a longer time step",
        }),
    };
    Ok(([low.best, high.best], status))
}

struct Iteration<'a, const D: usize> {
    operator: &'a Operator<D>,
    end: End,
    outer_cells: OuterCells,
    /// The width that one step adds on a narrow cell.
    unit: f64,
    margins: Vec<f64>,
    accelerator: Anderson,
    best: Margins,
    best_score: f64,
    /// The smallest residual so far, and the image that it led to.
    closest: (f64, Vec<f64>),
    sweeps_since_closest: usize,
    finished: bool,
}

impl<'a, const D: usize> Iteration<'a, D> {
    fn new(operator: &'a Operator<D>, end: End, outer_cells: OuterCells, unit: f64) -> Self {
        let margins = vec![0.0; operator.cell_count()];
        Self {
            operator,
            end,
            outer_cells,
            unit,
            closest: (f64::INFINITY, margins.clone()),
            margins,
            accelerator: Anderson::default(),
            best: Margins::default(),
            best_score: f64::INFINITY,
            sweeps_since_closest: 0,
            finished: false,
        }
    }

    /// A stall does no harm once a sweep changes the margins by less than one step's width.
    fn is_unsettled(&self) -> bool {
        !self.finished || (self.sweeps_since_closest >= MOST_STALLED_SWEEPS && self.closest.0 > 1.0)
    }

    /// Makes a sweep, unless it has finished, and says whether it has.
    fn advance(&mut self) -> bool {
        if self.finished {
            return true;
        }
        let (mut image, policy, rounding) = self.operator.sweep(&self.margins, self.end, self.outer_cells);
        let mut changes: Vec<f64> = image.iter().zip(&self.margins).map(|(new, old)| new - old).collect();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let (mean_change, discount_gap) = (mean(&changes), 1.0 - self.operator.discount);
        let largest = extremes(changes.iter().copied())[1];
        let excess = larger(largest, self.operator.least_excess(self.end, self.outer_cells)) + rounding;
        let score = excess + discount_gap * mean(&self.margins);
        if score < self.best_score && mean_change.is_finite() {
            (self.best, self.best_score) = (Margins { by_cell: self.margins.clone(), excess, policy }, score);
        }

        // For the average cost, margins matter only up to a constant.
        let drift = if discount_gap == 0.0 { mean_change } else { 0.0 };
        image.iter_mut().for_each(|margin| *margin -= drift);
        changes.iter_mut().for_each(|change| *change = (*change - drift) / self.unit);
        let [fall, rise] = extremes(changes.iter().copied());
        let residual = larger(-fall, rise);
        self.sweeps_since_closest += 1;
        if residual < self.closest.0 {
            (self.closest, self.sweeps_since_closest) = ((residual, image.clone()), 0);
        }
        self.finished =
            residual <= TOLERANCE + rounding / self.unit || self.sweeps_since_closest >= MOST_STALLED_SWEEPS;
        if self.sweeps_since_closest == MOST_STALLED_ACCELERATED_SWEEPS || !mean_change.is_finite() {
            (self.margins, self.accelerator) = (self.closest.1.clone(), Anderson::default());
        } else if self.sweeps_since_closest > MOST_STALLED_ACCELERATED_SWEEPS {
            self.margins = image;
        } else {
            self.margins = self.accelerator.propose(image, changes);
        }
        self.finished
    }
}
