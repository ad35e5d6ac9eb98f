//! The handle through which rows are loaded and saved. Its operations are in the files named for their tables.

use super::driver::{Access, Connection, Row, Table, Value, Write};
use crate::model::{Result, Timestamp};
use std::time::Duration;

/// A connection, used for one transaction after another.
pub(crate) struct Store(Box<dyn Connection>);

impl Store {
    pub fn new(connection: Box<dyn Connection>) -> Self {
        Self(connection)
    }

    pub fn begin(&mut self, access: Access) -> Result<()> {
        self.0.begin(access)
    }

    pub fn begin_presuming(&mut self, patience: Duration, last_turn: u64) -> Result<bool> {
        self.0.begin_presuming(patience, super::codec::int(last_turn))
    }

    pub fn confirm(&mut self) -> Result<()> {
        self.0.confirm()
    }

    pub fn now(&mut self) -> Result<Timestamp> {
        self.0.now()
    }

    pub fn commit(&mut self) -> Result<()> {
        self.0.commit()
    }

    /// Gives some deleted rows' space back to the file system, and says whether there is more to give.
    pub fn shrink(&mut self) -> Result<bool> {
        self.0.shrink()
    }

    pub fn rollback(&mut self) {
        self.0.rollback();
    }

    pub(super) fn connection(&mut self) -> &mut dyn Connection {
        &mut *self.0
    }

    pub(super) fn select<T>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        mut read: impl FnMut(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.0.query(sql, &[params], &mut |_, row| read(row).map(|value| rows.push(value)))?;
        Ok(rows)
    }

    /// Runs one statement for each set of parameters, in one round trip, and gives each set's rows.
    pub(super) fn select_each<T, const N: usize>(
        &mut self,
        sql: &str,
        sets: &[[Value<'_>; N]],
        mut read: impl FnMut(&dyn Row) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let mut answers: Vec<_> = sets.iter().map(|_| Vec::new()).collect();
        if !sets.is_empty() {
            let sets: Vec<_> = sets.iter().map(|set| set.as_slice()).collect();
            self.0.query(sql, &sets, &mut |set, row| read(row).map(|value| answers[set].push(value)))?;
        }
        Ok(answers)
    }

    pub(super) fn write(&mut self, table: &'static Table, write: Write, values: &[Value<'_>]) -> Result<()> {
        if values.is_empty() { Ok(()) } else { self.0.write(table, write, values) }
    }
}
