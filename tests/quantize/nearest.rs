use proptest::prelude::*;
use quantized_mdp::prelude::*;

use crate::seeded;

use crate::assert_refused;

#[test]
fn states_may_be_of_any_type() {
    let mismatches = |a: &str, b: &str| a.chars().zip(b.chars()).filter(|(a, b)| a != b).count() as f64;
    let words = NearestQuantizer::new(["cold", "warm", "word"], mismatches).unwrap();
    assert_eq!(["bold", "farm", "ward"].map(|word| words.bin(&word).unwrap()), [0, 1, 1]);
}

#[test]
fn bad_input_is_an_error() {
    for (points, cause) in [
        (&[][..], "no points"),
        (&[1.0, 2.0, 1.0], "repeated"),
        (&[1.0, f64::NAN], "not finite"),
        (&[1.0, f64::INFINITY], "not finite"),
    ] {
        assert_refused(NearestQuantizer::new(points, Manhattan), cause);
    }
    assert_refused(NearestQuantizer::new([0.0, 1.0], |x: f64, y: f64| x - y), "negative");
    assert_refused(Wasserstein::new([]), "no positions");
    assert_refused(Wasserstein::new([1.0, 0.0]), "above the one before it");
    let metric = Wasserstein::new([0.0, 1.0]).unwrap();
    assert_refused(
        NearestQuantizer::new([[1.0, 0.0, 0.0]], metric.clone()),
        "the size that the metric expects",
    );
    assert_refused(
        NearestQuantizer::new([[1.0, 0.0]], metric).unwrap().bin(&[1.0, f64::NAN]),
        "from [1.0, NaN]",
    );
}

fn assert_agrees_with_a_scan(points: &[[f64; 3]], metric: impl Metric<[f64; 3]>, queries: &[[f64; 3]]) {
    let bins = NearestQuantizer::new(points, metric).unwrap();
    for x in queries {
        let distance = |bin: &usize| bins.metric().distance(x, &points[*bin]);
        assert_eq!(bins.bin(x).ok(), (0..points.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_tree_finds_the_first_nearest_point(
        lattice in prop::collection::btree_set((0..20, 0..20), 1..200),
        queries in prop::collection::vec((0..40, 0..40), 30),
    ) {
        let belief = |(first, second): (i32, i32), total: i32| {
            [first, second, total - first - second].map(|count| f64::from(count) / f64::from(total))
        };
        let points: Vec<_> = lattice.into_iter().map(|point| belief(point, 40)).collect();
        let queries: Vec<_> = queries.into_iter().map(|point| belief(point, 80)).collect();
        assert_agrees_with_a_scan(&points, Manhattan, &queries);
        assert_agrees_with_a_scan(&points, Wasserstein::new([0.0, 1.0, 3.0]).unwrap(), &queries);
    }
}
