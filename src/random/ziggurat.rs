//! Exact normal draws by the ziggurat method of Marsaglia and Tsang.
//!
//! The bell `exp(−x²/2)` is covered by layers of equal area. With this many, 99.6% of draws need one random
//! word, one multiplication and one comparison.

use rand::Rng;

use super::Stream;

/// A word's low bits choose the layer.
pub(super) const LAYERS: usize = 1024;
/// Its high bits, as the fraction of a float in [2, 4), choose a position in [−1, 1).
pub(super) const POSITION_SHIFT: u32 = 12;
pub(super) const POSITION_BITS: u64 = 2.0_f64.to_bits();
pub(super) const POSITION_OFFSET: f64 = 3.0;
/// Where the tail starts, the bell's height there, and the area that makes the top layer end at height 1.
const TAIL: f64 = 4.038_849_846_109_505;
const TAIL_HEIGHT: f64 = 2.869_639_270_833_267e-4;
const AREA: f64 = 1.226_324_646_353_085_2e-3;

/// The half-width of each layer, from the base up. The base is widened to stand for the tail too.
pub(super) static WIDTHS: [f64; LAYERS + 1] = {
    let mut widths = [0.0; LAYERS + 1];
    (widths[0], widths[1]) = (AREA / TAIL_HEIGHT, TAIL);
    let (mut layer, mut height, mut square) = (1, TAIL_HEIGHT, TAIL * TAIL);
    // `ln` and `sqrt` are not `const`, but each layer is so near the last that short iterations are exact.
    while layer < LAYERS - 1 {
        let rise = AREA / widths[layer];
        let ratio = rise / (2.0 * height + rise);
        let (mut term, mut power, mut logarithm, mut root) = (0.0, ratio, 0.0, widths[layer]);
        while term < 20.0 {
            logarithm += 2.0 * power / (2.0 * term + 1.0);
            (term, power) = (term + 1.0, power * ratio * ratio);
        }
        (height, square) = (height + rise, square - 2.0 * logarithm);
        while term > 0.0 {
            (term, root) = (term - 1.0, 0.5 * (root + square / root));
        }
        layer += 1;
        widths[layer] = root;
    }
    widths
};

/// The point that a random word proposes, and whether it lies under the bell for certain.
#[inline(always)]
pub(super) fn propose(word: u64) -> (f64, bool) {
    let layer = word as usize % LAYERS;
    let point = (f64::from_bits(word >> POSITION_SHIFT | POSITION_BITS) - POSITION_OFFSET) * WIDTHS[layer];
    (point, point.abs() < WIDTHS[layer + 1])
}

/// Finishes a draw whose proposal was not certain. It takes a seed, not the caller's generator, so that the
/// generator can stay in registers.
#[cold]
#[inline(never)]
pub(super) fn settle(mut word: u64, seed: u64) -> f64 {
    let mut rng = Stream::new(seed);
    loop {
        let (layer, (point, is_certain)) = (word as usize % LAYERS, propose(word));
        if is_certain {
            return point;
        }
        if layer == 0 {
            return tail(&mut rng).copysign(point);
        }
        let height = (-0.5 * WIDTHS[layer].powi(2)).exp() + rng.uniform() * AREA / WIDTHS[layer];
        if height < (-0.5 * point * point).exp() {
            return point;
        }
        word = rng.next_u64();
    }
}

fn tail(rng: &mut Stream) -> f64 {
    loop {
        let excess = rng.exponential() / TAIL;
        if 2.0 * rng.exponential() > excess * excess {
            return TAIL + excess;
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn layers_have_equal_areas() {
        let bell = |x: f64| (-0.5 * x * x).exp();
        let tail_area = crate::normal::cdf(-TAIL) / crate::normal::density(0.0);
        assert_relative_eq!(TAIL * bell(TAIL) + tail_area, AREA, max_relative = 1e-13);
        for pair in WIDTHS[1..].windows(2) {
            assert_relative_eq!(pair[0] * (bell(pair[1]) - bell(pair[0])), AREA, max_relative = 1e-10);
        }
    }
}
