//! Stationary distributions and occupation measures, against closed forms.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::models::{model, shuffled};

fn point_mass(states: usize, state: usize) -> Vec<f64> {
    (0..states).map(|other| f64::from(other == state)).collect()
}

fn stationary(solver: &Solver, mdp: &FiniteMdp, from: usize) -> Vec<f64> {
    let states = mdp.state_count();
    solver.stationary_distribution(mdp, &vec![0; states], &point_mass(states, from)).unwrap()
}

#[track_caller]
fn assert_close(found: &[f64], exact: impl IntoIterator<Item = f64>) {
    let distance: f64 = found.iter().zip(exact).map(|(found, exact)| (found - exact).abs()).sum();
    assert!(distance <= 1e-8, "off by {distance:e}");
}

/// One solver that may factorise, and one with no room to.
fn solvers(states: usize) -> [Solver; 2] {
    [Solver::new(), Solver::new().memory_limit(80 * states as u64)]
}

#[test]
fn closed_classes_share_the_mass_that_enters_them() {
    let mdp = model([
        (0, 0, 0.0, vec![(0, 0.5), (1, 0.1), (3, 0.4)]),
        (1, 0, 0.0, vec![(2, 1.0)]),
        (2, 0, 0.0, vec![(1, 1.0)]),
        (3, 0, 0.0, vec![(3, 1.0)]),
        (4, 0, 0.0, vec![(3, 0.25), (4, 0.5)]),
    ]);
    for solver in solvers(5) {
        assert_close(&stationary(&solver, &mdp, 0), [0.0, 0.1, 0.1, 0.8, 0.0]);
        assert_close(&stationary(&solver, &mdp, 2), [0.0, 0.5, 0.5, 0.0, 0.0]);
        assert_close(&stationary(&solver, &mdp, 4), [0.0, 0.0, 0.0, 0.5, 0.0]);
    }
}

#[test]
fn a_queue_is_geometric() {
    let row = |s: usize| vec![(s.saturating_sub(1), 0.55), (199.min(s + 1), 0.45)];
    let mdp = model((0..200).map(|s| (s, 0, 0.0, row(s))));
    let load = 0.45 / 0.55_f64;
    for solver in solvers(200) {
        assert_close(&stationary(&solver, &mdp, 150), (0..200).map(|s| (1.0 - load) * load.powi(s)));
    }
}

#[test]
fn a_nearly_split_chain_still_mixes() {
    let mdp = model([(0, 0, 0.0, vec![(0, 1.0), (1, 3e-30)]), (1, 0, 0.0, vec![(0, 1e-30), (1, 1.0)])]);
    assert_close(&stationary(&Solver::new(), &mdp, 0), [0.25, 0.75]);
}

#[test]
fn a_long_cycle_in_no_order() {
    let (states, discount) = (4000, 0.9999_f64);
    let order = shuffled(states, 5);
    let mdp = model((0..states).map(|k| (order[k], 0, 0.0, vec![(order[(k + 1) % states], 1.0)])));
    let solver = Solver::new().max_sweeps(2000);
    assert_close(&stationary(&solver, &mdp, 7), vec![1.0 / states as f64; states]);
    let shares = solver.occupation(&mdp, &vec![0; states], &point_mass(states, order[0]), discount).unwrap();
    let first = (1.0 - discount) / (1.0 - discount.powi(states as i32));
    let along: Vec<_> = order.iter().map(|&state| shares[state]).collect();
    assert_close(&along, (0..).map(|step| first * discount.powi(step)));
}

#[test]
fn a_mix_of_shuffles_is_uniform() {
    let next = [1, 2, 3].map(|seed| shuffled(10_000, seed));
    let mdp = model((0..10_000).map(|s| (s, 0, 0.0, next.iter().map(|next| (next[s], 1.0 / 3.0)).collect())));
    assert_close(&stationary(&Solver::new().max_sweeps(200), &mdp, 0), [1e-4; 10_000]);
}

/// Two well-mixed clusters of `size` states. The first is left at `rate`, and the second at three times that.
fn two_clusters(size: usize, rate: f64) -> FiniteMdp {
    model((0..2 * size).map(|s| {
        let (first, rate) = if s < size { (0, rate) } else { (size, 3.0 * rate) };
        let within = [7, 13, 31].map(|m| (first + (m * s + m) % size, (1.0 - rate) / 3.0));
        (s, 0, 0.0, within.into_iter().chain([((s + size) % (2 * size), rate)]).collect())
    }))
}

#[test]
fn two_clusters_are_weighed_or_refused() {
    for (size, rate) in [(3000, 1e-2), (3000, 1e-5), (400, 1e-13), (400, 1e-200)] {
        let shares = stationary(&Solver::new(), &two_clusters(size, rate), 0);
        assert_close(&shares, (0..2 * size).map(|s| if s < size { 0.75 } else { 0.25 } / size as f64));
    }
    for (size, rate) in [(3000, 1e-13), (3000, 1e-30), (10, 1e-300)] {
        let (mdp, policy) = (two_clusters(size, rate), vec![0; 2 * size]);
        let result = Solver::new().stationary_distribution(&mdp, &policy, &point_mass(2 * size, 0));
        let Err(Error::NotConverged { remedy, .. }) = result else { panic!("{rate:e} was not refused") };
        assert!(remedy.contains("mixes too slowly"), "{remedy}");
    }
}

#[test]
fn a_process_that_ends_slowly_keeps_only_what_is_absorbed() {
    let cluster = |ending: f64, absorbed: f64| {
        let row = move |s: usize| {
            let within = [7, 13, 31].map(|m| ((m * s + m) % 3000, (1.0 - ending - absorbed) / 3.0));
            within.into_iter().chain([(3000, absorbed)])
        };
        let mut rows = FiniteMdp::builder(3001);
        (0..3000).for_each(|s| rows.push_ending(s, 0, 0.0, row(s)).unwrap());
        rows.push(3000, 0, 0.0, [(3000, 1.0)]).unwrap();
        rows.build().unwrap()
    };
    for solver in solvers(3001) {
        assert_eq!(stationary(&solver, &cluster(1e-13, 0.0), 0), [0.0; 3001]);
        assert_close(
            &stationary(&solver, &cluster(3e-4, 1e-4), 0),
            (0..3001).map(|s| f64::from(s == 3000) / 4.0),
        );
    }
}
