//! The closed classes that a Markov chain can reach, by Tarjan's search for strongly connected components.

use super::operator::{Operator, ending_chance};
use super::settings::Settings;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Unreached,
    Transient,
    Closed(usize),
}

pub(super) struct Classes {
    pub of_state: Vec<Class>,
    /// The number of closed classes.
    pub count: usize,
    /// Whether the process can end from a state that it reaches.
    pub can_end: bool,
}

/// A state on the search path.
struct Visit {
    state: usize,
    /// Where its successors start on their stack.
    first_successor: usize,
    /// The earliest open state that it is known to reach.
    low_link: u32,
    /// Whether it, or a state below it in its component, can leave the component.
    leaks: bool,
}

impl Classes {
    /// Reads once each row that the chain of `policy` can reach from `start`.
    pub fn new(settings: &Settings, operator: &dyn Operator, policy: &[u32], start: &[f64]) -> Result<Self> {
        let mut classes = Self { of_state: vec![Class::Unreached; policy.len()], count: 0, can_end: false };
        // A state is open while it has a number and no class.
        let (mut numbers, mut count) = (vec![0_u32; policy.len()], 0);
        let (mut path, mut open, mut row) = (Vec::<Visit>::new(), Vec::new(), Vec::new());
        let mut successors: Vec<_> =
            (0..policy.len() as u32).filter(|&state| start[state as usize] > 0.0).collect();
        while !(path.is_empty() && successors.is_empty()) {
            if let Some(visit) = path.pop_if(|visit| visit.first_successor == successors.len()) {
                let is_root = visit.low_link == numbers[visit.state];
                if is_root {
                    let class = if visit.leaks { Class::Transient } else { Class::Closed(classes.count) };
                    classes.count += usize::from(!visit.leaks);
                    while let Some(state) = open.pop_if(|state: &mut usize| numbers[*state] >= visit.low_link)
                    {
                        classes.of_state[state] = class;
                    }
                }
                if let Some(parent) = path.last_mut() {
                    parent.low_link = parent.low_link.min(visit.low_link);
                    parent.leaks |= is_root || visit.leaks;
                }
            } else if let Some(state) = successors.pop().map(|state| state as usize) {
                if numbers[state] == 0 {
                    count += 1;
                    numbers[state] = count;
                    row.clear();
                    operator.row(state, policy[state] as usize, &mut row);
                    let leaks = ending_chance(operator, &row) > 0.0;
                    classes.can_end |= leaks;
                    path.push(Visit { state, first_successor: successors.len(), low_link: count, leaks });
                    open.push(state);
                    successors.extend(row.iter().filter(|entry| entry.1 > 0.0).map(|entry| entry.0));
                    settings.check_workspace(
                        "the search for closed classes",
                        size_of_val(&successors[..]) as f64,
                    )?;
                } else if let Some(visit) = path.last_mut() {
                    match classes.of_state[state] {
                        Class::Unreached => visit.low_link = visit.low_link.min(numbers[state]),
                        _ => visit.leaks = true,
                    }
                }
            }
        }
        Ok(classes)
    }

    /// Each state of a closed class, with the number of that class.
    pub fn recurrent(&self) -> impl Iterator<Item = (usize, usize)> {
        self.of_state.iter().enumerate().filter_map(|(state, class)| match class {
            Class::Closed(class) => Some((state, *class)),
            _ => None,
        })
    }

    /// The mass in each closed class.
    pub fn totals(&self, mass: &[f64]) -> Vec<f64> {
        let mut totals = vec![0.0; self.count];
        self.recurrent().for_each(|(state, class)| totals[class] += mass[state]);
        totals
    }
}
