//! An engine on a store of its own, with tasks whose progress a test controls.

pub use crate::support::{PATIENCE, Sandbox};
pub use std::{sync::Arc, time::Duration};
pub use towpath::*;

use std::sync::Mutex;
use tokio::sync::Semaphore;

pub const NOW: Duration = Duration::ZERO;
pub const HOUR: Duration = Duration::from_secs(3_600);

pub struct Rig {
    pub sandbox: Sandbox,
    /// The inputs of the attempts that have started, in order.
    pub started: Log<u64>,
    gate: Arc<Semaphore>,
}

impl Rig {
    pub fn new() -> Self {
        Self { sandbox: Sandbox::new(), started: Log::default(), gate: Arc::new(Semaphore::new(0)) }
    }

    /// An engine that knows no task.
    pub fn bare(&self) -> Builder {
        Engine::builder(self.sandbox.store())
    }

    /// An engine with three tasks, which take a number: `echo` returns it, `fail` fails, and `gated` waits to be let through.
    pub fn builder(&self, slots: usize) -> Builder {
        let (echoed, failed) = (self.started.clone(), self.started.clone());
        let echo = Task::blocking("echo", move |n: u64, _| {
            echoed.push(n);
            Ok(n)
        });
        let fail = Task::blocking("fail", move |n: u64, _| {
            failed.push(n);
            Err::<(), _>(AttemptError::transient(format!("no luck with {n}")))
        });
        self.bare().slots(slots).task(echo).task(fail).task(self.gated("gated"))
    }

    pub async fn open(&self, slots: usize) -> Engine {
        self.builder(slots).open().await.unwrap()
    }

    pub fn gated(&self, name: &str) -> Task {
        let (started, gate) = (self.started.clone(), self.gate.clone());
        Task::handler(name, move |n: u64, context| {
            let (started, gate) = (started.clone(), gate.clone());
            async move {
                started.push(n);
                tokio::select! {
                    permit = gate.acquire() => permit?.forget(),
                    () = context.cancelled() => {}
                }
                Ok(n)
            }
        })
    }

    pub fn let_through(&self, count: usize) {
        self.gate.add_permits(count);
    }

    pub async fn until_started(&self, count: usize) {
        until(async || self.started.all().len() >= count).await;
    }
}

/// A list that handlers add to and a test reads.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

pub fn job(task: &str, n: u64) -> Submission {
    Submission::task(task).params(&n)
}

pub fn no_backoff() -> Policy {
    Policy { backoff: Some(NOW.into()), ..Policy::default() }
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("the condition never held");
}

/// Shorthands that fail the test where the engine returns an error.
pub trait Shorthand {
    async fn put(&self, submission: Submission) -> JobId;
    async fn end(&self, job: JobId) -> JobInfo;
    async fn phase(&self, job: JobId) -> Phase;
    async fn item(&self, job: JobId, item: u64) -> ItemInfo;
    async fn places(&self) -> (u64, u64);
    async fn refusal(&self, submission: Submission) -> Error;

    async fn outcome(&self, submission: Submission) -> JobInfo {
        self.end(self.put(submission).await).await
    }
}

impl Shorthand for Engine {
    async fn put(&self, submission: Submission) -> JobId {
        self.submit(submission).await.unwrap().id
    }

    async fn end(&self, job: JobId) -> JobInfo {
        tokio::time::timeout(PATIENCE, self.wait(job)).await.expect("the job never ended").unwrap()
    }

    async fn phase(&self, job: JobId) -> Phase {
        self.job(job).await.unwrap().phase
    }

    async fn item(&self, job: JobId, item: u64) -> ItemInfo {
        self.items(job, ItemFilter { numbers: vec![item], ..ItemFilter::default() }).await.unwrap().remove(0)
    }

    async fn places(&self) -> (u64, u64) {
        let load = self.load().await.unwrap().total;
        (load.active, load.latent)
    }

    async fn refusal(&self, submission: Submission) -> Error {
        self.submit(submission).await.unwrap_err()
    }
}
