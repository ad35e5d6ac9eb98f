//! A node's private folder for results in the making, uploads and spooled output.

use parking_lot::Mutex;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io, time::Duration};

pub(super) struct Scratch {
    pub path: PathBuf,
    /// Tells later nodes that the folder is in use.
    lock: Mutex<File>,
}

impl Scratch {
    pub fn create() -> io::Result<Self> {
        match env::var_os("TMPDIR").filter(|folder| !folder.is_empty()) {
            Some(folder) => Self::create_in(&std::path::absolute(folder)?),
            // `/tmp` is often memory, which large output would fill.
            None => Self::create_in(Path::new("/var/tmp")).or_else(|_| Self::create_in(Path::new("/tmp"))),
        }
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        // A lock on a folder may be unseen by other hosts that share it.
        let prefix = format!("towpath-{}-", rustix::system::uname().nodename().to_string_lossy().replace('/', "-"));
        remove_abandoned(parent, &prefix);
        let folder =
            tempfile::Builder::new().prefix(&prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        Ok(Self { lock: claim(folder.path())?.into(), path: folder.keep() })
    }

    pub fn restore(&self) -> io::Result<&Path> {
        let mut lock = self.lock.lock();
        if !fs::symlink_metadata(&self.path).is_ok_and(|found| is_own_folder(&found)) {
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            DirBuilder::new().mode(0o700).create(&self.path)?;
            *lock = claim(&self.path)?;
        }
        Ok(&self.path)
    }
}

fn claim(folder: &Path) -> io::Result<File> {
    let lock = File::open(folder)?;
    // Where locks do not work, nobody else can take this one either.
    let _ = lock.try_lock();
    File::create(folder.join(MARK))?;
    Ok(lock)
}

fn is_own_folder(metadata: &Metadata) -> bool {
    metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw()
}

/// Made once the folder is locked, and proof that it is one of ours.
const MARK: &str = ".towpath-scratch";

/// Clears up after nodes that died together with their watchdogs, as in a power cut.
fn remove_abandoned(parent: &Path, prefix: &str) {
    const LEFT_TO_WATCHDOG: Duration = Duration::from_secs(60);
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
        let is_ours = entry.metadata().is_ok_and(|found| is_own_folder(&found));
        let made = fs::metadata(entry.path().join(MARK)).and_then(|mark| mark.modified());
        let is_old = made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > LEFT_TO_WATCHDOG));
        if is_ours && is_old && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = remove_tree(&entry.path());
        }
    }
}

/// Removes whatever is at `path`, even folders that a command made read-only. Links are not followed.
pub(in crate::runner) fn remove_tree(path: &Path) -> io::Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(()) };
    if !metadata.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            let entries = fs::read_dir(&folder)?.flatten();
            folders.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
        }
        fs::remove_dir_all(path)
    })
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_tree(&self.path);
    }
}
