//! Turns the model's values into columns, and back.

use super::driver::{Row, Value};
use crate::model::{Error, JobId, Result, Timestamp};
use serde::{Deserialize, Serialize};

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(96);
    rmp_serde::encode::write(&mut bytes, value)
        .map_err(|error| Error::failed(format!("cannot encode a record: {error}")))?;
    Ok(bytes)
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(damaged)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("the store holds a damaged record ({cause}); restore it from a backup"))
}

pub(super) fn record(value: &impl Serialize) -> Result<Value<'static>> {
    Ok(Value::Blob(encode(value)?.into()))
}

/// Columns that are never NULL.
impl dyn Row + '_ {
    pub(super) fn number(&self, column: usize) -> Result<u64> {
        self.int(column)?.and_then(|number| number.try_into().ok()).ok_or_else(|| damaged("a number is missing"))
    }

    pub(super) fn job(&self, column: usize) -> Result<JobId> {
        self.number(column).map(JobId)
    }

    pub(super) fn time(&self, column: usize) -> Result<Timestamp> {
        self.int(column)?.map(Timestamp::from_millis).ok_or_else(|| damaged("a time is missing"))
    }

    pub(super) fn bytes(&self, column: usize) -> Result<&[u8]> {
        self.blob(column)?.ok_or_else(|| damaged("a value is missing"))
    }

    pub(super) fn record<'a, T: Deserialize<'a>>(&'a self, column: usize) -> Result<T> {
        decode(self.bytes(column)?)
    }
}

/// Numbers that are too large for the store name nothing in it, and so does its largest.
pub(super) fn int(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Int(int(number))
    }
}

impl From<usize> for Value<'_> {
    fn from(number: usize) -> Self {
        Self::from(number as u64)
    }
}

impl From<JobId> for Value<'_> {
    fn from(job: JobId) -> Self {
        job.0.into()
    }
}

impl From<Timestamp> for Value<'_> {
    fn from(time: Timestamp) -> Self {
        Self::Int(time.as_millis())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Blob(bytes.into())
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
