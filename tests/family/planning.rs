//! The planner's tolerance and its error estimate, against the stored answers.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use quantized_mdp::Point;
use quantized_mdp::prelude::*;

use crate::generate::{self, COUNT};
use crate::model::{Fallible, model, point};
use crate::problem::Case;
use crate::{answers, selected};

const MEMORY_LIMIT: u64 = 2_000_000_000;
/// The whole run stops a plan after this time, which counts as a refusal.
const PATIENCE: Duration = Duration::from_secs(20);
/// Problems that take more seconds than this are counted. No test asserts on that count.
const SLOW: f64 = 5.0;
const MOST_REFUSED: f64 = 0.02;
/// An estimate is of use if its median is at most this many times the error.
const MOST_MEDIAN: f64 = 3.0;
/// An error is known well enough to judge an estimate if it is this many times the answer's own.
const KNOWN_ERROR: f64 = 10.0;
/// The narrow box has this share of the bulk's width.
const NARROW_SHARE: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    ToTolerance,
    Coarse,
    Narrow,
}

struct Planned {
    value: f64,
    /// Asked for only on a given grid.
    estimate: Option<f64>,
    cells: Vec<usize>,
}

/// The axes of a box round the bulk, or of a small one that holds the start.
fn axes(case: &Case, job: Job) -> Fallible<Vec<Axis>> {
    let (share, cells) =
        if job == Job::Narrow { (NARROW_SHARE, case.cells[1]) } else { (1.0, case.cells[0]) };
    // The bulk shrinks towards the start.
    let middle = case.each(|line, _| line.start + share * (0.5 * (line.bulk[0] + line.bulk[1]) - line.start));
    let radii = case.each(|line, _| share * 0.5 * (line.bulk[1] - line.bulk[0]));
    let (middle, start) = (case.frame.outward(middle), case.frame.outward(case.each(|line, _| line.start)));
    let (along, across) = (case.frame.stretch([radii[0], 0.0]), case.frame.stretch([0.0, radii[1]]));
    let axis = |axis: usize| {
        let radius = along[axis].hypot(across[axis]);
        let (low, high) = (middle[axis] - radius, middle[axis] + radius);
        Ok(Axis::uniform(low.min(start[axis]), high.max(start[axis]), cells)?)
    };
    (0..case.lines.len()).map(axis).collect()
}

fn plan_in<X: Point, const N: usize>(case: &Case, job: Job, patience: Option<Duration>) -> Fallible<Planned> {
    let mdp = model::<X, N>(case)?;
    let start: X = point(case.frame.outward(case.each(|line, _| line.start)));
    let mut planner = Planner::new(&mdp).memory_limit(MEMORY_LIMIT);
    if let Some(deadline) = patience.map(|patience| Instant::now() + patience) {
        planner = planner.observer(move |_: &Progress| match Instant::now() < deadline {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        });
    }
    let plan = match job {
        Job::ToTolerance => planner.solve_to_tolerance(&start, case.tolerance)?,
        Job::Coarse | Job::Narrow => planner.solve(&GridQuantizer::<X>::new(axes(case, job)?)?)?,
    };
    if plan.was_stopped() {
        return Err("stopped for taking too long".into());
    }
    Ok(Planned {
        value: plan.value(&start)?,
        estimate: (job != Job::ToTolerance).then(|| plan.error_estimate(&start)).transpose()?,
        cells: plan.quantizer().axes().iter().map(Axis::cell_count).collect(),
    })
}

/// The result of a job, and the seconds that it took.
fn plan(case: &Case, job: Job, patience: Option<Duration>) -> (Fallible<Planned>, f64) {
    let began = Instant::now();
    let planned = match case.lines.len() {
        1 => plan_in::<f64, 1>(case, job, patience),
        _ => plan_in::<[f64; 2], 2>(case, job, patience),
    };
    (planned, began.elapsed().as_secs_f64())
}

fn check_tolerances(cases: &[Case], patience: Option<Duration>) {
    let (mut missed, mut refused, mut slow) = (vec![], vec![], vec![]);
    for case in cases {
        let (planned, seconds) = plan(case, Job::ToTolerance, patience);
        let outcome = match planned {
            Ok(Planned { value, cells, .. }) => {
                let ratio = (value / answers::stored(case.index).value - 1.0).abs() / case.tolerance;
                let is_met = ratio <= 1.0;
                missed.extend((!is_met).then_some(case.index));
                format!(
                    "{} error/tolerance {ratio:.3}, cells {cells:?}",
                    if is_met { "met" } else { "MISSED" }
                )
            }
            Err(error) => {
                refused.push(case.index);
                format!("REFUSED {error}")
            }
        };
        slow.extend((seconds > SLOW).then_some(case.index));
        println!("{:3} {:96} {:.0e} {seconds:6.2} s  {outcome}", case.index, case.describe(), case.tolerance);
    }
    println!("Of {} problems:", cases.len());
    println!("  {} missed silently {missed:?}", missed.len());
    println!("  {} were refused {refused:?}", refused.len());
    println!("  {} took over {SLOW} s {slow:?}", slow.len());
    assert!(missed.is_empty(), "missed silently: {missed:?}");
    assert!(refused.len() as f64 <= MOST_REFUSED * cases.len() as f64, "refused: {refused:?}");
}

fn check_estimates(cases: &[Case], patience: Option<Duration>) {
    let (mut ratios, mut under, mut refused) = (vec![], vec![], vec![]);
    for (case, job) in cases.iter().flat_map(|case| [(case, Job::Coarse), (case, Job::Narrow)]) {
        let (answer, (planned, seconds)) = (answers::stored(case.index), plan(case, job, patience));
        let outcome = match planned {
            Ok(Planned { value, estimate, cells }) => {
                let (error, estimate) = ((value - answer.value).abs(), estimate.unwrap());
                let (is_covered, is_known) =
                    (estimate >= error - answer.error, error > KNOWN_ERROR * answer.error);
                ratios.extend(is_known.then_some(estimate / error));
                let verdict = match (is_covered, is_known) {
                    (true, true) => "covered",
                    (_, false) if error.is_finite() => "too small to judge:",
                    _ => {
                        under.push((case.index, job));
                        "UNDER"
                    }
                };
                let (relative, ratio) = (error / answer.value.abs(), estimate / error);
                format!("{verdict} error {relative:.1e}, estimate/error {ratio:.2}, cells {cells:?}")
            }
            Err(error) => {
                refused.push((case.index, job));
                format!("REFUSED {error}")
            }
        };
        println!("{:3} {:96} {job:?} {seconds:6.2} s  {outcome}", case.index, case.describe());
    }
    ratios.sort_by(f64::total_cmp);
    let quantile =
        |share: f64| ratios.get((share * ratios.len() as f64) as usize).copied().unwrap_or(f64::NAN);
    let (grids, least, median, high) = (2 * cases.len(), quantile(0.0), quantile(0.5), quantile(0.9));
    println!("Of {grids} grids, {} had an error large enough to judge:", ratios.len());
    println!("  estimate/error: least {least:.2}, median {median:.2}, 90th percentile {high:.2}");
    println!("  {} estimates were under the error {under:?}", under.len());
    println!("  {} grids were refused {refused:?}", refused.len());
    assert!(under.is_empty(), "under the error: {under:?}");
    assert!(refused.len() as f64 <= MOST_REFUSED * grids as f64, "refused: {refused:?}");
    assert!(median <= MOST_MEDIAN, "the median estimate is {median} times the error");
}

#[test]
fn quick_tolerances_are_met() {
    check_tolerances(&selected(generate::quick()), None);
}

#[test]
fn quick_estimates_cover_the_error() {
    check_estimates(&selected(generate::quick()), None);
}

#[test]
#[ignore = "takes minutes"]
fn whole_tolerances_are_met() {
    check_tolerances(&selected(0..COUNT), Some(PATIENCE));
}

#[test]
#[ignore = "takes minutes"]
fn whole_estimates_cover_the_error() {
    check_estimates(&selected(0..COUNT), Some(PATIENCE));
}
