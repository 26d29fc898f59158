//! Turns a problem's data into a model of the crate.
//!
//! Kernels and costs are boxed, so that the planner is compiled once for each dimension.

use quantized_mdp::nalgebra::SMatrix;
use quantized_mdp::prelude::*;
use quantized_mdp::statrs::distribution::{Exp, Laplace, LogNormal, Normal, Poisson, StudentsT, Uniform};
use quantized_mdp::{Point, Shocks};

use crate::law::{JUMPS, LOG_DEVIATION, Law, MEAN_DEMAND};
use crate::problem::{Case, Form, Goal, Line, Wall, sum};

pub type Fallible<T> = Result<T, Box<dyn std::error::Error>>;
/// A push for each line, or `None` to stop.
type Action = Option<[f64; 2]>;
type AnyKernel<'a, X> = Box<dyn Kernel<State = X, Action = Action> + 'a>;
type Model<'a, X> = Problem<'a, AnyKernel<'a, X>, Box<dyn Fn(X, Action) -> f64 + Sync + 'a>>;

pub fn point<X: Point>(coordinates: [f64; 2]) -> X {
    X::from_fn(|axis| coordinates[axis])
}

/// The coordinate of `x` on each line.
fn own<X: Point>(case: &Case, x: X) -> [f64; 2] {
    case.frame.inward([0, 1].map(|axis| x.coordinates().get(axis).copied().unwrap_or(0.0)))
}

/// Applies `number(line, z, push, axis)` to each line.
fn per_line<X: Point>(
    case: &Case,
    x: X,
    u: Action,
    number: impl Fn(&Line, f64, f64, usize) -> f64,
) -> [f64; 2] {
    let (z, pushes) = (own(case, x), u.unwrap_or_default());
    case.each(|line, axis| number(line, z[axis], pushes[axis], axis))
}

fn in_cost_units(case: &Case, [first, second]: [f64; 2]) -> f64 {
    case.cost_scale * (first + second)
}

fn next<X: Point>(case: &Case, x: X, u: Action, shocks: [f64; 2]) -> X {
    let z = per_line(case, x, u, |line, z, push, axis| line.confine(line.landing(z, push, shocks[axis])));
    point(case.frame.outward(z))
}

/// The model of a case with `N` lines.
pub fn model<X: Point, const N: usize>(case: &Case) -> Fallible<Model<'_, X>> {
    let (first, discount) = (&case.lines[0], case.goal.discount());
    let second_pushes = case.lines.get(1).map_or(&[0.0][..], |line| &line.pushes);
    let mut actions: Vec<Action> =
        first.pushes.iter().flat_map(|&a| second_pushes.iter().map(move |&b| Some([a, b]))).collect();
    if !first.stop.is_empty() {
        actions.push(None);
    }
    let cost: Box<dyn Fn(X, Action) -> f64 + Sync> = Box::new(move |x, u| {
        let cost = |line: &Line, z, push, _| match u {
            Some(_) => line.cost(z, push, discount),
            None => sum(&line.stop, z),
        };
        in_cost_units(case, per_line(case, x, u, cost))
    });
    let objective = match case.goal {
        Goal::Discounted(discount) => Objective::Discounted(discount),
        Goal::Average => Objective::Average,
        Goal::Horizon(stages, discount) => Objective::FiniteHorizon { stages, discount },
        Goal::Total => Objective::Total,
    };
    let mut mdp = Problem::new(kernel::<X, N>(case)?, cost, actions, objective)?;
    let of_state = move |x: X, cost: fn(&Line, f64) -> f64| {
        in_cost_units(case, per_line(case, x, None, |line, z, _, _| cost(line, z)))
    };
    if objective.stages().is_some() {
        mdp = mdp.with_terminal_cost(move |x| of_state(x, Line::terminal_cost));
    }
    if has_toll(case) && case.form != Form::Shocks {
        let toll = move |next| of_state(next, |line, z| sum(&line.toll, z));
        mdp = mdp.with_transition_cost(move |_, u, next| u.map_or(0.0, |_| toll(next)));
    }
    if case.lines.iter().any(|line| line.cap.is_some()) {
        mdp = mdp.feasible(move |x, u| {
            let allows = |pushes: [f64; 2]| {
                case.lines
                    .iter()
                    .zip(own(case, x))
                    .zip(pushes)
                    .all(|((line, z), push)| line.is_feasible(z, push))
            };
            u.is_none_or(allows)
        });
    }
    if !first.stop.is_empty() {
        mdp = mdp.stop_when(|_, u| u.is_none());
    }
    if !first.exits.is_empty() {
        mdp = mdp.terminal_states(move |x| Some(case.cost_scale * first.exit_cost(own(case, x)[0])?));
    }
    Ok(mdp)
}

fn has_toll(case: &Case) -> bool {
    case.lines.iter().any(|line| !line.toll.is_empty())
}

/// The matrix that takes one shock for each line, of these sizes, to a displacement of the state.
fn loadings<const N: usize>(case: &Case, [first, second]: [f64; 2]) -> SMatrix<f64, N, N> {
    let columns = [case.frame.stretch([first, 0.0]), case.frame.stretch([0.0, second])];
    SMatrix::from_fn(|row, column| columns[column][row])
}

fn spreads<X: Point>(case: &Case, x: X, u: Action) -> [f64; 2] {
    per_line(case, x, u, |line, z, push, _| line.spread(z, push))
}

fn kernel<X: Point, const N: usize>(case: &Case) -> Fallible<AnyKernel<'_, X>> {
    let centre = move |x: X, u: Action| next(case, x, u, [0.0; 2]);
    let noise = case.each(|line, _| line.noise);
    let size = case.frame.scales[0] * noise[0];
    Ok(match case.form {
        Form::Gaussian => Box::new(AdditiveNoise::gaussian(centre, point(case.frame.stretch(noise)))?),
        Form::Correlated => {
            let root = loadings::<N>(case, noise);
            Box::new(AdditiveNoise::correlated(centre, root * root.transpose())?)
        }
        Form::Iid => Box::new(match case.lines[0].law {
            Law::Uniform => AdditiveNoise::iid(centre, Uniform::new(-size, size)?),
            Law::Laplace => AdditiveNoise::iid(centre, Laplace::new(0.0, size)?),
            Law::Student => AdditiveNoise::iid(centre, StudentsT::new(0.0, size, 5.0)?),
            Law::Exponential => AdditiveNoise::iid(centre, Exp::new(1.0 / size)?),
            law => unreachable!("no recipe adds {law:?} noise"),
        }),
        Form::Varying => Box::new(AdditiveNoise::varying(centre, move |x, u| {
            point(case.frame.stretch(spreads(case, x, u)))
        })),
        Form::Shocks => shock_driven(case)?,
        Form::Outcomes => {
            let atoms =
                |axis| case.lines.get(axis).map_or(Law::Zero, |line: &Line| line.law).atoms().unwrap();
            let pairs = |(a, p): (f64, f64)| atoms(1).into_iter().map(move |(b, q)| ([a, b], p * q));
            let shocks: Vec<_> = atoms(0).into_iter().flat_map(pairs).collect();
            Box::new(FiniteOutcomes::new(move |x: X, u: Action| {
                shocks.iter().map(|&(shocks, chance)| (next(case, x, u, shocks), chance)).collect::<Vec<_>>()
            }))
        }
        Form::Simulator => Box::new(Simulator::new(move |x: X, u: Action, rng: &mut Stream| {
            let mut shocks = [0.0; 2];
            for (shock, line) in shocks.iter_mut().zip(&case.lines) {
                *shock = match line.law {
                    Law::Normal => rng.normal(),
                    Law::Uniform => 2.0 * rng.uniform() - 1.0,
                    law => unreachable!("no recipe simulates {law:?} noise"),
                };
            }
            next(case, x, u, shocks)
        })),
        Form::Euler(step) => diffusion::<X, N>(case, step)?,
    })
}

/// The shocks of the crate that make up one of the family's.
fn scalar_laws(law: Law) -> Fallible<Vec<ScalarLaw>> {
    let (normal, uniform) = (Normal::new(0.0, 1.0)?, Uniform::new(-1.0, 1.0)?);
    Ok(match law {
        Law::Normal => vec![normal.into()],
        Law::Uniform => vec![uniform.into()],
        Law::Exponential => vec![Exp::new(1.0)?.into()],
        Law::LogNormal => vec![LogNormal::new(0.0, LOG_DEVIATION)?.into()],
        Law::Demand => vec![Poisson::new(MEAN_DEMAND)?.into()],
        Law::Triangle => vec![uniform.into(), uniform.into()],
        Law::Jumpy => vec![normal.into(), ScalarLaw::finite(JUMPS)?],
        law => unreachable!("no recipe is driven by {law:?} shocks"),
    })
}

fn shock_driven<X: Point>(case: &Case) -> Fallible<AnyKernel<'_, X>> {
    let mut laws = scalar_laws(case.lines[0].law)?;
    let sign = if case.lines[0].law == Law::Demand { -1.0 } else { 1.0 };
    Ok(match (laws.remove(0), laws.pop(), case.lines.get(1)) {
        (one, Some(other), _) => driven_by(case, (one, other), |[a, b]| [a + b, 0.0]),
        (one, None, Some(line)) => {
            driven_by(case, (one, scalar_laws(line.law)?.remove(0)), move |[a, b]| [sign * a, b])
        }
        (one, None, None) => driven_by(case, one, move |w| [sign * w, 0.0]),
    })
}

/// The kernel whose draw from `laws` gives each line the shock `split(draw)`.
fn driven_by<'a, X: Point, W: Point>(
    case: &'a Case,
    laws: impl Shocks<Value = W>,
    split: impl Fn(W) -> [f64; 2] + Copy + Sync + 'a,
) -> AnyKernel<'a, X> {
    let kernel = ShockDriven::new(move |x: X, u: Action, w: W| next(case, x, u, split(w)), laws);
    if !has_toll(case) {
        return Box::new(kernel);
    }
    Box::new(kernel.with_cost(move |x: X, u: Action, w: W| {
        let toll = |line: &Line, z, push, axis: usize| sum(&line.toll, line.landing(z, push, split(w)[axis]));
        u.map_or(0.0, |_| in_cost_units(case, per_line(case, x, u, toll)))
    }))
}

/// The diffusion whose Euler step is the step of the lines.
fn diffusion<X: Point, const N: usize>(case: &Case, step: f64) -> Fallible<AnyKernel<'_, X>> {
    let frame = &case.frame;
    let drift = move |x: X, u: Action| -> X {
        point(frame.stretch(per_line(case, x, u, |line, z, push, _| (line.centre(z, push) - z) / step)))
    };
    let volatility = move |x: X, u: Action| spreads(case, x, u).map(|spread| spread / step.sqrt());
    if frame.sine != 0.0 {
        let sde = Diffusion::correlated(drift, move |x, u| loadings::<N>(case, volatility(x, u)));
        return Ok(Box::new(EulerMaruyama::new(sde, step)?));
    }
    let sde = Diffusion::new(drift, move |x, u| point::<X>(frame.stretch(volatility(x, u))));
    // Only the first line has walls.
    let first = &case.lines[0];
    let corners = |position: fn(Wall) -> Option<f64>| {
        [(first.walls[0], f64::NEG_INFINITY), (first.walls[1], f64::INFINITY)].map(|(wall, open)| {
            point::<X>([position(wall).map_or(open, |at| frame.outward([at, 0.0])[0]), open])
        })
    };
    let [low, high] = corners(|wall| if let Wall::Reflecting(at) = wall { Some(at) } else { None });
    let mut kernel = EulerMaruyama::new(sde, step)?.reflecting(low, high)?;
    if first.absorbing_walls().next().is_some() {
        let [low, high] = corners(|wall| if let Wall::Absorbing { at, .. } = wall { Some(at) } else { None });
        kernel = kernel.absorbing(low, high, move |x| {
            let distance = |wall: &(f64, f64)| (wall.0 - own(case, x)[0]).abs();
            case.cost_scale
                * first.absorbing_walls().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap().1
        })?;
    }
    Ok(Box::new(kernel))
}
