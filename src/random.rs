//! The crate's one random generator.

use std::convert::Infallible;

use rand::{Rng, RngExt, SeedableRng, TryRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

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
    /// The sign bit, if normal draws are negated.
    mirror: u64,
}

impl Stream {
    /// The stream of a seed.
    pub fn new(seed: u64) -> Self {
        Self { generator: Xoshiro256PlusPlus::seed_from_u64(seed), mirror: 0 }
    }

    /// The stream of one item of work, independent of those of other items and other seeds.
    pub fn for_item(seed: u64, item: u64) -> Self {
        // Scrambling twice keeps neighbouring seeds and items from sharing a stream.
        Self::new(Self::new(Self::new(seed).next_u64() ^ item).next_u64())
    }

    /// A standard normal draw.
    #[inline(always)]
    pub fn normal(&mut self) -> f64 {
        let draw: f64 = self.generator.sample(StandardNormal);
        f64::from_bits(draw.to_bits() ^ self.mirror)
    }

    /// A uniform draw from [0, 1).
    #[inline(always)]
    pub fn uniform(&mut self) -> f64 {
        self.generator.random()
    }

    /// The antithetic twin of this stream: the same draws, with the normal ones negated.
    pub(crate) fn mirrored(&self) -> Self {
        Self { generator: self.generator.clone(), mirror: self.mirror ^ (1 << 63) }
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
