//! Inventory with a fixed order cost. The planner is told nothing of (s, S) rules, and finds one.
//!
//! Each period an order arrives at once, demand is drawn, and what cannot be met is backlogged. With
//! exponential demand of mean m, the best rule for the average cost is known: `S − s = √(2Km/h)` and
//! `exp(−s/m) = (h + √(2Kh/m))/(h + p)`, and it costs `hS` a period.

use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::Exp;

const ORDER_COST: f64 = 64.0;
const HOLDING_COST: f64 = 1.0;
const BACKLOG_COST: f64 = 9.0;
const MEAN_DEMAND: f64 = 10.0;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let next_stock = |stock: f64, order: f64, demand: f64| stock + order - demand;
    let kernel = ShockDriven::new(next_stock, Exp::new(1.0 / MEAN_DEMAND)?);
    let ordering = |_: f64, order: f64| if order > 0.0 { ORDER_COST } else { 0.0 };
    let carrying = |_: f64, _: f64, left: f64| (HOLDING_COST * left).max(-BACKLOG_COST * left);
    let mdp = Problem::new(kernel, ordering, linspace(0.0, 120.0, 241), Objective::Average)?
        .with_transition_cost(carrying);
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new(-60.0, 80.0, 280)?)?;

    // Let the stock run down until the plan orders.
    let mut reorder_point = 40.0;
    while plan.action(&reorder_point)? == 0.0 {
        reorder_point -= 0.05;
    }
    let (target, cost) = (plan.action(&0.0)?, plan.value(&0.0)?);

    let batch = (2.0 * ORDER_COST * MEAN_DEMAND / HOLDING_COST).sqrt();
    let shortage_odds = HOLDING_COST * (1.0 + batch / MEAN_DEMAND) / (HOLDING_COST + BACKLOG_COST);
    let exact_point = -MEAN_DEMAND * shortage_odds.ln();
    let (exact_target, exact_cost) = (exact_point + batch, HOLDING_COST * (exact_point + batch));

    println!("              s       S     cost");
    println!("planned {reorder_point:7.2} {target:7.2} {cost:8.4}");
    println!("exact   {exact_point:7.2} {exact_target:7.2} {exact_cost:8.4}");
    assert!((reorder_point - exact_point).abs() < 0.1);
    assert!((target - exact_target).abs() < 0.5, "orders come in steps of 0.5");
    assert!((cost / exact_cost - 1.0).abs() < 1e-3);
    Ok(())
}
