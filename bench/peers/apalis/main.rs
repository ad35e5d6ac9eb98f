//! Measures apalis on PostgreSQL. `batch` is how many jobs it claims and runs at once, and `pool` its connections.

#[path = "../../method.rs"]
mod method;

use apalis::prelude::*;
use apalis_postgres::{Config, PgPool, PostgresStorage};
use method::{Arguments, Queue, Result};
use std::ops::Range;
use std::time::Duration;
use tokio::task::AbortHandle;

struct Apalis {
    pool: PgPool,
    batch: usize,
    worker: Option<AbortHandle>,
    workers_started: u32,
}

impl Apalis {
    fn storage(&self) -> PostgresStorage<u64> {
        PostgresStorage::new(&self.pool).with_config(Config::default().queue("noop").batch_size(self.batch))
    }
}

async fn run(number: u64) -> std::result::Result<(), BoxDynError> {
    method::handle(number);
    Ok(())
}

impl Queue for Apalis {
    async fn submit(&self, number: u64) -> Result {
        Ok(self.storage().push(number).await?)
    }

    async fn submit_bulk(&self, numbers: Range<u64>) -> Result {
        let mut tasks = futures_util::stream::iter(numbers.map(|number| TaskBuilder::new(number).build()));
        Ok(self.storage().push_all(&mut tasks).await?)
    }

    async fn tidy(&self) -> Result {
        sqlx::query("ANALYZE apalis.jobs").execute(&self.pool).await?;
        Ok(())
    }

    async fn start_worker(&mut self) -> Result {
        self.workers_started += 1;
        let polling = Strategy::new().interval(Duration::from_millis(100));
        let backend = self.storage().with_pubsub().poll_with_strategy(polling);
        let worker = WorkerBuilder::new(format!("worker-{}", self.workers_started)).backend(backend);
        self.worker = Some(tokio::spawn(worker.concurrency(self.batch).build(run).run()).abort_handle());
        Ok(())
    }

    async fn stop_worker(&mut self) -> Result {
        self.worker.take().iter().for_each(AbortHandle::abort);
        Ok(())
    }

    async fn is_drained(&self, items: u64) -> Result<bool> {
        let done = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM apalis.jobs WHERE status = 'Done'");
        Ok(done.fetch_one(&self.pool).await? as u64 >= items)
    }
}

#[tokio::main]
async fn main() -> Result {
    let arguments = Arguments::read(&["batch", "pool"])?;
    let connections = arguments.get("pool").unwrap_or(10).try_into()?;
    let pool: PgPool = sqlx::pool::PoolOptions::new().max_connections(connections).connect(&arguments.store).await?;
    PostgresStorage::setup(&pool).await?;
    let batch = arguments.get("batch").unwrap_or(1_000).try_into()?;
    let (mut apalis, mut figures) = (Apalis { pool, batch, worker: None, workers_started: 0 }, method::Figures::new());
    for name in &arguments.measures {
        figures.insert(name.clone(), method::measure(&mut apalis, name, &arguments).await?);
    }
    println!("{}", serde_json::to_string(&figures)?);
    std::process::exit(0)
}
