//! Backward induction over a box. Each stage starts from the controls of the one after it.

use std::sync::Arc;

use super::change::change;
use super::floor::least_terminal_cost;
use super::rounds::{RESCAN, Settled, UNNOTICEABLE_RISK};
use super::steering::{CubicTerms, Stage};
use super::sweep::Nodes;
use crate::error::{Error, Result};
use crate::finite::FiniteMdp;
use crate::memory;
use crate::plan::continuation::Smooth;
use crate::plan::minimise::{ListOperator, StagedOperator, Trial};
use crate::plan::solve::{Penalised, Values, penalty};
use crate::progress::Task;
use crate::vector::least;

/// What a stage keeps for each pair beside its row, in units of a list's pair: its shares, and its values.
const PAIR_UNITS: usize = 6;

impl Nodes<'_> {
    /// Solves a horizon of `count` stages, by the cubic for as long as no control runs a risk. Gives `None`
    /// once one does, if the rows are thin.
    pub fn induct(
        &self,
        count: usize,
        mut smooth: Option<&mut Smooth>,
        is_thin: bool,
    ) -> Result<Option<Settled>> {
        let (model, mesh, choices) = (self.model, &self.bellman.mesh, self.choices());
        let mut bytes =
            self.settings.check_size(mesh.count() as f64, count.saturating_mul(PAIR_UNITS * choices))?;
        let (terminal_costs, objective) =
            (self.bellman.terminal_costs(model, self.home)?, model.outline().objective);
        let penalty = penalty(&self.costs.sample, Some(&terminal_costs), objective);
        let mut terms =
            CubicTerms { kinks: Vec::new(), floor: least_terminal_cost(model, mesh, &terminal_costs)? };
        let (mut later, mut trials, mut unscanned) =
            (terminal_costs.clone(), vec![Trial::NONE; mesh.count() * choices], f64::INFINITY);
        let (mut stages, mut tables, mut undefined) = (Vec::new(), Vec::new(), Vec::new());
        for done in 0..count {
            // No decision is due at the horizon, so the last step may lead anywhere.
            let (charge, scans) = (if done == 0 { 0.0 } else { penalty }, unscanned > RESCAN);
            let (pairs, lowest) = loop {
                let cubic = smooth.as_deref().map(|smooth| (smooth, &terms));
                let step = self.step(&later, cubic, charge, &mut trials, scans.then_some(done))?;
                let checked = smooth.as_deref_mut().filter(|_| (done + 1).is_power_of_two());
                if !checked
                    .map_or(Ok(false), |smooth| self.lengthen_rule(&later, (smooth, &terms), &trials))?
                {
                    break step;
                }
            };
            stages.push(Stage::new(&trials, smooth.is_some().then(|| terms.clone())));

            let (table, mut risks) = (pairs.table, vec![0.0; trials.len()]);
            table.risks().filter(|_| done > 0).for_each(|(pair, risk)| risks[pair] = risk);
            let expected = table.expectations(&self.bellman.continuation, &later);
            let (mut values, mut is_risky) = (Vec::with_capacity(later.len()), false);
            for first in (0..trials.len()).step_by(choices) {
                let score = |pair: usize| {
                    table.costs[pair] + penalty * risks[pair] + objective.discount() * expected[pair]
                };
                let (choice, value) =
                    least((first..first + choices).map(score)).ok_or(Error::Overflow { what: "a value" })?;
                is_risky |= risks[first + choice] > UNNOTICEABLE_RISK;
                values.push(value);
            }
            unscanned = change(&later, &values, true) + if scans { 0.0 } else { unscanned };
            if is_risky && is_thin {
                return Ok(None);
            }
            smooth = smooth.filter(|_| !is_risky);
            let floor = if table.blocks.iter().any(|block| block.may_end) {
                terms.floor.min(0.0)
            } else {
                terms.floor
            };
            let kinks = smooth.as_deref().map_or(Vec::new(), |smooth| self.kinks(smooth, &trials));
            (later, terms) = (values, CubicTerms { kinks, floor: lowest + objective.discount() * floor });

            bytes += table.blocks.iter().map(|block| block.rows.bytes() as f64).sum::<f64>();
            memory::check_bytes("the finite model", bytes, self.settings.memory_limit)?;
            if self.settings.observer.should_stop(Task::Building, done as u64 + 1, Some(count as u64), None) {
                return Err(Error::Stopped { task: "building the finite model" });
            }
            tables.push((table, risks));
            undefined.extend(pairs.undefined);
            undefined.sort_by_key(|entry: &(usize, Error)| entry.0);
            undefined.dedup_by_key(|entry| entry.0);
        }
        stages.reverse();
        tables.reverse();

        let side_by_side = |of: &dyn Fn(usize) -> Vec<f64>| {
            let layers: Vec<Vec<f64>> = (0..count).map(of).collect();
            (0..mesh.count())
                .flat_map(|node| layers.iter().flat_map(move |layer| &layer[node * choices..][..choices]))
                .copied()
                .collect()
        };
        let (plain_costs, risks) = match tables.iter().any(|(_, risks)| risks.iter().any(|&risk| risk > 0.0))
        {
            true => (
                side_by_side(&|stage| tables[stage].0.costs.clone()),
                side_by_side(&|stage| tables[stage].1.clone()),
            ),
            false => (Vec::new(), Vec::new()),
        };
        let operators = tables.into_iter().map(|(mut table, risks)| {
            table.costs.iter_mut().zip(risks).for_each(|(cost, risk)| *cost += penalty * risk);
            ListOperator::new(table, Arc::clone(&self.bellman.continuation), None)
        });
        let finite = FiniteMdp::from_operator(StagedOperator(operators.collect::<Result<_>>()?));
        let (penalised, continuation) =
            (Penalised { finite, penalty, plain_costs, risks }, Arc::clone(&self.bellman.continuation));
        let values =
            Values::of_model(penalised, continuation, objective, Some(terminal_costs), None, self.settings)?;
        Ok(Some(Settled { values, stages, undefined }))
    }
}
