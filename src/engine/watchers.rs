//! Wakes those who wait for jobs to change, whichever process changed them.

use super::calls::closed;
use super::ledger::Gossip;
use crate::model::changes::{Change, Changes};
use crate::model::{Error, JobId, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tokio::sync::{broadcast, watch};

/// How many commits a stream of changes may fall behind.
const STREAM_BACKLOG: usize = 4_096;

/// Once nothing more will be heard, it holds the reason.
pub(super) struct Watchers(Mutex<Result<Open>>);

#[derive(Default)]
struct Open {
    jobs: FxHashMap<JobId, Signals>,
    /// `None` in the stream stands for commits that were missed.
    stream: Option<broadcast::Sender<Option<Arc<Changes>>>>,
}

#[derive(Default)]
struct Signals {
    any: watch::Sender<()>,
    phase: watch::Sender<()>,
}

impl Signals {
    fn send(&self, change: Change) {
        self.any.send_replace(());
        if change != Change::Touched {
            self.phase.send_replace(());
        }
    }
}

impl Watchers {
    pub fn new() -> Self {
        Self(Mutex::new(Ok(Open::default())))
    }

    pub fn tell(&self, gossip: Gossip) {
        let mut open = self.0.lock();
        let Ok(Open { jobs, stream }) = &mut *open else { return };
        stream.take_if(|stream| stream.receiver_count() == 0);
        if gossip.has_gap {
            jobs.values().for_each(|signals| signals.send(Change::Deleted));
            stream.iter().for_each(|stream| drop(stream.send(None)));
        }
        for changes in gossip.changes {
            for run in changes.runs.iter().filter(|_| !jobs.is_empty()) {
                run.jobs().filter_map(|job| jobs.get(&job)).for_each(|signals| signals.send(run.change));
            }
            if let Some(stream) = stream.as_ref().filter(|_| changes.phase_changes().next().is_some()) {
                let _ = stream.send(Some(Arc::new(changes)));
            }
        }
    }

    pub fn watch(self: &Arc<Self>, job: JobId) -> JobWatch {
        let (mut open, unheard) = (self.0.lock(), Signals::default());
        let signals = open.as_mut().map_or(&unheard, |open| open.jobs.entry(job).or_default());
        JobWatch { job, any: signals.any.subscribe(), phase: signals.phase.subscribe(), watchers: self.clone() }
    }

    pub fn stream(&self) -> broadcast::Receiver<Option<Arc<Changes>>> {
        match &mut *self.0.lock() {
            Ok(open) => open.stream.get_or_insert_with(|| broadcast::Sender::new(STREAM_BACKLOG)).subscribe(),
            Err(_) => broadcast::channel(1).1,
        }
    }

    pub fn close(&self, reason: Error) {
        *self.0.lock() = Err(reason);
    }

    fn reason(&self) -> Error {
        self.0.lock().as_ref().err().cloned().unwrap_or_else(closed)
    }
}

/// Tells when a job has changed. Make it before reading the job, so that no change is missed.
pub struct JobWatch {
    job: JobId,
    any: watch::Receiver<()>,
    phase: watch::Receiver<()>,
    watchers: Arc<Watchers>,
}

impl JobWatch {
    /// Waits until anything about the job may have changed since the last call. Fails once the engine is shut down,
    /// or has found its store damaged.
    pub async fn changed(&mut self) -> Result<()> {
        self.any.changed().await.map_err(|_| self.watchers.reason())
    }

    /// Waits until its phase may have changed, or it may have been deleted, since the last call.
    pub async fn phase_changed(&mut self) -> Result<()> {
        self.phase.changed().await.map_err(|_| self.watchers.reason())
    }
}

impl Drop for JobWatch {
    fn drop(&mut self) {
        let mut open = self.watchers.0.lock();
        // Let go under the lock, so that of two last watchers one sees that it is the last.
        drop(std::mem::replace(&mut self.any, self.phase.clone()));
        if let Ok(open) = &mut *open
            && open.jobs.get(&self.job).is_some_and(|signals| signals.any.is_closed())
        {
            open.jobs.remove(&self.job);
        }
    }
}
