use approx::assert_relative_eq;
use proptest::prelude::*;
use quantized_mdp::Error;
use quantized_mdp::prelude::*;

use crate::{assert_refused, assert_representatives_are_at_home, seeded};

#[test]
fn the_top_edge_belongs_to_the_last_cell() {
    let line = UniformQuantizer::new(-2.0, 2.0, 4).unwrap();
    let states = [f64::MIN, -2.0, -1.0, 0.0, 1.999_999_999_999_999_8, 2.0, f64::MAX];
    assert_eq!(states.map(|x| line.bin(&x).unwrap()), [0, 0, 1, 2, 3, 3, 3]);
}

#[test]
fn a_nan_state_is_in_no_bin() {
    let bins = OverflowQuantizer::new(UniformQuantizer::new(0.0, 3.0, 3).unwrap());
    assert!(matches!(bins.bin(&f64::NAN), Err(Error::InvalidState { .. })));
    assert_eq!([7.5, 1.5, 3.0].map(|x| bins.bin(&x).unwrap()), [3, 1, 2]);
    assert_eq!(OverflowQuantizer::new(bins).bin_count(), 4);
}

#[test]
fn periodic_and_discrete_axes_find_their_cells() {
    let angle = Axis::from_edges([-180.0, 0.0, 90.0, 180.0]).unwrap().periodic();
    assert_eq!([180.0, -181.0, 725.0, -1e-300].map(|x| angle.cell(x)), [0, 2, 1, 0]);
    let count = Axis::discrete([0.0, 1.0, 10.0]).unwrap();
    assert_eq!([-5.0, 0.6, 5.4, 5.6].map(|x| count.cell(x)), [0, 1, 1, 2]);
    let grid = GridQuantizer::<[f64; 2]>::new([angle, count]).unwrap();
    assert_eq!((grid.bin(&[100.0, 1.0]), grid.grid().unwrap().covering_radius()), (Ok(7), 90.0));
}

#[test]
fn impossible_grids_are_errors() {
    for (low, high, cause) in [
        (0.0, 0.0, "the upper end of an axis is 0"),
        (1.0, 0.0, "the upper end of an axis is 0"),
        (f64::NAN, 1.0, "the lower end of an axis is NaN"),
        (0.0, f64::INFINITY, "the upper end of an axis is inf"),
        (1e17, 1e17 + 64.0, "the width of a cell"),
    ] {
        assert_refused(UniformQuantizer::new(low, high, 100), cause);
    }
    for (cells, cause) in
        [(0, "the number of cells is 0"), (1 << 20, "over the limit"), (usize::MAX, "over the limit")]
    {
        assert_refused(UniformQuantizer::new([0.0; 2], [1.0; 2], [cells; 2]), cause);
    }
    for (edges, cause) in [
        (&[][..], "the number of edges is 0"),
        (&[0.0], "the number of edges is 1"),
        (&[0.0, 0.0], "an edge is 0"),
        (&[0.0, f64::NAN], "an edge is NaN"),
        (&[f64::MIN, f64::MAX], "an edge is 1.79"),
    ] {
        assert_refused(Axis::from_edges(edges), cause);
    }
    assert_refused(Axis::uniform(0.0, 2.0, 2).unwrap().with_representatives([1.0, 1.5]), "in its own cell");
    assert_refused(GridQuantizer::design(&[0.0; 0], 4), "no samples");
    assert_refused(GridQuantizer::design(&[f64::NAN], 4), "the state NaN");
    assert_refused(GridQuantizer::design(&[0.0, 1.0], 0), "the number of cells is 0");
    assert_refused(GridQuantizer::design(&[0.0, 1.0], usize::MAX), "over the limit");
}

#[test]
fn designed_edges_follow_the_cube_root_of_the_density() {
    // The cube root of the exponential density is the one of mean 3, here cut off at the largest sample.
    let samples: Vec<[f64; 3]> =
        (0..100_000).map(|index| [-(1.0 - f64::from(index) / 1e5).ln(), f64::from(index % 3), 7.0]).collect();
    let grid = GridQuantizer::design(&samples, [20, 5, 5]).unwrap();
    for (index, edge) in grid.axes()[0].edges().into_iter().enumerate() {
        let exact = -3.0 * (1.0 - index as f64 / 20.0 * (1.0 - 1e-5_f64.cbrt())).ln();
        assert_relative_eq!(edge, exact, max_relative = 0.01);
    }
    assert_eq!(grid.axes()[1..], [Axis::discrete([0.0, 1.0, 2.0]).unwrap(), Axis::discrete([7.0]).unwrap()]);

    let orbit = GridQuantizer::design(&[0.5, 2.0, 3.0].repeat(9), 5).unwrap();
    assert_eq!(
        (orbit.axes()[0].edges(), crate::levels(&orbit)),
        (vec![0.5, 2.0, 2.5, 3.0], vec![0.5, 2.0, 3.0])
    );
}

#[test]
fn designs_follow_the_process() {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.6 * x + 400.0 + u, 0.8).unwrap();
    let mdp = Problem::new(kernel, |x: f64, _: f64| x, vec![0.0], Objective::Average).unwrap();
    // The invariant law is normal, with mean 1000 and deviation 1.
    let bins = MonteCarlo::new(&mdp).design_for_learning(&RandomPolicy::new(), &990.0, 3).unwrap();
    assert_relative_eq!(crate::levels(&bins)[..], [998.971, 1000.0, 1001.029], epsilon = 0.03);
    let grid = MonteCarlo::new(&mdp).design_for_planning(&RandomPolicy::new(), &990.0, 40).unwrap();
    assert!(grid.covers(&990.0) && grid.covers(&1004.0) && !grid.covers(&1007.0));
}

#[test]
fn a_design_beats_equal_cells_under_heavy_tails() {
    // On the line V(0) = 13.227. The box of the samples gives away about 1% of it, the same for both.
    let noise = quantized_mdp::statrs::distribution::StudentsT::new(0.0, 0.5, 4.0).unwrap();
    let kernel = AdditiveNoise::iid(|x: f64, u: f64| 0.9 * x + u, noise);
    let cost = |x: f64, u: f64| x * x + 0.5 * u * u;
    let mdp = Problem::new(kernel, cost, linspace(-1.0, 1.0, 11), Objective::Discounted(0.95)).unwrap();
    let designed = MonteCarlo::new(&mdp).design_for_planning(&RandomPolicy::new(), &0.0, 30).unwrap();
    let axis = &designed.axes()[0];
    let even = |cells| GridQuantizer::new([Axis::uniform(axis.low(), axis.high(), cells).unwrap()]).unwrap();
    let value = |grid: &GridQuantizer<f64>| Planner::new(&mdp).solve(grid).unwrap().value(&0.0).unwrap();
    let limit = value(&even(600));
    assert_relative_eq!(limit, 13.227, max_relative = 0.015);
    assert!(2.0 * (value(&designed) - limit).abs() < (value(&even(30)) - limit).abs());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_representative_falls_in_its_own_bin(
        magnitude in -200..200,
        centre in -1.0..1.0,
        remoteness in 0..16,
        cells in 1..200_usize,
        seed: u64,
    ) {
        let scale = 10.0_f64.powi(magnitude);
        let low = scale * centre * 10.0_f64.powi(remoteness);
        let mut rng = Stream::new(seed);
        let mut points: Vec<f64> = (0..=cells).map(|_| low + scale * rng.uniform().powi(8)).collect();
        let pairs: Vec<[f64; 2]> = points.iter().map(|&x| [x, rng.normal()]).collect();
        assert_representatives_are_at_home(&MedianQuantizer::fit(&points, cells / 2 + 1).unwrap());
        assert_representatives_are_at_home(&MedianQuantizer::fit(&pairs, cells / 2 + 1).unwrap());
        assert_representatives_are_at_home(&GridQuantizer::design(&pairs, [cells, 2]).unwrap());

        points.sort_by(f64::total_cmp);
        points.dedup();
        let axes = [Axis::uniform(low, low + scale, cells), Axis::from_edges(points.clone()), Axis::discrete(points)];
        prop_assert!(axes[0].is_ok() || remoteness > 12);
        for axis in axes.into_iter().flatten() {
            let product = GridQuantizer::<[f64; 2]>::new([axis.clone(), Axis::uniform(0.0, 1.0, 2).unwrap()]);
            assert_representatives_are_at_home(&OverflowQuantizer::new(product.unwrap()));
            assert_representatives_are_at_home(&GridQuantizer::<f64>::new([axis.periodic()]).unwrap());
        }
        if let Ok(uniform) = UniformQuantizer::new([low, -1.0], [low + scale, 1.0], [cells, 3]) {
            assert_representatives_are_at_home(&uniform);
            let overflowing = OverflowQuantizer::new(uniform);
            assert_representatives_are_at_home(&MedianRepresentatives::new(overflowing, &pairs).unwrap());
        }
    }
}
