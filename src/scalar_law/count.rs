//! Rules for laws on the whole numbers.

use std::sync::Arc;

use super::atoms::Atoms;
use super::rule::Rule;
use super::tails::Tails;
use crate::point::linspace;

/// The normal score up to which values count as likely. It leaves out under 10⁻¹⁴ of the mass in each tail.
const REACH: f64 = 7.7;
/// The points that any rule may have. Two such shocks together still fit a tensor rule.
const LEAST_BUDGET: usize = 256;
/// The points that no rule passes, since each costs a call of the model for every state and action.
const MOST_BUDGET: usize = 1 << 14;
/// A grouped rule has one group, of two points, for this many points of its budget. The rest go to the bulk.
const BUDGET_PER_GROUP: usize = 8;
/// The pieces from whose masses a group's mean and spread are found.
const PIECES: usize = 16;

/// The most points in the rule of a count. It grows faster than the `size` of a continuous law's rule: large sizes
/// are asked of a single shock, and there an exact sum is worth its cost.
pub(super) fn rule_budget(size: usize) -> usize {
    (size / 4).saturating_pow(2).clamp(LEAST_BUDGET, MOST_BUDGET)
}

/// The likely values with their masses, unless no rule could hold them all.
pub(super) fn list(tails: &Tails) -> Option<Atoms> {
    let [first, last] = [-REACH, REACH].map(|score| tails.quantile(score, 0.0, 1.0));
    let atoms = (last - first < MOST_BUDGET as f64).then(|| singles(tails, first - 1.0, last))?;
    atoms.iter().any(|atom| atom.1 > 0.0).then(|| Atoms::new(atoms))
}

/// A rule of at most about `budget` whole numbers. The likeliest have their own masses. The others are cut into groups
/// at even steps of the normal score, and two of each group keep its mass and its mean, and nearly its spread.
pub(super) fn grouped_rule(tails: &Tails, quantile: &dyn Fn(f64) -> f64, budget: usize) -> Rule {
    let groups = budget / BUDGET_PER_GROUP;
    let mut edges: Vec<f64> = linspace(-REACH, REACH, groups + 1).into_iter().map(quantile).collect();
    edges[0] -= 1.0;
    let room = (budget - 2 * (groups + 2)) as f64;
    let bulk_mass = |start: f64| tails.between(start, start + room);
    let start =
        edges.iter().copied().max_by(|&a, &b| bulk_mass(a).total_cmp(&bulk_mass(b))).unwrap_or(edges[0]);
    let end = (start + room).min(edges[groups]);
    edges.retain(|&edge| edge <= start || edge > end);
    edges.push(end);
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    let mut atoms = singles(tails, start, end);
    for group in edges.windows(2).filter(|group| group[0] != start || group[1] != end) {
        atoms.extend(representatives(tails, group[0], group[1]));
    }
    // A broken distribution function gives no mass. The point then carries its NaN to whoever reads the rule.
    if !atoms.iter().any(|atom| atom.1 > 0.0) {
        atoms.push((f64::NAN, 1.0));
    }
    Arc::unwrap_or_clone(Atoms::new(atoms).rule)
}

/// Each value in (`low`, `high`], with its mass.
fn singles(tails: &Tails, low: f64, high: f64) -> Vec<(f64, f64)> {
    let values = (1..=(high - low) as usize).map(|offset| low + offset as f64);
    values.map(|value| (value, tails.between(value - 1.0, value))).collect()
}

/// Two values that stand for those in (`low`, `high`].
fn representatives(tails: &Tails, low: f64, high: f64) -> [(f64, f64); 2] {
    let width = high - low;
    let cut = |piece: usize| (width * piece as f64 / PIECES as f64).round();
    let [mut mass, mut sum, mut squares] = [0.0; 3];
    for (start, end) in
        (0..PIECES).map(|piece| (cut(piece), cut(piece + 1))).filter(|(start, end)| end > start)
    {
        let (share, middle) = (tails.between(low + start, low + end).max(0.0), (start + 1.0).midpoint(end));
        mass += share;
        sum += share * middle;
        squares += share * (middle * middle + ((end - start).powi(2) - 1.0) / 12.0);
    }
    let mean = sum / mass;
    let deviation = (squares / mass - mean * mean).max(0.0).sqrt();
    let first = (mean - deviation).round().max(1.0).min(mean.floor());
    let second = (mean + deviation * deviation / (mean - first)).round().min(width).max(mean.ceil());
    let share = if second > first { (mean - first) / (second - first) } else { 0.0 };
    [(low + first, mass * (1.0 - share)), (low + second, mass * share)]
}
