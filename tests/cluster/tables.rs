//! The work that PostgreSQL does for a statement must not grow with the tables, or with their dead rows.

use crate::cluster;
use crate::support::{Process, Sandbox, postgres::sql, wait_until};
use std::time::Duration;
use towpath::{Engine, Submission, Task};

const JOBS: u64 = 10_000;

async fn open(sandbox: &Sandbox, slots: usize) -> Engine {
    let task = |name| Task::blocking(name, |_: serde_json::Value, _| Ok(()));
    Engine::builder(sandbox.store()).task(task("common")).task(task("rare")).slots(slots).open().await.unwrap()
}

/// The rows and index entries read since this was last asked. A session reports its own when it ends.
fn rows_read(sandbox: &Sandbox) -> u64 {
    let others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    wait_until("all sessions have ended", || sql(sandbox.store(), others) == "0");
    let read =
        "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + sum(idx_tup_read) FROM pg_stat_user_indexes";
    let read = sql(sandbox.store(), read).parse().unwrap();
    sql(sandbox.store(), "SELECT pg_stat_reset()");
    read
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn statements_use_their_indexes_whether_the_tables_were_empty_or_full_when_analysed() {
    let sandbox = cluster("");
    let engine = open(&sandbox, 0).await;
    sql(sandbox.store(), "VACUUM ANALYZE");
    let job = |kind: &str| Submission::task(kind).owner(kind).session(kind);
    sandbox.run("run --name needle -- true").ok();
    let wide = engine.submit(job("common").items(0..JOBS)).await.unwrap().id;
    engine.submit(job("rare")).await.unwrap();
    let many = (0..JOBS).map(|number| job("common").label(number.to_string()).key(number.to_string()));
    let last = engine.submit_all(many).await.unwrap().pop().unwrap().id;
    engine.shutdown(Duration::ZERO).await.unwrap();
    drop(engine);
    let engine = open(&sandbox, 2).await;
    for job in [wide, last] {
        engine.wait(job).await.unwrap();
    }
    engine.shutdown(Duration::from_secs(60)).await.unwrap();
    drop(engine);
    let read = rows_read(&sandbox);
    assert!(read < 40 * JOBS, "running the jobs read {read} rows");

    for statistics in ["empty", "full"] {
        for lookup in [
            "show needle",
            "show last",
            "jobs --task rare",
            "jobs --owner rare",
            "jobs --session rare",
            "jobs --task common",
            "jobs --owner common --task rare",
            "jobs --phase error",
            "items 2 --state failed",
        ] {
            sandbox.run(lookup).exits(0);
            let read = rows_read(&sandbox);
            assert!(read < JOBS / 4, "{lookup} read {read} rows, by the statistics of {statistics} tables");
        }
        sql(sandbox.store(), "ANALYZE");
        rows_read(&sandbox);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn work_goes_on_under_an_old_snapshot_and_its_dead_rows_go_when_it_ends() {
    let sandbox = cluster("");
    let engine = open(&sandbox, 2).await;
    let run = async |jobs| {
        for _ in 0..jobs {
            engine.wait(engine.submit(Submission::task("common")).await.unwrap().id).await.unwrap();
        }
    };
    let dead_rows = || -> u64 {
        sql(sandbox.store(), "SELECT dead_tuple_count FROM pgstattuple('towpath.nodes')").parse().unwrap()
    };
    sql(sandbox.store(), "CREATE EXTENSION pgstattuple");
    let mut psql = sandbox.program("psql");
    psql.args(["-XAt", sandbox.store()]);
    let mut report = Process::start(psql);
    report.send("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 'held' FROM towpath.format;\n");
    wait_until("the snapshot is held", || report.stdout().contains("held"));

    run(1500).await;
    assert!(dead_rows() > 1500);
    report.finish().exits(0);
    run(700).await;
    wait_until("the dead rows are gone", || dead_rows() < 1500);
    engine.shutdown(Duration::ZERO).await.unwrap();
}
