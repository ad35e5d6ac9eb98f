//! What the buttons and download links do.

use super::view::link;
use super::{Answer, Visit};
use crate::engine::{Source, Termination};
use crate::http::{download, outputs};
use crate::model::{Error, JobId, Phase};
use axum::extract::{Path, Query};
use axum::http::HeaderMap;
use axum::response::{Redirect, Response};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verb {
    Run,
    Pause,
    Resume,
    Retry,
    Abort,
    Delete,
}

pub(super) async fn control(visit: Visit, Path((mut job, verb)): Path<(JobId, Verb)>) -> Answer<Redirect> {
    let engine = &visit.engine;
    match verb {
        Verb::Run => job = engine.run(job).await?.id,
        Verb::Pause => engine.pause(job).await?,
        Verb::Resume => engine.resume(job).await?,
        Verb::Retry => engine.retry(job).await?,
        Verb::Abort => engine.abort(job).await?,
        Verb::Delete => return Ok(engine.remove(job).await.map(|()| visit.go_to("jobs"))?),
    }
    Ok(visit.go_to(&link::job(job)))
}

#[derive(Deserialize)]
pub(super) struct Session {
    session: String,
}

pub(super) async fn terminate(visit: Visit, Query(Session { session }): Query<Session>) -> Answer<Redirect> {
    let address = link::jobs_by("session", &session);
    visit.engine.terminate(Termination::Session(session)).await?;
    Ok(visit.go_to(&address))
}

/// Only a completed job has one, so that a part is never taken for the whole.
pub(super) async fn whole_output(visit: Visit, Path(id): Path<JobId>) -> Answer<Response> {
    let job = visit.engine.job(id).await?;
    if job.phase != Phase::Completed {
        return Err(Error::conflict(format!("job {id} has not completed; each item's page has its own output")).into());
    }
    Ok(outputs::respond(visit.engine, &job, &format!("job-{id}-output"), visit.app.result_type(job.task.as_deref())))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stream {
    Input,
    Output,
    Log,
    Result,
    Upload,
}

#[derive(Deserialize)]
pub(super) struct Named {
    #[serde(default)]
    name: String,
}

pub(super) async fn download(
    visit: Visit,
    Path((job, item, stream)): Path<(JobId, u64, Stream)>,
    Query(Named { name }): Query<Named>,
    headers: HeaderMap,
) -> Answer<Response> {
    let own_name = |what: &str| format!("job-{job}-item-{item}-{what}");
    let (source, file_name) = match stream {
        Stream::Input => (Source::Input, own_name("input")),
        Stream::Output => (Source::Output, own_name("output")),
        Stream::Log => (Source::Log, own_name("log")),
        Stream::Result => (Source::Result(name.clone()), name),
        Stream::Upload => (Source::Upload(name.clone()), name),
    };
    Ok(download::respond(visit.engine.read(job, item, source).await?, &file_name, None, &headers))
}
