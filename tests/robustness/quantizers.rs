use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::Normal;
use quantized_mdp::{Result, check_quantizer};

use crate::harness::{Arguments, withstands};

const SAMPLES: [f64; 6] = [-2.0, -0.5, 0.1, 0.4, 1.0, 3.0];

/// The representative of the bin of `x`.
fn rounded<Q: Quantizer>(quantizer: Q, x: Q::State) -> Result<Q::State> {
    Ok(quantizer.representative(quantizer.bin(&x)?))
}

fn plane(given: &Arguments) -> Vec<[f64; 2]> {
    given.numbers(&SAMPLES).into_iter().map(|x| [x, x.sin()]).collect()
}

fn line() -> Result<UniformQuantizer<f64>> {
    UniformQuantizer::new(-3.0, 3.0, 3)
}

#[test]
fn even_axis() {
    withstands(|given| {
        let axis = Axis::uniform(given.number(-3.0), given.number(2.0), given.size(4))?;
        rounded(GridQuantizer::new(given.list(&[axis.periodic()]))?, given.number(7.0))
    });
}

#[test]
fn uneven_axis() {
    withstands(|given| {
        let axis = Axis::from_edges(given.numbers(&[-2.0, 0.5, 3.0]))?;
        rounded(
            GridQuantizer::new([axis.with_representatives(given.numbers(&[0.2, 1.0]))?])?,
            given.number(1.0),
        )
    });
}

#[test]
fn discrete_axis() {
    withstands(|given| {
        let grid = GridQuantizer::new([Axis::discrete(given.numbers(&SAMPLES))?])?;
        check_quantizer(&grid).expect("a grid agrees with itself");
        rounded(grid, given.number(1.0))
    });
}

#[test]
fn uniform() {
    withstands(|given| {
        let (low, high) = ([given.number(-3.0), -1.0], [2.0, given.number(1.0)]);
        let grid = UniformQuantizer::new(low, high, [given.size(3), given.size(2)])?;
        rounded(OverflowQuantizer::new(grid), [given.number(0.5), 0.0])
    });
}

#[test]
fn designed_grid() {
    withstands(|given| rounded(GridQuantizer::design(&plane(given), [given.size(2), 2])?, [0.0; 2]));
}

#[test]
fn medians_on_a_line() {
    withstands(|given| {
        let (samples, weights) = (given.numbers(&SAMPLES), given.numbers(&[1.0; 6]));
        rounded(MedianQuantizer::fit_weighted(&samples, &weights, given.cap(3))?, given.number(0.0))
    });
}

#[test]
fn medians_in_a_plane() {
    withstands(|given| rounded(MedianQuantizer::fit(&plane(given), given.cap(3))?, [given.number(0.0), 0.0]));
}

#[test]
fn medians_of_a_law() {
    withstands(|given| {
        rounded(MedianQuantizer::fit_law(Normal::standard(), given.size(4))?, given.number(0.0))
    });
}

#[test]
fn median_representatives() {
    withstands(|given| {
        rounded(
            MedianRepresentatives::weighted(line()?, &given.numbers(&SAMPLES), &given.numbers(&[1.0; 6]))?,
            0.0,
        )
    });
}

#[test]
fn nearest_point() {
    withstands(|given| rounded(NearestQuantizer::new(plane(given), Manhattan)?, [given.number(0.0), 0.0]));
}

#[test]
fn wasserstein() {
    withstands(|given| Wasserstein::new(given.numbers(&SAMPLES)));
}

#[test]
fn mean_distortion() {
    withstands(|given| distortion(&line()?, &given.numbers(&SAMPLES)));
}

#[test]
fn weighted_loss() {
    withstands(|given| {
        let weighting = Weighting::WeightedSamples(given.numbers(&SAMPLES), given.numbers(&[1.0; 6]));
        weighting.loss(&line()?, &[given.number(0.5)])
    });
}
