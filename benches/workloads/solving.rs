//! Finite models: building them row by row, one sweep on each storage, and whole solves.

use std::cell::LazyCell;

use criterion::{Bencher, Criterion};
use quantized_mdp::prelude::*;

type Row = Vec<(usize, f64)>;

/// A name, a model and its discount.
type Workload = (&'static str, fn() -> FiniteMdp, f64);

pub fn workloads() -> [Workload; 6] {
    [
        ("tiny", || line(50, 5), 0.95),
        ("line", || line(2000, 21), 0.95),
        ("line999", || line(2000, 21), 0.999),
        ("diffusion", diffusion, (-STEP).exp()),
        ("plane", plane, 0.99),
        ("garnet", garnet, 0.99),
    ]
}

pub fn benches(criterion: &mut Criterion) {
    let solver = Solver::new().tolerance(1e-6);
    for (name, build, discount) in workloads() {
        let mdp = LazyCell::new(build);
        criterion.bench_function(&format!("rows/build/{name}"), |bencher| bencher.iter(build));
        criterion.bench_function(&format!("rows/sweep/{name}"), |bencher| sweep(bencher, &mdp));
        for (label, objective) in
            [("solve", Objective::Discounted(discount)), ("average", Objective::Average)]
        {
            criterion.bench_function(&format!("rows/{label}/{name}"), |bencher| {
                let mdp = &*mdp;
                bencher.iter(|| solver.solve(mdp, objective).unwrap());
            });
        }
    }
    for (name, weighting) in [("factored", None), ("products", Some(Weighting::Point))] {
        let mdp = LazyCell::new(|| planned_plane(weighting));
        criterion.bench_function(&format!("{name}/sweep/plane"), |bencher| sweep(bencher, &mdp));
        criterion.bench_function(&format!("{name}/solve/plane"), |bencher| {
            let mdp = &*mdp;
            bencher.iter(|| solver.solve(mdp, Objective::Discounted(0.99)).unwrap());
        });
    }
}

fn sweep(bencher: &mut Bencher, mdp: &FiniteMdp) {
    // Uneven values, so that no action can be ruled out by its cost alone.
    let values: Vec<_> = (0..mdp.state_count()).map(|state| 1e3 * (state as f64).sin()).collect();
    bencher.iter(|| mdp.sweep(&values, 0.99).unwrap());
}

/// The pendulum of [`plane`], in the storage that a planner picks.
fn planned_plane(weighting: Option<Weighting<[f64; 2]>>) -> FiniteMdp {
    let kernel = AdditiveNoise::gaussian(pendulum_step, [0.08, 0.11]).unwrap();
    let problem = Problem::new(kernel, pendulum_cost, linspace(-2.0, 2.0, 9), Objective::Discounted(0.0));
    let planner = weighting.into_iter().fold(Planner::new(problem.unwrap()), Planner::weighting);
    let grid = UniformQuantizer::new([-4.0; 2], [4.0; 2], [100; 2]).unwrap();
    planner.solve(&grid).unwrap().finite_model().clone()
}

fn pendulum_step([angle, speed]: [f64; 2], u: f64) -> [f64; 2] {
    [angle + 0.1 * speed, speed + 0.1 * (-angle.sin() - 0.2 * speed + u)]
}

fn pendulum_cost([angle, speed]: [f64; 2], u: f64) -> f64 {
    angle * angle + speed * speed + 0.5 * u * u
}

/// Equal cells on `[−radius, radius]`, with Gaussian noise cut off at six deviations.
#[derive(Clone, Copy)]
struct NoisyAxis {
    radius: f64,
    cells: usize,
    deviation: f64,
}

impl NoisyAxis {
    fn point(self, position: f64) -> f64 {
        self.radius * (2.0 * position / self.cells as f64 - 1.0)
    }

    fn centre(self, cell: usize) -> f64 {
        self.point(cell as f64 + 0.5)
    }

    fn cell(self, x: f64) -> usize {
        (((x / self.radius + 1.0) / 2.0 * self.cells as f64) as usize).min(self.cells - 1)
    }

    fn row(self, mean: f64) -> Row {
        let below = |edge: usize| match edge {
            0 => 0.0,
            _ if edge == self.cells => 1.0,
            _ => libm::erfc((mean - self.point(edge as f64)) / self.deviation / 2.0_f64.sqrt()) / 2.0,
        };
        let [first, last] = [-6.0, 6.0].map(|reach| self.cell(mean + reach * self.deviation));
        let edges: Vec<_> = (first..=last + 1).map(below).collect();
        let total = edges[edges.len() - 1] - edges[0];
        (first..).zip(edges.windows(2).map(|pair| (pair[1] - pair[0]) / total)).collect()
    }
}

fn model(states: usize, actions: usize, row: impl Fn(usize, usize) -> (f64, Row)) -> FiniteMdp {
    let mut builder = FiniteMdp::builder(states);
    for state in 0..states {
        for action in 0..actions {
            let (cost, successors) = row(state, action);
            builder.push(state, action, cost, successors).unwrap();
        }
    }
    builder.build().unwrap()
}

fn control(action: usize, actions: usize, most: f64) -> f64 {
    most * (2.0 * action as f64 / (actions - 1) as f64 - 1.0)
}

fn line(cells: usize, actions: usize) -> FiniteMdp {
    let axis = NoisyAxis { radius: 6.0, cells, deviation: 0.3 };
    model(cells, actions, |state, action| {
        let (x, u) = (axis.centre(state), control(action, actions, 1.0));
        (x * x + 0.5 * u * u, axis.row(0.9 * x + u))
    })
}

const STEP: f64 = 1e-3;

fn diffusion() -> FiniteMdp {
    let axis = NoisyAxis { radius: 4.0, cells: 1000, deviation: STEP.sqrt() };
    model(axis.cells, 11, |state, action| {
        let (x, u) = (axis.centre(state), control(action, 11, 2.0));
        (STEP * (x * x + 0.5 * u * u), axis.row(x + STEP * u))
    })
}

fn plane() -> FiniteMdp {
    let [angles, speeds] = [0.08, 0.11].map(|deviation| NoisyAxis { radius: 4.0, cells: 100, deviation });
    model(100 * 100, 9, |state, action| {
        let (x, u) = ([angles.centre(state / 100), speeds.centre(state % 100)], control(action, 9, 2.0));
        let [angle, speed] = pendulum_step(x, u);
        let (outer, inner) = (angles.row(angle).into_iter(), speeds.row(speed));
        let product = outer.flat_map(|(i, p)| inner.iter().map(move |&(j, q)| (100 * i + j, p * q)));
        (pendulum_cost(x, u), product.collect())
    })
}

/// Random costs and ten random successors, one in each tenth of the states.
fn garnet() -> FiniteMdp {
    let unit = |bits: u64| ((bits >> 11) + 1) as f64 / (1_u64 << 53) as f64;
    model(100_000, 8, |state, action| {
        let draw = |index: usize| splitmix(21 * (8 * state + action) + index);
        let total: f64 = (0..10).map(|i| unit(draw(2 + 2 * i))).sum();
        let entry =
            |i: usize| (10_000 * i + (draw(1 + 2 * i) % 10_000) as usize, unit(draw(2 + 2 * i)) / total);
        (unit(draw(0)), (0..10).map(entry).collect())
    })
}

fn splitmix(index: usize) -> u64 {
    let z = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ z >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ z >> 31
}
