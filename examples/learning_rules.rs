//! Compares the tabular learners as the discount nears 1.
//!
//! Each learns `x′ = x + 0.1(u − x) + √0.1·Z`, reflected in [−1, 1], on 50 bins from 10⁷ steps. The table gives
//! the largest error of an action value, in percent of the largest value, as the median of five seeds. The
//! limit is taken from an empirical model with twenty times the data.

use std::ops::ControlFlow;

use indicatif::ProgressBar;
use quantized_mdp::Result;
use quantized_mdp::prelude::*;

const STEPS: u64 = 10_000_000;
const DISCOUNTS: [f64; 3] = [0.9, 0.99, 0.999];

type Table = QTable<UniformQuantizer<f64>, f64>;

#[derive(Clone, Copy)]
enum Method {
    EmpiricalModel,
    DefaultQLearning,
    Rule(fn(f64) -> UpdateRule),
}

const METHODS: [(&str, Method); 9] = [
    ("Algorithm 1", Method::Rule(|_| UpdateRule::ALGORITHM_1)),
    ("plain, n^-0.6", Method::Rule(|_| plain(StepSize::Polynomial(0.6)))),
    ("plain, rescaled linear", Method::Rule(|discount| plain(StepSize::RescaledLinear(1.0 - discount)))),
    ("plain, constant 0.01", Method::Rule(|_| plain(StepSize::Constant(0.01)))),
    ("variance-reduced", Method::Rule(|_| UpdateRule::VarianceReduced)),
    ("speedy", Method::Rule(|_| UpdateRule::Speedy)),
    ("averaged, n^-0.6", Method::Rule(|_| UpdateRule::Averaged(StepSize::Polynomial(0.6)))),
    ("default Q-learning", Method::DefaultQLearning),
    ("empirical model", Method::EmpiricalModel),
];

fn plain(step_size: StepSize) -> UpdateRule {
    UpdateRule::Plain { step_size, initial_value: 0.0 }
}

fn learn(method: Method, discount: f64, seed: u64, steps: u64, bar: &ProgressBar) -> Result<Table> {
    let kernel = Simulator::new(|x: f64, u: f64, rng: &mut Stream| {
        let free = x + 0.1 * (u - x) + 0.1f64.sqrt() * rng.normal();
        2.0 * free.clamp(-1.0, 1.0) - free
    });
    let cost = |x: f64, u: f64| x * x + 0.1 * u * u;
    let mdp = Problem::new(kernel, cost, linspace(-1.0, 1.0, 5), Objective::Discounted(discount))?;
    let (bins, bar, done) = (UniformQuantizer::new(-1.0, 1.0, 50)?, bar.clone(), bar.position());
    let mut explorer = Explorer::new(&mdp, 0.0).seed(seed).observer(move |progress| {
        bar.set_position(done + progress.done);
        ControlFlow::Continue(())
    });
    if let Method::EmpiricalModel = method {
        let mut model = EmpiricalModel::new(bins, mdp.actions(), mdp.objective())?;
        explorer.run(&mut model, steps)?;
        return model.table();
    }
    let mut learner = QLearning::new(bins, mdp.actions(), mdp.objective())?;
    if let Method::Rule(rule) = method {
        learner = learner.with_rule(rule(discount))?;
    }
    explorer.run(&mut learner, steps)?;
    learner.table()
}

fn percent_error(table: &Table, limit: &Table) -> Result<f64> {
    let (mut error, mut largest) = (0f64, 0f64);
    for bin in 0..limit.quantizer().bin_count() {
        for (value, exact) in table.action_values(bin)?.iter().zip(limit.action_values(bin)?) {
            (error, largest) = (error.max((value - exact).abs()), largest.max(exact.abs()));
        }
    }
    Ok(100.0 * error / largest)
}

fn main() -> Result<()> {
    let bar = ProgressBar::new(DISCOUNTS.len() as u64 * (20 + 5 * METHODS.len() as u64) * STEPS);
    let mut rows = METHODS.map(|(name, _)| format!("{name:24}"));
    for discount in DISCOUNTS {
        let limit = learn(Method::EmpiricalModel, discount, 0, 20 * STEPS, &bar)?;
        for (row, (_, method)) in rows.iter_mut().zip(METHODS) {
            let error = |seed| percent_error(&learn(method, discount, seed, STEPS, &bar)?, &limit);
            let mut errors = (1..=5).map(error).collect::<Result<Vec<_>>>()?;
            errors.sort_by(f64::total_cmp);
            *row += &format!("{:8.2}", errors[2]);
        }
    }
    bar.finish_and_clear();
    println!("{:24}{}", "discount", DISCOUNTS.map(|discount| format!("{discount:8}")).concat());
    println!("{}", rows.join("\n"));
    Ok(())
}
