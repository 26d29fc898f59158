//! Models whose optimal costs are known from a separate solver, on 200 001 or 1001² nodes.

use quantized_mdp::bounds::Closures;
use quantized_mdp::prelude::*;

pub type Facts<X> = Regularity<Closures<'static, X, f64>>;

/// `x′ = gain·x + wave·sin x + u + deviation·W`, with cost `min(x², cap) + u²/2`, on the box [−5, 5].
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub gain: f64,
    pub wave: f64,
    pub deviation: f64,
    pub cap: f64,
    pub objective: Objective,
    /// J*(1), to five digits.
    pub value: f64,
}

pub const LINEAR: Line = Line {
    gain: 0.9,
    wave: 0.0,
    deviation: 0.5,
    cap: 9.0,
    objective: Objective::Discounted(0.95),
    value: 7.5161,
};
pub const PATIENT: Line = Line { objective: Objective::Discounted(0.99), value: 33.845, ..LINEAR };
pub const WAVY: Line = Line { gain: 0.7, wave: 1.0, deviation: 0.3, value: 5.8135, ..LINEAR };
pub const QUADRATIC: Line = Line { cap: f64::INFINITY, ..LINEAR };

impl Line {
    pub fn mdp(self) -> impl Mdp<State = f64, Action = f64> {
        let step = move |x: f64, u: f64| self.gain * x + self.wave * x.sin() + u;
        let cost = move |x: f64, u: f64| (x * x).min(self.cap) + 0.5 * u * u;
        let kernel = AdditiveNoise::gaussian(step, self.deviation).unwrap();
        Problem::new(kernel, cost, linspace(-1.0, 1.0, 11), self.objective).unwrap()
    }

    pub fn plan(self, cells: usize) -> Plan<impl Mdp<State = f64, Action = f64>, UniformQuantizer<f64>> {
        Planner::new(self.mdp()).solve(&UniformQuantizer::new(-5.0, 5.0, cells).unwrap()).unwrap()
    }

    /// Doing nothing is the fallback: `(gain·x + wave)² ≤ gain·x² + wave²/(1 − gain)`.
    fn outside(self) -> Facts<f64> {
        let offset = self.wave.powi(2) / (1.0 - self.gain) + self.deviation.powi(2);
        let facts =
            Regularity::new().cost_outside_at_least(self.cap.min(25.0)).fallback(|_| 0.0, self.gain, offset);
        if self.cap.is_finite() {
            facts.cost_at_most(self.cap + 0.5)
        } else {
            facts.fallback_cost_at_most(0.0, 1.0)
        }
    }

    pub fn constants(self) -> Facts<f64> {
        self.outside()
            .dynamics_lipschitz(self.gain + self.wave)
            .cost_lipschitz(2.0 * self.cap.sqrt().min(5.0))
    }

    pub fn slopes(self) -> Facts<f64> {
        let dynamics = move |low, high, _, _| {
            let (least, greatest) = cosines(low, high);
            (self.gain + self.wave * least, self.gain + self.wave * greatest)
        };
        self.outside().dynamics_slopes(dynamics).cost_slopes(move |low, high, _| {
            let ([least], [greatest]) = capped_square_slopes([low], [high], self.cap);
            (least, greatest)
        })
    }
}

/// A range that holds the cosine on an interval.
pub fn cosines(low: f64, high: f64) -> (f64, f64) {
    let (middle, reach) = (low.midpoint(high).cos(), 0.5 * (high - low));
    (middle - reach, middle + reach)
}

/// The slopes of `min(|x|², cap)` on a box.
pub fn capped_square_slopes<const D: usize>(low: [f64; D], high: [f64; D], cap: f64) -> ([f64; D], [f64; D]) {
    let nearest: f64 = (0..D).map(|axis| 0.0_f64.clamp(low[axis], high[axis]).powi(2)).sum();
    let farthest: f64 = (0..D).map(|axis| (-low[axis]).max(high[axis]).powi(2)).sum();
    match (nearest >= cap, farthest > cap) {
        (true, _) => ([0.0; D], [0.0; D]),
        (_, true) => (low.map(|x| 2.0 * x.min(0.0)), high.map(|x| 2.0 * x.max(0.0))),
        _ => (low.map(|x| 2.0 * x), high.map(|x| 2.0 * x)),
    }
}

/// A pendulum-like model in the plane, with J*(1, 0) = 18.89.
pub fn swing_plan(
    cells: usize,
) -> Plan<impl Mdp<State = [f64; 2], Action = f64>, UniformQuantizer<[f64; 2]>> {
    let step = |[x, v]: [f64; 2], u: f64| [0.9 * x + 0.3 * v, 0.4 * x.sin() + 0.8 * v + u];
    let cost = |[x, v]: [f64; 2], u: f64| (x * x + v * v).min(9.0) + 0.5 * u * u;
    let kernel = AdditiveNoise::gaussian(step, [0.4; 2]).unwrap();
    let mdp = Problem::new(kernel, cost, linspace(-1.0, 1.0, 9), Objective::Discounted(0.95)).unwrap();
    Planner::new(mdp).solve(&UniformQuantizer::new([-4.5; 2], [4.5; 2], [cells; 2]).unwrap()).unwrap()
}

pub fn swing_constants() -> Regularity {
    Regularity::new().cost_at_most(9.5).cost_outside_at_least(9.0).dynamics_lipschitz(1.3).cost_lipschitz(6.0)
}

pub fn swing_slopes() -> Facts<[f64; 2]> {
    let dynamics = |low: [f64; 2], high: [f64; 2], _, coordinate| {
        if coordinate == 0 {
            return ([0.9, 0.3], [0.9, 0.3]);
        }
        let (least, greatest) = cosines(low[0], high[0]);
        ([0.4 * least, 0.8], [0.4 * greatest, 0.8])
    };
    swing_constants()
        .dynamics_slopes(dynamics)
        .cost_slopes(|low, high, _| capped_square_slopes(low, high, 9.0))
}
