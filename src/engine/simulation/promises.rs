//! What users are promised, checked by comparing the store before and after each turn with what went into it.

use super::actor::{Turn, output_of};
use super::requests::{Request, inputs};
use super::view::{View, key_of};
use crate::model::admission::Place;
use crate::model::changes::Change;
use crate::model::dedupe::scoped_idempotency_key;
use crate::model::directive::Spent;
use crate::model::item::{Item, Stage};
use crate::model::job::Job;
use crate::model::order::Lane;
use crate::model::{Ending, ErrorCode, Fence, ItemId, JobId, Phase, Reason, Submitted, Timestamp};
use std::collections::{BTreeMap, BTreeSet};

/// What has happened so far, as users saw it.
#[derive(Default)]
pub struct History {
    completed: BTreeSet<JobId>,
    /// Duplicates that became jobs. They need no place.
    follow_ups: BTreeSet<JobId>,
    not_before: BTreeMap<JobId, Timestamp>,
    cooling: BTreeMap<String, Timestamp>,
    idempotent: BTreeMap<String, JobId>,
    /// How often each thing of interest came about, to show that the checks had something to check.
    pub seen: BTreeMap<&'static str, u64>,
}

struct Step<'a> {
    before: &'a View,
    turn: &'a Turn,
    after: &'a View,
}

impl History {
    pub fn note(&mut self, what: &'static str, count: usize) {
        *self.seen.entry(what).or_default() += count as u64;
    }

    pub fn check(&mut self, before: &View, turn: &Turn, after: &View) {
        let step = Step { before, turn, after };
        self.exactly_what_was_accepted_is_stored(&step);
        self.limits_are_never_exceeded(after);
        for job in before.jobs.values() {
            step.job_ends_and_goes_only_as_asked(job);
        }
        for (id, item) in &after.items {
            step.item_changes_only_through_its_holder(*id, item);
        }
        self.work_starts_only_when_it_may(&step);
        step.idle_node_leaves_no_work();
        for node in before.nodes.iter().filter(|node| after.node(node.id).is_none() && turn.left != Some(node.id)) {
            assert!(node.expires <= turn.now, "{node:?} was taken over within its lease");
            self.note("items taken over", node.leases.count() as usize);
        }
        for (id, fence, _, is_saved) in &turn.checkpoints {
            let is_kept = before.items.contains_key(id);
            assert_eq!(
                *is_saved,
                is_kept && step.was_held(*id, *fence),
                "the checkpoint of {id:?} got the wrong answer"
            );
            self.note(if *is_saved { "checkpoints saved" } else { "checkpoints refused" }, 1);
        }
        let stale = || turn.ends.iter().filter(|(id, fence, _)| !step.was_held(*id, *fence));
        self.note("stale outcomes", stale().count());
        let is_held_anew = |id: ItemId| before.holders(id).any(|(node, _)| Some(node) == turn.node);
        self.note("stale outcomes that only the fence gives away", stale().filter(|end| is_held_anew(end.0)).count());
    }

    fn exactly_what_was_accepted_is_stored(&mut self, Step { before, turn, after }: &Step<'_>) {
        let mut accepted = BTreeSet::new();
        for (request, answer) in &turn.answers {
            self.note("refusals for want of room", is_full(answer).into());
            let Ok(answer) = answer else { continue };
            if let (Request::Run(run), [Submitted { id, duplicate: true }]) = (request, &answer[..])
                && run == id
            {
                self.follow_ups.insert(*id);
            }
            let Request::Submit(jobs) = request else { continue };
            for (new, &Submitted { id, duplicate }) in jobs.iter().zip(answer) {
                let (terms, is_new) = (new.terms.as_ref().unwrap(), id > before.head.last_job && accepted.insert(id));
                assert!(is_new || duplicate, "job {id} was given out twice");
                self.note("duplicates", duplicate.into());
                self.follow_ups.extend((is_new && duplicate).then_some(id));
                self.not_before.extend(terms.at.filter(|_| is_new).map(|time| (id, time)));
                let key = terms.idempotency_key.as_ref().map(|key| scoped_idempotency_key(&new.spec, key));
                let earlier = key.and_then(|key| self.idempotent.insert(key, id));
                assert!(
                    earlier.is_none_or(|earlier| earlier == id || !after.jobs.contains_key(&earlier)),
                    "job {id} repeats {earlier:?}"
                );
            }
        }
        // A job may be accepted after its time of destruction.
        let is_deleted =
            |id: &JobId| turn.changes.phase_changes().any(|change| (change.job, change.phase) == (*id, None));
        accepted.retain(|id| !is_deleted(id));
        let stored: BTreeSet<_> = after.jobs.keys().copied().filter(|id| *id > before.head.last_job).collect();
        assert_eq!(stored, accepted, "the new jobs are not those that were accepted");
    }

    fn limits_are_never_exceeded(&self, view: &View) {
        let tasks = view.head.accounts.iter().map(|(name, account)| (Some(name), account.limits));
        for (task, limits) in tasks.chain([(None, view.head.limits)]) {
            let jobs = || view.jobs.values().filter(|job| task.is_none_or(|task| job.spec().account() == task));
            let active = jobs().filter(|job| job.status.phase == Phase::Executing || job.status.counts.running > 0);
            assert!(limits.max_active.is_none_or(|most| active.count() as u64 <= most), "{task:?} exceeds max_active");
            let placed = jobs().filter(|job| job.status.place().is_some() && !self.follow_ups.contains(&job.id));
            let places = limits.max_active.zip(limits.max_queued).map(|(active, queued)| active + queued);
            assert!(
                places.is_none_or(|most| placed.count() as u64 <= most),
                "{task:?} holds more jobs than it has places"
            );
        }
    }

    fn work_starts_only_when_it_may(&mut self, Step { turn, after, .. }: &Step<'_>) {
        for change in turn.changes.phase_changes().filter(|change| change.phase == Some(Phase::Completed)) {
            assert!(self.completed.insert(change.job), "job {} completed twice", change.job);
            self.note("jobs completed", 1);
            let Some(job) = after.jobs.get(&change.job) else { continue };
            self.cooling
                .extend(key_of(job).zip(job.spec().policy.cooldown).map(|(key, span)| (key, turn.now + span.0)));
        }
        for attempt in &turn.attempts {
            let (id, job, item) = (attempt.id, &after.jobs[&attempt.id.job], &after.items[&attempt.id]);
            assert_eq!(job.status.phase, Phase::Executing, "{id:?} started");
            assert!(
                job.spec().after.iter().all(|first| self.completed.contains(first)),
                "{id:?} started before its dependencies"
            );
            assert!(self.not_before.get(&id.job) <= Some(&turn.now), "{id:?} started before its time");
            assert!(
                key_of(job).and_then(|key| self.cooling.get(&key)) <= Some(&turn.now),
                "{id:?} started in a cooldown"
            );
            assert_eq!(attempt.fence, Fence(after.head.turn), "{id:?} has a fence that does not rise");
            assert_eq!(attempt.checkpoint.as_deref(), item.checkpoint(), "{id:?} starts from the wrong checkpoint");
            assert_eq!((attempt.number, &attempt.request), (item.attempts + 1, &job.request), "{id:?} is misinformed");
            assert_eq!(attempt.input, inputs(id.item - 1, 1).pop().filter(|_| !job.has_only_params()));
            for (node, _) in after.holders(id).filter(|(_, terms)| terms.is_alone) {
                assert_eq!(after.node(node).unwrap().leases.count(), 1, "{id:?} does not run alone");
                self.note("items run alone", 1);
            }
            self.note("starts after a dependency", usize::from(!job.spec().after.is_empty()));
            self.note("starts from a checkpoint", attempt.checkpoint.is_some().into());
        }
    }
}

fn is_full<T>(answer: &crate::Result<T>) -> bool {
    answer.as_ref().is_err_and(|error| error.code() == ErrorCode::Full)
}

impl Step<'_> {
    fn was_held(&self, id: ItemId, fence: Fence) -> bool {
        self.before.holders(id).any(|(_, terms)| terms.fence == fence)
    }

    fn was_granted(&self, is_it: impl Fn(&Request) -> bool) -> bool {
        self.turn.answers.iter().any(|(request, answer)| answer.is_ok() && is_it(request))
    }

    fn job_ends_and_goes_only_as_asked(&self, old: &Job) {
        let (id, now) = (old.id, self.turn.now);
        let is_time_up = old.destruction().is_some_and(|time| time <= now)
            || self.was_granted(|request| matches!(request, Request::DestroyAt(job, time) if *job == id && *time <= now))
            // Open input puts off a destruction, and closing it or running the job ends that.
            || old.status.extra().destroy_at.is_some_and(|time| time <= now);
        let news = self.turn.changes.runs.iter().filter(|run| run.jobs().any(|job| job == id));
        let news: Vec<_> = news.map(|run| run.change).collect();
        let Some(new) = self.after.jobs.get(&id) else {
            let is_asked =
                self.was_granted(|request| matches!(request, Request::Remove(job) | Request::Run(job) if *job == id));
            return assert!((is_asked || is_time_up) && news.contains(&Change::Deleted), "job {id} vanished");
        };
        let (was, is) = (&old.status, &new.status);
        assert!(was == is && old.request == new.request || !news.is_empty(), "job {id} changed unannounced");
        assert!(was.counts.attempts == 0 || old.request == new.request, "job {id} was edited after it started");
        if was.phase == is.phase {
            return;
        }
        assert!(news.contains(&Change::Entered(is.phase)), "job {id} became {} unannounced", is.phase);
        let is_retried = matches!(was.reason, Some(Reason::DependencyFailed(_)))
            || self.was_granted(|request| matches!(request, Request::Retry(job) if *job == id));
        let is_allowed = match (was.phase, is.phase) {
            (_, Phase::Archived) => is_time_up,
            (Phase::Completed | Phase::Archived, _) | (_, Phase::Pending) => false,
            (Phase::Error | Phase::Aborted, _) => is_retried,
            _ => true,
        };
        assert!(is_allowed, "job {id} went from {} to {}", was.phase, is.phase);
    }

    fn item_changes_only_through_its_holder(&self, id: ItemId, new: &Item) {
        let untried = Item::default();
        let old = self.before.items.get(&id).unwrap_or(&untried);
        if old.stage == Stage::Done {
            return assert_eq!(new, old, "the outcome of {id:?} was recorded again");
        }
        let is_valid = |item: &ItemId, fence: &Fence| *item == id && self.was_held(id, *fence);
        let end = self.turn.ends.iter().find(|(item, fence, _)| is_valid(item, fence));
        let ending = end.map(|(_, _, ending)| ending);
        let lost = self.before.holders(id).find(|(node, _)| end.is_none() && self.after.node(*node).is_none());

        assert_eq!(new.stage == Stage::Done, ending == Some(&Ending::Done), "{id:?} is {:?} after {end:?}", new.stage);
        let attempt = end.filter(|(_, _, ending)| !matches!(ending, Ending::NotStarted | Ending::CannotRun(_)));
        assert_eq!(new.attempts, old.attempts + u32::from(attempt.is_some() || lost.is_some()), "attempts at {id:?}");
        if lost.is_none() {
            let output = attempt.map_or(old.product.output.tail.clone(), |(_, fence, _)| output_of(*fence));
            assert_eq!(new.product.output.tail, output, "{id:?} has another attempt's output");
        }

        let saved = self.turn.checkpoints.iter().rfind(|(item, fence, ..)| is_valid(item, fence));
        let latest = saved.map(|(_, _, state, _)| state).or(old.checkpoint().map(|saved| &saved.state));
        let kept = new.checkpoint().map(|saved| &saved.state);
        assert_eq!(kept, latest.filter(|_| new.stage != Stage::Done), "{id:?} has the wrong checkpoint");

        if !matches!(ending, Some(Ending::Failed(_))) {
            let spent = |item: &Item| item.past.as_ref().map(|past| past.spent).unwrap_or_default();
            assert!([spent(old), Spent::default()].contains(&spent(new)), "{id:?} was charged for no fault of its own");
            let died_alone = lost.is_some_and(|(_, terms)| terms.is_alone);
            assert!(new.stage != Stage::Failed || old.stage == Stage::Failed || died_alone, "{id:?} failed unprovoked");
        }
    }

    fn idle_node_leaves_no_work(&self) {
        let (view, now) = (self.after, self.turn.now);
        let Some(node) = self.turn.idle.and_then(|id| view.node(id)) else { return };
        for job in view.jobs.values().filter(|job| job.status.available() > 0) {
            let lane = Lane::of(job.id, job.spec(), job.status.place() == Some(Place::Active));
            let is_able = node.is_on_route(&lane.route) && node.is_big_enough_for(&lane);
            let may_start = view.head.lets_start(job, now) && job.rate_allowance(now) > 0;
            assert!(!(is_able && may_start), "{node:?} is idle beside {job:?}");
        }
    }
}
