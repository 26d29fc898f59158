use std::ops::ControlFlow;

use quantized_mdp::prelude::*;
use quantized_mdp::{CoupledQLearning, Result};

use crate::harness::{Arguments, withstands};
use crate::models::regulator;
use crate::solving::line;

const ACTIONS: [f64; 2] = [-0.5, 0.5];
const DISCOUNTED: Objective = Objective::Discounted(0.8);

/// Feeds a learner one transition many times over, and then a path.
fn feed<L: Learner<State = f64>>(mut learner: L, given: &Arguments) -> Result<L> {
    let (state, next) = (given.number(0.1), Some(given.number(0.2)));
    learner.observe_all(&vec![
        Transition { state, action: given.index(0), cost: given.number(1.0), next };
        600
    ])?;
    learner.observe_path(&given.numbers(&[0.1, 0.2]), &[given.index(0)], &given.numbers(&[1.0]))?;
    Ok(learner)
}

fn tabular(given: &Arguments, rule: UpdateRule) -> Result<f64> {
    let learner =
        QLearning::new(line(given)?, &given.list(&ACTIONS), Objective::Discounted(given.number(0.8)))?;
    feed(learner.with_rule(rule)?, given)?.table()?.value(&given.number(0.1))
}

type Features = fn(f64, f64, &mut [f64]);

fn linear(given: &Arguments) -> Result<LinearQLearning<f64, f64, Features>> {
    let features: Features = |x, _, out| out[0] = x.cos();
    LinearQLearning::new(
        given.size(1),
        features,
        &given.list(&ACTIONS),
        Objective::Discounted(given.number(0.8)),
    )?
    .with_step_size(StepSize::Constant(given.number(0.1)))?
    .with_weights(&given.numbers(&[1.0]))
}

#[test]
fn empirical_model() {
    withstands(|given| {
        let model = EmpiricalModel::new(
            line(given)?,
            &given.list(&ACTIONS),
            Objective::Discounted(given.number(0.8)),
        )?;
        let mut model = feed(model, given)?;
        model.merge(&model.clone())?;
        model.coverage().visits(given.index(0))?;
        let table = NearestBin::new(model.table()?)?;
        table.table().action_values(given.index(0))?;
        Ok((model.finite_mdp()?.state_count(), table.action(&given.number(2.0))?))
    });
}

#[test]
fn empirical_horizon() {
    withstands(|given| {
        let (objective, limit) = (Objective::horizon(given.size(2)), given.cap(1 << 20).min(1 << 30) as u64);
        let mut model =
            feed(EmpiricalModel::with_memory_limit(line(given)?, &ACTIONS, objective, limit)?, given)?;
        model.observe_terminal_cost(&given.number(0.2), given.number(1.0))?;
        model.table()?.value(&0.1)
    });
}

#[test]
fn nearest_by_distance() {
    withstands(|given| {
        let limit = given.cap(1 << 20).min(1 << 30) as u64;
        let learner = QLearning::with_memory_limit(line(given)?, &ACTIONS, Objective::Average, limit)?;
        let unit = given.limit(1.0);
        NearestBin::by_distance(feed(learner, given)?.table()?, |a, b| unit * (a - b).abs())?.action(&2.0)
    });
}

#[test]
fn averaged_rule() {
    withstands(|given| tabular(given, UpdateRule::Averaged(StepSize::RescaledLinear(given.number(0.2)))));
}

#[test]
fn plain_rule() {
    withstands(|given| {
        let step_size = StepSize::Polynomial(given.number(0.7));
        tabular(given, UpdateRule::Plain { step_size, initial_value: given.number(1.0) })
    });
}

#[test]
fn speedy_rule() {
    withstands(|given| tabular(given, UpdateRule::Speedy));
}

#[test]
fn variance_reduced_rule() {
    withstands(|given| tabular(given, UpdateRule::VarianceReduced));
}

#[test]
fn linear_features() {
    withstands(|given| feed(linear(given)?, given)?.value(&given.number(0.1)));
}

#[test]
fn coupled_features() {
    withstands(|given| feed(CoupledQLearning::new(linear(given)?), given)?.linear().value(&0.1));
}

#[test]
fn explorer() {
    withstands(|given| {
        let mdp = regulator(given, DISCOUNTED)?;
        let mut learner = QLearning::new(line(given)?, mdp.actions(), DISCOUNTED)?;
        Explorer::new(&mdp, given.number(0.0))
            .chains(given.size(2))
            .restart_every(given.cap(10) as u64)
            .epsilon_greedy(|_| -0.5, given.number(0.5))
            .observer(
                |progress| if progress.done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
            )
            .run(&mut learner, given.any_count(100) as u64)
    });
}

#[test]
fn explorer_closures() {
    withstands(|given| {
        let mdp = regulator(given, DISCOUNTED)?;
        let mut learner = EmpiricalModel::new(line(given)?, mdp.actions(), DISCOUNTED)?;
        let (start, action) = (given.number(0.0), given.index(0));
        Explorer::new(&mdp, 0.0)
            .independent_states(move |_| start)
            .rule(move |_, _| action)
            .run(&mut learner, 100)
    });
}
