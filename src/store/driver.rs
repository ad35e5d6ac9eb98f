//! All that a database must offer. The statements above this boundary are the same for both.

use super::files::Files;
use crate::model::{Error, Result, Timestamp};
use std::{borrow::Cow, sync::Arc, time::Duration};

/// An open, migrated store.
pub(crate) trait Database: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Connection>>;

    fn files(&self) -> Arc<dyn Files>;

    /// How often to look for other processes' commits.
    fn poll_interval(&self) -> Duration;

    fn has_inbox(&self) -> bool {
        false
    }

    /// What was found, once this process has stopped writing to the store for good.
    fn damage(&self) -> Option<&Error> {
        None
    }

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
/// Statements number their parameters `$1`, `$2`, …, and test a list of values with `IN list($1)`.
pub(crate) trait Connection: Send {
    fn begin(&mut self, access: Access) -> Result<()>;

    /// Begins a write for a caller who expects that no turn follows `last_turn`. If this returns true, the caller need
    /// not ask: the transaction fails unless that is so, and [`now`](Self::now) is reckoned without a round trip.
    fn begin_presuming(&mut self, patience: Duration, _last_turn: i64) -> Result<bool> {
        self.begin(Access::Write { patience }).map(|()| false)
    }

    /// Fails if what was presumed is not so. It is for a caller who will answer someone without committing.
    fn confirm(&mut self) -> Result<()> {
        Ok(())
    }

    /// The store's clock when this transaction won its lock or snapshot.
    fn now(&mut self) -> Result<Timestamp>;

    /// Runs `sql` once for each set of parameters, passing `each` the set's index with every row.
    fn query(&mut self, sql: &str, sets: &[&[Value<'_>]], each: &mut RowSink<'_>) -> Result<()>;

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()>;

    /// Writes many rows, laid end to end in `values`. No key comes twice in one call.
    fn write(&mut self, table: &'static Table, write: Write, values: &[Value<'_>]) -> Result<()>;

    /// Gives a bounded amount of deleted rows' space back to the file system, as part of this write transaction.
    /// Returns whether there is more to give.
    fn shrink(&mut self) -> Result<bool> {
        Ok(false)
    }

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
    Texts(&'a [&'a str]),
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

impl Table {
    pub(super) fn keys(&self) -> &'static [(&'static str, Type)] {
        self.columns.get(..self.key_columns).unwrap_or(self.columns)
    }

    /// The columns that each row of a write supplies.
    pub(super) fn written(&self, write: Write) -> &'static [(&'static str, Type)] {
        if write == Write::Delete { self.keys() } else { self.columns }
    }

    /// The clause that makes an insert replace a row with the same key.
    pub(super) fn on_conflict(&self) -> String {
        let rest = self.columns.iter().skip(self.key_columns);
        let updates: Vec<_> = rest.map(|(name, _)| format!("{name} = excluded.{name}")).collect();
        let action = if updates.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {}", updates.join(", ")) };
        format!("ON CONFLICT ({}) DO {action}", names(self.keys()))
    }
}

pub(super) fn names(columns: &[(&str, Type)]) -> String {
    columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Type {
    Int,
    Text,
    Blob,
}

/// The numbered migrations. A store's format version is the number that it has applied.
pub(super) const MIGRATIONS: &[&str] = &[include_str!("migrations/0001.sql")];

/// The migrations that a store in format `version` still needs.
pub(super) fn migrations_after(version: i64, store: &dyn std::fmt::Display) -> Result<&'static [&'static str]> {
    usize::try_from(version).ok().and_then(|applied| MIGRATIONS.get(applied..)).ok_or_else(|| {
        let known = MIGRATIONS.len();
        Error::failed(format!(
            "the store {store} has format {version}, and this Towpath knows formats up to {known}; upgrade Towpath"
        ))
    })
}
