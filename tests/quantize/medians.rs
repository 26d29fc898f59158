use approx::assert_relative_eq;
use proptest::prelude::*;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Exp, Laplace, Normal, Poisson, Uniform};

use crate::{assert_refused, levels, seeded};

fn exponential_levels(count: usize) -> Vec<f64> {
    let count = count as f64;
    linspace(count, 1.0, count as usize)
        .iter()
        .map(|rank| (count * (count + 1.0) / (rank * rank)).ln())
        .collect()
}

fn mirrored(upper: &[f64]) -> Vec<f64> {
    upper
        .iter()
        .rev()
        .filter(|&&level| level > 0.0)
        .map(|level| -level)
        .chain(upper.iter().copied())
        .collect()
}

/// Checks the fit to a law, and to evenly spread quantiles of it, against the known optimum.
#[track_caller]
fn assert_optimal<L>(law: L, exact: &[f64], least_distortion: f64, tolerance: f64)
where
    L: Into<ScalarLaw> + quantized_mdp::statrs::distribution::ContinuousCDF<f64, f64>,
{
    let samples: Vec<f64> =
        (0..100_000).map(|index| law.inverse_cdf((f64::from(index) + 0.5) / 1e5)).collect();
    let fitted = MedianQuantizer::fit(&samples, exact.len()).unwrap();
    assert_relative_eq!(levels(&fitted)[..], exact, epsilon = 5e-3);
    assert_relative_eq!(distortion(&fitted, &samples).unwrap(), least_distortion, max_relative = 1e-4);
    assert!(samples.iter().all(|x| fitted.grid().unwrap().contains(x)));
    assert_relative_eq!(
        levels(&MedianQuantizer::fit_law(law, exact.len()).unwrap())[..],
        exact,
        epsilon = tolerance
    );
}

#[test]
fn levels_match_the_known_optima() {
    assert_optimal(Uniform::standard(), &[0.125, 0.375, 0.625, 0.875], 0.0625, 1e-7);
    for count in [1, 2, 3, 4, 8] {
        assert_optimal(
            Exp::new(1.0).unwrap(),
            &exponential_levels(count),
            (1.0 / count as f64).ln_1p(),
            1e-7,
        );
    }
    let laplace = Laplace::new(0.0, 1.0).unwrap();
    assert_optimal(laplace, &[0.0], 1.0, 1e-7);
    assert_optimal(laplace, &mirrored(&[0.0, 4.0_f64.ln()]), 0.5, 1e-7);
    // With an even number of levels, shifting them all changes the distortion only in the third order.
    for half in [1, 2, 4] {
        assert_optimal(laplace, &mirrored(&exponential_levels(half)), (1.0 / half as f64).ln_1p(), 1e-3);
    }
    for (upper, least) in [
        (&[0.0][..], 0.797_884_560_8),
        (&[0.674_489_75], 0.473_221_729_9),
        (&[0.0, 1.029_096_37], 0.339_706_755_6),
        (&[0.377_754_161, 1.265_720_33], 0.265_765_508_1),
        (&[0.202_623_803, 0.625_419_726, 1.113_728_94, 1.792_025_04], 0.142_904_670_4),
    ] {
        assert_optimal(Normal::standard(), &mirrored(upper), least, 1e-7);
    }
}

#[test]
fn many_levels_of_a_law_stay_close_to_the_optimum() {
    let fitted = MedianQuantizer::fit_law(Exp::new(1e6).unwrap(), 200).unwrap();
    let scaled: Vec<f64> = levels(&fitted).iter().map(|level| level * 1e6).collect();
    assert_relative_eq!(scaled[..], exponential_levels(200)[..], epsilon = 0.01);
}

#[test]
fn atoms_get_bins_of_their_own() {
    let fitted = MedianQuantizer::fit(&[3.0, -0.0, 3.0, 0.0, 8.0], usize::MAX).unwrap();
    assert_eq!(levels(&fitted), [0.0, 3.0, 8.0]);
    assert_eq!(levels(&MedianQuantizer::fit(&[5.0; 9], 4).unwrap()), [5.0]);
    assert_eq!(MedianQuantizer::fit(&[[1.0, 2.0], [1.0, 3.0], [1.0, 2.0]], 9).unwrap().bin_count(), 2);
    assert_eq!(levels(&MedianQuantizer::fit_law(Poisson::new(3.0).unwrap(), 1).unwrap()), [3.0]);
    let coin = ScalarLaw::finite([(0.0, 0.3), (1.0, 0.7)]).unwrap();
    assert_eq!(levels(&MedianQuantizer::fit_law(coin, 5).unwrap()), [0.0, 1.0]);
}

#[test]
fn far_clusters_and_outliers_do_not_blur_the_rest() {
    let cluster = |centre: f64| (0..3000).map(move |index| centre + f64::from(index) / 1024.0);
    let samples: Vec<f64> = cluster(0.0).chain(cluster(1e12)).chain([-1e200]).collect();
    let fitted = MedianQuantizer::fit(&samples, 2001).unwrap();
    // The best cells hold three neighbours each.
    assert_relative_eq!(
        distortion(&fitted, &samples).unwrap(),
        4000.0 / 1024.0 / 6001.0,
        max_relative = 1e-9
    );
}

#[test]
fn a_tree_ignores_units_and_nears_the_best_boxes() {
    let mut rng = Stream::new(1);
    let unit: Vec<[f64; 2]> = (0..40_000).map(|_| [rng.uniform(), rng.uniform()]).collect();
    let fitted = MedianQuantizer::fit(&unit, 64).unwrap();
    assert_relative_eq!(distortion(&fitted, &unit).unwrap(), 2.0 / 32.0, max_relative = 0.02);

    let convert = |[x, y]: [f64; 2]| [x * 2.0_f64.powi(-40), y * 2.0_f64.powi(40)];
    let converted: Vec<_> = unit.iter().copied().map(convert).collect();
    let expected: Vec<_> = levels(&fitted).into_iter().map(convert).collect();
    assert_eq!(levels(&MedianQuantizer::fit(&converted, 64).unwrap()), expected);
    assert_refused(fitted.bin(&[0.5, f64::NAN]), "[0.5, NaN] is not finite");
    assert!(fitted.covers(&[0.5; 2]) && !fitted.covers(&[0.5, 1.5]));
}

#[test]
fn representatives_move_to_weighted_medians_within_their_bins() {
    let plane = UniformQuantizer::new([0.0; 2], [2.0, 1.0], [2, 1]).unwrap();
    let samples = [[0.1, 0.9], [0.2, 0.1], [0.7, 0.6]];
    assert_eq!(levels(&MedianRepresentatives::new(&plane, &samples).unwrap()), [[0.2, 0.6], [1.5, 0.5]]);
    let weighted = MedianRepresentatives::weighted(&plane, &samples, &[5.0, 1.0, 1.0]).unwrap();
    assert_eq!(weighted.representative(0), [0.1, 0.9]);

    let line = OverflowQuantizer::new(UniformQuantizer::new(0.0, 1.0, 1).unwrap());
    let moved = MedianRepresentatives::new(line, &[0.25, 4.0]).unwrap();
    assert_eq!((levels(&moved), moved.grid().unwrap().covering_radius()), (vec![0.25, 4.0], 0.75));
}

#[test]
fn bad_input_is_an_error() {
    for (samples, cause) in [
        (&[][..], "no samples"),
        (&[f64::NAN], "the state NaN"),
        (&[0.0, f64::INFINITY], "the state inf"),
        (&[f64::MIN, f64::MAX], "the span of the samples"),
    ] {
        assert_refused(MedianQuantizer::fit(samples, 2), cause);
    }
    for (weights, cause) in [
        (&[1.0][..], "expected 2 weights"),
        (&[0.0, 0.0], "the largest weight is 0"),
        (&[1.0, -1.0], "weight is -1"),
        (&[1.0, f64::NAN], "weight is NaN"),
        (&[1.0, f64::INFINITY], "weight is inf"),
    ] {
        assert_refused(MedianQuantizer::fit_weighted(&[0.0, 1.0], weights, 2), cause);
    }
    assert_refused(MedianQuantizer::fit(&[0.0], 0), "the number of bins is 0");
    assert_refused(MedianQuantizer::fit_law(Normal::standard(), 0), "the number of bins is 0");
    assert_refused(MedianQuantizer::fit_law(Normal::standard(), usize::MAX), "over the limit");
}

/// The least total distortion of sorted weighted points, by trying every cell and every level in it.
fn exhaustive(points: &[(f64, f64)], bins: usize) -> f64 {
    let cell = |cell: &[(f64, f64)]| {
        let about = |level: f64| cell.iter().map(|(x, weight)| weight * (x - level).abs()).sum::<f64>();
        cell.iter().map(|point| about(point.0)).reduce(f64::min).unwrap_or(0.0)
    };
    let mut least: Vec<f64> = (0..=points.len()).map(|end| cell(&points[..end])).collect();
    for _ in 1..bins {
        for end in (0..=points.len()).rev() {
            least[end] = (0..end).map(|cut| least[cut] + cell(&points[cut..end])).fold(least[end], f64::min);
        }
    }
    least[points.len()]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_line_is_fitted_optimally(
        raw in prop::collection::vec((0..40, 1..5), 1..40),
        stretch in prop::sample::select(vec![1, 2, 7]),
        skew in prop::sample::select(vec![0, 1, 12]),
        bins in 1..16_usize,
    ) {
        let point = |&(x, weight): &(i32, i32)| (f64::from(x).powi(stretch), f64::from(weight).powi(skew));
        let mut points: Vec<(f64, f64)> = raw.iter().map(point).collect();
        let (samples, weights): (Vec<f64>, Vec<f64>) = points.iter().copied().unzip();
        let fitted = MedianQuantizer::fit_weighted(&samples, &weights, bins).unwrap();
        let losses = Weighting::Point.loss(&fitted, &samples).unwrap();
        let total: f64 = losses.iter().zip(&weights).map(|(loss, weight)| loss * weight).sum();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        assert_relative_eq!(total, exhaustive(&points, bins), max_relative = 1e-9);
        points.dedup_by_key(|point| point.0);
        prop_assert_eq!(fitted.bin_count(), bins.min(points.len()));
    }
}
