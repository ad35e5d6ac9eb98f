//! The signal by which a node asks a slot to give up its attempt.

use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Notify;

/// A flag that can be awaited. A slot keeps one for all of its attempts.
#[derive(Debug, Default)]
pub(crate) struct Stop {
    is_set: AtomicBool,
    changed: Notify,
}

impl Stop {
    pub fn set(&self) {
        if !self.is_set.swap(true, Ordering::SeqCst) {
            self.changed.notify_waiters();
        }
    }

    /// Readies it for the next attempt. The node never calls this and `set` at the same time.
    pub fn clear(&self) {
        if self.is_set() {
            self.is_set.store(false, Ordering::SeqCst);
        }
    }

    pub fn is_set(&self) -> bool {
        self.is_set.load(Ordering::SeqCst)
    }

    pub async fn wait(&self) {
        let changed = self.changed.notified();
        if !self.is_set() {
            changed.await;
        }
    }
}
