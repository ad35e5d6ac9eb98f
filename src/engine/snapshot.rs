//! Reading the store beside the commit loop, on a few connections of their own.

use super::calls::PATIENCE;
use super::ledger::no_such_job;
use crate::model::item::{Item, Stage};
use crate::model::job::{Job, Status};
use crate::model::node::{Node, claimed_at};
use crate::model::{Caller, ErrorCode, JobId, Result};
use crate::store::Store;
use crate::store::driver::{Access, Database};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

const CONNECTIONS: usize = 4;
const PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Readers {
    database: Arc<dyn Database>,
    idle: Mutex<Vec<Store>>,
    /// Async callers wait here, not on threads.
    pub turnstile: Arc<Semaphore>,
}

impl Readers {
    pub fn new(database: Arc<dyn Database>) -> Self {
        Self { database, idle: Mutex::default(), turnstile: Arc::new(Semaphore::new(CONNECTIONS)) }
    }

    /// Blocks. `read` is run again for as long as the store is out of reach, up to a limit.
    pub fn read<T>(&self, mut read: impl FnMut(&mut Snapshot<'_>) -> Result<T>) -> Result<T> {
        let (started, mut has_warned) = (Instant::now(), false);
        loop {
            match self.try_read(&mut read) {
                Err(error)
                    if error.code() == ErrorCode::Unavailable
                        && started.elapsed() < PATIENCE
                        && !self.turnstile.is_closed() =>
                {
                    if started.elapsed() > 2 * PAUSE && !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!("{error}; Towpath keeps trying");
                    }
                    std::thread::sleep(PAUSE);
                }
                answer => return answer,
            }
        }
    }

    fn try_read<T>(&self, read: &mut impl FnMut(&mut Snapshot<'_>) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let mut store = idle.map_or_else(|| self.database.connect().map(Store::new), Ok)?;
        let answer = store.begin(Access::Read).and_then(|()| read(&mut Snapshot { store: &mut store, nodes: None }));
        store.rollback();
        self.idle.lock().push(store);
        answer
    }

    pub fn disconnect(&self) {
        self.idle.lock().clear();
    }
}

/// The store as it was at one moment.
pub(crate) struct Snapshot<'a> {
    pub store: &'a mut Store,
    nodes: Option<Vec<Node>>,
}

impl Snapshot<'_> {
    pub fn nodes(&mut self) -> Result<&[Node]> {
        if self.nodes.is_none() {
            self.nodes = Some(self.store.load_nodes()?);
        }
        Ok(self.nodes.as_deref().unwrap_or_default())
    }

    /// Those of the jobs that exist, in no set order.
    pub fn jobs(&mut self, ids: &[JobId]) -> Result<Vec<Job>> {
        let mut jobs = Vec::with_capacity(ids.len());
        self.store.load_jobs(ids, &[], |job| jobs.push(job))?;
        for job in jobs.iter_mut().filter(|job| job.is_fresh) {
            job.status = Status::fresh(claimed_at(self.nodes()?, job.id));
        }
        Ok(jobs)
    }

    /// A job that is not the caller's to see is reported as missing.
    pub fn job(&mut self, id: JobId, caller: &Caller) -> Result<Job> {
        self.jobs(&[id])?.pop().filter(|job| caller.sees(job.spec())).ok_or_else(|| no_such_job(id))
    }

    /// The first records after item number `after`, of any stage or of one.
    pub fn items_after(
        &mut self,
        job: &Job,
        stage: Option<Stage>,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, Item)>> {
        if !job.has_only_params() {
            return self.store.items_after(job.id, stage, after, limit);
        }
        let only =
            job.status.only_item.iter().filter(|item| after == 0 && stage.is_none_or(|stage| stage == item.stage));
        Ok(only.map(|item| (1, item.clone())).collect())
    }

    /// The record of each item, if it has one.
    pub fn items(&mut self, job: &Job, numbers: &[u64]) -> Result<Vec<Option<Item>>> {
        if job.has_only_params() {
            return Ok(numbers.iter().map(|_| job.status.only_item.clone()).collect());
        }
        self.store.load_items(&numbers.iter().map(|number| job.id.item(*number)).collect::<Vec<_>>())
    }
}
