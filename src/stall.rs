//! Noticing that rounds of refinement have stopped paying.

/// Counts the rounds in a row whose error was not clearly below the least one before it.
#[derive(Clone, Debug)]
pub(crate) struct StallCounter {
    required_gain: f64,
    most_stalls: usize,
    best: f64,
    stalls: usize,
}

impl StallCounter {
    /// A round stalls unless it removes more than the share `required_gain` of the least error so far: with
    /// 0.05, its error must be below 0.95 of that. The work has stalled after `most_stalls` such rounds in a row.
    pub fn new(required_gain: f64, most_stalls: usize) -> Self {
        Self { required_gain, most_stalls, best: f64::INFINITY, stalls: 0 }
    }

    /// Takes the error of one more round. A NaN is a stall.
    pub fn record(&mut self, error: f64) {
        let has_gained = error < (1.0 - self.required_gain) * self.best;
        self.stalls = if has_gained { 0 } else { self.stalls + 1 };
        self.best = self.best.min(error);
    }

    /// Forgets every round, and the least error too, as when the box has changed and errors no longer compare.
    pub fn reset(&mut self) {
        *self = Self::new(self.required_gain, self.most_stalls);
    }

    /// The least error so far, or infinity before the first round.
    pub fn best(&self) -> f64 {
        self.best
    }

    pub fn has_stalled(&self) -> bool {
        self.stalls >= self.most_stalls
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_small_gains_in_a_row_are_a_stall() {
        let mut counter = StallCounter::new(0.1, 2);
        for (error, has_stalled) in
            [(100.0, false), (95.0, false), (80.0, false), (79.0, false), (f64::NAN, true)]
        {
            counter.record(error);
            assert_eq!(counter.has_stalled(), has_stalled, "after {error}");
        }
        assert_eq!(counter.best(), 79.0);
        counter.reset();
        assert_eq!((counter.best(), counter.has_stalled()), (f64::INFINITY, false));
    }
}
