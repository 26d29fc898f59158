//! A battery that leaks, trading on a price with heavy-tailed shocks.
//!
//! The state is the stored energy in MWh and the price per MWh. Each hour the battery buys or sells up to 1
//! MWh, losing some on the way. The plan's profit is checked by simulation, and set against a rule of thumb.

mod progress;

use quantized_mdp::Comparison;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::StudentsT;

const CAPACITY: f64 = 4.0;
const KEPT_PER_HOUR: f64 = 0.99;
const EFFICIENCY: f64 = 0.95;
const MEAN_PRICE: f64 = 50.0;
const PERSISTENCE: f64 = 0.8;

/// The part of a requested flow that fits: a full battery takes nothing, and an empty one gives nothing.
fn flow(stored: f64, request: f64) -> f64 {
    request.clamp(-stored, CAPACITY - stored)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let hour = |[stored, price]: [f64; 2], request: f64, shock: f64| {
        let next_price = MEAN_PRICE + PERSISTENCE * (price - MEAN_PRICE) + shock;
        [KEPT_PER_HOUR * (stored + flow(stored, request)), next_price]
    };
    let kernel = ShockDriven::new(hour, StudentsT::new(0.0, 6.0, 3.0)?);
    let bill = |[stored, price]: [f64; 2], request: f64| {
        let flow = flow(stored, request);
        price * if flow > 0.0 { flow / EFFICIENCY } else { flow * EFFICIENCY }
    };
    let mdp = Problem::new(kernel, bill, linspace(-1.0, 1.0, 5), Objective::Discounted(0.99))?;

    // Price cells are narrow near the mean, and widen to reach the spikes.
    let prices: Vec<f64> = linspace(-4.5, 4.5, 121).iter().map(|z| MEAN_PRICE + 15.0 * z.sinh()).collect();
    let grid = GridQuantizer::new([Axis::uniform(0.0, CAPACITY, 40)?, Axis::from_edges(prices)?])?;
    let plan = Planner::new(&mdp).observer(progress::bar()).solve(&grid)?;

    println!("MWh bought, by price and stored energy\n price     0     1     2     3     4");
    for price in [30.0, 40.0, 45.0, 50.0, 55.0, 60.0, 70.0] {
        print!("{price:6}");
        for stored in linspace(0.0, CAPACITY, 5) {
            print!("{:6.1}", flow(stored, plan.action(&[stored, price])?) + 0.0);
        }
        println!();
    }

    let start = [0.0, MEAN_PRICE];
    let rule_of_thumb = |[_, price]: [f64; 2]| match price {
        ..40.0 => 1.0,
        60.0.. => -1.0,
        _ => 0.0,
    };
    let simulation = MonteCarlo::new(&mdp).paths(20_000).observer(progress::bar());
    let Comparison { first: simulated, difference, .. } =
        simulation.compare(&plan.table()?, &rule_of_thumb, &start)?;
    drop(simulation);

    let (cost, error) = (plan.value(&start)?, plan.error_estimate(&start)?);
    println!("Planned profit    {:7.2}, with an estimated error of {error:.2}", -cost);
    println!("Simulated profit  {:7.2} ± {:.2}", -simulated.mean(), simulated.std_error());
    println!("Gain on the rule  {:7.2} ± {:.2}", -difference.mean(), difference.std_error());
    assert!((simulated.mean() - cost).abs() < error + 4.0 * simulated.std_error());
    assert!(difference.mean() < -4.0 * difference.std_error());
    Ok(())
}
