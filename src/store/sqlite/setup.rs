//! Creates the file, sets up connections to it, and brings its format up to date.

use super::{StoreFile, beside, errors::is_busy};
use crate::model::{Error, Result};
use crate::store::driver::{MIGRATIONS, migrations_after};
use crate::store::{files::create_private_folder, shortage};
use parking_lot::Mutex;
use rusqlite::config::DbConfig::{SQLITE_DBCONFIG_ENABLE_QPSG, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE};
use rusqlite::{Connection, OpenFlags};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs::File, io, thread};

const APPLICATION_ID: i64 = i32::from_be_bytes(*b"Towp") as i64;
/// How long SQLite itself waits, for the locks that [`super::queue`] does not cover.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = OFF;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -2048;
    PRAGMA journal_size_limit = 16777216;";

/// Makes an empty private file if there is none, and returns its real path. SQLite gives its own files the same mode.
pub(super) fn create_file(path: &Path) -> Result<PathBuf> {
    // Closing a file drops all of the process's locks on it, so no other thread may start to use it before that.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    let create = || {
        let path = std::path::absolute(path)?;
        path.parent().map_or(Ok(()), create_private_folder)?;
        if !path.exists() {
            File::options().append(true).create(true).mode(0o600).open(&path)?;
        }
        if !path.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        path.canonicalize()
    };
    create().map_err(|error| {
        let remedy = shortage::remedy(&error).unwrap_or("name a file that you may write to");
        Error::failed(format!("cannot use {} as a store: {error}; {remedy}", path.display()))
    })
}

pub(super) fn connect(file: &StoreFile) -> Result<Connection> {
    // SQLite takes a file of one byte to be empty, and would write over it.
    if file.path.metadata().is_ok_and(|file| file.len() == 1) {
        return Err(file.foreign());
    }
    // Even to read, SQLite would make the log and its index. They would stay behind, as read-only as the store.
    if !beside(&file.path, "-wal").exists() {
        file.check_writable()?;
    }
    let connect = || {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let sqlite = Connection::open_with_flags(&file.path, flags)?;
        sqlite.busy_timeout(BUSY_TIMEOUT)?;
        sqlite.set_prepared_statement_cache_capacity(256);
        // Otherwise a statement is planned afresh whenever a bound value could change its plan.
        sqlite.set_db_config(SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // Closing must not write to a file that turns out to be damaged or somebody else's.
        sqlite.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        rusqlite::vtab::array::load_module(&sqlite)?;
        sqlite.execute_batch(SETTINGS)?;
        if file.claim.is_some() {
            // A rollback journal commits by being deleted, and only this level syncs the deletion.
            sqlite.execute_batch("PRAGMA synchronous = EXTRA")?;
        }
        Ok(sqlite)
    };
    connect().map_err(|error| file.explain(error))
}

pub(super) fn run(sqlite: &Connection, sql: &str) -> rusqlite::Result<()> {
    let mut statement = sqlite.prepare_cached(sql)?;
    let mut rows = statement.raw_query();
    while rows.next()?.is_some() {}
    Ok(())
}

pub(super) fn run_waiting(sqlite: &Connection, longest: Duration, sql: &str) -> rusqlite::Result<()> {
    sqlite.busy_timeout(longest)?;
    let result = run(sqlite, sql);
    sqlite.busy_timeout(BUSY_TIMEOUT).and(result)
}

/// Tries again while others are doing the same, because SQLite does not wait for a change of journal mode.
pub(super) fn migrate(sqlite: &Connection, file: &StoreFile) -> Result<()> {
    let started = Instant::now();
    loop {
        let result = try_migrate(sqlite, file);
        if !sqlite.is_autocommit() {
            let _ = sqlite.execute_batch("ROLLBACK");
        }
        match result {
            Ok(()) => return Ok(()),
            Err(Stop::Refused(error)) => return Err(error),
            Err(Stop::Sqlite(error)) if is_busy(&error) && started.elapsed() < BUSY_TIMEOUT => {
                thread::sleep(Duration::from_millis(fastrand::u64(1..10)));
            }
            Err(Stop::Sqlite(error)) => return Err(file.explain(error)),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Stop {
    Sqlite(#[from] rusqlite::Error),
    Refused(#[from] Error),
}

fn try_migrate(sqlite: &Connection, file: &StoreFile) -> Result<(), Stop> {
    sqlite.execute_batch("BEGIN")?;
    let needed = needed_migrations(sqlite, file)?;
    sqlite.execute_batch("COMMIT")?;
    if needed.len() == MIGRATIONS.len() {
        sqlite.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    // The write-ahead log needs shared memory, which network file systems do not give.
    let journal = if file.claim.is_some() { "DELETE" } else { "WAL" };
    sqlite.pragma_update(None, "journal_mode", journal)?;
    if !needed.is_empty() {
        sqlite.execute_batch("BEGIN IMMEDIATE")?;
        for migration in needed_migrations(sqlite, file)? {
            sqlite.execute_batch(migration)?;
        }
        let version = MIGRATIONS.len();
        sqlite.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version}; COMMIT"
        ))?;
    }
    Ok(())
}

fn needed_migrations(sqlite: &Connection, file: &StoreFile) -> Result<&'static [&'static str], Stop> {
    let number = |sql| sqlite.query_row(sql, [], |row| row.get::<_, i64>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION_ID, version) => Ok(migrations_after(version, &file.path.display())?),
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(MIGRATIONS),
        _ => Err(file.foreign().into()),
    }
}
