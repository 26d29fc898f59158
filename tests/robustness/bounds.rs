use quantized_mdp::Result;
use quantized_mdp::bounds::*;
use quantized_mdp::prelude::*;

use crate::harness::{Arguments, withstands};
use crate::solving::line;

fn bounded_model() -> Result<impl Mdp<State = f64, Action = f64>> {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.5 * x + u, 0.5)?;
    Problem::new(kernel, |x: f64, _: f64| x.abs().min(1.0), [-0.5, 0.5], Objective::Discounted(0.5))
}

fn facts(given: &Arguments) -> Regularity {
    Regularity::new()
        .dynamics_lipschitz(given.number(0.5))
        .cost_lipschitz(given.number(1.0))
        .cost_at_least(given.number(0.0))
        .cost_at_most(given.number(1.0))
}

fn mdp_bounds(given: &Arguments) -> Result<ErrorBounds> {
    let drift = Drift::geometric(given.number(2.0), given.number(0.5), given.number(1.0))?;
    let facts = facts(given).gaussian_noise(given.number(0.5)).centre(given.number(0.0)).drift(drift);
    ErrorBounds::new(&facts, Objective::Discounted(given.number(0.5)))
}

fn lipschitz(given: &Arguments) -> Lipschitz {
    Lipschitz { state: given.number(0.2), action: given.number(0.1) }
}

fn resolution(given: &Arguments) -> Resolution {
    let [distance, actions, table, variation, kernel] =
        [0.01, 0.01, 0.01, 1.0, 0.0].map(|size| given.number(size));
    Resolution::new(distance)
        .action_radius(actions)
        .table_error(table)
        .total_variation(variation)
        .kernel_error(kernel)
}

fn diffusion_bounds(given: &Arguments) -> Result<DiffusionBounds> {
    let [drift_size, noise_size, cost_span] = [1.0; 3].map(|size| given.number(size));
    let (drift, cost) = (lipschitz(given), lipschitz(given));
    let noise = Lipschitz { state: given.number(0.0), action: given.number(0.1) };
    let constants = DiffusionConstants { drift_size, noise_size, cost_span, drift, noise, cost };
    DiffusionBounds::new(constants, given.number(2.0), given.number(0.1))?
        .one_sided_lipschitz(given.number(-0.1))?
        .stage_cost_times_step(given.number(1.0))?
        .against_all_controls(given.number(1.0))
}

fn region(given: &Arguments) -> Result<OverflowRegion> {
    let drift = GeneratorDrift::new(given.number(2.0), given.number(1.0), given.number(1.0))?;
    let [radius, bin_diameter, start_distance] = [5.0, 0.1, 0.5].map(|length| given.number(length));
    Ok(OverflowRegion { radius, bin_diameter, start_distance, drift })
}

#[test]
fn certificate() {
    withstands(|given| {
        let plan = Planner::new(bounded_model()?).solve(&line(given)?)?;
        let certificate = Certificate::new(&plan, &facts(given).cost_outside_at_least(given.number(0.9)))?;
        let x = given.number(0.5);
        Ok((certificate.interval(&x)?, certificate.width_parts(&x)?, certificate.action(&x)?))
    });
}

#[test]
fn certified_guess() {
    withstands(|given| {
        let guess = given.number(1.0);
        Certifier::new(&facts(given))
            .certify_guess(&bounded_model()?, &line(given)?, |_| Ok(guess))?
            .interval(&0.5)
    });
}

#[test]
fn refined_certificate() {
    withstands(|given| {
        let plan = Planner::new(bounded_model()?).solve(&UniformQuantizer::new(-3.0, 3.0, 8)?)?;
        let certifier = Certifier::new(&facts(given)).max_cells(given.cap(200).min(2000));
        let x = given.number(0.5);
        certifier.memory_limit(given.cap(1 << 24) as u64).refine(&plan, &x, given.number(0.3))?.interval(&x)
    });
}

#[test]
fn certified_by_other_closures() {
    withstands(|given| {
        let plan = Planner::new(bounded_model()?).solve(&UniformQuantizer::new(-3.0, 3.0, 8)?)?;
        let (slope, reach) = (given.limit(1.0), given.limit(2.0));
        let facts = facts(given)
            .cost_slopes(move |_, _, _| (-slope, slope))
            .dynamics_range(move |_, _, _| (-reach, reach));
        Certificate::new(&plan, &facts)?.interval(&0.5)
    });
}

#[test]
fn certified_fallback() {
    withstands(|given| {
        let plan = Planner::new(bounded_model()?).solve(&UniformQuantizer::new(-3.0, 3.0, 8)?)?;
        let (slope, range) = (given.limit(1.0), given.limit(1.0));
        let facts = Regularity::new()
            .dynamics_slopes(move |_, _, _, _| (0.0, slope))
            .cost_range(move |_, _, _| (0.0, range))
            .cost_at_least(0.0)
            .fallback(|_| 0.5, given.number(0.5), given.number(0.5))
            .fallback_cost_at_most(given.number(1.0), given.number(0.1));
        Certificate::new(&plan, &facts)?.interval(&0.5)
    });
}

#[test]
fn gaussian_drift() {
    withstands(|given| {
        let drift =
            Drift::gaussian(given.number(2.0), given.number(0.5), given.number(0.5), given.number(1.0))?;
        drift.moment_root(Objective::Discounted(given.number(0.9)), given.number(1.0))
    });
}

#[test]
fn average_cost_bound() {
    withstands(|given| {
        let minorization = Minorization::gaussian(given.number(-1.0), given.number(1.0), given.number(2.0))?;
        let facts = facts(given).kernel_lipschitz(given.number(0.1)).minorization(minorization);
        let facts = facts.drift(Drift::average(given.number(2.0), given.number(1.0))?);
        ErrorBounds::new(&facts, Objective::Average)?.given_loss(given.number(0.1))
    });
}

#[test]
fn minorization() {
    withstands(|given| Minorization::new(given.number(0.5)));
}

#[test]
fn bound_from_a_loss() {
    withstands(|given| {
        let bound = mdp_bounds(given)?
            .given_loss(given.number(0.1))?
            .after_solving(given.number(1.0), given.number(0.1))?;
        bound.with_action_grid(given.number(0.1), given.number(1.0), given.number(1.0))
    });
}

#[test]
fn bound_by_stage() {
    withstands(|given| mdp_bounds(given)?.given_stage_losses(&given.numbers(&[0.1, 0.2])));
}

#[test]
fn design_by_cells() {
    withstands(|given| {
        let design = mdp_bounds(given)?.design(&given.number(0.5), given.cap(50))?;
        Ok((design.bound(), design.quantizer()?.bin(&0.5)?))
    });
}

#[test]
fn design_by_error() {
    withstands(|given| {
        Ok(mdp_bounds(given)?.for_learning().design_for_error(&given.number(0.5), given.number(1.0))?.bound())
    });
}

#[test]
fn design_as_printed() {
    withstands(|given| {
        Ok(mdp_bounds(given)?.as_printed().design(&given.number(0.5), given.cap(50))?.bound())
    });
}

#[test]
fn design_by_radius() {
    withstands(|given| {
        let construction = Construction::Radius(given.number(3.0));
        Ok(mdp_bounds(given)?.design_with(construction, &given.number(0.5), given.cap(50))?.bound())
    });
}

#[test]
fn worst_policy() {
    withstands(|given| {
        let bins = OverflowQuantizer::new(line(given)?);
        mdp_bounds(given)?.by_worst_policy(
            &bounded_model()?,
            &bins,
            &Weighting::Point,
            &given.number(0.5),
            given.size(2),
        )
    });
}

#[test]
fn by_wasserstein() {
    withstands(|given| {
        wasserstein_bound(given.number(0.9), lipschitz(given), lipschitz(given), resolution(given))
    });
}

#[test]
fn diffusion_in_a_box() {
    withstands(|given| diffusion_bounds(given)?.bounded(resolution(given)));
}

#[test]
fn diffusion_over_stages() {
    withstands(|given| {
        diffusion_bounds(given)?
            .bounded_over_stages(Resolution::new(given.number(0.01)), given.any_count(10) as u64)
    });
}

#[test]
fn diffusion_constants() {
    withstands(|given| {
        let bounds = diffusion_bounds(given)?;
        let variation = bounds.total_variation(given.number(0.5), given.number(0.01))?;
        let learning =
            bounds.coupled_learning_error(given.number(1.0), given.number(1.0), given.number(0.1))?;
        Ok((
            bounds.sampling_error()?,
            bounds.kernel_lipschitz()?,
            bounds.euler_error(given.cap(2))?,
            variation,
            learning,
        ))
    });
}

#[test]
fn diffusion_moment() {
    withstands(|given| {
        let drift =
            GeneratorDrift::from_coefficients(given.number(2.0), given.number(1.0), given.number(1.0))?;
        diffusion_bounds(given)?.moment(drift, given.number(1.0))
    });
}

#[test]
fn overflow_by_variation() {
    withstands(|given| {
        diffusion_bounds(given)?.unbounded_by_total_variation(resolution(given), region(given)?)
    });
}

#[test]
fn overflow_by_wasserstein() {
    withstands(|given| diffusion_bounds(given)?.unbounded_by_wasserstein(resolution(given), region(given)?));
}

#[test]
fn sample_complexity() {
    withstands(|given| {
        let [rate, step, value_size, accuracy, failure_probability] =
            [0.5, 0.1, 2.0, 0.1, 0.05].map(|x| given.number(x));
        let (pairs, cover_time) = (given.cap(10), given.number(100.0));
        let complexity =
            SampleComplexity { rate, step, value_size, accuracy, failure_probability, pairs, cover_time };
        Ok((
            complexity.ln_steps_linear(given.number(0.5))?,
            complexity.ln_steps_polynomial(given.number(0.7))?,
        ))
    });
}
