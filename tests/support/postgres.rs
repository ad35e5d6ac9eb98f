//! A PostgreSQL database for each test.

use std::process::{Command, Output};

/// A new, empty database, which is dropped with this value.
pub struct Database {
    /// Its address, as `--store` takes it.
    pub url: String,
    server: String,
    name: String,
}

impl Database {
    /// `server` is the URL of any other database there.
    pub fn create(server: &str) -> Self {
        let name = format!("test_{:016x}", fastrand::u64(..));
        sql(server, &format!("CREATE DATABASE {name} TEMPLATE template0"));
        let (host, _) = server.rsplit_once('/').unwrap();
        Self { url: format!("{host}/{name}"), server: server.to_owned(), name }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        psql(&self.server, &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}

/// Runs SQL with `psql`, and returns its rows with `|` between the columns.
#[track_caller]
pub fn sql(url: &str, sql: &str) -> String {
    let output = psql(url, sql);
    assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

fn psql(url: &str, sql: &str) -> Output {
    Command::new("psql").args(["-XAtq", "--dbname", url, "--command", sql]).output().expect("psql is on PATH")
}

/// The address that `scripts/services` puts in `variable`.
pub fn service(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run scripts/test"))
}
