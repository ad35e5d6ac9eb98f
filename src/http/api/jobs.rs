//! Listing jobs, and reading or awaiting one.

use super::extract::{Identified, JobPath, Query, Reached, redact};
use super::submit::own_folder;
use super::wire::{Commas, JobPage, JobQuery, WaitQuery};
use crate::engine::JobFilter;
use crate::http::problem::Answer;
use crate::http::{App, bounds::LONGEST_WAIT, origin::Base};
use crate::model::{Error, JobInfo};
use axum::{Json, extract::State, http::Uri};
use std::fmt::Display;
use tokio::time::Instant;
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_jobs)).routes(routes!(show_job))
}

/// List jobs
///
/// An admin sees all jobs, and anyone else their own.
#[utoipa::path(get, path = "/api/v1/jobs", tag = "jobs", params(JobQuery),
    responses((status = 200, description = "One page.", body = JobPage)),
)]
async fn list_jobs(
    Identified(engine): Identified,
    base: Base,
    uri: Uri,
    Query(query): Query<JobQuery>,
) -> Answer<Json<JobPage>> {
    let filter = JobFilter {
        phases: Commas::items(query.phase),
        task: query.task,
        owner: query.owner,
        session: query.session,
        created_after: query.created_after,
        before: query.before,
        limit: query.limit.unwrap_or(JobFilter::default().limit),
    };
    let only = match (query.name, query.folder, filter == JobFilter::default()) {
        (None, None, _) => None,
        (Some(name), None, true) => Some(engine.named(&name).await?),
        (None, Some(folder), true) => Some(engine.newest_from(&own_folder(engine.caller(), &folder)).await?),
        _ => return Err(Error::invalid("name and folder each find one job, and take no other filter").into()),
    };
    let mut jobs = match only {
        None => engine.jobs(filter).await?,
        Some(None) => Vec::new(),
        Some(Some(id)) => vec![engine.job(id).await?],
    };
    jobs.iter_mut().for_each(|job| redact(engine.caller(), job));
    let next = jobs.last().filter(|_| only.is_none()).map(|last| next_page(&base, &uri, "before", last.id));
    Ok(Json(JobPage { jobs, next }))
}

/// The link that repeats this request with another value for `cursor`.
pub(super) fn next_page(Base(base): &Base, uri: &Uri, cursor: &str, value: impl Display) -> String {
    let kept = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).filter(|(name, _)| name != cursor);
    let mut query = form_urlencoded::Serializer::new(String::new());
    format!("{base}{}?{}", uri.path(), query.extend_pairs(kept).append_pair(cursor, &value.to_string()).finish())
}

/// Read a job, or wait for it
///
/// A wait that runs out answers with the job as it then stands, so look at its phase.
#[utoipa::path(get, path = "/api/v1/jobs/{job}", tag = "jobs", params(JobPath, WaitQuery),
    responses((status = 200, description = "The job.", body = JobInfo)),
)]
async fn show_job(State(app): State<App>, job: Reached, Query(query): Query<WaitQuery>) -> Answer {
    job.respond(awaited(&app, &job, query).await?)
}

pub(super) async fn awaited(app: &App, job: &Reached, query: WaitQuery) -> Answer<JobInfo> {
    let Some(wait) = query.wait else { return job.info().await };
    let (deadline, mut watch) = (Instant::now() + wait.0.min(LONGEST_WAIT), job.engine.watch(job.id));
    let is_awaited = |info: &JobInfo| !info.phase.is_finished() && query.phase.is_none_or(|phase| phase == info.phase);
    loop {
        match job.info().await? {
            info if !is_awaited(&info) => return Ok(info),
            _ => {}
        }
        let waiter = app.waiter(job.engine.caller())?;
        if waiter.until(deadline, watch.phase_changed()).await.transpose()?.is_none() {
            return job.info().await;
        }
    }
}
