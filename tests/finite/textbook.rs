//! Problems from the literature, by every method.

use quantized_mdp::prelude::*;

use crate::models::{assert_values, model, solutions};

#[test]
fn putermans_two_states() {
    let mdp = model([
        (0, 0, -5.0, vec![(0, 0.5), (1, 0.5)]),
        (0, 1, -10.0, vec![(1, 1.0)]),
        (1, 0, 1.0, vec![(1, 1.0)]),
    ]);
    for (discount, values, action) in [(0.95, [60.0 / 7.0, 20.0], 0), (0.9, [-1.0, 10.0], 1)] {
        for solution in solutions(&mdp, Objective::Discounted(discount)) {
            assert_values(&solution, &values, 1e-13);
            assert_eq!(solution.policy(), [action, 0]);
        }
    }
}

#[test]
fn forest_management() {
    let wait = (0..3).map(|age| (age, 0, [0.0, 0.0, -4.0][age], vec![(0, 0.1), (2.min(age + 1), 0.9)]));
    let cut = (0..3).map(|age| (age, 1, -(age as f64), vec![(0, 1.0)]));
    for solution in solutions(&model(wait.chain(cut)), Objective::Discounted(0.9)) {
        assert_values(&solution, &[-26.244, -29.484, -33.484], 1e-13);
        assert_eq!(solution.policy(), [0, 0, 0]);
    }
}

#[test]
fn storage_and_consumption() {
    let mdp = model((0..16).flat_map(|stock: usize| {
        (0..=stock.min(5)).map(move |kept| {
            let harvests = (kept..=kept + 10).map(|next| (next, 1.0 / 11.0));
            (stock, kept, -((stock - kept) as f64).sqrt(), harvests.collect())
        })
    }));
    for solution in solutions(&mdp, Objective::Discounted(0.9)) {
        assert_eq!(solution.policy(), [0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 5, 5, 5]);
        for (stock, value) in [(0, -19.01740222), (5, -21.30873018), (10, -22.3845048), (15, -23.27761762)] {
            assert!((solution.values()[stock] - value).abs() <= solution.error_bound() + 1e-8);
        }
    }
}

#[test]
fn howards_taxicab() {
    let table = [
        (0, 0, -8.0, [8, 4, 4]),
        (0, 1, -2.75, [1, 12, 3]),
        (0, 2, -4.25, [4, 2, 10]),
        (1, 0, -16.0, [8, 0, 8]),
        (1, 1, -15.0, [1, 14, 1]),
        (2, 0, -7.0, [4, 4, 8]),
        (2, 1, -4.0, [2, 12, 2]),
        (2, 2, -4.5, [12, 1, 3]),
    ];
    let mdp = model(table.map(|(town, action, cost, sixteenths)| {
        (town, action, cost, (0..).zip(sixteenths.map(|count| f64::from(count) / 16.0)).collect())
    }));
    for solution in solutions(&mdp, Objective::Average) {
        assert_values(&solution, &[-1588.0 / 119.0; 3], 1e-14);
        assert_eq!(solution.gain(), Some(solution.values()[0]));
        assert_eq!(solution.policy(), [1, 1, 1]);
        let bias = solution.relative_values();
        assert!((bias[0] - bias[2] - 20.0 / 17.0).abs() < 1e-6);
        assert!((bias[1] - bias[2] + 1506.0 / 119.0).abs() < 1e-6);
    }
    for solution in solutions(&mdp, Objective::Discounted(0.9)) {
        assert_values(&solution, &[-121.6534711, -135.3062755, -122.8369031], 1e-7);
        assert_eq!((solution.policy(), solution.gain()), (&[1, 1, 1][..], None));
    }
}

#[test]
fn sutton_and_bartos_gridworld() {
    let mdp = model((0..100).map(|pair| {
        let (cell, action) = (pair / 4, pair % 4);
        let (down, right) = [(-1, 0), (1, 0), (0, -1), (0, 1)][action];
        let (cost, next) = match (cell, cell as i32 / 5 + down, cell as i32 % 5 + right) {
            (1, ..) => (-10.0, 21),
            (3, ..) => (-5.0, 13),
            (_, row @ 0..5, column @ 0..5) => (0.0, (5 * row + column) as usize),
            _ => (1.0, cell),
        };
        (cell, action, cost, vec![(next, 1.0)])
    }));
    let values = [
        [-21.97748529, -24.4194281, -21.97748529, -19.4194281, -17.47748529],
        [-19.77973676, -21.97748529, -19.77973676, -17.80176308, -16.02158677],
        [-17.80176308, -19.77973676, -17.80176308, -16.02158677, -14.4194281],
        [-16.02158677, -17.80176308, -16.02158677, -14.4194281, -12.97748529],
        [-14.4194281, -16.02158677, -14.4194281, -12.97748529, -11.67973676],
    ];
    for solution in solutions(&mdp, Objective::Discounted(0.9)) {
        assert_values(&solution, values.as_flattened(), 1e-8);
    }
    for solution in solutions(&mdp, Objective::Average) {
        assert_values(&solution, &[-2.0; 25], 0.0);
    }
}
