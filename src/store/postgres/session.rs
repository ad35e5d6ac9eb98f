//! Transactions on a link that is remade when it breaks. Statements wait here until an answer is needed.

use super::link::{Link, OnRow};
use super::{Server, errors::Fault, request::Request};
use crate::store::driver::Value;
use std::{sync::Arc, time::Duration};
use tokio_postgres::error::SqlState;

/// The patience of a transaction that does not hold the store's lock.
pub(super) const UNHURRIED: Duration = Duration::from_secs(30);
pub(super) const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// Each statement sees all that was committed before it, and so all that came before the lock was won.
pub(super) const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE";

/// Every statement is written for an index and a nested loop. The planner is held to those, because its statistics
/// are always out of date for a queue, which is empty one moment and holds a million rows the next.
///
/// Should a BEGIN fail, as it does when it is cancelled, the statements sent behind it would each commit alone and
/// without the lock. That is why the session is read-only outside its transactions.
const SETTINGS: &str = "
    SELECT count(set_config(name, value, $1 = 1)) FROM (VALUES
        ('search_path', 'towpath, pg_temp'),
        ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
        ('idle_in_transaction_session_timeout', $2::text),
        ('default_transaction_read_only', 'on'),
        ('statement_timeout', '0'),
        ('lock_timeout', ($2 + 500)::text),
        ('plan_cache_mode', 'force_generic_plan'),
        ('enable_seqscan', 'off'),
        ('enable_bitmapscan', 'off'),
        ('enable_hashjoin', 'off'),
        ('enable_mergejoin', 'off'),
        ('enable_sort', 'off'),
        ('max_parallel_workers_per_gather', '0'),
        ('jit', 'off')
    ) AS settings (name, value)";

pub(super) struct Session {
    pub server: Arc<Server>,
    link: Option<Link>,
    held: Vec<Request>,
    /// Whether the server may have a transaction open.
    open: bool,
    /// How long the server may be silent before it is taken to be cut off.
    pub silence: Duration,
}

impl Session {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, link: None, held: Vec::new(), open: false, silence: UNHURRIED }
    }

    /// The server ends the transaction if this side is silent for `patience`.
    pub fn begin(&mut self, begin: &str, patience: Duration) -> Result<(), Fault> {
        self.rollback();
        self.silence = patience.saturating_mul(2).max(Duration::from_secs(5));
        let known = self.link.take().or_else(|| self.server.spare.lock().take());
        let link = match known.filter(|link| !link.is_closed()) {
            Some(link) => self.link.insert(link),
            None => self.link.insert(Link::connect(&self.server, None)?),
        };
        let millis = patience.as_millis().clamp(1, 86_400_000) as i64;
        let settings = |local: bool| Request::new(SETTINGS, &[Value::Int(local.into()), Value::Int(millis)]);
        if link.pooled {
            self.held.extend([Request::new(begin, &[]), settings(true)]);
            // A pooled session cannot be made read-only, so nothing is written until BEGIN has been answered.
            return if begin == BEGIN_WRITE { self.flush(&mut |_, _| Ok(())) } else { Ok(()) };
        }
        if link.settings.replace(patience) != Some(patience) {
            let set = link.exchange(&[settings(false)], 1, self.silence, &mut |_, _| Ok(()));
            set.inspect_err(|_| self.disconnect())?;
        }
        self.hold(Request::new(begin, &[]));
        Ok(())
    }

    /// Returns the request's place in the next round trip.
    pub fn hold(&mut self, request: Request) -> usize {
        self.held.push(request);
        self.next_place() - 1
    }

    pub fn next_place(&self) -> usize {
        self.held.len()
    }

    /// Sends all that is held, and passes each row with the place of its request.
    pub fn flush(&mut self, each: &mut OnRow<'_>) -> Result<(), Fault> {
        self.open = true;
        self.exchange(self.held.len(), each)
    }

    /// Sends all that is held and commits. `after` follows outside the transaction, and is not waited for.
    pub fn commit(&mut self, after: Option<Request>, each: &mut OnRow<'_>) -> Result<(), Fault> {
        let awaited = self.hold(Request::new("COMMIT", &[])) + 1;
        self.held.extend(after);
        self.open = true;
        self.exchange(awaited, each)?;
        self.open = false;
        Ok(())
    }

    pub fn script(&mut self, sql: &str) -> Result<(), Fault> {
        self.flush(&mut |_, _| Ok(()))?;
        let result =
            self.link.as_ref().map_or_else(|| Err(Fault::not_connected()), |link| link.script(sql, self.silence));
        result.inspect_err(|_| self.disconnect())
    }

    pub fn rollback(&mut self) {
        self.held.clear();
        if std::mem::take(&mut self.open) && self.link.is_some() {
            self.hold(Request::new("ROLLBACK", &[]));
            if self.exchange(0, &mut |_, _| Ok(())).is_err() {
                self.disconnect();
            }
        }
    }

    fn exchange(&mut self, awaited: usize, each: &mut OnRow<'_>) -> Result<(), Fault> {
        let link = self.link.as_mut().ok_or_else(Fault::not_connected)?;
        let result = link.exchange(&self.held, awaited, self.silence, each);
        self.held.clear();
        // Starting afresh also leaves behind a server that has become a standby.
        result.inspect_err(|fault| {
            if !fault.is(&SqlState::LOCK_NOT_AVAILABLE) && !fault.is(&SqlState::T_R_SERIALIZATION_FAILURE) {
                self.disconnect();
            }
        })
    }

    fn disconnect(&mut self) {
        if let Some(link) = self.link.take() {
            link.abandon();
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let mut spare = self.server.spare.lock();
        if !self.open && spare.is_none() {
            *spare = self.link.take();
        }
    }
}
