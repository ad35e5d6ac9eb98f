//! Statements in PostgreSQL's spelling with their parameters in its binary form, and the rows that come back.

use crate::model::{Error, Result};
use crate::store::driver::{self, Row, Value};
use bytes::{BufMut, BytesMut};
use std::{error, sync::Arc};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

/// A statement that owns its parameters, so that it can wait for the next round trip.
pub(super) struct Request {
    pub sql: Arc<str>,
    pub params: Vec<Param>,
}

#[derive(Debug)]
pub(super) struct Param {
    pub kind: Type,
    bytes: Option<Vec<u8>>,
}

impl Request {
    pub fn new(sql: impl Into<Arc<str>>, values: &[Value<'_>]) -> Self {
        Self { sql: sql.into(), params: values.iter().map(Param::new).collect() }
    }
}

pub(super) fn spell(sql: &str) -> Arc<str> {
    sql.replace("NOT IN list(", "<> ALL(").replace("IN list(", "= ANY(").into()
}

/// The type of one value, and of an array of them.
fn types(kind: driver::Type) -> (Type, Type) {
    match kind {
        driver::Type::Int => (Type::INT8, Type::INT8_ARRAY),
        driver::Type::Text => (Type::TEXT, Type::TEXT_ARRAY),
        driver::Type::Blob => (Type::BYTEA, Type::BYTEA_ARRAY),
    }
}

/// No stored name holds a NUL, so looking for one should find nothing rather than fail the transaction.
fn storable(text: &str) -> Option<&[u8]> {
    (!text.contains('\0')).then_some(text.as_bytes())
}

impl Param {
    fn new(value: &Value<'_>) -> Self {
        let (kind, bytes) = match value {
            Value::Null => (Type::UNKNOWN, None),
            Value::Int(int) => (Type::INT8, Some(int.to_be_bytes().to_vec())),
            Value::Text(text) => (Type::TEXT, storable(text).map(<[u8]>::to_vec)),
            Value::Blob(blob) => (Type::BYTEA, Some(blob.to_vec())),
            Value::Ints(ints) => return Self::array(driver::Type::Int, ints.iter().copied().map(Value::Int)),
            Value::Texts(texts) => return Self::array(driver::Type::Text, texts.iter().copied().map(Value::Text)),
        };
        Self { kind, bytes }
    }

    /// Keeps its type even when it is NULL.
    pub fn typed(kind: driver::Type, value: &Value<'_>) -> Self {
        Self { kind: types(kind).0, ..Self::new(value) }
    }

    pub fn array<'a>(
        kind: driver::Type,
        values: impl ExactSizeIterator<Item = impl std::borrow::Borrow<Value<'a>>>,
    ) -> Self {
        let (element, kind) = types(kind);
        let mut bytes = Vec::with_capacity(20 + 12 * values.len());
        // Dimensions, whether there may be nulls, the type of the elements, their number, and the first index.
        for field in [1, 1, element.oid(), values.len() as u32, 1] {
            bytes.put_u32(field);
        }
        let mut put = |element: Option<&[u8]>| {
            bytes.put_i32(element.map_or(-1, |element| element.len() as i32));
            bytes.extend_from_slice(element.unwrap_or_default());
        };
        for value in values {
            match value.borrow() {
                Value::Int(int) => put(Some(&int.to_be_bytes())),
                Value::Text(text) => put(storable(text)),
                Value::Blob(blob) => put(Some(blob)),
                Value::Null | Value::Ints(_) | Value::Texts(_) => put(None),
            }
        }
        Self { kind, bytes: Some(bytes) }
    }
}

impl ToSql for Param {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn error::Error + Sync + Send>> {
        let Some(bytes) = &self.bytes else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl Row for tokio_postgres::Row {
    fn int(&self, column: usize) -> Result<Option<i64>> {
        match self.columns().get(column).map(|column| column.type_()) {
            Some(&Type::INT4) => Ok(cell::<i32>(self, column)?.map(i64::from)),
            Some(&Type::BOOL) => Ok(cell::<bool>(self, column)?.map(i64::from)),
            _ => cell(self, column),
        }
    }

    fn text(&self, column: usize) -> Result<Option<&str>> {
        cell(self, column)
    }

    fn blob(&self, column: usize) -> Result<Option<&[u8]>> {
        cell(self, column)
    }
}

fn cell<'a, T: FromSql<'a>>(row: &'a tokio_postgres::Row, column: usize) -> Result<Option<T>> {
    let damaged = |error| Error::failed(format!("a row of the store is damaged: {}", super::errors::chain(&error)));
    row.try_get(column).map_err(damaged)
}
