//! What is refused, and how.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::models::model;

#[test]
fn a_bad_row_is_named_and_leaves_no_trace() {
    let mut rows = FiniteMdp::builder(2);
    let message = rows.push(0, 0, 1.0, [(0, 0.9), (1, 0.9)]).unwrap_err().to_string();
    assert_eq!(message, "state 0, action 0: the sum of the probabilities is 1.8, but must be 1");
    for (cost, successors, culprit) in [
        (f64::NAN, vec![(0, 1.0)], "cost"),
        (f64::INFINITY, vec![(0, 1.0)], "cost"),
        (0.0, vec![(2, 1.0)], "successor"),
        (0.0, vec![(0, 1.5), (1, -0.5)], "probability"),
        (0.0, vec![(0, f64::NAN)], "probability"),
        (0.0, vec![(0, 1e308), (1, 1e308)], "sum of the probabilities"),
        (0.0, vec![(0, 0.6), (0, 0.6)], "sum of the probabilities"),
    ] {
        for result in [rows.push(1, 3, cost, successors.clone()), rows.push_ending(1, 3, cost, successors)] {
            assert!(
                matches!(result, Err(Error::InvalidRow { state: 1, action: 3, what, .. }) if what == culprit)
            );
        }
    }
    assert!(matches!(rows.push(0, 0, 0.0, []), Err(Error::InvalidRow { value: 0.0, .. })));
    assert!(matches!(rows.push(2, 0, 0.0, [(0, 1.0)]), Err(Error::IndexOutOfRange { index: 2, .. })));

    rows.push(1, 0, 1.0, [(1, 0.25), (0, 0.5), (1, 0.25)]).unwrap();
    assert_eq!(rows.clone().build().unwrap_err(), Error::NoFeasibleAction { state: "0".into() });
    rows.push(0, 0, 1.0, [(0, 1.0), (1, 0.0)]).unwrap();
    let mdp = rows.clone().build().unwrap();
    assert_eq!((mdp.action_count(), mdp.row(0, 0)), (1, Some(vec![(0, 1.0)])));
    assert_eq!(mdp.row(1, 0), Some(vec![(0, 0.5), (1, 0.5)]));
    assert_eq!((mdp.row(2, 0), mdp.cost(0, usize::MAX)), (None, None));
    rows.push(1, 0, 2.0, [(1, 1.0)]).unwrap();
    assert_eq!(rows.build().unwrap_err(), Error::DuplicateRow { state: 1, action: 0 });
}

#[test]
fn huge_counts_allocate_nothing() {
    let too_large = |error: Option<Error>, culprit: &str| {
        assert!(matches!(error, Some(Error::TooLarge { what, .. }) if what == culprit), "{error:?}");
    };
    let empty = FiniteMdp::builder(0).build();
    assert!(matches!(empty, Err(Error::InvalidParameter { name: "the number of states", .. })));
    assert!(matches!(FiniteMdp::builder(usize::MAX).build(), Err(Error::NoFeasibleAction { .. })));
    too_large(FiniteMdp::builder(usize::MAX).push(0, 0, 0.0, [(0, 1.0)]).err(), "the list of states");
    too_large(FiniteMdp::builder(1).push(0, usize::MAX, 0.0, [(0, 1.0)]).err(), "the list of actions");
    too_large(
        FiniteMdp::builder(1).memory_limit(1000).push(0, 0, 0.0, std::iter::repeat((0, 0.0))).err(),
        "one row",
    );

    let mdp = model([(0, 4_000_000_000, 1.0, vec![(0, 1.0)])]);
    assert_eq!(Solver::new().solve(&mdp, Objective::Average).unwrap().policy(), [4_000_000_000]);
    too_large(mdp.action_values(&[0.0], 0.5).err(), "the table of action values");
    too_large(Solver::new().solve(&mdp, Objective::horizon(usize::MAX)).err(), "a table for every stage");
    too_large(Solver::new().memory_limit(8).solve(&mdp, Objective::Average).err(), "the solver");
}

#[test]
fn bad_settings_and_arguments_are_refused() {
    let mdp = model([(0, 1, 1.0, vec![(0, 1.0)])]);
    let (solver, objective) = (Solver::new(), Objective::Discounted(0.5));
    let errors = [
        solver.clone().tolerance(f64::NAN).solve(&mdp, objective).err(),
        solver.clone().tolerance(0.0).occupation(&mdp, &[1], &[1.0], 0.5).err(),
        solver.clone().max_sweeps(0).solve(&mdp, objective).err(),
        solver.clone().max_sweeps(2).solve(&mdp, Objective::horizon(3)).err(),
        solver.solve(&mdp, Objective::Discounted(1.0)).err(),
        solver.solve(&mdp, Objective::horizon(0)).err(),
        solver.solve_from(&mdp, objective, &[f64::NAN]).err(),
        solver.solve_with_terminal_cost(&mdp, Objective::horizon(1), &[f64::INFINITY]).err(),
        solver.occupation(&mdp, &[1], &[1.0], 1.0).err(),
        solver.stationary_distribution(&mdp, &[1], &[0.5]).err(),
        mdp.sweep(&[0.0], 1.5).err(),
        mdp.action_values(&[f64::NEG_INFINITY], 0.5).err(),
    ];
    let culprits = [
        "the tolerance",
        "the tolerance",
        "the most sweeps",
        "the most sweeps",
        "the discount",
        "the number of stages",
        "a starting value",
        "a terminal cost",
        "the discount",
        "the sum of the starting probabilities",
        "the discount",
        "a value",
    ];
    for (error, culprit) in errors.into_iter().zip(culprits) {
        assert!(matches!(error, Some(Error::InvalidParameter { name, .. }) if name == culprit), "{error:?}");
    }
    assert!(matches!(
        solver.solve_from(&mdp, objective, &[]),
        Err(Error::WrongLength { what: "starting values", .. })
    ));
    assert!(matches!(
        solver.evaluate(&mdp, &[1, 1], objective),
        Err(Error::WrongLength { expected: 1, found: 2, .. })
    ));
    assert!(matches!(solver.evaluate(&mdp, &[0], objective), Err(Error::InfeasibleAction { .. })));
    assert!(matches!(
        solver.solve_with_terminal_cost(&mdp, objective, &[0.0]),
        Err(Error::Unsupported { method: "a terminal cost", .. })
    ));
}
