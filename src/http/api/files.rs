//! Downloads: output, logs, named results and uploads.

use super::extract::{JobPath, Path, Query, Reached};
use super::{jobs::awaited, wire::WaitQuery};
use crate::engine::Source;
use crate::http::download::{self, TEXT};
use crate::http::{App, outputs, problem::Answer};
use crate::model::{Error, Phase};
use axum::{extract::State, http::HeaderMap};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(job_output))
        .routes(routes!(item_stream))
        .routes(routes!(item_result))
        .routes(routes!(job_upload))
}

/// Download a completed job's output
///
/// It is that of all its items, in order. A job that has not completed is refused with 409, so that a part is never
/// taken for the whole.
#[utoipa::path(get, path = "/api/v1/jobs/{job}/output", tag = "files", params(JobPath, WaitQuery),
    responses((status = 200, description = "The bytes.", content_type = "*/*"), (status = 206, description = "A range, of a job of one item.")),
)]
async fn job_output(
    State(app): State<App>,
    job: Reached,
    Query(query): Query<WaitQuery>,
    headers: HeaderMap,
) -> Answer {
    let info = awaited(&app, &job, query).await?;
    if info.phase != Phase::Completed {
        let why = info.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let cause = info.failures.first().map(|group| format!(": {}", group.message)).unwrap_or_default();
        return job.check(Err(Error::conflict(format!("job {} is {}, not COMPLETED{why}{cause}", job.id, info.phase))));
    }
    let media_type = app.result_type(info.task.as_deref());
    if info.items.total == 1 {
        return send(&job, 1, Source::Output, "output", media_type, &headers).await;
    }
    Ok(outputs::respond(job.engine, &info, "output", media_type))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Stream {
    Input,
    Output,
    Log,
}

/// Download an item's input, output or log
#[utoipa::path(get, path = "/api/v1/jobs/{job}/items/{item}/{stream}", tag = "files",
    params(JobPath, ("item" = u64, Path, example = 1), ("stream" = inline(Stream), Path)),
    responses((status = 200, description = "The bytes.", content_type = "*/*"), (status = 206, description = "A range.")),
)]
async fn item_stream(
    State(app): State<App>,
    job: Reached,
    Path((_, item, stream)): Path<(String, u64, Stream)>,
    headers: HeaderMap,
) -> Answer {
    let (source, name, media_type) = match stream {
        Stream::Input => (Source::Input, "input", TEXT),
        Stream::Output => (Source::Output, "output", app.result_type(job.info().await?.task.as_deref())),
        Stream::Log => (Source::Log, "log", TEXT),
    };
    send(&job, item, source, name, media_type, &headers).await
}

/// Download a named result
#[utoipa::path(get, path = "/api/v1/jobs/{job}/items/{item}/results/{*name}", tag = "files",
    params(JobPath, ("item" = u64, Path, example = 1), ("name" = String, Path)),
    responses((status = 200, description = "The bytes.", content_type = "*/*"), (status = 206, description = "A range.")),
)]
async fn item_result(job: Reached, Path((_, item, name)): Path<(String, u64, String)>, headers: HeaderMap) -> Answer {
    send(&job, item, Source::Result(name.clone()), &name, TEXT, &headers).await
}

/// Download one of a job's uploads
#[utoipa::path(get, path = "/api/v1/jobs/{job}/uploads/{*name}", tag = "files", params(JobPath, ("name" = String, Path)),
    responses((status = 200, description = "The bytes.", content_type = "*/*"), (status = 206, description = "A range.")),
)]
async fn job_upload(job: Reached, Path((_, name)): Path<(String, String)>, headers: HeaderMap) -> Answer {
    send(&job, 1, Source::Upload(name.clone()), &name, TEXT, &headers).await
}

async fn send(job: &Reached, item: u64, source: Source, name: &str, media_type: &str, headers: &HeaderMap) -> Answer {
    let download = job.check(job.engine.read(job.id, item, source).await)?;
    Ok(download::respond(download, name, Some(media_type), headers))
}
