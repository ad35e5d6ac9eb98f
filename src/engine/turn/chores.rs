//! Does what has fallen due, a bounded amount in each turn.

use crate::engine::ledger::Ledger;
use crate::model::item::Stage;
use crate::model::settle::requeue;
use crate::model::timer::{Chore, Timer};
use crate::model::{Phase, Reason, Result};
use std::time::Duration;

const ROWS_PER_STEP: usize = 2_000;
const ROWS_PER_TURN: usize = 4_000;
const PURGED_PER_STEP: u64 = 10_000;
/// An errand's timer fires again after this long, unless the process that took it reports it done.
const ERRAND_PATIENCE: Duration = Duration::from_secs(300);
/// How often a job whose time is up is looked at while it is still in use.
const IN_USE_RECHECK: Duration = Duration::from_secs(2);

impl Ledger {
    /// Gives the errands: chores in the result store, which are too slow to do under the lock.
    pub fn do_chores(&mut self) -> Result<Vec<Timer>> {
        let (mut errands, mut rows) = (Vec::new(), 0);
        if self.head.next_timer.is_some_and(|next| next <= self.now) {
            self.flush_timers()?;
            let timers = self.store.first_timers(ROWS_PER_STEP)?;
            let due = &timers[..timers.partition_point(|timer| timer.due <= self.now)];
            self.load(due.iter().map(|timer| timer.job))?;
            self.load_items(
                due.iter().filter(|timer| timer.chore == Chore::Requeue).map(|timer| timer.job.item(timer.item)),
            )?;
            // Whatever is left over, or may lie beyond this page, keeps the next turn coming.
            self.head.next_timer = timers.get(due.len()).or(timers.get(ROWS_PER_STEP - 1)).map(|timer| timer.due);
            self.edits += 1;
            for timer in due {
                if rows >= ROWS_PER_TURN {
                    self.head.next_timer = Some(timer.due);
                    break;
                }
                self.clear_timer(*timer);
                rows += self.do_chore(*timer, &mut errands)?.max(1);
            }
        }
        while rows < 2 * ROWS_PER_TURN
            && let Some(chore) = self.chores.pop_front()
        {
            rows += self.do_chore(chore, &mut errands)?.max(1);
        }
        self.release_keys()?;
        Ok(errands)
    }

    /// Gives roughly how many rows it touched.
    fn do_chore(&mut self, timer: Timer, errands: &mut Vec<Timer>) -> Result<usize> {
        let (id, now) = (timer.job, self.now);
        let is_due = |time: Option<_>| time.is_some_and(|time| time <= now);
        match (timer.chore, self.peek(id)) {
            (Chore::Wake, Some(job)) if is_due(job.status.extra().not_before) => {
                self.change(id, |job| job.status.extra_mut().not_before = None)?;
            }
            (Chore::Requeue, Some(job))
                if job.status.phase != Phase::Archived
                    && is_due(self.peek_item(id.item(timer.item)).and_then(|item| item.past.as_ref()?.retry_at)) =>
            {
                self.change_item(id.item(timer.item), |job, item, _| requeue(job, item, false))?;
            }
            (Chore::Expire, Some(job)) if is_due(job.status.extra().deadline) => {
                let limit = job.spec().policy.execution_duration.unwrap_or_default();
                self.change(id, |job| job.abort(Reason::TimedOut(limit), now))?;
            }
            (Chore::Destroy, Some(job)) if is_due(job.destruction()) => {
                let archives = job.spec().policy.archive == Some(true);
                let is_being_printed =
                    job.status.phase.is_finished() && self.nodes.iter().any(|node| node.attends.contains(&id));
                if is_being_printed || self.needed_by(id)?.is_some() {
                    self.set_timer(Timer { due: now + IN_USE_RECHECK, ..timer });
                } else if archives {
                    self.archive(id)?;
                } else {
                    self.destroy(id)?;
                }
            }
            (Chore::Reopen, Some(job)) if job.status.extra().is_reopening => return self.reopen_items(timer),
            (Chore::Feed, Some(job)) if is_due(job.status.feed_due()) => self.assign_feed(id)?,
            (Chore::TellDependents, _) => return self.tell_dependents(timer),
            (Chore::Purge, _) => return self.purge(timer),
            (Chore::ForgetKeys, _) => return self.forget_keys(timer),
            (Chore::Shrink, _) => {
                self.store.shrink()?.then_some(timer).into_iter().for_each(|again| self.set_timer(again))
            }
            (Chore::TidyFiles | Chore::DropUpload, _) => {
                let errand = Timer { due: now + ERRAND_PATIENCE, ..timer };
                self.set_timer(errand);
                errands.push(errand);
            }
            _ => {}
        }
        Ok(1)
    }

    fn reopen_items(&mut self, timer: Timer) -> Result<usize> {
        let mut items = self.load_items_at(timer.job, Stage::Failed, ROWS_PER_STEP)?;
        items.extend(self.load_items_at(timer.job, Stage::Delayed, ROWS_PER_STEP)?);
        for item in &items {
            self.change_item(*item, |job, item, _| requeue(job, item, true))?;
        }
        if items.len() < ROWS_PER_STEP {
            self.change(timer.job, |job| job.status.extra_mut().is_reopening = false)?;
        } else {
            self.chores.push_back(timer);
        }
        Ok(items.len())
    }

    /// Deletes from the last item down, with the timer keeping the place.
    fn purge(&mut self, timer: Timer) -> Result<usize> {
        let left = timer.item.saturating_sub(PURGED_PER_STEP);
        self.flush_items()?;
        self.store.delete_items(timer.job, left)?;
        self.ask_to_shrink();
        if left > 0 {
            self.chores.push_back(Timer { item: left, ..timer });
        }
        Ok((timer.item - left) as usize)
    }

    fn forget_keys(&mut self, timer: Timer) -> Result<usize> {
        self.flush_keys()?;
        let expired = self.store.expired_keys(self.now, ROWS_PER_STEP)?;
        let count = expired.len();
        expired.into_iter().for_each(|name| self.set_key(name, Default::default()));
        if count == ROWS_PER_STEP {
            self.chores.push_back(timer);
        }
        Ok(count)
    }

    /// Has the store shrunk now rather than in a moment, and says whether that or a purge was still to do.
    pub fn hasten_shrinking(&mut self) -> Result<bool> {
        self.flush_timers()?;
        let (timers, now) = (self.store.first_timers(ROWS_PER_STEP)?, self.now);
        for timer in timers.iter().filter(|timer| timer.chore == Chore::Shrink && timer.due > now) {
            self.clear_timer(*timer);
            self.set_timer(Timer { due: now, ..*timer });
        }
        Ok(timers.iter().any(|timer| matches!(timer.chore, Chore::Shrink | Chore::Purge)))
    }
}
