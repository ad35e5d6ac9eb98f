//! Creates and migrates the `towpath` schema, and keeps its busiest tables small.

use super::session::{BEGIN_READ, BEGIN_WRITE, Session, UNHURRIED};
use super::{Server, errors::Fault, link::Link, lock::LOCK, request::Request};
use crate::model::{Error, Result};
use crate::store::driver::{MIGRATIONS, Row, Value, migrations_after};
use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::{thread, time::Duration};

const LONGEST_MIGRATION: Duration = Duration::from_secs(3600);
/// Their rows are replaced at every commit, far faster than autovacuum comes round.
const HOT_TABLES: [&str; 6] = ["turns", "nodes", "ready", "timers", "receipts", "inbox"];
const COMMITS_PER_VACUUM: u64 = 4096;

/// Reads the catalog as a table, because its caches may not have heard of a migration that has just ended.
const SURVEY: &str = "
    SELECT current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII'), n.oid IS NOT NULL,
        EXISTS (SELECT FROM pg_class WHERE relname = 'format' AND relnamespace = n.oid)
    FROM (SELECT) one LEFT JOIN pg_namespace n ON nspname = 'towpath'";

pub(super) fn migrate(server: &Arc<Server>) -> Result<()> {
    let mut session = Session::new(server.clone());
    let result = try_migrate(&mut session);
    session.rollback();
    result.map_err(|fault| server.explain(fault))
}

fn try_migrate(session: &mut Session) -> Result<(), Fault> {
    session.begin(BEGIN_READ, UNHURRIED)?;
    if pending_sql(session)?.is_empty() {
        return Ok(());
    }
    session.begin(BEGIN_WRITE, UNHURRIED)?;
    session.silence = LONGEST_MIGRATION;
    session.hold(Request::new("SET LOCAL lock_timeout = 0", &[]));
    session.hold(Request::new("SELECT pg_advisory_xact_lock($1)", &[Value::Int(LOCK)]));
    let sql = pending_sql(session)?;
    session.script(&sql)?;
    session.commit(None, &mut |_, _| Ok(()))
}

/// What would bring the store up to date.
fn pending_sql(session: &mut Session) -> Result<String, Fault> {
    let [holds_unicode, has_schema, has_format] = numbers(session, SURVEY)?.map(|number| number == 1);
    if !holds_unicode {
        return Err(Error::failed(format!(
            "the database {} cannot hold all of Unicode; use one made with createdb --encoding=UTF8",
            session.server.address.shown
        ))
        .into());
    }
    let [version] = if has_format { numbers(session, "SELECT version FROM towpath.format")? } else { [0] };
    let needed = migrations_after(version, &session.server.address.shown)?;
    let mut sql = String::new();
    if !has_schema {
        sql += "CREATE SCHEMA towpath;";
    }
    if !has_format {
        sql += include_str!("schema.sql");
    }
    for migration in needed {
        sql += &translate(migration);
    }
    if !has_format {
        for table in HOT_TABLES {
            sql += &format!("ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0.02, fillfactor = 70);");
        }
    }
    if !needed.is_empty() {
        sql += include_str!("tuning.sql");
        sql += &format!("UPDATE format SET version = {};", MIGRATIONS.len());
    }
    Ok(sql)
}

/// The "C" collation sorts by bytes, as SQLite does.
fn translate(migration: &str) -> String {
    let words =
        [(" INTEGER", " bigint"), (" BLOB", " bytea"), (" TEXT", " text COLLATE \"C\""), (" WITHOUT ROWID", "")];
    words.iter().fold(migration.to_owned(), |sql, (sqlite, postgres)| sql.replace(sqlite, postgres))
}

fn numbers<const N: usize>(session: &mut Session, sql: &str) -> Result<[i64; N], Fault> {
    let (mut numbers, asked) = ([0; N], session.hold(Request::new(sql, &[])));
    session.flush(&mut |place, row| {
        for (column, number) in numbers.iter_mut().enumerate().filter(|_| place == asked) {
            *number = row.int(column)?.unwrap_or_default();
        }
        Ok(())
    })?;
    Ok(numbers)
}

/// Now and then vacuums the hot tables in the background. Should that fail, autovacuum still comes.
pub(super) fn count_commit(server: &Arc<Server>) {
    if !(server.commits.fetch_add(1, Relaxed) + 1).is_multiple_of(COMMITS_PER_VACUUM) {
        return;
    }
    let server = server.clone();
    let _ = thread::Builder::new().name("towpath-vacuum".into()).spawn(move || {
        // Giving pages back would take a lock that stops every node.
        let sql = format!("VACUUM (SKIP_LOCKED, TRUNCATE false) towpath.{}", HOT_TABLES.join(", towpath."));
        if let Err(fault) = Link::connect(&server, None).and_then(|link| link.script(&sql, UNHURRIED)) {
            tracing::debug!("could not vacuum the store: {fault}");
        }
    });
}
