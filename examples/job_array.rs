//! Learning split over separate processes by seed, as in a cluster's job array, and their files merged.
//!
//! `job_array FOLDER SEED` is one job; under Slurm the seed would be `$SLURM_ARRAY_TASK_ID`. A job that is killed
//! carries on from its last checkpoint when it is run again. With no arguments, the program starts four jobs
//! itself, and merges what they learned.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

use quantized_mdp::prelude::*;
use quantized_mdp::{ExplorerState, io};

const JOBS: u64 = 4;
const STEPS: u64 = 1_000_000;
const STEPS_PER_CHECKPOINT: u64 = 250_000;

type Model = EmpiricalModel<UniformQuantizer<f64>, f64>;
type Checkpoint = (Model, ExplorerState<f64>);

fn problem() -> quantized_mdp::Result<impl Mdp<State = f64, Action = f64>> {
    let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| 0.7 * x + u, 0.5)?;
    Problem::new(kernel, |x: f64, u: f64| x * x + 0.4 * u * u, [-0.5, 0.0, 0.5], Objective::Discounted(0.9))
}

fn file_of(folder: &Path, seed: u64) -> PathBuf {
    folder.join(format!("job-{seed}.qmdp"))
}

fn job(file: &Path, seed: u64) -> quantized_mdp::Result<()> {
    let mdp = problem()?;
    let mut explorer = Explorer::new(&mdp, 0.0).seed(seed);
    let mut model = Model::new(UniformQuantizer::new(-3.0, 3.0, 60)?, mdp.actions(), mdp.objective())?;
    if file.exists() {
        let (saved, paths): Checkpoint = io::load(file)?;
        (model, explorer) = (saved, explorer.resume(paths));
    }
    while explorer.state().steps() < STEPS {
        explorer.run(&mut model, STEPS_PER_CHECKPOINT)?;
        // One file for both, so that they can never be from different moments.
        io::save(file, &(&model, explorer.state()))?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    if let [_, folder, seed] = &std::env::args().collect::<Vec<_>>()[..] {
        let seed = seed.parse()?;
        return Ok(job(&file_of(folder.as_ref(), seed), seed)?);
    }

    let (folder, program) = (tempfile::tempdir()?, std::env::current_exe()?);
    let start = |seed: u64| Command::new(&program).arg(folder.path()).arg(seed.to_string()).spawn();
    for mut process in (0..JOBS).map(start).collect::<Result<Vec<_>, _>>()? {
        assert!(process.wait()?.success(), "a job failed");
    }

    let model_of = |seed| io::load::<Checkpoint>(file_of(folder.path(), seed)).map(|(model, _)| model);
    let mut merged = model_of(0)?;
    for seed in 1..JOBS {
        merged.merge(&model_of(seed)?)?;
    }
    let learned = merged.table()?.value(&0.95)?;
    let planned = Planner::new(problem()?).solve(&UniformQuantizer::new(-5.0, 5.0, 200)?)?.value(&0.95)?;
    println!("{}", merged.coverage());
    println!("The cost from 0.95 is {learned:.4} as learned, and {planned:.4} as planned on the true model.");
    assert_eq!(merged.coverage().steps(), JOBS * STEPS);
    assert!((learned / planned - 1.0).abs() < 0.01);
    Ok(())
}
