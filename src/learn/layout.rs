//! What every tabular learner is laid out on, and how transitions become samples of the finite model.

use std::fmt::Debug;

use super::Transition;
use super::learner::{check_path, check_step};
use crate::error::{at_least_one, in_range, nonempty};
use crate::vector::vectorised;
use crate::{Objective, QTable, Quantizer, Result, memory};

/// A quantizer, the actions and the objective.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layout<Q, U> {
    pub quantizer: Q,
    pub actions: Vec<U>,
    pub objective: Objective,
}

/// Transitions that have been checked and quantized, by columns of equal length.
#[derive(Clone, Copy)]
pub(super) struct Samples<'a> {
    bins: &'a [u32],
    actions: &'a [usize],
    costs: &'a [f64],
    /// `ENDED` where the process did.
    nexts: &'a [u32],
    pub action_count: usize,
}

const ENDED: u32 = u32::MAX;

/// One of some [`Samples`].
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub bin: usize,
    /// The index of the bin and the action together, with the action varying fastest.
    pub pair: usize,
    pub cost: f64,
    pub next: Option<usize>,
}

impl Samples<'_> {
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Sample> {
        let columns = self.bins.iter().zip(self.actions).zip(self.costs).zip(self.nexts);
        columns.map(move |(((&bin, &action), &cost), &next)| Sample {
            bin: bin as usize,
            pair: bin as usize * self.action_count + action,
            cost,
            next: (next != ENDED).then_some(next as usize),
        })
    }
}

/// Transitions are quantized this many at a time. The learners' inner loops then see no generic code.
pub(super) const CHUNK: usize = 256;

impl<Q: Quantizer, U: Clone> Layout<Q, U> {
    pub fn new(quantizer: Q, actions: &[U], objective: Objective) -> Result<Self> {
        nonempty("actions", actions)?;
        let bins = at_least_one("the number of bins", quantizer.bin_count())?;
        memory::indexable("the table of bins and actions", [bins, actions.len()])?;
        Ok(Self { quantizer, actions: actions.to_vec(), objective: objective.validated()? })
    }

    pub fn pair_count(&self) -> usize {
        self.quantizer.bin_count() * self.actions.len()
    }

    #[inline(always)]
    pub fn bin(&self, x: &Q::State) -> Result<usize> {
        in_range("bin", self.quantizer.bin(x)?, self.quantizer.bin_count())
    }

    pub fn table(&self, action_values: Vec<f64>, gain: Option<f64>) -> Result<QTable<Q, U>>
    where
        Q: Clone,
    {
        QTable::new(self.quantizer.clone(), self.actions.clone(), self.objective, action_values, gain)
    }
}

impl<Q: Quantizer<State: Debug>, U: Clone> Layout<Q, U> {
    /// Hands the transitions to `learn`, up to the first that is invalid.
    pub fn quantize_all<const LENGTH: usize>(
        &self,
        transitions: &[Transition<Q::State>],
        mut learn: impl FnMut(Samples<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut bins, mut actions, mut costs, mut nexts) =
            ([0; LENGTH], [0; LENGTH], [0.0; LENGTH], [0; LENGTH]);
        let action_count = self.actions.len();
        for chunk in transitions.chunks(LENGTH) {
            let mut valid = 0;
            let outcome = chunk.iter().try_for_each(|&Transition { ref state, action, cost, ref next }| {
                check_step(state, action, action_count, cost)?;
                (bins[valid], actions[valid], costs[valid]) = (self.bin(state)? as u32, action, cost);
                nexts[valid] = match next {
                    Some(next) => self.bin(next)? as u32,
                    None => ENDED,
                };
                valid += 1;
                Ok(())
            });
            learn(Samples {
                bins: &bins[..valid],
                actions: &actions,
                costs: &costs,
                nexts: &nexts,
                action_count,
            })?;
            outcome?;
        }
        Ok(())
    }

    /// The same for an unbroken path, in which each state is quantized only once.
    pub fn quantize_path(
        &self,
        states: &[Q::State],
        actions: &[usize],
        costs: &[f64],
        mut learn: impl FnMut(Samples<'_>) -> Result<()>,
    ) -> Result<()> {
        check_path(states, actions, costs)?;
        let (mut bins, action_count) = ([0; CHUNK + 1], self.actions.len());
        for (index, (actions, costs)) in actions.chunks(CHUNK).zip(costs.chunks(CHUNK)).enumerate() {
            let states = &states[index * CHUNK..][..=actions.len()];
            if self.fill_bins(states, &mut bins).is_ok() && are_valid(actions, action_count, costs) {
                learn(Samples {
                    bins: &bins[..actions.len()],
                    actions,
                    costs,
                    nexts: &bins[1..],
                    action_count,
                })?;
                continue;
            }
            // Go over the chunk again step by step, to keep what precedes the fault and to name it.
            for (step, (&action, &cost)) in actions.iter().zip(costs).enumerate() {
                check_step(&states[step], action, action_count, cost)?;
                self.fill_bins(&states[step..step + 2], &mut bins)?;
                let (actions, costs) = (&[action], &[cost]);
                learn(Samples { bins: &bins[..1], actions, costs, nexts: &bins[1..], action_count })?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn fill_bins(&self, states: &[Q::State], bins: &mut [u32]) -> Result<()> {
        for (state, bin) in states.iter().zip(bins) {
            *bin = self.bin(state)? as u32;
        }
        Ok(())
    }
}

/// Has no early exit, so that it runs on whole vectors.
fn are_valid(actions: &[usize], action_count: usize, costs: &[f64]) -> bool {
    vectorised!(_ => {
        let steps = actions.iter().zip(costs);
        steps.fold(true, |valid, (&action, cost)| valid & (action < action_count) & cost.is_finite())
    })
}

/// Implements [`Learner`](super::Learner) for a type that has a `layout`, and a field `$store` whose method `learn`
/// takes [`Samples`].
macro_rules! tabular_learner {
    ($learner:ident.$store:ident { $($further_methods:item)* }) => {
        impl<Q: Quantizer<State: Clone + Debug>, U: Clone> $crate::Learner for $learner<Q, U> {
            type State = Q::State;
            type Action = U;

            fn actions(&self) -> &[U] {
                &self.layout.actions
            }

            fn objective(&self) -> Objective {
                self.layout.objective
            }

            fn observe(&mut self, transition: &$crate::Transition<Q::State>) -> Result<()> {
                self.layout.quantize_all::<1>(std::slice::from_ref(transition), |samples| self.$store.learn(samples))
            }

            fn observe_all(&mut self, transitions: &[$crate::Transition<Q::State>]) -> Result<()> {
                use $crate::learn::layout::CHUNK;
                self.layout.quantize_all::<CHUNK>(transitions, |samples| self.$store.learn(samples))
            }

            fn observe_path(&mut self, states: &[Q::State], actions: &[usize], costs: &[f64]) -> Result<()> {
                self.layout.quantize_path(states, actions, costs, |samples| self.$store.learn(samples))
            }

            fn grid(&self) -> Option<$crate::Grid<'_, Q::State>> {
                self.layout.quantizer.grid()
            }

            $($further_methods)*
        }
    };
}
pub(super) use tabular_learner;
