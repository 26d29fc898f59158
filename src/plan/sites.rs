//! Where each node is evaluated. That is the node itself, unless the model has nothing to say there.

use std::collections::{HashMap, VecDeque};

use rayon::prelude::*;

use super::rules::nodes::Nodes;
use super::successors::border;
use super::view::View;
use crate::point::Coordinates;
use crate::{Error, Mdp, Result};

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Live,
    Terminal,
    /// No action is feasible.
    Stuck,
    /// No feasible action has a finite cost, as at zero wealth under logarithmic utility.
    Singular,
}

/// The nodes, with a live stand-in for each one that is terminal or has no usable action.
///
/// Mass that is spread onto such a node belongs to live states nearby, so it is valued as one of them.
#[derive(Clone, Debug)]
pub(super) struct Sites<X> {
    pub nodes: Nodes,
    pub coordinates: Coordinates<X>,
    stand_ins: HashMap<usize, Vec<f64>>,
    /// By node, whether a state in a cell beside it may have no feasible action. Empty if none may.
    pub suspects: Vec<bool>,
    /// The box before any face was moved.
    faces: Vec<[f64; 2]>,
}

impl<X: std::fmt::Debug> Sites<X> {
    pub fn new<M: Mdp<State = X>>(
        view: &View<'_, M>,
        mut nodes: Nodes,
        coordinates: Coordinates<X>,
    ) -> Result<Self> {
        let status = |point: &[f64]| {
            let (mdp, x) = (view.mdp, (coordinates.read)(point));
            if mdp.exit_cost().is_some_and(|exit_cost| exit_cost(&x).is_some()) {
                return Status::Terminal;
            }
            let mut feasible = mdp.actions().iter().filter(|u| mdp.is_feasible(&x, u)).peekable();
            match feasible.peek().is_some() {
                false => Status::Stuck,
                true if feasible.any(|u| mdp.cost(&x, u).is_finite()) => Status::Live,
                true => Status::Singular,
            }
        };
        let faces = nodes.axes.iter().map(|axis| [axis.low(), axis.high()]).collect();
        let stuck_faces = move_dead_faces(&mut nodes, &status);
        let at_node = |point: &mut Vec<f64>, node: usize| {
            nodes.write_coordinates(node, point);
            match status(point) {
                // Away from the faces a cost that is not finite is the model's fault, and is reported as such.
                Status::Singular if !is_on_face(&nodes, node) => Status::Live,
                status => status,
            }
        };
        let statuses: Vec<Status> =
            (0..nodes.count()).into_par_iter().with_min_len(8192).map_init(Vec::new, at_node).collect();
        let mut suspects = Vec::new();
        if !stuck_faces.is_empty() || statuses.contains(&Status::Stuck) {
            let is_moved = |node| stuck_faces.iter().any(|&(axis, index)| nodes.index(node, axis) == index);
            suspects =
                (0..nodes.count()).map(|node| statuses[node] == Status::Stuck || is_moved(node)).collect();
        }
        let stand_ins = match statuses.iter().position(|&status| status == Status::Live) {
            Some(_) => stand_ins(&nodes, &statuses, &status),
            None if statuses.contains(&Status::Singular) => HashMap::new(),
            None if statuses.contains(&Status::Stuck) => {
                let node = statuses.iter().position(|&status| status == Status::Stuck).unwrap_or(0);
                return Err(Error::no_feasible_action(&(coordinates.read)(&nodes.coordinates(node))));
            }
            None => return Err(Error::Empty { what: "nodes of the grid that are not terminal" }),
        };
        Ok(Self { nodes, coordinates, stand_ins, suspects, faces })
    }
}

impl<X> Sites<X> {
    /// The state at which `node` is evaluated. `point` is left holding its coordinates.
    #[inline]
    pub fn state(&self, node: usize, point: &mut Vec<f64>) -> X {
        match (!self.stand_ins.is_empty()).then(|| self.stand_ins.get(&node)).flatten() {
            Some(stand_in) => point.clone_from(stand_in),
            None => self.nodes.write_coordinates(node, point),
        }
        (self.coordinates.read)(point)
    }

    pub fn is_live(&self, node: usize) -> bool {
        !self.stand_ins.contains_key(&node)
    }

    /// Whether `point` lies in the box, faces included.
    pub fn contains(&self, point: &[f64]) -> bool {
        let inside = |(axis, y): (usize, &f64)| {
            let (nodes, [low, high]) = (&self.nodes.axes[axis], self.faces[axis]);
            nodes.is_periodic || (low - nodes.rounding()..=high + nodes.rounding()).contains(y)
        };
        point.iter().enumerate().all(inside)
    }
}

type StatusAt<'a> = dyn Fn(&[f64]) -> Status + 'a;

fn is_on_face(nodes: &Nodes, node: usize) -> bool {
    (0..nodes.axes.len()).any(|axis| {
        nodes.axes[axis].is_interval() && [0, nodes.shape[axis] - 1].contains(&nodes.index(node, axis))
    })
}

/// Moves inwards each face on which no node has a usable action. Returns those where one has no feasible
/// action, as an axis and an index along it.
fn move_dead_faces(nodes: &mut Nodes, status: &StatusAt<'_>) -> Vec<(usize, usize)> {
    let mut stuck = Vec::new();
    for (axis, side) in (0..nodes.axes.len()).flat_map(|axis| [(axis, 0), (axis, 1)]) {
        let (count, stride) = (nodes.shape[axis], nodes.strides[axis]);
        let index = side * (count - 1);
        let face =
            (0..nodes.count() / count).map(|rank| (rank / stride * count + index) * stride + rank % stride);
        let mut is_stuck = false;
        let is_dead = |node| {
            let status = status(&nodes.coordinates(node));
            is_stuck |= status == Status::Stuck;
            matches!(status, Status::Stuck | Status::Singular)
        };
        if nodes.axes[axis].is_interval() && { face }.all(is_dead) {
            nodes.axes[axis].move_face(side);
            stuck.extend(is_stuck.then_some((axis, index)));
        }
    }
    stuck
}

/// Gives each dead node the nearest live one, by a search outwards from those. A terminal node beside a live
/// one gets the last live state between them, so that interpolation holds up to the border.
fn stand_ins(nodes: &Nodes, statuses: &[Status], status: &StatusAt<'_>) -> HashMap<usize, Vec<f64>> {
    let mut found: HashMap<usize, Vec<f64>> = HashMap::new();
    if statuses.iter().all(|&status| status == Status::Live) {
        return found;
    }
    // A neighbour along a discrete axis is another regime, so it serves only when there is nothing else.
    for crosses_discrete in [false, true] {
        let is_settled = |&node: &usize| statuses[node] == Status::Live || found.contains_key(&node);
        let mut queue: VecDeque<usize> = (0..nodes.count()).filter(is_settled).collect();
        while let Some(node) = queue.pop_front() {
            for axis in
                (0..nodes.axes.len()).filter(|&axis| crosses_discrete || !nodes.axes[axis].is_discrete)
            {
                for step in [-1, 1] {
                    let is_open = |next: &usize| statuses[*next] != Status::Live && !found.contains_key(next);
                    let Some(next) = nodes.neighbour(node, axis, step).filter(is_open) else { continue };
                    let mut point = found.get(&node).cloned().unwrap_or_else(|| nodes.coordinates(node));
                    if statuses[node] == Status::Live
                        && statuses[next] == Status::Terminal
                        && nodes.axes[axis].is_interval()
                    {
                        let (start, gap) = (point[axis], nodes.coordinates(next)[axis] - point[axis]);
                        let mut last_live = start;
                        border(|share| {
                            point[axis] = start + share * gap;
                            let is_live = status(&point) == Status::Live;
                            last_live = if is_live { point[axis] } else { last_live };
                            is_live
                        });
                        point[axis] = last_live;
                    }
                    found.insert(next, point);
                    queue.push_back(next);
                }
            }
        }
    }
    found
}
