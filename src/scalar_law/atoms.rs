//! Laws with finitely many values.

use std::sync::Arc;

use super::rule::{NORMAL_REACH, Rule};
use super::tails::{Side, Tails, middle_float};

/// A distribution function is searched for at most this many atoms; each costs some 64 calls of it.
const MOST_FOUND: usize = 1 << 16;
/// A smaller jump between neighbouring floats may belong to a continuous law far from zero.
const LEAST_JUMP: f64 = 1e-9;

/// Increasing values with their masses, and the tails that these add up to.
#[derive(Clone)]
pub(super) struct Atoms {
    pub rule: Arc<Rule>,
    /// The mass of the values before each index, and of those from it on. Both have one entry more than the rule.
    below: Vec<f64>,
    above: Vec<f64>,
}

impl Atoms {
    /// Sorts, merges and normalises `(value, mass)`, of which at least one has some mass.
    pub fn new(mut atoms: Vec<(f64, f64)>) -> Self {
        atoms.retain(|atom| atom.1 > 0.0);
        atoms.sort_by(|a, b| a.0.total_cmp(&b.0));
        let merged = atoms.chunk_by(|a, b| a.0 == b.0);
        let (points, masses) =
            merged.map(|run| (run[0].0, run.iter().map(|atom| atom.1).sum::<f64>())).unzip();
        let rule = Rule::normalised(points, masses);
        let (mut below, mut above) = (vec![0.0], vec![0.0]);
        for (index, (first, last)) in rule.weights.iter().zip(rule.weights.iter().rev()).enumerate() {
            below.push(below[index] + first);
            above.push(above[index] + last);
        }
        above.reverse();
        Self { rule: Arc::new(rule), below, above }
    }

    pub fn len(&self) -> usize {
        self.rule.points.len()
    }

    pub fn support(&self) -> [f64; 2] {
        [self.rule.points[0], self.rule.points[self.len() - 1]]
    }

    pub fn mass(&self, side: Side, x: f64) -> f64 {
        side.pick([&self.below, &self.above])[self.rule.points.partition_point(|&point| point <= x)]
    }

    /// The quantile at the level Φ(`score`).
    pub fn quantile(&self, score: f64) -> f64 {
        self.rule.points[match Side::at(score) {
            (Side::Lower, tail) => self.below[1..self.len()].partition_point(|&mass| mass < tail),
            (Side::Upper, tail) => self.above[1..self.len()].partition_point(|&mass| mass > tail),
        }]
    }

    /// The value that a uniform draw stands for.
    pub fn at_level(&self, draw: f64) -> f64 {
        self.rule.points[self.below[1..self.len()].partition_point(|&mass| mass <= draw)]
    }
}

/// The jumps of a distribution function, if they hold all of its mass.
pub(super) fn jumps(tails: &Tails) -> Option<Vec<(f64, f64)>> {
    let cdf = |x: f64| tails.mass(Side::Lower, x);
    let (mut low, high) = match tails.support {
        [low, high] if low.is_finite() && high.is_finite() => (low.next_down(), high),
        _ => {
            let [low, high] = [-1.0, 1.0].map(|sign| tails.quantile(sign * NORMAL_REACH, 0.0, 1.0));
            (low.next_down(), high)
        }
    };
    let (mut atoms, mut found) = (Vec::new(), cdf(low));
    while 1.0 - found > LEAST_JUMP {
        let mut atom = high;
        loop {
            let middle = middle_float(low, atom);
            if !(low < middle && middle < atom) {
                break;
            }
            *if cdf(middle) > found + 0.5 * LEAST_JUMP { &mut atom } else { &mut low } = middle;
        }
        let mass = cdf(atom) - cdf(low);
        if !(mass >= LEAST_JUMP && atoms.len() < MOST_FOUND) {
            return None;
        }
        atoms.push((atom, mass));
        (low, found) = (atom, cdf(atom));
    }
    (!atoms.is_empty()).then_some(atoms)
}
