//! The box that a diffusion lives in.

use std::sync::Arc;

use crate::error::{Result, require};
use crate::model::walls::{Wall, confine, crossing_chance};
use crate::point::Point;
use crate::random::Stream;

type WallCost<'a, X> = Arc<dyn Fn(&X) -> f64 + Send + Sync + 'a>;

#[derive(Clone)]
pub(super) struct Domain<'a, X> {
    /// The lower and upper wall of each axis; empty if there are none.
    pub walls: Vec<[Wall; 2]>,
    /// The lower and upper corner of the box, infinite where there is no wall.
    corners: [X; 2],
    /// Whether any wall may truncate.
    pub truncates: bool,
    /// Present if any wall absorbs.
    pub exit_cost: Option<WallCost<'a, X>>,
}

impl<X: Point> Domain<'_, X> {
    pub fn open() -> Self {
        let corners = [f64::NEG_INFINITY, f64::INFINITY].map(|end| X::from_fn(|_| end));
        Self { walls: Vec::new(), corners, truncates: false, exit_cost: None }
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.walls.is_empty()
    }

    /// Puts a wall at each finite coordinate of `low` and `high`.
    pub fn add_walls(&mut self, low: X, high: X, wall: fn(f64) -> Wall) -> Result<()> {
        self.walls.resize(X::DIMENSION, [Wall::Open; 2]);
        for (axis, walls) in self.walls.iter_mut().enumerate() {
            let mut ends = [f64::NEG_INFINITY, f64::INFINITY];
            for (side, position) in [low, high].map(|face| face.coordinates()[axis]).into_iter().enumerate() {
                if position != ends[side] {
                    require(
                        position.is_finite(),
                        "a wall",
                        position,
                        "finite, or infinite outwards for none",
                    )?;
                    require(walls[side] == Wall::Open, "a wall", position, "the only one on its side")?;
                    walls[side] = wall(position);
                }
                ends[side] = walls[side].position().unwrap_or(ends[side]);
            }
            require(ends[0] < ends[1], "an upper wall", ends[1], "above the lower one")?;
        }
        for (side, corner) in self.corners.iter_mut().enumerate() {
            *corner =
                X::from_fn(|axis| self.walls[axis][side].position().unwrap_or(corner.coordinates()[axis]));
        }
        Ok(())
    }

    /// Whether no wall has anything to do at `x`, as is usual.
    #[inline(always)]
    fn is_clear(&self, x: &X) -> bool {
        let (low, high) = (self.corners[0].coordinates(), self.corners[1].coordinates());
        self.is_open() || x.coordinates().iter().enumerate().all(|(axis, &x)| low[axis] < x && x < high[axis])
    }

    /// Whether some wall lies within `reach` deviations of a Gaussian's `mean`, or the mean is beyond it.
    #[inline(always)]
    pub fn is_within_reach(&self, mean: &X, variances: &X, reach: f64) -> bool {
        let (low, high) = (self.corners[0].coordinates(), self.corners[1].coordinates());
        mean.coordinates().iter().zip(variances.coordinates()).enumerate().any(|(axis, (mean, variance))| {
            let gap = (mean - low[axis]).min(high[axis] - mean);
            gap * gap.abs() < reach * reach * variance
        })
    }

    /// The state of the domain that `x` stands for.
    #[inline(always)]
    pub fn confine(&self, x: &X) -> X {
        if self.is_clear(x) { *x } else { self.meet_walls(*x, |wall| wall) }
    }

    /// What a path carries on from `x`: the confined state, except that it may stay beyond a truncating wall.
    #[inline(always)]
    pub fn carry(&self, x: X) -> X {
        let opened = |wall| if let Wall::Truncating(_) = wall { Wall::Open } else { wall };
        if self.is_clear(&x) { x } else { self.meet_walls(x, opened) }
    }

    #[cold]
    fn meet_walls(&self, x: X, read: impl Fn(Wall) -> Wall) -> X {
        X::from_fn(|axis| confine(self.walls[axis].map(&read), x.coordinates()[axis]))
    }

    /// Whether a confined state lies on an absorbing wall.
    #[inline(always)]
    pub fn absorbs(&self, x: &X) -> bool {
        let is_absorbing = |axis: usize| self.walls[axis].contains(&Wall::Absorbing(x.coordinates()[axis]));
        !self.is_clear(x) && (0..X::DIMENSION).any(is_absorbing)
    }

    /// Draws whether a path between two confined states touched an absorbing wall, and gives the place.
    #[inline(always)]
    pub fn exit(&self, from: &X, to: &X, variance: impl Fn(usize) -> f64, rng: &mut Stream) -> Option<X> {
        self.exit_cost.as_ref()?;
        if self.absorbs(to) {
            return Some(*to);
        }
        for axis in 0..X::DIMENSION {
            for wall in self.walls[axis] {
                let Wall::Absorbing(position) = wall else { continue };
                let distance = |x: &X| (x.coordinates()[axis] - position).abs();
                let chance = crossing_chance(distance(from), distance(to), variance(axis));
                if chance > 0.0 && rng.uniform() < chance {
                    return Some(with_coordinate(to, axis, position));
                }
            }
        }
        None
    }
}

/// `x` with `value` on one axis.
#[inline(always)]
pub(super) fn with_coordinate<X: Point>(x: &X, axis: usize, value: f64) -> X {
    X::from_fn(|other| if other == axis { value } else { x.coordinates()[other] })
}
