//! From a table of pairs to its solution: stages, warm starts, and the chance of a dead end.

use std::sync::{Arc, OnceLock};

use super::bellman::{ActionFilter, Bellman};
use super::continuation::{Continuation, Prepared};
use super::continuous::{Steering, solve_box};
use super::minimise::{ListOperator, PairTable};
use super::model::{Action, Model};
use super::narrow::NarrowNoise;
use super::settings::{FURTHER_SWEEPS, Settings};
use crate::error::{Error, Result};
use crate::finite::{FiniteMdp, Solution};
use crate::mesh::{Mesh, MeshAxis, resample};
use crate::objective::Objective;
use crate::threads::kept;

/// A dead end is charged this many times a typical value. A policy then runs a risk of about the inverse of that,
/// which is a hundredth of what counts as safe.
const PENALTY: f64 = 1e8;

/// The steps over which a typical value is taken to accrue, where the objective sets no shorter limit.
const TYPICAL_STEPS: f64 = 1000.0;

/// The costs from which a typical one is judged, and the share of them that lie below it.
const COST_SAMPLE: usize = 1024;
const TYPICAL_QUANTILE: f64 = 0.9;

/// A mesh of this many nodes, under a discount above the second number, is first solved on every other node. Most of
/// a large solve goes on carrying information across the mesh, which a coarse one does for a small part of the cost.
const WARM_START: (usize, f64) = (30_000, 0.9);

/// That solve must have this many times fewer nodes, and stops at this tolerance or after so many sweeps.
const WARM_START_SAVING: usize = 3;
const WARM_START_TOLERANCE: f64 = 1e-3;
const WARM_START_SWEEPS: usize = 1000;

/// A solve that ends with this relative error has failed.
const LOST_SHARE: f64 = 1e-3;

/// The three things that are known of each state.
#[derive(Clone, Copy)]
pub(super) enum Layer {
    /// What policies minimise: the cost, plus a penalty for the chance of a dead end.
    Score,
    Cost,
    Risk,
}

/// A finite model with its solution.
pub(super) struct Values {
    pub finite: FiniteMdp,
    pub solution: Solution,
    pub objective: Objective,
    /// For a finite horizon, the cost of standing at each state when it runs out.
    pub terminal_costs: Option<Vec<f64>>,
    /// What a sure dead end adds to the score.
    pub penalty: f64,
    /// For average cost, the cost itself.
    pub gain: Option<f64>,
    /// The costs of the pairs without the penalty; empty if there is none.
    plain_costs: Vec<f64>,
    /// By stage and layer, if the policy runs any risk.
    layers: Vec<[Vec<f64>; 3]>,
    continuation: Arc<Continuation>,
    /// By stage and layer, made when it is first read.
    prepared: Vec<OnceLock<Box<[OnceLock<Prepared>; 3]>>>,
}

/// A finite model whose costs include a penalty for the chance of a dead end.
pub(super) struct Penalised {
    pub finite: FiniteMdp,
    pub penalty: f64,
    /// By pair, its cost without the penalty, and that chance; both are empty if no pair has any.
    pub plain_costs: Vec<f64>,
    pub risks: Vec<f64>,
}

impl Values {
    pub fn solve(
        mut pairs: PairTable,
        continuation: Arc<Continuation>,
        objective: Objective,
        terminal_costs: Option<Vec<f64>>,
        start: Option<&[f64]>,
        settings: &Settings,
    ) -> Result<Self> {
        let penalty = penalty(&pairs.costs, terminal_costs.as_deref(), objective);
        let mut risks = Vec::new();
        for (pair, risk) in pairs.risks() {
            risks.resize(pairs.costs.len(), 0.0);
            risks[pair] = risk;
        }
        let costs = if risks.is_empty() { Vec::new() } else { pairs.costs.clone() };
        pairs.costs.iter_mut().zip(&risks).for_each(|(cost, risk)| *cost += penalty * risk);
        // No decision is due at the horizon, so the last step may lead anywhere.
        let last_stage =
            objective.stages().filter(|_| !risks.is_empty()).map(|stages| (stages - 1, costs.clone()));
        let finite =
            FiniteMdp::from_operator(ListOperator::new(pairs, Arc::clone(&continuation), last_stage)?);
        let model = Penalised { finite, penalty, plain_costs: costs, risks };
        Self::of_model(model, continuation, objective, terminal_costs, start, settings)
    }

    pub fn of_model(
        Penalised { finite, penalty, plain_costs, risks }: Penalised,
        continuation: Arc<Continuation>,
        objective: Objective,
        terminal_costs: Option<Vec<f64>>,
        start: Option<&[f64]>,
        settings: &Settings,
    ) -> Result<Self> {
        let solution = match (&terminal_costs, start) {
            (Some(costs), _) => settings.solver.solve_with_terminal_cost(&finite, objective, costs)?,
            (None, Some(start)) => settings.solver.solve_from(&finite, objective, start)?,
            (None, None) => settings.solver.solve(&finite, objective)?,
        };
        let (prepared, gain) = (
            std::iter::repeat_with(OnceLock::new).take(objective.stages().unwrap_or(1)).collect(),
            solution.gain(),
        );
        let mut values = Self {
            finite,
            solution,
            objective,
            terminal_costs,
            penalty,
            gain,
            plain_costs,
            layers: Vec::new(),
            continuation,
            prepared,
        };
        if !risks.is_empty() {
            values.separate_risk(&risks, &settings.precise())?;
        }
        values.count_endless_states_as_dead();
        Ok(values)
    }

    /// Splits the score into the cost and the chance of a dead end, given the pairs' own `risks`.
    fn separate_risk(&mut self, risks: &[f64], settings: &Settings) -> Result<()> {
        let of_policy = |table: &[f64], policy: &[usize]| -> Vec<f64> {
            policy
                .iter()
                .zip(table.chunks_exact(self.finite.action_count()))
                .map(|(&action, row)| row[action])
                .collect()
        };
        let one_step = |policy: &[usize]| [of_policy(&self.plain_costs, policy), of_policy(risks, policy)];
        let (states, discount) = (self.finite.state_count(), self.objective.discount());
        if let (Some(stages), Some(terminal_costs)) = (self.objective.stages(), &self.terminal_costs) {
            let mut layers = vec![[terminal_costs.clone(), terminal_costs.clone(), vec![0.0; states]]];
            for stage in (1..stages).rev() {
                let ([mut costs, mut risks], later) =
                    (one_step(self.policy(stage)), &layers[layers.len() - 1]);
                let [cost_to_go, risk_to_go] =
                    self.expect(stage, [&later[Layer::Cost as usize], &later[Layer::Risk as usize]]);
                costs.iter_mut().zip(cost_to_go).for_each(|(cost, rest)| *cost += discount * rest);
                let counts = f64::from(stage + 1 < stages);
                risks
                    .iter_mut()
                    .zip(risk_to_go)
                    .for_each(|(risk, rest)| *risk = counts * (*risk + (1.0 - *risk) * rest));
                layers.push([self.solution.values_at(stage).unwrap_or_default().to_vec(), costs, risks]);
            }
            layers.reverse();
            self.layers = layers;
            return Ok(());
        }
        let (policy, solver) = (self.solution.policy(), &settings.solver);
        let [costs, risks] = one_step(policy);
        let scores = self.solution.relative_values().to_vec();
        let (costs, risks) = if risks.iter().all(|&risk| risk == 0.0) {
            (scores.clone(), risks)
        } else if let Some(gain) = &mut self.gain {
            let shares = solver.rough_stationary_distribution(
                &self.finite,
                policy,
                &vec![1.0 / states as f64; states],
            )?;
            let mean =
                |terms: &[f64]| shares.iter().zip(terms).map(|(share, term)| share * term).sum::<f64>();
            *gain = if self.penalty * mean(&risks) < gain.abs() {
                *gain - self.penalty * mean(&risks)
            } else {
                mean(&costs)
            };
            (scores.clone(), solver.accumulate(&self.finite, policy, &risks, 1.0 - 1.0 / TYPICAL_STEPS)?)
        } else {
            (
                solver.accumulate(&self.finite, policy, &costs, discount)?,
                solver.accumulate(&self.finite, policy, &risks, discount)?,
            )
        };
        self.layers = vec![[scores, costs, risks.iter().map(|risk| risk.clamp(0.0, 1.0)).collect()]];
        Ok(())
    }

    /// A state whose total cost is infinite is as bad as a dead end.
    fn count_endless_states_as_dead(&mut self) {
        let scores = self.solution.relative_values();
        if self.terminal_costs.is_some() || scores.iter().all(|score| score.is_finite()) {
            return;
        }
        let mut layers =
            self.layers.pop().unwrap_or_else(|| [scores.to_vec(), scores.to_vec(), vec![0.0; scores.len()]]);
        let worst = scores.iter().copied().filter(|score| score.is_finite()).fold(0.0, f64::max);
        for state in (0..scores.len()).filter(|&state| !scores[state].is_finite()) {
            layers
                .iter_mut()
                .zip([worst + self.penalty, 0.0, 1.0])
                .for_each(|(layer, entry)| layer[state] = entry);
        }
        self.layers = vec![layers];
    }

    /// The expectations of some vectors after one step of the policy of a stage.
    pub fn expect<const N: usize>(&self, stage: usize, vectors: [&[f64]; N]) -> [Vec<f64>; N] {
        let mut sweeps = self.finite.operator().improvement();
        sweeps.select(&self.policy(stage).iter().map(|&action| action as u32).collect::<Vec<_>>());
        vectors.map(|vector| {
            let mut expected = vec![0.0; vector.len()];
            sweeps.chain().expect(vector, &mut expected);
            expected
        })
    }

    /// One step of the policy of a stage, `c + β·P·later`, with no penalty for a dead end.
    pub fn policy_step(&self, stage: usize, later: &[f64]) -> Vec<f64> {
        let ([mut values], actions) = (self.expect(stage, [later]), self.finite.action_count());
        for (state, (value, &action)) in values.iter_mut().zip(self.policy(stage)).enumerate() {
            let cost = self
                .plain_costs
                .get(state * actions + action)
                .copied()
                .or_else(|| self.finite.cost(state, action));
            *value = cost.unwrap_or(0.0) + self.objective.discount() * *value;
        }
        values
    }

    pub fn policy(&self, stage: usize) -> &[usize] {
        self.solution.policy_at(stage).unwrap_or(self.solution.policy())
    }

    /// Whether some state may lead to a dead end.
    pub fn has_risk(&self) -> bool {
        !self.layers.is_empty()
    }

    /// Whether a dead end counts after a decision at this stage.
    pub fn minds_dead_ends(&self, stage: usize) -> bool {
        self.objective.stages() != Some(stage + 1)
    }

    /// What a look-ahead from `stage` reads. The risk is only there if the model [has](Self::has_risk) any.
    pub fn after(&self, stage: usize, layer: Layer) -> &[f64] {
        match (self.layers.get(stage), &self.terminal_costs) {
            (Some(layers), _) => &layers[layer as usize],
            (None, Some(_)) => self.solution.values_at(stage + 1).unwrap_or_default(),
            (None, None) => self.solution.relative_values(),
        }
    }

    /// The continuation of the same.
    pub fn continuation(&self, stage: usize, layer: Layer) -> (&Continuation, &Prepared) {
        let cell = &self.prepared[stage].get_or_init(Box::default)[layer as usize];
        (&self.continuation, kept(cell, || self.continuation.prepared(self.after(stage, layer))))
    }
}

/// What a sure dead end is charged.
pub(super) fn penalty(costs: &[f64], terminal_costs: Option<&[f64]>, objective: Objective) -> f64 {
    let typical = |costs: &[f64]| {
        let sample = costs.iter().step_by((costs.len() / COST_SAMPLE) | 1).map(|cost| cost.abs());
        let mut sizes: Vec<f64> = sample.filter(|size| size.is_normal()).collect();
        if sizes.is_empty() {
            return costs.iter().map(|cost| cost.abs()).find(|size| size.is_normal()).unwrap_or(0.0);
        }
        let rank = (TYPICAL_QUANTILE * sizes.len() as f64) as usize;
        *sizes.select_nth_unstable_by(rank, f64::total_cmp).1
    };
    let steps = (1.0 / (1.0 - objective.discount()))
        .min(objective.stages().map_or(TYPICAL_STEPS, |stages| stages as f64));
    let value = steps * typical(costs) + terminal_costs.map_or(0.0, typical);
    if value > 0.0 { (PENALTY * value).min(f64::MAX.sqrt().max(value)).min(f64::MAX) } else { PENALTY }
}

/// The moment-matched model on one mesh, solved.
pub(super) struct Solved {
    pub bellman: Bellman,
    pub values: Values,
    /// The nodes at which the model is not defined, in order, and its fault at each.
    pub undefined: Vec<(usize, Error)>,
    /// Present if the actions are a box.
    pub steering: Option<Steering>,
    /// Present for a list whose noise may depend on the action.
    pub narrow: Option<NarrowNoise>,
    /// By stage, all but the stage cost of each pair's value, made when it is first read.
    pub(super) pair_continuations: Vec<OnceLock<Result<Vec<f64>>>>,
}

/// What a solve may take from an earlier one.
#[derive(Clone, Copy, Default)]
pub(super) struct Earlier<'a> {
    /// The box within which a fault of the model is an error. Beyond it, only going there is.
    pub home: Option<&'a Mesh>,
    /// The solution to start from.
    pub solved: Option<&'a Solved>,
    pub filter: Option<&'a ActionFilter<'a>>,
}

impl Solved {
    pub fn new(model: &dyn Model, mesh: Mesh, earlier: Earlier<'_>, settings: &Settings) -> Result<Self> {
        let (bellman, objective) = (Bellman::new(model, mesh, settings)?, model.outline().objective);
        if let Some(scan) = &model.outline().scan {
            return solve_box((model, scan), bellman, earlier, settings);
        }
        let pairs = bellman.over_mesh(model, earlier.home, earlier.filter, settings)?;
        let terminal_costs =
            objective.stages().map(|_| bellman.terminal_costs(model, earlier.home)).transpose()?;
        let rough = earlier.solved.is_none().then(|| Self::rough(model, &bellman, settings)).flatten();
        // A penalty is no guess at a neighbour's value, and a process that may never end must be solved from its ends.
        let is_a_guess = |from: &&Self| terminal_costs.is_none() && !from.values.has_risk();
        let start = earlier.solved.or(rough.as_ref()).filter(is_a_guess);
        let start =
            start.map(|from| resample(from.values.after(0, Layer::Score), from.mesh(), &bellman.mesh));
        let values = Values::solve(
            pairs.table,
            Arc::clone(&bellman.continuation),
            objective,
            terminal_costs,
            start.as_deref(),
            settings,
        )?;
        let pair_continuations = vec![OnceLock::new(); objective.stages().unwrap_or(1)];
        let narrow = NarrowNoise::new(model, settings.memory_limit);
        Ok(Self { bellman, values, undefined: pairs.undefined, steering: None, narrow, pair_continuations })
    }

    /// A rough solution on every other node, if that pays. Any fault of the model shows in the real solve.
    fn rough(model: &dyn Model, bellman: &Bellman, settings: &Settings) -> Option<Self> {
        let (mesh, objective) = (&bellman.mesh, model.outline().objective);
        if mesh.count() < WARM_START.0
            || objective.discount() <= WARM_START.1
            || objective.stages().is_some()
            || bellman.is_sampled(model)
        {
            return None;
        }
        let coarse = Mesh::new(mesh.axes.iter().map(MeshAxis::coarsened).collect()).ok();
        let mut settings = settings.with_tolerance(WARM_START_TOLERANCE).unobserved();
        settings.solver = settings.solver.max_sweeps(WARM_START_SWEEPS);
        Self::new(
            model,
            coarse.filter(|coarse| WARM_START_SAVING * coarse.count() <= mesh.count())?,
            Earlier::default(),
            &settings,
        )
        .ok()
    }

    /// The solver's bound on the error of the values around `point`.
    pub fn solver_error(&self, point: &[f64]) -> f64 {
        let bounds = self.values.solution.error_bounds();
        self.mesh()
            .corners(point)
            .into_iter()
            .map(|corner| bounds[corner])
            .filter(|bound| bound.is_finite())
            .fold(0.0, f64::max)
    }

    /// Whether rounding has defeated the solver around `point`, as on the mesh of a process that spreads for ever.
    pub fn is_lost(&self, point: &[f64]) -> bool {
        let (solution, node) = (&self.values.solution, self.mesh().nearest(point));
        solution.sweeps() >= FURTHER_SWEEPS
            && self.solver_error(point) > LOST_SHARE * solution.values()[node].abs()
    }

    /// The action that the policy of a stage takes at a node.
    pub fn action(&self, stage: usize, node: usize) -> Action {
        let action = self.values.policy(stage)[node];
        self.steering
            .as_ref()
            .map_or(Action::Listed(action), |steering| Action::Free(steering.control(stage, node, action)))
    }

    pub fn mesh(&self) -> &Mesh {
        &self.bellman.mesh
    }
}
