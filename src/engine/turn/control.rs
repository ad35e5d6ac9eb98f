//! What people do to jobs: abort, pause, resume, retry and delete.

use crate::engine::ledger::Ledger;
use crate::model::admission::Place;
use crate::model::dedupe::{Verdict, scoped_key};
use crate::model::timer::{Chore, Timer};
use crate::model::{Error, JobId, OnDuplicate, Phase, Reason, Result};
use crate::store::driver::Write;

const SHRINK_EVERY_MILLIS: i64 = 1_000;

impl Ledger {
    /// Aborts those of the jobs that are unfinished, and gives them.
    pub fn abort(&mut self, ids: &[JobId], by: &str) -> Result<Vec<JobId>> {
        self.load(ids.iter().copied())?;
        let is_unfinished = |id: &JobId| self.peek(*id).is_some_and(|job| !job.status.phase.is_finished());
        let (unfinished, now): (Vec<_>, _) = (ids.iter().copied().filter(is_unfinished).collect(), self.now);
        for id in &unfinished {
            self.change(*id, |job| job.abort(Reason::AbortedBy(by.into()), now))?;
        }
        Ok(unfinished)
    }

    pub fn pause(&mut self, id: JobId, by: &str) -> Result<()> {
        self.job(id)?.require("paused", |phase| phase.is_under_way() || phase == Phase::Suspended)?;
        let now = self.now;
        self.change(id, |job| job.suspend(Reason::PausedBy(by.into()), now))
    }

    pub fn resume(&mut self, id: JobId) -> Result<()> {
        self.job(id)?.require("resumed", |phase| phase.is_under_way() || phase == Phase::Suspended)?;
        self.change(id, |job| job.resume())
    }

    /// Reopens an ended job, which must win its key and a place again.
    pub fn retry(&mut self, id: JobId) -> Result<()> {
        let mut job = self.job(id)?.clone();
        job.require("retried", |phase| matches!(phase, Phase::Error | Phase::Aborted))?;
        let key = job.request.key.as_ref().map(|key| scoped_key(job.spec(), key));
        let mut state = key.as_ref().map(|key| self.key(key)).transpose()?.unwrap_or_default();
        if let Verdict::Duplicate(other) = state.judge(OnDuplicate::Ignore, false, self.now) {
            return Err(Error::conflict(format!("job {id} cannot be retried while job {other} holds its key")));
        }
        job.reopen();
        self.weigh_dependencies(&mut job)?;
        if let Some(Reason::DependencyFailed(other)) = job.status.reason {
            let message =
                format!("job {id} depends on job {other}, which did not complete. To go on: towpath retry {other}");
            return Err(Error::conflict(message));
        }
        let extra = job.status.extra();
        let can_start = extra.waits_for.is_empty() && extra.not_before.is_none();
        self.head.admit(job.spec().account(), if can_start { Place::Ready } else { Place::Parked })?;
        if let Some(key) = key {
            state.enter(id, Verdict::New);
            self.set_key(key, state);
        }
        self.chores.push_back(Timer::new(self.now, id, Chore::Reopen));
        self.change(id, |stored| stored.status = job.status)
    }

    /// An unfinished job that depends on this one.
    pub fn needed_by(&mut self, id: JobId) -> Result<Option<JobId>> {
        if !self.job(id)?.status.extra().has_dependents {
            return Ok(None);
        }
        self.flush_jobs()?;
        self.store.dependent_in(id, Phase::ALL.into_iter().filter(|phase| !phase.is_finished()))
    }

    /// Deletes a job, aborting it first if it is unfinished.
    pub fn destroy(&mut self, id: JobId) -> Result<()> {
        self.drop_contents(id)?;
        let links: Vec<_> = self.job(id)?.spec().after.iter().map(|first| (*first, id)).collect();
        self.store.save_dependents(Write::Delete, &links)?;
        self.delete(id);
        Ok(())
    }

    /// Keeps a job's record, and drops its items, results and uploads.
    pub fn archive(&mut self, id: JobId) -> Result<()> {
        self.drop_contents(id)?;
        self.change(id, |job| {
            job.status.phase = Phase::Archived;
            job.status.only_item.iter_mut().for_each(|item| item.drop_products());
        })
    }

    fn drop_contents(&mut self, id: JobId) -> Result<()> {
        self.abort(&[id], "its destruction")?;
        let (job, now) = (self.job(id)?.clone(), self.now);
        self.swap_uploads(&job.spec().uploads, &[]);
        if !job.has_only_params() {
            self.chores.push_back(Timer { item: job.status.counts.total, ..Timer::new(now, id, Chore::Purge) });
        }
        let extra = job.status.extra();
        if extra.has_files || extra.has_stray_files {
            self.chores.push_back(Timer::new(now, id, Chore::TidyFiles));
        }
        self.ask_to_shrink();
        Ok(())
    }

    pub(super) fn ask_to_shrink(&mut self) {
        self.set_timer(Timer::shared(self.now, SHRINK_EVERY_MILLIS, Chore::Shrink));
    }
}
