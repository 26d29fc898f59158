//! What the tests share.

use quantized_mdp::prelude::*;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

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

/// A model with three actions, and its optimal values: each cost is set so that `bias` and `gain` solve the
/// Bellman equation, with a surcharge on all actions but one.
pub fn planted(
    bias: &[f64],
    gain: f64,
    objective: Objective,
    row: impl Fn(usize, usize) -> Vec<(usize, f64)>,
) -> (FiniteMdp, Vec<f64>) {
    let discount = objective.discount();
    let mdp = model((0..3 * bias.len()).map(|pair| {
        let (state, action) = (pair / 3, pair % 3);
        let successors = row(state, action);
        let expected: f64 = successors.iter().map(|&(next, probability)| probability * bias[next]).sum();
        let surcharge = if action == 3 * state / bias.len() { 0.0 } else { 1e-5 };
        (state, action, gain + bias[state] - discount * expected + surcharge, successors)
    }));
    let value = |bias: &f64| if discount == 1.0 { gain } else { bias + gain / (1.0 - discount) };
    (mdp, bias.iter().map(value).collect())
}

pub fn generator(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order: Vec<_> = (0..count).collect();
    order.shuffle(&mut generator(seed));
    order
}
