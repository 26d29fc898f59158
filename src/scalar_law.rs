//! Laws of one real random variable, and their quadrature rules.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rand::distr::Distribution;
use statrs::distribution::{self as laws, ContinuousCDF, DiscreteCDF};
use statrs::statistics::{Max, Min};

use crate::error::{Result, finite, nonempty, nonnegative, require, sums_to_one};
use crate::{Stream, normal};

/// The mass of each tail that a quadrature rule may leave out.
const NEGLECTED_TAIL: f64 = 1e-13;

/// The normal score at which a fine rule ends.
pub(crate) const NORMAL_REACH: f64 = 7.0;

/// The upper quartile of the standard normal law.
const QUARTILE: f64 = 0.674_489_750_196_081_7;

/// The law of a real shock: continuous, finite, or a count.
///
/// Every scalar law of `statrs` converts into one, so most programs never name this type.
///
/// ```
/// use quantized_mdp::{ScalarLaw, Stream};
///
/// let demand = ScalarLaw::finite([(0.0, 0.25), (3.0, 0.75)])?;
/// assert!([0.0, 3.0].contains(&demand.sample(&mut Stream::new(1))));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone)]
pub struct ScalarLaw(Arc<Inner>);

type Probability = Box<dyn Fn(f64) -> f64 + Send + Sync>;

struct Inner {
    kind: Kind,
    support: [f64; 2],
    cdf: Probability,
    survival: Probability,
    sample: Box<dyn Fn(&mut Stream) -> f64 + Send + Sync>,
    /// Quantiles are slow to find, so rules are kept, by the size that was asked for.
    rules: Mutex<Vec<(usize, Arc<Rule>)>>,
    quartiles: OnceLock<[f64; 3]>,
}

enum Kind {
    Continuous,
    Count,
    Finite(Arc<Rule>),
}

/// Increasing points with weights that sum to one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rule {
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Rule {
    fn normalised(points: Vec<f64>, mut weights: Vec<f64>) -> Self {
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        Self { points, weights }
    }

    /// The midpoint rule for the standard normal law. It converges geometrically on smooth functions, and,
    /// unlike Gauss–Hermite, spends its points where a kink would matter.
    pub fn normal(size: usize) -> Self {
        let reach = (4.0 + size as f64 / 16.0).min(NORMAL_REACH);
        let points: Vec<f64> =
            (0..size).map(|index| reach * ((2 * index + 1) as f64 - size as f64) / size as f64).collect();
        let weights = points.iter().map(|&z| normal::density(z)).collect();
        Self::normalised(points, weights)
    }

    /// The same, computed once, for a size that is a power of two.
    pub fn shared_normal(size: usize) -> &'static Self {
        static RULES: [OnceLock<Rule>; 16] = [const { OnceLock::new() }; 16];
        RULES[size.ilog2() as usize].get_or_init(|| Self::normal(size))
    }
}

impl ScalarLaw {
    /// Any continuous law that has a distribution function and can be sampled.
    pub fn continuous<D>(law: D) -> Self
    where
        D: ContinuousCDF<f64, f64> + Distribution<f64> + Send + Sync + 'static,
    {
        let law = Arc::new(law);
        let (below, above) = (Arc::clone(&law), Arc::clone(&law));
        Self(Arc::new(Inner {
            kind: Kind::Continuous,
            support: [Min::min(&*law), Max::max(&*law)],
            cdf: Box::new(move |x| below.cdf(x)),
            survival: Box::new(move |x| above.sf(x)),
            sample: Box::new(move |rng| law.sample(rng)),
            rules: Mutex::default(),
            quartiles: OnceLock::new(),
        }))
    }

    /// Any law on 0, 1, 2, … that has a distribution function and can be sampled, such as Poisson demand.
    pub fn count<D>(law: D) -> Self
    where
        D: DiscreteCDF<u64, f64> + Distribution<u64> + Send + Sync + 'static,
    {
        let law = Arc::new(law);
        let (below, above) = (Arc::clone(&law), Arc::clone(&law));
        Self(Arc::new(Inner {
            kind: Kind::Count,
            support: [Min::min(&*law) as f64, Max::max(&*law) as f64],
            cdf: Box::new(move |x| below.cdf(x as u64)),
            survival: Box::new(move |x| above.sf(x as u64)),
            sample: Box::new(move |rng| law.sample(rng) as f64),
            rules: Mutex::default(),
            quartiles: OnceLock::new(),
        }))
    }

    /// A law with finitely many values, given as `(value, probability)`.
    ///
    /// # Errors
    /// If there are no values, one is not finite, or the probabilities are not a distribution.
    pub fn finite(atoms: impl IntoIterator<Item = (f64, f64)>) -> Result<Self> {
        let mut atoms: Vec<(f64, f64)> = atoms.into_iter().collect();
        nonempty("values of the shock", &atoms)?;
        let mut sum = 0.0;
        for &(value, probability) in &atoms {
            finite("a value of the shock", value)?;
            sum += nonnegative("a probability", probability)?;
        }
        require(sums_to_one(sum, atoms.len()), "the sum of the probabilities", sum, "1")?;
        atoms.retain(|atom| atom.1 > 0.0);
        atoms.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (points, weights) = atoms.into_iter().unzip();
        let rule = Arc::new(Rule::normalised(points, weights));
        let last = rule.points.len() - 1;
        let mut below = vec![0.0];
        rule.weights.iter().for_each(|weight| below.push(below[below.len() - 1] + weight));
        let cdf = {
            let (rule, below) = (Arc::clone(&rule), below.clone());
            move |x: f64| below[rule.points.partition_point(|&point| point <= x)]
        };
        Ok(Self(Arc::new(Inner {
            kind: Kind::Finite(Arc::clone(&rule)),
            support: [rule.points[0], rule.points[last]],
            cdf: Box::new(cdf.clone()),
            survival: Box::new(move |x| 1.0 - cdf(x)),
            sample: Box::new(move |rng| {
                let draw = rng.uniform();
                rule.points[below[1..=last].partition_point(|&mass| mass <= draw)]
            }),
            rules: Mutex::default(),
            quartiles: OnceLock::new(),
        })))
    }

    /// One draw.
    #[inline]
    pub fn sample(&self, rng: &mut Stream) -> f64 {
        (self.0.sample)(rng)
    }

    pub(crate) fn is_continuous(&self) -> bool {
        matches!(self.0.kind, Kind::Continuous)
    }

    pub(crate) fn is_finite(&self) -> bool {
        matches!(self.0.kind, Kind::Finite(_))
    }

    /// P(W ≤ x).
    pub(crate) fn cdf(&self, x: f64) -> f64 {
        let [low, high] = self.0.support;
        if x >= high {
            1.0
        } else if x < low || x == f64::NEG_INFINITY {
            0.0
        } else {
            (self.0.cdf)(x)
        }
    }

    /// P(W > x), accurate in the upper tail.
    pub(crate) fn survival(&self, x: f64) -> f64 {
        let [low, high] = self.0.support;
        if x > low && x < high { (self.0.survival)(x) } else { 1.0 - self.cdf(x) }
    }

    /// The quantile at the level Φ(`score`). A normal score keeps both tails accurate.
    pub(crate) fn quantile(&self, score: f64) -> f64 {
        let [low, high] = self.0.support;
        self.quantile_from(score, 0.0_f64.clamp(low, high), 1.0, 0.0)
    }

    fn quartiles(&self) -> [f64; 3] {
        *self.0.quartiles.get_or_init(|| [-QUARTILE, 0.0, QUARTILE].map(|score| self.quantile(score)))
    }

    /// A quantile at about the level Φ(`score`), read from a stored rule.
    pub(crate) fn near_quantile(&self, score: f64) -> f64 {
        let rule = self.rule(128);
        let share = ((score + NORMAL_REACH) / (2.0 * NORMAL_REACH)).clamp(0.0, 1.0);
        rule.points[(share * (rule.points.len() - 1) as f64).round() as usize]
    }

    pub(crate) fn median(&self) -> f64 {
        self.quartiles()[1]
    }

    /// The deviation of the normal law that has the same quartiles.
    pub(crate) fn scale(&self) -> f64 {
        (self.quartiles()[2] - self.quartiles()[0]) / (2.0 * QUARTILE)
    }

    /// Brackets the quantile by doubling steps from `start`, then closes in by the Illinois method.
    /// Only the distribution function is used, since some quantile functions are rough or panic in the tails.
    fn quantile_from(&self, score: f64, start: f64, mut step: f64, resolution: f64) -> f64 {
        let tail = normal::cdf(-score.abs());
        let excess = |x: f64| if score > 0.0 { tail - self.survival(x) } else { self.cdf(x) - tail };
        let (mut near, mut far) = ((start, excess(start)), (start, excess(start)));
        let rising = near.1 < 0.0;
        while (far.1 < 0.0) == rising && step.is_finite() {
            let x = if rising { far.0 + step } else { far.0 - step };
            (near, far, step) = (far, (x, excess(x)), 2.0 * step);
        }
        let (mut low, mut high) = if rising { (near, far) } else { (far, near) };
        let mut moved_low = None;
        for round in 0..4096 {
            let middle = low.0.midpoint(high.0);
            if high.0 - low.0 <= resolution || middle <= low.0 || middle >= high.0 {
                break;
            }
            let secant = low.0 + (high.0 - low.0) * (low.1 / (low.1 - high.1));
            let x = if round % 4 < 3 && low.0 < secant && secant < high.0 { secant } else { middle };
            let point = (x, excess(x));
            if self.is_continuous() && point.1.abs() <= 1e-12 * tail {
                return x;
            }
            let below = point.1 < 0.0;
            let (moved, kept) = if below { (&mut low, &mut high) } else { (&mut high, &mut low) };
            *moved = point;
            if moved_low.replace(below) == Some(below) {
                kept.1 *= 0.5;
            }
        }
        match self.0.kind {
            Kind::Count => high.0.floor(),
            _ => high.0.min(self.0.support[1]),
        }
    }

    /// A rule of about `size` points. Finite laws, and counts with few likely values, are exact.
    pub(crate) fn rule(&self, size: usize) -> Arc<Rule> {
        if let Kind::Finite(rule) = &self.0.kind {
            return Arc::clone(rule);
        }
        let mut rules = self.0.rules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, rule)) = rules.iter().find(|entry| entry.0 == size) {
            return Arc::clone(rule);
        }
        let rule = Arc::new(self.atoms(size.max(64) * 4).unwrap_or_else(|| self.transported(size)));
        rules.push((size, Arc::clone(&rule)));
        rule
    }

    /// The likely values of a count, if there are at most `limit`.
    fn atoms(&self, limit: usize) -> Option<Rule> {
        if self.is_continuous() {
            return None;
        }
        let reach = (-2.0 * NEGLECTED_TAIL.ln()).sqrt();
        let (first, last) = (self.quantile(-reach), self.quantile(reach));
        (last - first < limit as f64).then(|| {
            let points: Vec<f64> = (0..=(last - first) as usize).map(|index| first + index as f64).collect();
            let mass = |&x: &f64| match self.cdf(x) {
                below if below < 0.5 => below - self.cdf(x - 1.0),
                _ => self.survival(x - 1.0) - self.survival(x),
            };
            let weights = points.iter().map(|x| mass(x).max(0.0)).collect();
            Rule::normalised(points, weights)
        })
    }

    /// The normal rule, carried through the quantile function, so that heavy tails get far points.
    fn transported(&self, size: usize) -> Rule {
        let Rule { points: scores, weights } = Rule::normal(size);
        let (median, scale) = (self.median(), self.scale().max(f64::MIN_POSITIVE));
        let mut points = vec![median; size];
        let mut march = |indices: &mut dyn Iterator<Item = usize>| {
            let (mut last, mut step) = (median, scale * 16.0 / size as f64);
            for index in indices {
                points[index] = self.quantile_from(scores[index], last, step, 1e-13 * scale);
                step = (1.5 * (points[index] - last).abs()).max(1e-9 * scale);
                last = points[index];
            }
        };
        march(&mut (size / 2..size));
        march(&mut (0..size / 2).rev());
        Rule { points, weights }
    }
}

impl fmt::Debug for ScalarLaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ScalarLaw").field("support", &self.0.support).finish_non_exhaustive()
    }
}

macro_rules! convert {
    ($constructor:ident: $($law:ident),*) => {$(
        impl From<laws::$law> for ScalarLaw {
            fn from(law: laws::$law) -> Self {
                Self::$constructor(law)
            }
        }
    )*};
}

convert!(continuous: Beta, Cauchy, Chi, ChiSquared, Dirac, Erlang, Exp, FisherSnedecor, Gamma, Gumbel);
convert!(continuous: InverseGamma, Laplace, Levy, LogNormal, Normal, Pareto, StudentsT, Triangular);
convert!(continuous: Uniform, Weibull);
convert!(count: Binomial, Categorical, Geometric, Hypergeometric, NegativeBinomial, Poisson);
