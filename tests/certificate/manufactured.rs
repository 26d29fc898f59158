//! Random models whose optimal cost is known exactly, because the cost is built from it.
//!
//! The relative value is `h(x) = cos(ω·x + φ)`, whose Gaussian expectation is a damped copy of itself. The cost is
//! `level + h(x) − β·E h(x′) + handicap(x, u)`, where one of the two actions has no handicap.

use std::array::from_fn;
use std::ops::ControlFlow;

use quantized_mdp::bounds::Certifier;
use quantized_mdp::prelude::*;

use crate::models::Facts;

#[derive(Clone, Copy, Debug)]
struct Model<const D: usize> {
    /// `f(x, u)ⱼ = gainⱼ·xⱼ + wave·sin(x of the next axis) + push·u`.
    gains: [f64; D],
    wave: f64,
    push: f64,
    deviations: [f64; D],
    frequencies: [f64; D],
    phase: f64,
    level: f64,
    handicap: f64,
    /// 1 for the average cost.
    discount: f64,
}

fn between(rng: &mut Stream, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.uniform()
}

fn middle_and_radius<const D: usize>(low: [f64; D], high: [f64; D]) -> ([f64; D], f64) {
    (from_fn(|axis| low[axis].midpoint(high[axis])), (0..D).map(|axis| 0.5 * (high[axis] - low[axis])).sum())
}

impl<const D: usize> Model<D> {
    fn random(rng: &mut Stream) -> Self {
        let mut sometimes = |high| if rng.uniform() < 0.3 { 0.0 } else { between(rng, 0.0, high) };
        Self {
            wave: sometimes(0.5),
            push: sometimes(0.5),
            handicap: sometimes(1.0),
            gains: from_fn(|_| between(rng, -0.6, 0.6)),
            deviations: from_fn(|_| between(rng, 0.15, 0.7)),
            frequencies: from_fn(|_| between(rng, -2.0, 2.0)),
            phase: between(rng, 0.0, 6.0),
            level: between(rng, -5.0, 5.0),
            discount: [0.0, 0.3, 0.8, 0.95, 0.999, 1.0][(6.0 * rng.uniform()) as usize],
        }
    }

    fn angle(&self, x: [f64; D]) -> f64 {
        self.phase + (0..D).map(|axis| self.frequencies[axis] * x[axis]).sum::<f64>()
    }

    fn step(&self, x: [f64; D], u: f64) -> [f64; D] {
        from_fn(|j| self.gains[j] * x[j] + self.wave * x[(j + 1) % D].sin() + self.push * u)
    }

    fn jacobian(&self, x: [f64; D], j: usize) -> [f64; D] {
        from_fn(|k| f64::from(k == j) * self.gains[j] + f64::from(k == (j + 1) % D) * self.wave * x[k].cos())
    }

    fn damping(&self) -> f64 {
        self.discount
            * (0..D).map(|j| -0.5 * (self.frequencies[j] * self.deviations[j]).powi(2)).sum::<f64>().exp()
    }

    fn cost(&self, x: [f64; D], u: f64) -> f64 {
        let handicap = self.handicap * (u * x[0].sin()).max(0.0);
        self.level + self.angle(x).cos() - self.damping() * self.angle(self.step(x, u)).cos() + handicap
    }

    fn optimal_cost(&self, x: [f64; D]) -> f64 {
        if self.discount == 1.0 {
            self.level
        } else {
            self.angle(x).cos() + self.level / (1.0 - self.discount)
        }
    }

    /// Facts of one of three kinds: constants, ranges or slopes.
    fn facts(self, kind: u64) -> Facts<[f64; D]> {
        let largest = |values: [f64; D]| values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        let (gain, frequency, damping) = (largest(self.gains), largest(self.frequencies), self.damping());
        let stretch = gain + self.wave;
        let steepness = frequency * (1.0 + damping * stretch) + self.handicap;
        let curvature =
            frequency.powi(2) * (1.0 + damping * stretch.powi(2)) + damping * frequency * self.wave;
        let variance: f64 = self.deviations.iter().map(|deviation| deviation * deviation).sum();
        let offset = D as f64 * (self.wave + self.push).powi(2) / (1.0 - gain) + variance;
        let facts = Regularity::new()
            .cost_at_least(self.level - 1.0 - damping)
            .cost_at_most(self.level + 1.0 + damping + self.handicap)
            .fallback(|_| 1.0, gain, offset);
        let cost_slopes = move |low, high, u: f64| {
            let (x, radius) = middle_and_radius(low, high);
            let later = |k: usize| (0..D).map(|j| self.frequencies[j] * self.jacobian(x, j)[k]).sum::<f64>();
            let smooth = |k: usize| {
                damping * self.angle(self.step(x, u)).sin() * later(k)
                    - self.frequencies[k] * self.angle(x).sin()
            };
            let kinked = |k: usize, sign: f64| match u * x[0].sin() {
                side if k > 0 || side < -radius => 0.0,
                side if side > radius => self.handicap * (u * x[0].cos() + sign * radius),
                _ => sign * self.handicap,
            };
            let end = |sign: f64| from_fn(|k| smooth(k) + sign * curvature * radius + kinked(k, sign));
            (end(-1.0), end(1.0))
        };
        match kind {
            0 => facts.dynamics_lipschitz(stretch).cost_lipschitz(steepness),
            1 => facts
                .cost_range(move |low, high, u| {
                    let (x, radius) = middle_and_radius(low, high);
                    (self.cost(x, u) - steepness * radius, self.cost(x, u) + steepness * radius)
                })
                .dynamics_range(move |low, high, u| {
                    let (x, radius) = middle_and_radius(low, high);
                    [-1.0, 1.0].map(|sign| self.step(x, u).map(|mean| mean + sign * stretch * radius)).into()
                }),
            _ => facts.cost_slopes(cost_slopes).dynamics_slopes(move |low, high, _, j| {
                let (x, radius) = middle_and_radius(low, high);
                [-1.0, 1.0]
                    .map(|sign| self.jacobian(x, j).map(|slope| slope + sign * self.wave * radius))
                    .into()
            }),
        }
    }
}

/// Checks one random model on a random uneven grid, and gives the width per step at the origin.
fn check<const D: usize>(seed: u64, most_cells: f64) -> f64 {
    let rng = &mut Stream::new(seed);
    let model = Model::<D>::random(rng);
    let objective =
        if model.discount < 1.0 { Objective::Discounted(model.discount) } else { Objective::Average };
    let kernel = AdditiveNoise::gaussian(|x, u| model.step(x, u), model.deviations).unwrap();
    let mdp = Problem::new(kernel, |x, u| model.cost(x, u), [-1.0, 1.0], objective).unwrap();

    // The average cost needs a box beyond which the fallback pulls inwards.
    let least_reach = if model.discount < 1.0 { 1.0 } else { 5.0 };
    let axes: [Axis; D] = from_fn(|_| {
        let (low, high) = (-between(rng, least_reach, 6.0), between(rng, least_reach, 6.0));
        let cells = most_cells.powf(rng.uniform().sqrt()) as usize;
        let cuts =
            (1..cells).map(|cut| low + (high - low) * (cut as f64 + between(rng, -0.5, 0.5)) / cells as f64);
        Axis::from_edges([low].into_iter().chain(cuts).chain([high]).collect::<Vec<_>>()).unwrap()
    });
    let damage = [0.0, 0.0, 1e-3, 0.1, 30.0][(5.0 * rng.uniform()) as usize];
    let roughness = 10.0_f64.powf(between(rng, 0.0, 3.0));
    let guess = |x: &[f64; D]| Ok(model.angle(*x).cos() + damage * (roughness * x.iter().sum::<f64>()).sin());
    let sweeps = if rng.uniform() < 0.3 { 1 + seed % 4 } else { u64::MAX };
    let stop = move |progress: &Progress| {
        if progress.done < sweeps { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let certifier = Certifier::new(&model.facts(seed % 3)).observer(stop);
    let certificate = certifier.certify_guess(&mdp, &GridQuantizer::new(axes.clone()).unwrap(), guess);
    let certificate = certificate.unwrap_or_else(|error| panic!("seed {seed}: {error}"));

    for point in 0..2000 {
        let x: [f64; D] = from_fn(|axis| {
            let (axis, x) = (&axes[axis], between(rng, axes[axis].low(), axes[axis].high()));
            if point % 4 == 0 { axis.edge(axis.cell(x) + point / 4 % 2) } else { x }
        });
        let (interval, value) = (certificate.interval(&x).unwrap(), model.optimal_cost(x));
        assert!(
            interval.contains(value),
            "seed {seed}: {value} is not in {interval} at {x:?}, for {model:?}"
        );
    }
    let width = certificate.interval(&[0.0; D]).unwrap().width();
    if model.discount < 1.0 { width * (1.0 - model.discount) } else { width }
}

fn check_all<const D: usize>(count: u64, most_cells: f64, narrow: f64) {
    let narrow_ones = (0..count).filter(|&seed| check::<D>(seed, most_cells) < narrow).count() as u64;
    assert!(10 * narrow_ones >= count, "only {narrow_ones} intervals were narrow enough to be a real test");
}

#[test]
fn no_violation_on_the_line() {
    check_all::<1>(300, 400.0, 0.02);
}

#[test]
fn no_violation_in_the_plane() {
    check_all::<2>(60, 60.0, 0.5);
}

#[test]
fn no_violation_in_space() {
    (0..9).for_each(|seed| _ = check::<3>(seed, 16.0));
}
