//! The signal by which a node asks a slot to give up its attempt.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Notify;

/// A flag that can be awaited, or polled beside a child's pipes. A slot keeps one for all of its attempts.
#[derive(Debug, Default)]
pub(crate) struct Stop {
    is_set: AtomicBool,
    changed: Notify,
    /// Made on first use, since slots that run only handlers need no descriptors.
    bell: OnceLock<(UnixStream, UnixStream)>,
}

impl Stop {
    pub fn set(&self) {
        if !self.is_set.swap(true, Ordering::SeqCst) {
            self.changed.notify_waiters();
            if let Some((ringer, _)) = self.bell.get() {
                // One byte at most is ever waiting, so this cannot fail for want of room.
                let _ = (&*ringer).write(&[0]);
            }
        }
    }

    /// Readies it for the next attempt. The node never calls this and `set` at the same time.
    pub fn clear(&self) {
        if self.is_set() {
            self.is_set.store(false, Ordering::SeqCst);
            if let Some((_, listener)) = self.bell.get() {
                let _ = (&*listener).read(&mut [0]);
            }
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

    /// A descriptor that becomes readable when the flag is set. Check `is_set` between getting it and polling it.
    pub fn descriptor(&self) -> io::Result<BorrowedFd<'_>> {
        if let Some((_, listener)) = self.bell.get() {
            return Ok(listener.as_fd());
        }
        let (ringer, listener) = UnixStream::pair()?;
        listener.set_nonblocking(true)?;
        Ok(self.bell.get_or_init(|| (ringer, listener)).1.as_fd())
    }
}
