//! Counts the cells that a uniform and a designed grid need for 0.1% error, under three kinds of noise.
//!
//! The error is the mean relative error of the plan's value over states that the best policy visits, against a
//! far finer grid. The uniform grid is given the best of several boxes, which a user would have to guess.

use quantized_mdp::Result;
use quantized_mdp::prelude::*;
use quantized_mdp::rand::distr::Distribution;
use quantized_mdp::rand::{Rng, RngExt};
use quantized_mdp::statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use quantized_mdp::statrs::statistics::{Max, Min};

const TARGET: f64 = 1e-3;
const CELL_COUNTS: [usize; 21] =
    [8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 100, 128, 160, 200, 256, 320, 400, 512, 640, 800];
const HALF_WIDTHS: [f64; 9] = [1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0];

/// Quiet noise with a rare large shock: a mixture of normal laws, as (weight, deviation).
struct Peaked([(f64, f64); 2]);

impl ContinuousCDF<f64, f64> for Peaked {
    fn cdf(&self, x: f64) -> f64 {
        self.0.iter().map(|(weight, deviation)| weight * Normal::standard().cdf(x / deviation)).sum()
    }

    fn sf(&self, x: f64) -> f64 {
        self.cdf(-x)
    }
}

impl Distribution<f64> for Peaked {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        let is_shock = rng.random_bool(self.0[1].0);
        self.0[usize::from(is_shock)].1 * Normal::standard().sample(rng)
    }
}

impl Min<f64> for Peaked {
    fn min(&self) -> f64 {
        f64::NEG_INFINITY
    }
}

impl Max<f64> for Peaked {
    fn max(&self) -> f64 {
        f64::INFINITY
    }
}

/// The least count from which this and the next two all meet the target, so that luck does not decide it.
fn cells_needed(error: impl Fn(usize) -> Result<f64>) -> Result<Option<usize>> {
    let mut successes = 0;
    for (index, &cells) in CELL_COUNTS.iter().enumerate() {
        successes = if error(cells)? <= TARGET { successes + 1 } else { 0 };
        if successes == 3 {
            return Ok(Some(CELL_COUNTS[index - 2]));
        }
    }
    Ok(None)
}

fn compare(name: &str, kernel: impl Kernel<State = f64, Action = f64>) -> Result<()> {
    let cost = |x: f64, u: f64| (x * x).min(9.0) + 0.5 * u * u;
    let mdp = Problem::new(kernel, cost, linspace(-1.0, 1.0, 11), Objective::Discounted(0.95))?;
    let simulation = MonteCarlo::new(&mdp);

    // The design knows only the model: explore, plan roughly, and sample where that plan goes.
    let rough =
        Planner::new(&mdp).solve(&simulation.design_for_planning(&RandomPolicy::new(), &0.0, 40)?)?;
    let visited = simulation.occupation(&rough.table()?, &0.0, 1 << 18)?;

    let fine_edges: Vec<f64> = linspace(-6.0, 6.0, 1501).iter().map(|t| 0.3 * t.sinh()).collect();
    let reference = Planner::new(&mdp).solve(&GridQuantizer::new([Axis::from_edges(fine_edges)?])?)?;
    let probes = simulation.seed(1).paths(100).occupation(&reference.table()?, &0.0, 100)?;
    let exact = probes.iter().map(|x| reference.value(x)).collect::<Result<Vec<_>>>()?;
    let error = |grid: GridQuantizer<f64>| {
        let plan = Planner::new(&mdp).solve(&grid)?;
        // A state outside the box has no value, which counts as wholly wrong.
        let errors =
            probes.iter().zip(&exact).map(|(x, exact)| (plan.value(x).unwrap_or(0.0) / exact - 1.0).abs());
        Ok(errors.sum::<f64>() / probes.len() as f64)
    };

    let designed = cells_needed(|cells| error(GridQuantizer::design(&visited, cells)?))?;
    let mut uniform = Vec::new();
    for half_width in HALF_WIDTHS {
        let grid = |cells| GridQuantizer::new([Axis::uniform(-half_width, half_width, cells)?]);
        uniform.extend(cells_needed(|cells| error(grid(cells)?))?);
    }
    let show = |cells: Option<usize>| cells.map_or("none".to_owned(), |cells| cells.to_string());
    println!("{name:12}  {:>7}  {:>8}", show(uniform.into_iter().min()), show(designed));
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let step = |x: f64, u: f64| 0.9 * x + u;
    println!("noise         uniform  designed");
    compare("Gaussian", AdditiveNoise::gaussian(step, 0.5)?)?;
    compare("peaked", AdditiveNoise::iid(step, Peaked([(0.98, 0.05), (0.02, 1.5)])))?;
    compare("heavy-tailed", AdditiveNoise::iid(step, StudentsT::new(0.0, 0.5 / 3.0_f64.sqrt(), 3.0)?))?;
    Ok(())
}
