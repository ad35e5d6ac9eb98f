//! Transactions on one SQLite connection.

use super::queue::{Queue, Waited};
use super::setup::{run, run_waiting};
use super::statements::{Bound, Statements};
use super::{StoreFile, beside, errors::is_busy, log::Log};
use crate::model::{Result, Timestamp};
use crate::store::driver::{Access, Connection, RowSink, Table, Value, Write};
use crate::store::gate::Pass;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rustix::fs::statvfs;
use std::{ops::RangeInclusive, sync::Arc, time::Duration};

/// Each page that is given back first passes through the log, so a step takes no more than a share of the free room.
const SHRINK_PAGES: RangeInclusive<u64> = 16..=2048;
const ROOM_PER_PAGE: u64 = 4 * 4096;

pub(super) struct SqliteConnection {
    sqlite: rusqlite::Connection,
    statements: Statements,
    queue: Queue,
    log: Log,
    open: Option<(Access, Pass)>,
    began: Timestamp,
    file: Arc<StoreFile>,
}

impl SqliteConnection {
    pub fn new(sqlite: rusqlite::Connection, file: Arc<StoreFile>) -> Self {
        let (queue, log) = (Queue::new(beside(&file.path, ".lock")), Log::of(&file.path));
        Self { sqlite, statements: Statements::default(), queue, log, open: None, began: Timestamp::default(), file }
    }

    fn run(&self, sql: &str) -> Result<()> {
        run(&self.sqlite, sql).map_err(|error| self.file.explain(error))
    }

    fn lock(&mut self) -> Result<()> {
        if let Some(damage) = self.file.damage.get() {
            return Err(damage.clone());
        }
        let try_lock = || match run_waiting(&self.sqlite, Duration::ZERO, "BEGIN IMMEDIATE") {
            Err(error) if is_busy(&error) => Ok(false),
            other => other.map(|()| true).map_err(|error| self.file.explain(error)),
        };
        match self.queue.wait(try_lock)? {
            Waited::Won => Ok(()),
            Waited::Stuck { process } => Err(self.file.locked_by(process)),
        }
    }

    fn confirm_host(&self) -> Result<()> {
        self.file.claim.as_ref().map_or(Ok(()), |claim| claim.confirm())
    }
}

/// The last one to leave a sound store folds the log into the file.
impl Drop for SqliteConnection {
    fn drop(&mut self) {
        let _ = self.sqlite.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, self.file.damage.get().is_some());
    }
}

impl Connection for SqliteConnection {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.confirm_host()?;
        let pass = Pass::take(access);
        match access {
            Access::Read => self.run("BEGIN")?,
            Access::Write { .. } => self.lock()?,
        }
        self.open = Some((access, pass));
        self.began = jiff::Timestamp::now().into();
        Ok(())
    }

    fn now(&mut self) -> Result<Timestamp> {
        Ok(self.began)
    }

    fn query(&mut self, sql: &str, sets: &[&[Value<'_>]], each: &mut RowSink<'_>) -> Result<()> {
        let explain = |error| self.file.explain(error);
        let mut statement = Bound::new(self.sqlite.prepare_cached(self.statements.spell(sql)).map_err(explain)?);
        for (index, set) in sets.iter().enumerate() {
            let mut rows = statement.bind(set).map_err(explain)?.raw_query();
            while let Some(row) = rows.next().map_err(explain)? {
                each(index, row)?;
            }
        }
        Ok(())
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.query(sql, &[params], &mut |_, _| Ok(()))
    }

    fn write(&mut self, table: &'static Table, write: Write, values: &[Value<'_>]) -> Result<()> {
        self.statements.write(&self.sqlite, table, write, values).map_err(|error| self.file.explain(error))
    }

    fn shrink(&mut self) -> Result<bool> {
        let room = statvfs(&self.file.path).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        let pages = (room / ROOM_PER_PAGE).clamp(*SHRINK_PAGES.start(), *SHRINK_PAGES.end());
        self.log.must_empty = pages < *SHRINK_PAGES.end();
        self.run(&format!("PRAGMA incremental_vacuum({pages})"))?;
        let free = self.sqlite.query_row("PRAGMA freelist_count", [], |row| row.get::<_, i64>(0));
        Ok(free.map_err(|error| self.file.explain(error))? > 0)
    }

    fn commit(&mut self) -> Result<()> {
        self.confirm_host()?;
        self.run("COMMIT")?;
        if let Some((Access::Write { .. }, _pass)) = self.open.take() {
            self.log.bound(&self.sqlite);
            self.queue.leave();
        }
        Ok(())
    }

    fn rollback(&mut self) {
        // After some errors, such as a full disk, SQLite has rolled back by itself.
        if !self.sqlite.is_autocommit() {
            let _ = self.run("ROLLBACK");
        }
        self.queue.leave();
        self.open = None;
    }
}
