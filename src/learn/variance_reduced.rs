//! Variance-reduced Q-learning, in epochs that double in length.

use super::action_values::Entry;
use super::editor::{Editor, Update};
use super::layout::Sample;

const STEP: f64 = 0.5;

/// The state of the epochs. In the first half of each the table is frozen, and each entry's `sum` collects its
/// targets. In the second half their mean replaces the noisy part of each new target.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct VarianceReduced {
    /// Each bin's best value in the frozen table.
    frozen_best: Vec<f64>,
    /// 0 during the warm-up.
    half_epoch: u64,
    steps_in_epoch: u64,
}

impl VarianceReduced {
    pub fn new(bins: usize) -> Self {
        Self { frozen_best: vec![f64::INFINITY; bins], half_epoch: 0, steps_in_epoch: 0 }
    }
}

impl Update for VarianceReduced {
    #[inline(always)]
    fn update<const WIDTH: usize>(&mut self, table: &mut Editor<'_, WIDTH>, sample: Sample) {
        let target = table.count(sample, 1.0);
        let Entry { sum, weight, .. } = table.entries[sample.pair()];
        if self.half_epoch == 0 {
            if table.warm_up(sample, target) {
                self.half_epoch = table.level.steps as u64;
            }
            return;
        }
        if self.steps_in_epoch < self.half_epoch {
            table.entries[sample.pair()].sum += target;
            table.entries[sample.pair()].weight += 1.0;
            if table.best(sample.bin()) == f64::INFINITY {
                table.refresh(sample.bin());
            }
        } else if weight > 0.0 {
            let change = sample.next().map_or(0.0, |next| table.change_since(&self.frozen_best, next));
            table.approach(sample, sum / weight + change, STEP);
        }
        self.steps_in_epoch += 1;
        if self.steps_in_epoch == self.half_epoch {
            for (bin, frozen) in self.frozen_best.iter_mut().enumerate() {
                *frozen = table.best(bin);
                // Actions may have come to count while the table was frozen.
                table.refresh(bin);
            }
        } else if self.steps_in_epoch == 2 * self.half_epoch {
            table.entries.iter_mut().for_each(|entry| (entry.sum, entry.weight) = (0.0, 0.0));
            (self.half_epoch, self.steps_in_epoch) = (2 * self.half_epoch, 0);
        }
    }
}

#[cfg(feature = "serde")]
pub(super) mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::{Result, in_range};
    use crate::record::{plausible_steps, value_list};

    #[derive(Serialize, Deserialize)]
    pub struct Record {
        frozen_best: Vec<f64>,
        half_epoch: u64,
        steps_in_epoch: u64,
    }

    impl VarianceReduced {
        pub fn record(&self) -> Record {
            let Self { frozen_best, half_epoch, steps_in_epoch } = self.clone();
            Record { frozen_best, half_epoch, steps_in_epoch }
        }

        pub fn from_record(
            Record { frozen_best, half_epoch, steps_in_epoch }: Record,
            bins: usize,
        ) -> Result<Self> {
            value_list("best values", bins, &frozen_best)?;
            in_range("step", steps_in_epoch as usize, (2 * plausible_steps(half_epoch)?).max(1) as usize)?;
            Ok(Self { frozen_best, half_epoch, steps_in_epoch })
        }
    }
}
