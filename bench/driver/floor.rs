//! What the bare database does, fully synced, with no engine: one row for each job, and one more for its outcome.

use crate::method::{Arguments, BULK_JOBS, Figures, Result, SUBMITTERS, per_second};
use std::time::{Duration, Instant};

const SCHEMA: &str = "
    CREATE TABLE floor_jobs (id INTEGER PRIMARY KEY, created BIGINT NOT NULL, params TEXT NOT NULL);
    CREATE TABLE floor_outcomes (job INTEGER PRIMARY KEY, ended BIGINT NOT NULL, output TEXT NOT NULL);";
const NOW: i64 = 1_800_000_000_000;

enum Bare {
    Sqlite(rusqlite::Connection),
    Postgres { client: tokio_postgres::Client, submit: tokio_postgres::Statement, finish: tokio_postgres::Statement },
}

/// On SQLite it works in a file of its own, beside the store.
pub async fn measure(arguments: &Arguments) -> Result<Figures> {
    let (mut bare, mut figures, mut jobs) = (Bare::open(&arguments.store).await?, Figures::new(), 0);
    for (name, batch) in [("single", 1), ("concurrent", SUBMITTERS), ("bulk", BULK_JOBS)] {
        let (started, before) = (Instant::now(), jobs);
        while started.elapsed() < arguments.duration() {
            bare.submit(jobs as i32, batch as i32).await?;
            jobs += batch;
        }
        figures.insert(format!("floor_{name}"), per_second(jobs - before, started));
    }
    let (started, mut done) = (Instant::now(), 0);
    while done < jobs && started.elapsed() < arguments.duration().max(Duration::from_secs(1)) {
        bare.finish(done as i32, BULK_JOBS as i32).await?;
        done = jobs.min(done + BULK_JOBS);
    }
    figures.insert("floor_drain".into(), per_second(done, started));
    Ok(figures)
}

impl Bare {
    async fn open(store: &str) -> Result<Self> {
        let schema = format!("DROP TABLE IF EXISTS floor_jobs; DROP TABLE IF EXISTS floor_outcomes; {SCHEMA}");
        if !store.starts_with("postgres") {
            let sqlite = rusqlite::Connection::open(format!("{store}.floor"))?;
            sqlite.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {schema}"))?;
            return Ok(Self::Sqlite(sqlite));
        }
        let (client, connection) = tokio_postgres::connect(store, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        client.batch_execute(&schema).await?;
        let submit =
            "INSERT INTO floor_jobs SELECT id, $3, params FROM unnest($1::int[], $2::text[]) AS new(id, params)";
        let finish = "
            WITH taken AS (SELECT id, params FROM floor_jobs WHERE id >= $1 AND id < $2),
                ended AS (INSERT INTO floor_outcomes SELECT id, $3, 'null' FROM taken)
            SELECT string_agg(params, '') FROM taken";
        let (submit, finish) = (client.prepare(submit).await?, client.prepare(finish).await?);
        Ok(Self::Postgres { client, submit, finish })
    }

    /// Stores `count` jobs in one commit.
    async fn submit(&mut self, first: i32, count: i32) -> Result {
        let ids = first..first + count;
        match self {
            Self::Sqlite(sqlite) => {
                let transaction = sqlite.transaction()?;
                let mut insert = transaction.prepare_cached("INSERT INTO floor_jobs VALUES (?, ?, ?)")?;
                for id in ids {
                    insert.execute((id, NOW, id.to_string()))?;
                }
                drop(insert);
                transaction.commit()?;
            }
            Self::Postgres { client, submit, .. } => {
                let (ids, params): (Vec<_>, Vec<_>) = ids.map(|id| (id, id.to_string())).unzip();
                client.execute(submit, &[&ids, &params, &NOW]).await?;
            }
        }
        Ok(())
    }

    /// Reads `count` jobs and stores their outcomes in one commit.
    async fn finish(&mut self, first: i32, count: i32) -> Result {
        match self {
            Self::Sqlite(sqlite) => {
                let transaction = sqlite.transaction()?;
                let mut read = transaction.prepare_cached("SELECT id, params FROM floor_jobs WHERE id >= ? LIMIT ?")?;
                let mut insert = transaction.prepare_cached("INSERT INTO floor_outcomes VALUES (?, ?, 'null')")?;
                for job in read.query_map((first, count), |row| <(i32, String)>::try_from(row))? {
                    insert.execute((job?.0, NOW))?;
                }
                drop((read, insert));
                transaction.commit()?;
            }
            Self::Postgres { client, finish, .. } => {
                drop(client.query(finish, &[&first, &(first + count), &NOW]).await?)
            }
        }
        Ok(())
    }
}
