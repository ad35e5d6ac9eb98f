//! Lets the process be stopped between transactions, so that Ctrl-Z never freezes it while it holds a store's lock.

use super::driver::Access;
use parking_lot::{Condvar, Mutex};

struct Gate {
    transactions: usize,
    closing: bool,
}

static GATE: Mutex<Gate> = Mutex::new(Gate { transactions: 0, closing: false });
static CHANGED: Condvar = Condvar::new();

/// Held for the length of a transaction.
pub(super) struct Pass(());

impl Pass {
    pub fn take(access: Access) -> Self {
        let mut gate = GATE.lock();
        // A reader goes straight in, since an open write may be waiting for it.
        CHANGED.wait_while(&mut gate, |gate| gate.closing && access != Access::Read);
        gate.transactions += 1;
        Self(())
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut gate = GATE.lock();
        gate.transactions -= 1;
        if gate.closing {
            CHANGED.notify_all();
        }
    }
}

/// Waits for this process's open transactions to end, and calls `stop` before any other begins.
///
/// One that is still open after some seconds is itself stuck behind another process, and is not waited for.
#[cfg(feature = "cli")]
pub(crate) fn between_transactions(stop: impl FnOnce()) {
    let mut gate = GATE.lock();
    gate.closing = true;
    CHANGED.wait_while_for(&mut gate, |gate| gate.transactions > 0, std::time::Duration::from_secs(5));
    stop();
    gate.closing = false;
    CHANGED.notify_all();
}
