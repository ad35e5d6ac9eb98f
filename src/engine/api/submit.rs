//! Submitting jobs.

use super::input::needs_stages;
use super::{Upload, Verb, random_bytes};
use crate::engine::calls::closed;
use crate::engine::ledger::Ledger;
use crate::engine::submission::Options;
use crate::engine::task::Known;
use crate::engine::turn::submit::{NewJob, Terms};
use crate::engine::{Cost, Engine, Submission};
use crate::model::task::Readiness;
use crate::model::{Caller, Error, ErrorCode, InputKind, OnDuplicate, Policy, Result};
use crate::model::{Spec, Submitted, Work, bounds, suggestion};
use bytes::Bytes;
use std::{mem::take, sync::Arc, time::Duration};

/// A caller that waits for room tries again when a job changes phase, and this often in case a limit was raised.
const ROOM_RECHECK: Duration = Duration::from_secs(1);

/// Makes a submitter's answer, in the turn that accepts its job.
pub(super) type Answer<T> = fn(&mut Ledger, Submitted) -> Result<T>;

/// Submissions that have been checked, ready for one turn.
#[derive(Default)]
pub(in crate::engine) struct Batch {
    pub jobs: Vec<NewJob>,
    /// Kept until the turn is over, since an upload that no job has adopted is deleted when it is dropped.
    uploads: Vec<Upload>,
    pub waits_for_room: bool,
}

impl Batch {
    pub fn append(&mut self, other: Self) {
        self.jobs.extend(other.jobs);
        self.uploads.extend(other.uploads);
    }
}

impl Engine {
    /// Submits a job. Once this returns, the job is on disk.
    pub async fn submit(&self, submission: Submission) -> Result<Submitted> {
        self.submit_one(submission, |_, submitted| Ok(submitted)).await
    }

    /// Like [`Engine::submit`], and also gives the job as it stood when it was accepted.
    /// A deleted job whose cooldown still stands is given as ARCHIVED, with nothing but its id.
    #[cfg(feature = "http")]
    pub(crate) async fn submit_and_show(&self, submission: Submission) -> Result<(Submitted, crate::JobInfo)> {
        let copy = |ledger: &mut Ledger, submitted: Submitted| {
            let (id, now) = (submitted.id, ledger.now);
            Ok((submitted, ledger.find(id)?.map_or_else(|| crate::model::describe::deleted_job(id, now), Clone::clone)))
        };
        let (submitted, job) = self.submit_one(submission, copy).await?;
        Ok((submitted, crate::model::describe::job(&job)))
    }

    /// Submits up to 100,000 jobs in one commit: all of them, or if any is refused, none.
    pub async fn submit_all(&self, submissions: impl IntoIterator<Item = Submission>) -> Result<Vec<Submitted>> {
        let batch = self.prepare(submissions)?;
        self.commit_batch(batch, |ledger, jobs, caller| jobs.iter().map(|job| ledger.submit(job, caller)).collect())
            .await
    }

    async fn submit_one<T: Send + 'static>(&self, submission: Submission, answer: Answer<T>) -> Result<T> {
        let batch = self.prepare([submission])?;
        if batch.jobs.iter().flat_map(|job| &job.terms).any(|terms| needs_stages(&terms.items)) {
            return self.submit_in_stages(batch, answer).await.map_err(|_| closed())?;
        }
        self.commit_batch(batch, move |ledger, jobs, caller| {
            ledger.submit(&jobs[0], caller).and_then(|submitted| answer(ledger, submitted))
        })
        .await
    }

    /// Applies `act` to a batch in one turn, waiting for room if any of its submissions asked to.
    pub(in crate::engine) async fn commit_batch<T: Send + 'static>(
        &self,
        batch: Batch,
        act: impl Fn(&mut Ledger, &[NewJob], &Caller) -> Result<T> + Clone + Send + Sync + 'static,
    ) -> Result<T> {
        let batch = Arc::new(batch);
        self.until_room(batch.waits_for_room, || {
            let (jobs, act, caller) = (&batch.jobs, act.clone(), self.caller.clone());
            let (rows, bytes) = (jobs.iter().map(NewJob::rows).sum(), jobs.iter().map(NewJob::bytes).sum());
            let (cost, batch) =
                (Cost { rows, bytes, keys: jobs.iter().filter_map(NewJob::scoped_key).collect() }, batch.clone());
            async move {
                bounds::check_size("what is submitted at once", bytes, bounds::BYTES_PER_CALL)?;
                self.call_costing(cost, move |ledger| act(ledger, &batch.jobs, &caller)).await
            }
        })
        .await
    }

    pub(super) async fn until_room<T, F: Future<Output = Result<T>>>(
        &self,
        waits: bool,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        if !waits {
            return attempt().await;
        }
        loop {
            let mut changes = self.shared.watchers.stream();
            match attempt().await {
                Err(error) if error.code() == ErrorCode::Full => {
                    drop(tokio::time::timeout(ROOM_RECHECK, changes.recv()).await)
                }
                answer => return answer,
            }
        }
    }

    /// Makes every check that does not need the store.
    pub(in crate::engine) fn prepare(&self, submissions: impl IntoIterator<Item = Submission>) -> Result<Batch> {
        let (submissions, mut batch) = (submissions.into_iter(), Batch::default());
        batch.jobs.reserve(submissions.size_hint().0.min(bounds::JOBS_PER_CALL));
        for Submission { work, params, key, options } in submissions {
            bounds::check_count("jobs submitted at once", batch.jobs.len() + 1, bounds::JOBS_PER_CALL)?;
            let task = if let Work::Task(name) = &work { Some(self.known(name)?) } else { None };
            let (spec, terms) = match (task, options) {
                (Some(task), None) if !matches!(self.caller, Caller::Anonymous(_)) => {
                    (task.plain_spec(self.caller.owner())?, None)
                }
                (_, options) => {
                    let Options { spec, terms, uploads, waits_for_room } =
                        options.map(|options| *options).unwrap_or_default();
                    batch.uploads.extend(uploads);
                    batch.waits_for_room |= waits_for_room;
                    let spec = self.resolve(Spec { work, ..spec }, &terms, task, key.is_some())?;
                    let alike = batch.jobs.last().map(|last| &last.spec).filter(|last| ***last == spec);
                    (alike.cloned().unwrap_or_else(|| Arc::new(spec)), Some(Box::new(terms)))
                }
            };
            self.authorize(Verb::Submit, None, &spec)?;
            key.as_ref().map_or(Ok(()), |key| bounds::check_name("the key", key))?;
            let readiness =
                if terms.as_ref().is_some_and(|terms| terms.is_pending) { Readiness::Draft } else { Readiness::Final };
            let params = match task {
                Some(task) => task.accept_params(params?, &spec, readiness)?,
                None => params.and_then(|json| {
                    bounds::check_size("the parameters' JSON", json.len(), bounds::PARAMS_BYTES).map(|()| json)
                })?,
            };
            batch.jobs.push(NewJob { spec, key, params, task: task.map(|task| task.declaration.clone()), terms });
        }
        Ok(batch)
    }

    pub(in crate::engine) fn known(&self, task: &str) -> Result<&Known> {
        self.shared.tasks.get(task).ok_or_else(|| {
            let hint = match self.shared.tasks.is_empty() {
                true => "; none is declared".into(),
                false => suggestion(task, self.tasks().map(|task| &task.name)),
            };
            Error::invalid(format!(
                "there is no task {:?}{hint}",
                &task[..task.floor_char_boundary(bounds::NAME_BYTES)]
            ))
        })
    }

    /// Checks what is asked for, and fills in what the task and the caller imply.
    fn resolve(&self, mut spec: Spec, terms: &Terms, task: Option<&Known>, has_key: bool) -> Result<Spec> {
        let no_policy = Policy::default();
        let declared = task.map_or(&no_policy, |task| &task.declaration.policy);
        let has_any_key = has_key || terms.idempotency_key.is_some();
        self.caller.may_submit(&spec, has_any_key, declared, task.is_some_and(|task| task.declaration.is_public))?;
        terms.idempotency_key.as_ref().map_or(Ok(()), |key| bounds::check_name("the idempotency key", key))?;
        if !has_key && (spec.policy.cooldown.is_some() || spec.policy.on_duplicate.is_some()) {
            return Err(Error::invalid("cooldown and on_duplicate apply only to a job with a key; give one"));
        }
        if self.caller != Caller::Trusted {
            spec.owner = self.caller.owner().cloned();
        }
        if let Caller::Anonymous(_) = self.caller {
            spec.handle = Some(hex::encode(random_bytes::<16>()?));
        }
        let asked_duration = spec.policy.execution_duration;
        spec.policy = take(&mut spec.policy).or(declared);
        spec.policy.execution_duration =
            task.map_or(asked_duration, |task| task.declaration.execution_duration(asked_duration));
        spec.after.sort_unstable();
        spec.after.dedup();
        spec.check()?;
        if has_key && spec.inputs.is_some() && spec.policy.on_duplicate.unwrap_or_default() != OnDuplicate::Ignore {
            return Err(Error::invalid(
                "replace and rerun pass on parameters only, so a job with items cannot use them",
            ));
        }
        if let Some(kind) = &spec.inputs {
            self.check_items(task, kind, &terms.items)?;
        }
        let own_handler = task.and_then(|task| task.runnable.as_ref()?.error_handler.as_ref());
        let handler = own_handler.or_else(|| self.shared.workshop.as_ref()?.error_handler.as_ref());
        handler.zip(spec.policy.error_data.as_ref()).map(|(make, data)| make(data)).transpose()?;
        Ok(spec)
    }

    pub(in crate::engine) fn check_items(&self, task: Option<&Known>, kind: &InputKind, items: &[Bytes]) -> Result<()> {
        for item in items {
            kind.check(item)?;
            if let Some(task) = task {
                task.declaration.accept_item(&self.caller, kind, item)?;
                task.check_input.map_or(Ok(()), |check| check(kind, item))?;
            }
        }
        Ok(())
    }
}

impl Known {
    pub(in crate::engine) fn accept_params(&self, params: Bytes, spec: &Spec, readiness: Readiness) -> Result<Bytes> {
        let params = self.declaration.accept_params(params, spec, readiness)?;
        let is_input = spec.inputs.is_none() && readiness == Readiness::Final;
        self.check_input.filter(|_| is_input).map_or(Ok(()), |check| check(&InputKind::Json, &params))?;
        Ok(params)
    }
}
