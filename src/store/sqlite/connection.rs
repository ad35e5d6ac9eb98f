//! Transactions on one SQLite connection.

use super::queue::{Queue, Waited};
use super::statements::{Bound, Statements};
use super::{StoreFile, beside, errors::is_busy, setup::BUSY_TIMEOUT};
use crate::model::{Result, Timestamp};
use crate::store::driver::{Access, Connection, RowSink, Table, Value, Write};
use crate::store::gate::Pass;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Readers that always overlap keep the log from starting over. Past this size, a writer waits for them.
const LOG_LIMIT_BYTES: u64 = 64 << 20;
const LOG_CHECK_INTERVAL: Duration = Duration::from_millis(250);
const WAIT_FOR_READERS: Duration = Duration::from_millis(50);

pub(super) struct SqliteConnection {
    sqlite: rusqlite::Connection,
    statements: Statements,
    queue: Queue,
    open: Option<(Access, Pass)>,
    began: Timestamp,
    log_checked: Instant,
    file: Arc<StoreFile>,
}

impl SqliteConnection {
    pub fn new(sqlite: rusqlite::Connection, file: Arc<StoreFile>) -> Result<Self> {
        // The format is known to be ours by now, so the last one to leave may fold the log into the file.
        sqlite.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false).map_err(|error| file.explain(error))?;
        Ok(Self {
            sqlite,
            statements: Statements::default(),
            queue: Queue::new(beside(&file.path, ".lock")),
            open: None,
            began: Timestamp::default(),
            log_checked: Instant::now(),
            file,
        })
    }

    fn run(&self, sql: &str) -> Result<()> {
        run(&self.sqlite, sql).map_err(|error| self.file.explain(error))
    }

    fn lock(&mut self) -> Result<()> {
        let try_lock = || match waiting_at_most(&self.sqlite, Duration::ZERO, "BEGIN IMMEDIATE") {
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

    fn bound_log(&mut self) {
        if self.log_checked.elapsed() < LOG_CHECK_INTERVAL {
            return;
        }
        if beside(&self.file.path, "-wal").metadata().is_ok_and(|log| log.len() > LOG_LIMIT_BYTES) {
            // The commit stands whether or not this works, and the next check tries again.
            let _ = waiting_at_most(&self.sqlite, WAIT_FOR_READERS, "PRAGMA wal_checkpoint(TRUNCATE)");
        }
        self.log_checked = Instant::now();
    }
}

fn run(sqlite: &rusqlite::Connection, sql: &str) -> rusqlite::Result<()> {
    let mut statement = sqlite.prepare_cached(sql)?;
    let mut rows = statement.raw_query();
    while rows.next()?.is_some() {}
    Ok(())
}

fn waiting_at_most(sqlite: &rusqlite::Connection, wait: Duration, sql: &str) -> rusqlite::Result<()> {
    sqlite.busy_timeout(wait)?;
    let result = run(sqlite, sql);
    sqlite.busy_timeout(BUSY_TIMEOUT).and(result)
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
        self.run("PRAGMA incremental_vacuum(2048)")?;
        let free = self.sqlite.query_row("PRAGMA freelist_count", [], |row| row.get::<_, i64>(0));
        Ok(free.map_err(|error| self.file.explain(error))? > 0)
    }

    fn commit(&mut self) -> Result<()> {
        self.confirm_host()?;
        self.run("COMMIT")?;
        if let Some((Access::Write { .. }, _pass)) = self.open.take() {
            self.bound_log();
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
