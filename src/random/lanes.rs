//! Many normal draws at once.

use rand::Rng;

use super::{Stream, ziggurat};

const LANES: usize = 8;
/// The draws in one block.
pub(crate) const BLOCK: usize = 128;

/// Several xoshiro256++ generators side by side, so that they step with vector instructions.
pub(crate) struct NormalLanes {
    state: [[u64; LANES]; 4],
    spare: Stream,
}

impl NormalLanes {
    pub fn new(mut seed: Stream) -> Self {
        Self { state: [(); 4].map(|()| [(); LANES].map(|()| seed.next_u64())), spare: seed }
    }

    /// Exact standard normals. This is only fast when inlined into `vectorised!`.
    #[inline(always)]
    pub fn fill(&mut self, draws: &mut [f64; BLOCK]) {
        let mut words = [0; BLOCK];
        let [mut a, mut b, mut c, mut d] = self.state;
        for words in words.as_chunks_mut::<LANES>().0 {
            for lane in 0..LANES {
                words[lane] = a[lane].wrapping_add(d[lane]).rotate_left(23).wrapping_add(a[lane]);
                let (first, second) = (c[lane] ^ a[lane], d[lane] ^ b[lane]);
                (c[lane], d[lane]) = (first ^ (b[lane] << 17), second.rotate_left(45));
                (a[lane], b[lane]) = (a[lane] ^ second, b[lane] ^ first);
            }
        }
        self.state = [a, b, c, d];
        for (draws, words) in draws.as_chunks_mut::<LANES>().0.iter_mut().zip(words.as_chunks::<LANES>().0) {
            let mut all_certain = true;
            for (draw, &word) in draws.iter_mut().zip(words) {
                let is_certain;
                (*draw, is_certain) = ziggurat::propose(word);
                all_certain &= is_certain;
            }
            if !all_certain {
                settle_all(draws, words, &mut self.spare);
            }
        }
    }
}

#[cold]
#[inline(never)]
fn settle_all(draws: &mut [f64; LANES], words: &[u64; LANES], spare: &mut Stream) {
    for (draw, &word) in draws.iter_mut().zip(words).filter(|(_, word)| !ziggurat::propose(**word).1) {
        *draw = ziggurat::settle(word, spare.next_u64());
    }
}
