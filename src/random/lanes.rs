//! Many normal draws at once.

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x4, u64x4};
use rand::Rng;

use super::Stream;
use super::ziggurat::{LAYERS, POSITION_BITS, POSITION_OFFSET, POSITION_SHIFT, WIDTHS, settle};
use crate::vector::vectorised;

const LANES: usize = 4;
/// The draws in one block.
pub(crate) const BLOCK: usize = 256;

/// Several xoshiro256++ generators side by side, feeding the ziggurat with vector instructions.
pub(crate) struct NormalLanes {
    state: [[u64; LANES]; 4],
    words: [u64; BLOCK],
    spare: Stream,
}

impl NormalLanes {
    pub fn new(mut seed: Stream) -> Self {
        Self {
            state: [(); 4].map(|()| [(); LANES].map(|()| seed.next_u64())),
            words: [0; BLOCK],
            spare: seed,
        }
    }

    /// Exact standard normals, the same on every instruction set.
    pub fn fill(&mut self, draws: &mut [f64; BLOCK]) {
        vectorised!(simd => {
            self.draw_words(simd);
            self.shape(simd, draws);
        });
    }

    #[inline(always)]
    fn draw_words<S: Simd>(&mut self, simd: S) {
        let [a, b, c, d] = &self.state;
        let [mut a, mut b] = [u64x4::from_slice(simd, a), u64x4::from_slice(simd, b)];
        let [mut c, mut d] = [u64x4::from_slice(simd, c), u64x4::from_slice(simd, d)];
        for words in self.words.as_chunks_mut::<LANES>().0 {
            (rotated(a + d, 23) + a).store_slice(words);
            let (first, second) = (c ^ a, d ^ b);
            (a, b, c, d) = (a ^ second, b ^ first, first ^ (b << 17), rotated(second, 45));
        }
        self.state = [a.into(), b.into(), c.into(), d.into()];
    }

    /// `ziggurat::propose` for every word, and `settle` for the few that need it.
    #[inline(always)]
    fn shape<S: Simd>(&mut self, simd: S, draws: &mut [f64; BLOCK]) {
        for (draws, words) in draws.as_chunks_mut::<64>().0.iter_mut().zip(self.words.as_chunks::<64>().0) {
            let mut uncertain = 0;
            for start in (0..64).step_by(LANES) {
                let words = &words[start..start + LANES];
                let lower = layer(simd, words[0]).combine(layer(simd, words[1]));
                let upper = layer(simd, words[2]).combine(layer(simd, words[3]));
                let bits = u64x4::from_slice(simd, words) >> POSITION_SHIFT | POSITION_BITS;
                let points = (bits.bitcast::<f64x4<S>>() - POSITION_OFFSET) * lower.unzip_low(upper);
                points.store_slice(&mut draws[start..start + LANES]);
                let flags = points.abs().simd_ge(lower.unzip_high(upper)).to_bitmask();
                uncertain = uncertain >> LANES | flags << (64 - LANES);
            }
            while uncertain != 0 {
                let index = uncertain.trailing_zeros() as usize;
                draws[index] = settle(words[index], &mut self.spare);
                uncertain &= uncertain - 1;
            }
        }
    }
}

#[inline(always)]
fn rotated<S: Simd>(words: u64x4<S>, bits: u32) -> u64x4<S> {
    words << bits | words >> (64 - bits)
}

/// The half-widths of a word's layer and of the one above.
#[inline(always)]
fn layer<S: Simd>(simd: S, word: u64) -> f64x2<S> {
    f64x2::from_slice(simd, &WIDTHS[word as usize % LAYERS..][..2])
}
