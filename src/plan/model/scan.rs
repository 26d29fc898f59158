//! The fixed list that stands for a box of actions wherever the best one is not needed: in surveys, in following
//! where the process can go, and for a first guess.

use std::sync::OnceLock;

use crate::model::{BoxShape, Control};

/// The shares on each coordinate, limits included, by the number of coordinates.
const SHARES: [usize; 3] = [17, 5, 5];

/// A box of actions, with its list.
pub(crate) struct Scan {
    pub shape: BoxShape,
    controls: OnceLock<Vec<Control>>,
}

impl Scan {
    pub fn new(shape: BoxShape) -> Self {
        Self { shape, controls: OnceLock::new() }
    }

    /// The controls for each discrete choice. They lie side by side, from the lower limits to the upper ones.
    pub fn per_choice(&self) -> usize {
        SHARES[self.shape.coordinates - 1].pow(self.shape.coordinates as u32)
    }

    pub fn count(&self) -> usize {
        self.shape.choices * self.per_choice()
    }

    /// A pair's `own` control, or else that of its `action` in the list.
    #[inline]
    pub fn control(&self, action: usize, own: Option<Control>) -> Control {
        own.unwrap_or_else(|| self.controls()[action])
    }

    pub fn controls(&self) -> &[Control] {
        let (coordinates, count) = (self.shape.coordinates, SHARES[self.shape.coordinates - 1]);
        let control = |index: usize| {
            let share = |axis: usize| (index / count.pow(axis as u32) % count) as f64 / (count - 1) as f64;
            let shares = std::array::from_fn(|axis| if axis < coordinates { share(axis) } else { 0.0 });
            Control { choice: index / self.per_choice(), shares }
        };
        self.controls.get_or_init(|| (0..self.count()).map(control).collect())
    }
}
