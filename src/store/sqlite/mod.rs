//! The SQLite driver: one file, shared by the processes of one host.

mod connection;
mod errors;
mod hosts;
mod log;
mod queue;
mod setup;
mod statements;

use super::driver::{Connection, Database};
use super::files::{Files, Folder};
use crate::model::{Error, Result};
use connection::SqliteConnection;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub(super) fn open(path: &Path) -> Result<Arc<dyn Database>> {
    let path = setup::create_file(path)?;
    let claim = hosts::Claim::take_if_shared(&path)?;
    let file = Arc::new(StoreFile { path, claim, damage: OnceLock::new() });
    let first = setup::connect(&file)?;
    setup::migrate(&first, &file)?;
    Ok(Arc::new(Sqlite { file, first: Mutex::new(Some(first)) }))
}

struct Sqlite {
    file: Arc<StoreFile>,
    /// The connection that checked the format, kept for the first caller who wants one.
    first: Mutex<Option<rusqlite::Connection>>,
}

struct StoreFile {
    path: PathBuf,
    /// This host's right to a store on a network file system.
    claim: Option<Arc<hosts::Claim>>,
    /// Once this is found, the process writes no more, since that could spread it.
    damage: OnceLock<Error>,
}

/// The store's path with `suffix` added.
fn beside(store: &Path, suffix: &str) -> PathBuf {
    let mut name = store.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Database for Sqlite {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        let first = self.first.lock().take();
        let sqlite = first.map_or_else(|| setup::connect(&self.file), Ok)?;
        Ok(Box::new(SqliteConnection::new(sqlite, self.file.clone())))
    }

    fn files(&self) -> Arc<dyn Files> {
        Arc::new(Folder(beside(&self.file.path, ".files")))
    }

    fn damage(&self) -> Option<&Error> {
        self.file.damage.get()
    }

    fn poll_interval(&self) -> Duration {
        Duration::from_millis(25)
    }
}
