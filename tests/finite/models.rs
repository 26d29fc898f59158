//! What the tests share.

use quantized_mdp::prelude::*;

pub const METHODS: [Method; 4] =
    [Method::Automatic, Method::ValueIteration, Method::ModifiedPolicyIteration, Method::PolicyIteration];

/// A state, an action, its cost and its successors.
pub type Row = (usize, usize, f64, Vec<(usize, f64)>);

/// A model in which any row may end.
pub fn model(rows: impl IntoIterator<Item = Row>) -> FiniteMdp {
    let rows: Vec<_> = rows.into_iter().collect();
    let mut builder = FiniteMdp::builder(rows.iter().map(|row| row.0 + 1).max().unwrap());
    for (state, action, cost, successors) in rows {
        if successors.iter().map(|entry| entry.1).sum::<f64>() < 1.0 - 1e-10 {
            builder.push_ending(state, action, cost, successors).unwrap();
        } else {
            builder.push(state, action, cost, successors).unwrap();
        }
    }
    builder.build().unwrap()
}

/// The solution by each method, with default settings otherwise.
pub fn solutions(mdp: &FiniteMdp, objective: Objective) -> [Solution; 4] {
    METHODS.map(|method| {
        let solution = Solver::new().method(method).solve(mdp, objective);
        solution.unwrap_or_else(|error| panic!("{method:?}, {objective:?}: {error}"))
    })
}

/// Asserts that the bound holds against values known to within `slack`, and that it is tight.
#[track_caller]
pub fn assert_values(solution: &Solution, exact: &[f64], slack: f64) {
    let bound = solution.error_bound();
    let largest =
        exact.iter().chain(solution.relative_values()).fold(0.0, |most, value| value.abs().max(most));
    assert!(bound <= 1.01e-8 * largest, "a bound of {bound:e} on values up to {largest:e}");
    assert_eq!(solution.values().len(), exact.len());
    for (state, (found, exact)) in solution.values().iter().zip(exact).enumerate() {
        assert!(
            (found - exact).abs() <= bound + slack,
            "state {state}: {found} for {exact}, bound {bound:e}"
        );
    }
}
