//! Maintains a machine whose condition is hidden, by planning on beliefs about it.
//!
//! The belief, a probability for each condition, is a fully observed state. It is quantized to the nearest
//! point of a lattice in the Wasserstein distance, and the policy is checked on the true belief process.

use quantized_mdp::prelude::*;

/// The probabilities that the machine is good, worn and broken.
type Belief = [f64; 3];

#[derive(Clone, Copy, Debug)]
enum Choice {
    Run,
    Inspect,
    Replace,
}

const NEW: Belief = [1.0, 0.0, 0.0];
/// The condition after a day's work, by the condition before it.
const WEAR: [Belief; 3] = [[0.9, 0.1, 0.0], [0.0, 0.85, 0.15], [0.0, 0.0, 1.0]];
const DAILY_LOSS: [f64; 3] = [0.0, 1.0, 5.0];

/// The chance of a warning, by condition. An inspection tells far more than the day's output does.
fn warning_chances(choice: Choice) -> [f64; 3] {
    match choice {
        Choice::Inspect => [0.02, 0.9, 0.98],
        _ => [0.2, 0.4, 0.7],
    }
}

/// Bayes' rule: the belief after a warning and after none, each with its probability.
fn next_beliefs(belief: Belief, choice: Choice) -> [(Belief, f64); 2] {
    let before = if let Choice::Replace = choice { NEW } else { belief };
    let after = [0, 1, 2].map(|to| (0..3).map(|from| before[from] * WEAR[from][to]).sum::<f64>());
    let warning = warning_chances(choice);
    [warning, warning.map(|chance| 1.0 - chance)].map(|likelihood| {
        let joint = [0, 1, 2].map(|condition| after[condition] * likelihood[condition]);
        let probability: f64 = joint.iter().sum();
        (joint.map(|mass| mass / probability), probability)
    })
}

fn cost(belief: Belief, choice: Choice) -> f64 {
    let loss: f64 = belief.iter().zip(DAILY_LOSS).map(|(probability, loss)| probability * loss).sum();
    match choice {
        Choice::Run => loss,
        Choice::Inspect => loss + 0.2,
        Choice::Replace => 8.0,
    }
}

/// All beliefs whose probabilities are multiples of `1 / parts`.
fn lattice(parts: u32) -> Vec<Belief> {
    let counts =
        (0..=parts).flat_map(|good| (0..=parts - good).map(move |worn| [good, worn, parts - good - worn]));
    counts.map(|counts| counts.map(|count| f64::from(count) / f64::from(parts))).collect()
}

fn main() -> quantized_mdp::Result<()> {
    let choices = [Choice::Run, Choice::Inspect, Choice::Replace];
    let mdp = Problem::new(FiniteOutcomes::new(next_beliefs), cost, choices, Objective::Discounted(0.95))?;

    println!("beliefs  predicted cost  simulated cost");
    for parts in [8, 32, 128] {
        let bins = NearestQuantizer::new(lattice(parts), Wasserstein::new([0.0, 1.0, 2.0])?)?;
        let plan = Planner::new(&mdp).solve(&bins)?;
        let simulated = MonteCarlo::new(&mdp).paths(10_000).evaluate(&plan.table()?, &NEW)?;
        let (predicted, mean, error) = (plan.value(&NEW)?, simulated.mean(), simulated.std_error());
        println!("{:7}  {predicted:14.3}  {mean:.3} ± {error:.3}", bins.bin_count());
        if parts == 128 {
            for belief in [NEW, [0.6, 0.3, 0.1], [0.1, 0.4, 0.5]] {
                println!("at {belief:?}: {:?}", plan.action(&belief)?);
            }
        }
    }
    Ok(())
}
