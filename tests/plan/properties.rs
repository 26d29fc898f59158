//! Seeded properties, over every kind of kernel and axis.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Gamma, Laplace, LogNormal, Normal, Poisson, StudentsT, Uniform};

type State = [f64; 2];
type AnyKernel = Box<dyn Kernel<State = State, Action = f64>>;

const KINDS: usize = 13;

/// A stable controlled system in units of `scale`, under each kind of noise.
fn kernel(kind: usize, coupling: f64, noise: f64, scale: f64) -> AnyKernel {
    let centre = move |x: State, u: f64| {
        [0.5 * x[0] + coupling * x[1], 0.4 * x[1] + 0.3 * scale * (x[0] / scale).sin() + scale * u]
    };
    let size = noise * scale;
    let shifted = move |x, u, w: State| [0, 1].map(|axis| centre(x, u)[axis] + size * w[axis]);
    let covariance = |correlation: f64| {
        [[1.0, correlation], [correlation, 1.0]].map(|row| row.map(|entry| entry * size * size))
    };
    let (normal, swing) = (Normal::standard(), move |x: State| 1.0 + 0.4 * (x[1] / scale).tanh());
    match kind {
        0 => Box::new(AdditiveNoise::gaussian(centre, [size, 0.7 * size]).unwrap()),
        1 => Box::new(AdditiveNoise::gaussian(centre, [0.0, size]).unwrap()),
        2 => Box::new(AdditiveNoise::correlated(centre, covariance(-0.6)).unwrap()),
        3 => Box::new(AdditiveNoise::correlated(centre, covariance(1.0)).unwrap()),
        4 => Box::new(AdditiveNoise::varying(centre, move |x, u: f64| {
            [size * swing(x), size * (1.0 - 0.5 * u.abs())]
        })),
        5 => Box::new(AdditiveNoise::iid(centre, Laplace::new(0.1 * scale, 0.6 * size).unwrap())),
        6 => Box::new(AdditiveNoise::iid(centre, StudentsT::new(0.0, 0.6 * size, 9.0).unwrap())),
        7 => Box::new(ShockDriven::new(
            move |x, u, w: f64| shifted(x, u, [w - 1.0, swing(x) * w.ln()]),
            LogNormal::new(0.0, 0.4).unwrap(),
        )),
        8 => Box::new(ShockDriven::new(
            shifted,
            (Uniform::new(-1.0, 1.0).unwrap(), Gamma::new(2.0, 3.0).unwrap()),
        )),
        9 => Box::new(ShockDriven::new(
            move |x, u, [n, z]: State| shifted(x, u, [0.3 * n - 0.6, z + 0.1 * n]),
            (Poisson::new(2.0).unwrap(), normal),
        )),
        10 => Box::new(FiniteOutcomes::new(move |x, u| {
            [(shifted(x, u, [1.0, -0.5]), 0.3), (shifted(x, u, [-0.4, 0.6]), 0.7)]
        })),
        11 => {
            let drift = move |x: State, u: f64| [0, 1].map(|axis| 2.0 * (centre(x, u)[axis] - x[axis]));
            let euler =
                EulerMaruyama::new(Diffusion::new(drift, move |x, _| [size * swing(x), size]), 0.5).unwrap();
            Box::new(euler.reflecting([-scale; 2], [2.0 * scale; 2]).unwrap())
        }
        _ => Box::new(Simulator::new(move |x, u, rng: &mut Stream| {
            shifted(x, u, [rng.normal(), rng.uniform()])
        })),
    }
}

fn problem(
    kernel: &AnyKernel,
    scale: f64,
    cost_scale: f64,
    objective: Objective,
) -> impl Mdp<State = State, Action = f64> {
    let cost = move |x: State, u: f64| cost_scale * (((x[0] + x[1]) / scale - 0.5).powi(2) + 0.3 * u * u);
    Problem::new(&**kernel, cost, [-0.5, 0.0, 0.5], objective).unwrap()
}

fn grid(cells: usize, is_even: bool, scale: f64) -> GridQuantizer<State> {
    let edges = linspace(-1.0, 1.0, cells + 1)
        .into_iter()
        .map(|t| scale * if is_even { 5.0 * t } else { 3.0 * t + 2.0 * t.powi(3) });
    GridQuantizer::new(vec![Axis::from_edges(edges.collect::<Vec<_>>()).unwrap(); 2]).unwrap()
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn rows_are_distributions_and_every_storage_agrees(coupling in -0.3..0.3, noise in 0.1..1.2, cells in 3_usize..12, is_even: bool) {
        for kind in 0..KINDS {
            let kernel = kernel(kind, coupling, noise, 1.0);
            let mdp = problem(&kernel, 1.0, 1.0, Objective::Discounted(0.8));
            for planner in [Planner::new(&mdp), Planner::new(&mdp).weighting(Weighting::Point)] {
                let plan = planner.samples(64).solve(&grid(cells, is_even, 1.0))?;
                let finite = plan.finite_model();
                let mut copy = FiniteMdp::builder(finite.state_count());
                for (state, action) in (0..finite.state_count()).flat_map(|state| (0..3).map(move |action| (state, action))) {
                    let row = finite.row(state, action).unwrap();
                    prop_assert!(row.iter().all(|entry| entry.1 > 0.0), "kind {kind}: {row:?}");
                    prop_assert!((row.iter().map(|entry| entry.1).sum::<f64>() - 1.0).abs() < 1e-13, "kind {kind}");
                    copy.push(state, action, finite.cost(state, action).unwrap(), row)?;
                }
                let (copy, own) = (copy.build()?, plan.solution());
                for (model, method) in [(&copy, Method::ValueIteration), (finite, Method::ModifiedPolicyIteration), (finite, Method::PolicyIteration)] {
                    let other = Solver::new().method(method).solve(model, mdp.objective())?;
                    let gap = own.values().iter().zip(other.values()).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
                    prop_assert!(gap <= own.error_bound() + other.error_bound(), "kind {kind}: {gap}");
                }
                let start = vec![1.0 / finite.state_count() as f64; finite.state_count()];
                let [ours, theirs] = [finite, &copy].map(|model| Solver::new().occupation(model, own.policy(), &start, 0.8).unwrap());
                prop_assert!(ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-7), "kind {kind}");
            }
        }
    }

    #[test]
    fn rescaling_a_problem_rescales_its_answer(coupling in -0.3..0.3, noise in 0.2..1.0, is_even: bool) {
        for kind in 0..KINDS {
            let value = |scale: f64, cost_scale: f64| {
                let kernel = kernel(kind, coupling, noise, scale);
                let plan = Planner::new(problem(&kernel, scale, cost_scale, Objective::Discounted(0.8))).samples(64).solve(&grid(9, is_even, scale));
                plan.unwrap().value(&[0.3 * scale, -0.2 * scale]).unwrap() / cost_scale
            };
            let plain = value(1.0, 1.0);
            for (scale, cost_scale) in [(1e-12, 1e12), (1e12, 1e-12)] {
                let found = value(scale, cost_scale);
                prop_assert!((found / plain - 1.0).abs() < 1e-6, "kind {kind} at {scale}: {found} for {plain}");
            }
        }
    }
}

proptest! {
    #![proptest_config(config(2))]

    #[test]
    fn samples_agree_with_the_declared_law(coupling in -0.3..0.3, noise in 0.4..0.8, seed: u64) {
        // One stage, whose terminal cost is a test function: the plan integrates it, and simulation draws it.
        let tests: [fn(State) -> f64; 4] = [|y| y[0], |y| y[1] * y[1], |y| y[0] * y[1], |y| (y[0] - y[1]).sin()];
        for (kind, test) in (0..KINDS - 1).flat_map(|kind| tests.map(|test| (kind, test))) {
            let kernel = kernel(kind, coupling, noise, 1.0);
            let mdp = Problem::new(&*kernel, |_, _| 0.0, [0.5], Objective::horizon(1))?.with_terminal_cost(test);
            let planned = Planner::new(&mdp).solve(&grid(50, true, 1.0))?.value(&[0.4, -0.7])?;
            let drawn = MonteCarlo::new(&mdp).paths(40_000).seed(seed).evaluate(&|_| 0.5, &[0.4, -0.7])?;
            // A law with atoms is only split, which adds up to a quarter of a squared cell.
            prop_assert!((planned - drawn.mean()).abs() < 4.0 * drawn.std_error() + 0.01, "kind {kind}: {planned} against {drawn:?}");
        }
    }

    #[test]
    fn a_plan_costs_what_it_says(coupling in -0.3..0.3, noise in 0.4..0.8, is_even: bool, seed: u64) {
        for kind in 0..KINDS {
            let kernel = kernel(kind, coupling, noise, 1.0);
            let mdp = problem(&kernel, 1.0, 1.0, Objective::horizon(4));
            // Spreading an atom adds variance that no rule can take back, so those kinds need finer cells.
let cells = if [1, 3, 10].contains(&kind) { 120 } else { 48 };
let plan = Planner::new(&mdp).samples(256).solve(&grid(cells, is_even, 1.0))?;
            let (start, planned) = ([1.0, 0.5], plan.value(&[1.0, 0.5])?);
            let simulated = MonteCarlo::new(&mdp).paths(1000).seed(seed).evaluate(&plan, &start)?;
            prop_assert!((planned - simulated.mean()).abs() < 4.0 * simulated.std_error() + 0.01 * planned, "kind {kind}: {planned} against {simulated:?}");
        }
    }
}

#[test]
fn threads_change_no_bit() {
    for (kind, cells) in [(0, 150), (2, 90), (4, 40), (8, 20), (12, 12)] {
        let solve = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| {
                let kernel = kernel(kind, 0.2, 0.5, 1.0);
                let plan = Planner::new(problem(&kernel, 1.0, 1.0, Objective::Average))
                    .solve(&grid(cells, true, 1.0));
                plan.unwrap().solution().relative_values().to_vec()
            })
        };
        assert!(solve(1) == solve(2) && solve(1) == solve(5), "kind {kind}");
    }
}
