//! What the learners converge to, against values computed without them.

use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{ContinuousCDF, Normal};

use crate::problems::*;

/// The action values of the finite model that weights each of `bins` equal bins on [−`reach`, `reach`] by the
/// invariant law of uniform exploration. The law is found by iteration on `parts` cells in each bin, so with one
/// part this is the midpoint model. `below(x, u, y)` is the chance that the next state is below `y`.
fn invariant_model(
    mdp: &impl Mdp<State = f64, Action = f64>,
    below: impl Fn(f64, f64, f64) -> f64,
    (reach, bins, parts): (f64, usize, usize),
) -> Vec<f64> {
    let (cells, actions, discount) = (bins * parts, mdp.actions(), mdp.objective().discount());
    let point = |position: f64| reach * (2.0 * position / cells as f64 - 1.0);
    let row = |cell: usize, u: f64| {
        let inner = (1..cells).map(|edge| below(point(cell as f64 + 0.5), u, point(edge as f64)));
        let sums: Vec<f64> = [0.0].into_iter().chain(inner).chain([1.0]).collect();
        sums.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>()
    };
    let rows: Vec<Vec<Vec<f64>>> =
        (0..cells).map(|cell| actions.iter().map(|&u| row(cell, u)).collect()).collect();
    let mut law = vec![1.0 / cells as f64; cells];
    for _ in 0..200 {
        let mut next = vec![0.0; cells];
        for (row, mass) in
            rows.iter().zip(&law).flat_map(|(rows, mass)| rows.iter().map(move |row| (row, mass)))
        {
            next.iter_mut().zip(row).for_each(|(sum, chance)| *sum += chance * mass / actions.len() as f64);
        }
        law = next;
    }
    let mut builder = FiniteMdp::builder(bins);
    for (bin, (action, u)) in (0..bins).flat_map(|bin| actions.iter().enumerate().map(move |u| (bin, u))) {
        let members = bin * parts..(bin + 1) * parts;
        let mass: f64 = law[members.clone()].iter().sum();
        let cost =
            members.clone().map(|cell| law[cell] / mass * mdp.cost(&point(cell as f64 + 0.5), u)).sum();
        let moves = members.flat_map(|cell| (0..cells).map(move |next| (cell, next)));
        let successors =
            moves.map(|(cell, next)| (next / parts, law[cell] / mass * rows[cell][action][next].max(0.0)));
        builder.push(bin, action, cost, successors).unwrap();
    }
    let finite = builder.build().unwrap();
    finite.action_values(Solver::new().solve(&finite, mdp.objective()).unwrap().values(), discount).unwrap()
}

#[test]
fn every_learner_approaches_the_model_weighted_by_the_invariant_law() {
    let (mdp, bins) = (bounded_cost(1.0, 0.0), line(-4.0, 4.0, 4));
    let below = |x: f64, u: f64, y: f64| Normal::standard().cdf((y - 0.7 * x - u) / 0.5);
    let (limit, midpoint) =
        (invariant_model(&mdp, below, (4.0, 4, 80)), invariant_model(&mdp, below, (4.0, 4, 1)));
    assert!(relative_error(&midpoint, &limit) > 0.2);
    let tables = every_table(bins, &mdp, 0.0, 6_000_000);
    for (index, table) in tables.iter().enumerate() {
        let error = relative_error(&values_of(table), &limit);
        assert!(error < 0.01, "learner {index}: {error}");
    }
}

#[test]
fn the_error_stays_small_as_the_discount_nears_one() {
    let deviation = 0.1f64.sqrt();
    let centre = move |x: f64, u: f64| x + 0.1 * (u - x);
    let below = |x: f64, u: f64, y: f64| {
        let free = |y: f64| Normal::standard().cdf((y - centre(x, u)) / deviation);
        free(y) - free(-2.0 - y) + 1.0 - free(2.0 - y)
    };
    for discount in [0.9, 0.99, 0.999] {
        let next = move |x: f64, u: f64, rng: &mut Stream| {
            let free = centre(x, u) + deviation * rng.normal();
            2.0 * free.clamp(-1.0, 1.0) - free
        };
        let cost = |x: f64, u: f64| x * x + 0.1 * u * u;
        let mdp = on_a_line(next, cost, &linspace(-1.0, 1.0, 5), Objective::Discounted(discount));
        let limit = invariant_model(&mdp, below, (1.0, 50, 6));
        let errors = [1, 2, 3, 4, 5].map(|seed| {
            both_tables(line(-1.0, 1.0, 50), &mdp, |mdp| Explorer::new(mdp, 0.0).seed(seed), 10_000_000)
                .map(|table| relative_error(&values_of(&table), &limit))
        });
        for (learner, allowed) in [0.005, 0.02].into_iter().enumerate() {
            let mut errors = errors.map(|pair| pair[learner]);
            errors.sort_by(f64::total_cmp);
            println!("learner {learner}, discount {discount}: median error {}", errors[2]);
            assert!(errors[2] < allowed);
        }
    }
}

#[test]
fn both_learners_find_the_average_cost_of_a_minorized_chain() {
    let cost = |x: f64, u: f64| (x - 1.0).powi(2) / (1.0 + (x - 1.0).powi(2)) + 0.4 * u * u;
    let mdp = on_a_line(|x, u, rng| x.tanh() + u + rng.normal(), cost, &[-0.5, 0.0, 0.5], Objective::Average);
    for table in both_tables(line(-6.0, 6.0, 60), &mdp, |mdp| Explorer::new(mdp, 0.0), 5_000_000) {
        let error = table.value(&0.0).unwrap() / 0.441_594_410_2 - 1.0;
        println!("error of the average cost: {error}");
        assert!(error.abs() < 0.01);
        assert_eq!((table.action(&-1.0).unwrap(), table.action(&1.1).unwrap()), (0.5, 0.0));
    }
}

#[test]
fn a_learned_table_is_a_good_policy_on_the_true_model() {
    let (mdp, bins) = (bounded_cost(1.0, 0.0), OverflowQuantizer::new(line(-3.05, 3.05, 61)));
    for table in both_tables(bins, &mdp, |mdp| Explorer::new(mdp, 0.0).seed(7), 5_000_000) {
        assert!((table.value(&1.0).unwrap() - 2.4253).abs() < 0.05);
        let simulated = MonteCarlo::new(&mdp).paths(20_000).seed(1).evaluate(&table, &1.0).unwrap();
        assert!(simulated.mean() < 2.4253 * 1.01 + 4.0 * simulated.std_error());
    }
}

#[test]
fn the_scale_and_the_offset_of_the_costs_change_nothing_else() {
    let learn = |scale: f64, offset: f64| {
        let tables = every_table(line(-4.0, 4.0, 16), &bounded_cost(scale, offset), 0.0, 60_000);
        tables.iter().flat_map(values_of).map(|value| (value - 10.0 * offset) / scale).collect::<Vec<_>>()
    };
    let plain = learn(1.0, 0.0);
    for (scale, offset) in [(1e-12, 0.0), (1e12, 0.0), (1.0, 1e8), (1e-3, -1e5)] {
        for (value, plain) in learn(scale, offset).iter().zip(&plain) {
            assert!(
                value == plain || (value - plain).abs() < 1e-4,
                "{scale}, {offset}: {value} against {plain}"
            );
        }
    }
}

#[test]
fn a_long_horizon_does_not_disturb_a_process_that_soon_ends() {
    // Each step costs 1, and the better action moves on with probability ¾, through ten cells.
    let next = |x: f64, chance: f64, rng: &mut Stream| x + f64::from(rng.uniform() < chance);
    let mdp = on_a_line(next, |_, _| 1.0, &[0.25, 0.75], Objective::Discounted(0.999));
    let mdp = mdp.terminal_states(|x: f64| (x > 10.0).then_some(0.0));
    let per_cell: f64 = 0.999 * 0.75 / (1.0 - 0.999 * 0.25);
    let exact = (1.0 - per_cell.powi(10)) / 0.001;
    for table in every_table(line(0.0, 10.0, 10), &mdp, 0.5, 2_000_000) {
        assert!((table.value(&0.5).unwrap() / exact - 1.0).abs() < 0.01);
    }
}

#[test]
fn any_number_of_actions_is_learned() {
    for count in [1, 3, 7, 11, 16, 17, 42] {
        // The state is drawn afresh, and the best action costs nothing.
        let actions: Vec<f64> = (0..count).map(f64::from).collect();
        let cost = move |x: f64, u: f64| f64::from(x > 0.5) + f64::from(count - 1) - u;
        let mdp = on_a_line(|_, _, rng| rng.uniform(), cost, &actions, Objective::Discounted(0.5));
        for rule in RULES.into_iter().chain([UpdateRule::ALGORITHM_1]) {
            let mut learner = q_learning_for(line(0.0, 1.0, 2), &mdp).with_rule(rule).unwrap();
            Explorer::new(&mdp, 0.0).run(&mut learner, 200_000).unwrap();
            let table = learner.table().unwrap();
            assert_eq!(table.action(&0.2).unwrap(), f64::from(count - 1));
            assert!((table.value(&0.2).unwrap() - 0.5).abs() < 0.05, "{count} actions, {rule:?}");
        }
    }
}
