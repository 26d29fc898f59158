//! Weighted samples of one coordinate.

use std::ops::Range;

use rayon::slice::ParallelSliceMut;

use crate::error::{Error, Result, finite, nonempty, nonnegative, require, same_length};
use crate::memory;
use crate::point::{Point, is_finite};

/// The samples of positive weight, with weights that sum to one. Without `weights` they count equally.
pub(super) fn weighted_samples<X: Point>(samples: &[X], weights: Option<&[f64]>) -> Result<Vec<(X, f64)>> {
    nonempty("samples", samples)?;
    memory::indexable("the list of samples", [samples.len()])?;
    let weight = |index: usize| weights.map_or(1.0, |weights| weights[index]);
    same_length("weights", samples.len(), weights.map_or(samples.len(), <[f64]>::len))?;
    let mut largest = 0.0_f64;
    for (index, x) in samples.iter().enumerate() {
        if !is_finite(x) {
            return Err(Error::invalid_state(x));
        }
        largest = largest.max(nonnegative("a sample's weight", weight(index))?);
    }
    require(largest > 0.0, "the largest weight", largest, "positive")?;
    let total: f64 = (0..samples.len()).map(|index| weight(index) / largest).sum();
    let shares = samples.iter().enumerate().map(|(index, &x)| (x, weight(index) / largest / total));
    Ok(shares.filter(|sample| sample.1 > 0.0).collect())
}

/// A law on the line with finitely many values.
pub(super) struct Marginal {
    /// Distinct and increasing.
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Marginal {
    /// One coordinate of at least one sample.
    pub fn of<X: Point>(samples: &[(X, f64)], axis: usize) -> Result<Self> {
        Self::of_atoms(samples.iter().map(|(x, weight)| (x.coordinates()[axis], *weight)).collect())
    }

    /// The parallel sort is dear to compile, so it does not see the type of the samples.
    fn of_atoms(mut atoms: Vec<(f64, f64)>) -> Result<Self> {
        atoms.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        finite("the span of the samples", atoms[atoms.len() - 1].0 - atoms[0].0)?;
        let merged = |run: &[(f64, f64)]| (run[0].0, run.iter().map(|atom| atom.1).sum::<f64>());
        let (points, weights) = atoms.chunk_by(|a, b| a.0 == b.0).map(merged).unzip();
        Ok(Self { points, weights })
    }

    pub fn all(&self) -> Range<usize> {
        0..self.points.len()
    }

    /// The least and the greatest value.
    pub fn ends(&self) -> [f64; 2] {
        [self.points[0], self.points[self.points.len() - 1]]
    }

    /// The lower median of the values in `cell`, which is always one of them.
    pub fn median(&self, cell: Range<usize>) -> f64 {
        let mut missing = 0.5 * self.weights[cell.clone()].iter().sum::<f64>();
        let middle = cell.clone().find(|&index| {
            missing -= self.weights[index];
            missing <= 0.0
        });
        self.points[middle.unwrap_or(cell.end - 1)]
    }

    /// `Σ weight·|point − median|` over `cell`.
    pub fn distortion(&self, cell: Range<usize>) -> f64 {
        let median = self.median(cell.clone());
        cell.map(|index| self.weights[index] * (self.points[index] - median).abs()).sum()
    }

    /// Entry i holds the weight of the first i values of `cell`, and their moment about `centre`.
    pub fn running_sums(&self, cell: Range<usize>, centre: f64) -> Vec<[f64; 2]> {
        let mut sums = Vec::with_capacity(cell.len() + 1);
        let (mut mass, mut moment) = (0.0, 0.0);
        sums.push([mass, moment]);
        sums.extend(self.points[cell.clone()].iter().zip(&self.weights[cell]).map(|(point, weight)| {
            (mass, moment) = (mass + weight, moment + weight * (point - centre));
            [mass, moment]
        }));
        sums
    }
}
