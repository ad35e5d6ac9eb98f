//! Keeps the write-ahead log bounded.
//!
//! SQLite starts the log over only at a moment when nobody reads it, and readers that always overlap leave none. So
//! once the log is long, a writer holds the others back until its readers have gone. New readers are not held up.

use super::{beside, setup::run_waiting};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs::File, thread};

const LIMIT_BYTES: u64 = 64 << 20;
/// Once a file's times have been asked for, Linux stamps its next write afresh, and the next sync must also save that.
const LOOK_EVERY: Duration = Duration::from_millis(20);
const WAIT_FOR_READERS: Duration = Duration::from_secs(1);
/// SQLite waits on a reader's slot even after newer readers have taken it over, and only a fresh try sees that.
const ONE_TRY: Duration = Duration::from_millis(20);
/// A reader that outlasts the wait, such as a backup, is not waited for again this soon.
const RESPITE: Duration = Duration::from_secs(10);

pub(super) struct Log {
    path: PathBuf,
    /// A file whose time, while that is in the future, tells every process of the respite.
    notice: PathBuf,
    /// Set when the disk is so full that the next commit's log has to go at once.
    pub must_empty: bool,
    looked: Option<Instant>,
}

impl Log {
    pub fn of(store: &Path) -> Self {
        Self { path: beside(store, "-wal"), notice: beside(store, ".lock"), must_empty: false, looked: None }
    }

    /// Follows a commit, which stands whether or not this works.
    pub fn bound(&mut self, sqlite: &rusqlite::Connection) {
        let empty = || drop(run_waiting(sqlite, ONE_TRY, "PRAGMA wal_checkpoint(TRUNCATE)"));
        if std::mem::take(&mut self.must_empty) {
            empty();
        }
        if self.looked.is_some_and(|looked| looked.elapsed() < LOOK_EVERY) {
            return;
        }
        let started = *self.looked.insert(Instant::now());
        if !self.is_long() || self.is_in_respite() {
            return;
        }
        while started.elapsed() < WAIT_FOR_READERS {
            let tried = Instant::now();
            empty();
            if !self.is_long() {
                return;
            }
            thread::sleep(ONE_TRY.saturating_sub(tried.elapsed()));
        }
        let _ = File::open(&self.notice).and_then(|notice| notice.set_modified(SystemTime::now() + RESPITE));
    }

    fn is_long(&self) -> bool {
        self.path.metadata().is_ok_and(|log| log.len() > LIMIT_BYTES)
    }

    fn is_in_respite(&self) -> bool {
        let end = self.notice.metadata().and_then(|notice| notice.modified());
        end.is_ok_and(|end| end.duration_since(SystemTime::now()).is_ok_and(|left| left <= RESPITE))
    }
}
