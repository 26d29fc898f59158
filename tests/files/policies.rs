//! A plan over a box of actions, saved and exported.

use std::path::Path;

use quantized_mdp::io::{CsvWriter, load, save};
use quantized_mdp::prelude::*;
use quantized_mdp::{Error, Result};

type Saved = InterpolatedPolicy<f64, (bool, f64)>;

/// Over two stages: do nothing at the cost x², or set the action to x for a fee of 1.
fn plan() -> Result<Plan<impl Mdp<State = f64, Action = (bool, f64)>, UniformQuantizer<f64>>> {
    let limits = ActionBox::per_choice([false, true], |_: f64, acts| (0.0, if acts { 4.0 } else { 0.0 }))?;
    let kernel = AdditiveNoise::gaussian(|x: f64, _: (bool, f64)| x, 0.0)?;
    let cost = |x: f64, (acts, u): (bool, f64)| f64::from(acts) + (x - u).powi(2);
    Planner::new(Problem::new(kernel, cost, limits, Objective::horizon(2))?)
        .solve(&UniformQuantizer::new(0.0, 3.0, 10)?)
}

fn check(policy: &Saved) -> Result<()> {
    assert_eq!(policy.action(&0.5)?, (false, 0.0));
    assert!(policy.action_at(1, &2.2)?.0 && (policy.action_at(1, &2.2)?.1 - 2.2).abs() < 1e-6);
    assert!(matches!(policy.action_at(2, &2.2), Err(Error::IndexOutOfRange { what: "stage", .. })));
    Ok(())
}

#[test]
fn an_interpolated_policy_comes_back_as_it_was() -> Result<()> {
    let (folder, policy) = (tempfile::tempdir().unwrap(), plan()?.interpolated_policy()?);
    let path = folder.path().join("policy.qmdp");
    save(&path, &policy)?;
    let loaded: Saved = load(&path)?;
    assert!(linspace(-1.0, 4.0, 37).iter().all(|x| loaded.action(x) == policy.action(x)));
    check(&loaded)
}

#[test]
fn one_of_format_version_1_opens() -> Result<()> {
    check(&load(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/version_1_boxes/policy.qmdp"))?)
}

#[test]
fn one_with_too_few_actions_is_refused() -> Result<()> {
    let mut record = serde_json::to_value(plan()?.interpolated_policy()?).unwrap();
    record["InterpolatedPolicy"]["stages"] = 3.into();
    let error = serde_json::from_value::<Saved>(record).unwrap_err();
    assert!(error.to_string().contains("expected 33 actions at the nodes"), "{error}");
    Ok(())
}

#[test]
fn the_csv_writer_gives_the_choice_and_the_amount() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plan.csv");
    CsvWriter::new(&["x"], &["acts", "amount"]).plan(&path, &plan()?, &[2.0])?;
    let text = std::fs::read_to_string(path).unwrap();
    let row: Vec<&str> = text.lines().nth(1).unwrap().split(',').collect();
    assert!(row[3..].iter().all(|cell| (cell.parse::<f64>().unwrap() - 2.0).abs() < 1e-6), "{text}");
    Ok(())
}
