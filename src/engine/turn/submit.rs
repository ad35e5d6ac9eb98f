//! Accepts jobs: by name, key, dependencies and room.

use crate::engine::ledger::Ledger;
use crate::model::admission::Place;
use crate::model::dedupe::{KeyState, Verdict, scoped_idempotency_key, scoped_key};
use crate::model::job::{Job, Status};
use crate::model::pipeline::feed::Feeding;
use crate::model::task::Declaration;
use crate::model::timer::{Timer, timer_of_upload};
use crate::model::{
    Caller, Error, InputState, JobId, NamedResult, Phase, Request, Result, Spec, Submitted, Timestamp, bounds,
};
use crate::store::Search;
use bytes::Bytes;
use std::{sync::Arc, time::Duration};

const IDEMPOTENCY_WINDOW: Duration = Duration::from_secs(86_400);

/// A submission that has passed every check that does not need the store.
#[derive(Clone, Debug)]
pub(crate) struct NewJob {
    pub spec: Arc<Spec>,
    pub key: Option<String>,
    pub params: Bytes,
    pub task: Option<Arc<Declaration>>,
    pub terms: Option<Box<Terms>>,
}

/// What a submission may say that is not kept in its request.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    pub items: Vec<Bytes>,
    pub is_input_open: bool,
    pub is_pending: bool,
    /// It is PENDING only until the engine has stored all of its items.
    pub is_staged: bool,
    /// Take the name even if a job has it.
    pub restarts: bool,
    pub delay: Option<Duration>,
    pub at: Option<Timestamp>,
    pub destroy_at: Option<Timestamp>,
    pub idempotency_key: Option<String>,
}

impl NewJob {
    pub fn rows(&self) -> usize {
        1 + self.spec.after.len() + self.terms.as_ref().map_or(0, |terms| terms.items.len() / 16)
    }

    pub fn bytes(&self) -> usize {
        self.params.len() + self.terms.iter().flat_map(|terms| &terms.items).map(Bytes::len).sum::<usize>()
    }

    pub fn scoped_key(&self) -> Option<String> {
        self.key.as_ref().map(|key| scoped_key(&self.spec, key))
    }
}

impl Ledger {
    pub fn submit(&mut self, new: &NewJob, caller: &Caller) -> Result<Submitted> {
        let no_terms = Terms::default();
        let (spec, terms) = (&new.spec, new.terms.as_deref().unwrap_or(&no_terms));
        let idempotency_key = terms.idempotency_key.as_ref().map(|key| scoped_idempotency_key(spec, key));
        if let Some(id) = self.earlier_job(spec, terms, idempotency_key.as_deref(), caller)? {
            return Ok(Submitted { id, duplicate: true });
        }
        self.check_dependencies(&spec.after, caller)?;
        let mut job = self.draft(new, terms)?;
        let id = job.id;
        let answer = if terms.is_pending { Submitted { id, duplicate: false } } else { self.accept(&mut job)? };
        if answer.id == id {
            if spec.is_foreground() {
                self.attend(id);
                job.status.extra_mut().feeder = self.me.filter(|_| terms.is_input_open);
            }
            self.store.save_inputs(id, 0, &terms.items)?;
            self.swap_uploads(&[], &spec.uploads);
            self.create(job)?;
            self.link_dependencies(id, &spec.after)?;
        }
        if let Some(key) = idempotency_key {
            self.remember_answer(key, answer.id);
        }
        Ok(answer)
    }

    fn remember_answer(&mut self, idempotency_key: String, id: JobId) {
        self.set_key(idempotency_key, KeyState::standing_for(id, self.now + IDEMPOTENCY_WINDOW));
    }

    /// The job that this submission repeats, by idempotency key or by name.
    fn earlier_job(&mut self, spec: &Spec, terms: &Terms, key: Option<&str>, caller: &Caller) -> Result<Option<JobId>> {
        if let Some(key) = key
            && let Verdict::Duplicate(id) = self.key(key)?.judge(Default::default(), false, self.now)
            && let Some(job) = self.find(id)?
        {
            // The first try may have died between its turns, and a draft that nobody will run answers for nothing.
            if !(terms.is_staged && job.status.phase == Phase::Pending) {
                return Ok(Some(id));
            }
            self.destroy(id)?;
        }
        let Some(name) = spec.name.as_deref() else { return Ok(None) };
        self.flush_jobs()?;
        let named = self.store.newest(Search::Name(name))?;
        match named {
            Some(id) if terms.restarts => self.abort(&[id], &format!("{caller}, to restart it")).map(|_| None),
            Some(id) => {
                key.into_iter().for_each(|key| self.remember_answer(key.into(), id));
                Ok(named)
            }
            None => Ok(None),
        }
    }

    fn draft(&mut self, new: &NewJob, terms: &Terms) -> Result<Job> {
        let (spec, now) = (&new.spec, self.now);
        let total = if spec.inputs.is_some() { terms.items.len() as u64 } else { 1 };
        let mut status =
            Status::new(Phase::Pending, total, if terms.is_input_open { InputState::Open } else { InputState::Whole });
        let is_anonymous = spec.handle.is_some();
        if let Some(task) = new.task.as_ref().filter(|_| is_anonymous) {
            task.admit_anonymous(self.head.accounts.get(&*task.name).map_or(0, |account| account.anonymous_jobs))?;
        }
        let not_before = terms.at.max(terms.delay.map(|delay| now + delay)).filter(|time| *time > now);
        let destroy_at =
            new.task.as_ref().map_or(terms.destroy_at, |task| task.destruction(now, terms.destroy_at, is_anonymous));
        // Only a job with no items and nothing extra can go without a stored status.
        if not_before.is_some() || destroy_at.is_some() || spec.inputs.is_some() {
            let extra = status.extra_mut();
            (extra.not_before, extra.destroy_at) = (not_before, destroy_at);
        }
        if spec.feeds.is_some() {
            status.extra_mut().feeding = Some(Feeding { due: Some(now), read_to: Default::default() });
        }
        let request = Request { spec: spec.clone(), created: now, key: new.key.clone(), params: new.params.clone() };
        Ok(Job { id: self.next_job_id(), request: Arc::new(request), status, is_fresh: true })
    }

    /// Queues a PENDING job, which the caller then saves, unless another job stands for it.
    fn accept(&mut self, job: &mut Job) -> Result<Submitted> {
        let request = job.request.clone();
        let key = request.key.as_ref().map(|key| scoped_key(&request.spec, key));
        let mut state = key.as_ref().map(|key| self.key(key)).transpose()?.unwrap_or_default();
        let mode = request.spec.policy.on_duplicate.unwrap_or_default();
        let holder = state.holder.filter(|_| mode != Default::default());
        let has_started =
            holder.map(|id| self.job(id)).transpose()?.is_some_and(|holder| holder.status.started.is_some());
        let verdict = state.judge(mode, has_started, self.now);
        match verdict {
            Verdict::New => {}
            Verdict::Duplicate(id) => return Ok(Submitted { id, duplicate: true }),
            Verdict::Replace(id) => {
                return self.replace_params(id, &request).map(|()| Submitted { id, duplicate: true });
            }
            Verdict::FollowHolder => {
                holder.map_or(Ok(()), |holder| self.check_may_follow(job.id, holder))?;
                job.status.extra_mut().waits_for_key = true;
            }
            Verdict::FollowAt(time) => {
                job.status.extra_mut().not_before = job.status.extra().not_before.max(Some(time))
            }
        }
        job.status.phase = Phase::Queued;
        self.weigh_dependencies(job)?;
        if verdict == Verdict::New && !job.status.phase.is_finished() {
            self.head.admit(request.spec.account(), job.status.place().unwrap_or(Place::Ready))?;
        }
        if let Some(key) = key {
            state.enter(job.id, verdict);
            self.set_key(key, state);
        }
        Ok(Submitted { id: job.id, duplicate: verdict != Verdict::New })
    }

    /// Jobs otherwise wait only for older ones, so a draft that follows a newer job is the one way to close a circle.
    fn check_may_follow(&mut self, id: JobId, holder: JobId) -> Result<()> {
        let dependent = if holder > id { self.needed_by(id)? } else { None };
        dependent.map_or(Ok(()), |dependent| {
            Err(Error::conflict(format!(
                "job {id} cannot be run while job {holder} holds its key and job {dependent} depends on it; \
                 abort one of those, or wait for job {holder}"
            )))
        })
    }

    fn replace_params(&mut self, id: JobId, newer: &Request) -> Result<()> {
        let old = self.job(id)?.request.clone();
        self.swap_uploads(&old.spec.uploads, &newer.spec.uploads);
        let spec = Arc::new(Spec { uploads: newer.spec.uploads.clone(), ..Spec::clone(&old.spec) });
        self.change_request(id, Request { spec, params: newer.params.clone(), ..Request::clone(&old) })
    }

    /// Queues a job that was created PENDING. If another job stands for it, it is deleted.
    pub fn run(&mut self, id: JobId) -> Result<Submitted> {
        let mut job = self.job(id)?.clone();
        if job.status.phase != Phase::Pending {
            job.require("run", |phase| !phase.is_finished())?;
            return self.resume(id).map(|()| Submitted { id, duplicate: false });
        }
        let answer = self.accept(&mut job)?;
        if answer.id == id {
            self.change(id, |stored| stored.status = job.status)?;
        } else {
            // Its uploads may now be the other job's.
            self.destroy(id)?;
            let kept = self.find(answer.id)?.map(|other| other.spec().uploads.clone());
            self.swap_uploads(&[], &kept.unwrap_or_default());
        }
        Ok(answer)
    }

    /// Appends to an open input, and gives how many items the job then has.
    pub fn add_items(&mut self, id: JobId, items: &[Bytes]) -> Result<u64> {
        let status = &self.job(id)?.status;
        if status.input != InputState::Open || status.phase == Phase::Archived {
            return Err(Error::conflict(format!("job {id} takes no more items, since its input is closed")));
        }
        self.append_items(id, items)
    }

    pub(super) fn append_items(&mut self, id: JobId, items: &[Bytes]) -> Result<u64> {
        let total = self.job(id)?.status.counts.total;
        let new_total = total + items.len() as u64;
        if new_total > bounds::ITEMS_PER_JOB {
            return Err(Error::invalid(format!("a job may have at most {} items", bounds::ITEMS_PER_JOB)));
        }
        self.store.save_inputs(id, total, items)?;
        self.change(id, |job| job.status.counts.total = new_total)?;
        Ok(new_total)
    }

    /// An open input can be closed as whole or cut, and a cut one opened again.
    pub fn set_input(&mut self, id: JobId, state: InputState) -> Result<()> {
        let job = self.job(id)?;
        match (job.status.input, state) {
            (InputState::Open, InputState::Open) => {
                return Err(Error::conflict(format!("another run is reading job {id}'s input")));
            }
            (old, new) if old == new => return Ok(()),
            (InputState::Whole, _) => return Err(Error::conflict(format!("job {id} has all of its input"))),
            _ => {}
        }
        let feeds = state == InputState::Open && job.spec().is_foreground();
        if feeds {
            self.attend(id);
        }
        let feeder = self.me.filter(|_| feeds);
        self.change(id, |job| (job.status.input, job.status.extra_mut().feeder) = (state, feeder))
    }

    /// Has the uploads that a job gives up deleted, and spares those that it takes.
    pub fn swap_uploads(&mut self, old: &[NamedResult], new: &[NamedResult]) {
        let timers = |uploads: &[NamedResult]| -> Vec<_> {
            uploads
                .iter()
                .flat_map(|upload| &upload.content.parts)
                .filter_map(|part| timer_of_upload(&part.key))
                .collect()
        };
        for timer in timers(old) {
            self.set_timer(Timer { due: self.now, ..timer });
        }
        for timer in timers(new) {
            self.clear_timer(timer);
            self.clear_timer(Timer { due: self.now, ..timer });
        }
    }
}
