//! Rules of a few points, for a model that is smooth in its shocks. A search scores many controls at each node, and
//! cannot afford the full rule for each.

use std::sync::Arc;

use crate::scalar_law::{Rule, ScalarLaw};

/// The number of short rules: Gauss–Hermite's of three and of five points, and then a midpoint rule of so many.
pub(crate) const SHORT_RULES: usize = 3;
const MIDPOINTS: usize = 20;

/// The short rule on one `rung` for the standard normal law.
pub(super) fn short_rule(rung: usize) -> Rule {
    let root = 10.0_f64.sqrt();
    let (inner, outer) = ((5.0 - root).sqrt(), (5.0 + root).sqrt());
    let (near, far) = ((7.0 + 2.0 * root) / 60.0, (7.0 - 2.0 * root) / 60.0);
    match rung {
        0 => Rule {
            points: vec![-(3.0_f64.sqrt()), 0.0, 3.0_f64.sqrt()],
            weights: vec![1.0 / 6.0, 2.0 / 3.0, 1.0 / 6.0],
        },
        1 => Rule {
            points: vec![-outer, -inner, 0.0, inner, outer],
            weights: vec![far, near, 8.0 / 15.0, near, far],
        },
        _ => Rule::normal(MIDPOINTS),
    }
}

/// A rule for the standard normal law, carried through the quantiles of a continuous `law`.
pub(super) fn carried(normal: &Rule, law: &ScalarLaw) -> Arc<Rule> {
    let points = normal.points.iter().map(|&score| law.quantile(score)).collect();
    Arc::new(Rule { points, weights: normal.weights.clone() })
}
