//! The vector kernels. The instruction set is chosen at run time.
//!
//! Widths are fixed, and multiplies and adds are separate, so every instruction set gives the same bits.
//! A kernel is only fast when inlined into [`vectorised!`].

pub(crate) use fearless_simd::Simd;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8};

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
