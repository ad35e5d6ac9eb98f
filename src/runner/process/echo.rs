//! Copies a command's output to this process's own, as it comes.

use crate::runner::supervisor::Stream;
use crate::runner::{Attempt, Seat};
use crate::store::files;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::watch;

#[derive(Debug, Default)]
pub(crate) struct Echo {
    has_begun: AtomicBool,
    fault: watch::Sender<Option<Arc<io::Error>>>,
}

impl Echo {
    /// The first attempt starts with the output that it inherits, so that what is echoed is whole.
    pub(super) fn begin(&self, seat: &Seat, attempt: &Attempt) {
        let is_first = !self.has_begun.swap(true, Ordering::SeqCst);
        if let Some(checkpoint) = attempt.checkpoint.as_ref().filter(|_| is_first) {
            let mut inherited = files::read(seat.files.clone(), checkpoint.product.output.clone(), 0..u64::MAX);
            self.print(|stdout| io::copy(&mut inherited, stdout).map(drop));
        }
    }

    pub(super) fn copy(&self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Output => self.print(|stdout| stdout.write_all(bytes)),
            Stream::Errors => _ = io::stderr().write_all(bytes),
        }
    }

    fn print(&self, write: impl FnOnce(&mut io::Stdout) -> io::Result<()>) {
        let (is_broken, mut stdout) = (self.fault.borrow().is_some(), io::stdout());
        if !is_broken && let Err(error) = write(&mut stdout).and_then(|()| stdout.flush()) {
            self.fault.send_replace(Some(error.into()));
        }
    }
}

#[cfg(feature = "cli")]
impl Echo {
    pub fn has_begun(&self) -> bool {
        self.has_begun.load(Ordering::SeqCst)
    }

    /// Waits until standard output cannot be written. The attempt goes on, and its output is still stored.
    pub async fn fault(&self) -> io::Error {
        let fault = self.fault.subscribe().wait_for(Option::is_some).await.ok().and_then(|fault| fault.clone());
        fault.map_or_else(|| io::ErrorKind::Other.into(), |fault| io::Error::new(fault.kind(), fault))
    }
}
