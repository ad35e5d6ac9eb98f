//! Turns SQLite's errors into messages that say what to do.

use super::{StoreFile, beside};
use crate::model::{Error, Result};
use rusqlite::ErrorCode::*;
use rustix::fs::{Access, AtFlags, CWD, accessat, statvfs};

pub(super) fn is_busy(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed))
}

impl StoreFile {
    /// SQLite does not say why it could not open or write a file, so the file system is asked.
    pub(super) fn explain(&self, error: rusqlite::Error) -> Error {
        let (store, code) = (self.path.display(), error.sqlite_error_code());
        if matches!(code, Some(ReadOnly | PermissionDenied | CannotOpen | SystemIoFailure))
            && let Err(refusal) = self.check_writable()
        {
            return refusal;
        }
        match code {
            _ if is_busy(&error) => self.locked_by(None),
            Some(NotADatabase) => self.damage.get_or_init(|| self.foreign()).clone(),
            Some(DatabaseCorrupt) => self.damaged(&error),
            Some(DiskFull) => self.full(),
            Some(CannotOpen | SystemIoFailure) if self.has_no_room() => self.full(),
            Some(CannotOpen) => Error::unavailable(format!(
                "cannot open the store {store}, most likely for want of a file descriptor; raise ulimit -n"
            )),
            Some(OutOfMemory) => Error::unavailable(format!("no memory is left to use the store {store}; free some")),
            Some(SystemIoFailure) => Error::failed(format!(
                "cannot read or write the store {store} ({error}); check that its disk is sound and within your quota"
            )),
            _ => Error::failed(format!("the store {store} failed: {error}")),
        }
    }

    /// Names the first of the store's files, or its folder, that this user may not write to.
    pub(super) fn check_writable(&self) -> Result<()> {
        let companions = ["-wal", "-shm"].map(|suffix| beside(&self.path, suffix));
        for path in self.path.ancestors().take(2).chain(companions.iter().map(AsRef::as_ref)) {
            match accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS) {
                // A companion is there only while the store is in use.
                Err(rustix::io::Errno::NOENT) if path != self.path => {}
                Err(cause) => {
                    return Err(Error::failed(format!(
                        "cannot use the store {}, since {} cannot be written: {cause}; \
                         make it writable, or work on a copy of the store",
                        self.path.display(),
                        path.display()
                    )));
                }
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn has_no_room(&self) -> bool {
        statvfs(&self.path).is_ok_and(|disk| {
            [(disk.f_blocks, disk.f_bavail), (disk.f_files, disk.f_favail)]
                .iter()
                .any(|&(all, free)| all > 0 && free == 0)
        })
    }

    fn full(&self) -> Error {
        Error::failed(format!("the disk that holds the store {} is full; free some space there", self.path.display()))
    }

    fn damaged(&self, cause: &rusqlite::Error) -> Error {
        let message = format!(
            "the store {} is damaged ({cause}) and was left as it is; restore a backup, or name another store",
            self.path.display()
        );
        self.damage.get_or_init(|| Error::failed(message)).clone()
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
