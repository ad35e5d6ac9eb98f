//! A job's life cycle: its status, and the moves between phases.

use super::admission::Place;
use super::item::{Item, Stage};
use super::pipeline::feed::Feeding;
use super::summary::Summary;
use super::timer::{Chore, Timer};
use super::{Error, InputState, JobId, Meter, NodeId, Phase, Reason, Request, Result, Span, Spec, Timestamp};
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};

/// How long a job or an upload is kept while it has not fully arrived.
pub(crate) const STAGING_TIME: Duration = Duration::from_secs(86_400);
/// Those who wait for a job must have time to read how it ended.
const SHORTEST_KEEP: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub id: JobId,
    pub request: Arc<Request>,
    pub status: Status,
    /// A plain one-item job goes without a stored status until more than a claim has happened to it.
    pub is_fresh: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    pub phase: Phase,
    pub reason: Option<Reason>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub input: InputState,
    pub counts: Counts,
    /// Its place in its lane, while it has items to hand out.
    pub position: Option<u64>,
    /// The item of a job that has only parameters, which thus needs no row of its own.
    pub only_item: Option<Item>,
    extra: Option<Box<Extra>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub total: u64,
    /// Items above this number have never been handed out.
    pub handed: u64,
    pub running: u64,
    pub due: u64,
    pub done: u64,
    pub failed: u64,
    /// Attempts that have ended.
    pub attempts: u64,
}

/// The parts of a status that most one-item jobs never need.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extra {
    pub not_before: Option<Timestamp>,
    /// The dependencies that have yet to complete.
    pub waits_for: Vec<JobId>,
    /// It is a follow-up, and the job ahead of it under the same key is unfinished.
    pub waits_for_key: bool,
    /// A retry is still turning its failed items into due ones.
    pub is_reopening: bool,
    pub has_dependents: bool,
    /// The node whose process is reading its input.
    pub feeder: Option<NodeId>,
    pub destroy_at: Option<Timestamp>,
    /// When its execution duration runs out, or while it is suspended, how much of that is left.
    pub deadline: Option<Timestamp>,
    pub time_left: Option<Span>,
    pub meter: Meter,
    /// Rises when a person resumes or retries it, which clears its items of suspicion.
    pub pardon: u32,
    pub has_files: bool,
    /// The result store may hold files of its attempts that nothing refers to.
    pub has_stray_files: bool,
    pub summary: Summary,
    /// It is a step of a pipeline, and has yet to get what earlier steps made.
    pub feeding: Option<Feeding>,
}

impl Status {
    pub fn new(phase: Phase, total: u64, input: InputState) -> Self {
        let counts = Counts { total, ..Counts::default() };
        Self {
            phase,
            reason: None,
            started: None,
            ended: None,
            input,
            counts,
            position: None,
            only_item: None,
            extra: None,
        }
    }

    /// The status that a fresh job is taken to have.
    pub fn fresh(claimed: Option<Timestamp>) -> Self {
        let mut status = Self::new(Phase::Queued, 1, InputState::Whole);
        if claimed.is_some() {
            (status.phase, status.started) = (Phase::Executing, claimed);
            (status.counts.handed, status.counts.running) = (1, 1);
        }
        status
    }

    /// Whether [`Status::fresh`] would give this status back.
    pub fn is_implied(&self) -> bool {
        self.extra.is_none() && self.only_item.is_none() && *self == Self::fresh(self.started)
    }

    pub fn extra(&self) -> &Extra {
        static NONE: std::sync::LazyLock<Extra> = std::sync::LazyLock::new(Extra::default);
        self.extra.as_deref().unwrap_or_else(|| &NONE)
    }

    pub fn extra_mut(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    pub fn is_held_back(&self) -> bool {
        self.extra.as_ref().is_some_and(|extra| {
            extra.not_before.is_some()
                || !extra.waits_for.is_empty()
                || extra.waits_for_key
                || extra.is_reopening
                || extra.feeding.is_some()
        })
    }

    /// When to look for a node to feed it, once the steps before it have completed.
    pub fn feed_due(&self) -> Option<Timestamp> {
        let extra = self.extra.as_ref()?;
        extra.feeding?.due.filter(|_| self.phase.is_under_way() && extra.waits_for.is_empty())
    }

    /// A stopped job keeps its active place until its attempts have really ended.
    pub fn place(&self) -> Option<Place> {
        match self.phase {
            _ if self.counts.running > 0 => Some(Place::Active),
            Phase::Executing => Some(Place::Active),
            Phase::Queued if !self.is_held_back() => Some(Place::Ready),
            Phase::Queued | Phase::Suspended => Some(Place::Parked),
            _ => None,
        }
    }

    /// How many items it could hand out now.
    pub fn available(&self) -> u64 {
        let Counts { total, handed, due, .. } = self.counts;
        if self.phase.is_under_way() && !self.is_held_back() { due + total - handed } else { 0 }
    }

    /// Whether every item succeeded, which stays true once the job is archived.
    pub fn has_succeeded(&self) -> bool {
        self.phase.is_finished() && self.reason.is_none()
    }
}

impl Job {
    pub fn spec(&self) -> &Arc<Spec> {
        &self.request.spec
    }

    pub fn has_only_params(&self) -> bool {
        self.spec().inputs.is_none()
    }

    pub fn destruction(&self) -> Option<Timestamp> {
        if self.status.phase == Phase::Archived {
            return None;
        }
        if self.status.phase == Phase::Pending && self.status.input == InputState::Open {
            return Some(self.request.created + STAGING_TIME);
        }
        let retention =
            self.spec().policy.keep.zip(self.status.ended).map(|(keep, ended)| ended + keep.0.max(SHORTEST_KEEP));
        retention.into_iter().chain(self.status.extra().destroy_at).min()
    }

    /// The timers that its status calls for.
    pub fn timers(&self) -> [Option<Timer>; 4] {
        let extra = self.status.extra();
        [
            (extra.not_before, Chore::Wake),
            (extra.deadline, Chore::Expire),
            (self.destruction(), Chore::Destroy),
            (self.status.feed_due(), Chore::Feed),
        ]
        .map(|(due, chore)| Some(Timer::new(due?, self.id, chore)))
    }

    /// How many items its own rate limit lets start.
    pub fn rate_allowance(&self, now: Timestamp) -> u64 {
        self.spec().policy.rate.map_or(u64::MAX, |rate| self.status.extra().meter.allowance(rate, now))
    }

    /// Hands out an item that is due, or else the next that never was, and sends the job to `position` in its lane.
    pub fn hand_out(&mut self, due: Option<&mut Item>, position: Option<u64>, now: Timestamp) {
        let (limit, rate) = (self.spec().policy.execution_limit(), self.spec().policy.rate);
        let status = &mut self.status;
        match due {
            Some(item) => (item.stage, status.counts.due) = (Stage::Held, status.counts.due - 1),
            None => status.counts.handed += 1,
        }
        status.counts.running += 1;
        status.position = position;
        if let Some(rate) = rate {
            status.extra_mut().meter.spend_one(rate, now);
        }
        if status.phase == Phase::Queued {
            status.phase = Phase::Executing;
            status.started.get_or_insert(now);
            if let Some(limit) = limit {
                let extra = status.extra_mut();
                extra.deadline = Some(now + extra.time_left.take().unwrap_or(limit).0);
            }
        }
    }

    /// Puts the job back in the queue if its only claims were handed back untried.
    pub fn unstart_if_untried(&mut self) {
        let status = &mut self.status;
        if status.phase == Phase::Executing && status.counts.attempts + status.counts.running == 0 {
            (status.phase, status.started) = (Phase::Queued, None);
            if let Some(extra) = &mut status.extra {
                extra.deadline = None;
            }
        }
    }

    pub fn end(&mut self, phase: Phase, reason: Option<Reason>, now: Timestamp) {
        let status = &mut self.status;
        (status.phase, status.reason, status.ended) = (phase, reason, Some(now));
        if let Some(extra) = &mut status.extra {
            (extra.deadline, extra.time_left, extra.waits_for_key) = (None, None, false);
        }
    }

    /// Ends the job if it has no item left and no more can come.
    pub fn end_if_through(&mut self, now: Timestamp) {
        let Status { phase, input, counts, .. } = self.status;
        let is_through =
            phase.is_under_way() && input != InputState::Open && counts.done + counts.failed == counts.total;
        let extra = self.status.extra();
        if !is_through || extra.is_reopening || extra.feeding.is_some() || !extra.waits_for.is_empty() {
            return;
        }
        self.status.started.get_or_insert(now);
        match (input, counts.failed) {
            (InputState::Cut, _) => self.end(Phase::Error, Some(Reason::InputCut), now),
            (_, 0) => self.end(Phase::Completed, None, now),
            _ => self.end(Phase::Error, Some(Reason::ItemsFailed), now),
        }
    }

    /// Does nothing to a job that has already ended.
    pub fn abort(&mut self, reason: Reason, now: Timestamp) {
        // Its dependencies were never weighed, and a retry must still wait for them.
        if self.status.phase == Phase::Pending && !self.spec().after.is_empty() {
            self.status.extra_mut().waits_for = self.spec().after.clone();
        }
        if !self.status.phase.is_finished() {
            self.end(Phase::Aborted, Some(reason), now);
        }
    }

    /// Does nothing to a job that is not under way.
    pub fn suspend(&mut self, reason: Reason, now: Timestamp) {
        let status = &mut self.status;
        if status.phase.is_under_way() {
            (status.phase, status.reason) = (Phase::Suspended, Some(reason));
            if let Some(extra) = &mut status.extra
                && let Some(deadline) = extra.deadline.take()
            {
                extra.time_left = Some(deadline.since(now).into());
            }
        }
    }

    /// A suspended job queues for an active place again.
    pub fn resume(&mut self) {
        self.status.extra_mut().pardon += 1;
        if self.status.phase == Phase::Suspended {
            (self.status.phase, self.status.reason) = (Phase::Queued, None);
        }
    }

    /// Queues an ended job again, held back until its failed items have been made due.
    pub fn reopen(&mut self) {
        let status = &mut self.status;
        (status.phase, status.reason, status.ended) = (Phase::Queued, None, None);
        let extra = status.extra_mut();
        extra.is_reopening = true;
        extra.pardon += 1;
        extra.summary.forget_failures();
    }

    /// Refuses an action that the job's phase does not allow.
    pub fn require(&self, action: &str, allows: impl Fn(Phase) -> bool) -> Result<()> {
        let (id, phase) = (self.id, self.status.phase);
        if allows(phase) {
            return Ok(());
        }
        let advice = match phase {
            Phase::Error | Phase::Aborted if action == "resumed" => format!(". To go on: towpath retry {id}"),
            Phase::Suspended => format!(". To go on: towpath resume {id}"),
            _ => String::new(),
        };
        Err(Error::conflict(format!("job {id} is {phase}, so it cannot be {action}{advice}")))
    }
}
