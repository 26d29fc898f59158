//! Whether an Euler step is too long for its drift.

use nalgebra::{DMatrix, Schur};

/// The steps in a row that must amplify. A kink or a steep spot in the drift does so at a point, and is harmless.
const PERSISTENCE: usize = 32;
/// Every Euler step amplifies a lightly damped rotation a little, which is part of its first-order error. It counts as
/// a blow-up from this factor a step, a thousandfold in a hundred steps.
const RUNAWAY_ROTATION: f64 = 1.07;
/// A growth this close to one, or a decay this close to none, is the rounding of the differences.
const SLACK: f64 = 1e-6;
/// A difference spans at least this share of its coordinate, so that its rounding stays below the slack.
const LEAST_SPAN: f64 = 1e-9;
/// The QR algorithm needs a few iterations an eigenvalue. Failing within this many, it says nothing.
const QR_ITERATIONS: usize = 1000;

/// One Euler step under a held action, on coordinates.
pub(super) struct EulerMap<'a> {
    /// The drift times the step.
    pub shift: &'a dyn Fn(&[f64]) -> Vec<f64>,
    /// Brings a point between the walls.
    pub confine: &'a dyn Fn(&[f64]) -> Vec<f64>,
    /// The deviation of a step on each axis.
    pub noise: &'a [f64],
}

impl EulerMap<'_> {
    /// Whether the step amplifies at `x` a motion that the drift damps, and goes on doing so along the path that it
    /// takes from there without noise.
    pub fn blows_up(&self, x: &[f64]) -> bool {
        let mut x = x.to_vec();
        for step in 0..PERSISTENCE {
            let shift = (self.shift)(&x);
            let next: Vec<f64> = x.iter().zip(&shift).map(|(x, shift)| x + shift).collect();
            if !next.iter().all(|x| x.is_finite()) {
                return step > 0;
            }
            match self.jacobian(&x, &shift) {
                jacobian if jacobian.iter().any(|entry| !entry.is_finite()) => return step > 0,
                jacobian => {
                    if !amplifies(jacobian) {
                        return false;
                    }
                }
            }
            x = (self.confine)(&next);
        }
        true
    }

    /// The Jacobian of the shift, by differences as long as a step, since that is what the scheme feels.
    fn jacobian(&self, x: &[f64], shift: &[f64]) -> DMatrix<f64> {
        let spans: Vec<f64> = (0..x.len())
            .map(|axis| shift[axis].abs().max(self.noise[axis]).max(LEAST_SPAN * x[axis].abs()))
            .collect();
        let longest = spans.iter().copied().fold(0.0, f64::max);
        let mut jacobian = DMatrix::zeros(x.len(), x.len());
        for (axis, &span) in spans.iter().enumerate() {
            // An axis at rest has no length of its own.
            let span = if span > 0.0 { span } else { longest }.copysign(shift[axis]);
            let probe = |span: f64| {
                let mut probe = x.to_vec();
                probe[axis] += span;
                Some((self.confine)(&probe)).filter(|probe| probe[axis] != x[axis])
            };
            let Some(probe) = probe(span).or_else(|| probe(-span)) else { continue };
            for (row, moved) in (self.shift)(&probe).into_iter().enumerate() {
                jacobian[(row, axis)] = (moved - shift[row]) / (probe[axis] - x[axis]);
            }
        }
        jacobian
    }
}

/// Whether some eigenvalue z has a real part of at most 0, and yet lies outside the scheme's region of stability,
/// |1 + z| ≤ 1.
fn amplifies(jacobian: DMatrix<f64>) -> bool {
    // No eigenvalue exceeds this norm, and for most steps it is tiny.
    if jacobian.norm() <= RUNAWAY_ROTATION - 1.0 {
        return false;
    }
    let Some(schur) = Schur::try_new(jacobian, f64::EPSILON, QR_ITERATIONS) else { return false };
    schur.complex_eigenvalues().iter().any(|z| {
        let (size, growth) = (z.re.hypot(z.im), (1.0 + z.re).hypot(z.im));
        z.re <= SLACK * size && growth > if size > 1.0 { 1.0 + SLACK } else { RUNAWAY_ROTATION }
    })
}
