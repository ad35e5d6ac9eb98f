//! How a queue is measured. Every driver that is written in Rust includes this file, so all are timed alike.

use futures_util::future::try_join_all;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::{sync::oneshot, time::sleep};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub type Figures = BTreeMap<String, f64>;

pub const BULK_JOBS: u64 = 1_000;
pub const SUBMITTERS: u64 = 64;
/// The number of the job whose start is timed.
const PING: u64 = u32::MAX as u64;
const PAUSE: Duration = Duration::from_millis(5);

static HANDLED: AtomicU64 = AtomicU64::new(0);
static AWAITING_PING: Mutex<Option<oneshot::Sender<Instant>>> = Mutex::new(None);

/// A command line of the form `STORE MEASURE… NAME=NUMBER…`.
pub struct Arguments {
    pub store: String,
    pub measures: Vec<String>,
    settings: BTreeMap<String, f64>,
}

impl Arguments {
    pub fn read(known_settings: &[&str]) -> Result<Self> {
        let mut words = std::env::args().skip(1);
        let store = words.next().ok_or("usage: STORE MEASURE… [NAME=NUMBER…]; see bench/README.md")?;
        let (mut measures, mut settings) = (Vec::new(), BTreeMap::new());
        for word in words {
            match word.split_once('=') {
                None => measures.push(word),
                Some((name, number)) if ["jobs", "seconds"].contains(&name) || known_settings.contains(&name) => {
                    settings.insert(name.to_owned(), number.parse()?);
                }
                Some((name, _)) => return Err(format!("there is no setting {name}").into()),
            }
        }
        Ok(Self { store, measures, settings })
    }

    pub fn get(&self, name: &str) -> Option<u64> {
        self.settings.get(name).map(|number| *number as u64)
    }

    pub fn jobs(&self) -> u64 {
        self.get("jobs").unwrap_or(1_000_000)
    }

    /// The items in each job, if it has more than its parameters. Rates then count items.
    fn items(&self) -> u64 {
        self.get("items").unwrap_or(1)
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs_f64(self.settings.get("seconds").copied().unwrap_or(1.0))
    }
}

/// A queue whose handler does nothing but call [`handle`] with its job's number.
pub trait Queue {
    async fn submit(&self, number: u64) -> Result;
    async fn submit_bulk(&self, numbers: Range<u64>) -> Result;
    /// What an operator would do after a large load. It is not timed.
    async fn tidy(&self) -> Result {
        Ok(())
    }
    async fn start_worker(&mut self) -> Result;
    async fn stop_worker(&mut self) -> Result;
    /// Whether the store shows that so many items are done.
    async fn is_drained(&self, items: u64) -> Result<bool>;
}

pub fn handle(number: u64) {
    if number != PING {
        HANDLED.fetch_add(1, Relaxed);
    } else if let Some(waiter) = AWAITING_PING.lock().unwrap_or_else(PoisonError::into_inner).take() {
        let _ = waiter.send(Instant::now());
    }
}

/// Takes one figure. A `drain` runs the jobs of the `bulk` before it, and `latency` needs an empty queue.
pub async fn measure(queue: &mut impl Queue, name: &str, arguments: &Arguments) -> Result<f64> {
    match name {
        "single" => submit_from(1, queue, arguments.duration()).await,
        "concurrent" => submit_from(SUBMITTERS, queue, arguments.duration()).await,
        "bulk" => bulk(queue, arguments.jobs(), arguments.items()).await,
        "drain" => drain(queue, arguments.jobs() * arguments.items()).await,
        "latency" => latency(queue, arguments.duration()).await,
        _ => Err(format!("there is no measure {name}").into()),
    }
}

pub fn per_second(count: u64, since: Instant) -> f64 {
    (count as f64 / since.elapsed().as_secs_f64()).round()
}

pub fn batches(count: u64, size: u64) -> impl Iterator<Item = Range<u64>> {
    (0..count).step_by(size as usize).map(move |start| start..count.min(start + size))
}

async fn submit_from(submitters: u64, queue: &impl Queue, duration: Duration) -> Result<f64> {
    let (started, submitted) = (Instant::now(), AtomicU64::new(0));
    let submitter = async |_| -> Result {
        while started.elapsed() < duration {
            queue.submit(submitted.fetch_add(1, Relaxed)).await?;
        }
        Ok(())
    };
    try_join_all((0..submitters).map(submitter)).await?;
    Ok(per_second(submitted.into_inner(), started))
}

async fn bulk(queue: &impl Queue, jobs: u64, items: u64) -> Result<f64> {
    let started = Instant::now();
    for numbers in batches(jobs, BULK_JOBS) {
        queue.submit_bulk(numbers).await?;
    }
    Ok(per_second(jobs * items, started))
}

async fn drain(queue: &mut impl Queue, items: u64) -> Result<f64> {
    queue.tidy().await?;
    HANDLED.store(0, Relaxed);
    let started = Instant::now();
    queue.start_worker().await?;
    while HANDLED.load(Relaxed) < items || !queue.is_drained(items).await? {
        sleep(PAUSE).await;
    }
    let rate = per_second(items, started);
    queue.stop_worker().await?;
    Ok(rate)
}

/// The median time from the call that submits a job to the start of its handler, in milliseconds.
async fn latency(queue: &mut impl Queue, duration: Duration) -> Result<f64> {
    queue.start_worker().await?;
    let (started, mut waits) = (Instant::now(), Vec::new());
    while waits.is_empty() || started.elapsed() < duration {
        sleep(PAUSE).await;
        let (waiter, ping) = oneshot::channel();
        *AWAITING_PING.lock().unwrap_or_else(PoisonError::into_inner) = Some(waiter);
        let sent = Instant::now();
        queue.submit(PING).await?;
        waits.push(ping.await? - sent);
    }
    queue.stop_worker().await?;
    waits.sort_unstable();
    Ok(waits[waits.len() / 2].as_secs_f64() * 1e3)
}
