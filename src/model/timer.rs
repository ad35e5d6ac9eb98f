//! Work that falls due at a time on the store's clock.

use super::{JobId, Timestamp};

/// Each chore looks at the present state before it acts, so a timer that fires twice or late does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timer {
    pub due: Timestamp,
    pub job: JobId,
    pub chore: Chore,
    /// The item concerned, or how far a chore done in steps has come.
    pub item: u64,
}

impl Timer {
    pub fn new(due: Timestamp, job: JobId, chore: Chore) -> Self {
        Self { due, job, chore, item: 0 }
    }

    /// A chore for the whole store, put off to the end of a period so that all who ask within it share one timer.
    pub fn shared(not_before: Timestamp, period_millis: i64, chore: Chore) -> Self {
        let due = (not_before.as_millis() / period_millis + 1).saturating_mul(period_millis);
        Self::new(Timestamp::from_millis(due), JobId(0), chore)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Chore {
    /// A delay, a cooldown or a wait for the job's rate limit is over.
    Wake,
    /// An item's back-off is over.
    Requeue,
    /// The job's execution duration has run out.
    Expire,
    /// The job's time in the store is up.
    Destroy,
    /// Make a retried job's failed items due.
    Reopen,
    /// Tell the job's dependents how it stands.
    TellDependents,
    /// Delete the rows of a deleted or archived job.
    Purge,
    /// Forget keys whose cooldown is over.
    ForgetKeys,
    /// Delete the job's files that nothing refers to.
    TidyFiles,
    /// Delete an upload that no job has.
    DropUpload,
    /// Give the space of deleted rows back to the file system.
    Shrink,
    /// Find a node to copy into a step of a pipeline what earlier steps made.
    Feed,
}

impl Chore {
    /// A chore's place here is its number in the store.
    pub const ALL: &[Self] = {
        use Chore::*;
        &[
            Wake,
            Requeue,
            Expire,
            Destroy,
            Reopen,
            TellDependents,
            Purge,
            ForgetKeys,
            TidyFiles,
            DropUpload,
            Shrink,
            Feed,
        ]
    };
}

/// An upload is stored under the name of the timer that deletes it unless a job adopts it first.
pub(crate) fn upload_key(timer: Timer) -> String {
    format!("uploads/{}-{}", timer.job, timer.item)
}

pub(crate) fn upload_timer(drop_at: Timestamp, random: u64) -> Timer {
    Timer { due: drop_at, job: JobId(drop_at.as_millis().unsigned_abs()), chore: Chore::DropUpload, item: random >> 1 }
}

pub(crate) fn timer_of_upload(key: &str) -> Option<Timer> {
    let (due, item) = key.strip_prefix("uploads/")?.split_once('-')?;
    Some(Timer { item: item.parse().ok()?, ..upload_timer(Timestamp::from_millis(due.parse().ok()?), 0) })
}
