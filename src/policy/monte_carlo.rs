//! The cost of a policy on the true model.

use std::ops::{ControlFlow, Range};

use rayon::prelude::*;

use super::estimate::Tally;
use super::path_cost::{PathCost, path_costs};
use super::walker::{SubstepShares, Walker};
use super::{Comparison, Policy, SimulatedCost};
use crate::error::{at_least_one, nonempty, require};
use crate::model::cost_if_ended;
use crate::progress::Observer;
use crate::{Error, Mdp, Objective, Progress, Result, Stream, Task, memory};

/// The observer is told between rounds of paths, each of about this many steps.
const STEPS_PER_ROUND: usize = 1 << 22;
const PATHS_PER_ROUND: [usize; 2] = [64, 1 << 14];
/// The most paths that one thread steps in turn.
const GROUP: usize = 16;
/// How often a burn-in that proves too short is made four times as long.
const LENGTHENINGS: usize = 3;

/// Estimates the cost of any policy by running it on the true model, in parallel.
///
/// - **Discounted cost** has no truncation bias. Once the weight βᵗ is down to 10⁻³ and little is left to pay,
///   a path keeps its weight and survives each further stage with probability β.
/// - **A finite horizon** is run to its end, and pays the terminal cost.
/// - **Average cost** is taken over as many stages as the [burn-in](Self::burn_in) before them. If the cost is
///   still drifting by then, the burn-in is lengthened.
///
/// A seed gives the same bits on any number of threads.
///
/// # Example: is stronger feedback better?
/// ```
/// use quantized_mdp::prelude::*;
///
/// let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 1.0)?;
/// let mdp = Problem::new(kernel, |x: f64, _: f64| x * x, vec![0.0], Objective::Discounted(0.5))?;
/// let (firm, gentle) = (|x: f64| -x, |x: f64| -0.5 * x);
/// let simulation = MonteCarlo::new(&mdp).paths(500).seed(7);
///
/// let cost = simulation.evaluate(&firm, &0.0)?;
/// assert!((cost.mean() - 1.0).abs() < 4.0 * cost.std_error());
/// let gap = simulation.compare(&firm, &gentle, &0.0)?.difference;
/// assert!(gap.mean() < -4.0 * gap.std_error());
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MonteCarlo<M> {
    pub(super) mdp: M,
    pub(super) paths: usize,
    seed: u64,
    burn_in: usize,
    substeps: Option<SubstepShares>,
    pub(super) observer: Observer,
}

/// One run of a policy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trajectory<X, U> {
    /// The state at each stage, and then the state reached, unless the process ended.
    pub states: Vec<X>,
    /// The action at each stage.
    pub actions: Vec<U>,
    /// What each stage paid, not discounted to the start. The last includes any exit or terminal cost.
    pub costs: Vec<f64>,
    /// Whether the process stopped or reached a terminal state.
    pub ended: bool,
}

/// The tallies of a run: each policy's cost, and with two, the first minus the second.
pub(super) struct Run<const POLICIES: usize> {
    costs: [Tally; POLICIES],
    difference: Tally,
    pub burn_in: usize,
    pub was_stopped: bool,
}

impl<M: Mdp> MonteCarlo<M> {
    /// A simulation of 1000 paths with seed 0.
    pub fn new(mdp: M) -> Self {
        let burn_in = mdp.time_step().map_or(0.0, |step| 10.0 / step).clamp(500.0, 2e5) as usize;
        Self { mdp, paths: 1000, seed: 0, burn_in, substeps: None, observer: Observer::default() }
    }

    /// Sets the number of paths, at least 2. Four times as many halve the standard error.
    #[must_use]
    pub fn paths(self, paths: usize) -> Self {
        Self { paths, ..self }
    }

    /// Sets the seed.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the stages that a path first discards under average cost. The default is 500, or for a diffusion
    /// 10 units of time if that is more, up to 200 000 stages.
    #[must_use]
    pub fn burn_in(self, stages: usize) -> Self {
        Self { burn_in: stages, ..self }
    }

    /// Reads a diffusion's cost at every substep, not only where an action is chosen. This estimates the
    /// continuous-time cost of holding each action for a step, rather than the cost in the sampled MDP.
    #[must_use]
    pub fn along_substeps(self) -> Self {
        Self { substeps: Some(SubstepShares::of(&self.mdp)), ..self }
    }

    /// Reports the paths done and the standard error to `hook`, which can stop the simulation.
    #[must_use]
    pub fn observer(self, hook: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { observer: Observer::new(hook), ..self }
    }

    /// The cost of `policy` from `start`, under the model's objective.
    ///
    /// # Errors
    /// If a setting is out of range, the policy fails or chooses an infeasible action, the model gives a
    /// number that is not finite, or an average cost still drifts after 64 times the burn-in.
    pub fn evaluate<P>(&self, policy: &P, start: &M::State) -> Result<SimulatedCost>
    where
        P: Policy<M::State, Action = M::Action> + ?Sized,
    {
        let run = self.run_one(policy, start)?;
        run.costs[0].finish(run.was_stopped)
    }

    /// The costs of two policies that meet the same noise on each path, and their difference.
    ///
    /// # Errors
    /// As for [`evaluate`](Self::evaluate).
    pub fn compare<P, R>(&self, first: &P, second: &R, start: &M::State) -> Result<Comparison>
    where
        P: Policy<M::State, Action = M::Action> + ?Sized,
        R: Policy<M::State, Action = M::Action> + ?Sized,
    {
        let Run { costs, difference, was_stopped, .. } = self.run(start, &|paths, burn_in| {
            Ok([
                self.costs(first, start, paths.clone(), burn_in)?,
                self.costs(second, start, paths, burn_in)?,
            ])
        })?;
        Ok(Comparison {
            first: costs[0].finish(was_stopped)?,
            second: costs[1].finish(was_stopped)?,
            difference: difference.finish(was_stopped)?,
        })
    }

    /// One path of at most `stages` stages, which is shorter if the process or its horizon ends first. Each
    /// seed gives another.
    ///
    /// ```
    /// use quantized_mdp::prelude::*;
    ///
    /// let kernel = AdditiveNoise::gaussian(|x: f64, u: f64| x + u, 0.0)?;
    /// let mdp = Problem::new(kernel, |x: f64, _: f64| x * x, [1.0], Objective::Discounted(0.9))?;
    /// let path = MonteCarlo::new(&mdp).trajectory(&|_: f64| 1.0, &0.0, 3)?;
    /// assert_eq!(path.states, [0.0, 1.0, 2.0, 3.0]);
    /// assert_eq!(path.costs, [0.0, 1.0, 4.0]);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the path would not fit in memory, the policy fails or chooses an infeasible action, or the model
    /// gives a number that is not finite.
    pub fn trajectory<P>(
        &self,
        policy: &P,
        start: &M::State,
        stages: usize,
    ) -> Result<Trajectory<M::State, M::Action>>
    where
        P: Policy<M::State, Action = M::Action> + ?Sized,
    {
        let objective = self.objective()?;
        let stages = stages.min(objective.stages().unwrap_or(stages));
        let stage_size = size_of::<(M::State, M::Action, f64)>();
        memory::check("a trajectory", &[stages, stage_size], memory::DEFAULT_LIMIT)?;
        let ended = cost_if_ended(&self.mdp, start)?.is_some();
        let mut path = Trajectory { states: vec![start.clone()], actions: vec![], costs: vec![], ended };
        let mut walker = self.walker(policy, start, 0);
        while !path.ended && walker.stage < stages {
            let (action, mut cost, goes_on) = walker.step()?;
            if goes_on && objective.stages() == Some(walker.stage) {
                cost += objective.discount() * walker.terminal_cost()?;
            }
            path.states.extend(goes_on.then(|| walker.state.clone()));
            path.actions.push(action);
            path.costs.push(cost);
            path.ended = !goes_on;
        }
        Ok(path)
    }

    pub(super) fn walker<'a, P>(&'a self, policy: &'a P, start: &M::State, path: usize) -> Walker<'a, M, P>
    where
        P: Policy<M::State, Action = M::Action> + ?Sized,
    {
        Walker::new(&self.mdp, policy, self.substeps, start.clone(), Stream::for_item(self.seed, path as u64))
    }

    /// The model's objective, once it and the settings are checked.
    pub(super) fn objective(&self) -> Result<Objective> {
        require(self.paths >= 2, "the number of paths", self.paths as f64, "at least 2")?;
        memory::indexable("the list of paths", [self.paths])?;
        memory::indexable("the burn-in", [at_least_one("the burn-in", self.burn_in)?])?;
        nonempty("actions", self.mdp.actions())?;
        self.mdp.objective().other_than_total("simulation")
    }

    pub(super) fn run_one<P>(&self, policy: &P, start: &M::State) -> Result<Run<1>>
    where
        P: Policy<M::State, Action = M::Action> + ?Sized,
    {
        self.run(start, &|paths, burn_in| Ok([self.costs(policy, start, paths, burn_in)?]))
    }

    fn costs<P>(
        &self,
        policy: &P,
        start: &M::State,
        paths: Range<usize>,
        burn_in: usize,
    ) -> Result<Vec<PathCost>>
    where
        P: Policy<M::State, Action = M::Action> + ?Sized,
    {
        path_costs(paths.map(|path| self.walker(policy, start, path)), self.mdp.objective(), burn_in)
    }

    /// Runs all paths, and again with a longer burn-in while an average cost drifts.
    fn run<const POLICIES: usize>(&self, start: &M::State, group: &Group<POLICIES>) -> Result<Run<POLICIES>> {
        let is_average = self.objective()? == Objective::Average;
        if let Some(exit_cost) = cost_if_ended(&self.mdp, start)? {
            let ended = PathCost { cost: if is_average { 0.0 } else { exit_cost }, ..PathCost::default() };
            let group = |paths: Range<usize>, _| Ok(std::array::from_fn(|_| vec![ended; paths.len()]));
            return Ok(self.run_once(&group, self.burn_in)?.0);
        }
        let mut unsettled = [0.0; 2];
        for lengthenings in 0..=LENGTHENINGS {
            match self.run_once(group, self.burn_in << (2 * lengthenings))? {
                (run, Some(drift)) if !run.was_stopped => unsettled = drift,
                (run, _) => return Ok(run),
            }
        }
        let [reached, target] = unsettled;
        let cause = "the simulated average cost still drifts by that much; raise `burn_in`, unless the policy \
                     leaves the process unstable";
        Err(Error::TargetMissed { reached, target, cause })
    }

    /// Also gives a drift in the cost that chance does not explain, with the most that it would.
    fn run_once<const POLICIES: usize>(
        &self,
        group: &Group<POLICIES>,
        burn_in: usize,
    ) -> Result<(Run<POLICIES>, Option<[f64; 2]>)> {
        let tallies = [Tally::default(); POLICIES];
        let mut run = Run { costs: tallies, difference: Tally::default(), burn_in, was_stopped: false };
        let (mut drifts, mut sizes) = (tallies, [0.0_f64; POLICIES]);
        let is_average = self.mdp.objective() == Objective::Average;
        let [fewest, most] = PATHS_PER_ROUND;
        let (mut done, mut steps) = (0, 0);
        while done < self.paths && !run.was_stopped {
            let round = (STEPS_PER_ROUND * done / (steps + 1)).clamp(fewest, most).min(self.paths - done);
            let (size, end) = (round.div_ceil(GROUP).min(GROUP), done + round);
            let firsts = (done..end).into_par_iter().step_by(size);
            let groups: Vec<_> = firsts.map(|first| group(first..end.min(first + size), burn_in)).collect();
            for costs in groups {
                let costs = costs?;
                for (policy, paths) in costs.iter().enumerate() {
                    for path in paths {
                        run.costs[policy].add(path.cost);
                        if is_average {
                            drifts[policy].add(path.cost - path.transient[1]);
                            sizes[policy] += path.transient[0].abs() / self.paths as f64;
                        }
                        steps += path.steps;
                    }
                }
                if let [first, second] = &costs[..] {
                    first.iter().zip(second).for_each(|(a, b)| run.difference.add(a.cost - b.cost));
                }
            }
            done = end;
            let error = if POLICIES == 1 { run.costs[0] } else { run.difference }.std_error();
            let (count, total) = (done as u64, Some(self.paths as u64));
            run.was_stopped =
                self.observer.should_stop(Task::Simulating, count, total, Some(error)) && done < self.paths;
        }
        // The second term lets a process without noise settle too.
        let allowed =
            |(drift, size): (&Tally, f64)| [drift.mean.abs(), 3.0 * drift.std_error() + 1e-7 * size];
        Ok((run, drifts.iter().zip(sizes).map(allowed).find(|[drift, allowed]| drift > allowed)))
    }
}

/// Runs each policy on some paths, with a burn-in.
type Group<'a, const POLICIES: usize> =
    dyn Fn(Range<usize>, usize) -> Result<[Vec<PathCost>; POLICIES]> + Sync + 'a;
