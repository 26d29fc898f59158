//! Problems with known answers, each in any units and about any centre. The benchmarks use them too.

use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Exp, LogNormal, StudentsT};

/// The state that the planner sees is `shift + scale·x`, where x is the problem's own.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub shift: f64,
    pub scale: f64,
}

pub const FRAMES: [Frame; 4] = [
    Frame::OWN,
    Frame { shift: 1e4, scale: 1.0 },
    Frame { shift: 0.0, scale: 1e-3 },
    Frame { shift: -3e4, scale: 1e4 },
];

impl Frame {
    pub const OWN: Self = Self { shift: 0.0, scale: 1.0 };

    pub fn out(self, x: f64) -> f64 {
        self.shift + self.scale * x
    }

    pub fn back(self, y: f64) -> f64 {
        (y - self.shift) / self.scale
    }

    pub fn line(self, low: f64, high: f64, cells: usize) -> UniformQuantizer<f64> {
        UniformQuantizer::new(self.out(low), self.out(high), cells).unwrap()
    }

    /// The whole numbers from 0 to `last`.
    pub fn counts(self, last: u32) -> GridQuantizer<f64> {
        GridQuantizer::new([Axis::discrete(
            (0..=last).map(|count| self.out(f64::from(count))).collect::<Vec<_>>(),
        )
        .unwrap()])
        .unwrap()
    }

    pub fn plane(self, radii: [f64; 2], cells: usize) -> UniformQuantizer<[f64; 2]> {
        UniformQuantizer::new(radii.map(|r| self.out(-r)), radii.map(|r| self.out(r)), [cells; 2]).unwrap()
    }
}

pub trait Scalar: Mdp<State = f64, Action = f64> {}
impl<M: Mdp<State = f64, Action = f64>> Scalar for M {}

pub trait Planar: Mdp<State = [f64; 2], Action = f64> {}
impl<M: Mdp<State = [f64; 2], Action = f64>> Planar for M {}

fn gaussian(
    frame: Frame,
    (mean, deviation): (fn(f64, f64) -> f64, f64),
    cost: fn(f64, f64) -> f64,
    actions: Vec<f64>,
    objective: Objective,
) -> impl Scalar {
    let kernel =
        AdditiveNoise::gaussian(move |y, u| frame.out(mean(frame.back(y), u)), deviation * frame.scale);
    Problem::new(kernel.unwrap(), move |y, u| cost(frame.back(y), u), actions, objective).unwrap()
}

/// `x′ = 0.9x + u + W` at the cost `x² + u²/2`.
pub fn regulator(frame: Frame, objective: Objective) -> impl Scalar {
    gaussian(
        frame,
        (|x, u| 0.9 * x + u, 1.0),
        |x, u| x * x + 0.5 * u * u,
        linspace(-5.0, 5.0, 101),
        objective,
    )
}

/// A bounded cost on an unbounded space.
pub fn saturating(frame: Frame) -> impl Scalar {
    let cost = |x: f64, u: f64| x * x / (1.0 + x * x) + 0.4 * u * u;
    gaussian(frame, (|x, u| 0.7 * x + u, 0.5), cost, vec![-0.5, 0.0, 0.5], Objective::Discounted(0.9))
}

/// The values of [`saturating`] at some states.
pub const SATURATING_ANSWERS: [(f64, f64); 5] = [
    (0.0, 1.805_875_37),
    (0.5, 2.063_676_459),
    (1.0, 2.425_279_707),
    (2.0, 3.018_183_243),
    (4.0, 3.886_225_933),
];

/// A chain whose mean is bounded.
pub fn minorized(frame: Frame, objective: Objective) -> impl Scalar {
    let cost = |x: f64, u: f64| (x - 1.0).powi(2) / (1.0 + (x - 1.0).powi(2)) + 0.4 * u * u;
    gaussian(frame, (|x, u| x.tanh() + u, 1.0), cost, vec![-0.5, 0.0, 0.5], objective)
}

/// `x′ = Ax + Bu + w` at the cost `|x|² + u²/2`; each row of `system` is that of A, then of B.
pub fn linear(
    frame: Frame,
    system: [[f64; 3]; 2],
    covariance: [[f64; 2]; 2],
    actions: Vec<f64>,
    objective: Objective,
) -> impl Planar {
    let step = move |y: [f64; 2], u: f64| {
        system.map(|[a, b, c]| frame.out(a * frame.back(y[0]) + b * frame.back(y[1]) + c * u))
    };
    let covariance = covariance.map(|row| row.map(|entry| entry * frame.scale * frame.scale));
    let cost = move |y: [f64; 2], u: f64| frame.back(y[0]).powi(2) + frame.back(y[1]).powi(2) + 0.5 * u * u;
    Problem::new(AdditiveNoise::correlated(step, covariance).unwrap(), cost, actions, objective).unwrap()
}

pub const COUPLED: [[f64; 3]; 2] = [[0.9, 0.4, 0.0], [0.0, 0.8, 1.0]];

pub fn correlated(frame: Frame, objective: Objective) -> impl Planar {
    linear(frame, COUPLED, [[0.25, 0.175], [0.175, 0.25]], linspace(-4.0, 4.0, 41), objective)
}

/// Only the velocity is disturbed.
pub fn double_integrator(frame: Frame, objective: Objective) -> impl Planar {
    linear(
        frame,
        [[1.0, 0.5, 0.125], [0.0, 1.0, 0.5]],
        [[0.0, 0.0], [0.0, 0.25]],
        linspace(-6.0, 6.0, 49),
        objective,
    )
}

/// Brock and Mirman's growth model: invest u of the output x, and consume the rest.
pub fn growth(frame: Frame) -> impl Scalar {
    let kernel = ShockDriven::new(
        move |_: f64, u: f64, w: f64| frame.out(u.powf(0.4) * w),
        LogNormal::new(0.0, 0.1).unwrap(),
    );
    Problem::new(
        kernel,
        move |y, u| -(frame.back(y) - u).ln(),
        linspace(0.005, 1.0, 200),
        Objective::Discounted(0.96),
    )
    .unwrap()
    .feasible(move |y, u| u < frame.back(y))
}

/// McCall's job search: action 1 takes the offer x for good, and action 0 draws another.
pub fn job_search(frame: Frame) -> impl Scalar {
    let kernel =
        ShockDriven::new(move |_: f64, _: f64, w: f64| frame.out(w), LogNormal::new(2.5, 0.5).unwrap());
    let cost = move |y, u: f64| if u == 1.0 { -frame.back(y) / 0.01 } else { -25.0 };
    Problem::new(kernel, cost, [0.0, 1.0], Objective::Discounted(0.99)).unwrap().stop_when(|_, u| u == 1.0)
}

/// Backlogged inventory with exponential demand, whose holding and shortage costs depend on the demand.
pub fn base_stock(frame: Frame, objective: Objective) -> impl Scalar {
    let kernel = ShockDriven::new(
        move |y: f64, u: f64, demand: f64| y + frame.scale * (u - demand),
        Exp::new(0.1).unwrap(),
    )
    .with_cost(move |y, u, demand| {
        let stock = frame.back(y) + u - demand;
        stock.max(-4.0 * stock)
    });
    Problem::new(kernel, |_, u| u, linspace(0.0, 120.0, 121), objective).unwrap()
}

/// The belief that the tiger is on the left. Action 0 listens, and 1 and 2 open the left and the right door.
pub fn tiger(frame: Frame) -> impl Scalar {
    let kernel = FiniteOutcomes::new(move |y: f64, u: f64| {
        let p = frame.back(y);
        let left = 0.85 * p + 0.15 * (1.0 - p);
        let beliefs = if u == 0.0 { [0.85 * p / left, 0.15 * p / (1.0 - left)] } else { [0.5; 2] };
        [(frame.out(beliefs[0]), left), (frame.out(beliefs[1]), 1.0 - left)]
    });
    let cost =
        move |y, u: f64| [1.0, 110.0 * frame.back(y) - 10.0, 100.0 - 110.0 * frame.back(y)][u as usize];
    Problem::new(kernel, cost, [0.0, 1.0, 2.0], Objective::Discounted(0.95)).unwrap()
}

/// The regulator under Student's noise with four degrees of freedom, and weak actions.
pub fn heavy_tailed(frame: Frame) -> impl Scalar {
    let noise = StudentsT::new(0.0, 0.5 * frame.scale, 4.0).unwrap();
    let kernel = AdditiveNoise::iid(move |y, u| frame.out(0.9 * frame.back(y) + u), noise);
    let cost = move |y, u: f64| frame.back(y).powi(2) + 0.5 * u * u;
    Problem::new(kernel, cost, linspace(-1.0, 1.0, 11), Objective::Discounted(0.95)).unwrap()
}

/// A queue that grows with the chance 0.45 and shrinks otherwise. Its mean length is 4.5.
pub fn queue(frame: Frame) -> impl Scalar {
    let length = move |y: f64| frame.back(y).round();
    let kernel = FiniteOutcomes::new(move |y, _| {
        [(frame.out(length(y) + 1.0), 0.45), (frame.out((length(y) - 1.0).max(0.0)), 0.55)]
    });
    Problem::new(kernel, move |y, _| length(y), [0.0], Objective::Average).unwrap()
}

pub const PENDULUM_NOISE: [f64; 2] = [0.08, 0.11];

pub fn pendulum_step([angle, speed]: [f64; 2], u: f64) -> [f64; 2] {
    [angle + 0.1 * speed, speed + 0.1 * (u - angle.sin() - 0.2 * speed)]
}

pub fn pendulum_cost([angle, speed]: [f64; 2], u: f64) -> f64 {
    angle * angle + speed * speed + 0.5 * u * u
}

/// A damped pendulum whose angle does not wrap.
pub fn pendulum() -> impl Planar {
    let kernel = AdditiveNoise::gaussian(pendulum_step, PENDULUM_NOISE).unwrap();
    Problem::new(kernel, pendulum_cost, linspace(-2.0, 2.0, 9), Objective::Discounted(0.99)).unwrap()
}
