//! Flat indices into an array of several axes.

use std::array::from_fn;

/// The counts along the axes of a row-major array, in which the last axis varies fastest.
///
/// The caller checks beforehand that their product fits, with [`indexable`](crate::memory::indexable).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape<A = Vec<usize>> {
    counts: A,
    strides: A,
    len: usize,
}

/// A shape whose number of axes is known when compiling, so that loops over them unroll.
pub(crate) type FixedShape<const D: usize> = Shape<[usize; D]>;

impl Shape {
    pub fn new(counts: Vec<usize>) -> Self {
        Self::of(counts)
    }
}

impl<A: AsRef<[usize]> + AsMut<[usize]> + Clone> Shape<A> {
    #[inline(always)]
    fn of(counts: A) -> Self {
        let (mut strides, mut len) = (counts.clone(), 1);
        for (stride, count) in strides.as_mut().iter_mut().zip(counts.as_ref()).rev() {
            (*stride, len) = (len, len * count);
        }
        Self { counts, strides, len }
    }

    #[inline(always)]
    pub fn counts(&self) -> &[usize] {
        self.counts.as_ref()
    }

    /// How far the flat index moves for one step along each axis.
    #[inline(always)]
    pub fn strides(&self) -> &[usize] {
        self.strides.as_ref()
    }

    /// The number of entries.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The index of an entry along one axis.
    #[inline]
    pub fn index(&self, flat: usize, axis: usize) -> usize {
        flat / self.strides()[axis] % self.counts()[axis]
    }

    /// The index of an entry along each axis in turn.
    #[inline(always)]
    pub fn indices(&self, mut flat: usize) -> impl Iterator<Item = usize> {
        self.strides().iter().map(move |stride| {
            let index = flat / stride;
            flat %= stride;
            index
        })
    }

    /// The flat index of the entry that has these indices.
    #[inline(always)]
    pub fn flat(&self, indices: impl IntoIterator<Item = usize>) -> usize {
        flatten(indices.into_iter().zip(self.counts().iter().copied()))
    }
}

/// The flat index from an index and a count for each axis, where no [`Shape`] is at hand.
#[inline(always)]
pub(crate) fn flatten(axes: impl IntoIterator<Item = (usize, usize)>) -> usize {
    let mut flat = 0;
    for (index, count) in axes {
        flat = flat * count + index;
    }
    flat
}

impl<const D: usize> FixedShape<D> {
    #[inline(always)]
    pub fn fixed(counts: [usize; D]) -> Self {
        Self::of(counts)
    }

    /// The indices of an entry.
    #[inline(always)]
    pub fn position(&self, flat: usize) -> [usize; D] {
        let mut indices = self.indices(flat);
        from_fn(|_| indices.next().unwrap_or_default())
    }

    /// The indices of every entry in order, found without dividing.
    #[inline(always)]
    pub fn positions(self) -> impl Iterator<Item = [usize; D]> {
        let mut next = [0; D];
        (0..self.len).map(move |_| {
            let position = next;
            for axis in (0..D).rev() {
                next[axis] += 1;
                if next[axis] < self.counts[axis] {
                    break;
                }
                next[axis] = 0;
            }
            position
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_axis_varies_fastest() {
        let (shape, fixed) = (Shape::new(vec![2, 3, 4]), Shape::fixed([2, 3, 4]));
        assert_eq!((shape.strides(), shape.len(), fixed.positions().count()), (&[12, 4, 1][..], 24, 24));
        for (flat, position) in fixed.positions().enumerate() {
            assert_eq!(position, [flat / 12, flat / 4 % 3, flat % 4]);
            assert_eq!((shape.flat(position), fixed.position(flat)), (flat, position));
            assert!(
                shape.indices(flat).eq(position) && (0..3).map(|axis| shape.index(flat, axis)).eq(position)
            );
        }
    }
}
