//! Decides whether a keyed submission is new work or a duplicate.

use super::{JobId, OnDuplicate, Spec, Timestamp};
use serde::{Deserialize, Serialize};

/// What the store remembers of a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeyState {
    /// The unfinished job that has the key.
    pub holder: Option<JobId>,
    holder_is_follow_up: bool,
    /// The job that runs once the holder has ended and cooled down.
    follow_up: Option<JobId>,
    /// The last job that completed, and the end of its cooldown. It outlives the job.
    cooling: Option<(JobId, Timestamp)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    New,
    Duplicate(JobId),
    /// That job takes the newer parameters.
    Replace(JobId),
    /// A follow-up is made, to wait for the holder.
    FollowHolder,
    /// A follow-up is made, to start when the cooldown ends.
    FollowAt(Timestamp),
}

/// The store's name for a key. No part can hold a control character, so no two scopes meet.
pub(crate) fn scoped_key(spec: &Spec, key: &str) -> String {
    format!("{}\n{}\n{key}", spec.account(), spec.owner.as_deref().unwrap_or_default())
}

/// The store's name for an idempotency key, which stands for its job for a while, whatever becomes of that.
pub(crate) fn scoped_idempotency_key(spec: &Spec, key: &str) -> String {
    scoped_key(spec, key) + "\n"
}

impl KeyState {
    pub fn standing_for(job: JobId, until: Timestamp) -> Self {
        Self { cooling: Some((job, until)), ..Self::default() }
    }

    pub fn judge(&self, mode: OnDuplicate, holder_has_started: bool, now: Timestamp) -> Verdict {
        let Some(holder) = self.holder else {
            return match self.cooling.filter(|(_, cools_at)| now < *cools_at) {
                None => Verdict::New,
                Some((_, cools_at)) if mode == OnDuplicate::Rerun => Verdict::FollowAt(cools_at),
                Some((completed, _)) => Verdict::Duplicate(completed),
            };
        };
        match (mode, self.follow_up) {
            (OnDuplicate::Ignore, _) => Verdict::Duplicate(holder),
            (_, Some(follow_up)) => Verdict::Replace(follow_up),
            (OnDuplicate::Replace, None) if holder_has_started => Verdict::Duplicate(holder),
            (OnDuplicate::Rerun, None) if holder_has_started || !self.holder_is_follow_up => Verdict::FollowHolder,
            (_, None) => Verdict::Replace(holder),
        }
    }

    /// Enters a job that was made on `verdict`.
    pub fn enter(&mut self, job: JobId, verdict: Verdict) {
        match verdict {
            Verdict::FollowHolder => self.follow_up = Some(job),
            _ => (self.holder, self.holder_is_follow_up) = (Some(job), verdict != Verdict::New),
        }
    }

    /// Lets go of a job that has ended, with the end of its cooldown if it completed. Gives the follow-up that this frees.
    pub fn leave(&mut self, job: JobId, cools_at: Option<Timestamp>) -> Option<JobId> {
        self.follow_up.take_if(|follow_up| *follow_up == job);
        self.holder.take_if(|holder| *holder == job)?;
        self.cooling = cools_at.map(|cools_at| (job, cools_at)).or(self.cooling);
        (self.holder, self.holder_is_follow_up) = (self.follow_up.take(), true);
        self.holder
    }

    /// When there will be nothing left to remember. `None` while a job has the key.
    pub fn expires(&self) -> Option<Timestamp> {
        self.holder.is_none().then(|| self.cooling.map_or(Timestamp::default(), |(_, cools_at)| cools_at))
    }
}
