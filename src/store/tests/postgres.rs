//! The PostgreSQL driver, directly and through a pooler.

#[path = "../../../tests/support/postgres.rs"]
mod support;

use super::*;
use crate::model::ErrorCode;
use crate::store::open;
use std::sync::mpsc;
use support::{Database, service, sql};

fn on_each_route(test: impl Fn(&str)) {
    for route in ["POSTGRES_URL", "PGBOUNCER_URL"] {
        println!("through {route}");
        test(&Database::create(&service(route)).url);
    }
}

fn connect(url: &str) -> Box<dyn Connection> {
    open(&url.into(), None).unwrap().connect().unwrap()
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer; run scripts/test"]
fn keeps_the_contract_in_a_schema_of_its_own_and_refuses_a_newer_format() {
    on_each_route(|url| {
        contract::check(&url.into());
        assert_eq!(sql(url, "SELECT DISTINCT schemaname FROM pg_stat_user_tables"), "towpath");
        sql(url, "UPDATE towpath.format SET version = 99");
        assert!(open(&url.into(), None).err().unwrap().to_string().contains("has format 99"));
    });
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer; run scripts/test"]
fn commits_are_synchronous_and_not_cut_short_whatever_the_database_prefers_and_no_setting_leaks_to_others() {
    on_each_route(|url| {
        let name = url.rsplit('/').next().unwrap();
        sql(&service("POSTGRES_URL"), &format!("ALTER DATABASE {name} SET synchronous_commit = off"));
        sql(&service("POSTGRES_URL"), &format!("ALTER DATABASE {name} SET statement_timeout = '1min'"));
        let mut connection = connect(url);
        let mut setting = None;
        connection.begin(WRITE).unwrap();
        let settings = "SELECT current_setting('synchronous_commit') || ' ' || current_setting('statement_timeout')";
        let result = connection.query(settings, &[&[]], &mut |_, row| {
            setting = row.text(0)?.map(str::to_owned);
            Ok(())
        });
        result.and_then(|()| connection.commit()).unwrap();
        assert_eq!(setting.as_deref(), Some("on 0"));
        assert_eq!(sql(url, "SHOW synchronous_commit; SHOW enable_seqscan"), "off\non");
    });
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn writes_that_were_sent_behind_a_begin_that_failed_are_not_kept() {
    const SPOIL_BEGIN: &str = "DO $$ BEGIN
        EXECUTE 'DEALLOCATE ' || name FROM pg_prepared_statements WHERE statement LIKE 'BEGIN%WRITE'; END $$";
    let database = Database::create(&service("POSTGRES_URL"));
    let mut connection = connect(&database.url);
    connection.begin(WRITE).and_then(|()| connection.now()).unwrap();
    connection.execute(SPOIL_BEGIN, &[]).and_then(|()| connection.commit()).unwrap();
    connection.begin(WRITE).unwrap();
    put(&mut *connection, "stray", b"");
    connection.commit().unwrap_err();
    let others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    drop(connection);
    assert!((0..1_000).any(|_| sql(&database.url, others) == "0"));
    assert_eq!(sql(&database.url, "SELECT count(*) FROM towpath.records WHERE kind = 'test'"), "0");
}

/// The holder stops either between statements, or while an answer is being sent to it.
#[test]
#[ignore = "needs PostgreSQL and PgBouncer; run scripts/test"]
fn a_silent_holder_loses_the_lock_and_its_commit_is_refused() {
    let impatient = Access::Write { patience: Duration::from_millis(400) };
    on_each_route(|url| {
        for rows in [1, 4000] {
            let (mut holder, mut waiter) = (connect(url), connect(url));
            let mut take_over = Some(|| {
                let won = (0..10).any(|_| waiter.begin(impatient).and_then(|()| waiter.commit()).is_ok());
                assert!(won, "with {rows} rows");
            });
            holder.begin(impatient).unwrap();
            put(&mut *holder, "stale", b"");
            let long = "SELECT repeat('x', 10000), generate_series(1, $1)";
            let read = holder.query(long, &[&[Value::Int(rows)]], &mut |_, _| {
                take_over.take().into_iter().for_each(|mut take_over| take_over());
                Ok(())
            });
            assert_eq!(read.and_then(|()| holder.commit()).unwrap_err().code(), ErrorCode::Unavailable);
            holder.rollback();
            holder.begin(Access::Read).unwrap();
            assert_eq!(get(&mut *holder, "stale"), None);
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer; run scripts/test"]
fn a_write_that_wrongly_presumes_there_is_no_news_keeps_nothing() {
    on_each_route(|url| {
        let mut connection = connect(url);
        sql(url, "INSERT INTO towpath.turns VALUES (7, '', '')");
        let mut write_presuming = |turn| {
            // It presumes only after a quick reading of the clock.
            while !connection.begin_presuming(Duration::from_secs(20), turn).unwrap() {
                connection.now().unwrap();
            }
            put(&mut *connection, &turn.to_string(), b"");
            connection.commit().map_err(|error| error.code())
        };
        assert_eq!(write_presuming(6), Err(ErrorCode::Unavailable));
        assert!((0..10).any(|_| write_presuming(7).is_ok()));
        assert_eq!(sql(url, "SELECT name FROM towpath.records WHERE kind = 'test'"), "7");
    });
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_listener_hears_of_the_commits_of_others() {
    let database = Database::create(&service("POSTGRES_URL"));
    let (listener, mut writer) = (open(&database.url.as_str().into(), None).unwrap(), connect(&database.url));
    let (wake, woken) = mpsc::channel();
    listener.listen(Box::new(move || wake.send(()).unwrap_or_default()));
    let wait = || woken.recv_timeout(Duration::from_secs(30)).unwrap();
    // It looks twice on connecting, as after any notice.
    wait();
    wait();
    writer.begin(WRITE).and_then(|()| writer.commit()).unwrap();
    wait();
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_store_can_be_used_from_a_blocking_task_and_dropped_inside_a_runtime() {
    let database = Database::create(&service("POSTGRES_URL"));
    let url = database.url.clone();
    let used = tokio::task::spawn_blocking(move || {
        let mut connection = connect(&url);
        connection.begin(WRITE).and_then(|()| connection.now()).map(|_| connection)
    });
    drop(used.await.unwrap().unwrap());
    let after_its_lock = "SELECT FROM pg_advisory_xact_lock(x'00746f7770617468'::bigint); TABLE towpath.format";
    assert_eq!(sql(&database.url, after_its_lock).trim(), "1");
}

#[test]
#[cfg(feature = "s3")]
#[ignore = "needs PostgreSQL and S3; run scripts/test"]
fn result_files_can_be_kept_in_s3() {
    let database = Database::create(&service("POSTGRES_URL"));
    let place = format!("{}/{:x}/", service("S3_URL"), fastrand::u64(..));
    contract::files_come_back_whole_and_by_range(open(&database.url.as_str().into(), Some(&place)).unwrap().files());
    assert_eq!(sql(&database.url, "SELECT count(*) FROM towpath.file_chunks"), "0");
}
