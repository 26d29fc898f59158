//! Total cost and discounts near one, where some policies never end.

use std::ops::ControlFlow;

use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::models::{METHODS, Row, model, solutions};

pub const UNDISCOUNTED: [Objective; 2] = [Objective::Total, Objective::Discounted(1.0 - 1e-12)];

#[test]
fn bold_play_is_preferred_to_a_stake_of_zero() {
    for (objective, prize) in
        UNDISCOUNTED.into_iter().flat_map(|objective| [1.0, 1e-30, 1e30].map(|p| (objective, p)))
    {
        let bets = (1..32_usize).flat_map(|x| {
            (0..=x.min(32 - x)).map(move |stake| (x, stake, 0.0, vec![(x + stake, 0.3), (x - stake, 0.7)]))
        });
        let mdp = model(bets.chain([(0, 0, 0.0, vec![]), (32, 0, -prize, vec![])]));
        for solution in solutions(&mdp, objective) {
            assert_eq!((solution.policy()[8], solution.policy()[16]), (8, 16));
            assert!(solution.policy()[1..32].iter().all(|&stake| stake > 0));
            assert!((solution.values()[8] / prize + 0.09).abs() < 1e-9);
        }
    }
}

#[test]
fn a_trap_is_infinite_and_is_avoided() {
    let mdp = model([
        (0, 0, 1.0, vec![(1, 1e-9), (3, 1.0 - 1e-9)]),
        (0, 1, 7.0, vec![(3, 1.0)]),
        (1, 0, 0.0, vec![(2, 1.0)]),
        (2, 0, 1e-9, vec![(1, 1.0)]),
        (3, 0, 0.0, vec![(3, 1.0)]),
    ]);
    let inf = f64::INFINITY;
    for solution in solutions(&mdp, Objective::Total) {
        assert!(
            (solution.values()[0] - 7.0).abs() <= solution.error_bound() && solution.error_bound() < 1e-7
        );
        assert_eq!((&solution.values()[1..], solution.policy()[0]), (&[inf, inf, 0.0][..], 1));
        let again = Solver::new().solve_from(&mdp, Objective::Total, solution.values()).unwrap();
        assert!((again.values()[0] - 7.0).abs() < 1e-7 && again.values()[1] == inf);
    }
    assert_eq!(
        Solver::new().evaluate(&mdp, &[0; 4], Objective::Total).unwrap().values(),
        [inf, inf, inf, 0.0]
    );
}

/// Two rooms of 1500 states with long rows. The first has a way out, and the second has none. In the first, action 0
/// stays put at the cost `resting`, and action 1 is free but may slip into the second.
fn rooms(resting: f64, moving: f64, trapped: f64) -> FiniteMdp {
    let mix = |s: usize, total: f64| -> Vec<_> {
        (1..=50).map(|k| (s / 1500 * 1500 + (s * (2 * k + 5) + k * k) % 1500, total / 50.0)).collect()
    };
    let rows = (0..1500).flat_map(|s| -> [Row; 4] {
        let slip = [mix(s, 0.5), vec![(1500 + s, 1e-3)]].concat();
        let cost = trapped * (1 + s % 2) as f64;
        [
            (s, 0, resting, mix(s, 1.0)),
            (s, 1, 0.0, slip),
            (s, 2, moving, mix(s, 0.9)),
            (1500 + s, 0, cost, mix(1500 + s, 1.0)),
        ]
    });
    model(rows)
}

#[test]
fn long_rows_with_traps_and_free_cycles() {
    for objective in UNDISCOUNTED {
        for (resting, moving, value, action) in
            [(1.0, 2.0, 20.0, 2), (0.0, 2.0, 0.0, 0), (0.0, 0.0, 0.0, 2), (0.0, -2.0, -20.0, 2)]
        {
            let solution = Solver::new().max_sweeps(3000).solve(&rooms(resting, moving, 1.0), objective);
            let solution =
                solution.unwrap_or_else(|error| panic!("{objective:?}, {resting}, {moving}: {error}"));
            assert_eq!(solution.policy()[..1500], [action; 1500]);
            assert!(solution.values()[..1500].iter().all(|found| (found - value).abs() < 2e-7));
            assert!(solution.values()[1500..].iter().all(|&found| found > 1e12));
        }
    }
}

#[test]
fn a_negative_cycle_is_refused() {
    let exit = (0, 1, 5.0, vec![]);
    let cycle = [(0, 0, 1.0, vec![(1, 1.0)]), (1, 0, -1.001, vec![(0, 1.0)])];
    let small = [model(cycle.clone()), model(cycle.into_iter().chain([exit]))];
    for mdp in small.into_iter().chain([rooms(-1.0, 2.0, 1.0), rooms(1.0, 2.0, -1.0)]) {
        for method in METHODS {
            let result =
                Solver::new().method(method).solve(&mdp, Objective::Total).map(|solution| solution.sweeps());
            assert!(matches!(result, Err(Error::NegativeCycle { .. })), "{method:?}: {result:?}");
        }
    }
}

#[test]
fn a_long_lifetime_is_summed() {
    for chance in [1e-3, 1e-6, 1e-9] {
        let mut rows = FiniteMdp::builder(2);
        rows.push(0, 0, 1.0, [(0, 1.0 - chance), (1, chance)]).unwrap();
        rows.push_ending(1, 0, 0.0, []).unwrap();
        let solution = Solver::new().solve(&rows.build().unwrap(), Objective::Total).unwrap();
        assert!((solution.values()[0] - 1.0 / chance).abs() <= solution.error_bound());
        assert!(solution.error_bound() * chance <= (1e-14 / chance).max(1e-8));
    }
}

#[test]
fn an_unfinished_total_has_no_finite_bound() {
    let mdp = model([(0, 0, 1.0, vec![(0, 0.99)])]);
    let result = Solver::new().max_sweeps(9).solve(&mdp, Objective::Total);
    assert!(
        matches!(result, Err(Error::NotConverged { sweeps: ..=9, remedy, .. }) if remedy.contains("max_sweeps"))
    );
    let stopped = Solver::new().observer(|_| ControlFlow::Break(())).solve(&mdp, Objective::Total).unwrap();
    assert!(stopped.was_stopped() && stopped.error_bound() == f64::INFINITY);
}
