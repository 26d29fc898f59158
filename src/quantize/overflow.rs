//! One further bin for everything outside a bounded quantizer.

use super::{Grid, Quantizer};
use crate::error::Result;

/// A bounded quantizer with one more bin, the last, for every state that it does not cover.
///
/// This is the construction of Biçer, Kara and Yüksel. As in their proofs, the overflow bin's representative
/// lies inside the box: it is the box's centre, unless you choose another.
///
/// ```
/// use quantized_mdp::prelude::*;
///
/// let bins = OverflowQuantizer::new(UniformQuantizer::new(0.0, 3.0, 3)?);
/// assert_eq!((bins.bin(&1.5)?, bins.bin(&7.5)?), (1, 3));
/// assert!(matches!(bins.bin(&f64::NAN), Err(quantized_mdp::Error::InvalidState { .. })));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct OverflowQuantizer<Q: Quantizer> {
    inner: Q,
    representative: Q::State,
}

impl<Q: Quantizer> OverflowQuantizer<Q> {
    /// Adds the overflow bin. If `inner` is no grid, its middle bin's representative serves for both.
    pub fn new(inner: Q) -> Self {
        let representative = match inner.grid() {
            Some(grid) => {
                let centre = grid.axes().iter().map(|axis| {
                    let middle = axis.low().midpoint(axis.high());
                    if axis.is_discrete() { axis.representative(axis.cell(middle)) } else { middle }
                });
                (grid.coordinates.read)(&centre.collect::<Vec<_>>())
            }
            None => inner.representative(inner.bin_count() / 2),
        };
        Self { inner, representative }
    }

    /// Lets `representative` stand for the overflow bin.
    #[must_use]
    pub fn with_representative(self, representative: Q::State) -> Self {
        Self { representative, ..self }
    }

    /// The bounded quantizer.
    pub fn inner(&self) -> &Q {
        &self.inner
    }
}

impl<Q: Quantizer<State: Clone + Send + Sync>> Quantizer for OverflowQuantizer<Q> {
    type State = Q::State;

    #[inline]
    fn bin_count(&self) -> usize {
        // Wrapping twice adds nothing: the inner overflow bin already holds all that is not covered.
        self.inner.overflow_bin().unwrap_or(self.inner.bin_count()) + 1
    }

    #[inline(always)]
    fn bin(&self, x: &Q::State) -> Result<usize> {
        let bin = self.inner.bin(x)?;
        Ok(if self.inner.covers(x) { bin } else { self.bin_count() - 1 })
    }

    fn representative(&self, bin: usize) -> Q::State {
        if bin + 1 == self.bin_count() { self.representative.clone() } else { self.inner.representative(bin) }
    }

    fn grid(&self) -> Option<Grid<'_, Q::State>> {
        self.inner.grid()
    }

    #[inline(always)]
    fn covers(&self, x: &Q::State) -> bool {
        self.inner.covers(x)
    }

    fn overflow_bin(&self) -> Option<usize> {
        Some(self.bin_count() - 1)
    }
}

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::record::recorded;

    #[derive(Serialize, Deserialize)]
    struct Record<Q, X> {
        inner: Q,
        representative: X,
    }

    recorded! {
        "OverflowQuantizer": OverflowQuantizer<Q>,
        save [Q: Quantizer<State: Serialize> + Serialize]
        |bins| {
            bins.inner.bin(&bins.representative)?;
            Record { inner: &bins.inner, representative: &bins.representative }
        },
        load [Q: Quantizer<State: Deserialize<'de>> + Deserialize<'de>]
        |record: Record<Q, Q::State>| {
            record.inner.bin(&record.representative)?;
            Ok(Self { inner: record.inner, representative: record.representative })
        },
    }
}
