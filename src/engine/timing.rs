//! A histogram of how long this process's commits took.

use std::time::Duration;

/// Upper bounds in seconds, from a sync on fast flash to a store in trouble.
const BOUNDS: [f64; 14] =
    [0.000_25, 0.000_5, 0.001, 0.002_5, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, f64::INFINITY];

#[derive(Clone, Debug)]
pub(crate) struct CommitTimes {
    pub seconds: f64,
    /// Each bound, with the number of commits between it and the one before.
    pub buckets: [(f64, u64); BOUNDS.len()],
}

impl Default for CommitTimes {
    fn default() -> Self {
        Self { seconds: 0.0, buckets: BOUNDS.map(|bound| (bound, 0)) }
    }
}

impl CommitTimes {
    pub fn add(&mut self, took: Duration) {
        let seconds = took.as_secs_f64();
        self.seconds += seconds;
        if let Some((_, count)) = self.buckets.iter_mut().find(|(bound, _)| seconds <= *bound) {
            *count += 1;
        }
    }
}
