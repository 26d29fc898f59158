//! Sweep counts, which show a slowdown without a clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::f64::consts::PI;

use quantized_mdp::prelude::*;
use rand::RngExt;

use crate::models::{generator, model};
use crate::total_cost::UNDISCOUNTED;

#[track_caller]
fn solve_within(mdp: &FiniteMdp, objective: Objective, sweeps: usize) -> Solution {
    let solution = Solver::new().solve(mdp, objective).unwrap();
    assert!(solution.sweeps() <= sweeps, "{objective:?} took {} sweeps", solution.sweeps());
    solution
}

#[test]
fn a_maze_takes_few_sweeps_however_long_its_paths() {
    let side = 200_usize;
    for (walls, dearest) in [(0.0, 1), (0.35, 1), (0.2, 9)] {
        let mut rng = generator(1);
        let tolls: Vec<_> = (0..side * side).map(|_| rng.random_range(1..=dearest)).collect();
        let goal = side * side / 2 + side / 2;
        let is_wall: Vec<_> =
            (0..side * side).map(|s| rng.random_bool(walls) && s.abs_diff(goal) > 20).collect();
        let step = |s: usize, way: usize| {
            let (row, column) = (s / side, s % side);
            let (row, column) = [
                (row + 1, column),
                (row.wrapping_sub(1), column),
                (row, column + 1),
                (row, column.wrapping_sub(1)),
            ][way];
            if row < side && column < side && !is_wall[s] && !is_wall[row * side + column] {
                row * side + column
            } else {
                s
            }
        };
        let (mut distances, mut queue) =
            (vec![f64::INFINITY; side * side], BinaryHeap::from([Reverse((0, goal))]));
        while let Some(Reverse((distance, s))) = queue.pop() {
            if distances[s] == f64::INFINITY {
                distances[s] = f64::from(distance);
                queue.extend((0..4).map(|way| Reverse((distance + tolls[step(s, way)], step(s, way)))));
            }
        }
        let mdp = model((0..4 * side * side).map(|pair| match (pair / 4, pair % 4) {
            (s, way) if s == goal => (s, way, 0.0, vec![(s, 1.0)]),
            (s, way) => (s, way, f64::from(tolls[s]), vec![(step(s, way), 1.0)]),
        }));
        for objective in UNDISCOUNTED {
            let solution = solve_within(&mdp, objective, 70);
            for (found, &exact) in solution.values().iter().zip(&distances) {
                assert!(if exact.is_finite() {
                    (found - exact).abs() <= 1e-8 * exact
                } else {
                    *found > 0.99e12
                });
            }
        }
    }
}

#[test]
fn a_corridor_with_a_reward_at_its_end_takes_few_sweeps() {
    // The first action walks away, and the last state either ends or absorbs.
    let states = 20_000;
    for last in [vec![], vec![(0, 1.0)]] {
        let step = |s: usize, a: usize| if a == 0 { (states - 1).min(s + 1) } else { s - 1 };
        let walks = (2..2 * states)
            .map(|pair| (pair / 2, pair % 2, -f64::from(pair == 3), vec![(step(pair / 2, pair % 2), 1.0)]));
        let mdp = model(walks.chain([(0, 0, 0.0, last)]));
        for objective in UNDISCOUNTED {
            let solution = solve_within(&mdp, objective, 120);
            assert!(solution.policy()[1..].iter().all(|&action| action == 1));
            assert!(solution.values()[1..].iter().all(|value| (value + 1.0).abs() < 3e-8));
        }
    }
}

/// A car on 31 × 21 points with 16 headings, which must pass an obstacle to reach its goal. Each coordinate of a step
/// is rounded to a neighbouring point at random, and the steering slips.
fn car(running: f64, crash: f64) -> FiniteMdp {
    let ending = |i: usize, j: usize| {
        let (x, y) = (0.2 * i as f64 - 3.0, 0.2 * j as f64 - 2.0);
        let has_crashed = x.hypot(y) <= 1.0 || i.is_multiple_of(30) || j.is_multiple_of(20);
        if (x - 2.0).hypot(y) <= 0.5 { Some(0.0) } else { has_crashed.then_some(crash) }
    };
    let around = |x: f64| [(x as usize, 1.0 - x.fract()), (x as usize + 1, x.fract())];
    model((0..31 * 21 * 16 * 3).map(|pair| {
        let (state, turn) = (pair / 3, pair % 3);
        let (i, j, heading) = (state / 16 / 21, state / 16 % 21, state % 16);
        if let Some(cost) = ending(i, j) {
            return (state, turn, cost, vec![]);
        }
        let (sine, cosine) = (PI / 8.0 * heading as f64).sin_cos();
        let mut successors = Vec::new();
        for (i, p) in around(i as f64 + 0.9 * cosine) {
            for (j, q) in around(j as f64 + 0.9 * sine) {
                let turns = [(14, 0.05), (15, 0.9), (16, 0.05)];
                successors.extend(
                    turns.map(|(slip, r)| ((i * 21 + j) * 16 + (heading + turn + slip) % 16, p * q * r)),
                );
            }
        }
        (state, turn, running, successors)
    }))
}

#[test]
fn a_noisy_car_reaches_its_goal() {
    for (running, crash, sweeps) in [(0.2, 20.0, 190), (0.2, 1e9, 510)] {
        let mdp = car(running, crash);
        let [total, discounted] = UNDISCOUNTED.map(|objective| solve_within(&mdp, objective, sweeps));
        assert!(total.values().iter().zip(discounted.values()).all(|(a, b)| (a - b).abs() <= 3e-8 * a));
    }
}

#[test]
fn huge_values_cost_a_pendulum_few_more_sweeps() {
    let step = |[x, v]: [f64; 2], u: f64| [x + 0.1 * v, v + 0.1 * (u - x.sin() - 0.2 * v)];
    for (penalty, sweeps) in [(0.0, [152, 176]), (1e12, [190, 190])] {
        let cost =
            move |[x, v]: [f64; 2], u: f64| x * x + v * v + 0.5 * u * u + penalty * f64::from(x.abs() > 3.5);
        let kernel = AdditiveNoise::gaussian(step, [0.08, 0.11]).unwrap();
        let mdp = Problem::new(kernel, cost, linspace(-2.0, 2.0, 9), Objective::Discounted(0.99)).unwrap();
        let grid = UniformQuantizer::new([-4.0; 2], [4.0; 2], [80; 2]).unwrap();
        let plan = Planner::new(&mdp).solve(&grid).unwrap();
        solve_within(plan.finite_model(), Objective::Discounted(0.99), sweeps[0]);
        solve_within(plan.finite_model(), Objective::Average, sweeps[1]);
    }
}
