//! SQLite's spelling of the shared statements, and the passing of values in and out of them.

use crate::model::{Error, Result};
use crate::store::driver::{Row, Table, Value, Write, names};
use rusqlite::types::{Assign, FromSqlResult, ToSql, ValueRef};
use rusqlite::{CachedStatement, ffi::SQLITE_STATIC};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Rows are inserted in statements of these sizes only, so that few have to be prepared and kept.
const INSERT_ROWS: &[usize] = &[64, 8, 1];
const MOST_SPELLINGS: usize = 1024;

#[derive(Default)]
pub(super) struct Statements {
    shared: FxHashMap<String, String>,
    writes: FxHashMap<(&'static str, Write, usize), String>,
}

impl Statements {
    pub fn spell(&mut self, sql: &str) -> &str {
        if !self.shared.contains_key(sql) {
            if self.shared.len() >= MOST_SPELLINGS {
                self.shared.clear();
            }
            // To SQLite `$2` is a name, and gets its number from where it first appears.
            self.shared.insert(sql.to_owned(), sql.replace("IN list(", "IN rarray(").replace('$', "?"));
        }
        self.shared.get(sql).map_or("", String::as_str)
    }

    pub fn write(
        &mut self,
        sqlite: &rusqlite::Connection,
        table: &'static Table,
        write: Write,
        mut values: &[Value<'_>],
    ) -> rusqlite::Result<()> {
        let width = table.written(write).len();
        for &rows in if write == Write::Delete { &[1] } else { INSERT_ROWS } {
            if values.len() < rows * width {
                continue;
            }
            let sql = self.writes.entry((table.name, write, rows)).or_insert_with(|| write_sql(table, write, rows));
            let mut statement = Bound::new(sqlite.prepare_cached(sql)?);
            let mut batches = values.chunks_exact(rows * width);
            for batch in &mut batches {
                statement.bind(batch)?.raw_execute()?;
            }
            values = batches.remainder();
        }
        Ok(())
    }
}

fn write_sql(table: &Table, write: Write, rows: usize) -> String {
    let (name, columns) = (table.name, table.written(write));
    let row = format!("({})", vec!["?"; columns.len()].join(","));
    // A failure rolls the whole transaction back, so OR FAIL spares SQLite a journal for undoing the one statement.
    let insert = || format!("INSERT OR FAIL INTO {name} ({}) VALUES {}", names(columns), vec![&*row; rows].join(","));
    match write {
        Write::Insert => insert(),
        Write::Upsert => format!("{} {}", insert(), table.on_conflict()),
        Write::Delete => format!("DELETE FROM {name} WHERE ({}) = {row}", names(columns)),
    }
}

/// A statement that borrows its parameters, which spares a copy of each.
pub(super) struct Bound<'a>(CachedStatement<'a>);

impl<'a> Bound<'a> {
    pub fn new(statement: CachedStatement<'a>) -> Self {
        Self(statement)
    }

    pub fn bind(&mut self, values: &'a [Value<'a>]) -> rusqlite::Result<&mut CachedStatement<'a>> {
        for (index, value) in (1..=self.0.parameter_count()).zip(values) {
            self.0.raw_bind_parameter(index, Borrowed(value))?;
        }
        Ok(&mut self.0)
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        self.0.clear_bindings();
    }
}

struct Borrowed<'a>(&'a Value<'a>);

impl ToSql for Borrowed<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self.0 {
            Value::Null => assign.assign_null(),
            Value::Int(int) => assign.assign_int(*int),
            // SAFETY: only `Bound` binds this type. It borrows the value for its whole life, and unbinds it on drop.
            Value::Text(text) => unsafe { assign.assign_text(text, SQLITE_STATIC()) },
            // SAFETY: as for text.
            Value::Blob(blob) => unsafe { assign.assign_blob(blob, SQLITE_STATIC()) },
            Value::Ints(ints) => assign_list(ints.iter().copied(), assign),
            Value::Texts(texts) => assign_list(texts.iter().copied().map(str::to_owned), assign),
        }
    }
}

fn assign_list(values: impl Iterator<Item: Into<rusqlite::types::Value>>, assign: Assign) -> rusqlite::Result<()> {
    Rc::new(values.map(Into::into).collect::<Vec<_>>()).into_sql(assign)
}

impl Row for rusqlite::Row<'_> {
    fn int(&self, column: usize) -> Result<Option<i64>> {
        cell(self, column, |value| value.as_i64_or_null())
    }

    fn text(&self, column: usize) -> Result<Option<&str>> {
        cell(self, column, |value| value.as_str_or_null())
    }

    fn blob(&self, column: usize) -> Result<Option<&[u8]>> {
        cell(self, column, |value| value.as_blob_or_null())
    }
}

fn cell<'a, T>(row: &'a rusqlite::Row<'_>, column: usize, read: fn(ValueRef<'a>) -> FromSqlResult<T>) -> Result<T> {
    let damaged = |error: &dyn std::error::Error| Error::failed(format!("a row of the store is damaged: {error}"));
    read(row.get_ref(column).map_err(|error| damaged(&error))?).map_err(|error| damaged(&error))
}
