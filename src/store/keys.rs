//! The rows that are looked up by name: dedupe keys, and small records such as tokens.

use super::Store;
use super::codec::record;
use super::driver::{Table, Type, Value, Write};
use crate::model::dedupe::KeyState;
use crate::model::{Result, Timestamp};
use serde::{Serialize, de::DeserializeOwned};
use std::collections::HashMap;

static KEYS: Table = Table {
    name: "keys",
    columns: &[("name", Type::Text), ("expires", Type::Int), ("state", Type::Blob)],
    key_columns: 1,
};
static RECORDS: Table = Table {
    name: "records",
    columns: &[("kind", Type::Text), ("name", Type::Text), ("record", Type::Blob)],
    key_columns: 2,
};

impl Store {
    /// A key that is not stored has the default state.
    pub fn load_keys(&mut self, names: &[&str]) -> Result<Vec<KeyState>> {
        let mut stored = HashMap::new();
        if !names.is_empty() {
            self.select("SELECT name, state FROM keys WHERE name IN list($1)", &[Value::Texts(names)], |row| {
                Ok(stored.insert(row.text(0)?.unwrap_or_default().to_owned(), row.record::<KeyState>(1)?).is_some())
            })?;
        }
        Ok(names.iter().map(|name| stored.get(*name).cloned().unwrap_or_default()).collect())
    }

    pub fn save_keys<'a>(&mut self, keys: impl Iterator<Item = (&'a str, KeyState)>, now: Timestamp) -> Result<()> {
        let (mut kept, mut expired) = (Vec::new(), Vec::new());
        for (name, state) in keys {
            match state.expires() {
                Some(expires) if expires <= now => expired.push(name.into()),
                expires => kept.extend([name.into(), expires.into(), record(&state)?]),
            }
        }
        self.write(&KEYS, Write::Delete, &expired)?;
        self.write(&KEYS, Write::Upsert, &kept)
    }

    pub fn expired_keys(&mut self, now: Timestamp, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT name FROM keys WHERE expires <= $1 ORDER BY expires LIMIT $2";
        self.select(sql, &[now.into(), limit.into()], |row| Ok(row.text(0)?.unwrap_or_default().into()))
    }

    pub fn load_record<T: DeserializeOwned>(&mut self, kind: &str, name: &str) -> Result<Option<T>> {
        let sql = "SELECT record FROM records WHERE kind = $1 AND name = $2";
        Ok(self.select(sql, &[kind.into(), name.into()], |row| row.record(0))?.pop())
    }

    pub fn load_records<T: DeserializeOwned>(&mut self, kind: &str) -> Result<Vec<(String, T)>> {
        let sql = "SELECT name, record FROM records WHERE kind = $1 ORDER BY name";
        self.select(sql, &[kind.into()], |row| Ok((row.text(0)?.unwrap_or_default().into(), row.record(1)?)))
    }

    /// `None` deletes the record.
    pub fn save_record(&mut self, kind: &str, name: &str, value: Option<&impl Serialize>) -> Result<()> {
        match value {
            Some(value) => self.write(&RECORDS, Write::Upsert, &[kind.into(), name.into(), record(value)?]),
            None => self.write(&RECORDS, Write::Delete, &[kind.into(), name.into()]),
        }
    }
}
