//! The clock that timeouts go by. It runs only under a lease, so neither a pause nor a frozen machine is charged.

use super::board::now;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

/// Both parts are in nanoseconds.
pub(super) struct Clock {
    /// How long it has stood still so far.
    behind: AtomicI64,
    /// The reading at which the lease runs out.
    stops_at: AtomicI64,
}

impl Clock {
    pub fn new() -> Self {
        Self { behind: AtomicI64::new(0), stops_at: AtomicI64::new(i64::MAX) }
    }

    pub fn read(&self) -> Duration {
        // Loaded in the opposite order to the stores, so that a new stop is never seen with an old lag.
        let (stops_at, behind) = (self.stops_at.load(SeqCst), self.behind.load(SeqCst));
        Duration::from_nanos((now() - behind).min(stops_at) as u64)
    }

    /// Goes on from its present reading until `deadline`. Callers take turns.
    pub fn run_until(&self, deadline: i64) {
        let now = now();
        let reading = (now - self.behind.load(SeqCst)).min(self.stops_at.load(SeqCst));
        self.behind.store(now - reading, SeqCst);
        self.stops_at.store(reading + (deadline - now).max(0), SeqCst);
    }
}
