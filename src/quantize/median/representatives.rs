//! Given bins, represented by their medians.

use crate::error::{Result, in_range};
use crate::memory;
use crate::point::Point;
use crate::quantize::marginal::{Marginal, weighted_samples};
use crate::quantize::{Axis, Grid, Quantizer};

/// Another quantizer's bins, each represented by the coordinate-wise median of the samples in it.
///
/// No point has a smaller mean ℓ₁ distance to them (Biçer, Kara and Yüksel, Lemmas 2.4 and 2.5). A bin keeps
/// its old representative if it holds no sample, or is so shaped that the median lies outside it. In more than
/// one dimension the medians of a grid's cells form no product, so the result is no grid.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let bins = MedianRepresentatives::new(UniformQuantizer::new(0.0, 2.0, 2)?, &[0.1, 0.2, 0.9])?;
/// assert_eq!([bins.representative(0), bins.representative(1)], [0.2, 1.5]);
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MedianRepresentatives<Q: Quantizer> {
    inner: Q,
    representatives: Vec<Q::State>,
    /// The axis with its new representatives, if the bins are the cells of a line.
    line: Option<[Axis; 1]>,
}

impl<X: Point, Q: Quantizer<State = X>> MedianRepresentatives<Q> {
    /// The medians of equally weighted samples.
    ///
    /// # Errors
    /// If there are no samples, or one is not finite or is refused by the quantizer.
    pub fn new(quantizer: Q, samples: &[X]) -> Result<Self> {
        Self::from_shares(quantizer, weighted_samples(samples, None)?)
    }

    /// The medians of samples with weights, which need not sum to one.
    ///
    /// # Errors
    /// As for [`new`](Self::new), and if there is not one weight for each sample, a weight is negative or not
    /// finite, or all are zero.
    pub fn weighted(quantizer: Q, samples: &[X], weights: &[f64]) -> Result<Self> {
        Self::from_shares(quantizer, weighted_samples(samples, Some(weights))?)
    }

    fn from_shares(inner: Q, samples: Vec<(X, f64)>) -> Result<Self> {
        let bins = inner.bin_count();
        let size = size_of::<(X, Vec<X>)>();
        memory::check("the representatives", &[bins, size], memory::DEFAULT_LIMIT)?;
        let mut members = vec![Vec::new(); bins];
        for sample in samples {
            members[in_range("bin", inner.bin(&sample.0)?, bins)?].push(sample);
        }
        let mut representatives: Vec<X> = (0..bins).map(|bin| inner.representative(bin)).collect();
        for (bin, members) in members.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
            let median = |axis| Marginal::of(members, axis).map(|law| law.median(law.all()));
            let medians = (0..X::DIMENSION).map(median).collect::<Result<Vec<_>>>()?;
            let median = X::from_fn(|axis| medians[axis]);
            if inner.bin(&median) == Ok(bin) {
                representatives[bin] = median;
            }
        }
        Self::from_representatives(inner, representatives)
    }

    fn from_representatives(inner: Q, representatives: Vec<X>) -> Result<Self> {
        let line = match inner.grid().filter(|grid| grid.is_cartesian).map(|grid| grid.axes()) {
            Some([axis]) => {
                let levels = representatives[..axis.cell_count()].iter().map(|x| x.coordinates()[0]);
                Some([axis.clone().with_representatives(levels.collect::<Vec<_>>())?])
            }
            _ => None,
        };
        Ok(Self { inner, representatives, line })
    }
}

impl<X: Point, Q: Quantizer<State = X>> Quantizer for MedianRepresentatives<Q> {
    type State = X;

    #[inline]
    fn bin_count(&self) -> usize {
        self.representatives.len()
    }

    #[inline(always)]
    fn bin(&self, x: &X) -> Result<usize> {
        self.inner.bin(x)
    }

    fn representative(&self, bin: usize) -> X {
        self.representatives[bin]
    }

    fn grid(&self) -> Option<Grid<'_, X>> {
        self.line.as_ref().map(|line| Grid::new(line))
    }

    #[inline]
    fn covers(&self, x: &X) -> bool {
        self.inner.covers(x)
    }

    fn overflow_bin(&self) -> Option<usize> {
        self.inner.overflow_bin()
    }
}

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::{require, same_length};
    use crate::point::checked;
    use crate::record::recorded;

    #[derive(Serialize, Deserialize)]
    struct Record<Q, C> {
        inner: Q,
        representatives: Vec<C>,
    }

    recorded! {
        "MedianRepresentatives": MedianRepresentatives<Q>,
        save [Q: Quantizer<State: Point> + Serialize] |bins| Record {
            inner: &bins.inner,
            representatives: bins.representatives.iter().map(Point::coordinates).collect(),
        },
        load [Q: Quantizer<State: Point> + Deserialize<'de>] |record: Record<Q, Vec<f64>>| {
            let Record { inner, representatives } = record;
            same_length("representatives", inner.bin_count(), representatives.len())?;
            let points = representatives.iter().enumerate().map(|(bin, coordinates)| {
                let x = checked(coordinates)?;
                let is_at_home = inner.bin(&x)? == bin || inner.representative(bin).coordinates() == coordinates;
                require(is_at_home, "a bin", bin as f64, "one that holds its representative").map(|_| x)
            });
            let points = points.collect::<Result<_>>()?;
            Self::from_representatives(inner, points)
        },
    }
}
