//! Fast quantiles of a continuous law that has no formula for them.
//!
//! The quantile is a smooth function of the normal score, so it is interpolated at Chebyshev points, one short piece
//! at a time and only when a piece is first read. A piece that fails its check against the distribution function is
//! not used.

use std::f64::consts::PI;
use std::sync::OnceLock;

use super::tails::Tails;
use crate::normal;

/// The scores within ±8 are covered, which leaves out 10⁻¹⁵ of the mass.
const PIECES: usize = 64;
const WIDTH: f64 = 0.25;
/// Enough for the tail of Cauchy's law, which grows sixfold within a piece.
const TERMS: usize = 12;
/// A piece may misplace a quantile by this much of a score, far below the error of any rule.
const SCORE_TOLERANCE: f64 = 1e-10;
/// Or by this much mass, since a tail computed as one minus the other knows no better.
const MASS_TOLERANCE: f64 = 4.0 * f64::EPSILON;

pub(super) struct QuantileTable([OnceLock<Option<Box<Piece>>>; PIECES]);

struct Piece {
    coefficients: [f64; TERMS],
    variable: Variable,
}

/// What is interpolated.
#[derive(Clone, Copy)]
enum Variable {
    /// The distance from this point.
    Offset(f64),
    /// The logarithm of the distance from an end of the support, in a unit whose sign points inwards. It keeps the
    /// digits of a quantile close to that end.
    LogDistance { end: f64, unit: f64 },
}

impl Default for QuantileTable {
    fn default() -> Self {
        Self([const { OnceLock::new() }; PIECES])
    }
}

impl QuantileTable {
    /// The quantile at the level Φ(`score`), unless it has to be searched for.
    pub fn read(&self, score: f64, tails: &Tails, median: f64, scale: f64) -> Option<f64> {
        let position = score / WIDTH + (PIECES / 2) as f64;
        let index = (position >= 0.0).then_some(position as usize)?;
        let start = WIDTH * (index as f64 - (PIECES / 2) as f64);
        let piece = self.0.get(index)?.get_or_init(|| Piece::fit(tails, start, median, scale)).as_ref()?;
        Some(tails.clamp(piece.at(2.0 * (score - start) / WIDTH - 1.0)))
    }
}

impl Piece {
    fn fit(tails: &Tails, start: f64, median: f64, scale: f64) -> Option<Box<Self>> {
        let [first, last] = [start, start + WIDTH].map(|score| tails.quantile(score, median, scale));
        let score = |place: f64| start + 0.5 * WIDTH * (place + 1.0);
        let quantile = |place: f64| tails.quantile(score(place), first, last - first);
        let angle = |node: usize| PI * (node as f64 + 0.5) / TERMS as f64;
        let nodes: [f64; TERMS] = std::array::from_fn(|node| quantile(angle(node).cos()));
        // The error of the interpolant peaks at the ends and between the nodes.
        let checks =
            [(-1.0, first), (-0.5, quantile(-0.5)), (0.0, quantile(0.0)), (0.5, quantile(0.5)), (1.0, last)];

        let [low, high] = tails.support;
        let end = if first - low <= high - last { low } else { high };
        let fit = |variable: Variable| {
            let values = nodes.map(|x| variable.of(x));
            let coefficient = |order: usize| {
                let terms =
                    values.iter().enumerate().map(|(node, value)| value * (order as f64 * angle(node)).cos());
                terms.sum::<f64>() * if order == 0 { 1.0 } else { 2.0 } / TERMS as f64
            };
            Self { coefficients: std::array::from_fn(coefficient), variable }
        };
        let is_accurate = |piece: &Self| {
            checks.iter().all(|&(place, x)| {
                let scores = SCORE_TOLERANCE + MASS_TOLERANCE / normal::density(score(place));
                // Close to an end, the error is measured against the distance from it.
                let width = (last - first).min((x - end).abs());
                (piece.at(place) - x).abs() <= scores * width / WIDTH + 4.0 * f64::EPSILON * x.abs()
            })
        };
        let variables = [Variable::LogDistance { end, unit: checks[2].1 - end }, Variable::Offset(first)];
        variables.into_iter().map(fit).find(is_accurate).map(Box::new)
    }

    /// The quantile at a `place` from −1 to 1, by Clenshaw's recurrence.
    fn at(&self, place: f64) -> f64 {
        let step =
            |(next, after): (f64, f64), coefficient: &f64| (2.0 * place * next + (coefficient - after), next);
        let (next, after) = self.coefficients[1..].iter().rev().fold((0.0, 0.0), step);
        self.variable.quantile(place * next + (self.coefficients[0] - after))
    }
}

impl Variable {
    fn of(self, x: f64) -> f64 {
        match self {
            Self::Offset(origin) => x - origin,
            Self::LogDistance { end, unit } => ((x - end) / unit).ln(),
        }
    }

    fn quantile(self, value: f64) -> f64 {
        match self {
            Self::Offset(origin) => origin + value,
            Self::LogDistance { end, unit } => end + unit * value.exp(),
        }
    }
}
