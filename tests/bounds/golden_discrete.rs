//! The formulas in discrete time, to a relative error of 1e-12.

use quantized_mdp::bounds::{Construction, Drift, ErrorBounds, MdpBound, Minorization};
use quantized_mdp::prelude::*;

use crate::fixture::{Case, cases};

fn objective(case: &Case) -> Objective {
    case.optional("beta").filter(|&discount| discount < 1.0).map_or(Objective::Average, Objective::Discounted)
}

fn horizon(case: &Case) -> f64 {
    if objective(case) == Objective::Average { 1.0 } else { 1.0 / (1.0 - case.get("beta")) }
}

/// Whatever a case does not give plays no part in it.
fn facts(case: &Case) -> Regularity {
    let or = |name, default| case.optional(name).unwrap_or(default);
    let ceiling = or("c_sup", or("span", 1e9));
    let drift = match case.optional("alpha") {
        Some(rate) => Drift::geometric(case.get("m"), rate, case.get("b")),
        None => Drift::average(or("m", 2.0), or("b_avg", or("C", 1.0))),
    };
    Regularity::new()
        .cost_lipschitz(or("alpha_c", 1.0))
        .kernel_lipschitz(or("alpha_t", 0.0))
        .cost_at_most(ceiling)
        .cost_at_least(ceiling - or("span", ceiling))
        .drift(drift.unwrap())
        .minorization(Minorization::new(or("rho", 1e-100)).unwrap())
}

fn bounds(case: &Case) -> ErrorBounds {
    ErrorBounds::new(&facts(case), objective(case)).unwrap()
}

fn raw(bound: MdpBound) -> f64 {
    bound.value_error_parts().state
}

/// The bound, the radius and the cells per axis of a design, in the case's dimension.
fn design(
    case: &Case,
    bounds: &ErrorBounds,
    construction: Option<Construction>,
) -> (MdpBound, Option<f64>, usize) {
    let dimension = case.count("n").unwrap_or(1);
    let cells = case.count("M").unwrap_or_else(|| case.count("k").unwrap().pow(dimension as u32));
    let distance = case.optional("x0_norm").unwrap_or(0.0);
    macro_rules! in_dimension {
        ($($n:literal)*) => {
            match dimension {
                $($n => {
                    let start: [f64; $n] = std::array::from_fn(|axis| if axis == 0 { -distance } else { 0.0 });
                    let design = match construction {
                        Some(construction) => bounds.design_with(construction, &start, cells),
                        None => bounds.design(&start, cells),
                    };
                    design.map(|design| (design.bound(), design.radius(), design.cells_per_axis())).unwrap()
                })*
                _ => panic!("no case has dimension {dimension}"),
            }
        };
    }
    in_dimension!(1 2 3 4 5 40)
}

#[test]
fn moments() {
    for case in cases("moment_discounted") {
        let drift = Drift::geometric(case.get("m"), case.get("alpha"), case.get("b")).unwrap();
        case.check("C_root", drift.moment_root(objective(&case), case.get("x0_norm")).unwrap());
    }
}

#[test]
fn constants() {
    let slope = |bounds: &ErrorBounds| raw(bounds.given_loss(1.0).unwrap());
    let span = |bounds: &ErrorBounds| raw(bounds.for_partition(&0.0, [(f64::INFINITY, 0.0)]).unwrap());
    for case in cases("constants_discounted").iter().chain(&cases("constants_average")) {
        let facts = facts(case).drift(Drift::geometric(2.0, 0.5, 1.0).unwrap());
        let mut variants = vec![(facts.clone(), "K", "D")];
        if objective(case) != Objective::Average {
            variants = vec![
                (facts.clone(), "K_rho", "D_rho"),
                (facts.minorization(Minorization::new(1e-100).unwrap()), "K", "D"),
            ];
        }
        for (facts, slope_name, span_name) in variants {
            let bounds = ErrorBounds::new(&facts, objective(case)).unwrap();
            case.check(slope_name, slope(&bounds) / case.get("H"));
            case.check(span_name, span(&bounds) / case.get("H"));
        }
        case.check("K_paper", slope(&bounds(case).as_printed()) / case.get("H"));
        case.check("trivial", bounds(case).given_loss(1.0).unwrap().trivial().unwrap());
    }
}

#[test]
fn the_printed_theorems() {
    for case in cases("paper_mean_loss_discounted").iter().chain(&cases("paper_mean_loss_average")) {
        let (bounds, loss) = (bounds(case).as_printed(), case.get("mean_loss"));
        case.check("raw", raw(bounds.given_loss(loss).unwrap()));
        case.check("raw", raw(bounds.given_stage_losses(&[loss; 3]).unwrap()));
    }
    for case in ["paper_theorem_2_7", "paper_theorem_2_8", "paper_theorem_2_11"].into_iter().flat_map(cases) {
        let (bound, radius, _) = design(&case, &bounds(&case).as_printed(), None);
        case.check("raw", raw(bound));
        case.check("radius", radius.unwrap());
    }
}

#[test]
fn the_sharper_designs() {
    for name in ["S0_planning", "S0_learning", "S1_planning", "S2_planning", "S2_learning", "S3_planning"] {
        for case in
            ["discounted", "average"].into_iter().flat_map(|objective| cases(&format!("{name}_{objective}")))
        {
            let bounds =
                if name.ends_with("learning") { bounds(&case).for_learning() } else { bounds(&case) };
            let construction = match &name[..2] {
                "S0" => Construction::Radius(case.get("radius")),
                "S1" => Construction::CentredOverflow,
                "S2" => Construction::AnyOverflow,
                _ => Construction::Graded,
            };
            let (bound, radius, _) = design(&case, &bounds, Some(construction));
            case.check("raw", raw(bound));
            case.check("value_error", bound.value_error());
            case.check("policy_loss", bound.policy_loss());
            radius.into_iter().for_each(|radius| case.check("radius", radius));
            assert!(
                raw(design(&case, &bounds, None).0) <= raw(bound) * (1.0 + 1e-12),
                "the default is the best"
            );
        }
    }
}

#[test]
fn graded_edges() {
    for case in cases("S3_edges") {
        let (order, cells) = (case.get("m"), case.count("k").unwrap());
        let drift = Drift::average(order, (case.get("scale") / (order - 1.0)).powf(order)).unwrap();
        let bounds = ErrorBounds::new(&facts(&case).drift(drift), Objective::Average).unwrap();
        let quantizer = bounds.design_with(Construction::Graded, &0.0, cells).unwrap().quantizer().unwrap();
        for (index, edge) in case.list("edges").into_iter().enumerate() {
            approx::assert_relative_eq!(
                quantizer.representative(cells / 2 + index),
                edge,
                max_relative = 1e-12
            );
            approx::assert_relative_eq!(
                quantizer.representative(cells / 2 - 1 - index),
                -edge,
                max_relative = 1e-12
            );
        }
    }
}

#[test]
fn any_partition() {
    for case in cases("S4_any_partition") {
        let bins = case.list("d").into_iter().zip(case.list("r"));
        case.check("epsilon", raw(bounds(&case).for_partition(&0.0, bins).unwrap()));
    }
}

#[test]
fn constants_after_solving() {
    for case in cases("a_posteriori_constants") {
        let facts = facts(&case).drift(Drift::geometric(2.0, 0.5, 1.0).unwrap());
        let bounds = ErrorBounds::new(&facts, objective(&case)).unwrap();
        let solved = |bound: MdpBound| bound.after_solving(case.get("span_v"), case.get("residual")).unwrap();
        let by_loss = solved(bounds.given_loss(1.0).unwrap());
        case.check("K", raw(by_loss) / horizon(&case));
        case.check("extra", by_loss.value_error_parts().solver);
        case.check(
            "D",
            raw(solved(bounds.for_partition(&0.0, [(f64::INFINITY, 0.0)]).unwrap())) / horizon(&case),
        );
    }
}

#[test]
fn cells_per_axis() {
    for case in cases("cells_per_axis") {
        assert_eq!(Some(design(&case, &bounds(&case), Some(Construction::Radius(1.0))).2), case.count("k"));
    }
}
