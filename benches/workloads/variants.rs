//! Models that leave the planner's fastest path: variants of the README's pendulum, and three applied problems.

use std::cell::LazyCell;
use std::f64::consts::PI;

use criterion::Criterion;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Normal, Poisson};

use crate::planning::problems::{Frame, PENDULUM_NOISE, Planar, pendulum_cost, pendulum_step};

pub fn benches(criterion: &mut Criterion) {
    pendulums(criterion);
    dubins_car(criterion);
    lost_sales(criterion);
    max_call(criterion);
}

/// Times solving and reading one value, and checks that value.
fn value<M: Mdp, Q: Quantizer<State = M::State> + Clone>(
    criterion: &mut Criterion,
    name: &str,
    (mdp, grid): (M, Q),
    start: M::State,
    [answer, allowed]: [f64; 2],
) {
    criterion.bench_function(name, |bencher| {
        bencher.iter(|| {
            let value = Planner::new(&mdp).solve(&grid).unwrap().value(&start).unwrap();
            assert!((value / answer - 1.0).abs() < allowed, "{value}");
        });
    });
}

fn pendulums(criterion: &mut Criterion) {
    fn time(criterion: &mut Criterion, name: &str, mdp: impl Planar, answer: f64) {
        let (grid, start) = (Frame::OWN.plane([4.0; 2], 80), [1.0, 0.0]);
        let plan = LazyCell::new(|| Planner::new(&mdp).solve(&grid).unwrap());
        value(criterion, &format!("pendulum/{name}"), (&mdp, grid.clone()), start, [answer, 1e-3]);
        criterion.bench_function(&format!("pendulum_estimate/{name}"), |bencher| {
            bencher.iter(|| plan.error_estimate(&start).unwrap())
        });
        criterion.bench_function(&format!("pendulum_table/{name}"), |bencher| {
            bencher.iter(|| plan.table().unwrap())
        });
    }
    let (torques, objective) = (linspace(-2.0, 2.0, 9), Objective::Discounted(0.99));
    let kernel = AdditiveNoise::gaussian(pendulum_step, PENDULUM_NOISE).unwrap();
    let plain = || Problem::new(&kernel, pendulum_cost, torques.clone(), objective).unwrap();
    time(criterion, "plain", plain(), 37.202);
    time(criterion, "terminal_set", plain().terminal_states(|x| (x[0].abs() > 3.0).then_some(500.0)), 37.202);
    time(
        criterion,
        "transition_cost",
        plain().with_transition_cost(|x, _, y| 0.1 * (y[1] - x[1]).powi(2) + 0.01 * y[0] * y[0]),
        37.514,
    );
    let shocked = |x, u, w: [f64; 2]| {
        let [angle, speed] = pendulum_step(x, u);
        [angle + w[0], speed + w[1]]
    };
    let kernel =
        ShockDriven::new(shocked, PENDULUM_NOISE.map(|deviation| Normal::new(0.0, deviation).unwrap()));
    time(
        criterion,
        "shocks",
        Problem::new(kernel, pendulum_cost, torques.clone(), objective).unwrap(),
        37.202,
    );
}

/// A noisy car must steer round a disc to its goal. Each step costs 0.2, and a crash 20.
fn dubins_car(criterion: &mut Criterion) {
    let step = |[x, y, heading]: [f64; 3], u: f64| {
        [x + 0.2 * heading.cos(), y + 0.2 * heading.sin(), heading + 0.2 * u]
    };
    let kernel = AdditiveNoise::gaussian(step, [0.05, 0.05, 0.1]).unwrap();
    let mdp = Problem::new(kernel, |_, _| 0.2, [-1.0, 0.0, 1.0], Objective::Total).unwrap().terminal_states(
        |[x, y, _]: [f64; 3]| {
            let has_crashed = x.hypot(y) <= 1.0 || x.abs() >= 3.0 || y.abs() >= 2.0;
            if (x - 2.0).hypot(y) <= 0.5 { Some(0.0) } else { has_crashed.then_some(20.0) }
        },
    );
    let axes = [
        Axis::uniform(-3.0, 3.0, 45),
        Axis::uniform(-2.0, 2.0, 30),
        Axis::uniform(-PI, PI, 30).map(Axis::periodic),
    ];
    value(
        criterion,
        "applied/dubins_car",
        (mdp, GridQuantizer::new(axes.map(Result::unwrap)).unwrap()),
        [-2.5, 0.0, 0.0],
        [5.23, 0.03],
    );
}

/// Zipkin's inventory with lost sales, whose orders take four steps to arrive.
fn lost_sales(criterion: &mut Criterion) {
    let next = |x: [f64; 4], order: f64, demand: f64| {
        [((x[0] - demand).max(0.0) + x[1]).min(30.0), x[2], x[3], order]
    };
    let kernel = ShockDriven::new(next, Poisson::new(5.0).unwrap())
        .with_cost(|x: [f64; 4], _, demand: f64| (x[0] - demand).max(4.0 * (demand - x[0])));
    let mdp = Problem::new(kernel, |_, _| 0.0, linspace(0.0, 10.0, 11), Objective::Average).unwrap();
    let axes = [30, 10, 10, 10].map(|last| Axis::discrete(linspace(0.0, last as f64, last + 1)).unwrap());
    value(
        criterion,
        "applied/lost_sales",
        (mdp, GridQuantizer::new(axes).unwrap()),
        [0.0; 4],
        [4.728_526, 1e-6],
    );
}

/// A Bermudan call on the largest of five assets, in their log prices.
fn max_call(criterion: &mut Criterion) {
    let (payoff, spot) =
        (|x: [f64; 5]| (x.into_iter().fold(f64::MIN, f64::max).exp() - 100.0).max(0.0), 100.0_f64.ln());
    let kernel =
        AdditiveNoise::gaussian(|x: [f64; 5], _: bool| x.map(|x| x - 0.07 / 3.0), [0.2 / 3.0_f64.sqrt(); 5])
            .unwrap();
    let objective = Objective::FiniteHorizon { stages: 9, discount: (-0.05_f64 / 3.0).exp() };
    let mdp = Problem::new(
        kernel,
        move |x, stop: bool| if stop { -payoff(x) } else { 0.0 },
        [false, true],
        objective,
    )
    .unwrap()
    .stop_when(|_, stop| stop)
    .with_terminal_cost(move |x| -payoff(x));
    let grid = UniformQuantizer::new([spot - 1.2; 5], [spot + 1.2; 5], [20; 5]).unwrap();
    value(criterion, "applied/max_call", (mdp, grid), [spot; 5], [-26.15, 0.02]);
}
