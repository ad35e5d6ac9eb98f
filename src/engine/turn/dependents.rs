//! Holds jobs back until those that they depend on have completed.

use crate::engine::ledger::{Ledger, no_such_job};
use crate::model::job::Job;
use crate::model::timer::Timer;
use crate::model::{Caller, ErrorCode, JobId, Phase, Reason, Result};
use crate::store::driver::Write;

const TOLD_PER_STEP: usize = 1_000;
const WAIT_FOR_ROOM_MILLIS: i64 = 1_000;

impl Ledger {
    pub(super) fn check_dependencies(&mut self, after: &[JobId], caller: &Caller) -> Result<()> {
        self.load(after.iter().copied())?;
        let unseen = after.iter().find(|id| self.peek(**id).is_none_or(|job| !caller.sees(job.spec())));
        unseen.map_or(Ok(()), |id| Err(no_such_job(*id)))
    }

    pub(super) fn link_dependencies(&mut self, id: JobId, after: &[JobId]) -> Result<()> {
        for first in after {
            if !self.job(*first)?.status.extra().has_dependents {
                self.change(*first, |job| job.status.extra_mut().has_dependents = true)?;
            }
        }
        self.store.save_dependents(Write::Insert, &after.iter().map(|first| (*first, id)).collect::<Vec<_>>())
    }

    /// Sets what a job that is being queued waits for, and ends it if one of those has failed.
    pub(super) fn weigh_dependencies(&mut self, job: &mut Job) -> Result<()> {
        if job.spec().after.is_empty() {
            return Ok(());
        }
        // What a retried job had stopped waiting for is done with, and may since have been deleted.
        let is_retry = job.status.extra().is_reopening;
        let mut waits_for = if is_retry { job.status.extra().waits_for.clone() } else { job.spec().after.clone() };
        self.load(waits_for.iter().copied())?;
        waits_for.retain(|id| self.peek(*id).is_none_or(|first| !first.status.has_succeeded()));
        if let Some(failed) =
            waits_for.iter().find(|id| self.peek(**id).is_none_or(|first| first.status.phase.is_finished()))
        {
            job.end(Phase::Error, Some(Reason::DependencyFailed(*failed)), self.now);
        }
        job.status.extra_mut().waits_for = waits_for;
        Ok(())
    }

    /// Has a job that cannot be revived name a dependency that is still at fault.
    fn blame_other_dependency(&mut self, id: JobId) -> Result<()> {
        let waits_for = self.job(id)?.status.extra().waits_for.clone();
        self.load(waits_for.iter().copied())?;
        let has_failed = |job: &Job| job.status.phase.is_finished() && !job.status.has_succeeded();
        let failed = waits_for.into_iter().find(|other| self.peek(*other).is_none_or(has_failed));
        failed.map_or(Ok(()), |other| self.change(id, |job| job.status.reason = Some(Reason::DependencyFailed(other))))
    }

    /// Lets some of a job's dependents go ahead, end or start again, as it now stands. Gives how many it told.
    pub(super) fn tell_dependents(&mut self, timer: Timer) -> Result<usize> {
        let first = timer.job;
        // A PENDING job that turns out to be a duplicate is deleted, whoever waits for it.
        let (now, status) = (self.now, self.find(first)?.map(|job| &job.status));
        let (has_succeeded, is_finished) =
            status.map_or((false, true), |it| (it.has_succeeded(), it.phase.is_finished()));
        let dependents = self.store.dependents(first, JobId(timer.item), TOLD_PER_STEP)?;
        self.load(dependents.iter().copied())?;
        for &id in &dependents {
            let Some(status) = self.peek(id).map(|job| &job.status) else { continue };
            if !status.extra().waits_for.contains(&first) {
                continue;
            }
            if is_finished && !has_succeeded {
                if !status.phase.is_finished() {
                    self.change(id, |job| job.end(Phase::Error, Some(Reason::DependencyFailed(first)), now))?;
                }
                continue;
            }
            if status.phase == Phase::Error && matches!(status.reason, Some(Reason::DependencyFailed(_))) {
                match self.retry(id) {
                    Err(error) if error.code() == ErrorCode::Full => {
                        // The others are still told, since they may be what fills the queue.
                        self.set_timer(Timer { job: first, ..Timer::shared(now, WAIT_FOR_ROOM_MILLIS, timer.chore) });
                        continue;
                    }
                    // Another of its dependencies has failed too, or another job has its key.
                    Err(error) if error.code() == ErrorCode::Conflict => self.blame_other_dependency(id)?,
                    other => other?,
                }
            }
            if has_succeeded {
                self.change(id, |job| job.status.extra_mut().waits_for.retain(|other| *other != first))?;
            }
        }
        if let Some(last) = dependents.get(TOLD_PER_STEP - 1) {
            self.chores.push_back(Timer { item: last.0, ..timer });
        }
        Ok(dependents.len())
    }
}
