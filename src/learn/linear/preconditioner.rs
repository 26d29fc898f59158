//! What the default linear rule adds to the plain one: the inverse covariance of the features, and averaging.
//!
//! A plain step must be short enough for the largest feature, so the combinations of features that vary least hardly
//! move. Multiplying the step by the inverse of `E[φφᵀ]` moves all combinations alike, and keeps the fixed point.

use nalgebra::DMatrix;

/// With more features than this, a step whose work grows with their square would take too long.
const MOST_FEATURES: usize = 64;

/// The inverse is computed again once the steps have grown by one part in this many, over which the covariance hardly changes.
const INVERSION_SPACING: u64 = 8;

/// Correlations are ignored until there are this many steps for each feature, and then taken up gradually. The
/// first few states of a path are nearly collinear by chance.
const STEPS_PER_FEATURE: f64 = 10.0;

/// The least share of a correlation that is ignored, so that features which depend on each other are no obstacle.
const LEAST_SHRINKAGE: f64 = 1e-10;

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Preconditioner {
    /// The sum of `φφᵀ` over all steps.
    pub gram: Vec<f64>,
    /// The inverse of its mean, as it was at the latest inversion.
    pub inverse: Vec<f64>,
    pub next_inversion: u64,
    /// The mean of the weights so far, in which step t counts about t².
    pub average: Vec<f64>,
}

impl Preconditioner {
    /// `None` if there are too many weights.
    pub fn starting_from(weights: &[f64]) -> Option<Self> {
        (weights.len() <= MOST_FEATURES).then(|| {
            let zeros = vec![0.0; weights.len().pow(2)];
            Self { gram: zeros.clone(), inverse: zeros, next_inversion: 0, average: weights.to_vec() }
        })
    }

    /// Makes update number `steps` of the `weights`, for a transition with these `features` and this `error`.
    /// `direction` is room for one number per feature.
    #[inline(always)]
    pub fn update(
        &mut self,
        weights: &mut [f64],
        features: &[f64],
        direction: &mut [f64],
        (steps, step): (u64, f64),
        error: f64,
    ) {
        for (row, feature) in self.gram.chunks_exact_mut(features.len()).zip(features) {
            row.iter_mut().zip(features).for_each(|(sum, other)| *sum += feature * other);
        }
        if steps >= self.next_inversion {
            self.invert(steps);
        }
        for (entry, row) in direction.iter_mut().zip(self.inverse.chunks_exact(features.len())) {
            *entry = dot(row, features);
        }
        // No step takes the transition's value past its target.
        let change = error * step / (step * dot(direction, features)).max(1.0);
        let share = 3.0 / (steps + 2) as f64;
        for ((weight, average), entry) in weights.iter_mut().zip(&mut self.average).zip(direction) {
            *weight += change * *entry;
            *average += share * (*weight - *average);
        }
    }

    /// Inverts the matrix of correlations, so that the units of the features do not matter.
    #[cold]
    fn invert(&mut self, steps: u64) {
        self.next_inversion = steps + 1 + steps / INVERSION_SPACING;
        let (size, steps) = (self.average.len(), steps as f64);
        let norm = |feature: usize| self.gram[feature * (size + 1)].sqrt();
        let scales: Vec<f64> =
            (0..size).map(norm).map(|norm| if norm > 0.0 { norm.recip() } else { 0.0 }).collect();
        let kept = 1.0 - (STEPS_PER_FEATURE * size as f64 / steps).powi(2).clamp(LEAST_SHRINKAGE, 1.0);
        let correlation =
            |i, j| if i == j { 1.0 } else { kept * self.gram[i * size + j] * scales[i] * scales[j] };
        if let Some(factors) = DMatrix::from_fn(size, size, correlation).cholesky() {
            for (index, (entry, inverse)) in self.inverse.iter_mut().zip(&factors.inverse()).enumerate() {
                *entry = steps * inverse * scales[index / size] * scales[index % size];
            }
        }
    }
}

#[inline(always)]
pub(super) fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(first, second)| first * second).sum()
}
