//! The crate's one random generator.

mod lanes;
mod ziggurat;

use std::convert::Infallible;

use rand::{Rng, RngExt, SeedableRng, TryRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub(crate) use self::lanes::{BLOCK, NormalLanes};

/// A seeded stream of random numbers. It is a [`rand::Rng`], so any `rand_distr` law samples from it.
///
/// Streams belong to items of work, not to threads, so a seed gives one result on any number of threads.
///
/// ```
/// use quantized_mdp::Stream;
///
/// assert_eq!(Stream::new(7).normal(), Stream::new(7).normal());
/// assert_ne!(Stream::for_item(7, 0).normal(), Stream::for_item(7, 1).normal());
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    generator: Xoshiro256PlusPlus,
    /// −1 if normal draws are negated, and otherwise 1.
    sign: f64,
}

impl Stream {
    /// The stream of a seed.
    pub fn new(seed: u64) -> Self {
        Self { generator: Xoshiro256PlusPlus::seed_from_u64(seed), sign: 1.0 }
    }

    /// The stream of one item of work, independent of those of other items and other seeds.
    pub fn for_item(seed: u64, item: u64) -> Self {
        // Scrambling twice keeps neighbouring seeds and items from sharing a stream.
        Self::new(Self::new(Self::new(seed).next_u64() ^ item).next_u64())
    }

    /// A standard normal draw.
    #[inline(always)]
    pub fn normal(&mut self) -> f64 {
        let word = self.next_u64();
        let (point, is_certain) = ziggurat::propose(word);
        self.sign * if is_certain { point } else { ziggurat::settle_apart(word, self.next_u64()) }
    }

    /// A uniform draw from [0, 1).
    #[inline(always)]
    pub fn uniform(&mut self) -> f64 {
        self.generator.random()
    }

    /// An exponential draw of mean 1.
    pub(crate) fn exponential(&mut self) -> f64 {
        -(-self.uniform()).ln_1p()
    }

    /// The antithetic twin of this stream: the same draws, with the normal ones negated.
    pub(crate) fn mirrored(&self) -> Self {
        Self { generator: self.generator.clone(), sign: -self.sign }
    }
}

impl TryRng for Stream {
    type Error = Infallible;

    #[inline(always)]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.generator.try_next_u32()
    }

    #[inline(always)]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.generator.try_next_u64()
    }

    #[inline]
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.generator.try_fill_bytes(bytes)
    }
}

#[cfg(feature = "serde")]
mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::require;
    use crate::record::recorded;

    /// A generator that is upgraded must still be saved as `{"s": [four words]}`.
    #[derive(Serialize, Deserialize)]
    struct Record {
        xoshiro256pp: Xoshiro256PlusPlus,
        mirrored: bool,
    }

    recorded! {
        "Stream": Stream,
        save |stream| Record { xoshiro256pp: stream.generator.clone(), mirrored: stream.sign < 0.0 },
        load |record: Record| {
            let mut probe = record.xoshiro256pp.clone();
            require((0..4).any(|_| probe.next_u64() != 0), "the state of a generator", 0.0, "other than 0")?;
            Ok(Self { generator: record.xoshiro256pp, sign: if record.mirrored { -1.0 } else { 1.0 } })
        },
    }
}
