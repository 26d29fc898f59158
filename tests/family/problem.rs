//! A problem of the family as plain data, and what that data means.
//!
//! A problem is one or two independent [`Line`]s, each in its own coordinate z of order one. The planner sees
//! them only through a [`Frame`], which turns, scales and shifts them.

use crate::law::Law;

/// A term of a cost.
#[derive(Clone, Copy, Debug)]
pub enum Term {
    Constant(f64),
    Square {
        at: f64,
        weight: f64,
    },
    /// Zero at `at`, and rising with these slopes to either side.
    Kink {
        at: f64,
        left: f64,
        right: f64,
    },
    Jump {
        at: f64,
        height: f64,
    },
    Band {
        from: f64,
        to: f64,
        height: f64,
    },
}

impl Term {
    pub fn at(self, z: f64) -> f64 {
        match self {
            Self::Constant(cost) => cost,
            Self::Square { at, weight } => weight * (z - at).powi(2),
            Self::Kink { at, left, right } => (left * (at - z)).max(right * (z - at)),
            Self::Jump { at, height } if z > at => height,
            Self::Band { from, to, height } if from < z && z < to => height,
            Self::Jump { .. } | Self::Band { .. } => 0.0,
        }
    }

    /// The points at which the term is not smooth.
    pub fn breaks(self) -> Vec<f64> {
        match self {
            Self::Constant(_) | Self::Square { .. } => vec![],
            Self::Kink { at, .. } | Self::Jump { at, .. } => vec![at],
            Self::Band { from, to, .. } => vec![from, to],
        }
    }
}

pub fn sum(terms: &[Term], z: f64) -> f64 {
    terms.iter().map(|term| term.at(z)).sum()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Discounted(f64),
    Average,
    Horizon(usize, f64),
    Total,
}

impl Goal {
    pub fn discount(self) -> f64 {
        match self {
            Self::Discounted(discount) | Self::Horizon(_, discount) => discount,
            Self::Average | Self::Total => 1.0,
        }
    }
}

/// How the size of the noise depends on the state and the push.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    Fixed,
    Varying,
    Proportional,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wall {
    Open,
    /// A step beyond it ends on it, as a queue does at zero.
    Clamping(f64),
    Reflecting(f64),
    Absorbing {
        at: f64,
        cost: f64,
    },
}

/// The states from `from` to `to` are terminal.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub from: f64,
    pub to: f64,
    pub cost: f64,
}

/// A chosen value function, `V(z) = level + curvature·z² + wave·cos(frequency·z + phase) + kink·|z − corner|`.
///
/// The stage cost is `rate + V(z) − β·E V(z′) + gap(z, u)`. The gap is never negative and vanishes for one push,
/// so V solves the Bellman equation, up to what the rate adds.
#[derive(Clone, Copy, Debug)]
pub struct Chosen {
    pub level: f64,
    pub curvature: f64,
    pub wave: f64,
    pub frequency: f64,
    pub phase: f64,
    pub kink: f64,
    pub corner: f64,
    pub rate: f64,
    /// The best push is the one nearest to `−feedback·z`.
    pub feedback: f64,
    /// Whether the gap jumps where the best push changes, or only has a kink there.
    pub gap_jumps: bool,
}

impl Chosen {
    pub fn at(&self, z: f64) -> f64 {
        self.level
            + self.curvature * z * z
            + self.wave * (self.frequency * z + self.phase).cos()
            + self.kink * (z - self.corner).abs()
    }

    fn expected(&self, law: Law, centre: f64, spread: f64) -> f64 {
        let (mean, variance) = law.moments();
        let mut total =
            self.level + self.curvature * ((centre + spread * mean).powi(2) + spread * spread * variance);
        if self.wave != 0.0 {
            total +=
                self.wave * law.mean_cosine(self.frequency * centre + self.phase, self.frequency * spread);
        }
        if self.kink != 0.0 {
            total += self.kink * law.mean_distance(centre - self.corner, spread);
        }
        total
    }

    fn gap(&self, pushes: &[f64], z: f64, push: f64) -> f64 {
        let miss = |push: f64| (push + self.feedback * z).powi(2);
        let best = pushes.iter().copied().min_by(|a, b| miss(*a).total_cmp(&miss(*b))).unwrap();
        if self.gap_jumps { (push - best).abs() } else { miss(push) - miss(best) }
    }
}

/// A problem on a line, with the step `z′ = confine(centre(z, u) + spread(z, u)·w)`.
#[derive(Clone, Debug)]
pub struct Line {
    pub persistence: f64,
    pub bend: f64,
    pub drift: f64,
    pub law: Law,
    pub noise: f64,
    pub spread: Spread,
    /// The lower and the upper wall.
    pub walls: [Wall; 2],
    /// Whether the process stays on whole numbers.
    pub is_lattice: bool,
    pub pushes: Vec<f64>,
    /// Any push but the first is feasible only where `z + u` is at most this.
    pub cap: Option<f64>,
    /// If present, the problem is manufactured, and the costs below are empty.
    pub chosen: Option<Chosen>,
    pub running: Vec<Term>,
    /// A push costs `effort·u²`, and the fee unless it is zero.
    pub effort: f64,
    pub fee: f64,
    /// A cost of where a step lands, before any wall acts.
    pub toll: Vec<Term>,
    /// The cost when a horizon runs out.
    pub last: Vec<Term>,
    /// The cost of stopping. There is no such action if this is empty.
    pub stop: Vec<Term>,
    pub exits: Vec<Exit>,
    pub start: f64,
    /// Where the process spends nearly all of its time.
    pub bulk: [f64; 2],
}

impl Line {
    pub fn centre(&self, z: f64, push: f64) -> f64 {
        let bend = if self.bend == 0.0 { 0.0 } else { self.bend * (2.0 * z).sin() };
        self.persistence * z + bend + self.drift + push
    }

    pub fn spread(&self, z: f64, push: f64) -> f64 {
        match self.spread {
            Spread::Fixed => self.noise,
            Spread::Varying => self.noise * (0.6 + 0.8 * z * z / (1.0 + z * z) + 0.4 * push.abs()),
            Spread::Proportional => self.noise * z.abs(),
        }
    }

    /// Where the step with this shock lands, before any wall acts.
    pub fn landing(&self, z: f64, push: f64, shock: f64) -> f64 {
        self.centre(z, push) + self.spread(z, push) * shock
    }

    pub fn confine(&self, mut z: f64) -> f64 {
        loop {
            z = match self.walls {
                [Wall::Reflecting(at), _] if z < at => 2.0 * at - z,
                [_, Wall::Reflecting(at)] if z > at => 2.0 * at - z,
                [Wall::Clamping(at), _] if z < at => at,
                [_, Wall::Clamping(at)] if z > at => at,
                _ => return z,
            };
        }
    }

    pub fn is_feasible(&self, z: f64, push: f64) -> bool {
        push == self.pushes[0] || self.cap.is_none_or(|cap| z + push <= cap)
    }

    pub fn cost(&self, z: f64, push: f64, discount: f64) -> f64 {
        match &self.chosen {
            Some(chosen) => {
                let ahead = chosen.expected(self.law, self.centre(z, push), self.spread(z, push));
                chosen.rate + chosen.at(z) - discount * ahead + chosen.gap(&self.pushes, z, push)
            }
            None => {
                sum(&self.running, z) + self.effort * push * push + if push == 0.0 { 0.0 } else { self.fee }
            }
        }
    }

    pub fn terminal_cost(&self, z: f64) -> f64 {
        self.chosen.map_or_else(|| sum(&self.last, z), |chosen| chosen.at(z))
    }

    /// The exit cost, if `z` is in a terminal set.
    pub fn exit_cost(&self, z: f64) -> Option<f64> {
        self.exits.iter().find(|exit| exit.from <= z && z <= exit.to).map(|exit| exit.cost)
    }

    /// The position and the cost of each absorbing wall, the lower one first.
    pub fn absorbing_walls(&self) -> impl Iterator<Item = (f64, f64)> {
        self.walls.into_iter().filter_map(|wall| match wall {
            Wall::Absorbing { at, cost } => Some((at, cost)),
            _ => None,
        })
    }

    /// Whether the line costs nothing.
    pub fn is_passenger(&self) -> bool {
        self.chosen.is_none() && self.running.is_empty()
    }

    pub fn can_end(&self) -> bool {
        !self.stop.is_empty() || !self.exits.is_empty() || self.absorbing_walls().next().is_some()
    }

    fn describe(&self) -> String {
        let has = |terms: &[Term], test: fn(&Term) -> bool| terms.iter().any(test);
        let has_wall = |test: fn(&Wall) -> bool| self.walls.iter().any(test);
        let features = [
            ("manufactured", self.chosen.is_some()),
            ("passenger", self.is_passenger()),
            ("lattice", self.is_lattice),
            ("kink", has(&self.running, |term| matches!(term, Term::Kink { .. }))),
            ("kink", self.chosen.is_some_and(|chosen| chosen.kink != 0.0)),
            ("jump", has(&self.running, |term| matches!(term, Term::Jump { .. }))),
            ("band", has(&self.running, |term| matches!(term, Term::Band { height, .. } if *height > 0.0))),
            ("well", has(&self.running, |term| matches!(term, Term::Band { height, .. } if *height < 0.0))),
            ("toll", !self.toll.is_empty()),
            ("cap", self.cap.is_some()),
            ("stop", !self.stop.is_empty()),
            ("exit", !self.exits.is_empty()),
            ("clamp", has_wall(|wall| matches!(wall, Wall::Clamping(_)))),
            ("reflect", has_wall(|wall| matches!(wall, Wall::Reflecting(_)))),
            ("absorb", has_wall(|wall| matches!(wall, Wall::Absorbing { .. }))),
        ];
        let mut text = format!("{:?} {}u", self.law, self.pushes.len());
        for (name, _) in features.iter().filter(|feature| feature.1) {
            text = format!("{text} {name}");
        }
        text
    }
}

/// Which of the crate's kernels states the step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Gaussian,
    Correlated,
    Iid,
    Varying,
    Shocks,
    Outcomes,
    Simulator,
    /// A diffusion with this time step.
    Euler(f64),
}

/// The map `x = centres + scales·R·z` to the planner's states, where R is a rotation.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub centres: [f64; 2],
    pub scales: [f64; 2],
    pub cosine: f64,
    pub sine: f64,
}

impl Frame {
    /// The image of a displacement.
    pub fn stretch(&self, [a, b]: [f64; 2]) -> [f64; 2] {
        [
            self.scales[0] * (self.cosine * a - self.sine * b),
            self.scales[1] * (self.sine * a + self.cosine * b),
        ]
    }

    pub fn outward(&self, z: [f64; 2]) -> [f64; 2] {
        let offset = self.stretch(z);
        [self.centres[0] + offset[0], self.centres[1] + offset[1]]
    }

    pub fn inward(&self, x: [f64; 2]) -> [f64; 2] {
        let [a, b] = [0, 1].map(|axis| (x[axis] - self.centres[axis]) / self.scales[axis]);
        [self.cosine * a + self.sine * b, self.cosine * b - self.sine * a]
    }
}

/// One problem. Its cost is the sum of its lines' costs, and so is its value: where the first line can end, the
/// second is a passenger that costs nothing.
#[derive(Clone, Debug)]
pub struct Case {
    pub index: usize,
    pub lines: Vec<Line>,
    pub form: Form,
    pub goal: Goal,
    pub frame: Frame,
    pub cost_scale: f64,
    pub tolerance: f64,
    /// The cells an axis of the coarse grid and of the narrow one.
    pub cells: [usize; 2],
}

impl Case {
    /// One number for each line, and zero for a second line that is not there.
    pub fn each(&self, number: impl Fn(&Line, usize) -> f64) -> [f64; 2] {
        [0, 1].map(|axis| self.lines.get(axis).map_or(0.0, |line| number(line, axis)))
    }

    pub fn describe(&self) -> String {
        let lines: Vec<_> = self.lines.iter().map(Line::describe).collect();
        let turned = if self.frame.sine == 0.0 { "" } else { " turned" };
        let (dimension, scale) = (lines.len(), self.frame.scales[0]);
        format!("{dimension}D {:?} {:?} [{}]{turned} ×{scale:.0e}", self.form, self.goal, lines.join(" | "))
    }
}
