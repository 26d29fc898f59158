//! Total cost, policies that never end, actions that cost +∞, and rare events.

use std::sync::atomic::{AtomicUsize, Ordering};

use quantized_mdp::prelude::*;
use quantized_mdp::{Error, Result, Situation};

use crate::{assert_covers, assert_refused, idle, orbit};

/// Thirty steps to go, each taken with the chance 0.6 if it is tried.
fn walk(objective: Objective) -> impl Mdp<State = f64, Action = bool> {
    let kernel = FiniteOutcomes::new(|x: f64, go: bool| [(x + f64::from(go), 0.6), (x, 0.4)]);
    let mdp = Problem::new(kernel, |_, _| 1.0, [false, true], objective).unwrap();
    mdp.terminal_states(|x| (x >= 30.0).then_some(7.0))
}

#[test]
fn total_cost_runs_until_the_process_ends() -> Result<()> {
    let (simulation, go) = (MonteCarlo::new(walk(Objective::Total)), |_: f64| true);
    assert_covers(simulation.evaluate(&go, &0.0)?, 57.0, 0.2);
    assert_covers(simulation.compare(&RandomPolicy::new(), &go, &0.0)?.difference, 50.0, 0.6);
    let path = simulation.trajectory(&go, &0.0, 1000)?;
    assert!(path.ended && path.costs.iter().sum::<f64>() == path.actions.len() as f64 + 7.0);
    // The walk spends as long on each of its thirty places.
    let states = simulation.occupation(&go, &0.0, 100_000)?;
    approx::assert_relative_eq!(states.iter().sum::<f64>() / states.len() as f64, 14.5, max_relative = 0.01);
    Ok(())
}

#[test]
fn a_policy_that_never_ends_is_found_out_on_a_path_or_two() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for objective in [Objective::Total, Objective::Discounted(1.0 - 1e-12), Objective::Discounted(1.0 - 1e-8)]
    {
        let (simulation, calls) = (MonteCarlo::new(walk(objective)), AtomicUsize::new(0));
        let rest = |_: f64| calls.fetch_add(1, Ordering::Relaxed) == usize::MAX;
        assert_refused(pool.install(|| simulation.evaluate(&rest, &0.0)), "never ends");
        assert!(calls.swap(0, Ordering::Relaxed) < 6_000_000);
        assert_refused(pool.install(|| simulation.occupation(&rest, &0.0, 100)), "never ends");
        assert!(calls.into_inner() < 9_000_000);
    }
}

#[test]
fn a_long_wait_can_be_allowed() -> Result<()> {
    let mdp = orbit(|x| x + 1.0, Objective::Total).terminal_states(|x| (x >= 5e6).then_some(0.0));
    let simulation = MonteCarlo::new(mdp).paths(2);
    assert_refused(simulation.evaluate(&idle, &0.0), "raise `max_stages`");
    assert_covers(simulation.max_stages(5_000_000).evaluate(&idle, &0.0)?, 5e6 * (5e6 - 1.0) / 2.0, 0.0);
    Ok(())
}

/// Takes the last action that it is told is feasible.
struct Greedy;

impl Policy<f64> for Greedy {
    type Action = f64;

    fn action(&self, _: &f64) -> Result<f64> {
        Ok(3.0)
    }

    fn decide(&self, _: &f64, situation: &mut Situation<'_, f64>) -> Result<f64> {
        Ok(*situation.actions.iter().rfind(|u| (situation.is_feasible)(u)).unwrap())
    }
}

#[test]
fn a_cost_of_infinity_rules_an_action_out() -> Result<()> {
    let kernel = Simulator::new(|x: f64, u: f64, _: &mut Stream| {
        assert!(u <= x, "the kernel was asked for an action that is not allowed");
        x
    });
    let (actions, objective) = ([0.0, 1.0, 2.0, 3.0], Objective::Discounted(0.5));
    let mdp = Problem::new(kernel, |x, u| if u <= x { -u } else { f64::INFINITY }, actions, objective)?;
    for simulation in [MonteCarlo::new(&mdp), MonteCarlo::new(&mdp).along_substeps()] {
        assert!(matches!(simulation.evaluate(&|_: f64| 3.0, &2.0), Err(Error::InfeasibleAction { .. })));
        assert!(matches!(
            simulation.evaluate(&RandomPolicy::new(), &-1.0),
            Err(Error::NoFeasibleAction { .. })
        ));
        assert_covers(simulation.evaluate(&Greedy, &2.0)?, -4.0, 1e-3);
        assert_covers(simulation.evaluate(&RandomPolicy::new(), &2.0)?, -2.0, 0.04);
    }

    // The bin is learned where all but the last action are allowed, and asked where only two are.
    let mut learner = QLearning::new(UniformQuantizer::new(0.0, 4.0, 1)?, &actions, objective)?;
    Explorer::new(&mdp, 2.0).run(&mut learner, 10_000)?;
    let table = learner.table()?;
    assert_eq!((table.action(&2.0)?, table.action_values(0)?[3]), (2.0, f64::INFINITY));
    assert_covers(MonteCarlo::new(&mdp).evaluate(&table, &1.0)?, -2.0, 1e-3);
    assert_eq!(Explorer::new(&mdp, 1.0).epsilon_greedy(table, 0.5).run(&mut learner, 100)?.steps, 100);
    let stubborn = Explorer::new(&mdp, 1.0).rule(|_, _| 3).run(&mut learner, 100);
    assert!(matches!(stubborn, Err(Error::InfeasibleAction { .. })));
    Ok(())
}

/// From the state 0, the state 1 is reached with this `chance`, and costs 1/`chance` more than `base`. All rests at 2.
fn accident(chance: f64, base: f64, objective: Objective) -> impl Mdp<State = f64, Action = ()> {
    let kernel = FiniteOutcomes::new(move |x: f64, ()| {
        let chance = if x == 0.0 { chance } else { 0.0 };
        [(1.0, chance), (2.0, 1.0 - chance)]
    });
    Problem::new(kernel, move |x, ()| base + f64::from(x == 1.0) / chance, [()], objective).unwrap()
}

#[test]
fn more_paths_are_drawn_until_a_rare_event_shows() -> Result<()> {
    for (base, objective, exact) in
        [(0.0, Objective::horizon(2), 1.0), (1.0, Objective::Discounted(0.5), 2.5)]
    {
        let mut extended = 0;
        for seed in 0..30 {
            let cost = MonteCarlo::new(accident(2e-3, base, objective)).seed(seed).evaluate(&idle, &0.0)?;
            assert!(cost.std_error() > 0.01 && !cost.saw_no_spread(), "{cost:?}");
            if cost.paths() > 1000 {
                assert_covers(cost, exact, 0.2);
                extended += 1;
            }
        }
        assert!(extended > 0);
    }
    let rarer = MonteCarlo::new(accident(2e-5, 0.0, Objective::horizon(2))).evaluate(&idle, &0.0)?;
    assert!(rarer.mean() > 0.0 && (rarer.mean() - 1.0).abs() < 4.0 * rarer.std_error(), "{rarer:?}");
    Ok(())
}

#[test]
fn paths_that_all_agree_say_so_unless_nothing_is_random() -> Result<()> {
    let simulation = MonteCarlo::new(accident(1e-12, 1.0, Objective::horizon(2)));
    let (capped, counted) =
        (simulation.evaluate(&idle, &0.0)?, simulation.paths(1000).evaluate(&idle, &0.0)?);
    assert_eq!(
        [capped, counted].map(|cost| (cost.paths(), cost.saw_no_spread())),
        [(1 << 20, true), (1000, true)]
    );

    let same = MonteCarlo::new(walk(Objective::Total)).compare(&|_: f64| true, &|_: f64| true, &0.0)?;
    assert!(same.difference.saw_no_spread() && !same.first.saw_no_spread() && same.first.paths() == 16_000);

    let certain = MonteCarlo::new(accident(1.0, 1.0, Objective::horizon(2))).evaluate(&idle, &0.0)?;
    let noiseless = MonteCarlo::new(orbit(|x| x, Objective::Discounted(0.9))).evaluate(&idle, &1.0)?;
    assert_eq!([certain, noiseless].map(|cost| (cost.paths(), cost.saw_no_spread())), [(1000, false); 2]);
    Ok(())
}
