//! The result store: where output that is too large for a row is kept.

#[cfg(any(feature = "postgres", feature = "s3"))]
pub(super) mod blocks;
mod folder;
mod place;
mod reader;
#[cfg(feature = "s3")]
mod s3;

pub(super) use folder::Folder;
#[cfg(feature = "sqlite")]
pub(super) use folder::create_private_folder;
pub(super) use place::attach;
pub(crate) use reader::read;

use crate::model::{Result, Timestamp};
use std::{io::Read, ops::Range};

/// Files that are written once, under keys of the form `group/name`. Every call blocks.
///
/// A group is a job's number, or `uploads`. Both parts hold only ASCII letters, digits and `-`.
pub(crate) trait Files: Send + Sync {
    /// Stores all of `source` durably, in bounded memory, and returns its size.
    fn put(&self, key: &str, source: &mut dyn Read) -> Result<u64>;

    fn open(&self, key: &str, range: Range<u64>) -> Result<Box<dyn Read + Send>>;

    /// The keys in a group, each with the time when it was written.
    fn list(&self, group: &str) -> Result<Vec<(String, Timestamp)>>;

    /// A key that is already gone is no error.
    fn delete(&self, keys: &[String]) -> Result<()>;

    /// Fails unless this process sees the same files as the store's other users. A node asks before it takes work.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}
