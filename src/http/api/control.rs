//! Starting, stopping and deleting jobs.

use super::extract::{self, Identified, JobPath, JsonBody, Reached};
use super::wire::{Accepted, Deleted, PruneRequest, Stopped, TerminateRequest};
use crate::engine::{JobFilter, Termination};
use crate::http::{App, problem::Answer};
use crate::model::{Error, JobInfo, Policy};
use axum::extract::{Request, State};
use axum::{Json, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(run_job))
        .routes(routes!(pause_job))
        .routes(routes!(resume_job))
        .routes(routes!(retry_job))
        .routes(routes!(abort_job))
        .routes(routes!(amend_job))
        .routes(routes!(delete_job))
        .routes(routes!(terminate))
        .routes(routes!(prune))
}

/// Queue a PENDING job
///
/// If another job has its key, it is deleted, and the answer is that job.
#[utoipa::path(post, path = "/api/v1/jobs/{job}/run", tag = "control", params(JobPath),
    responses((status = 200, description = "The job.", body = Accepted)),
)]
async fn run_job(job: Reached) -> Answer {
    let submitted = job.check(job.engine.run(job.id).await)?;
    let job = Reached { id: submitted.id, ..job };
    let accepted = Accepted { job: job.redacted(job.info().await?), duplicate: submitted.duplicate };
    Ok(extract::json(StatusCode::OK, job.to_json(&accepted)?))
}

/// Suspend a job
#[utoipa::path(post, path = "/api/v1/jobs/{job}/pause", tag = "control", params(JobPath),
    responses((status = 200, description = "The job.", body = JobInfo)),
)]
async fn pause_job(job: Reached) -> Answer {
    job.check(job.engine.pause(job.id).await)?;
    job.show().await
}

/// Let a suspended job go on
#[utoipa::path(post, path = "/api/v1/jobs/{job}/resume", tag = "control", params(JobPath),
    responses((status = 200, description = "The job.", body = JobInfo)),
)]
async fn resume_job(job: Reached) -> Answer {
    job.check(job.engine.resume(job.id).await)?;
    job.show().await
}

/// Rerun what failed or never ran
#[utoipa::path(post, path = "/api/v1/jobs/{job}/retry", tag = "control", params(JobPath),
    responses((status = 200, description = "The job.", body = JobInfo)),
)]
async fn retry_job(job: Reached) -> Answer {
    job.check(job.engine.retry(job.id).await)?;
    job.show().await
}

/// Stop a job, keeping what it has produced
#[utoipa::path(post, path = "/api/v1/jobs/{job}/abort", tag = "control", params(JobPath),
    responses((status = 200, description = "The job.", body = JobInfo)),
)]
async fn abort_job(job: Reached) -> Answer {
    job.check(job.engine.abort(job.id).await)?;
    job.show().await
}

/// Change how a job's later attempts are timed and retried
#[utoipa::path(patch, path = "/api/v1/jobs/{job}/policy", tag = "control", params(JobPath), request_body = Policy,
    responses((status = 200, description = "The job.", body = JobInfo)),
)]
async fn amend_job(State(app): State<App>, job: Reached, request: Request) -> Answer {
    let policy: Policy = JsonBody::read(&app, job.engine.caller(), request).await?.parse()?;
    if policy != policy.failure_settings() {
        return Err(Error::invalid(
            "only timeout, retries, timeout_retries, backoff, max_backoff and max_errors can change",
        )
        .into());
    }
    job.check(job.engine.amend(job.id, policy).await)?;
    job.show().await
}

/// Delete a job, aborting it if it is unfinished
#[utoipa::path(delete, path = "/api/v1/jobs/{job}", tag = "control", params(JobPath),
    responses((status = 204, description = "It is gone, with its results.")),
)]
async fn delete_job(job: Reached) -> Answer<StatusCode> {
    job.check(job.engine.remove(job.id).await).map(|()| StatusCode::NO_CONTENT)
}

/// Abort the jobs of a session, or all that are running
///
/// An admin stops everyone's, and anyone else their own.
#[utoipa::path(post, path = "/api/v1/terminate", tag = "control", request_body = TerminateRequest,
    responses((status = 200, description = "What was stopped.", body = Stopped)),
)]
async fn terminate(State(app): State<App>, Identified(engine): Identified, request: Request) -> Answer<Json<Stopped>> {
    let which = match JsonBody::read(&app, engine.caller(), request).await?.parse()? {
        TerminateRequest { session: Some(name), all: false, .. } => Termination::Session(name),
        TerminateRequest { session: None, all: true, waiting: false } => Termination::Running,
        TerminateRequest { session: None, all: true, waiting: true } => Termination::RunningAndWaiting,
        _ => return Err(Error::invalid(r#"give either "session" or "all": true"#).into()),
    };
    Ok(Json(Stopped { stopped: engine.terminate(which).await? }))
}

/// Delete finished jobs in bulk
#[utoipa::path(post, path = "/api/v1/prune", tag = "control", request_body = PruneRequest,
    responses((status = 200, description = "How many were deleted.", body = Deleted)),
)]
async fn prune(State(app): State<App>, Identified(engine): Identified, request: Request) -> Answer<Json<Deleted>> {
    let PruneRequest { ended_before, all, phases, task, owner, session } =
        JsonBody::read(&app, engine.caller(), request).await?.parse()?;
    if all == ended_before.is_some() {
        return Err(Error::invalid(r#"give either "ended_before" or "all": true"#).into());
    }
    let filter = JobFilter { phases, task, owner, session, ..JobFilter::default() };
    Ok(Json(Deleted { deleted: engine.prune(filter, ended_before).await? }))
}
