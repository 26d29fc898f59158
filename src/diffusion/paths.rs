//! Paths of a diffusion under a feedback control.

use rayon::prelude::*;

use super::continuous_time::step_count;
use super::euler::{EulerMaruyama, Normals, headroom_of};
use super::sde::Sde;
use crate::error::{Error, Result, at_least_one};
use crate::memory;
use crate::point::{Point, is_finite};
use crate::random::{BLOCK, NormalLanes, Stream};
use crate::vector::vectorised;

/// A block in lockstep pays for all its normals, so with fewer paths than this it is slower than one path at a time.
const FEWEST_IN_LOCKSTEP: usize = BLOCK / 4 + 1;

impl<X: Point, S: Sde<State = X>> EulerMaruyama<'_, S> {
    /// The states at the times 0, h, 2h, … `duration`, when `control(x)` is held over each step. A path that
    /// is absorbed is shorter, and ends on the wall.
    ///
    /// # Errors
    /// If the duration is not a whole number of steps, the path would not fit in memory, a coefficient is
    /// NaN, or the state blows up.
    pub fn path(
        &self,
        start: &X,
        control: impl Fn(X) -> S::Action,
        duration: f64,
        rng: &mut Stream,
    ) -> Result<Vec<X>> {
        let steps = step_count(duration, self.step)?;
        memory::check("a path", &[steps, size_of::<X>()], memory::DEFAULT_LIMIT)?;
        let mut states = vec![self.start(start)?];
        self.follow(states[0], &control, steps, rng, |x| states.push(x))?;
        Ok(states)
    }

    /// Where `paths` independent paths are after `duration`, or were absorbed. They run in parallel, and a
    /// seed gives the same bits on any number of threads.
    ///
    /// ```
    /// use quantized_mdp::prelude::*;
    ///
    /// let brownian = EulerMaruyama::new(Diffusion::new(|_: f64, ()| 0.0, |_: f64, ()| 1.0), 0.5)?;
    /// let ends = brownian.end_points(&0.0, |_| (), 2.0, 4000, 7)?;
    /// assert!((ends.iter().map(|x| x * x).sum::<f64>() / 4000.0 - 2.0).abs() < 0.2);
    /// # Ok::<(), quantized_mdp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no paths or too many, and as for [`path`](Self::path).
    pub fn end_points(
        &self,
        start: &X,
        control: impl Fn(X) -> S::Action + Sync,
        duration: f64,
        paths: usize,
        seed: u64,
    ) -> Result<Vec<X>> {
        let (steps, paths) = (step_count(duration, self.step)?, at_least_one("the number of paths", paths)?);
        memory::check("the end points", &[paths, size_of::<X>()], memory::DEFAULT_LIMIT)?;
        let mut ends = vec![self.start(start)?; paths];
        let run = |(block, states): (usize, &mut [X])| {
            let mut rng = Stream::for_item(seed, block as u64);
            // A block in lockstep cannot drop the paths that end.
            if self.domain.is_open() && states.len() >= FEWEST_IN_LOCKSTEP {
                return vectorised!(_ => self.follow_together(states, &control, steps, rng));
            }
            states.iter_mut().try_for_each(|end| self.follow(*end, &control, steps, &mut rng, |x| *end = x))
        };
        let failure = ends.par_chunks_mut(BLOCK).enumerate().find_map_first(|block| run(block).err());
        failure.map_or(Ok(ends), Err)
    }

    fn start(&self, x: &X) -> Result<X> {
        if is_finite(x) { Ok(self.confine(x)) } else { Err(Error::invalid_state(x)) }
    }

    /// Runs one path, and reports the state after each step.
    #[inline(always)]
    fn follow(
        &self,
        start: X,
        control: &impl Fn(X) -> S::Action,
        steps: usize,
        rng: &mut Stream,
        mut report: impl FnMut(X),
    ) -> Result<()> {
        let (mut inner, mut x, mut is_absorbed) = (start, start, self.domain.absorbs(&start));
        for step in 0..steps {
            if is_absorbed {
                break;
            }
            (inner, is_absorbed) =
                self.hold::<false>(inner, &control(x), rng, |_| {}).map_err(|error| error.in_step(step))?;
            x = self.confine(&inner);
            report(x);
        }
        Ok(())
    }

    /// Runs a block of paths without walls in lockstep, so that the user's closures vectorise across them.
    #[inline(always)]
    fn follow_together(
        &self,
        ends: &mut [X],
        control: &impl Fn(X) -> S::Action,
        steps: usize,
        rng: Stream,
    ) -> Result<()> {
        let mut lanes = NormalLanes::new(rng);
        let mut normals = vec![[0.0; BLOCK]; Normals::<S>::DIMENSION.max(1)];
        let (mut states, mut next_states) = (ends.to_vec(), ends.to_vec());
        let mut actions = vec![control(ends[0]); ends.len()];
        for step in 0..steps {
            for (u, &x) in actions.iter_mut().zip(&states) {
                *u = control(x);
            }
            for _ in 0..self.substeps {
                for draws in &mut normals {
                    lanes.fill(draws);
                }
                if !self.move_together(&states, &actions, normals.as_flattened(), &mut next_states) {
                    for ((&next, x), u) in next_states.iter().zip(&states).zip(&actions) {
                        self.checked(next, x, u).map_err(|error| error.in_step(step))?;
                    }
                }
                std::mem::swap(&mut states, &mut next_states);
            }
        }
        ends.copy_from_slice(&states);
        Ok(())
    }

    /// One substep of every path. Says whether all stayed sound.
    #[inline(always)]
    fn move_together(&self, states: &[X], actions: &[S::Action], normals: &[f64], next: &mut [X]) -> bool {
        let (normals, mut headroom) = (normals.chunks_exact(Normals::<S>::DIMENSION.max(1)), 0);
        for (((next, x), u), normals) in next.iter_mut().zip(states).zip(actions).zip(normals) {
            *next = self.moved(x, x, u, &Point::from_fn(|motion| normals[motion])).0;
            headroom |= headroom_of(next);
        }
        headroom >= 0
    }
}
