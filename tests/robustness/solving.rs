use std::ops::ControlFlow;

use quantized_mdp::Result;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::Exp;

use crate::harness::{Arguments, withstands};
use crate::models::{regulator, scheme};

const DISCOUNTED: Objective = Objective::Discounted(0.8);

pub fn line(given: &Arguments) -> Result<UniformQuantizer<f64>> {
    UniformQuantizer::new(given.number(-3.0), given.number(3.0), given.size(8))
}

fn horizon(given: &Arguments) -> Objective {
    Objective::FiniteHorizon { stages: given.size(3), discount: given.number(0.9) }
}

fn chain(given: &Arguments) -> Result<FiniteMdp> {
    let mut rows = FiniteMdp::builder(given.size(2));
    let successors = given.list(&[(0, 0.25), (1, 0.75)]).into_iter();
    let successors: Vec<_> =
        successors.map(|(next, chance)| (given.index(next), given.number(chance))).collect();
    rows.push(given.index(0), 0, given.number(1.0), successors)?;
    rows.push(1, 0, given.number(2.0), [(0, 1.0)])?;
    rows.build()
}

fn solver(given: &Arguments) -> Solver {
    Solver::new().tolerance(given.number(1e-6)).max_sweeps(given.cap(1000))
}

/// Everything that a plan can be asked about one state.
fn answers<M: Mdp<State = f64, Action = f64>>(planner: Planner<M>, given: &Arguments) -> Result<[f64; 6]> {
    let (plan, x) = (planner.solve(&line(given)?)?, given.number(0.5));
    let (value, error, outside) = (plan.value(&x)?, plan.error_estimate(&x)?, plan.mass_outside(&x)?);
    Ok([value, error, outside, plan.relative_value(&x)?, plan.action(&x)?, plan.table()?.value(&x)?])
}

/// A simulation that stops at its first report, so that any amount of work may be asked of it.
fn simulation<M: Mdp>(mdp: M, given: &Arguments) -> MonteCarlo<M> {
    MonteCarlo::new(mdp).paths(given.cap(20)).observer(|_| ControlFlow::Break(()))
}

#[test]
fn finite_discounted() {
    withstands(|given| {
        solver(given).solve_from(
            &chain(given)?,
            Objective::Discounted(given.number(0.9)),
            &given.numbers(&[1.0, 2.0]),
        )
    });
}

#[test]
fn finite_average() {
    withstands(|given| solver(given).solve(&chain(given)?, Objective::Average));
}

#[test]
fn finite_horizon() {
    withstands(|given| {
        Solver::new().solve_with_terminal_cost(&chain(given)?, horizon(given), &given.numbers(&[1.0, 2.0]))
    });
}

#[test]
fn finite_ending() {
    withstands(|given| {
        let mut rows = FiniteMdp::builder(1).memory_limit(given.cap(1 << 20) as u64);
        rows.push_ending(0, given.any_count(1), given.number(1.0), [(0, given.number(0.5))])?;
        let mdp = rows.build()?;
        let absent = (
            mdp.cost(given.any_count(0), given.any_count(0)),
            mdp.row(given.any_count(0), given.any_count(0)),
        );
        Ok((absent, mdp.action_values(&[1.0], 0.5)?.len(), Solver::new().solve(&mdp, DISCOUNTED)?))
    });
}

#[test]
fn finite_policy() {
    withstands(|given| solver(given).evaluate(&chain(given)?, &given.list(&[given.index(0), 0]), DISCOUNTED));
}

#[test]
fn finite_occupation() {
    withstands(|given| {
        solver(given).occupation(
            &chain(given)?,
            &[given.index(0), 0],
            &given.numbers(&[0.5, 0.5]),
            given.number(0.9),
        )
    });
}

#[test]
fn finite_stationary() {
    withstands(|given| {
        solver(given).stationary_distribution(&chain(given)?, &[0, 0], &given.numbers(&[0.5, 0.5]))
    });
}

#[test]
fn finite_sweep() {
    withstands(|given| chain(given)?.sweep(&given.numbers(&[1.0, 2.0]), given.number(0.9)));
}

#[test]
fn plan_discounted() {
    withstands(|given| {
        answers(Planner::new(regulator(given, Objective::Discounted(given.number(0.8)))?), given)
    });
}

#[test]
fn plan_average() {
    withstands(|given| {
        answers(Planner::new(regulator(given, Objective::Average)?).solver(solver(given)), given)
    });
}

#[test]
fn plan_horizon() {
    withstands(|given| {
        let plan = Planner::new(regulator(given, horizon(given))?).solve(&line(given)?)?;
        Ok((plan.value_at(given.index(0), &0.0)?, plan.action_at(given.index(0), &0.0)?))
    });
}

#[test]
fn plan_weighted() {
    withstands(|given| {
        let weighting = Weighting::WeightedSamples(given.numbers(&[0.1, 1.0]), given.numbers(&[1.0, 2.0]));
        answers(Planner::new(regulator(given, DISCOUNTED)?).weighting(weighting), given)
    });
}

#[test]
fn plan_with_an_overflow_bin() {
    withstands(|given| {
        let bins = OverflowQuantizer::new(line(given)?).with_representative(given.number(4.0));
        Planner::new(regulator(given, DISCOUNTED)?)
            .weighting(Weighting::Uniform)
            .solve(&bins)?
            .value(&given.number(9.0))
    });
}

#[test]
fn plan_sampled() {
    withstands(|given| {
        let noise = given.number(0.5);
        let kernel =
            Simulator::new(move |x: f64, u: f64, rng: &mut Stream| 0.5 * x + u + noise * rng.normal());
        let planner = Planner::new(Problem::new(kernel, |x: f64, _| x.abs(), [0.0], DISCOUNTED)?);
        answers(planner.samples(given.size(16)).memory_limit(given.cap(1 << 26).min(1 << 30) as u64), given)
    });
}

#[test]
fn plan_with_every_cost() {
    withstands(|given| {
        let [scale, shock_cost, move_cost, exit_cost, last_cost] = [1.0; 5].map(|cost| given.number(cost));
        let kernel =
            ShockDriven::new(move |x: f64, u: f64, w: f64| x + u - scale * w, Exp::new(1.0).unwrap());
        let mdp = Problem::new(
            kernel.with_cost(move |_, _, w| shock_cost * w),
            |_, u| u,
            [0.0, 1.0],
            Objective::horizon(2),
        )?
        .with_transition_cost(move |_, _, next| move_cost * next)
        .terminal_states(move |x| (x < -2.0).then_some(exit_cost))
        .with_terminal_cost(move |_| last_cost);
        Planner::new(mdp).solve(&UniformQuantizer::new(-3.0, 3.0, 8)?)?.value(&0.0)
    });
}

#[test]
fn plan_between_walls() {
    withstands(|given| {
        let kernel = scheme(given)?.reflecting(given.limit(-2.0), f64::INFINITY)?;
        let kernel = kernel.absorbing(f64::NEG_INFINITY, given.limit(2.0), |_| 1.0)?;
        let mdp = Problem::continuous_time(
            kernel,
            |_, _| 1.0,
            [0.0],
            ContinuousObjective::DiscountRate(given.number(1.0)),
        )?;
        Planner::new(mdp).solve(&line(given)?)?.value(&given.number(0.5))
    });
}

#[test]
fn plan_in_a_plane() {
    withstands(|given| {
        let [gain, first, both, second] = [0.5, 0.5, 0.2, 0.3].map(|entry| given.number(entry));
        let kernel = AdditiveNoise::correlated(
            move |[x, y]: [f64; 2], _: ()| [x + y, gain * y],
            [[first, both], [both, second]],
        )?;
        let angle = Axis::uniform(0.0, given.number(6.0), given.size(4))?.periodic();
        let grid = GridQuantizer::new([angle, Axis::from_edges(given.numbers(&[-2.0, 0.5, 3.0]))?])?;
        let plan = Planner::new(Problem::new(kernel, |[x, _]: [f64; 2], _| x.sin(), [()], DISCOUNTED)?)
            .solve(&grid)?;
        plan.value(&[given.number(1.0), given.number(0.5)])
    });
}

#[test]
fn plan_to_a_tolerance() {
    withstands(|given| {
        let planner = Planner::new(regulator(given, DISCOUNTED)?).memory_limit(1 << 22);
        let start = given.number(0.5);
        planner.solve_to_tolerance(&start, given.number(0.01))?.value(&start)
    });
}

#[test]
fn simulated_discounted() {
    withstands(|given| {
        let push = given.number(0.5);
        let mdp = regulator(given, Objective::Discounted(given.number(0.8)))?;
        simulation(mdp, given).compare(&|_| push, &RandomPolicy::new(), &given.number(0.5))
    });
}

#[test]
fn simulated_average() {
    withstands(|given| {
        simulation(regulator(given, Objective::Average)?, given)
            .burn_in(given.length(20))
            .evaluate(&|_| 0.5, &given.number(0.5))
    });
}

#[test]
fn simulated_horizon() {
    withstands(|given| {
        let mdp = regulator(given, Objective::horizon(given.cap(3).min(100)))?;
        simulation(mdp, given).along_substeps().evaluate(&|_| 0.5, &0.5)
    });
}

#[test]
fn trajectory() {
    withstands(|given| {
        MonteCarlo::new(regulator(given, DISCOUNTED)?).trajectory(
            &|_| 0.5,
            &given.number(0.5),
            given.any_count(5),
        )
    });
}

#[test]
fn occupation() {
    withstands(|given| {
        MonteCarlo::new(regulator(given, DISCOUNTED)?).occupation(&|_| 0.5, &given.number(0.5), given.size(5))
    });
}

#[test]
fn design_for_planning() {
    withstands(|given| {
        MonteCarlo::new(regulator(given, DISCOUNTED)?).design_for_planning(
            &|_| 0.5,
            &given.number(0.5),
            given.size(4),
        )
    });
}

#[test]
fn design_for_learning() {
    withstands(|given| {
        MonteCarlo::new(regulator(given, DISCOUNTED)?).design_for_learning(
            &|_| 0.5,
            &given.number(0.5),
            given.size(4),
        )
    });
}
