//! Starting, editing and stopping jobs.

use super::{JobFilter, Upload, Verb};
use crate::engine::ledger::Ledger;
use crate::engine::task::Known;
use crate::engine::{Cost, Engine};
use crate::model::job::Job;
use crate::model::task::{Readiness, param_of_upload};
use crate::model::{Caller, Error, JobId, Phase, Request, Result, Span, Spec, Submitted, Timestamp, bounds, params};
use serde_json::{Map, Value};
use std::sync::Arc;

const ABORTED_PER_TURN: usize = 5_000;

/// Changes to a job, made together or not at all. All but `destruction` need it to be PENDING.
#[derive(Debug, Default)]
pub struct Edit {
    /// Parameters to set, beside those that it has.
    pub params: Map<String, Value>,
    /// Files in place of any that their parameters have.
    pub uploads: Vec<Upload>,
    /// A new label.
    pub label: Option<String>,
    /// A new execution duration, up to the task's ceiling. Zero asks for no limit.
    pub execution_duration: Option<Span>,
    /// A new time of destruction, up to the task's ceiling.
    pub destruction: Option<Timestamp>,
}

/// Which jobs [`Engine::terminate`] stops.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Termination {
    /// The unfinished jobs of a session.
    Session(String),
    /// Those being worked on.
    Running,
    /// Those being worked on, and those queued or suspended.
    RunningAndWaiting,
}

impl Engine {
    /// Queues a PENDING job, or resumes a suspended one. If another job has its key, it is deleted as a duplicate.
    pub async fn run(&self, job: JobId) -> Result<Submitted> {
        let engine = Self::within(&self.shared);
        self.control(job, Cost::default(), move |ledger, caller| {
            let found = ledger.job(job)?;
            if let Some(task) = found.spec().task().filter(|_| found.status.phase == Phase::Pending) {
                engine.known(task)?.require_all_params(&found.request)?;
            }
            let submitted = ledger.run(job)?;
            attend_if_foreground(ledger, submitted.id, caller).map(|()| submitted)
        })
        .await
    }

    /// Edits a job.
    pub async fn edit(&self, job: JobId, edit: Edit) -> Result<()> {
        let engine = Self::within(&self.shared);
        self.control(job, Cost::default(), move |ledger, _| {
            let old = ledger.job(job)?.clone();
            let task = old.spec().task().map(|name| engine.known(name)).transpose()?;
            if !edit.params.is_empty()
                || !edit.uploads.is_empty()
                || edit.label.is_some()
                || edit.execution_duration.is_some()
            {
                old.require("edited", |phase| phase == Phase::Pending)?;
                let mut request = edit.applied_to(&old.request)?;
                if let Some(task) = task {
                    let spec = Arc::make_mut(&mut request.spec);
                    if edit.execution_duration.is_some() {
                        spec.policy.execution_duration = task.declaration.execution_duration(edit.execution_duration);
                    }
                    request.params = task.accept_params(request.params, spec, Readiness::Draft)?;
                }
                ledger.swap_uploads(&old.spec().uploads, &request.spec.uploads);
                ledger.change_request(job, request)?;
            }
            let Some(asked) = edit.destruction else { return Ok(()) };
            old.require("given a time of destruction", |phase| phase != Phase::Archived)?;
            let (created, is_anonymous) = (old.request.created, old.spec().handle.is_some());
            let time =
                task.map_or(Some(asked), |task| task.declaration.destruction(created, Some(asked), is_anonymous));
            ledger.change(job, |job| job.status.extra_mut().destroy_at = time)
        })
        .await
    }

    /// Suspends a job. Its running attempts are stopped free of charge, and later go on from their checkpoints.
    pub async fn pause(&self, job: JobId) -> Result<()> {
        self.control(job, Cost::default(), move |ledger, caller| ledger.pause(job, &caller.to_string())).await
    }

    /// Lets a suspended job go on. If it is a foreground job, this engine joins in running it.
    pub async fn resume(&self, job: JobId) -> Result<()> {
        self.control(job, Cost::default(), move |ledger, caller| {
            ledger.take_over_lost_nodes()?;
            ledger.resume(job)?;
            attend_if_foreground(ledger, job, caller)
        })
        .await
    }

    /// Reopens a job that failed or was aborted, to run what failed or never ran, with a fresh budget.
    pub async fn retry(&self, job: JobId) -> Result<()> {
        let (engine, mut watch) = (Self::within(&self.shared), self.shared.watchers.watch(job));
        self.control(job, Cost::default(), move |ledger, caller| {
            // It may have been aborted as a draft. A pipeline's step gets the rest of its parameters later.
            let Job { request, status, .. } = ledger.job(job)?;
            if status.phase == Phase::Aborted
                && status.started.is_none()
                && request.spec.feeds.is_none()
                && let Some(task) = request.spec.task().and_then(|name| engine.known(name).ok())
            {
                task.require_all_params(request)?;
            }
            ledger.retry(job)?;
            attend_if_foreground(ledger, job, caller)
        })
        .await?;
        // Many failures take several turns to clear, and a caller must not find the old ones.
        while self.read_job(job, |_, job| Ok(job.status.extra().is_reopening)).await? {
            watch.changed().await?;
        }
        Ok(())
    }

    /// Aborts a job, keeping what it has produced. Aborting it again does nothing.
    pub async fn abort(&self, job: JobId) -> Result<()> {
        self.control(job, Cost::default(), move |ledger, caller| {
            ledger.job(job)?.require("aborted", |phase| !phase.is_finished() || phase == Phase::Aborted)?;
            ledger.abort(&[job], &caller.to_string()).map(drop)
        })
        .await
    }

    /// Aborts those of the caller's jobs that `which` selects at this moment, and gives them, oldest first.
    pub async fn terminate(&self, which: Termination) -> Result<Vec<JobId>> {
        use Phase::*;
        let (phases, session) = match which {
            Termination::Session(name) => (vec![Pending, Queued, Executing, Suspended], Some(name)),
            Termination::Running => (vec![Executing], None),
            Termination::RunningAndWaiting => (vec![Queued, Executing, Suspended], None),
        };
        let mut filter = JobFilter { phases, session, limit: bounds::PAGE_ROWS, ..JobFilter::default() };
        let mut chosen = Vec::new();
        while let page = self.find_jobs(filter.clone(), Verb::Control, |job| job.id).await?
            && !page.is_empty()
        {
            filter.before = page.last().copied();
            chosen.extend(page);
        }
        // The newest go first, so that places freed by running jobs do not start waiting ones.
        let mut stopped = Vec::new();
        for ids in chosen.chunks(ABORTED_PER_TURN).map(<[_]>::to_vec) {
            let (cost, by) = (Cost { rows: ids.len(), ..Cost::default() }, self.caller.to_string());
            stopped.extend(self.call_costing(cost, move |ledger| ledger.abort(&ids, &by)).await?);
        }
        stopped.reverse();
        Ok(stopped)
    }
}

impl Known {
    fn require_all_params(&self, request: &Request) -> Result<()> {
        self.accept_params(request.params.clone(), &request.spec, Readiness::Final).map(drop)
    }
}

impl Edit {
    fn applied_to(&self, old: &Request) -> Result<Request> {
        let mut spec = Spec::clone(&old.spec);
        spec.label = self.label.clone().or(spec.label);
        spec.policy.execution_duration = self.execution_duration.or(spec.policy.execution_duration);
        let is_replaced = |name: &str| {
            self.uploads.iter().any(|new| param_of_upload(&new.file().name).eq_ignore_ascii_case(param_of_upload(name)))
        };
        spec.uploads.retain(|upload| !is_replaced(&upload.name));
        spec.uploads.extend(self.uploads.iter().map(|upload| upload.file().clone()));
        spec.check()?;
        let mut params = old.params.clone();
        if !self.params.is_empty() {
            let edited = params::edited(serde_json::from_slice(&old.params).unwrap_or_default(), self.params.clone());
            params = serde_json::to_vec(&edited).map_err(|error| Error::invalid(error.to_string()))?.into();
        }
        Ok(Request { spec: spec.into(), params, ..old.clone() })
    }
}

/// A server that acts for someone else never runs a typed-in command on their behalf.
fn attend_if_foreground(ledger: &mut Ledger, job: JobId, caller: &Caller) -> Result<()> {
    if *caller == Caller::Trusted && ledger.find(job)?.is_some_and(|job| job.spec().is_foreground()) {
        ledger.attend(job);
    }
    Ok(())
}
