//! One SQLite store without syncs, reached through connections that keep a fake clock and fail on demand.

use crate::model::{Error, Result, Timestamp};
use crate::store::driver::{Access, Connection, RowSink, Table, Value, Write};
use crate::store::{self, Store};
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};

/// Transactions never overlap in a simulation, so all of its processes can share one real connection.
#[derive(Clone)]
pub struct Wire(Arc<Mutex<State>>);

struct State {
    sqlite: Box<dyn Connection>,
    now: Timestamp,
    fault: Option<Fault>,
    _folder: tempfile::TempDir,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The statement after this many more fails.
    Statement(u32),
    Commit,
}

impl Wire {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut sqlite = store::open(&folder.path().join("store.db").into(), None).unwrap().connect().unwrap();
        for setting in ["synchronous = OFF", "locking_mode = EXCLUSIVE", "journal_mode = MEMORY"] {
            sqlite.execute(&format!("PRAGMA {setting}"), &[]).unwrap();
        }
        let now = Timestamp::from_millis(1_800_000_000_000);
        Self(Arc::new(Mutex::new(State { sqlite, now, fault: None, _folder: folder })))
    }

    pub fn store(&self) -> Store {
        Store::new(Box::new(self.clone()))
    }

    pub fn time(&self) -> Timestamp {
        self.0.lock().now
    }

    pub fn advance(&self, length: Duration) {
        let mut state = self.0.lock();
        state.now = state.now + length;
    }

    pub fn arm(&self, fault: Option<Fault>) {
        self.0.lock().fault = fault;
    }

    pub fn count_rows(&self, table: &str) -> usize {
        let mut count = 0;
        let mut read = |_, row: &dyn store::driver::Row| row.int(0).map(|rows| count = rows.unwrap() as usize);
        self.0.lock().sqlite.query(&format!("SELECT count(*) FROM {table}"), &[&[]], &mut read).unwrap();
        count
    }

    fn statement(&self, run: impl FnOnce(&mut dyn Connection) -> Result<()>) -> Result<()> {
        let mut state = self.0.lock();
        match &mut state.fault {
            Some(Fault::Statement(0)) => return Err(Error::unavailable("the connection was cut")),
            Some(Fault::Statement(left)) => *left -= 1,
            _ => {}
        }
        run(&mut *state.sqlite)
    }
}

impl Connection for Wire {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.statement(|sqlite| sqlite.begin(access))
    }

    fn now(&mut self) -> Result<Timestamp> {
        Ok(self.time())
    }

    fn query(&mut self, sql: &str, sets: &[&[Value<'_>]], each: &mut RowSink<'_>) -> Result<()> {
        self.statement(|sqlite| sqlite.query(sql, sets, each))
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.statement(|sqlite| sqlite.execute(sql, params))
    }

    fn write(&mut self, table: &'static Table, write: Write, values: &[Value<'_>]) -> Result<()> {
        self.statement(|sqlite| sqlite.write(table, write, values))
    }

    fn commit(&mut self) -> Result<()> {
        let mut state = self.0.lock();
        if state.fault == Some(Fault::Commit) {
            return Err(Error::unavailable("the commit failed"));
        }
        state.sqlite.commit()
    }

    fn rollback(&mut self) {
        self.0.lock().sqlite.rollback();
    }
}
