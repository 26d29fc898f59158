//! The least of a quadratic on a box of up to three coordinates.

use crate::model::{MOST_COORDINATES, Shares};

/// `g·s + ½·s·Hs` in the first `count` coordinates of a step s.
#[derive(Default)]
pub(super) struct Quadratic {
    pub count: usize,
    pub gradient: Shares,
    pub hessian: [Shares; MOST_COORDINATES],
}

impl Quadratic {
    #[inline]
    pub fn at(&self, step: &Shares) -> f64 {
        let bend =
            |row: usize| (0..self.count).map(|column| self.hessian[row][column] * step[column]).sum::<f64>();
        (0..self.count).map(|row| step[row] * (self.gradient[row] + 0.5 * bend(row))).sum()
    }

    /// The best step between two `bounds`, which hold zero. It is Newton's if that lies within them, and otherwise the
    /// best of those on each face, edge and corner.
    #[inline]
    pub fn least(&self, bounds: [Shares; 2]) -> Shares {
        if self.count == 1 && self.hessian[0][0] > 0.0 {
            return [(-self.gradient[0] / self.hessian[0][0]).max(bounds[0][0]).min(bounds[1][0]), 0.0, 0.0];
        }
        self.on_face(bounds, 0).unwrap_or_else(|| {
            let steps = (1..3_usize.pow(self.count as u32)).filter_map(|face| self.on_face(bounds, face));
            steps.fold(
                [0.0; MOST_COORDINATES],
                |best, step| if self.at(&step) < self.at(&best) { step } else { best },
            )
        })
    }

    /// The minimum inside one face, if there is one. Each ternary digit of `face` leaves a coordinate free, or holds it
    /// at its lower or its upper bound.
    fn on_face(&self, bounds: [Shares; 2], face: usize) -> Option<Shares> {
        let (mut step, mut free, mut size) = ([0.0; MOST_COORDINATES], [0; MOST_COORDINATES], 0);
        for axis in 0..self.count {
            match face / 3_usize.pow(axis as u32) % 3 {
                0 => (free[size], size) = (axis, size + 1),
                digit => step[axis] = bounds[digit - 1][axis],
            }
        }
        let mut matrix = free.map(|row| free.map(|column| self.hessian[row][column]));
        let mut right = free.map(|row| {
            -self.gradient[row]
                - (0..self.count).map(|column| self.hessian[row][column] * step[column]).sum::<f64>()
        });
        // Elimination meets only positive pivots exactly when the face is convex.
        for pivot in 0..size {
            let own = Some(matrix[pivot]).filter(|own| own[pivot] > 0.0)?;
            for row in pivot + 1..size {
                let factor = matrix[row][pivot] / own[pivot];
                matrix[row].iter_mut().zip(own).for_each(|(entry, own)| *entry -= factor * own);
                right[row] -= factor * right[pivot];
            }
        }
        for row in (0..size).rev() {
            let known: f64 = (row + 1..size).map(|column| matrix[row][column] * step[free[column]]).sum();
            let (axis, length) = (free[row], (right[row] - known) / matrix[row][row]);
            step[axis] = (bounds[0][axis]..=bounds[1][axis]).contains(&length).then_some(length)?;
        }
        Some(step)
    }
}
