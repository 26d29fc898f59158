//! An unbounded cost with a known optimum, in awkward units, on awkward boxes, and with facts that are a little off.
//!
//! With `z = (x − centre)/length`, the next state is `gain·z + push·u + noise·W` and the relative value is z². The
//! cost is built from it, with a handicap for the action that has the sign of z.

use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::models::Facts;

#[derive(Clone, Copy, Debug)]
struct Model {
    length: f64,
    centre: f64,
    money: f64,
    level: f64,
    gain: f64,
    push: f64,
    noise: f64,
    /// 1 for the average cost.
    discount: f64,
    /// The box, in z.
    ends: [f64; 2],
}

fn pick<T: Copy>(rng: &mut Stream, options: &[T]) -> T {
    options[(rng.uniform() * options.len() as f64) as usize]
}

impl Model {
    fn random(rng: &mut Stream) -> Self {
        let (length, centre) = pick(rng, &[(1.0, 0.0), (1e-6, 0.0), (1e6, 0.0), (1.0, 1e4), (1e-3, -1e4)]);
        let (noise, push) = (pick(rng, &[0.002, 0.3, 1.0, 50.0]), pick(rng, &[0.0, 0.2]));
        let discount = pick(rng, &[0.0, 0.5, 0.95, 0.999, 1.0]);
        // The average cost needs a box beyond which the fallback pulls inwards.
        let boxes = [[-9.0, 8.0], [-3.0, 4.0], [-1.0, 1.0], [-0.01, 0.02], [2.0, 5.0]];
        let ends = pick(rng, &boxes[..if discount < 1.0 { 5 } else { 2 }]);
        Self {
            length,
            centre,
            money: pick(rng, &[1e-6, 1.0, 1e6]),
            level: pick(rng, &[0.0, -1e4, 1e7]),
            gain: pick(rng, &[-0.6, 0.0, 0.3, 0.6]),
            push,
            noise,
            discount,
            ends: ends.map(|end| end * (noise + push)),
        }
    }

    fn z(&self, x: f64) -> f64 {
        (x - self.centre) / self.length
    }

    fn handicap(&self, x: f64, u: f64) -> f64 {
        self.money * self.push * (u * self.z(x)).max(0.0)
    }

    fn cost(&self, x: f64, u: f64) -> f64 {
        let z = self.z(x);
        let later = (self.gain * z + self.push * u).powi(2) + self.noise.powi(2);
        self.money * (self.level + z * z - self.discount * later) + self.handicap(x, u)
    }

    fn optimal_cost(&self, x: f64) -> f64 {
        let forgetting = 1.0 - self.discount;
        self.money * if forgetting > 0.0 { self.z(x).powi(2) + self.level / forgetting } else { self.level }
    }

    /// Nearly sharp facts, with the one of index `wrong` overstated by the share `slip`.
    fn facts(self, slopes: bool, wrong: usize, slip: f64) -> Facts<f64> {
        let Self { length, money, gain, push, noise, discount, ends: [low, high], .. } = self;
        let shrink = |index: usize| if index == wrong { 1.0 - slip } else { 1.0 };
        // The cost is `constant + square·z² − tilt·u·z`, and the handicap.
        let (square, tilt) = (1.0 - discount * gain * gain, 2.0 * discount * gain * push);
        let constant = self.level - discount * (push * push + noise * noise);
        let nearest = (-low).min(high).max(0.5 * tilt.abs() / square);
        let floor = constant + nearest * (square * nearest / shrink(0) - tilt.abs());
        let (contraction, offset) = match push > 0.0 {
            true => (gain.abs(), push * push / (1.0 - gain.abs()) + noise * noise),
            false => (gain * gain, noise * noise),
        };
        let linear = tilt.abs() + push;
        let facts = Regularity::new()
            .centre(self.centre)
            .cost_outside_at_least(money * floor)
            .fallback(|_| 1.0, contraction * shrink(1), offset * length * length * shrink(2))
            .fallback_cost_at_most(
                money * (constant + linear * linear),
                money * (square + 0.25 * f64::from(push > 0.0)) / (length * length) * shrink(3),
            );
        let (stated_gain, steepness) = (gain * shrink(4), money / length * shrink(5));
        if !slopes {
            let constant = steepness * (2.0 * square * high.max(-low) + linear);
            return facts.dynamics_lipschitz(stated_gain.abs()).cost_lipschitz(constant);
        }
        let slope = move |x: f64, u: f64| {
            steepness * (2.0 * square * self.z(x) - tilt * u + push * u * f64::from(u * self.z(x) > 0.0))
        };
        facts
            .dynamics_slopes(move |_, _, _, _| (stated_gain, stated_gain))
            .cost_slopes(move |low, high, u| (slope(low, u), slope(high, u)))
    }

    /// Plans on cells of uneven widths, checks the certificate, and gives its width per step in natural units.
    fn check(self, facts: &Facts<f64>, rng: &mut Stream) -> Result<f64, Error> {
        let step = |x: f64, u: f64| self.centre + self.length * (self.gain * self.z(x) + self.push * u);
        let objective =
            if self.discount < 1.0 { Objective::Discounted(self.discount) } else { Objective::Average };
        let kernel = AdditiveNoise::gaussian(step, self.noise * self.length).unwrap();
        let mdp = Problem::new(kernel, |x, u| self.cost(x, u), [-1.0, 1.0], objective).unwrap();
        let (cells, power) = (pick(rng, &[1, 7, 60, 300]), pick(rng, &[1.0, 2.0]));
        let [low, high] = self.ends.map(|z| self.centre + self.length * z);
        let edges = linspace(0.0, 1.0, cells + 1).into_iter().map(|t| low + (high - low) * t.powf(power));
        let axis = Axis::from_edges(edges.collect::<Vec<_>>()).unwrap();
        let plan = Planner::new(&mdp).solve(&GridQuantizer::new([axis.clone()]).unwrap()).unwrap();
        let certificate = Certificate::new(&plan, facts)?;

        let inside = (0..200).map(|_| low + (high - low) * rng.uniform());
        for x in axis.edges().into_iter().chain(inside) {
            let (interval, value) = (certificate.interval(&x).unwrap(), self.optimal_cost(x));
            // The policy's cost is the optimal one plus all its handicaps, of which this is the first.
            let first = f64::from(self.discount < 1.0) * self.handicap(x, certificate.action(&x).unwrap());
            assert!(
                interval.contains(value) && interval.contains(value + first),
                "{value} + {first} is not in {interval} at {x}, on {cells} cells, for {self:?}"
            );
        }
        let width = certificate.interval(&low.midpoint(high)).unwrap().width();
        let per_step = if self.discount < 1.0 { 1.0 - self.discount } else { 1.0 };
        Ok(width * per_step / (self.money * (self.noise + self.push).powi(2)))
    }
}

#[test]
fn true_facts_give_a_true_interval() {
    let (mut narrow, mut unsettled) = (0, 0);
    for seed in 0..1500 {
        let rng = &mut Stream::new(seed);
        let model = Model::random(rng);
        match model.check(&model.facts(seed % 2 == 0, 0, 0.0), rng) {
            Ok(width) => narrow += usize::from(width < 0.05),
            Err(Error::NotConverged { .. }) => unsettled += 1,
            Err(error) => panic!("seed {seed}: {error}, for {model:?}"),
        }
    }
    assert!(narrow > 150 && unsettled < 5, "{narrow} intervals were narrow, and {unsettled} did not settle");
}

#[test]
fn a_small_slip_is_refuted_or_harmless() {
    let mut refuted = [0; 6];
    for seed in 0..3000 {
        let rng = &mut Stream::new(10_000 + seed as u64);
        let (model, wrong) = (Model::random(rng), seed / 2 % 6);
        match model.check(&model.facts(seed % 2 == 0, wrong, pick(rng, &[1e-8, 1e-4, 0.01, 0.1])), rng) {
            Err(Error::Contradiction { .. }) => refuted[wrong] += 1,
            Ok(_) | Err(Error::NotConverged { .. }) => {}
            Err(error) => panic!("seed {seed}: {error}, for {model:?}"),
        }
    }
    assert!(refuted.iter().all(|&count| count > 0), "{refuted:?}");
}
