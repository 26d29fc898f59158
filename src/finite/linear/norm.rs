//! How a residual is measured: by its largest entry, its span or its sum, perhaps with a weight for each state.

use crate::finite::span::Span;
use crate::vector::{dot, sum_by, vectorised};

/// What the equations are solved for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::finite) enum Unknown {
    Values,
    /// Values up to a constant, which takes the slowest mode out of the iteration.
    RelativeValues,
    /// A measure on the states, which the transpose moves.
    Mass,
}

pub(super) struct Norm {
    pub unknown: Unknown,
    /// One over the weight of each state, or nothing if all weigh the same.
    inverse_weights: Vec<f64>,
    /// The state that relative values are measured from. Under weights it must be among the lightest, since its
    /// rounding reaches all the others.
    pub anchor: usize,
}

impl Norm {
    pub fn new(unknown: Unknown) -> Self {
        Self { unknown, inverse_weights: Vec::new(), anchor: 0 }
    }

    pub fn set_weights(&mut self, weights: &[f64], anchor: usize) {
        self.inverse_weights.clear();
        self.inverse_weights.extend(weights.iter().map(|weight| weight.recip()));
        self.anchor = anchor;
    }

    pub fn is_weighted(&self) -> bool {
        !self.inverse_weights.is_empty()
    }

    /// The size of a residual, and the constant in it that does not count.
    pub fn measure(&self, residual: &[f64]) -> (f64, f64) {
        self.join(&[self.span(residual, 0, self.weighted_level(residual))], self.weighted_level(residual))
    }

    /// The constant that is taken out of a residual before it is weighted.
    pub fn weighted_level(&self, residual: &[f64]) -> f64 {
        let is_anchored = self.is_weighted() && self.unknown == Unknown::RelativeValues;
        if is_anchored { residual[self.anchor] } else { 0.0 }
    }

    /// The span of the piece of a residual that starts at state `first`. That of a measure runs from zero to the
    /// sum of the magnitudes.
    pub fn span(&self, piece: &[f64], first: usize, level: f64) -> Span {
        if self.is_weighted() {
            let greater = |most: f64, size: f64| if size > most { size } else { most };
            let size = |entry: f64, inverse: f64| ((entry - level) * inverse).abs();
            Span { low: 0.0, high: fold_lanes([piece, &self.inverse_weights[first..]], size, greater) }
        } else if self.unknown == Unknown::Mass {
            Span { low: 0.0, high: vectorised!(_ => sum_by(piece, f64::abs)) }
        } else {
            Span::of(piece)
        }
    }

    /// What [`Self::measure`] returns, from the spans of the pieces.
    pub fn join(&self, pieces: &[Span], level: f64) -> (f64, f64) {
        let whole = pieces[1..].iter().fold(pieces[0], |whole, piece| whole.hull(*piece));
        match self.unknown {
            _ if self.is_weighted() => (whole.high, level),
            Unknown::Values => (whole.magnitude(), 0.0),
            Unknown::RelativeValues => (whole.width(), whole.middle()),
            Unknown::Mass => (pieces.iter().map(|piece| piece.high).sum(), 0.0),
        }
    }

    /// The inner product that goes with the weights.
    pub fn dot(&self, a: &[f64], b: &[f64]) -> f64 {
        if !self.is_weighted() {
            return vectorised!(simd => dot(simd, a, b));
        }
        let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
        let (blocks, rest) = self.inverse_weights.as_chunks::<LANES>();
        let term = |((a, b), inverse): ((&f64, &f64), &f64)| (a * inverse) * (b * inverse);
        let mut sums = [0.0; LANES];
        vectorised!(_ => for ((a, b), inverses) in a_blocks.iter().zip(b_blocks).zip(blocks) {
            sums.iter_mut().zip(a.iter().zip(b).zip(inverses)).for_each(|(sum, entry)| *sum += term(entry));
        });
        a_rest.iter().zip(b_rest).zip(rest).map(term).chain(sums).sum()
    }

    /// Takes the constant out of a vector of relative values.
    pub fn centre(&self, vector: &mut [f64]) {
        if self.unknown == Unknown::RelativeValues {
            vectorised!(_ => {
                let level = match self.is_weighted() {
                    true => vector[self.anchor],
                    false => sum_by(vector, |entry| entry) / vector.len() as f64,
                };
                vector.iter_mut().for_each(|entry| *entry -= level);
            });
        }
    }
}

/// The partial results of a reduction. Their number is fixed, so that every instruction set gives the same bits.
const LANES: usize = 8;

/// Folds `term(a[i], b[i])` over the length of `a`, from zero.
fn fold_lanes([a, b]: [&[f64]; 2], term: impl Fn(f64, f64) -> f64, fold: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) =
        (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    vectorised!(_ => for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            lanes[lane] = fold(lanes[lane], term(a[lane], b[lane]));
        }
    });
    a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).chain(lanes).fold(0.0, fold)
}
