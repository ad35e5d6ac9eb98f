//! Result files in a folder, one subfolder for each group.

use super::Files;
use crate::model::{Error, Result, Timestamp};
use crate::store::shortage;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{collections::BTreeSet, ops::Range, thread};

const WRITE_BUFFER_BYTES: usize = 128 * 1024;
/// A reader may be half-way through an answer, and so cannot be told to try again.
const OPEN_RETRIED_FOR: Duration = Duration::from_secs(10);

/// The folder is made when the first file is put in it.
pub(crate) struct Folder(pub PathBuf);

impl Folder {
    fn error(&self, action: &str, name: &str, error: io::Error) -> Error {
        let message = format!("cannot {action} {}: {error}", self.0.join(name).display());
        match shortage::remedy(&error) {
            Some(remedy) => Error::unavailable(format!("{message}; {remedy}")),
            None => Error::failed(message),
        }
    }
}

impl Files for Folder {
    // No row names the key until this returns, so a half-written file is never read, and is swept like any orphan.
    fn put(&self, key: &str, source: &mut dyn Read) -> Result<u64> {
        let path = self.0.join(key);
        let file = create(&path).map_err(|error| self.error("create", key, error))?;
        fill(&file, source).and_then(|size| sync_parent(&path).map(|()| size)).map_err(|error| {
            let _ = fs::remove_file(&path);
            self.error("write", key, error)
        })
    }

    fn open(&self, key: &str, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let started = Instant::now();
        let mut file = loop {
            match File::open(self.0.join(key)) {
                Err(error) if shortage::remedy(&error).is_some() && started.elapsed() < OPEN_RETRIED_FOR => {
                    thread::sleep(Duration::from_millis(20));
                }
                opened => break opened.map_err(|error| self.error("open", key, error))?,
            }
        };
        file.seek(SeekFrom::Start(range.start)).map_err(|error| self.error("read", key, error))?;
        Ok(Box::new(file.take(range.end.saturating_sub(range.start))))
    }

    fn list(&self, group: &str) -> Result<Vec<(String, Timestamp)>> {
        let list = || {
            let mut found = Vec::new();
            for entry in unless_gone(fs::read_dir(self.0.join(group)))?.into_iter().flatten() {
                let entry = entry?;
                let Some(metadata) = unless_gone(entry.metadata())? else { continue };
                let written = jiff::Timestamp::try_from(metadata.modified()?).map_err(io::Error::other)?;
                found.push((format!("{group}/{}", entry.file_name().display()), written.into()));
            }
            Ok(found)
        };
        list().map_err(|error| self.error("list", group, error))
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        for key in keys {
            unless_gone(fs::remove_file(self.0.join(key))).map_err(|error| self.error("delete", key, error))?;
        }
        for group in keys.iter().filter_map(|key| Some(key.split_once('/')?.0)).collect::<BTreeSet<_>>() {
            // This fails, as it should, while the group has other files.
            let _ = fs::remove_dir(self.0.join(group));
        }
        Ok(())
    }
}

/// Makes the file's folder too, and again if a `delete` of the group's last file takes it away meanwhile.
fn create(path: &Path) -> io::Result<File> {
    let create = || File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    for _ in 0..8 {
        match unless_gone(create())? {
            Some(file) => return Ok(file),
            None => path.parent().map_or(Ok(()), create_private_folder)?,
        }
    }
    create()
}

fn fill(file: &File, source: &mut dyn Read) -> io::Result<u64> {
    let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
    let size = io::copy(source, &mut writer)?;
    writer.into_inner()?.sync_all()?;
    Ok(size)
}

/// Durably makes a folder and its missing ancestors, for this user alone.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    missing.into_iter().try_for_each(sync_parent)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    match path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all()) {
        // POSIX lets a file system refuse to sync a folder, as some SMB and FUSE ones do.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_file_system_that_cannot_sync_folders_is_no_error() {
        assert!(File::open("/proc").unwrap().sync_all().is_err());
        sync_parent(Path::new("/proc/self")).unwrap();
    }
}
