//! The one generic piece: it reads a user's [`Mdp`], with its law, walls and endings, as a [`Model`].

use std::borrow::Cow;
use std::fmt::Debug;

use super::interface::{Action, ActionBatch, Draws, Fate, LawKind, Model, Outline, Pair, Responses, Status};
use super::scan::Scan;
use crate::error::{Error, Result, same_length};
use crate::mesh::Side;
use crate::model::law::Form;
use crate::model::outcomes::checked_sum;
use crate::model::walls::confine;
use crate::model::{
    ActionBox, Control, ExitCost, Law, MOST_COORDINATES, Mdp, TransitionCost, checked_terminal_cost,
};
use crate::objective::Objective;
use crate::point::Coordinates;
use crate::quantize::Grid;
use crate::random::Stream;
use crate::vector::all_finite;

/// The middle of the first choice's box.
const MIDDLE: Control = Control { choice: 0, shares: [0.5; MOST_COORDINATES] };

/// How states map to the coordinates that the planner works in.
pub(crate) trait Chart<X>: Sync {
    fn dimension(&self) -> usize;

    /// Whether the coordinates are the state's own, so that additive noise is additive in them.
    fn is_cartesian(&self) -> bool;

    fn read(&self, point: &[f64]) -> X;

    /// Appends the coordinates of each state. Those of a state that is not valid are NaN.
    fn write(&self, states: &[X], points: &mut Vec<f64>) -> Result<()>;
}

/// The coordinates of a grid.
pub(crate) struct GridChart<X> {
    pub coordinates: Coordinates<X>,
    is_cartesian: bool,
}

impl<X> GridChart<X> {
    pub fn of(grid: &Grid<'_, X>) -> Self {
        Self { coordinates: grid.coordinates, is_cartesian: grid.is_cartesian }
    }
}

impl<X> Chart<X> for GridChart<X> {
    fn dimension(&self) -> usize {
        self.coordinates.dimension
    }

    fn is_cartesian(&self) -> bool {
        self.is_cartesian
    }

    fn read(&self, point: &[f64]) -> X {
        (self.coordinates.read)(point)
    }

    fn write(&self, states: &[X], points: &mut Vec<f64>) -> Result<()> {
        (self.coordinates.write)(states, points);
        same_length("coordinates from the grid", states.len() * self.dimension(), points.len())
    }
}

pub(crate) struct Adapter<'a, M: Mdp> {
    mdp: &'a M,
    reader: Reader<'a, M::State, M::Action>,
    outline: Outline<'a>,
    /// What the cost of a stage that goes on, and that of an additive law's move, are multiplied by.
    weights: [f64; 2],
}

/// The part that depends only on the types of states and actions, which a program's models usually share.
struct Reader<'a, X, U> {
    law: Option<Law<'a, X, U>>,
    chart: &'a dyn Chart<X>,
    actions: &'a [U],
    action_box: Option<&'a ActionBox<'a, X, U>>,
    exit_cost: Option<&'a ExitCost<'a, X>>,
    transition_cost: Option<&'a TransitionCost<'a, X, U>>,
}

impl<'a, M: Mdp> Adapter<'a, M> {
    pub fn new(mdp: &'a M, chart: &'a dyn Chart<M::State>) -> Self {
        Self::with_law(mdp, mdp.law(), mdp.objective(), chart)
    }

    /// The same problem in continuous time, sampled twice as often, if the model is a sampled diffusion.
    pub fn at_half_the_step(mdp: &'a M, chart: &'a dyn Chart<M::State>) -> Option<Self> {
        let discount = mdp.objective().discount().sqrt();
        let objective = match mdp.objective() {
            Objective::Discounted(_) => Objective::Discounted(discount),
            Objective::FiniteHorizon { stages, .. } => {
                Objective::FiniteHorizon { stages: 2 * stages, discount }
            }
            other => other,
        };
        let mut halved = Self::with_law(mdp, Some(mdp.law()?.halved()?), objective, chart);
        halved.outline.time_step = mdp.time_step().map(|step| 0.5 * step);
        // An average is per unit of time, so there a rate stays as it is and a lump sum counts twice.
        halved.weights =
            if objective == Objective::Average { [1.0, 2.0] } else { [1.0 / (1.0 + discount), 1.0] };
        Some(halved)
    }

    fn with_law(
        mdp: &'a M,
        law: Option<Law<'a, M::State, M::Action>>,
        objective: Objective,
        chart: &'a dyn Chart<M::State>,
    ) -> Self {
        let (exit_cost, transition_cost) = (mdp.exit_cost(), mdp.transition_cost());
        let reader = Reader {
            law,
            chart,
            actions: mdp.actions(),
            action_box: mdp.action_box(),
            exit_cost,
            transition_cost,
        };
        Self { mdp, outline: reader.outline(objective, mdp.time_step()), reader, weights: [1.0; 2] }
    }

    /// `x` brought between the walls.
    pub fn within_walls(&self, x: &M::State) -> M::State {
        self.reader.within_walls(x)
    }

    /// What `action` stands for at `x`.
    pub fn action(&self, x: &M::State, action: Action) -> Result<M::Action> {
        self.action_of(x, action.at(&[])).map(Cow::into_owned)
    }

    fn action_of(&self, x: &M::State, pair: Pair<'_>) -> Result<Cow<'a, M::Action>> {
        self.reader.action(&self.outline, x, pair)
    }

    fn status_of(&self, x: &M::State) -> Result<Status> {
        let mdp = self.mdp;
        if let Some(cost) = mdp.absorption_cost(x) {
            return checked_exit(cost, x, Status::Absorbed(cost));
        } else if let Some(cost) = self.reader.exit_cost.and_then(|exit_cost| exit_cost(x)) {
            return checked_exit(cost, x, Status::Terminal(cost));
        }
        // The middle of a box is nearly always allowed, which spares making its whole list.
        if let Some(Ok(u)) = self.reader.action_box.map(|limits| limits.action(x, MIDDLE))
            && mdp.is_feasible(x, &u)
            && mdp.cost(x, &u).is_finite()
        {
            return Ok(Status::Live);
        }
        let Ok(actions) = self.reader.actions(&self.outline, x, &[]) else { return Ok(Status::Undefined) };
        let mut status = Status::DeadEnd;
        for cost in actions.iter().filter(|u| mdp.is_feasible(x, u)).map(|u| mdp.cost(x, u)) {
            if cost.is_finite() {
                return Ok(Status::Live);
            } else if cost != f64::INFINITY {
                status = Status::Undefined;
            }
        }
        Ok(status)
    }

    fn sample(
        &self,
        x: &M::State,
        u: &M::Action,
        count: usize,
        mut rng: Stream,
        out: &mut Responses,
    ) -> Result<Vec<M::State>> {
        // A diffusion's drift per step is far below the sampling error of its noise, unless draws come in
        // mirrored pairs.
        let is_paired = self.outline.time_step.is_some();
        let (mut states, mut mirror) = (Vec::with_capacity(count), None);
        for index in 0..count {
            let mut twin = mirror.take();
            if is_paired && twin.is_none() {
                mirror = Some(rng.mirrored());
            }
            let outcome = self.mdp.advance(x, u, twin.as_mut().unwrap_or(&mut rng))?;
            if let Some(cost) = outcome.exit_cost {
                out.set_fate(index, count, Fate::Ends(cost));
            }
            out.costs.push(outcome.cost);
            states.push(outcome.next);
        }
        Ok(states)
    }
}

/// An exit that costs +∞ is one that must not be taken.
fn checked_exit(cost: f64, x: &dyn Debug, status: Status) -> Result<Status> {
    match cost {
        f64::INFINITY => Ok(Status::DeadEnd),
        _ if cost.is_finite() => Ok(status),
        _ => Err(Error::not_finite("exit cost", cost, x, &format_args!("none"))),
    }
}

impl<M: Mdp> Model for Adapter<'_, M> {
    fn outline(&self) -> &Outline<'_> {
        &self.outline
    }

    fn status(&self, point: &[f64]) -> Result<Status> {
        self.status_of(&self.reader.chart.read(point))
    }

    fn is_terminal(&self, point: &[f64]) -> bool {
        self.reader.exit_cost.is_some_and(|exit_cost| exit_cost(&self.reader.chart.read(point)).is_some())
    }

    fn stage_cost(&self, pair: Pair<'_>) -> Option<f64> {
        let (mdp, x) = (self.mdp, self.reader.chart.read(pair.point));
        let u = &*self.action_of(&x, pair).ok()?;
        (!self.is_terminal(pair.point) && mdp.is_feasible(&x, u))
            .then(|| mdp.cost(&x, u) * if mdp.stops(&x, u) { 1.0 } else { self.weights[0] })
            .filter(|cost| cost.is_finite())
    }

    fn terminal_cost(&self, point: &[f64]) -> Result<f64> {
        checked_terminal_cost(self.mdp, &self.reader.chart.read(point))
    }

    fn read_actions(&self, point: &[f64], batch: &mut ActionBatch) -> Result<()> {
        let (mdp, x) = (self.mdp, self.reader.chart.read(point));
        let actions = &*self.reader.actions(&self.outline, &x, &batch.controls)?;
        batch.costs.clear();
        batch.costs.resize(actions.len(), f64::INFINITY);
        batch.moves.clear();
        batch.moves.resize(actions.len(), false);
        let wanted = batch.only.map_or(0..actions.len(), |action| action..action + 1);
        for ((u, cost), moves) in
            actions[wanted.clone()].iter().zip(&mut batch.costs[wanted.clone()]).zip(&mut batch.moves[wanted])
        {
            if mdp.is_feasible(&x, u) {
                *cost = mdp.cost(&x, u);
                if cost.is_finite() {
                    *moves = !mdp.stops(&x, u);
                } else if *cost != f64::INFINITY {
                    return Err(Error::invalid_model(
                        "cost",
                        &{ *cost },
                        &x,
                        u,
                        "a number, or +∞ to forbid the action",
                    ));
                }
            }
        }
        if self.weights[0] != 1.0 {
            batch
                .costs
                .iter_mut()
                .zip(&batch.moves)
                .filter(|pair| *pair.1)
                .for_each(|(cost, _)| *cost *= self.weights[0]);
        }
        self.reader.read_moments(&x, actions, batch)
    }

    fn respond(&self, pair: Pair<'_>, draws: Draws<'_>, out: &mut Responses) -> Result<()> {
        let x = self.reader.chart.read(pair.point);
        let u = &*self.action_of(&x, pair)?;
        out.points.clear();
        out.costs.clear();
        out.fates.clear();
        let is_arrival = matches!(draws, Draws::Arrivals(_));
        let states = match draws {
            Draws::Samples { count, rng } => self.sample(&x, u, count, rng, out)?,
            draws => self.reader.next_states(&x, u, draws, out)?,
        };
        self.reader.settle(&x, u, &states, !is_arrival, out)
    }

    fn transition_costs(&self, pair: Pair<'_>, arrivals: &[f64], costs: &mut Vec<f64>) {
        self.reader.transition_costs(&self.outline, pair, arrivals, self.weights[1], costs);
    }

    fn wall_cost(&self, arrival: &[f64], axis: usize, side: Side) -> f64 {
        self.reader.wall_cost(arrival, axis, side)
    }

    fn check_stable(&self, pair: Pair<'_>) -> Result<()> {
        let x = self.reader.chart.read(pair.point);
        self.reader.law.as_ref().map_or(Ok(()), |law| law.check_stable(&x, &*self.action_of(&x, pair)?))
    }

    fn describe(&self, point: &[f64]) -> String {
        format!("{:?}", self.reader.chart.read(point))
    }

    fn invalid(
        &self,
        pair: Pair<'_>,
        what: &'static str,
        value: &dyn Debug,
        expected: &'static str,
    ) -> Error {
        let x = self.reader.chart.read(pair.point);
        self.action_of(&x, pair)
            .map_or_else(|error| error, |u| Error::invalid_model(what, value, &x, &u, expected))
    }
}

impl<'a, X: Clone + Debug, U: Clone + Debug> Reader<'a, X, U> {
    /// The list; or for a box, the actions of some `controls` at `x`, and of its fixed list if there are none.
    #[inline]
    fn actions(&self, outline: &Outline<'_>, x: &X, controls: &[Control]) -> Result<Cow<'a, [U]>> {
        let (Some(limits), Some(scan)) = (self.action_box, &outline.scan) else {
            return Ok(Cow::Borrowed(self.actions));
        };
        limits.actions(x, if controls.is_empty() { scan.controls() } else { controls }).map(Cow::Owned)
    }

    #[inline]
    fn action(&self, outline: &Outline<'_>, x: &X, pair: Pair<'_>) -> Result<Cow<'a, U>> {
        let (Some(limits), Some(scan)) = (self.action_box, &outline.scan) else {
            return Ok(Cow::Borrowed(&self.actions[pair.action]));
        };
        limits.action(x, scan.control(pair.action, pair.control)).map(Cow::Owned)
    }

    fn outline(&self, objective: Objective, time_step: Option<f64>) -> Outline<'a> {
        let law = match self.law.as_ref().map(|law| &law.form) {
            Some(Form::Additive { noise, coordinates, .. }) => {
                LawKind::Additive { noise: *noise, dimension: coordinates.dimension }
            }
            Some(Form::Shocks { laws, .. }) if !laws.is_empty() => LawKind::Shocks(laws),
            Some(Form::Outcomes(_)) => LawKind::Outcomes,
            _ => LawKind::Sampled,
        };
        let scan = self.action_box.map(|limits| Scan::new(limits.shape));
        Outline {
            dimension: self.chart.dimension(),
            actions: scan.as_ref().map_or(self.actions.len(), Scan::count),
            scan,
            objective,
            law,
            is_additive_on_grid: self.chart.is_cartesian() && matches!(law, LawKind::Additive { .. }),
            walls: self.law.as_ref().map_or(&[], |law| law.walls),
            has_terminal_states: self.exit_cost.is_some(),
            has_transition_cost: self.transition_cost.is_some(),
            time_step,
        }
    }

    /// The coordinates in which the law adds its noise, if it does.
    fn own_coordinates(&self) -> Option<(&Law<'a, X, U>, Coordinates<X>)> {
        let law = self.law.as_ref()?;
        if let Form::Additive { coordinates, .. } = law.form { Some((law, coordinates)) } else { None }
    }

    fn within_walls(&self, x: &X) -> X {
        let Some((law, coordinates)) = self.own_coordinates().filter(|own| !own.0.walls.is_empty()) else {
            return x.clone();
        };
        let confined = coordinates.of(x).into_iter().zip(law.walls).map(|(y, &walls)| confine(walls, y));
        (coordinates.read)(&confined.collect::<Vec<_>>())
    }

    fn read_moments(&self, x: &X, actions: &[U], batch: &mut ActionBatch) -> Result<()> {
        let Some(Law { form: Form::Additive { moments, noise, coordinates }, walls, .. }) = &self.law else {
            return Ok(());
        };
        let dimension = coordinates.dimension;
        let size = if noise.is_some() { 0 } else { dimension * dimension };
        batch.centres.clear();
        batch.centres.resize(actions.len() * dimension, 0.0);
        batch.covariances.resize(actions.len() * size, 0.0);
        batch.source.clear();
        if !walls.is_empty() {
            (coordinates.write)(std::slice::from_ref(x), &mut batch.source);
        }
        moments(x, actions, &batch.moves, &mut batch.centres, &mut batch.covariances);
        for (what, values, width) in
            [("next state's centre", &batch.centres, dimension), ("covariance", &batch.covariances, size)]
        {
            if !all_finite(values) {
                let action = values.iter().position(|value| !value.is_finite()).unwrap_or(0) / width;
                return Err(Error::not_finite(what, &values[action * width..][..width], x, &actions[action]));
            }
        }
        for (u, covariance) in actions.iter().zip(batch.covariances.chunks_exact(size.max(1))) {
            if covariance.iter().step_by(dimension + 1).any(|&variance| variance < 0.0) {
                return Err(Error::invalid_model("covariance", &covariance, x, u, "positive semidefinite"));
            }
        }
        Ok(())
    }

    fn next_states(&self, x: &X, u: &U, draws: Draws<'_>, out: &mut Responses) -> Result<Vec<X>> {
        let mut states = Vec::new();
        match (self.law.as_ref().map(|law| &law.form), draws) {
            (Some(Form::Shocks { response, .. }), Draws::Shocks(shocks)) => {
                response(x, u, shocks, &mut states, &mut out.costs)
            }
            (Some(Form::Additive { coordinates, .. }), Draws::Arrivals(arrivals)) => {
                states = coordinates.read_all(arrivals)
            }
            (Some(Form::Outcomes(list)), _) => {
                out.chances.clear();
                list(x, u, &mut states, &mut out.chances);
                let sum = checked_sum(out.chances.iter().copied(), x, u)?;
                let mut is_possible = out.chances.iter().map(|&chance| chance > 0.0);
                states.retain(|_| is_possible.next().unwrap_or(false));
                out.chances.retain(|&chance| chance > 0.0);
                out.chances.iter_mut().for_each(|chance| *chance /= sum);
            }
            _ => {}
        }
        Ok(states)
    }

    /// Writes the coordinates of the next states, what moving there costs, and whether the process ends there.
    fn settle(&self, x: &X, u: &U, states: &[X], pays_for_moves: bool, out: &mut Responses) -> Result<()> {
        self.chart.write(states, &mut out.points)?;
        if !all_finite(&out.points) {
            let index = out.points.iter().position(|y| !y.is_finite()).unwrap_or(0) / self.chart.dimension();
            return Err(Error::not_finite("next state", &states[index], x, u));
        }
        if let Some(cost) = self.transition_cost.filter(|_| pays_for_moves) {
            out.costs.resize(states.len(), 0.0);
            out.costs.iter_mut().zip(states).for_each(|(sum, y)| *sum += cost(x, u, y));
        }
        let Some(exit_cost) = self.exit_cost else { return Ok(()) };
        for (index, y) in states.iter().enumerate() {
            if let Some(cost) = exit_cost(y).filter(|_| out.fate(index) == Fate::GoesOn) {
                let fate = checked_exit(cost, y, Status::Terminal(cost))?
                    .exit_cost()
                    .map_or(Fate::DeadEnd, Fate::Ends);
                out.set_fate(index, states.len(), fate);
            }
        }
        Ok(())
    }

    fn transition_costs(
        &self,
        outline: &Outline<'_>,
        pair: Pair<'_>,
        arrivals: &[f64],
        weight: f64,
        costs: &mut Vec<f64>,
    ) {
        costs.clear();
        if let (Some(cost), Some((_, coordinates))) = (self.transition_cost, self.own_coordinates()) {
            let x = self.chart.read(pair.point);
            // Limits that are no box were reported when the action was read.
            let Ok(u) = self.action(outline, &x, pair) else { return };
            costs.extend(coordinates.read_all(arrivals).iter().map(|y| weight * cost(&x, &u, y)));
        }
    }

    fn wall_cost(&self, arrival: &[f64], axis: usize, side: Side) -> f64 {
        let Some((&Law { walls, wall_cost: Some(cost), .. }, coordinates)) = self.own_coordinates() else {
            return 0.0;
        };
        let mut point: Vec<f64> = arrival.iter().zip(walls).map(|(&y, &walls)| confine(walls, y)).collect();
        point[axis] = side.of(walls[axis]).position().unwrap_or(point[axis]);
        cost(&(coordinates.read)(&point))
    }
}
