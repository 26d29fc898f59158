//! Maxima over boxes of lattice nodes, in a time that does not grow with the box.

use std::array::from_fn;

use super::model::MAX_AXES;
use crate::shape::{FixedShape, Shape};

/// The layout of a table followed by ever coarser copies, in which each entry stands for a block of 2ᴰ.
#[derive(Clone, Debug)]
pub(super) struct RangeMax<const D: usize> {
    /// Where each level starts, and its shape.
    levels: Vec<(usize, FixedShape<D>)>,
}

/// A few entries of one level, which together stand for a box of nodes and a little more.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window {
    start: u32,
    level: u8,
    extent: [u8; MAX_AXES],
}

impl<const D: usize> RangeMax<D> {
    /// The most entries that a window has along one axis, so that reading one takes at most about 200.
    const WIDEST: usize = [64, 10, 6][D - 1];

    pub fn new(mut shape: FixedShape<D>) -> Self {
        let (mut levels, mut start) = (vec![(0, shape)], 0);
        while shape.counts().iter().any(|&count| count > Self::WIDEST) {
            start += shape.len();
            shape = Shape::fixed(from_fn(|axis| shape.counts()[axis].div_ceil(2)));
            levels.push((start, shape));
        }
        Self { levels }
    }

    /// The window over the nodes from the first to the last on each axis.
    #[inline(always)]
    pub fn window(&self, mut nodes: [[usize; 2]; D]) -> Window {
        let mut level = 0;
        while nodes.iter().any(|[first, last]| last - first >= Self::WIDEST) {
            (nodes, level) = (nodes.map(|ends| ends.map(|node| node / 2)), level + 1);
        }
        let (start, shape) = self.levels[level];
        Window {
            start: (start + shape.flat(nodes.map(|[first, _]| first))) as u32,
            level: level as u8,
            extent: from_fn(|axis| nodes.get(axis).map_or(1, |[first, last]| (last - first + 1) as u8)),
        }
    }

    /// Appends the coarser levels to a table, up to the one that `coarsest` reads.
    pub fn add_levels<T: Copy>(&self, table: &mut Vec<T>, coarsest: usize, merge: impl Fn(T, T) -> T) {
        for pair in self.levels.windows(2).take(coarsest) {
            let [(start, fine), (_, coarse)] = [pair[0], pair[1]];
            let last: [usize; D] = from_fn(|axis| fine.counts()[axis] - 1);
            for block in coarse.positions() {
                let first = block.map(|index| 2 * index);
                // A block at the end of an axis with an odd count is one entry thick.
                let steps: [usize; D] =
                    from_fn(|axis| if first[axis] < last[axis] { fine.strides()[axis] } else { 0 });
                let origin = start + fine.flat(first);
                let entry = |corner: usize| {
                    table[(0..D).fold(origin, |at, axis| at + (corner >> axis & 1) * steps[axis])]
                };
                table.push((1..1 << D).map(entry).fold(table[origin], &merge));
            }
        }
    }

    /// Merges the entries of a window.
    #[inline(always)]
    pub fn fold<T: Copy>(&self, table: &[T], window: Window, merge: impl Fn(T, T) -> T) -> T {
        let (start, shape) = (window.start as usize, self.levels[usize::from(window.level)].1.counts());
        let extent = window.extent.map(usize::from);
        let (planes, lines) =
            (if D == 3 { extent[0] } else { 1 }, if D > 1 { extent[D.saturating_sub(2)] } else { 1 });
        let mut merged = table[start];
        for plane in 0..planes {
            for line in 0..lines {
                let first = start + (plane * shape[D.saturating_sub(2)] + line) * shape[D - 1];
                merged = table[first..first + extent[D - 1]]
                    .iter()
                    .fold(merged, |merged, &entry| merge(merged, entry));
            }
        }
        merged
    }
}

impl Window {
    pub fn level(&self) -> usize {
        self.level.into()
    }
}
