use approx::assert_relative_eq;
use quantized_mdp::prelude::*;

use crate::{assert_refused, idle, orbit, regulator};

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[test]
fn samples_follow_the_measure_of_the_objective() {
    // Under u = −0.4x the state has E Xₜ² = 4/3 + (x₀² − 4/3)/4ᵗ.
    let excess = 9.0 - 4.0 / 3.0;
    for (objective, transient) in [
        (Objective::Discounted(0.8), 0.2 / (1.0 - 0.8 / 4.0)),
        (Objective::horizon(2), 0.625),
        (Objective::Average, 0.0),
    ] {
        let simulation = MonteCarlo::new(regulator(objective));
        let states = simulation.occupation(&|x: f64| -0.4 * x, &3.0, 200_000).unwrap();
        assert_relative_eq!(states.len() as f64, 2e5, max_relative = 0.2);
        let square = mean(states.iter().map(|x| x * x));
        assert_relative_eq!(square, 4.0 / 3.0 + excess * transient, max_relative = 0.015);
    }
}

#[test]
fn thinning_a_long_path_keeps_its_law() {
    let clock = MonteCarlo::new(orbit(|x| x + 1.0, Objective::Discounted(0.999))).paths(10_000);
    let states = clock.occupation(&idle, &0.0, 20_000).unwrap();
    assert_relative_eq!(mean(states.into_iter()), 999.0, max_relative = 0.05);
    assert_refused(clock.occupation(&idle, &0.0, 0), "number of samples is 0");
    assert_refused(clock.occupation(&idle, &0.0, usize::MAX), "the samples needs");
}
