//! A maintenance policy learned from a CSV log, and written out as CSV.
//!
//! A machine wears as it runs, and costs more the more worn it is. The log is made up here, in the form that a
//! German spreadsheet saves, so that the learned policy can be checked against the true model.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;

use quantized_mdp::io::{CsvLog, CsvWriter};
use quantized_mdp::prelude::*;

const ACTIONS: [&str; 2] = ["run", "replace"];
const OBJECTIVE: Objective = Objective::Discounted(0.95);

fn machine() -> quantized_mdp::Result<impl Mdp<State = f64, Action = &'static str>> {
    let kernel = Simulator::new(|wear: f64, action: &'static str, rng: &mut Stream| {
        rng.uniform() + if action == "run" { wear } else { 0.0 }
    });
    let cost = |wear: f64, action: &'static str| if action == "run" { wear } else { 6.0 };
    Problem::new(kernel, cost, ACTIONS, OBJECTIVE)
}

/// Records an operator who replaces the machine at random, one day in six.
fn write_log(path: &Path) -> Result<(), Box<dyn Error>> {
    let (machine, mut rng, mut wear) = (machine()?, Stream::new(1), 0.0);
    let mut text = String::from("\u{feff}Workshop log\r\n\r\nDay;Wear;Decision;Cost\r\n");
    for day in 1..=200_000 {
        let action = ACTIONS[usize::from(rng.uniform() < 1.0 / 6.0)];
        write!(text, "{day};{wear:.4};{action};{:.2}\r\n", machine.cost(&wear, &action))?;
        wear = machine.sample(&wear, &action, &mut rng)?;
    }
    Ok(std::fs::write(path, text.replace('.', ","))?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let (log_file, policy_file) = (folder.path().join("log.csv"), folder.path().join("policy.csv"));
    write_log(&log_file)?;

    let log = CsvLog::new(&log_file, &["wear"]).action(&["decision"]).cost("cost").consecutive_rows();
    let bins = MedianQuantizer::<f64>::fit(&log.samples()?, 24)?;
    let mut model = EmpiricalModel::new(bins, &ACTIONS, OBJECTIVE)?;
    log.feed(&mut model)?;
    let table = model.table()?;
    CsvWriter::new(&["wear"], &["decision"]).table(&policy_file, &table)?;
    println!("{}\n\n{}", model.coverage(), std::fs::read_to_string(&policy_file)?);

    let machine = machine()?;
    let plan = Planner::new(&machine).solve(&UniformQuantizer::new(0.0, 8.0, 200)?)?;
    let (learned, best) = (MonteCarlo::new(&machine).evaluate(&table, &0.0)?.mean(), plan.value(&0.0)?);
    println!("From new, the learned policy costs {learned:.2}, and the best policy {best:.2}.");
    assert!((learned / best - 1.0).abs() < 0.01);
    Ok(())
}
