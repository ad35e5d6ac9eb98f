//! Moves files between an attempt's folders and the result store.

use super::Trouble;
use super::shelf::{Digesting, Shelf};
use crate::model::{Content, Error, ErrorCode, NamedResult, Part, bounds};
use crate::runner::supervisor::remove_tree;
use crate::store::files::{self, Files};
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{collections::BTreeMap, ffi::CString, ops::Range, sync::Arc};

/// A folder that is used for item after item, and is known to be untouched for the price of one `stat`.
pub(super) struct Folder {
    pub path: PathBuf,
    name: CString,
    /// `None` until it has been made.
    mode: Option<u32>,
}

impl Folder {
    pub fn at(path: PathBuf) -> Result<Self, Trouble> {
        let name =
            CString::new(path.as_os_str().as_encoded_bytes()).map_err(|error| Trouble::of_scratch(error.into()))?;
        let mut folder = Self { path, name, mode: None };
        folder.clear()?;
        Ok(folder)
    }

    /// Any change sets the folder's time to the present, from the zero at which `clear` left it.
    pub fn is_untouched(&self) -> bool {
        let stat = rustix::fs::lstat(&*self.name);
        stat.is_ok_and(|stat| stat.st_mtime == 0 && self.mode.map(u64::from) == Some(u64::from(stat.st_mode)))
    }

    pub fn clear(&mut self) -> Result<(), Trouble> {
        let make = |path: &Path| {
            remove_tree(path)?;
            fs::create_dir(path)?;
            let folder = File::open(path)?;
            folder.set_modified(SystemTime::UNIX_EPOCH)?;
            Ok(folder.metadata()?.mode())
        };
        self.mode = None;
        self.mode = Some(make(&self.path).map_err(Trouble::of_scratch)?);
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = remove_tree(&self.path);
    }
}

/// What the store already holds of one attempt's result files.
#[derive(Default)]
pub(super) struct Inventory(BTreeMap<String, Stored>);

/// The start of a file.
#[derive(Default)]
struct Stored {
    parts: Vec<Part>,
    /// `None` at an attempt's end, when there will be nothing to compare it with.
    digest: Option<Sha256>,
    /// While the file has this stamp, it has not been written to.
    stamp: Option<Stamp>,
}

type Stamp = (u64, u64, i64, i64);

fn stamp(metadata: &Metadata) -> Option<Stamp> {
    // File times are coarse: a second write this soon after the first might not move them.
    const SETTLED: Duration = Duration::from_secs(2);
    let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime().try_into().ok()?);
    (changed.elapsed().ok()? > SETTLED)
        .then(|| (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}

impl Inventory {
    /// Puts a checkpoint's result files back.
    pub fn restore(results: &[NamedResult], folder: &Path, files: &Arc<dyn Files>) -> Result<Self, Trouble> {
        let mut inventory = Self::default();
        for result in results {
            let path = fetch(result, folder, files)?;
            let parts = result.content.parts.clone();
            let digest =
                File::open(path).and_then(|mut file| digest(&mut file, &parts)).map_err(Trouble::of_scratch)?;
            inventory.0.insert(result.name.clone(), Stored { parts, digest: Some(digest), stamp: None });
        }
        Ok(inventory)
    }

    /// The regular files in and below `folder`. Of a file that has only grown, only the new end is stored.
    pub fn collect(&mut self, folder: &Path, shelf: &Shelf) -> Result<Vec<NamedResult>, Trouble> {
        let mut room = bounds::INLINE_RESULTS_BYTES;
        let mut results = Vec::new();
        for name in list(folder)? {
            let unreadable = |error| Trouble::of(format_args!("read the result {name:?}"), &error, Trouble::Item);
            let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let mut file = match rustix::fs::open(folder.join(&name), flags, Mode::empty()) {
                // A command that is still running may rename its files at any time.
                Err(rustix::io::Errno::NOENT) => continue,
                opened => File::from(opened.map_err(|errno| unreadable(errno.into()))?),
            };
            let mut stored = self.0.remove(&name).unwrap_or_default();
            let new = stored.skip(&mut file).map_err(unreadable)?;
            let (new_bytes, mut tail) = (new.end - new.start, Vec::new());
            if new_bytes <= room.min(bounds::INLINE_BYTES) as u64 {
                room -= file.take(new_bytes).read_to_end(&mut tail).map_err(unreadable)?;
            } else {
                stored.parts.push(shelf.put(&file, new, &mut stored.digest)?);
            }
            results.push(NamedResult::new(name.clone(), Content { parts: stored.parts.clone(), tail: tail.into() }));
            self.0.insert(name, stored);
        }
        Ok(results)
    }
}

impl Stored {
    /// Moves past what is stored, or forgets that if the file no longer starts with it. Gives what follows.
    fn skip(&mut self, file: &mut File) -> io::Result<Range<u64>> {
        let metadata = file.metadata()?;
        let is_unwritten = self.stamp.is_some() && self.stamp == stamp(&metadata);
        self.stamp = stamp(&metadata);
        let expected = self.digest.clone().map(Sha256::finalize);
        if !is_unwritten && expected != Some(digest(file, &self.parts)?.finalize()) {
            (self.parts, self.digest) = (Vec::new(), Some(Sha256::new()));
        }
        let start = file.seek(io::SeekFrom::Start(self.parts.iter().map(|part| part.size).sum()))?;
        Ok(start..metadata.len().max(start))
    }
}

fn digest(file: &mut File, parts: &[Part]) -> io::Result<Sha256> {
    let mut digest = Sha256::new();
    io::copy(&mut Digesting(file.take(parts.iter().map(|part| part.size).sum()), Some(&mut digest)), &mut io::sink())?;
    Ok(digest)
}

/// The relative paths of regular files, in order. Links and special files are passed over.
fn list(root: &Path) -> Result<Vec<String>, Trouble> {
    let unreadable = |error| Trouble::of("read the results folder", &error, Trouble::Item);
    let is_folder = fs::symlink_metadata(root).is_ok_and(|metadata| metadata.is_dir());
    let (mut names, mut folders) = (Vec::new(), Vec::from_iter(is_folder.then(String::new)));
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder)).map_err(unreadable)? {
            let (name, kind) =
                entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))).map_err(unreadable)?;
            let Some(name) = name.to_str() else {
                return Err(Trouble::Item(format!("the result {name:?} needs a name in UTF-8")));
            };
            if kind.is_dir() {
                folders.push(format!("{folder}{name}/"));
            } else if kind.is_file() {
                names.push(format!("{folder}{name}"));
            }
            if names.len().max(folders.len()) > bounds::RESULTS_PER_ITEM {
                let limit = bounds::RESULTS_PER_ITEM;
                return Err(Trouble::Item(format!(
                    "an item may leave at most {limit} results; put them in an archive"
                )));
            }
        }
    }
    names.sort_unstable();
    Ok(names)
}

/// Copies a stored file into `folder`, under its own name.
pub(super) fn fetch(stored: &NamedResult, folder: &Path, files: &Arc<dyn Files>) -> Result<PathBuf, Trouble> {
    let path = folder.join(&stored.name);
    let copy = || {
        if !NamedResult::is_valid_name(&stored.name) {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let mut file = io::BufWriter::with_capacity(256 * 1024, File::create(&path)?);
        io::copy(&mut files::read(files.clone(), stored.content.clone(), 0..u64::MAX), &mut file)?;
        io::Write::flush(&mut file)
    };
    copy().map_err(|error| {
        let is_outage =
            error.get_ref().and_then(|error| error.downcast_ref()).map(Error::code) == Some(ErrorCode::Unavailable);
        let blame = if is_outage { Trouble::Machine } else { Trouble::Item };
        Trouble::of(format_args!("fetch the file {:?}", stored.name), &error, blame)
    })?;
    Ok(path)
}
