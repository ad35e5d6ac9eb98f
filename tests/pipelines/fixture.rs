//! Engines and tasks that the tests of the library share.

use crate::support::{PATIENCE, Sandbox, wait_until};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use towpath::{AttemptError, Builder, Config, Engine, JobId, JobInfo, Phase, Source, Submission, Task};

/// A node with two slots and the task `noop`.
pub fn node(sandbox: &Sandbox) -> Builder {
    Engine::builder(sandbox.store()).slots(2).task(Task::blocking("noop", |_: serde_json::Value, _| Ok(())))
}

pub fn config(sandbox: &Sandbox, text: &str) -> Config {
    sandbox.write("towpath.toml", text);
    Config::read(sandbox.path("towpath.toml")).unwrap()
}

pub async fn submit(engine: &Engine, submission: Submission) -> JobId {
    engine.submit(submission).await.unwrap().id
}

/// Waits until the job satisfies `holds`. `None` is a job that does not exist.
pub async fn until(engine: &Engine, job: JobId, holds: impl Fn(Option<&JobInfo>) -> bool) -> Option<JobInfo> {
    let (mut watch, deadline) = (engine.watch(job), tokio::time::Instant::now() + PATIENCE);
    loop {
        let info = engine.job(job).await.ok();
        if holds(info.as_ref()) {
            return info;
        }
        let changed = tokio::time::timeout_at(deadline, watch.changed()).await;
        changed.unwrap_or_else(|_| panic!("gave up waiting on {info:?}")).unwrap();
    }
}

pub async fn reaches(engine: &Engine, job: JobId, phase: Phase) -> JobInfo {
    until(engine, job, |info| info.unwrap().phase == phase).await.unwrap()
}

/// The outputs of all of a completed job's items, end to end.
pub async fn output(engine: &Engine, job: JobId) -> String {
    let mut all = Vec::new();
    for item in 1..=reaches(engine, job, Phase::Completed).await.items.total {
        all.extend(engine.read(job, item, Source::Output).await.unwrap().bytes().await.unwrap());
    }
    String::from_utf8(all).unwrap()
}

/// Off at first.
#[derive(Clone, Default)]
pub struct Switch(Arc<AtomicBool>);

impl Switch {
    pub fn turn_on(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_on(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// A task that runs until the switch is on.
    pub fn gate(&self, name: &str) -> Task {
        let switch = self.clone();
        Task::blocking(name, move |_: serde_json::Value, context| {
            wait_until("the gate opens", || switch.is_on() || context.is_cancelled());
            Ok("open")
        })
    }

    /// A task that fails until the switch is on.
    pub fn flaky(&self, name: &str) -> Task {
        let switch = self.clone();
        Task::blocking(name, move |_: serde_json::Value, _| match switch.is_on() {
            true => Ok("mended"),
            false => Err(AttemptError::fatal("not yet")),
        })
    }
}

/// When attempts started.
#[derive(Clone, Default)]
pub struct Starts(Arc<Mutex<Vec<SystemTime>>>);

impl Starts {
    pub fn task(&self, name: &str) -> Task {
        let starts = self.0.clone();
        Task::blocking(name, move |_: serde_json::Value, _| {
            starts.lock().unwrap().push(SystemTime::now());
            Ok(())
        })
    }

    pub fn all(&self) -> Vec<SystemTime> {
        self.0.lock().unwrap().clone()
    }
}

/// How many started in each whole window of that length that begins at a start.
pub fn per_window(mut starts: Vec<SystemTime>, window: Duration) -> Vec<usize> {
    starts.sort();
    let whole = starts.iter().enumerate().take_while(|(_, from)| **from + window <= *starts.last().unwrap());
    whole.map(|(index, from)| starts[index..].partition_point(|start| *start < *from + window)).collect()
}
