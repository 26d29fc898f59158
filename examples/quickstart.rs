//! Plans for a noisy pendulum, and checks the plan on the true system.

use std::time::Instant;

use quantized_mdp::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let step = |[angle, speed]: [f64; 2], torque: f64| {
        [angle + 0.1 * speed, speed + 0.1 * (torque - angle.sin() - 0.2 * speed)]
    };
    let cost = |[angle, speed]: [f64; 2], torque: f64| angle * angle + speed * speed + 0.5 * torque * torque;
    let kernel = AdditiveNoise::gaussian(step, [0.08, 0.11])?;
    let mdp = Problem::new(kernel, cost, ActionBox::new(-2.0, 2.0)?, Objective::Discounted(0.99))?;
    let start = [1.0, 0.0];

    let clock = Instant::now();
    let plan = Planner::new(&mdp).solve(&UniformQuantizer::new([-4.0; 2], [4.0; 2], [48; 2])?)?;
    let predicted = plan.value(&start)?;
    println!("predicted cost  {predicted:.3}, planned in {:.1?}", clock.elapsed());
    println!("estimated error {:.1e}", plan.error_estimate(&start)?);
    println!("policy's loss   {:.1e}", plan.policy_loss_estimate(&start)?);

    let clock = Instant::now();
    let simulated = MonteCarlo::new(&mdp).paths(4000).seed(1).evaluate(&plan, &start)?;
    let (mean, std_error) = (simulated.mean(), simulated.std_error());
    println!("simulated cost  {mean:.3} ± {std_error:.3} (standard error), in {:.1?}", clock.elapsed());
    assert!((mean - predicted).abs() < 4.0 * std_error);
    Ok(())
}
