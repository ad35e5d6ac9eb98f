//! The store's write lock, and commits whose fate is always known.
//!
//! Winning the lock also writes a receipt. If the answer to COMMIT is lost, the writer wins the lock again, which
//! proves that the old transaction is over, and looks for the receipt. Transaction ids would not do: after a crash,
//! PostgreSQL gives out again those that never reached its disk.

use super::request::{Request, spell, spell_write};
use super::session::{BEGIN_READ, BEGIN_WRITE, Session, UNHURRIED};
use super::{Server, errors::Fault, notices, schema};
use crate::model::{Error, Result, Timestamp};
use crate::store::driver::{Access, Connection, Row, RowSink, Table, Value, Write};
use crate::store::gate::Pass;
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};
use std::{sync::Arc, thread};
use tokio_postgres::error::SqlState;

/// The key of the advisory lock, which is per database.
pub(super) const LOCK: i64 = i64::from_be_bytes(*b"\0towpath");

const CLOCK: &str = "SELECT (date_part('epoch', clock_timestamp()) * 1e6)::bigint";
const WIN_LOCK: &str = "
    INSERT INTO receipts (issued, writer)
    SELECT (date_part('epoch', clock_timestamp()) * 1e6)::bigint, $2 FROM pg_advisory_xact_lock($1)
    RETURNING issued";
const FIND_RECEIPT: &str = "SELECT 1 FROM receipts WHERE issued = $1 AND writer = $2";
const DROP_RECEIPTS: &str = "DELETE FROM receipts WHERE issued = ANY($1) AND writer = $2";
/// A process leaves its last few receipts behind.
const DROP_OLD_RECEIPTS: &str = "DELETE FROM receipts WHERE issued < $1 - 30 * 86400e6::bigint";
const MOST_RECEIPTS: usize = 128;

/// PostgreSQL's own idle timeout misses a client that stops in the middle of a statement or of reading an answer.
const END_SILENT_HOLDER: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = $1
        AND datname = current_database() AND wait_event_type = 'Client'
        AND state_change < clock_timestamp() - $2 * interval '1 millisecond'";

pub(super) struct PostgresConnection {
    session: Session,
    open: Option<Open>,
    /// Those of earlier commits, which are deleted many at a time.
    receipts: Vec<i64>,
    last_notice: Option<Instant>,
    writes: FxHashMap<(&'static str, Write, bool), Arc<str>>,
}

struct Open {
    access: Access,
    clock: Clock,
    _pass: Pass,
}

#[derive(Clone, Copy)]
enum Clock {
    /// The answer to the request in this place will tell.
    Asked(usize),
    Micros(i64),
}

impl PostgresConnection {
    pub fn new(server: Arc<Server>) -> Self {
        let session = Session::new(server);
        Self { session, open: None, receipts: Vec::new(), last_notice: None, writes: FxHashMap::default() }
    }

    fn start(&mut self, access: Access) -> Result<(), Fault> {
        let (begin, patience, first) = match access {
            Access::Read => (BEGIN_READ, UNHURRIED, Request::new(CLOCK, &[])),
            Access::Write { patience } => {
                (BEGIN_WRITE, patience, Request::new(WIN_LOCK, &[Value::Int(LOCK), self.writer()]))
            }
        };
        self.open = None;
        self.session.begin(begin, patience)?;
        self.open = Some(Open { access, clock: Clock::Asked(self.session.hold(first)), _pass: Pass::take(access) });
        Ok(())
    }

    fn writer(&self) -> Value<'static> {
        Value::Int(self.session.server.name)
    }

    /// Sends what is held and then `requests`, whose rows go to `each`.
    fn ask(&mut self, requests: impl IntoIterator<Item = Request>, each: &mut RowSink<'_>) -> Result<(), Fault> {
        let open = self.open.as_mut().ok_or_else(no_transaction)?;
        let first = self.session.next_place();
        for request in requests {
            self.session.hold(request);
        }
        let result = self.session.flush(&mut |place, row| {
            if matches!(open.clock, Clock::Asked(asked) if asked == place) {
                open.clock = Clock::Micros(row.int(0)?.unwrap_or_default());
            }
            place.checked_sub(first).map_or(Ok(()), |index| each(index, row))
        });
        if let Err(fault) = &result
            && let Some(Open { access: Access::Write { patience }, .. }) = self.open.take()
            && fault.is(&SqlState::LOCK_NOT_AVAILABLE)
        {
            // If this fails too, the next wait for the lock leads here again.
            let _ = self.end_silent_holder(patience);
        }
        result
    }

    fn end_silent_holder(&mut self, patience: Duration) -> Result<(), Fault> {
        self.session.begin(BEGIN_READ, patience)?;
        self.session
            .hold(Request::new(END_SILENT_HOLDER, &[Value::Int(LOCK), Value::Int(patience.as_millis() as i64)]));
        self.session.commit(None, &mut |_, _| Ok(()))
    }

    fn micros(&mut self) -> Result<i64, Fault> {
        if let Some(Open { clock: Clock::Asked(_), .. }) = self.open {
            self.ask([], &mut |_, _| Ok(()))?;
        }
        match self.open {
            Some(Open { clock: Clock::Micros(micros), .. }) => Ok(micros),
            _ => Err(no_transaction().into()),
        }
    }

    fn commit_write(&mut self, patience: Duration) -> Result<(), Fault> {
        let receipt = self.micros()?;
        if self.last_notice.is_none() {
            self.session.hold(Request::new(DROP_OLD_RECEIPTS, &[Value::Int(receipt)]));
        }
        if self.receipts.len() >= MOST_RECEIPTS {
            self.session.hold(Request::new(DROP_RECEIPTS, &[Value::Ints(&self.receipts), self.writer()]));
            self.receipts.clear();
        }
        let notice = notices::due(&self.session.server, &mut self.last_notice);
        let result = self.session.commit(notice, &mut |_, _| Ok(()));
        self.open = None;
        match result {
            Err(fault) if fault.is_refusal() || !self.was_committed(receipt, patience) => return Err(fault),
            _ => self.receipts.push(receipt),
        }
        schema::count_commit(&self.session.server);
        Ok(())
    }

    /// Waits for as long as it takes, since either guess could double a job or lose one.
    fn was_committed(&mut self, receipt: i64, patience: Duration) -> bool {
        let mut warned = false;
        loop {
            match self.find_receipt(receipt, patience) {
                Ok(found) => return found,
                Err(gone) if gone.is(&SqlState::INVALID_CATALOG_NAME) || gone.is(&SqlState::UNDEFINED_TABLE) => {
                    return false;
                }
                Err(fault) if !std::mem::replace(&mut warned, true) => {
                    let store = &self.session.server.address.shown;
                    tracing::warn!("waiting for the store {store} to say whether the last commit was kept: {fault}");
                }
                Err(_) => {}
            }
            self.rollback();
            thread::sleep(Duration::from_millis(fastrand::u64(100..300)));
        }
    }

    fn find_receipt(&mut self, receipt: i64, patience: Duration) -> Result<bool, Fault> {
        let mut found = false;
        self.start(Access::Write { patience })?;
        self.ask([Request::new(FIND_RECEIPT, &[Value::Int(receipt), self.writer()])], &mut |_, _| {
            found = true;
            Ok(())
        })?;
        // This commit waits for synchronous standbys, which the interrupted one may not have done.
        self.session.commit(None, &mut |_, _| Ok(()))?;
        self.open = None;
        Ok(found)
    }

    fn hold(&mut self, request: Request) -> Result<()> {
        self.open.as_ref().ok_or_else(no_transaction)?;
        self.session.hold(request);
        Ok(())
    }

    fn explain(&self, fault: Fault) -> Error {
        self.session.server.explain(fault)
    }
}

fn no_transaction() -> Error {
    Error::unavailable("the transaction was cut short; try again")
}

impl Connection for PostgresConnection {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.start(access).map_err(|fault| self.explain(fault))
    }

    fn now(&mut self) -> Result<Timestamp> {
        self.micros().map(|micros| Timestamp::from_millis(micros / 1000)).map_err(|fault| self.explain(fault))
    }

    fn query(&mut self, sql: &str, sets: &[&[Value<'_>]], each: &mut RowSink<'_>) -> Result<()> {
        if sets.is_empty() {
            return Ok(());
        }
        let sql = spell(sql);
        self.ask(sets.iter().map(|set| Request::new(sql.clone(), set)), each).map_err(|fault| self.explain(fault))
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.hold(Request::new(spell(sql), params))
    }

    fn write(&mut self, table: &'static Table, write: Write, values: &[Value<'_>]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let request = Request::write(table, write, values, |single| {
            self.writes.entry((table.name, write, single)).or_insert_with(|| spell_write(table, write, single)).clone()
        });
        self.hold(request)
    }

    fn commit(&mut self) -> Result<()> {
        match self.open.as_ref().ok_or_else(no_transaction)?.access {
            Access::Write { patience } => self.commit_write(patience).map_err(|fault| self.explain(fault)),
            Access::Read => {
                self.rollback();
                Ok(())
            }
        }
    }

    fn rollback(&mut self) {
        self.session.rollback();
        self.open = None;
    }
}
