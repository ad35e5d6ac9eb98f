//! Deleting jobs.

use super::{JobFilter, Verb};
use crate::engine::{Cost, Engine};
use crate::model::{Error, JobId, Phase, Result, Timestamp};

const DELETED_PER_TURN: usize = 2_000;

impl Engine {
    /// Deletes a job with its items and results, aborting it first if it is unfinished.
    /// It is refused while an unfinished job depends on it.
    pub async fn remove(&self, job: JobId) -> Result<()> {
        self.control(job, Cost::default(), move |ledger, _| match ledger.needed_by(job)? {
            Some(other) => Err(Error::conflict(format!("job {job} cannot be deleted while job {other} depends on it"))),
            None => ledger.destroy(job),
        })
        .await
    }

    /// Deletes the finished jobs that match `filter`, whatever its limit, and ended before `ended_before` if that is
    /// given. Those that an unfinished job depends on are left. Gives how many were deleted.
    pub async fn prune(&self, mut filter: JobFilter, ended_before: Option<Timestamp>) -> Result<u64> {
        if filter.phases.is_empty() {
            filter.phases = Phase::ALL.into_iter().filter(|phase| phase.is_finished()).collect();
        }
        filter.limit = DELETED_PER_TURN;
        let mut deleted = 0;
        while let page = self.find_jobs(filter.clone(), Verb::Control, |job| job.id).await?
            && !page.is_empty()
        {
            filter.before = page.last().copied();
            let cost = Cost { rows: page.len(), ..Cost::default() };
            let prune = self.call_costing(cost, move |ledger| {
                ledger.load(page.iter().copied())?;
                let mut count = 0;
                for &id in &page {
                    let ended = ledger.peek(id).and_then(|job| job.status.ended);
                    if ended.is_some_and(|ended| ended_before.is_none_or(|limit| ended < limit))
                        && ledger.needed_by(id)?.is_none()
                    {
                        ledger.destroy(id)?;
                        count += 1;
                    }
                }
                Ok(count)
            });
            deleted += prune.await?;
        }
        Ok(deleted)
    }

    /// Waits until deleted jobs' rows are gone and their space is given back. A running engine does this by itself;
    /// a program that is about to end can call it to leave nothing for the next.
    pub async fn reclaim_space(&self) -> Result<()> {
        while self.call(|ledger| ledger.hasten_shrinking()).await? {}
        Ok(())
    }
}
