//! The bins and actions of a tabular learner, and how transitions become samples of the finite model.

use std::fmt::Debug;

use super::Transition;
use super::learner::{check_path, check_step};
use crate::error::{Error, at_least_one, in_range, nonempty};

use crate::error::Result;
use crate::memory;
use crate::objective::Objective;
use crate::policy::QTable;
use crate::quantize::Quantizer;

/// A quantizer, the actions and the objective.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct TableShape<Q, U> {
    pub quantizer: Q,
    pub actions: Vec<U>,
    pub objective: Objective,
}

/// A transition that has been checked and quantized.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub cost: f64,
    bin: u32,
    action: u32,
    pair: u32,
    next: u32,
}

/// The `next` of a sample after which the process ended.
const ENDED: u32 = u32::MAX;

impl Sample {
    #[inline(always)]
    pub fn bin(self) -> usize {
        self.bin as usize
    }

    #[inline(always)]
    pub fn action(self) -> usize {
        self.action as usize
    }

    /// The index of the bin and the action together, with the action varying fastest.
    #[inline(always)]
    pub fn pair(self) -> usize {
        self.pair as usize
    }

    #[inline(always)]
    pub fn next(self) -> Option<usize> {
        (self.next != ENDED).then_some(self.next as usize)
    }
}

impl<Q: Quantizer, U: Clone> TableShape<Q, U> {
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

impl<Q: Quantizer<State: Debug>, U: Clone> TableShape<Q, U> {
    /// Hands the transitions to `learn`, up to the first that is invalid.
    pub fn quantize_all(
        &self,
        transitions: &[Transition<Q::State>],
        learn: impl FnMut(&[Sample]) -> Result<()>,
    ) -> Result<()> {
        in_chunks(transitions.len(), learn, |start, samples, valid| {
            for (sample, Transition { state, action, cost, next }) in
                samples.iter_mut().zip(&transitions[start..])
            {
                *sample = self.sample((state, self.bin(state)? as u32), *action, *cost, next.as_ref())?;
                *valid += 1;
            }
            Ok(())
        })
    }

    /// The same for an unbroken path, in which each state is quantized only once.
    pub fn quantize_path(
        &self,
        states: &[Q::State],
        actions: &[usize],
        costs: &[f64],
        learn: impl FnMut(&[Sample]) -> Result<()>,
    ) -> Result<()> {
        check_path(states, actions, costs)?;
        in_chunks(actions.len(), learn, |start, samples, valid| {
            self.fill_from_path(&states[start..], &actions[start..], &costs[start..], samples, valid)
        })
    }

    #[inline(never)]
    fn fill_from_path(
        &self,
        states: &[Q::State],
        actions: &[usize],
        costs: &[f64],
        samples: &mut [Sample],
        valid: &mut usize,
    ) -> Result<()> {
        let length = samples.len();
        let (nexts, actions, costs) = (&states[1..][..length], &actions[..length], &costs[..length]);
        let mut from = (&states[0], self.bin(&states[0])? as u32);
        for step in 0..length {
            *valid = step;
            samples[step] = self.sample(from, actions[step], costs[step], Some(&nexts[step]))?;
            from = (&nexts[step], samples[step].next);
        }
        *valid = length;
        Ok(())
    }

    #[inline(always)]
    fn sample(
        &self,
        (state, bin): (&Q::State, u32),
        action: usize,
        cost: f64,
        next: Option<&Q::State>,
    ) -> Result<Sample> {
        check_step(state, action, self.actions.len(), cost)?;
        let next = match next {
            Some(next) => self.bin(next)? as u32,
            None => ENDED,
        };
        let action = action as u32;
        Ok(Sample { cost, bin, action, pair: bin * self.actions.len() as u32 + action, next })
    }
}

/// So many samples repay a call to the learner, and stay in the fastest cache.
const CHUNK: usize = 128;
/// The buffer for a few samples, which are learned in less time than a long one takes to clear.
const SHORT_CHUNK: usize = 8;

/// Makes and learns `count` samples a chunk at a time, so that the learners' inner loops see no generic code.
/// `fill(start, samples, valid)` makes those from `start` on, and counts the ones before any fault.
#[inline(always)]
fn in_chunks(
    count: usize,
    mut learn: impl FnMut(&[Sample]) -> Result<()>,
    fill: impl Fn(usize, &mut [Sample], &mut usize) -> Result<()>,
) -> Result<()> {
    let buffer: &mut [Sample] = if count <= SHORT_CHUNK {
        &mut [Sample::default(); SHORT_CHUNK]
    } else {
        &mut [Sample::default(); CHUNK]
    };
    let mut start = 0;
    while start < count {
        let (length, mut valid) = (buffer.len().min(count - start), 0);
        let outcome = fill(start, &mut buffer[..length], &mut valid);
        learn(&buffer[..valid])?;
        outcome?;
        start += length;
    }
    Ok(())
}

/// A discount this near to 1 is a way to ask for the total cost: its horizon is longer than any pair's data.
const NEGLIGIBLE_DISCOUNTING: f64 = 1e-6;

pub(super) fn is_nearly_undiscounted(discount: f64) -> bool {
    1.0 - discount <= NEGLIGIBLE_DISCOUNTING
}

pub(super) fn in_f64_range(value: f64) -> Result<f64> {
    if value.is_finite() { Ok(value) } else { Err(Error::Overflow { what: "an action value" }) }
}

/// The error for a total cost that is asked for after so many `steps` without an ending.
pub(super) fn no_episode_ended(steps: u64) -> Error {
    Error::Precondition {
        result: "learning a total cost",
        requirement: "episodes that end",
        found: format!("none of the {steps} transitions ended one; gather more, or use a discount"),
    }
}

/// Implements [`Learner`](super::Learner) for a type that has a `shape`, and a field `$store` whose method `learn`
/// takes a slice of [`Sample`]s.
macro_rules! tabular_learner {
    ($learner:ident.$store:ident { $($further_methods:item)* }) => {
        impl<Q: Quantizer<State: Clone + Debug>, U: Clone> $crate::learn::Learner for $learner<Q, U> {
            type State = Q::State;
            type Action = U;

            fn actions(&self) -> &[U] {
                &self.shape.actions
            }

            fn objective(&self) -> Objective {
                self.shape.objective
            }

            fn observe(&mut self, transition: &$crate::learn::Transition<Q::State>) -> Result<()> {
                self.observe_all(std::slice::from_ref(transition))
            }

            fn observe_all(&mut self, transitions: &[$crate::learn::Transition<Q::State>]) -> Result<()> {
                self.shape.quantize_all(transitions, |samples| self.$store.learn(samples))
            }

            fn observe_path(&mut self, states: &[Q::State], actions: &[usize], costs: &[f64]) -> Result<()> {
                self.shape.quantize_path(states, actions, costs, |samples| self.$store.learn(samples))
            }

            fn grid(&self) -> Option<$crate::quantize::Grid<'_, Q::State>> {
                self.shape.quantizer.grid()
            }

            $($further_methods)*
        }
    };
}
pub(super) use tabular_learner;
