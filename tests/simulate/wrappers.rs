//! A model of one's own around a ready-made kernel is the same process.

use std::sync::Arc;

use quantized_mdp::Result;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::Poisson;

use crate::{idle, regulator};

const OBJECTIVE: Objective = Objective::Discounted(0.9);

type Erased = Box<dyn Kernel<State = f64, Action = ()>>;

/// It has just the methods that the manual lists.
struct Own<'a>(&'a Erased);

impl Kernel for Own<'_> {
    type State = f64;
    type Action = ();

    fn sample(&self, x: &f64, u: &(), rng: &mut Stream) -> Result<f64> {
        self.0.sample(x, u, rng)
    }

    fn law(&self) -> Option<Law<'_, f64, ()>> {
        self.0.law()
    }
}

impl Mdp for Own<'_> {
    fn actions(&self) -> &[()] {
        &[()]
    }

    fn cost(&self, x: &f64, (): &()) -> f64 {
        x * x
    }

    fn objective(&self) -> Objective {
        OBJECTIVE
    }
}

fn counts() -> Erased {
    Box::new(
        ShockDriven::new(|x: f64, (), _: f64| x, Poisson::new(3.0).unwrap()).with_cost(|_, (), count| count),
    )
}

/// The simulated, planned and learned costs from two states, of which the second may lie on a wall.
fn costs(mdp: &dyn Mdp<State = f64, Action = ()>) -> Result<Vec<f64>> {
    let grid = UniformQuantizer::new(-1.0, 1.0, 8)?;
    let mut learner = QLearning::new(grid.clone(), &[()], OBJECTIVE)?;
    Explorer::new(&mdp, 0.0)
        .starts(|rng| 3.0 * rng.uniform() - 1.5)
        .restart_every(10)
        .run(&mut learner, 5000)?;
    let (simulation, plan) = (MonteCarlo::new(mdp).paths(100), Planner::new(mdp).solve(&grid)?);
    let mut costs = vec![learner.table()?.value(&0.0)?];
    for x in [0.0, 1.0] {
        costs.push(plan.value(&x)?);
        costs.push(simulation.evaluate(&idle, &x)?.mean());
        costs.push(simulation.clone().along_substeps().evaluate(&idle, &x)?.mean());
    }
    Ok(costs)
}

#[test]
fn a_wrapped_kernel_plans_simulates_and_learns_the_same_process() -> Result<()> {
    let mut kernels = vec![counts()];
    for substeps in [1, 4] {
        let scheme =
            EulerMaruyama::new(Diffusion::new(|x: f64, ()| -x, |_: f64, ()| 1.0), 0.1)?.substeps(substeps)?;
        kernels.push(Box::new(scheme.clone().reflecting(-1.0, 1.0)?));
        kernels.push(Box::new(scheme.absorbing(-1.0, 1.0, |x| 5.0 + x)?));
    }
    for kernel in &kernels {
        let (own, problem) = (Own(kernel), Problem::new(kernel, |x: f64, ()| x * x, [()], OBJECTIVE)?);
        assert_eq!((own.time_step(), own.substep_count()), (kernel.time_step(), kernel.substep_count()));
        assert_eq!(costs(&own)?, costs(&problem)?);
    }
    Ok(())
}

#[test]
fn a_wrapped_kernel_pays_for_its_shock() -> Result<()> {
    let cost = MonteCarlo::new(Own(&counts())).evaluate(&idle, &0.0)?;
    assert!((cost.mean() - 30.0).abs() < 4.0 * cost.std_error() && cost.std_error() < 0.2, "{cost:?}");
    Ok(())
}

#[test]
fn pointers_to_models_and_policies_stand_for_them() -> Result<()> {
    let policy = |x: f64| -0.5 * x;
    let plain = MonteCarlo::new(regulator(OBJECTIVE)).evaluate(&policy, &1.0)?;
    let erased: &dyn Policy<f64, Action = f64> = &policy;
    assert_eq!(MonteCarlo::new(Arc::new(regulator(OBJECTIVE))).evaluate(erased, &1.0)?, plain);
    assert_eq!(
        MonteCarlo::new(Box::new(regulator(OBJECTIVE))).compare(erased, &|x: f64| -x, &1.0)?.first,
        plain
    );
    Ok(())
}

#[test]
fn kernels_made_of_closures_can_be_printed() -> Result<()> {
    let same = |x: f64, ()| x;
    let printed = [
        format!("{:?}", AdditiveNoise::gaussian(same, 2.0)?),
        format!("{:?}", AdditiveNoise::varying(same, same)),
        format!("{:?}", FiniteOutcomes::new(|x: f64, ()| [(x, 1.0)])),
        format!("{:?}", Simulator::new(|x: f64, (), _: &mut Stream| x)),
        format!("{:?}", ShockDriven::new(|x: f64, (), _: f64| x, ScalarLaw::finite([(7.0, 1.0)])?)),
        format!("{:?}", EulerMaruyama::new(Diffusion::new(same, same), 0.25)?),
    ];
    let parts =
        ["Gaussian([4.0])", "VaryingNoise", "FiniteOutcomes", "Simulator", "[7.0, 7.0]", "step: 0.25"];
    printed.iter().zip(parts).for_each(|(text, part)| assert!(text.contains(part), "{text}"));
    Ok(())
}
