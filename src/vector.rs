//! The vector kernels. The instruction set is chosen at run time.
//!
//! Widths are fixed, and multiplies and adds are separate, so every instruction set gives the same bits.
//! A kernel is only fast when inlined into [`vectorised!`].

pub(crate) use fearless_simd::Simd;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x4, f64x8};

/// Evaluates an expression compiled for the best instruction set, which it gets as its named token.
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use vectorised;

/// `f32` or `f64`.
pub(crate) trait Real: num_traits::Float + fearless_simd::SimdFloatElement {
    type Lanes<S: Simd>: SimdFloat<S, Element = Self>;
}

impl Real for f64 {
    type Lanes<S: Simd> = f64x8<S>;
}

impl Real for f32 {
    type Lanes<S: Simd> = f32x16<S>;
}

/// `Σ a[i]·b[i]` over the length of `a`.
#[inline(always)]
pub(crate) fn dot<S: Simd, T: Real>(simd: S, a: &[T], b: &[T]) -> T {
    let width = T::Lanes::<S>::LEN;
    let b = &b[..a.len()];
    let (mut total, mut done) = (T::zero(), 0);
    if a.len() >= width {
        let product = |a: &[T], b: &[T]| T::Lanes::from_slice(simd, a) * T::Lanes::from_slice(simd, b);
        let mut sums = [T::Lanes::splat(simd, T::zero()); 2];
        for (a, b) in a.chunks_exact(2 * width).zip(b.chunks_exact(2 * width)) {
            sums[0] += product(&a[..width], &b[..width]);
            sums[1] += product(&a[width..], &b[width..]);
        }
        done = a.len() / (2 * width) * (2 * width);
        if a.len() - done >= width {
            sums[0] += product(&a[done..done + width], &b[done..done + width]);
            done += width;
        }
        total = (sums[0] + sums[1]).reduce_sum();
    }
    a[done..].iter().zip(&b[done..]).fold(total, |total, (&a, &b)| total + a * b)
}

/// `out[j] = Σₖ weights[k]·source[k·stride + j]`: a blend of rows, or with stride 1 a convolution.
#[inline(always)]
pub(crate) fn blend<S: Simd, T: Real>(simd: S, weights: &[T], source: &[T], stride: usize, out: &mut [T]) {
    let width = T::Lanes::<S>::LEN;
    if out.len() >= 3 * width {
        blend_blocks::<S, T, 3>(simd, weights, source, stride, out);
    } else if out.len() >= width {
        blend_blocks::<S, T, 1>(simd, weights, source, stride, out);
    } else {
        for (column, slot) in out.iter_mut().enumerate() {
            let terms =
                weights.iter().enumerate().map(|(row, &weight)| weight * source[row * stride + column]);
            *slot = terms.fold(T::zero(), |total, term| total + term);
        }
    }
}

/// The last block overlaps the one before it, so that there is no scalar remainder.
#[inline(always)]
fn blend_blocks<S: Simd, T: Real, const VECTORS: usize>(
    simd: S,
    weights: &[T],
    source: &[T],
    stride: usize,
    out: &mut [T],
) {
    let width = T::Lanes::<S>::LEN;
    let block = VECTORS * width;
    for index in 0..out.len().div_ceil(block) {
        let start = (index * block).min(out.len() - block);
        let mut sums = [T::Lanes::splat(simd, T::zero()); VECTORS];
        for (row, &weight) in weights.iter().enumerate() {
            let window = &source[row * stride + start..][..block];
            let weight = T::Lanes::splat(simd, weight);
            for (sum, lanes) in sums.iter_mut().zip(window.chunks_exact(width)) {
                *sum += T::Lanes::from_slice(simd, lanes) * weight;
            }
        }
        for (sum, slot) in sums.iter().zip(out[start..start + block].chunks_exact_mut(width)) {
            sum.store_slice(slot);
        }
    }
}

/// Four consecutive entries, the unit in which short runs are stored.
pub(crate) type Quad = [f64; 4];

/// `Σₖ quads[k]·values[starts[k]..][..4]`.
#[inline(always)]
pub(crate) fn dot_quads<S: Simd>(simd: S, quads: &[Quad], starts: &[u32], values: &[f64]) -> f64 {
    let mut sums = [f64x4::splat(simd, 0.0); 4];
    let (groups, rest) = quads.as_chunks::<4>();
    let (group_starts, rest_starts) = starts[..quads.len()].as_chunks::<4>();
    for (quads, starts) in groups.iter().zip(group_starts) {
        for lane in 0..4 {
            sums[lane] += quad_product(simd, &quads[lane], starts[lane], values);
        }
    }
    for (quad, &start) in rest.iter().zip(rest_starts) {
        sums[0] += quad_product(simd, quad, start, values);
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}

#[inline(always)]
fn quad_product<S: Simd>(simd: S, quad: &Quad, start: u32, values: &[f64]) -> f64x4<S> {
    let start = start as usize;
    f64x4::from_slice(simd, quad) * f64x4::from_slice(simd, &values[start..start + 4])
}

/// `out[k] += weight·quads[k]`.
#[inline(always)]
pub(crate) fn add_quads<S: Simd>(simd: S, weight: f64, quads: &[Quad], out: &mut [Quad]) {
    let weight = f64x4::splat(simd, weight);
    for (slot, quad) in out.iter_mut().zip(quads) {
        (f64x4::from_slice(simd, slot) + weight * f64x4::from_slice(simd, quad)).store_slice(slot);
    }
}

/// `Σ term(a[i])`.
#[inline(always)]
pub(crate) fn sum_by(a: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (blocks, rest) = a.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for block in blocks {
        for (sum, &entry) in sums.iter_mut().zip(block) {
            *sum += term(entry);
        }
    }
    rest.iter().fold(sums.iter().sum(), |sum, &entry| sum + term(entry))
}

/// The least and the greatest entry. Both are NaN if an entry is not finite.
#[inline(always)]
pub(crate) fn extremes<S: Simd>(simd: S, a: &[f64]) -> (f64, f64) {
    let (blocks, rest) = a.as_chunks::<8>();
    let zero = f64x8::splat(simd, 0.0);
    let (mut low, mut high) = (f64x8::splat(simd, f64::INFINITY), f64x8::splat(simd, f64::NEG_INFINITY));
    // `min` and `max` drop a NaN, but a sum of products with zero keeps it.
    let mut poison = zero;
    for block in blocks {
        let lanes = f64x8::from_slice(simd, block);
        (low, high, poison) = (low.min(lanes), high.max(lanes), poison + lanes * zero);
    }
    let (mut low, mut high, mut poison) = (low.reduce_min(), high.reduce_max(), poison.reduce_sum());
    for &entry in rest {
        (low, high, poison) = (low.min(entry), high.max(entry), poison + entry * 0.0);
    }
    (low + poison, high + poison)
}

/// Tells the compiler that the branch that calls this is seldom taken.
#[cold]
#[inline(always)]
pub(crate) fn rarely() {}

/// `min` without its care for NaN, so that it is one instruction.
#[inline(always)]
pub(crate) fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The first least value and its index, unless none is finite.
pub(crate) fn least(values: impl IntoIterator<Item = f64>) -> Option<(usize, f64)> {
    let mut best = (0, f64::INFINITY);
    for (index, value) in values.into_iter().enumerate() {
        if value < best.1 {
            best = (index, value);
        }
    }
    best.1.is_finite().then_some(best)
}

/// Sorts entries by index, and adds up those that share one.
pub(crate) fn merge<I: Ord + Copy>(entries: &mut Vec<(I, f64)>) {
    entries.sort_by_key(|entry| entry.0);
    entries.dedup_by(|later, kept| {
        let repeated = later.0 == kept.0;
        if repeated {
            kept.1 += later.1;
        }
        repeated
    });
}

/// `out += scale·terms`.
#[inline(always)]
pub(crate) fn add_scaled(out: &mut [f64], scale: f64, terms: &[f64]) {
    out[..terms.len()].iter_mut().zip(terms).for_each(|(sum, term)| *sum += scale * term);
}

#[inline]
pub(crate) fn all_finite(values: &[f64]) -> bool {
    // Adding one to an exponent of all ones carries into the sign bit. Integer steps vectorise on any processor.
    const EXPONENT: u64 = 0x7FF << 52;
    values.iter().fold(0, |bits, value| bits | ((value.to_bits() & EXPONENT) + (1 << 52))) >> 63 == 0
}
