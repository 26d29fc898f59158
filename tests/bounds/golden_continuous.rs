//! The formulas for diffusions, to a relative error of 1e-12.

use quantized_mdp::bounds::*;

use crate::fixture::{Case, cases};

/// Whatever a case does not give plays no part in it. A given action term A is charged to the cost.
fn bounds(case: &Case) -> DiffusionBounds {
    let get = |name| case.optional(name).unwrap_or(0.0);
    let rate = case.optional("beta").unwrap_or(1.0);
    let constants = DiffusionConstants {
        drift_size: get("B_b"),
        noise_size: get("B_s"),
        cost_span: get("S"),
        drift: Lipschitz { state: get("K_bx"), action: get("K_bu") },
        noise: Lipschitz { state: get("K_sx"), action: get("K_su") },
        cost: Lipschitz { state: get("K_cx"), action: get("K_cu") + get("A") * rate },
    };
    let bounds = DiffusionBounds::new(constants, rate, case.optional("h").unwrap_or(1.0)).unwrap();
    bounds.one_sided_lipschitz(get("mu") + get("lam") - get("K_sx").powi(2) / 2.0).unwrap()
}

fn resolution(case: &Case) -> Resolution {
    let or = |name, default| case.optional(name).unwrap_or(default);
    Resolution::new(or("Lbar", 0.0))
        .action_radius(or("L_U", f64::from(or("A", 0.0) > 0.0)))
        .total_variation(or("tau", 1.0))
        .table_error(or("eps_Q", 0.0))
        .kernel_error(or("eps_EM", 0.0))
}

fn check_totals(case: &Case, bound: Bound) {
    case.check("value_error", bound.value_error_parts().total());
    case.check("policy_loss", bound.policy_loss_parts().total());
}

fn each(table: &str, check: impl Fn(&Case, DiffusionBounds)) {
    cases(table).iter().for_each(|case| check(case, bounds(case)));
}

#[test]
fn sampling_in_time() {
    each("sampling_error", |case, bounds| case.check("D", bounds.sampling_error().unwrap()));
    each("sampling_error_cost_times_h", |case, bounds| {
        case.check("bound", bounds.stage_cost_times_step(case.get("C")).unwrap().sampling_error().unwrap());
    });
    each("euler_error", |case, bounds| {
        case.check("eps_EM", bounds.euler_error(case.count("substeps").unwrap()).unwrap())
    });
}

#[test]
fn the_sampled_kernel() {
    each("kernel_lipschitz", |case, bounds| {
        case.check("a_T", bounds.kernel_lipschitz().unwrap().state);
        case.check("a_Tu", bounds.kernel_lipschitz().unwrap().action);
    });
    each("tv_factor", |case, bounds| {
        case.check("tau", bounds.total_variation(case.get("sigma_min"), case.get("Lbar")).unwrap())
    });
}

#[test]
fn bounded_spaces() {
    for case in cases("mdp_bounds") {
        let pair = |state, action| Lipschitz { state: case.get(state), action: case.get(action) };
        let bound =
            wasserstein_bound(case.get("gamma"), pair("a_c", "a_cu"), pair("a_T", "a_Tu"), resolution(&case))
                .unwrap();
        case.check("e", bound.value_error_parts().state);
        case.check("A_U", bound.value_error_parts().action);
        check_totals(&case, bound);
    }
    each("action_error", |case, bounds| {
        case.check("action_error", bounds.bounded(resolution(case)).unwrap().value_error_parts().action)
    });
    each("diffusion_bounds", |case, bounds| check_totals(case, bounds.bounded(resolution(case)).unwrap()));
    each("value_error_any_discount", |case, bounds| {
        let bound = bounds.bounded_over_stages(resolution(case), case.count("k").unwrap() as u64).unwrap();
        case.check("e", bound.value_error_parts().state);
    });
    // In this case the number of stages is the one that the default chooses.
    let case = &cases("value_error_any_discount")[0];
    case.check("e", bounds(case).bounded(resolution(case)).unwrap().value_error_parts().state);
}

#[test]
fn unbounded_spaces() {
    each("drift_constants", |case, bounds| {
        let drift = GeneratorDrift::from_coefficients(case.get("m"), case.get("k"), case.get("k0")).unwrap();
        case.check("C_m", bounds.moment(drift, case.get("x0").abs()).unwrap());
    });
    let region = |case: &Case| OverflowRegion {
        radius: case.get("R"),
        bin_diameter: case.optional("diam").unwrap_or(0.0),
        start_distance: case.get("x0").abs(),
        drift: GeneratorDrift::new(case.get("m"), case.get("a"), case.get("b")).unwrap(),
    };
    each("overflow_tv", |case, bounds| {
        check_totals(case, bounds.unbounded_by_total_variation(resolution(case), region(case)).unwrap())
    });
    each("overflow_wasserstein", |case, bounds| {
        check_totals(case, bounds.unbounded_by_wasserstein(resolution(case), region(case)).unwrap())
    });
}

#[test]
fn learning() {
    each("coupled_q_error", |case, bounds| {
        case.check(
            "bound",
            bounds
                .coupled_learning_error(case.get("sigma"), case.get("c_max"), case.get("proj_error"))
                .unwrap(),
        );
    });
    let task = |case: &Case| SampleComplexity {
        rate: case.get("beta"),
        step: case.get("h"),
        value_size: case.get("V"),
        accuracy: case.get("eps"),
        failure_probability: case.get("delta"),
        pairs: case.count("pairs").unwrap(),
        cover_time: case.get("L"),
    };
    each("ln_samples_linear", |case, _| {
        case.check("ln_T", task(case).ln_steps_linear(case.get("psi")).unwrap())
    });
    each("ln_samples_polynomial", |case, _| {
        case.check("ln_T", task(case).ln_steps_polynomial(case.get("omega")).unwrap())
    });
}
