//! Stochastic optimal growth. Output y is split between consumption and capital k, and next period's is
//! `kᵅ·ξ`.
//!
//! With logarithmic utility this is Brock and Mirman's model, which saves the share αβ and has a value in
//! closed form. With more risk aversion there is no formula, so the planner chooses its own grid and a
//! simulation checks it. Costs are minimised, so the cost is minus the utility.

use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::LogNormal;

const CAPITAL_SHARE: f64 = 0.4;
const DISCOUNT: f64 = 0.96;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The state is output, and the action is the saving rate.
fn economy(utility: fn(f64) -> f64) -> Result<impl Mdp<State = f64, Action = f64>> {
    let produce = |output: f64, saving: f64, shock: f64| (saving * output).powf(CAPITAL_SHARE) * shock;
    let kernel = ShockDriven::new(produce, LogNormal::new(0.0, 0.1)?);
    let cost = move |output: f64, saving: f64| -utility((1.0 - saving) * output);
    Ok(Problem::new(kernel, cost, linspace(0.01, 0.99, 197), Objective::Discounted(DISCOUNT))?)
}

fn brock_mirman_value(output: f64) -> f64 {
    let saving = CAPITAL_SHARE * DISCOUNT;
    let level = (1.0 - saving).ln() + saving * saving.ln() / (1.0 - saving);
    level / (1.0 - DISCOUNT) + output.ln() / (1.0 - saving)
}

fn main() -> Result<()> {
    // The value bends most near zero, so the cells grow geometrically.
    let edges: Vec<f64> = linspace(-4.0, 1.5, 201).into_iter().map(f64::exp).collect();
    let grid = GridQuantizer::new([Axis::from_edges(edges)?])?;
    let plan = Planner::new(economy(f64::ln)?).solve(&grid)?;
    println!("Logarithmic utility\n  output  saving      value      exact");
    for output in [0.05, 0.25, 1.0, 4.0] {
        let (saving, value, exact) =
            (plan.action(&output)?, -plan.value(&output)?, brock_mirman_value(output));
        println!("{output:8} {saving:7.3} {value:10.5} {exact:10.5}");
        assert!((saving - CAPITAL_SHARE * DISCOUNT).abs() < 0.005 && (value - exact).abs() < 1e-3);
    }

    let cautious = economy(|consumption| -0.5 / consumption.powi(2))?;
    let plan = Planner::new(&cautious).solve_to_tolerance(&1.0, 1e-4)?;
    let (cost, cells) = (plan.value(&1.0)?, plan.quantizer().bin_count());
    let simulated = MonteCarlo::new(&cautious).paths(20_000).evaluate(&plan.table()?, &1.0)?;
    println!("Relative risk aversion of 3, from an output of 1");
    println!("  planned on {cells} cells: save {:.3}, for a value of {:.3}", plan.action(&1.0)?, -cost);
    println!("  simulated: {:.3} ± {:.3}", -simulated.mean(), simulated.std_error());
    assert!((simulated.mean() - cost).abs() < 4.0 * simulated.std_error());
    Ok(())
}
