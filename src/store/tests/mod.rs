//! Shows that each driver and result store keeps the contract, below the level of jobs.

mod contract;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

use super::driver::{Access, Connection, Table, Type, Value, Write};
use std::time::Duration;

const WRITE: Access = Access::Write { patience: Duration::from_secs(20) };

static RECORDS: Table = Table {
    name: "records",
    columns: &[("kind", Type::Text), ("name", Type::Text), ("record", Type::Blob)],
    key_columns: 2,
};

fn put(connection: &mut dyn Connection, name: &str, record: &[u8]) {
    let row = [Value::Text("test"), Value::Text(name), Value::Blob(record.into())];
    connection.write(&RECORDS, Write::Upsert, &row).unwrap();
}

fn get(connection: &mut dyn Connection, name: &str) -> Option<Vec<u8>> {
    let mut found = None;
    let sql = "SELECT record FROM records WHERE kind = 'test' AND name = $1";
    let read = connection.query(sql, &[&[Value::Text(name)]], &mut |_, row| {
        found = row.blob(0)?.map(<[u8]>::to_vec);
        Ok(())
    });
    read.map(|()| found).unwrap()
}
