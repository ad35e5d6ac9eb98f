//! All that a database must offer. The statements above this boundary are the same for both.

use super::files::Files;
use crate::model::{Result, Timestamp};
use std::{borrow::Cow, sync::Arc, time::Duration};

/// An open, migrated store.
pub(crate) trait Database: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Connection>>;

    fn files(&self) -> Arc<dyn Files>;

    /// How often to look for other processes' commits.
    fn poll_interval(&self) -> Duration;

    /// Asks for `wake` to be called soon after other processes commit. It is only a hint, and may never come.
    fn listen(&self, _wake: Box<dyn Fn() + Send + Sync>) {}
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    /// One snapshot, which blocks nobody.
    Read,
    /// The store's one write lock, with a view of everything committed before it was won. A driver that can break
    /// a lock does so once its holder has been silent for `patience`.
    Write { patience: Duration },
}

/// One blocking connection.
///
/// To save round trips, a driver may hold back `begin`, `execute` and `write` and send them with the next call that
/// needs an answer, which then reports their errors. `ErrorCode::Unavailable` means that trying again may help.
/// After any error the caller rolls back, and the next `begin` reconnects if it must.
///
/// Statements number their parameters `$1`, `$2`, …, and test a [`Value::Ints`] with `IN list($1)`.
pub(crate) trait Connection: Send {
    fn begin(&mut self, access: Access) -> Result<()>;

    /// The store's clock when this transaction won its lock or snapshot.
    fn now(&mut self) -> Result<Timestamp>;

    /// Runs `sql` once for each set of parameters, passing `each` the set's index with every row.
    fn query(&mut self, sql: &str, sets: &[&[Value<'_>]], each: &mut RowSink<'_>) -> Result<()>;

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()>;

    /// Writes many rows, laid end to end in `values`. No key comes twice in one call.
    fn write(&mut self, table: &'static Table, write: Write, values: &[Value<'_>]) -> Result<()>;

    /// `Ok` means that the transaction is on disk, and `Err` that it never will be. A lost answer is looked up.
    fn commit(&mut self) -> Result<()>;

    /// Ends the transaction, if there is one, and keeps nothing of it.
    fn rollback(&mut self);
}

pub(crate) type RowSink<'a> = dyn FnMut(usize, &dyn Row) -> Result<()> + 'a;

/// A row of an answer. `None` is SQL's NULL.
pub(crate) trait Row {
    fn int(&self, column: usize) -> Result<Option<i64>>;
    fn text(&self, column: usize) -> Result<Option<&str>>;
    fn blob(&self, column: usize) -> Result<Option<&[u8]>>;
}

#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Blob(Cow<'a, [u8]>),
    Ints(&'a [i64]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Write {
    /// Whole rows whose keys are known to be new.
    Insert,
    /// Whole rows, in place of any with the same key.
    Upsert,
    /// Keys only.
    Delete,
}

#[derive(Debug)]
pub(crate) struct Table {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Type)],
    /// How many of the first columns make up the primary key.
    pub key_columns: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Type {
    Int,
    Text,
    Blob,
}

/// The numbered migrations. A store's format version is the number that it has applied.
pub(super) const MIGRATIONS: &[&str] = &[include_str!("migrations/0001.sql")];
