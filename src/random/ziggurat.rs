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
pub(super) static WIDTHS: [f64; LAYERS + 1] = TABLES.0;
/// The height at which each layer above the base starts.
static FLOORS: [f64; LAYERS + 1] = TABLES.1;

const TABLES: ([f64; LAYERS + 1], [f64; LAYERS + 1]) = {
    let (mut widths, mut floors) = ([0.0; LAYERS + 1], [1.0; LAYERS + 1]);
    floors[1] = TAIL_HEIGHT;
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
        (widths[layer], floors[layer]) = (root, height);
    }
    (widths, floors)
};

/// The point that a random word proposes, and whether it lies under the bell for certain.
#[inline(always)]
pub(super) fn propose(word: u64) -> (f64, bool) {
    let layer = word as usize % LAYERS;
    let point = (f64::from_bits(word >> POSITION_SHIFT | POSITION_BITS) - POSITION_OFFSET) * WIDTHS[layer];
    (point, point.abs() < WIDTHS[layer + 1])
}

/// [`settle`] on a stream of its own, so that the caller's generator can stay in registers.
#[cold]
#[inline(never)]
pub(super) fn settle_apart(word: u64, seed: u64) -> f64 {
    settle(word, &mut Stream::new(seed))
}

/// Finishes a draw whose proposal was not certain.
#[inline(never)]
pub(super) fn settle(mut word: u64, rng: &mut Stream) -> f64 {
    loop {
        let (layer, (point, is_certain)) = (word as usize % LAYERS, propose(word));
        if is_certain {
            return point;
        }
        if layer == 0 {
            return tail(rng).copysign(point);
        }
        let height = FLOORS[layer] + rng.uniform() * (FLOORS[layer + 1] - FLOORS[layer]);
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
        for layer in 1..=LAYERS {
            assert_relative_eq!(FLOORS[layer], bell(WIDTHS[layer]), max_relative = 1e-12);
        }
        for pair in WIDTHS[1..].windows(2) {
            assert_relative_eq!(pair[0] * (bell(pair[1]) - bell(pair[0])), AREA, max_relative = 1e-10);
        }
    }
}
