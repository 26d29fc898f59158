//! Benchmarks of certifying a plan that is already solved.

#[path = "../../tests/certificate/models.rs"]
mod models;

use criterion::Criterion;
use models::{LINEAR, PATIENT, QUADRATIC, WAVY, swing_constants, swing_plan, swing_slopes};
use quantized_mdp::bounds::{Certificate, Certifier};

pub fn benches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("certify");
    for (name, model) in [("linear", LINEAR), ("patient", PATIENT), ("wavy", WAVY), ("quadratic", QUADRATIC)]
    {
        for (kind, facts) in [("constants", model.constants()), ("slopes", model.slopes())] {
            group.bench_function(format!("{name}/{kind}"), |bencher| {
                let plan = model.plan(1000);
                bencher.iter(|| Certificate::new(&plan, &facts).unwrap());
            });
        }
    }
    for (kind, certifier) in
        [("constants", Certifier::new(&swing_constants())), ("slopes", Certifier::new(&swing_slopes()))]
    {
        group.bench_function(format!("swing/{kind}"), |bencher| {
            let plan = swing_plan(200);
            bencher.iter(|| certifier.certify(&plan).unwrap());
        });
    }
    group.bench_function("linear/refine", |bencher| {
        let (plan, certifier) = (LINEAR.plan(100), Certifier::new(&LINEAR.slopes()));
        bencher.iter(|| certifier.refine(&plan, &1.0, 1e-4 * LINEAR.value).unwrap());
    });
}
