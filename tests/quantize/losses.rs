use approx::assert_relative_eq;
use quantized_mdp::prelude::*;

use crate::assert_refused;

#[test]
fn the_loss_is_the_mean_distance_to_the_weighting() {
    let bins = OverflowQuantizer::new(UniformQuantizer::new([0.0; 2], [2.0, 4.0], [2, 1]).unwrap());
    let states = [[0.25, 4.0], [1.5, 2.0], [9.0, 0.0]];
    let samples = vec![[0.0, 0.0], [0.5, 3.0], [5.0, 5.0]];
    for (weighting, exact) in [
        (Weighting::Point, [2.25, 0.0, 10.0]),
        (Weighting::Uniform, [0.3125 + 2.0, 0.25 + 1.0, 10.0]),
        (Weighting::Samples(samples.clone()), [2.75, 0.0, 9.0]),
        (Weighting::WeightedSamples(samples, vec![3.0, 1.0, 0.0]), [3.5, 0.0, 10.0]),
    ] {
        assert_relative_eq!(weighting.loss(&bins, &states).unwrap()[..], exact, max_relative = 1e-12);
    }
    assert_refused(distortion(&bins, &[]), "no samples");
    assert_refused(distortion(&bins, &[[f64::NAN; 2]]), "[NaN, NaN] is not finite");
}

#[test]
fn end_cells_charge_the_way_back_and_angles_do_not() {
    let axis = Axis::uniform(0.0, 360.0, 4).unwrap();
    let loss = |axis| Weighting::Uniform.loss(&GridQuantizer::new([axis]).unwrap(), &[405.0]).unwrap();
    assert_eq!([loss(axis.clone()), loss(axis.periodic())], [[90.0], [22.5]]);
}
