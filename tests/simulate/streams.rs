use quantized_mdp::Stream;
use quantized_mdp::statrs::distribution::{ContinuousCDF, Normal};

#[test]
fn draws_are_pinned() {
    let mut rng = Stream::new(7);
    let draws = [rng.normal(), rng.normal(), rng.uniform(), Stream::for_item(7, 3).normal()];
    let pinned = [-1.683966625071407, -0.9860287249984037, 0.7175761283586594, 0.11676805756016294];
    approx::assert_relative_eq!(draws[..], pinned, max_relative = 1e-13);
}

#[test]
fn normals_follow_the_normal_law_into_the_tails() {
    const DRAWS: usize = 40_000_000;
    // Cells of width 1/32 on [−4.5, 4.5], which reach past the ziggurat's base, and the two tails.
    let mut counts = [0_u32; 290];
    let mut rng = Stream::new(1);
    for _ in 0..DRAWS {
        counts[((rng.normal() * 32.0 + 145.0) as usize).min(289)] += 1;
    }
    let below = |edge: usize| match edge {
        0 => 0.0,
        290 => 1.0,
        _ => Normal::standard().cdf((edge as f64 - 145.0) / 32.0),
    };
    let term = |(cell, &count): (usize, &u32)| {
        let expected = DRAWS as f64 * (below(cell + 1) - below(cell));
        (f64::from(count) - expected).powi(2) / expected
    };
    let chi_square: f64 = counts.iter().enumerate().map(term).sum();
    assert!((chi_square - 289.0).abs() < 4.0 * 578.0_f64.sqrt(), "χ² is {chi_square}");
}
