//! Swinging up a pendulum whose motor is too weak to lift it directly, in a gusty wind.
//!
//! The angle is measured from upright, on a periodic axis, so the model never has to wrap it. The plan pumps
//! energy over several swings and then balances. Its cost is checked by simulation.

mod progress;

use std::f64::consts::PI;

use quantized_mdp::Result;
use quantized_mdp::prelude::*;

const TIME_STEP: f64 = 0.05;
const MOST_TORQUE: f64 = 3.0;

/// `dθ = ω dt` and `dω = (g·sin θ − friction·ω + torque) dt + wind·dB`, for a unit mass and length.
struct Pendulum {
    gravity: f64,
    friction: f64,
    wind: f64,
}

impl Sde for Pendulum {
    type State = [f64; 2];
    type Action = f64;
    type Volatility = PerAxis<[f64; 2]>;

    fn drift(&self, &[angle, speed]: &[f64; 2], torque: &f64) -> [f64; 2] {
        [speed, self.gravity * angle.sin() - self.friction * speed + torque]
    }

    fn diffusion(&self, _: &[f64; 2], _: &f64) -> PerAxis<[f64; 2]> {
        PerAxis([0.0, self.wind])
    }
}

fn main() -> Result<()> {
    let kernel = EulerMaruyama::new(Pendulum { gravity: 9.81, friction: 0.5, wind: 0.4 }, TIME_STEP)?;
    let cost_rate = |[angle, speed]: [f64; 2], torque: f64| {
        1.0 - angle.cos() + 0.01 * speed * speed + 0.01 * torque * torque
    };
    let torques = linspace(-MOST_TORQUE, MOST_TORQUE, 7);
    let mdp = Problem::continuous_time(kernel, cost_rate, torques, ContinuousObjective::DiscountRate(0.2))?;
    let grid = GridQuantizer::new([Axis::uniform(-PI, PI, 240)?.periodic(), Axis::uniform(-8.0, 8.0, 240)?])?;
    let plan = Planner::new(&mdp).observer(progress::bar()).solve(&grid)?;

    let hanging = [PI, 0.0];
    let swing = MonteCarlo::new(&mdp).trajectory(&plan, &hanging, 200)?;
    println!(" time  height  torque");
    for (stage, ([angle, _], torque)) in swing.states.iter().zip(&swing.actions).enumerate().step_by(10) {
        println!("{:5.1} {:7.2} {torque:7.1}", stage as f64 * TIME_STEP, angle.cos());
    }
    assert!(swing.states[160..].iter().all(|[angle, _]| angle.cos() > 0.95), "it ends upright");

    let simulation = MonteCarlo::new(&mdp).paths(4000).observer(progress::bar());
    let simulated = simulation.evaluate(&plan.table()?, &hanging)?;
    drop(simulation);
    let (cost, error) = (plan.value(&hanging)?, plan.error_estimate(&hanging)?);
    println!("Planned cost    {cost:.3}, with an estimated error of {error:.3}");
    println!("Simulated cost  {:.3} ± {:.3}", simulated.mean(), simulated.std_error());
    assert!((simulated.mean() / cost - 1.0).abs() < 0.02);
    Ok(())
}
