//! Does a kernel sample the law that it declares?

use std::fmt::Debug;

use rayon::prelude::*;

use super::declared;
use super::two_samples::largest_difference;
use crate::error::{Error, Result, nonempty};
use crate::model::{Kernel, Outcome, declared_law};
use crate::point::{Point, is_finite};
use crate::random::Stream;

/// Enough draws to catch a deviation that is 7% off, and still a fraction of a second for each pair.
const DRAWS: usize = 1 << 17;
/// The most that the chance of a false alarm may be, over a whole call.
const FALSE_ALARM: f64 = 1e-9;
/// The width of a sample leaves out one value in this many at each end, so that heavy tails leave it alone.
const TRIMMED: usize = 50;
/// How far two ways of writing one formula may differ, relative to the numbers in it.
const ROUNDING: f64 = 256.0 * f64::EPSILON;

/// Checks that a kernel's samples follow the [`Law`](crate::Law) that it declares, at each `(state, action)`.
///
/// The planner reads the law, while learners and simulations draw samples, so a slip in either makes them
/// solve different problems. At each pair this compares 131 072 draws of the kernel with as many from its
/// law: on each coordinate, on the sum and the difference of every two, and on what the move costs and
/// whether it ends the process.
///
/// A correct kernel fails a call with a chance below 10⁻⁹, whatever its law and however many pairs there are.
/// For Gaussian noise, a deviation that is 7% off or a mean that is off by a tenth of a deviation is all but
/// certain to be caught. So is an outcome of probability 0.001 that one side lacks, if it lies beyond the
/// others.
///
/// # Example: a deviation declared as a variance
/// ```
/// use quantized_mdp::{Kernel, Law, Result, Stream, check_kernel};
///
/// struct Drift { deviation: f64 }
///
/// impl Kernel for Drift {
///     type State = f64;
///     type Action = f64;
///
///     fn sample(&self, x: &f64, u: &f64, rng: &mut Stream) -> Result<f64> {
///         Ok(x + u + self.deviation * rng.normal())
///     }
///
///     fn law(&self) -> Option<Law<'_, f64, f64>> {
///         Some(Law::gaussian(|x, u, covariance| {
///             covariance[0] = self.deviation; // This should be squared.
///             x + u
///         }))
///     }
/// }
///
/// let error = check_kernel(&Drift { deviation: 0.8 }, [(2.0, -1.0)]).unwrap_err();
/// assert!(error.to_string().contains("at state 2.0 under action -1.0"));
/// ```
///
/// # Errors
/// - [`Error::InvalidModel`], with the first offending state and action, if the samples and the law disagree,
///   either gives a number that is not finite, or the law is no distribution.
/// - [`Error::Unsupported`] if the kernel declares no law, and [`Error::Empty`] if there are no pairs.
/// - Whatever the kernel returns.
pub fn check_kernel<K: Kernel<State: Point>>(
    kernel: &K,
    pairs: impl IntoIterator<Item = (K::State, K::Action)>,
) -> Result<()> {
    check_kernel_by(kernel, pairs, |x| *x)
}

/// [`check_kernel`] for states of any type, which are compared by the numbers that `coordinates` gives.
///
/// ```
/// use quantized_mdp::{FiniteOutcomes, check_kernel_by};
///
/// let queue = FiniteOutcomes::new(|length: u32, _: ()| [(length + 1, 0.3), (length.saturating_sub(1), 0.7)]);
/// assert!(check_kernel_by(&queue, [(0, ())], |&length| f64::from(length)).is_ok());
/// ```
///
/// # Errors
/// As for [`check_kernel`].
pub fn check_kernel_by<K: Kernel, P: Point>(
    kernel: &K,
    pairs: impl IntoIterator<Item = (K::State, K::Action)>,
    coordinates: impl Fn(&K::State) -> P + Sync,
) -> Result<()> {
    let pairs: Vec<_> = pairs.into_iter().collect();
    nonempty("pairs of a state and an action to check", &pairs)?;
    let law = declared_law(kernel).ok_or(declared::NO_LAW)?;
    let mut sizes = vec![0.0; P::DIMENSION];
    for (x, _) in &pairs {
        let point = Some(coordinates(x)).filter(is_finite).ok_or_else(|| Error::invalid_state(x))?;
        sizes.iter_mut().zip(point.coordinates()).for_each(|(size, x)| *size = x.abs().max(*size));
    }
    let comparisons = 2 * pairs.len() * (P::DIMENSION.pow(2) + 3);
    let alarm = (comparisons as f64 / FALSE_ALARM).ln();

    let check = |(index, (x, u)): (usize, &(K::State, K::Action))| {
        let (site, stream) = (Site { x, u, alarm }, |side| Stream::for_item(side, index as u64));
        let read = |outcomes: Vec<Outcome<K::State>>| site.read(&outcomes, &coordinates);
        let (mut first, mut second) = (stream(0), stream(0));
        let advanced = read((0..DRAWS).map(|_| kernel.advance(x, u, &mut first)).collect::<Result<_>>()?)?;
        let declared = read(declared::draw(&law, x, u, DRAWS, &mut stream(1))?)?;
        site.compare_states([&advanced, &declared], &sizes)?;
        for (name, column) in SIDE_EFFECTS.iter().zip(P::DIMENSION..) {
            let samples = [advanced[column].clone(), declared[column].clone()];
            site.compare(name, ROUNDING * Spread::of(&samples).size, samples)?;
        }
        // Unless `advance` was overridden or reads the law, `sample` makes the very same draws.
        let sample = |_| kernel.sample(x, u, &mut second).map(Outcome::free);
        let sampled = read((0..DRAWS).map(sample).collect::<Result<_>>()?)?;
        if sampled[..P::DIMENSION] == advanced[..P::DIMENSION] {
            return Ok(());
        }
        site.compare_states([&sampled, &declared], &sizes)
    };
    pairs.par_iter().enumerate().map(check).find_first(Result::is_err).unwrap_or(Ok(()))
}

/// What is compared besides the coordinates, in the order of the columns that follow theirs.
const SIDE_EFFECTS: [&str; 3] = ["the shock's cost", "the number of exits", "the exit cost"];

/// One state and action under test.
struct Site<'a> {
    x: &'a dyn Debug,
    u: &'a dyn Debug,
    /// The surprise at which a difference is reported.
    alarm: f64,
}

impl Site<'_> {
    /// A column for each coordinate of the outcomes, and then for each of the [`SIDE_EFFECTS`].
    fn read<X, P: Point>(
        &self,
        outcomes: &[Outcome<X>],
        coordinates: impl Fn(&X) -> P,
    ) -> Result<Vec<Vec<f64>>> {
        let mut columns = vec![Vec::new(); P::DIMENSION + SIDE_EFFECTS.len()];
        for Outcome { next, cost, exit_cost } in outcomes {
            let (point, effects) =
                (coordinates(next), [*cost, f64::from(exit_cost.is_some()), exit_cost.unwrap_or(0.0)]);
            if !is_finite(&point) {
                return Err(Error::not_finite("next state", point, self.x, self.u));
            }
            if !is_finite(&effects) {
                return Err(Error::not_finite("cost", effects[0] + effects[2], self.x, self.u));
            }
            let numbers = point.coordinates().iter().chain(&effects);
            columns.iter_mut().zip(numbers).for_each(|(column, &number)| column.push(number));
        }
        Ok(columns)
    }

    /// Compares each coordinate, and then the sum and the difference of every two, which show their
    /// dependence.
    fn compare_states(&self, columns: [&[Vec<f64>]; 2], sizes: &[f64]) -> Result<()> {
        let mut random_axes = Vec::new();
        for (axis, size) in sizes.iter().enumerate() {
            let samples = columns.map(|columns| columns[axis].clone());
            let spread = Spread::of(&samples);
            let rounding = ROUNDING * spread.size.max(*size);
            self.compare(&format!("next[{axis}]"), rounding, samples)?;
            if spread.width > rounding {
                random_axes.push((axis, spread.width, rounding));
            }
        }
        for (index, &(first, first_width, first_rounding)) in random_axes.iter().enumerate() {
            for &(second, second_width, second_rounding) in &random_axes[..index] {
                let ratio = first_width / second_width;
                for weight in [ratio, -ratio] {
                    let mixed = |columns: &[Vec<f64>]| {
                        columns[first].iter().zip(&columns[second]).map(|(a, b)| a + weight * b).collect()
                    };
                    let name = format!("next[{first}] {weight:+.3e}·next[{second}]");
                    self.compare(&name, first_rounding + ratio * second_rounding, columns.map(mixed))?;
                }
            }
        }
        Ok(())
    }

    fn compare(&self, name: &str, rounding: f64, samples: [Vec<f64>; 2]) -> Result<()> {
        let difference = largest_difference(samples, rounding);
        if difference.surprise < self.alarm {
            return Ok(());
        }
        let ([sampled, declared], threshold) = (difference.shares, difference.threshold);
        let relation = if difference.is_upper { '≥' } else { '≤' };
        let found =
            format_args!("{sampled:.4} for {name} {relation} {threshold:?}, against {declared:.4} declared,");
        Err(Error::invalid_model("sampled chance", &found, self.x, self.u, "that of the declared law"))
    }
}

/// The scale of two samples together. It ignores which is which, as the bound on false alarms needs.
struct Spread {
    /// The distance between the least and the greatest value, once they are [`TRIMMED`].
    width: f64,
    /// The largest magnitude, which sets the size of rounding.
    size: f64,
}

impl Spread {
    fn of(samples: &[Vec<f64>; 2]) -> Self {
        let mut pooled = samples.concat();
        let ranks = [pooled.len() / TRIMMED, pooled.len() - 1 - pooled.len() / TRIMMED];
        let [low, high] = ranks.map(|rank| *pooled.select_nth_unstable_by(rank, f64::total_cmp).1);
        Self { width: high - low, size: pooled.iter().fold(0.0, |size, x| x.abs().max(size)) }
    }
}
