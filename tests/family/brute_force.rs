//! The value of a problem on a line, computed without the crate.
//!
//! The line is cut into cells whose edges include every point where a cost or the value is known to jump. The value
//! is constant on each cell, and a step has its exact mass there. The error is then of second order in the width,
//! so the results for halved cells are extrapolated, and successive extrapolations are compared.

use crate::law::Law;
use crate::problem::{Goal, Line, Wall, sum};

/// Cells are even within this distance of zero, and grow exponentially beyond it.
const EVEN_RADIUS: f64 = 4.0;
/// Cells in a unit of length, before any is halved.
const COARSEST_DENSITY: f64 = 16.0;
/// Three halvings give three extrapolations to compare.
const LEAST_HALVINGS: usize = 3;
/// Work and memory grow fourfold with each halving.
const MOST_HALVINGS: usize = 4;
/// Whole numbers beyond this are never reached.
const LATTICE_RADIUS: i32 = 32;
/// Iteration ends when no value moves by this share. Processes here forget or end within a thousand steps.
const SETTLED: f64 = 1e-12;
/// What is left of the error in an answer that needs no cells, or whose cells are exact.
pub const ROUNDING: f64 = 1e-9;
/// Sweeps with the policy held, between two that improve it.
const POLICY_SWEEPS: usize = 30;
const MOST_IMPROVEMENTS: usize = 5000;

/// A value, and an estimate of its absolute error.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub value: f64,
    pub error: f64,
}

impl Answer {
    pub fn exact(value: f64) -> Self {
        Self { value, error: ROUNDING * value.abs() }
    }
}

/// The value at the line's start. Cells are halved until its relative error is `wanted`, or as often as allowed.
pub fn solve(line: &Line, goal: Goal, wanted: f64) -> Answer {
    if line.is_lattice {
        let edges = (-LATTICE_RADIUS..=LATTICE_RADIUS).map(|k| f64::from(k) + 0.5).collect();
        return Answer::exact(Cells::new(line, goal, edges).value());
    }
    if let (Some(atoms), Goal::Horizon(stages, discount)) = (line.law.atoms(), goal) {
        return Answer::exact(over_all_paths(line, &atoms, discount, stages, line.start));
    }
    let at = |halvings| Cells::new(line, goal, edges(line, halvings)).value();
    let mut values: Vec<f64> = (0..LEAST_HALVINGS).map(at).collect();
    loop {
        values.push(at(values.len()));
        let extrapolated: Vec<f64> =
            values.windows(2).map(|pair| pair[1] + (pair[1] - pair[0]) / 3.0).collect();
        let &[coarse, middle, value] = extrapolated.last_chunk().unwrap();
        // The kinks of the value move against the cells, so one change can be small by luck. The change before it
        // counts too, at the quarter that a halving leaves.
        let error = (value - middle).abs().max((middle - coarse).abs() / 4.0) + ROUNDING * value.abs();
        if error <= wanted * value.abs() || values.len() > MOST_HALVINGS {
            return Answer { value, error };
        }
    }
}

fn over_all_paths(line: &Line, atoms: &[(f64, f64)], discount: f64, stages: usize, z: f64) -> f64 {
    if stages == 0 {
        return line.terminal_cost(z);
    }
    let total = |&push: &f64| {
        let ahead = |&(shock, chance): &(f64, f64)| {
            chance * over_all_paths(line, atoms, discount, stages - 1, line.landing(z, push, shock))
        };
        line.cost(z, push, discount) + discount * atoms.iter().map(ahead).sum::<f64>()
    };
    line.pushes.iter().map(total).fold(f64::INFINITY, f64::min)
}

/// The points where a cost or the value is known not to be smooth, with their images in reflecting walls.
fn breaks(line: &Line) -> Vec<f64> {
    let terms = [&line.running, &line.toll, &line.last, &line.stop].into_iter().flatten();
    let mut breaks: Vec<f64> = terms.flat_map(|term| term.breaks()).collect();
    breaks.extend(line.chosen.map(|chosen| chosen.corner));
    breaks.extend(line.exits.iter().flat_map(|exit| [exit.from, exit.to]));
    breaks.extend(line.cap.iter().flat_map(|cap| line.pushes.iter().map(move |push| cap - push)));
    for wall in line.walls {
        if let Wall::Reflecting(at) = wall {
            breaks.extend(breaks.clone().iter().map(|z| 2.0 * at - z));
        }
        if let Wall::Reflecting(at) | Wall::Clamping(at) | Wall::Absorbing { at, .. } = wall {
            breaks.push(at);
        }
    }
    breaks
}

fn edges(line: &Line, halvings: usize) -> Vec<f64> {
    // These reach 15, and 400 for a heavy tail, which leaves out under 10⁻⁷ of a quadratic cost.
    let end = if matches!(line.law, Law::Student | Law::LogNormal) { 10.0 } else { 6.5 };
    let mut knots = breaks(line);
    knots.retain(|knot| knot.abs() < EVEN_RADIUS);
    knots.extend([-end, -EVEN_RADIUS, EVEN_RADIUS, end]);
    knots.sort_by(f64::total_cmp);
    let mut even = vec![-end];
    for pair in knots.windows(2) {
        let length = pair[1] - pair[0];
        let cells = ((length * COARSEST_DENSITY).ceil() as usize) << halvings;
        even.extend((1..=cells).map(|cell| pair[0] + length * cell as f64 / cells as f64));
    }
    let stretch = |s: f64| match s.abs() - EVEN_RADIUS {
        beyond if beyond > 0.0 => (EVEN_RADIUS + beyond.exp_m1()).copysign(s),
        _ => s,
    };
    even.into_iter().map(stretch).collect()
}

/// One action at one state: all that it is expected to cost at once, and the discounted mass that goes on from
/// each cell, counting from the cell `first`.
struct Row {
    cost: f64,
    first: usize,
    masses: Vec<f64>,
}

impl Row {
    fn ending(cost: f64) -> Self {
        Self { cost, first: 0, masses: vec![] }
    }

    fn total(&self, values: &[f64]) -> f64 {
        // Separate sums let the compiler use vector instructions.
        let (masses, last_masses) = self.masses.as_chunks::<8>();
        let (values, last_values) = values[self.first..][..self.masses.len()].as_chunks::<8>();
        let mut sums = [0.0; 8];
        for (masses, values) in masses.iter().zip(values) {
            sums = std::array::from_fn(|lane| sums[lane] + masses[lane] * values[lane]);
        }
        let rest: f64 = last_masses.iter().zip(last_values).map(|(mass, value)| mass * value).sum();
        self.cost + sums.iter().sum::<f64>() + rest
    }
}

fn best<'a>(rows: &'a [Row], values: &[f64]) -> (f64, &'a Row) {
    rows.iter().map(|row| (row.total(values), row)).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

/// What happens to a step that lands in the middle of a cell.
struct Cell {
    /// The state, once the walls have acted.
    state: f64,
    toll: f64,
    exit_cost: Option<f64>,
}

struct Cells<'a> {
    line: &'a Line,
    goal: Goal,
    edges: Vec<f64>,
    cells: Vec<Cell>,
}

impl<'a> Cells<'a> {
    fn new(line: &'a Line, goal: Goal, edges: Vec<f64>) -> Self {
        let cell = |pair: &[f64]| {
            let middle = 0.5 * (pair[0] + pair[1]);
            let state = line.confine(middle);
            let exit_cost = match line.walls {
                [Wall::Absorbing { at, cost }, _] if state <= at => Some(cost),
                [_, Wall::Absorbing { at, cost }] if state >= at => Some(cost),
                _ => line.exit_cost(state),
            };
            Cell { state, toll: sum(&line.toll, middle), exit_cost }
        };
        Self { line, goal, cells: edges.windows(2).map(cell).collect(), edges }
    }

    fn row(&self, z: f64, push: f64) -> Row {
        let (line, discount) = (self.line, self.goal.discount());
        let (centre, spread) = (line.centre(z, push), line.spread(z, push));
        let inner_edges = &self.edges[1..self.cells.len()];
        let [first, last] =
            line.law.reach().map(|w| inner_edges.partition_point(|&edge| edge < centre + spread * w));
        let mut row =
            Row { cost: line.cost(z, push, discount), first, masses: Vec::with_capacity(last + 1 - first) };
        let mut below = 0.0;
        for (index, cell) in self.cells.iter().enumerate().take(last + 1).skip(first) {
            let up_to =
                if index == last { 1.0 } else { line.law.cdf((inner_edges[index] - centre) / spread) };
            row.cost += (up_to - below) * cell.toll;
            let mut mass = discount * (up_to - below);
            below = up_to;
            if cell.exit_cost.is_none() {
                for (wall, cost) in line.absorbing_walls() {
                    // The chance that a Brownian bridge between the two states touches the wall.
                    let touches = (-2.0 * (z - wall) * (cell.state - wall) / (spread * spread)).exp();
                    row.cost += mass * touches * cost;
                    mass *= 1.0 - touches;
                }
            }
            row.masses.push(mass);
        }
        row
    }

    fn rows(&self, z: f64) -> Vec<Row> {
        let line = self.line;
        let pushes = line.pushes.iter().filter(|&&push| line.is_feasible(z, push));
        let stop = (!line.stop.is_empty()).then(|| Row::ending(sum(&line.stop, z)));
        pushes.map(|&push| self.row(z, push)).chain(stop).collect()
    }

    fn value(&self) -> f64 {
        let rows = |cell: &Cell| {
            cell.exit_cost.map_or_else(|| self.rows(cell.state), |cost| vec![Row::ending(cost)])
        };
        let table: Vec<Vec<Row>> = self.cells.iter().map(rows).collect();
        let at_start = self.rows(self.line.start);
        if let Goal::Horizon(stages, _) = self.goal {
            let last = |cell: &Cell| cell.exit_cost.unwrap_or_else(|| self.line.terminal_cost(cell.state));
            let mut values: Vec<f64> = self.cells.iter().map(last).collect();
            for _ in 1..stages {
                values = table.iter().map(|rows| best(rows, &values).0).collect();
            }
            return best(&at_start, &values).0;
        }
        let (values, gain) = self.fixed_point(&table);
        let ahead = best(&at_start, &values).0;
        match self.goal {
            Goal::Average => gain,
            Goal::Discounted(discount) => ahead + gain * discount / (1.0 - discount),
            _ => ahead,
        }
    }

    /// Solves `values + gain = T values` by modified policy iteration. If the process can end, the gain is zero.
    /// Otherwise the value at the start's cell is, which makes the iteration as fast as the process forgets.
    fn fixed_point(&self, table: &[Vec<Row>]) -> (Vec<f64>, f64) {
        let anchor = self.edges.partition_point(|&edge| edge <= self.line.start) - 1;
        let anchored = |totals: Vec<f64>| {
            let gain = if self.line.can_end() { 0.0 } else { totals[anchor] };
            (totals.into_iter().map(|total| total - gain).collect::<Vec<_>>(), gain)
        };
        let mut values = vec![0.0; table.len()];
        for _ in 0..MOST_IMPROVEMENTS {
            let (totals, policy): (Vec<f64>, Vec<&Row>) =
                table.iter().map(|rows| best(rows, &values)).unzip();
            let (improved, gain) = anchored(totals);
            if improved.iter().zip(&values).all(|(new, old)| (new - old).abs() <= SETTLED * (1.0 + new.abs()))
            {
                return (improved, gain);
            }
            values = improved;
            for _ in 0..POLICY_SWEEPS {
                values = anchored(policy.iter().map(|row| row.total(&values)).collect()).0;
            }
        }
        panic!("the values of {:?} do not settle", self.line);
    }
}
