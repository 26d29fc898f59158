//! Makes each problem of the family from its index.
//!
//! What matters is met with a chance of at least 10⁻³ a step, and a better region is at least a step wide.

use std::f64::consts::TAU;

use crate::law::Law;
use crate::problem::{Case, Chosen, Exit, Form, Frame, Goal, Line, Spread, Term, Wall};

const SEED: u64 = 0x5EED_FA31;

/// What kind of problem a line is, and so where its answer comes from.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Made from a chosen value function.
    Manufactured,
    /// A process that is pulled to the middle, with any mix of costs.
    Regulator,
    /// A regulator with a terminal set, or an action that stops.
    Ending,
    /// A regulator with discrete noise and a short horizon, whose paths can all be listed.
    Tree,
    Queue,
    Inventory,
    Gambler,
    Reflected,
    Absorbed,
}

/// A diffusion, whose time step is drawn later.
const EULER: Form = Form::Euler(0.0);

/// Each of these is used `LINE_ROUNDS` times.
const ON_A_LINE: [(Form, Law, Kind); 29] = [
    (Form::Gaussian, Law::Normal, Kind::Regulator),
    (Form::Gaussian, Law::Normal, Kind::Ending),
    (Form::Gaussian, Law::Normal, Kind::Manufactured),
    (Form::Gaussian, Law::Zero, Kind::Manufactured),
    (Form::Gaussian, Law::Zero, Kind::Tree),
    (Form::Iid, Law::Uniform, Kind::Regulator),
    (Form::Iid, Law::Laplace, Kind::Ending),
    (Form::Iid, Law::Student, Kind::Regulator),
    (Form::Iid, Law::Student, Kind::Manufactured),
    (Form::Iid, Law::Exponential, Kind::Regulator),
    (Form::Varying, Law::Normal, Kind::Regulator),
    (Form::Varying, Law::Normal, Kind::Ending),
    (Form::Shocks, Law::Normal, Kind::Regulator),
    (Form::Shocks, Law::Uniform, Kind::Ending),
    (Form::Shocks, Law::Exponential, Kind::Queue),
    (Form::Shocks, Law::LogNormal, Kind::Regulator),
    (Form::Shocks, Law::LogNormal, Kind::Manufactured),
    (Form::Shocks, Law::Triangle, Kind::Regulator),
    (Form::Shocks, Law::Jumpy, Kind::Regulator),
    (Form::Shocks, Law::Demand, Kind::Inventory),
    (Form::Shocks, Law::Demand, Kind::Manufactured),
    (Form::Outcomes, Law::Three, Kind::Manufactured),
    (Form::Outcomes, Law::Three, Kind::Tree),
    (Form::Outcomes, Law::Walk, Kind::Gambler),
    (Form::Simulator, Law::Normal, Kind::Regulator),
    (Form::Simulator, Law::Uniform, Kind::Ending),
    (EULER, Law::Normal, Kind::Regulator),
    (EULER, Law::Normal, Kind::Reflected),
    (EULER, Law::Normal, Kind::Absorbed),
];
const LINE_ROUNDS: usize = 8;

/// Each of these is used `PLANE_ROUNDS` times. The kind is that of the first line.
const IN_A_PLANE: [(Form, [Law; 2], Kind); 18] = [
    (Form::Gaussian, [Law::Normal; 2], Kind::Manufactured),
    (Form::Gaussian, [Law::Normal; 2], Kind::Regulator),
    (Form::Gaussian, [Law::Normal, Law::Zero], Kind::Manufactured),
    (Form::Correlated, [Law::Normal; 2], Kind::Manufactured),
    (Form::Correlated, [Law::Normal; 2], Kind::Regulator),
    (Form::Correlated, [Law::Normal; 2], Kind::Ending),
    (Form::Correlated, [Law::Normal, Law::Zero], Kind::Manufactured),
    (Form::Iid, [Law::Laplace; 2], Kind::Manufactured),
    (Form::Iid, [Law::Uniform; 2], Kind::Regulator),
    (Form::Varying, [Law::Normal; 2], Kind::Regulator),
    (Form::Shocks, [Law::Uniform; 2], Kind::Regulator),
    (Form::Shocks, [Law::Exponential, Law::Normal], Kind::Manufactured),
    (Form::Shocks, [Law::Demand, Law::Normal], Kind::Inventory),
    (Form::Outcomes, [Law::Three; 2], Kind::Manufactured),
    (Form::Simulator, [Law::Normal, Law::Uniform], Kind::Manufactured),
    (EULER, [Law::Normal; 2], Kind::Manufactured),
    (EULER, [Law::Normal; 2], Kind::Reflected),
    (EULER, [Law::Normal; 2], Kind::Absorbed),
];
const PLANE_ROUNDS: usize = 5;

const LINE_COUNT: usize = ON_A_LINE.len() * LINE_ROUNDS;
pub const COUNT: usize = LINE_COUNT + IN_A_PLANE.len() * PLANE_ROUNDS;

/// Brute force does not reach a tenth of 10⁻⁴ on these problems, so their tolerance is 10⁻³.
const LOOSENED: &[usize] = &[64, 151, 154, 204];

/// The problems of the quick tests: one of each recipe on a line, and the Gaussian recipes in a plane. The first
/// round of each has the loose tolerances.
pub fn quick() -> Vec<usize> {
    (0..ON_A_LINE.len()).chain([0, 1, 3].map(|recipe| LINE_COUNT + recipe)).collect()
}

/// The SplitMix64 generator, so that the stored answers do not depend on the crate's random streams.
struct Dice(u64);

impl Dice {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        bits ^ (bits >> 31)
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.bits() >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.between(0.0, 1.0) < chance
    }

    fn count(&mut self, least: usize, most: usize) -> usize {
        least + (self.bits() % (most - least + 1) as u64) as usize
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.count(0, options.len() - 1)]
    }
}

pub fn case(index: usize) -> Case {
    let dice = &mut Dice(Dice(SEED + index as u64).bits());
    let (mut form, laws, kind, tolerance) = if index < LINE_COUNT {
        let (round, recipe) = (index / ON_A_LINE.len(), index % ON_A_LINE.len());
        let (form, law, kind) = ON_A_LINE[recipe];
        let rung = if round == 0 { recipe % 2 } else { (round + recipe) % 3 };
        let rung = if LOOSENED.contains(&index) { 1 } else { rung };
        (form, vec![law], kind, [1e-2, 1e-3, 1e-4][rung])
    } else {
        let (round, recipe) =
            ((index - LINE_COUNT) / IN_A_PLANE.len(), (index - LINE_COUNT) % IN_A_PLANE.len());
        let (form, laws, kind) = IN_A_PLANE[recipe];
        let is_smooth = kind == Kind::Manufactured && laws == [Law::Normal; 2];
        (form, laws.to_vec(), kind, [1e-2, 1e-3, if is_smooth { 1e-4 } else { 1e-2 }, 1e-3, 1e-2][round])
    };
    if form == EULER {
        form = Form::Euler(dice.pick(&[0.05, 0.1, 0.2]));
    }
    let goal = goal(dice, kind);
    let is_plane = laws.len() == 2;
    let pushes = if is_plane { dice.count(2, 3) } else { dice.pick(&[1, 2, 3, 3, 4, 5, 5, 7, 9, 11]) };
    let mut lines = vec![line(dice, form, laws[0], kind, goal, pushes)];
    if is_plane {
        lines.push(second_line(dice, form, laws[1], &lines[0], goal));
    }
    // A reward, which makes the value negative.
    if !is_plane && matches!(kind, Kind::Regulator | Kind::Tree) && dice.chance(0.12) {
        lines[0].running.push(Term::Constant(-8.0));
    }
    if is_plane && tolerance < 1e-3 {
        lines.iter_mut().filter_map(|line| line.chosen.as_mut()).for_each(|chosen| chosen.kink = 0.0);
    }
    Case {
        index,
        frame: frame(dice, form, &lines),
        lines,
        form,
        goal,
        cost_scale: if dice.chance(0.3) { 1.0 } else { 10.0_f64.powf(dice.between(-4.0, 5.0)) },
        tolerance: if form == Form::Simulator { 1e-2 } else { tolerance },
        cells: [dice.count(12, 40), dice.count(12, 40)],
    }
}

/// Manufactured lines that brute force can solve too.
pub fn manufactured_for_each_density() -> [(Line, Goal); 8] {
    use Law::*;
    let dice = &mut Dice(SEED);
    [Normal, Uniform, Laplace, Student, Exponential, LogNormal, Triangle, Jumpy].map(|law| {
        let goal = goal(dice, Kind::Manufactured);
        (line(dice, Form::Shocks, law, Kind::Manufactured, goal, 2), goal)
    })
}

fn goal(dice: &mut Dice, kind: Kind) -> Goal {
    let discounted = Goal::Discounted(dice.pick(&[0.7, 0.9, 0.9, 0.95, 0.95, 0.99]));
    let horizon = Goal::Horizon(dice.count(3, 20), dice.pick(&[1.0, 1.0, 0.95]));
    match kind {
        Kind::Tree => Goal::Horizon(dice.count(3, 5), horizon.discount()),
        Kind::Ending | Kind::Gambler | Kind::Absorbed => {
            dice.pick(&[discounted, horizon, Goal::Total, Goal::Total])
        }
        _ => dice.pick(&[discounted, discounted, Goal::Average, horizon]),
    }
}

fn frame(dice: &mut Dice, form: Form, lines: &[Line]) -> Frame {
    let exponent = dice.between(-4.0, 5.0);
    let other =
        if form == Form::Iid { exponent } else { (exponent + dice.between(-3.0, 3.0)).clamp(-4.0, 5.0) };
    let mut scales = [exponent, other].map(|exponent| 10.0_f64.powf(exponent));
    let mut centres = scales.map(|scale| scale * dice.pick(&[0.0, 5.0, 1e3]) * dice.between(-1.0, 1.0));
    if lines[0].is_lattice && dice.chance(0.5) {
        (scales[0], centres[0]) = (1.0, 0.0);
    }
    // The other forms, and walls, are tied to the axes.
    let can_turn = !matches!(form, Form::Gaussian | Form::Iid | Form::Varying)
        && lines.len() == 2
        && lines.iter().all(|line| line.walls == [Wall::Open; 2]);
    let (sine, cosine) = if can_turn { dice.between(0.2, 1.35).sin_cos() } else { (0.0, 1.0) };
    Frame { centres, scales, cosine, sine }
}

fn second_line(dice: &mut Dice, form: Form, law: Law, first: &Line, goal: Goal) -> Line {
    if first.can_end() {
        return dynamics(dice, form, law, 1);
    }
    let kind = if first.chosen.is_some() || dice.chance(0.5) { Kind::Manufactured } else { Kind::Regulator };
    let pushes = dice.count(1, 11 / first.pushes.len()).min(3);
    let mut second = line(dice, form, law, kind, goal, pushes);
    if form == Form::Iid {
        (second.noise, second.drift) = (first.noise, first.drift);
    }
    second
}

fn line(dice: &mut Dice, form: Form, law: Law, kind: Kind, goal: Goal, pushes: usize) -> Line {
    // A tree has (pushes × outcomes)^stages paths.
    let mut line = dynamics(dice, form, law, if kind == Kind::Tree { pushes.min(5) } else { pushes });
    match kind {
        Kind::Manufactured => line.chosen = Some(chosen(dice, law, goal)),
        Kind::Regulator => add_costs(dice, &mut line, form),
        Kind::Ending => {
            add_costs(dice, &mut line, form);
            add_ending(dice, &mut line);
        }
        Kind::Tree => add_continuous_costs(dice, &mut line),
        Kind::Queue => {
            line.pushes = spaced(pushes, 0.3);
            (line.persistence, line.bend, line.noise, line.drift) = (1.0, 0.0, 0.4, dice.between(-1.0, -0.8));
            (line.walls[0], line.bulk) = (Wall::Clamping(0.0), [0.0, 3.0]);
            line.start = dice.pick(&[0.0, 0.7]);
            add_costs(dice, &mut line, form);
        }
        Kind::Inventory => make_inventory(dice, &mut line),
        Kind::Gambler => make_gambler(dice, &mut line),
        Kind::Reflected | Kind::Absorbed => {
            add_walls(dice, &mut line, kind == Kind::Absorbed);
            add_costs(dice, &mut line, form);
        }
    }
    line
}

/// `count` pushes from `−most` to `most`.
fn spaced(count: usize, most: f64) -> Vec<f64> {
    (0..count).map(|k| most * (2.0 * k as f64 - (count - 1) as f64) / (count - 1).max(1) as f64).collect()
}

/// A stable process with no costs.
fn dynamics(dice: &mut Dice, form: Form, law: Law, pushes: usize) -> Line {
    let (mean, variance) = law.moments();
    let noise = if law == Law::Zero { 0.0 } else { dice.between(0.35, 0.7) / variance.sqrt() };
    let mut line = Line {
        persistence: dice.between(0.5, 0.9),
        bend: if dice.chance(0.4) { dice.between(-0.15, 0.15) } else { 0.0 },
        drift: dice.between(-0.05, 0.05) - noise * mean,
        law,
        noise,
        spread: if form == Form::Varying { Spread::Varying } else { Spread::Fixed },
        walls: [Wall::Open; 2],
        is_lattice: false,
        pushes: spaced(pushes, dice.between(0.25, 0.8)),
        cap: None,
        chosen: None,
        running: vec![],
        effort: 0.0,
        fee: 0.0,
        toll: vec![],
        last: vec![],
        stop: vec![],
        exits: vec![],
        start: dice.between(-1.2, 1.2),
        bulk: [-3.0, 3.0],
    };
    if law == Law::LogNormal {
        (line.persistence, line.bend, line.drift) = (0.0, 0.0, 0.7);
        (line.spread, line.noise) = (Spread::Proportional, dice.between(0.5, 0.62));
        (line.pushes, line.start, line.bulk) = (spaced(pushes, 0.25), dice.between(1.0, 2.2), [0.4, 3.2]);
    }
    if let Form::Euler(step) = form {
        (line.persistence, line.bend, line.drift) =
            (1.0 - dice.between(0.6, 1.2) * step, line.bend * step, 0.0);
        (line.noise, line.pushes) = (dice.between(0.7, 1.0) * step.sqrt(), spaced(pushes, step));
        line.spread = dice.pick(&[Spread::Fixed, Spread::Fixed, Spread::Varying]);
    }
    line
}

fn chosen(dice: &mut Dice, law: Law, goal: Goal) -> Chosen {
    let can_kink = matches!(law, Law::Normal | Law::Zero | Law::Three);
    Chosen {
        level: dice.between(2.0, 5.0),
        curvature: dice.between(0.3, 1.5),
        wave: if law == Law::LogNormal { 0.0 } else { dice.between(0.2, 1.0) },
        frequency: dice.between(1.0, 3.0),
        phase: dice.between(0.0, TAU),
        kink: if can_kink && dice.chance(0.4) { dice.between(0.3, 1.5) } else { 0.0 },
        corner: dice.between(-0.8, 0.8),
        rate: if matches!(goal, Goal::Discounted(_)) { 0.0 } else { dice.between(0.5, 1.5) },
        feedback: dice.between(0.1, 0.6),
        gap_jumps: dice.chance(0.3),
    }
}

/// A point near the middle of the bulk, where the process often is.
fn spot(dice: &mut Dice, line: &Line) -> f64 {
    let [low, high] = line.bulk;
    match line.walls[0] {
        Wall::Clamping(floor) => floor + dice.between(0.1, 0.6),
        _ => low + (high - low) * dice.between(0.4, 0.6),
    }
}

fn kink(dice: &mut Dice, line: &Line) -> Term {
    Term::Kink { at: spot(dice, line), left: dice.between(0.3, 2.0), right: dice.between(0.3, 2.0) }
}

fn add_continuous_costs(dice: &mut Dice, line: &mut Line) {
    let square = Term::Square { at: spot(dice, line), weight: dice.between(0.4, 1.5) };
    let bowl = if dice.chance(0.4) { kink(dice, line) } else { square };
    line.running = vec![Term::Constant(dice.between(0.4, 0.9)), bowl];
    let largest = line.pushes[0].abs();
    line.effort = if largest > 0.0 { dice.between(0.1, 0.6) / (largest * largest) } else { 0.0 };
    line.fee = if dice.chance(0.2) { 0.1 } else { 0.0 };
    line.last = vec![kink(dice, line), Term::Square { at: spot(dice, line), weight: dice.between(0.0, 2.0) }];
}

fn add_costs(dice: &mut Dice, line: &mut Line, form: Form) {
    add_continuous_costs(dice, line);
    let jump =
        |dice: &mut Dice, line: &Line| Term::Jump { at: spot(dice, line), height: dice.between(0.5, 3.0) };
    let band = |dice: &mut Dice, line: &Line| {
        let from = spot(dice, line);
        Term::Band { from, to: from + dice.between(0.015, 0.06), height: dice.between(4.0, 15.0) }
    };
    match dice.count(0, 6) {
        0 | 1 => line.running.push(jump(dice, line)),
        2 | 3 => line.running.push(band(dice, line)),
        4 => {
            let from = spot(dice, line);
            line.running.extend([Term::Constant(1.0), Term::Band { from, to: from + 1.5, height: -1.0 }]);
        }
        _ => {}
    }
    // A transition cost sees the state after a wall has acted, and a shock's cost can see it before.
    let has_walls = line.walls != [Wall::Open; 2];
    if (form == Form::Shocks || !has_walls) && dice.chance(if form == Form::Shocks { 0.45 } else { 0.25 }) {
        let options = [kink(dice, line), jump(dice, line), band(dice, line)];
        line.toll.push(dice.pick(&options));
    }
    if line.pushes.len() > 2 && dice.chance(0.25) {
        line.cap = Some(spot(dice, line));
    }
    if dice.chance(0.3) {
        line.last.push(jump(dice, line));
    }
}

fn add_ending(dice: &mut Dice, line: &mut Line) {
    (line.persistence, line.bend, line.start) = (dice.between(0.85, 0.92), 0.0, dice.between(-0.8, 0.0));
    let (edge, cost) = (dice.between(0.7, 1.2), dice.between(0.0, 4.0));
    match dice.count(0, 3) {
        0 => line.stop = vec![Term::Constant(1.0 + cost), Term::Kink { at: edge, left: 12.0, right: 4.0 }],
        1 => line.exits = vec![Exit { from: edge, to: edge + dice.between(0.8, 1.2), cost }],
        2 => line.exits = vec![Exit { from: edge, to: f64::INFINITY, cost }],
        _ => {
            let crash = Exit { from: f64::NEG_INFINITY, to: dice.between(-1.6, -1.1), cost: 25.0 };
            line.exits = vec![crash, Exit { from: edge, to: f64::INFINITY, cost }];
            line.bulk = [-2.0, 2.0];
        }
    }
}

fn add_walls(dice: &mut Dice, line: &mut Line, absorbs: bool) {
    let (low, high) = (dice.between(-1.5, -0.9), dice.between(0.9, 1.5));
    // A weak pull, so that the walls are met often.
    line.persistence = 1.0 - 0.3 * (1.0 - line.persistence);
    (line.start, line.bulk) = (dice.between(-0.7, 0.7), [low, high]);
    let mut absorbing = |at: f64| Wall::Absorbing { at, cost: dice.between(0.0, 20.0) };
    let options = match absorbs {
        true => [[absorbing(low), absorbing(high)], [Wall::Reflecting(low), absorbing(high)]],
        false => [[Wall::Reflecting(low), Wall::Reflecting(high)], [Wall::Reflecting(low), Wall::Open]],
    };
    line.walls = dice.pick(&options);
    if line.walls[1] == Wall::Open {
        (line.persistence, line.bulk[1]) = (1.0 - 3.0 * (1.0 - line.persistence), 2.5);
    }
}

fn make_lattice(line: &mut Line) {
    (line.persistence, line.bend, line.drift, line.noise, line.is_lattice) = (1.0, 0.0, 0.0, 1.0, true);
}

/// Stock with a fee for each order, a store of limited size, and lost sales.
fn make_inventory(dice: &mut Dice, line: &mut Line) {
    make_lattice(line);
    let batch = (8 / line.pushes.len()).max(1);
    line.pushes = (0..line.pushes.len().max(2)).map(|k| (k * batch) as f64).collect();
    let size = dice.count(9, 14) as f64;
    (line.walls[0], line.cap, line.bulk) = (Wall::Clamping(0.0), Some(size + 0.5), [0.0, size]);
    line.running = vec![Term::Kink { at: 0.0, left: 0.0, right: dice.between(0.1, 0.5) }];
    line.toll = vec![Term::Kink { at: 0.0, left: dice.between(2.0, 6.0), right: 0.0 }];
    line.last = vec![Term::Kink { at: 3.0, left: 1.0, right: 0.3 }];
    (line.fee, line.start) = (dice.between(0.5, 3.0), dice.count(0, 5) as f64);
}

/// A walk between ruin and a goal, which can be pushed at a price.
fn make_gambler(dice: &mut Dice, line: &mut Line) {
    make_lattice(line);
    let goal = dice.count(8, 20) as f64;
    line.pushes = (0..line.pushes.len().min(3)).map(|k| k as f64).collect();
    line.exits = vec![
        Exit { from: f64::NEG_INFINITY, to: 0.5, cost: dice.between(10.0, 40.0) },
        Exit { from: goal - 0.5, to: f64::INFINITY, cost: 0.0 },
    ];
    line.running = vec![Term::Constant(dice.between(0.2, 1.0))];
    line.last = vec![Term::Kink { at: goal, left: 1.0, right: 0.0 }];
    (line.effort, line.start, line.bulk) = (dice.between(2.0, 6.0), dice.count(2, 6) as f64, [0.0, goal]);
}
