//! How finely a law is integrated, and the tensor rules that do it.

use std::sync::{Arc, OnceLock};

use crate::ScalarLaw;
use crate::scalar_law::Rule;

/// A tensor rule with more points than this gives way to sampling.
const MOST_POINTS: usize = 1 << 16;

/// A product of scalar rules, with the last varying fastest.
#[derive(Debug)]
pub(super) struct Tensor {
    pub rules: Vec<Arc<Rule>>,
    /// Whether each rule stands for a continuous law.
    pub is_continuous: Vec<bool>,
    /// The tuples of shocks, end to end.
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Tensor {
    fn new(rules: Vec<Arc<Rule>>, is_continuous: Vec<bool>) -> Option<Self> {
        let count = rules.iter().try_fold(1_usize, |count, rule| count.checked_mul(rule.points.len()))?;
        if count > MOST_POINTS && rules.len() > 1 {
            return None;
        }
        let (mut points, mut weights) = (vec![0.0; count * rules.len()], vec![1.0; count]);
        let mut stride = count;
        for (shock, rule) in rules.iter().enumerate() {
            stride /= rule.points.len();
            for (index, weight) in weights.iter_mut().enumerate() {
                let pick = index / stride % rule.points.len();
                points[index * rules.len() + shock] = rule.points[pick];
                *weight *= rule.weights[pick];
            }
        }
        Some(Self { rules, is_continuous, points, weights })
    }

    /// How far apart, in the list of points, two values of one shock are.
    pub fn stride(&self, shock: usize) -> usize {
        self.rules[shock + 1..].iter().map(|rule| rule.points.len()).product()
    }
}

/// The rules for one model, each made when it is first needed.
#[derive(Debug)]
pub(super) struct Quadrature {
    /// The points for each shock, by the number of shocks that are not finite.
    sizes: [usize; 4],
    /// The draws for each row of a kernel that can only sample, and their seed.
    pub samples: usize,
    pub seed: u64,
    shocks: OnceLock<Option<Tensor>>,
    /// By the number of normal shocks.
    normals: [OnceLock<Option<Tensor>>; 6],
}

impl Quadrature {
    /// Rules for a grid of this shape. They grow with it, so that their error falls as the cells' does.
    pub fn for_nodes(shape: &[usize], fineness: usize, samples: usize, seed: u64) -> Self {
        let cells = shape.iter().copied().max().unwrap_or(1);
        let sizes = match shape.len() {
            1 => [(cells / 2).next_power_of_two().clamp(256, 2048), (cells / 4).clamp(48, 128), 16, 7],
            _ => [cells.next_power_of_two().clamp(64, 256), (cells / 3).clamp(24, 64), 12, 7],
        };
        let finer = |size: usize| size + size * (fineness - 1) / 4;
        Self::new(
            [sizes[0] * fineness, finer(sizes[1]), finer(sizes[2]), finer(sizes[3])],
            samples * fineness,
            seed,
        )
    }

    /// Rules for the probabilities of bins, which need more points than a smooth expectation does.
    pub fn for_bins(samples: usize, seed: u64) -> Self {
        Self::new([2048, 96, 20, 9], samples, seed)
    }

    fn new(sizes: [usize; 4], samples: usize, seed: u64) -> Self {
        Self { sizes, samples, seed, shocks: OnceLock::new(), normals: Default::default() }
    }

    fn size(&self, shocks: usize) -> usize {
        self.sizes[shocks.clamp(1, 4) - 1]
    }

    /// The rule for the model's own shocks, unless there are too many.
    pub fn shocks(&self, laws: &[ScalarLaw]) -> Option<&Tensor> {
        let make = || {
            let size = self.size(laws.iter().filter(|law| !law.is_finite()).count());
            Tensor::new(
                laws.iter().map(|law| law.rule(size)).collect(),
                laws.iter().map(ScalarLaw::is_continuous).collect(),
            )
        };
        self.shocks.get_or_init(make).as_ref()
    }

    /// The rule for independent standard normal shocks, unless there are too many.
    pub fn normals(&self, count: usize) -> Option<&Tensor> {
        let make = || {
            let rule = Arc::new(Rule::normal(self.size(count)));
            Tensor::new(vec![rule; count], vec![true; count])
        };
        self.normals.get(count)?.get_or_init(make).as_ref()
    }
}
