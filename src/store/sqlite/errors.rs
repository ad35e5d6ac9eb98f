//! Turns SQLite's errors into messages that say what to do.

use super::StoreFile;
use crate::model::Error;
use rusqlite::ErrorCode::*;

pub(super) fn is_busy(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed))
}

impl StoreFile {
    pub(super) fn explain(&self, error: rusqlite::Error) -> Error {
        let store = self.path.display();
        if is_busy(&error) {
            return self.locked_by(None);
        }
        Error::failed(match error.sqlite_error_code() {
            Some(NotADatabase) => return self.foreign(),
            Some(DatabaseCorrupt) => format!(
                "the store {store} is damaged ({error}) and was left as it is; restore a backup, or name another store"
            ),
            Some(DiskFull) => {
                format!("the disk that holds the store {store} is full; nothing was lost, so free some space and go on")
            }
            Some(ReadOnly | PermissionDenied) => {
                format!(
                    "the store {store} is read-only; make it, the files beside it and its folder writable, or name another store"
                )
            }
            Some(CannotOpen) => format!(
                "cannot open the store {store}; check that you may write to it and its folder, \
                 and that this process has file descriptors to spare"
            ),
            Some(SystemIoFailure) => {
                format!("cannot read or write the store {store} ({error}); check that its disk is sound and not full")
            }
            _ => format!("the store {store} failed: {error}"),
        })
    }

    pub(super) fn foreign(&self) -> Error {
        Error::failed(format!(
            "{} is not a Towpath store, or is damaged, and was left as it is; name another store",
            self.path.display()
        ))
    }

    pub(super) fn locked_by(&self, process: Option<i64>) -> Error {
        let store = self.path.display();
        Error::unavailable(match process {
            Some(pid) => format!(
                "the store {store} is locked by process {pid}, which seems to be frozen; \
                 continue it (kill -CONT {pid}) or end it"
            ),
            None => format!("the store {store} is locked by another program; end that program's transaction"),
        })
    }
}
