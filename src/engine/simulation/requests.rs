//! What users ask for: made up at random, and applied to a ledger as the engine's methods apply it.

use super::view::View;
use crate::engine::ledger::Ledger;
use crate::engine::turn::submit::{NewJob, Terms};
use crate::model::timer::Timer;
use crate::model::{Caller, InputKind, InputState, JobId, MaxErrors, OnDuplicate, Phase, Policy, Result};
use crate::model::{Span, Spec, Submitted, Timestamp, Work};
use bytes::Bytes;
use fastrand::{bool as coin, choice, u32 as below};
use std::{ops::Range, sync::Arc, time::Duration};

pub const TASKS: [&str; 2] = ["a", "b"];
/// Past this many jobs, users delete more than they submit, so that checking every step stays quick.
const CROWD: usize = 14;

#[derive(Clone, Debug)]
pub enum Request {
    Submit(Vec<NewJob>),
    Run(JobId),
    Pause(JobId),
    Resume(JobId),
    Retry(JobId),
    Abort(JobId),
    Remove(JobId),
    DestroyAt(JobId, Timestamp),
    AddItems(JobId, u64),
    SetInput(JobId, InputState),
    ErrandDone(Timer),
}

pub fn one_in(chances: u32) -> bool {
    below(..chances) == 0
}

pub fn millis(range: Range<u64>) -> Duration {
    Duration::from_millis(fastrand::u64(range))
}

fn sometimes<T>(chances: u32, make: impl FnOnce() -> T) -> Option<T> {
    one_in(chances).then(make)
}

/// An item's input is its number, so that a mix-up shows.
pub fn inputs(earlier: u64, count: u64) -> Vec<Bytes> {
    (earlier + 1..=earlier + count).map(|number| number.to_string().into()).collect()
}

impl Request {
    /// Mostly one that the job's phase allows. Only a node may submit foreground jobs.
    pub fn random(view: &View, now: Timestamp, is_node: bool) -> Self {
        let job = choice(view.jobs.values()).filter(|_| view.jobs.len() > CROWD || one_in(2));
        let Some(job) = job else {
            let first = new_job(view, now, is_node);
            let another = || if one_in(4) { new_job(view, now, is_node) } else { first.clone() };
            let others = std::iter::repeat_with(another).take(if one_in(4) { fastrand::usize(1..5) } else { 0 });
            return Self::Submit(others.chain([first.clone()]).collect());
        };
        let id = job.id;
        let phase = if one_in(5) { choice(Phase::ALL).unwrap() } else { job.status.phase };
        match phase {
            _ if job.status.input != InputState::Whole && coin() => match below(..6) {
                0..3 => Self::AddItems(id, fastrand::u64(1..4)),
                _ => Self::SetInput(id, choice([InputState::Whole, InputState::Cut, InputState::Open]).unwrap()),
            },
            _ if one_in(15) => Self::DestroyAt(id, now + millis(1..3_000)),
            Phase::Pending if !one_in(4) => Self::Run(id),
            Phase::Suspended if !one_in(4) => Self::Resume(id),
            Phase::Error | Phase::Aborted if coin() => Self::Retry(id),
            _ if phase.is_finished() => Self::Remove(id),
            _ if coin() => Self::Pause(id),
            _ => Self::Abort(id),
        }
    }

    pub fn apply(&self, ledger: &mut Ledger) -> Result<Vec<Submitted>> {
        match *self {
            Self::Submit(ref jobs) => return jobs.iter().map(|job| ledger.submit(job, &Caller::Trusted)).collect(),
            Self::Run(id) => {
                let submitted = ledger.run(id)?;
                return attend_if_foreground(ledger, submitted.id).map(|()| vec![submitted]);
            }
            Self::Pause(id) => ledger.pause(id, "a user")?,
            Self::Resume(id) => {
                ledger.take_over_lost_nodes()?;
                ledger.resume(id).and_then(|()| attend_if_foreground(ledger, id))?;
            }
            Self::Retry(id) => ledger.retry(id).and_then(|()| attend_if_foreground(ledger, id))?,
            Self::Abort(id) => drop(ledger.abort(&[id], "a user")?),
            Self::Remove(id) if ledger.needed_by(id)?.is_none() => ledger.destroy(id)?,
            Self::Remove(_) => {}
            Self::DestroyAt(id, time) => {
                ledger.job(id)?.require("given a time of destruction", |phase| phase != Phase::Archived)?;
                ledger.change(id, |job| job.status.extra_mut().destroy_at = Some(time))?;
            }
            Self::AddItems(id, count) => {
                let earlier = ledger.job(id)?.status.counts.total;
                ledger.add_items(id, &inputs(earlier, count))?;
            }
            Self::SetInput(id, state) => ledger.set_input(id, state)?,
            Self::ErrandDone(timer) => ledger.clear_timer(timer),
        }
        Ok(Vec::new())
    }
}

fn attend_if_foreground(ledger: &mut Ledger, id: JobId) -> Result<()> {
    if ledger.find(id)?.is_some_and(|job| job.spec().is_foreground()) {
        ledger.attend(id);
    }
    Ok(())
}

fn new_job(view: &View, now: Timestamp, is_node: bool) -> NewJob {
    let mut spec = Spec { work: Work::Task(choice(TASKS).unwrap().into()), ..Spec::default() };
    let mut terms = Terms::default();
    let key = sometimes(3, || format!("key {}", below(..2)));
    // Plain jobs take a path of their own through the store, so many must stay plain.
    if !one_in(3) {
        spec.policy = policy();
        spec.owner = sometimes(3, || choice(["ann", "bob"]).unwrap().into());
        spec.name = sometimes(20, || "named".into());
        spec.inputs = sometimes(2, || InputKind::Text);
        if is_node && one_in(8) {
            spec.work = Work::Foreground(Arc::default());
        }
        spec.after.extend(view.jobs.keys().rev().take(6).filter(|_| one_in(14)));
        spec.after.reverse();
        terms = Terms {
            items: inputs(0, if spec.inputs.is_some() { fastrand::u64(..7) } else { 0 }),
            is_input_open: spec.inputs.is_some() && one_in(4),
            is_pending: one_in(6),
            restarts: coin(),
            at: sometimes(8, || now + millis(0..2_000)),
            destroy_at: sometimes(10, || now + millis(500..6_000)),
            idempotency_key: sometimes(8, || format!("request {}", below(..3))),
            ..terms
        };
    }
    if key.is_some() {
        let modes = [OnDuplicate::Ignore, OnDuplicate::Replace, OnDuplicate::Rerun];
        spec.policy.on_duplicate = choice(modes).filter(|_| spec.inputs.is_none());
        spec.policy.cooldown = sometimes(2, || Span(millis(1..1_500)));
    }
    let params = fastrand::u32(..).to_string().into();
    NewJob { spec: spec.into(), key, params, task: None, terms: Some(terms.into()) }
}

fn policy() -> Policy {
    Policy {
        retries: sometimes(2, || below(1..3)),
        timeout_retries: sometimes(4, || 1),
        backoff: Some(Span(millis(0..400))),
        max_backoff: Some(Span(Duration::from_secs(1))),
        max_errors: sometimes(4, || MaxErrors::Count(fastrand::u64(..2))),
        execution_duration: sometimes(8, || Span(millis(100..3_000))),
        priority: sometimes(5, || fastrand::i32(-1..2)),
        weight: sometimes(10, || 2),
        rate: sometimes(10, || "5/s".parse().unwrap()),
        keep: sometimes(6, || Span(millis(1..2_000))),
        archive: sometimes(3, || true),
        ..Policy::default()
    }
}
