//! Machine replacement with your own `Kernel`, `Mdp`, `Quantizer`, `Policy` and `Learner`.
//! `pendulum.rs` has an `Sde` of its own.
//!
//! A machine wears by an exponential amount of mean 1 each week. Running it costs its wear, and replacing it
//! costs 12. By renewal theory, replacing at a wear of T costs `(12 + T²/2)/(1 + T)` a week. That is least at
//! T = 4, where it is 4.

use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::Exp;
use quantized_mdp::{Error, Grid, Result, check_kernel_by, check_quantizer};

#[derive(Clone, Copy, Debug)]
struct Machine {
    wear: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Decision {
    Run,
    Replace,
}

const DECISIONS: [Decision; 2] = [Decision::Run, Decision::Replace];

impl Machine {
    fn after(self, decision: Decision, damage: f64) -> Self {
        Self { wear: damage + if decision == Decision::Run { self.wear } else { 0.0 } }
    }
}

struct Workshop {
    damage: ScalarLaw,
}

impl Kernel for Workshop {
    type State = Machine;
    type Action = Decision;

    fn sample(&self, machine: &Machine, decision: &Decision, rng: &mut Stream) -> Result<Machine> {
        Ok(machine.after(*decision, self.damage.sample(rng)))
    }

    // Optional: with it the planner integrates, and without it the planner samples.
    fn law(&self) -> Option<Law<'_, Machine, Decision>> {
        let next = |machine: &Machine, decision: &Decision, shock: &[f64]| machine.after(*decision, shock[0]);
        Some(Law::shocks(std::slice::from_ref(&self.damage), next))
    }
}

impl Mdp for Workshop {
    fn actions(&self) -> &[Decision] {
        &DECISIONS
    }

    fn cost(&self, machine: &Machine, decision: &Decision) -> f64 {
        if *decision == Decision::Run { machine.wear } else { 12.0 }
    }

    fn objective(&self) -> Objective {
        Objective::Average
    }
}

#[derive(Clone)]
struct WearBands(Axis);

impl Quantizer for WearBands {
    type State = Machine;

    fn bin_count(&self) -> usize {
        self.0.cell_count()
    }

    fn bin(&self, machine: &Machine) -> Result<usize> {
        if !machine.wear.is_finite() {
            return Err(Error::InvalidState { state: format!("{machine:?}") });
        }
        Ok(self.0.cell(machine.wear))
    }

    fn representative(&self, bin: usize) -> Machine {
        Machine { wear: self.0.representative(bin) }
    }

    // Optional: with it the planner interpolates, and can estimate its error.
    fn grid(&self) -> Option<Grid<'_, Machine>> {
        Some(Grid::with_coordinates(
            std::slice::from_ref(&self.0),
            |machines, coordinates| coordinates.extend(machines.iter().map(|machine| machine.wear)),
            |coordinates| Machine { wear: coordinates[0] },
        ))
    }
}

struct ReplaceAt(f64);

impl Policy<Machine> for ReplaceAt {
    type Action = Decision;

    fn action(&self, machine: &Machine) -> Result<Decision> {
        Ok(if machine.wear < self.0 { Decision::Run } else { Decision::Replace })
    }
}

/// Learns the model's one parameter, the mean damage in a week.
#[derive(Default)]
struct MeanDamage {
    total: f64,
    weeks: f64,
}

impl Learner for MeanDamage {
    type State = Machine;
    type Action = Decision;

    fn actions(&self) -> &[Decision] {
        &DECISIONS
    }

    fn objective(&self) -> Objective {
        Objective::Average
    }

    fn observe(&mut self, week: &Transition<Machine>) -> Result<()> {
        if let Some(next) = week.next {
            self.total += next.wear - week.state.after(DECISIONS[week.action], 0.0).wear;
            self.weeks += 1.0;
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workshop = Workshop { damage: Exp::new(1.0)?.into() };
    let (bands, new) = (WearBands(Axis::uniform(0.0, 8.0, 80)?), Machine { wear: 0.0 });

    check_kernel_by(&workshop, DECISIONS.map(|decision| (Machine { wear: 3.0 }, decision)), |machine| {
        machine.wear
    })?;
    check_quantizer(&bands)?;

    let plan = Planner::new(&workshop).solve(&bands)?;
    let (cost, error) = (plan.value(&new)?, plan.error_estimate(&new)?);
    println!("The planned cost is {cost:.4} a week, with an estimated error of {error:.1e}");
    assert!((cost - 4.0).abs() < 0.005);
    assert_eq!(plan.action(&Machine { wear: 3.95 })?, Decision::Run);
    assert_eq!(plan.action(&Machine { wear: 4.05 })?, Decision::Replace);

    let early = MonteCarlo::new(&workshop).evaluate(&ReplaceAt(2.0), &new)?;
    println!("Replacing at a wear of 2 costs {:.4} ± {:.4}", early.mean(), early.std_error());
    assert!((early.mean() - 14.0 / 3.0).abs() < 4.0 * early.std_error());

    let mut learner = MeanDamage::default();
    Explorer::new(&workshop, new).run(&mut learner, 100_000)?;
    let fitted = Workshop { damage: Exp::new(learner.weeks / learner.total)?.into() };
    let fitted_cost = Planner::new(fitted).solve(&bands)?.value(&new)?;
    println!("The model fitted to 100 000 weeks puts the cost at {fitted_cost:.4}");
    assert!((fitted_cost - 4.0).abs() < 0.03);
    Ok(())
}
