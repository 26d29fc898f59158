//! The candidate's expectation ĝ(m) = E V̂(m + σW): its values, and bounds on its derivatives.
//!
//! Lengths are in units of the lattice's spacing.

use std::array::from_fn;

use rayon::prelude::*;

use super::candidate::Candidate;
use super::interval::larger;
use super::lattice::{Expectation, Lattice};
use super::model::Outputs;
use super::patch::PatchBounds;
use super::range_max::{RangeMax, Window};
use crate::vector::lesser;

/// `E|Heₙ(W)|` for the Hermite polynomials, rounded up: the L¹ norms of the derivatives of φ.
const HERMITE_NORMS: [f64; 5] = [1.0, 0.798, 0.968, 1.511, 2.801];

/// The nodes whose differences repay a task.
const NODES_PER_TASK: usize = 1 << 12;

/// Bounds on the sizes of the first and the second derivatives.
#[derive(Clone, Copy)]
struct Derivatives<const D: usize> {
    first: [f64; D],
    second: [[f64; D]; D],
}

impl<const D: usize> Derivatives<D> {
    /// One bound for each list of axes to differentiate along.
    #[inline(always)]
    fn from_fn(bound: impl Fn(usize, Option<usize>) -> f64) -> Self {
        Self { first: from_fn(|j| bound(j, None)), second: from_fn(|j| from_fn(|l| bound(j, Some(l)))) }
    }

    #[inline(always)]
    fn get(&self, j: usize, l: Option<usize>) -> f64 {
        l.map_or(self.first[j], |l| self.second[j][l])
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self::from_fn(|j, l| larger(self.get(j, l), other.get(j, l)))
    }
}

pub(super) struct Smoothed<'a, const D: usize> {
    lattice: &'a Lattice<D>,
    range_max: &'a RangeMax<D>,
    values: Vec<f64>,
    /// The largest of these at the nodes of a lattice cell holds all over that cell.
    derivatives: Vec<Derivatives<D>>,
    span: f64,
    /// The largest error of [`at`](Self::at).
    pub interpolation_error: f64,
}

impl<'a, const D: usize> Smoothed<'a, D> {
    pub fn new(
        candidate: &Candidate<D>,
        lattice: &'a Lattice<D>,
        range_max: &'a RangeMax<D>,
        expectation: &Expectation,
    ) -> Self {
        // A derivative falls on the Gaussian density, except that one of them may fall on V̂.
        let steepest: [f64; D] = from_fn(|axis| candidate.steepest(axis) / lattice.per_unit[axis]);
        let everywhere = |along: &[usize]| {
            let on_density = |along: &[usize]| {
                let norm = |axis| HERMITE_NORMS[along.iter().filter(|&&other| other == axis).count()];
                (0..D).map(norm).product::<f64>() * lattice.fineness.powi(along.len() as i32)
            };
            let on_candidate = |skip: usize| {
                steepest[along[skip]] * on_density(&[&along[..skip], &along[skip + 1..]].concat())
            };
            (0..along.len()).map(on_candidate).fold(0.5 * candidate.span * on_density(along), f64::min)
        };
        let list = |j, l: Option<usize>| [j].into_iter().chain(l).collect::<Vec<_>>();
        let caps = Derivatives::<D>::from_fn(|j, l| everywhere(&list(j, l)));
        // A central difference errs by at most 1/6 of the derivative two orders up, and a chord by 1/8.
        let remainders = Derivatives::<D>::from_fn(|j, l| {
            let along = list(j, l);
            let share = |axis| if along.contains(&axis) { 1.0 / 6.0 + 1.0 / 8.0 } else { 1.0 / 8.0 };
            (0..D).map(|axis| share(axis) * everywhere(&[&along[..], &[axis, axis]].concat())).sum()
        });

        let values = expectation.of(&candidate.values);
        let (shape, strides) = (lattice.shape, lattice.shape.strides());
        let at_node = |node: usize| {
            // No window reaches the outermost nodes, so they copy their neighbours.
            let index = shape.position(node);
            let centre = shape.flat((0..D).map(|axis| index[axis].clamp(1, shape.counts()[axis] - 2)));
            let across = |node: usize, axis: usize| {
                0.5 * (values[node + strides[axis]] - values[node - strides[axis]])
            };
            Derivatives::from_fn(|j, l| {
                let (above, below) = (centre + strides[j], centre - strides[j]);
                let difference = match l {
                    None => across(centre, j),
                    Some(l) if l == j => values[above] - 2.0 * values[centre] + values[below],
                    Some(l) => 0.5 * (across(above, l) - across(below, l)),
                };
                lesser(difference.abs() + remainders.get(j, l), caps.get(j, l))
            })
        };
        let mut derivatives =
            (0..values.len()).into_par_iter().with_min_len(NODES_PER_TASK).map(at_node).collect();
        range_max.add_levels(&mut derivatives, usize::MAX, Derivatives::merge);

        // A cubic errs by 3/128 of the fourth derivative, and each further axis magnifies that by at most 5/4.
        let cubic = |axis: usize| 3.0 / 128.0 * 1.25_f64.powi(axis as i32) * everywhere(&[axis; 4]);
        let interpolation_error = (0..D).map(cubic).sum();
        Self { lattice, range_max, values, derivatives, span: candidate.span, interpolation_error }
    }

    /// ĝ at the mean among these outputs, by cubic interpolation.
    #[inline(always)]
    pub fn at(&self, outputs: &Outputs) -> f64 {
        let mut first = [0; D];
        let weights: [[f64; 4]; D] = from_fn(|axis| {
            let (node, t) = self.lattice.locate(axis, outputs[axis]);
            first[axis] = node - 1;
            let (inner, outer) = (t * (t - 1.0) * (1.0 / 6.0), (t + 1.0) * (t - 2.0) * 0.5);
            [inner * (2.0 - t), outer * (t - 1.0), -outer * t, inner * (t + 1.0)]
        });
        let (start, strides) = (self.lattice.shape.flat(first), self.lattice.shape.strides());
        let mut sums = [0.0; 4];
        for line in 0..1 << (2 * (D - 1)) {
            let step = |axis: usize| line >> (2 * axis) & 3_usize;
            let weight: f64 = (0..D - 1).map(|axis| weights[axis][step(axis)]).product();
            let offset: usize = (0..D - 1).map(|axis| step(axis) * strides[axis]).sum();
            let values = &self.values[start + offset..][..4];
            sums = from_fn(|node| sums[node] + weight * values[node]);
        }
        (0..4).map(|node| sums[node] * weights[D - 1][node]).sum()
    }

    /// How far `ĝ∘f` can be from its multilinear interpolant on a part of a patch whose image is in `window`.
    #[inline(always)]
    pub fn defect(&self, bounds: &PatchBounds<D>, window: Window) -> f64 {
        let Derivatives { first, second } =
            self.range_max.fold(&self.derivatives, window, Derivatives::merge);
        let per_unit = self.lattice.per_unit;
        let (mut separate, mut steepest, mut curved) = (0.0, 0.0, 0.0);
        for j in 0..D {
            separate += first[j] * per_unit[j] * bounds.defects[j];
            steepest = larger(steepest, first[j] * per_unit[j]);
            let across: f64 = (0..D).map(|l| second[j][l] * (bounds.spreads[l] * per_unit[l])).sum();
            curved += across * (bounds.spreads[j] * per_unit[j]) / 8.0;
        }
        // `f64::min` drops the NaN of 0·∞.
        (separate.min(steepest * bounds.joint_defect) + curved).min(self.span)
    }
}
