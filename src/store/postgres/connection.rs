//! The store's transactions, in as few round trips and statements as they can be.

use super::lock::{Presumption, Receipts, end_silent_holder};
use super::request::{Request, spell};
use super::session::{BEGIN_READ, BEGIN_WRITE, Session, UNHURRIED};
use super::{Server, errors::Fault, notices, schema, writes::Writes};
use crate::model::{Error, Result, Timestamp};
use crate::store::driver::{Access, Connection, Row, RowSink, Table, Value, Write};
use crate::store::gate::Pass;
use std::sync::Arc;
use std::time::{Duration, Instant};

const CLOCK: &str = "SELECT (date_part('epoch', clock_timestamp()) * 1e6)::bigint";
/// The store's clock is reckoned only from a reading that is this recent, and took at most this long to come.
const READING_LASTS: Duration = Duration::from_secs(1);
const SLOWEST_READING: Duration = Duration::from_millis(10);

pub(super) struct PostgresConnection {
    session: Session,
    open: Option<Open>,
    /// That of the last write. A writer's reads keep to it, so that a cut connection cannot cost it a lease.
    patience: Duration,
    writes: Writes,
    receipts: Receipts,
    /// The store's clock in microseconds, and a moment by which it had reached that.
    reading: Option<(i64, Instant)>,
    last_notice: Option<Instant>,
}

struct Open {
    access: Access,
    /// The place of the request that reads the clock, until that has been sent.
    asks_clock: Option<usize>,
    micros: Option<i64>,
    _pass: Pass,
}

impl PostgresConnection {
    pub fn new(server: Arc<Server>) -> Self {
        let (session, receipts) = (Session::new(server), Receipts::new());
        Self {
            session,
            open: None,
            patience: UNHURRIED,
            writes: Writes::default(),
            receipts,
            reading: None,
            last_notice: None,
        }
    }

    fn start(&mut self, access: Access, presumed: Option<Presumption>) -> Result<()> {
        self.rollback();
        let (begin, patience, first) = match access {
            Access::Read => (BEGIN_READ, self.patience, Request::new(CLOCK, &[])),
            Access::Write { patience } => (BEGIN_WRITE, patience, self.receipts.win_lock(presumed.as_ref())),
        };
        self.patience = patience;
        self.session.begin(begin, patience).map_err(|fault| self.session.server.explain(fault))?;
        let (asks_clock, micros) = (Some(self.session.hold(first)), presumed.map(|presumed| presumed.micros));
        self.open = Some(Open { access, asks_clock, micros, _pass: Pass::take(access) });
        Ok(())
    }

    /// Puts the writes so far in line, so that what is held next comes after them.
    fn seal(&mut self) -> Result<&mut Session> {
        self.open.as_ref().ok_or_else(no_transaction)?;
        self.writes.take().map(|request| self.session.hold(request));
        Ok(&mut self.session)
    }

    /// Sends what is held and then `requests`, whose rows go to `each`.
    fn ask(&mut self, requests: impl IntoIterator<Item = Request>, each: &mut RowSink<'_>) -> Result<()> {
        let first = self.seal()?.next_place();
        for request in requests {
            self.session.hold(request);
        }
        let open = self.open.as_mut().ok_or_else(no_transaction)?;
        let (asks_clock, sent) = (open.asks_clock.take(), Instant::now());
        let result = self.session.flush(&mut |place, row| {
            if Some(place) == asks_clock {
                open.micros = open.micros.or(row.int(0)?);
                self.reading = reading(row, sent)?;
            }
            place.checked_sub(first).map_or(Ok(()), |index| each(index, row))
        });
        let access = open.access;
        result.map_err(|fault| self.fail(access, fault))
    }

    fn fail(&mut self, access: Access, fault: Fault) -> Error {
        (self.open, self.reading) = (None, None);
        if let Access::Write { patience } = access {
            end_silent_holder(&mut self.session, &fault, patience);
        }
        self.session.server.explain(fault)
    }
}

fn reading(row: &dyn Row, sent: Instant) -> Result<Option<(i64, Instant)>> {
    let received = Instant::now();
    Ok(row.int(0)?.filter(|_| received - sent <= SLOWEST_READING).map(|micros| (micros, received)))
}

fn no_transaction() -> Error {
    Error::unavailable("the transaction was cut short; try again")
}

impl Connection for PostgresConnection {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.start(access, None)
    }

    fn begin_presuming(&mut self, patience: Duration, last_turn: i64) -> Result<bool> {
        let reading = self.reading.filter(|(_, read)| read.elapsed() < READING_LASTS);
        let micros = reading.map(|(micros, read)| micros + read.elapsed().as_micros() as i64);
        self.start(Access::Write { patience }, micros.map(|micros| Presumption { last_turn, micros }))?;
        Ok(micros.is_some())
    }

    fn confirm(&mut self) -> Result<()> {
        if self.open.as_ref().is_some_and(|open| open.asks_clock.is_none()) {
            return Ok(());
        }
        self.ask([], &mut |_, _| Ok(()))
    }

    fn now(&mut self) -> Result<Timestamp> {
        if self.open.as_ref().is_some_and(|open| open.micros.is_none()) {
            self.confirm()?;
        }
        let micros = self.open.as_ref().and_then(|open| open.micros).ok_or_else(no_transaction)?;
        Ok(Timestamp::from_millis(micros / 1000))
    }

    fn query(&mut self, sql: &str, sets: &[&[Value<'_>]], each: &mut RowSink<'_>) -> Result<()> {
        let sql = spell(sql);
        if sets.is_empty() { Ok(()) } else { self.ask(sets.iter().map(|set| Request::new(sql.clone(), set)), each) }
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.seal()?.hold(Request::new(spell(sql), params));
        Ok(())
    }

    fn write(&mut self, table: &'static Table, write: Write, values: &[Value<'_>]) -> Result<()> {
        if self.writes.touches(table) {
            self.seal()?;
        }
        self.writes.add(table, write, values);
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.seal()?;
        let Some(Open { access: access @ Access::Write { patience }, asks_clock, _pass: pass, .. }) = self.open.take()
        else {
            self.rollback();
            return Ok(());
        };
        let (notice, sent) = (notices::due(&self.session.server, &mut self.last_notice), Instant::now());
        let result = self.receipts.commit(&mut self.session, patience, |session| {
            let _pass = pass;
            session.commit(notice, &mut |place, row| {
                if Some(place) == asks_clock {
                    self.reading = reading(row, sent)?;
                }
                Ok(())
            })
        });
        result.map(|()| schema::count_commit(&self.session.server)).map_err(|fault| self.fail(access, fault))
    }

    fn rollback(&mut self) {
        self.writes.clear();
        self.session.rollback();
        self.open = None;
    }
}
