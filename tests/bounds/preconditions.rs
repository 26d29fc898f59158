//! A failed precondition is an error that names it.

use quantized_mdp::Result;
use quantized_mdp::bounds::*;
use quantized_mdp::prelude::*;

use crate::counterexamples::diffusion;

#[track_caller]
fn refuses<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let message = result.expect_err(cause).to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn in_discrete_time() {
    let facts =
        || Regularity::new().cost_lipschitz(1.0).kernel_lipschitz(1.0).cost_at_least(0.0).cost_at_most(1.0);
    let bounds = |facts| ErrorBounds::new(&facts, Objective::Discounted(0.9));
    let drifting =
        |order, offset| bounds(facts().drift(Drift::geometric(order, 0.5, offset).unwrap())).unwrap();
    refuses(ErrorBounds::new(&facts(), Objective::Average), "minorization");
    refuses(ErrorBounds::new(&facts(), Objective::horizon(3)), "finite horizon");
    refuses(ErrorBounds::new(&facts(), Objective::Total), "total cost");
    refuses(Drift::average(2.0, 1.0).unwrap().moment_root(Objective::Total, 0.0), "the objective is Total");
    refuses(bounds(facts().cost_at_least(2.0)), "cost_at_most");
    refuses(bounds(facts().kernel_lipschitz(f64::NAN)), "kernel_lipschitz");
    refuses(bounds(facts()).unwrap().design(&0.0, 10), "drift");
    refuses(bounds(facts().drift(Drift::average(2.0, 1.0).unwrap())).unwrap().design(&0.0, 10), "geometric");
    refuses(Drift::geometric(2.0, 1.5, 1.0), "rate");
    refuses(drifting(2.0, 1.0).design(&0.0, 0), "cells");
    refuses(drifting(2.0, 1.0).design(&f64::NAN, 10), "not finite");
    refuses(drifting(2.0, 1.0).given_loss(f64::MAX), "overflow");
    refuses(drifting(2.0, 1.0).as_printed().design(&[0.0; 2], 100), "above the dimension");
    refuses(drifting(2.0, 1.0).for_learning().design_with(Construction::Graded, &0.0, 10), "learned");
    refuses(drifting(2.0, 1.0).design_for_error(&0.0, 1e-300), "counted");
    refuses(drifting(2.0, 1.0).design(&0.0, 1 << 40).unwrap().quantizer(), "limit");
    refuses(drifting(2.0, 0.0).design(&0.0, 10), "Radius");
    refuses(drifting(1.001, 1.0).design_with(Construction::Graded, &0.0, 1000), "finite extent");
    refuses(drifting(1.0, 1.0).design_with(Construction::CentredOverflow, &0.0, 10), "above 1");
}

#[test]
fn for_diffusions() {
    let (bounds, exact) = (diffusion(1.0, 1.0, 1.0, 0.1), Resolution::new(0.1));
    let drift = |rate| GeneratorDrift::new(2.0, rate, 1.0).unwrap();
    let region = OverflowRegion { radius: 5.0, bin_diameter: 0.1, start_distance: 0.0, drift: drift(1.0) };
    let one = Lipschitz { state: 2.0, action: 0.0 };
    refuses(wasserstein_bound(0.5, one, one, exact), "below 1");
    refuses(bounds.bounded(Resolution::new(f64::INFINITY)), "mean distance");
    refuses(bounds.bounded(exact.total_variation(1.5)), "total variation");
    refuses(bounds.bounded(exact.total_variation(0.5).kernel_error(0.1)), "inexact kernel");
    refuses(bounds.total_variation(1.0, 0.1), "depend on the state");
    refuses(bounds.moment(drift(-1.0), 0.0), "drift rate");
    refuses(bounds.unbounded_by_wasserstein(exact, region), "expansion rate");
    refuses(bounds.unbounded_by_total_variation(exact, OverflowRegion { radius: 0.0, ..region }), "radius");
    refuses(bounds.coupled_learning_error(0.0, 1.0, 0.0), "scale");
    refuses(GeneratorDrift::from_coefficients(2.0, 0.0, 1.0), "pull");
    refuses(diffusion(1e4, 1.0, 1.0, 1.0).kernel_lipschitz(), "overflow");
}

#[test]
fn the_unknown_constant_is_added_only_when_given() {
    let time =
        |bounds: DiffusionBounds| bounds.bounded(Resolution::new(0.1)).unwrap().policy_loss_parts().time;
    let bounds = diffusion(1.0, 1.0, 2.0, 0.0625);
    approx::assert_relative_eq!(time(bounds.against_all_controls(3.0).unwrap()), time(bounds) + 1.5);
}
