//! A finite horizon whose stages have pairs of their own, as the best controls of a box do.

use super::list::ListOperator;
use crate::error::Result;
use crate::finite::operator::{Chain, Improvement, Operator};

/// The actions of the stages lie side by side, and a stage may only take its own.
pub(crate) struct StagedOperator(pub Vec<ListOperator>);

impl StagedOperator {
    fn per_stage(&self) -> usize {
        self.0[0].action_count()
    }
}

impl Operator for StagedOperator {
    fn state_count(&self) -> usize {
        self.0[0].state_count()
    }

    fn action_count(&self) -> usize {
        self.0.len() * self.per_stage()
    }

    fn can_end(&self) -> bool {
        self.0.iter().any(ListOperator::can_end)
    }

    fn cost(&self, state: usize, action: usize) -> Option<f64> {
        self.0.get(action / self.per_stage())?.cost(state, action % self.per_stage())
    }

    fn row(&self, state: usize, action: usize, entries: &mut Vec<(u32, f64)>) {
        self.0[action / self.per_stage()].row(state, action % self.per_stage(), entries);
    }

    fn improvement(&self) -> Box<dyn Improvement + '_> {
        Box::new(Sweeps { operator: self, stage: 0, own: self.0[0].improvement() })
    }
}

struct Sweeps<'a> {
    operator: &'a StagedOperator,
    stage: usize,
    own: Box<dyn Improvement + 'a>,
}

impl Improvement for Sweeps<'_> {
    fn enter_stage(&mut self, stage: usize) {
        if let Some(own) = self.operator.0.get(stage).filter(|_| stage != self.stage) {
            (self.stage, self.own) = (stage, own.improvement());
        }
    }

    fn improve(&mut self, values: &[f64], discount: f64, next: &mut [f64], policy: &mut [u32]) -> Result<()> {
        self.own.improve(values, discount, next, policy)?;
        policy.iter_mut().for_each(|action| *action += (self.stage * self.operator.per_stage()) as u32);
        Ok(())
    }

    /// The policy's first action says which stage it is of.
    fn select(&mut self, policy: &[u32]) {
        let per_stage = self.operator.per_stage() as u32;
        self.enter_stage((policy[0] / per_stage) as usize);
        self.own.select(&policy.iter().map(|action| action % per_stage).collect::<Vec<_>>());
    }

    fn chain(&mut self) -> &mut dyn Chain {
        self.own.chain()
    }

    fn roundings(&self) -> usize {
        self.operator.0.iter().map(ListOperator::roundings).max().unwrap_or(0)
    }
}
