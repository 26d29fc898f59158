use statrs::distribution::*;

use super::*;
use crate::normal;

fn scores() -> impl Iterator<Item = f64> {
    (-700..=700).map(|hundredths| 0.010_003 * f64::from(hundredths))
}

#[test]
fn quantiles_invert_the_distribution_function_in_both_tails() {
    for unit in [1e-100, 1.0, 1e100] {
        let laws: [ScalarLaw; 17] = [
            Beta::new(0.3, 5.0).unwrap().into(),
            Beta::new(2e6, 3e6).unwrap().into(),
            Cauchy::new(unit, unit).unwrap().into(),
            Chi::new(3).unwrap().into(),
            Exp::new(unit).unwrap().into(),
            FisherSnedecor::new(3.0, 5.0).unwrap().into(),
            Gamma::new(0.1, unit).unwrap().into(),
            Gamma::new(1e9, unit).unwrap().into(),
            Gumbel::new(-unit, unit).unwrap().into(),
            InverseGamma::new(2.5, unit).unwrap().into(),
            Laplace::new(unit, unit).unwrap().into(),
            Levy::new(0.0, unit).unwrap().into(),
            LogNormal::new(unit.ln(), 2.0).unwrap().into(),
            Normal::new(100.0 * unit, unit).unwrap().into(),
            StudentsT::new(unit, unit, 2.5).unwrap().into(),
            Triangular::new(0.0, 3.0 * unit, unit).unwrap().into(),
            Weibull::new(60.0, 2e5 * unit).unwrap().into(),
        ];
        for (index, law) in laws.iter().enumerate() {
            law.validated().unwrap();
            for score in scores() {
                let x = law.quantile(score);
                let tail = if score > 0.0 { law.survival(x) } else { law.cdf(x) };
                let error = tail / normal::cdf(-score.abs()) - 1.0;
                assert!(error.abs() < 1e-8, "law {index} in the unit {unit:e} errs by {error:e} at {score}");
            }
        }
    }
}

#[test]
fn a_smooth_law_is_read_from_its_table() {
    let laws: [ScalarLaw; 4] = [
        Beta::new(2.0, 5.0).unwrap().into(),
        Gamma::new(0.3, 1e-7).unwrap().into(),
        Levy::new(1.0, 1.0).unwrap().into(),
        StudentsT::new(1e6, 1.0, 1.0).unwrap().into(),
    ];
    for law in laws {
        let read = |score| law.0.table.read(score, &law.0.definition.tails, law.median(), law.scale());
        assert_eq!(scores().find(|&score| read(score).is_none()), None, "{law:?}");
    }
}

#[test]
fn beta_tails_match_sums_and_closed_forms() {
    // I_x(a, 1) = xᵃ, and a symmetric law has its median in the middle.
    let power = ScalarLaw::from(Beta::new(1e-3, 1.0).unwrap());
    approx::assert_relative_eq!(power.cdf(1e-200), 1e-200_f64.powf(1e-3), max_relative = 1e-13);
    approx::assert_relative_eq!(ScalarLaw::from(Beta::new(1e9, 1e9).unwrap()).cdf(0.5), 0.5, epsilon = 1e-10);
    let binomial = Binomial::new(0.3, 40).unwrap();
    let sum: f64 = (31..=40).map(|k| binomial.pmf(k)).sum();
    approx::assert_relative_eq!(ScalarLaw::from(binomial).survival(30.0), sum, max_relative = 1e-12);
}

#[test]
fn a_long_count_has_whole_points_and_exact_masses_in_its_bulk() {
    for p in [0.02, 1e-3, 1e-6] {
        let law = ScalarLaw::from(Geometric::new(p).unwrap());
        let rule = law.rule(64);
        assert!(
            !law.has_atoms_only() && rule.points.len() <= 256 && rule.points.iter().all(|x| x.fract() == 0.0)
        );
        assert!(rule.points.is_sorted_by(|a, b| a < b));
        for (index, (&point, &weight)) in rule.points.iter().zip(&rule.weights).take(150).enumerate() {
            assert_eq!(point, 1.0 + index as f64);
            approx::assert_relative_eq!(weight, p * (1.0 - p).powi(index as i32), max_relative = 1e-9);
        }
        let moment =
            |power| rule.points.iter().zip(&rule.weights).map(|(x, w)| w * x.powi(power)).sum::<f64>();
        approx::assert_relative_eq!(moment(1), 1.0 / p, max_relative = 2e-4);
        approx::assert_relative_eq!(moment(2), (2.0 - p) / (p * p), max_relative = 5e-4);
    }
}

#[test]
fn a_law_knows_its_atoms() {
    let facts = |law: ScalarLaw| law.has_atoms_only();
    assert!(facts(Poisson::new(3.0).unwrap().into()));
    assert!(facts(DiscreteUniform::new(-5, 5).unwrap().into()));
    assert!(facts(ScalarLaw::continuous(Dirac::new(2.0).unwrap())));
    assert!(!facts(Uniform::new(0.0, 1.0).unwrap().into()));
    assert!(!facts(Gumbel::new(0.0, 1.0).unwrap().into()));
}

#[test]
fn a_law_that_is_no_distribution_is_refused_with_its_cause() {
    let of = |cdf: fn(f64) -> f64| {
        ScalarLaw::of(Definition::continuous([0.0, f64::INFINITY], move |side, x| {
            side.pick([cdf(x), 1.0 - cdf(x)])
        }))
    };
    for (law, cause) in [
        (Empirical::new().unwrap().into(), "no values in the empirical law"),
        (Normal::new(0.0, f64::INFINITY).unwrap().into(), "`Normal` is inf"),
        (Poisson::new(f64::INFINITY).unwrap().into(), "`Poisson` is inf"),
        (NegativeBinomial::new(2.0, 0.0).unwrap().into(), "chance of success"),
        (of(|x| if x < 2.0 { x / (1.0 + x) } else { f64::NAN }), "distribution function of the shock is NaN"),
        (of(|x| 0.9 * (x / (1.0 + x))), "beyond the range of f64"),
    ] {
        let error = ScalarLaw::validated(&law).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn extreme_parameters_give_numbers_or_a_refusal() {
    let values = [1e-300, 1e-5, 0.7, 1e5, 1e10, 1e300];
    for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
        let laws: [Option<ScalarLaw>; 12] = [
            Beta::new(a, b).ok().map(Into::into),
            Binomial::new(a, b as u64).ok().map(Into::into),
            FisherSnedecor::new(a, b).ok().map(Into::into),
            Gamma::new(a, b).ok().map(Into::into),
            Geometric::new(a * b).ok().map(Into::into),
            InverseGamma::new(a, b).ok().map(Into::into),
            LogNormal::new(a, b).ok().map(Into::into),
            NegativeBinomial::new(b, a).ok().map(Into::into),
            Pareto::new(a, b).ok().map(Into::into),
            Poisson::new(a * b).ok().map(Into::into),
            StudentsT::new(1.0, a, b).ok().map(Into::into),
            Weibull::new(a, b).ok().map(Into::into),
        ];
        for (index, law) in laws.iter().enumerate().filter_map(|(index, law)| Some((index, law.as_ref()?))) {
            let draw = law.sample(&mut Stream::new(1));
            if law.validated().is_ok() {
                let rule = law.rule(16);
                let is_sound = rule.points.iter().chain(&rule.weights).all(|x| x.is_finite());
                assert!(is_sound && !draw.is_nan(), "law {index} with {a:e} and {b:e}");
            }
        }
    }
}
