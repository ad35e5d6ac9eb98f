//! The store's write lock, and the receipts by which the fate of a commit is always known.
//!
//! Winning the lock writes a receipt under a random number. A writer who misses the answer to COMMIT tries to write
//! a void one under the same number. That waits for the old transaction if it is still open, and makes it fail if it
//! is still on its way. Transaction ids would not do: after a crash, those that never reached the disk are reused.

use super::session::{BEGIN_READ, BEGIN_WRITE, Session};
use super::{errors::Fault, request::Request};
use crate::store::driver::{Access, Row, Value};
use crate::store::gate::Pass;
use std::{thread, time::Duration};
use tokio_postgres::error::SqlState;

/// The key of the advisory lock, which is per database.
pub(super) const LOCK: i64 = i64::from_be_bytes(*b"\0towpath");

const SETTLE_RECEIPT: &str = "
    INSERT INTO receipts (id, kept) VALUES ($1, false) ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING kept";
const DROP_RECEIPTS: &str = "DELETE FROM receipts WHERE id = ANY($1)";
/// A process leaves its last few receipts behind.
const DROP_OLD_RECEIPTS: &str = "DELETE FROM receipts WHERE issued < now() - interval '30 days'";
const MOST_RECEIPTS: usize = 128;
const COMMITS_PER_SWEEP: i64 = 4096;

/// PostgreSQL's own idle timeout misses a client that stops in the middle of a statement or of reading an answer.
const END_SILENT_HOLDER: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = $1
        AND datname = current_database() AND wait_event_type = 'Client'
        AND state_change < clock_timestamp() - $2 * interval '1 millisecond'";

/// One connection's receipts.
pub(super) struct Receipts {
    current: i64,
    /// Those of earlier commits, which are deleted many at a time.
    spent: Vec<i64>,
}

/// What a transaction that does not wait for the lock's answer takes to be so.
pub(super) struct Presumption {
    pub last_turn: i64,
    pub micros: i64,
}

impl Receipts {
    pub fn new() -> Self {
        Self { current: fastrand::i64(0..i64::MAX / 2), spent: Vec::new() }
    }

    /// Wins the lock, and answers with the store's clock.
    pub fn win_lock(&mut self, presumed: Option<&Presumption>) -> Request {
        self.current += 1;
        let (turn, micros) = presumed.map_or((-1, -1), |presumed| (presumed.last_turn, presumed.micros));
        Request::new("SELECT win_lock($1, $2, $3, $4)", &[LOCK, self.current, turn, micros].map(Value::Int))
    }

    /// Commits, and if the answer is lost, finds out what it was.
    pub fn commit(
        &mut self,
        session: &mut Session,
        patience: Duration,
        commit: impl FnOnce(&mut Session) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if self.current % COMMITS_PER_SWEEP == 0 {
            session.hold(Request::new(DROP_OLD_RECEIPTS, &[]));
        }
        if self.spent.len() >= MOST_RECEIPTS {
            session.hold(Request::new(DROP_RECEIPTS, &[Value::Ints(&self.spent)]));
            self.spent.clear();
        }
        match commit(session) {
            Err(fault) if fault.is_refusal() || !self.was_kept(session, patience) => return Err(fault),
            _ => self.spent.push(self.current),
        }
        Ok(())
    }

    /// Waits for as long as it takes, since either guess could double a job or lose one.
    fn was_kept(&self, session: &mut Session, patience: Duration) -> bool {
        let mut has_warned = false;
        loop {
            let fault = match self.settle(session, patience) {
                Ok(kept) => return kept,
                Err(fault) => fault,
            };
            if fault.is(&SqlState::INVALID_CATALOG_NAME) || fault.is(&SqlState::UNDEFINED_TABLE) {
                return false;
            }
            if !std::mem::replace(&mut has_warned, true) {
                let store = &session.server.address.shown;
                tracing::warn!("waiting for the store {store} to say whether the last commit was kept: {fault}");
            }
            end_silent_holder(session, &fault, patience);
            thread::sleep(Duration::from_millis(fastrand::u64(100..300)));
        }
    }

    /// Its commit also waits for synchronous standbys, which the interrupted one may not have done.
    fn settle(&self, session: &mut Session, patience: Duration) -> Result<bool, Fault> {
        session.begin(BEGIN_WRITE, patience)?;
        let _pass = Pass::take(Access::Write { patience });
        let (mut kept, asked) = (false, session.hold(Request::new(SETTLE_RECEIPT, &[Value::Int(self.current)])));
        session.commit(None, &mut |place, row| {
            kept |= place == asked && row.int(0)? == Some(1);
            Ok(())
        })?;
        Ok(kept)
    }
}

/// After a wait for the lock has timed out, ends its holder's session if that has been silent for `patience`.
/// Should this fail, the next wait leads here again.
pub(super) fn end_silent_holder(session: &mut Session, fault: &Fault, patience: Duration) {
    if fault.is(&SqlState::LOCK_NOT_AVAILABLE) && session.begin(BEGIN_READ, patience).is_ok() {
        session.hold(Request::new(END_SILENT_HOLDER, &[LOCK, patience.as_millis() as i64].map(Value::Int)));
        let _ = session.commit(None, &mut |_, _| Ok(()));
    }
}
