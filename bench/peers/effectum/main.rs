//! Measures effectum on SQLite. `batch` is its worker's concurrency, which is also how many jobs it claims at once.

#[path = "../../method.rs"]
mod method;

use effectum::{Job, JobRunner, RunningJob, Worker};
use method::{Arguments, Queue, Result};
use std::ops::Range;
use std::time::Duration;

struct Effectum {
    queue: effectum::Queue,
    worker: Option<Worker>,
    concurrency: u16,
}

fn job(number: u64) -> Result<Job> {
    Ok(Job::builder("noop").json_payload(&number)?.build())
}

async fn run(job: RunningJob, _: ()) -> std::result::Result<(), effectum::Error> {
    job.json_payload().map(method::handle)
}

impl Queue for Effectum {
    async fn submit(&self, number: u64) -> Result {
        self.queue.add_job(job(number)?).await?;
        Ok(())
    }

    async fn submit_bulk(&self, numbers: Range<u64>) -> Result {
        self.queue.add_jobs(numbers.map(job).collect::<Result<_>>()?).await?;
        Ok(())
    }

    async fn start_worker(&mut self) -> Result {
        let worker = Worker::builder(&self.queue, ()).max_concurrency(self.concurrency);
        self.worker = Some(worker.jobs([JobRunner::builder("noop", run).build()]).build().await?);
        Ok(())
    }

    async fn stop_worker(&mut self) -> Result {
        if let Some(worker) = self.worker.take() {
            worker.unregister(Some(Duration::from_secs(5))).await?;
        }
        Ok(())
    }

    async fn is_drained(&self, _: u64) -> Result<bool> {
        let left = self.queue.num_active_jobs().await?;
        Ok(left.pending + left.running == 0)
    }
}

#[tokio::main]
async fn main() -> Result {
    let arguments = Arguments::read(&["batch"])?;
    let concurrency = arguments.get("batch").unwrap_or(1_000).try_into()?;
    let queue = effectum::Queue::new(arguments.store.as_ref()).await?;
    let (mut effectum, mut figures) = (Effectum { queue, worker: None, concurrency }, method::Figures::new());
    for name in &arguments.measures {
        figures.insert(name.clone(), method::measure(&mut effectum, name, &arguments).await?);
    }
    println!("{}", serde_json::to_string(&figures)?);
    std::process::exit(0)
}
