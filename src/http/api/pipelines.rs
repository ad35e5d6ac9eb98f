//! Submitting pipelines, and looking at schedules.

use super::extract::{self, Identified, JsonBody, Query};
use super::submit::own_folder;
use super::wire::PipelineQuery;
use crate::engine::{Engine, Upload};
use crate::http::problem::Answer;
use crate::http::upload::{Uploader, too_much};
use crate::http::{App, form, multipart::Multipart};
use crate::model::task::Declaration;
use crate::model::{Error, Pipeline, ScheduleInfo, Size, SubmittedPipeline};
use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use std::collections::BTreeMap;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(submit_pipeline)).routes(routes!(list_schedules))
}

/// The pipeline comes first. Then comes a part named `STEP/PARAMETER` for each file that it gives as a path.
#[derive(ToSchema)]
struct PipelineWithFiles {
    pipeline: Pipeline,
}

/// Submit a pipeline
///
/// It is checked as a whole, and a job for each step is committed: all of them, or if any is refused, none.
#[utoipa::path(post, path = "/api/v1/pipelines", tag = "jobs", params(PipelineQuery),
    request_body(content((Pipeline = "application/json"), (PipelineWithFiles = "multipart/form-data"))),
    responses((status = 201, description = "The jobs are on disk.", body = SubmittedPipeline)),
)]
async fn submit_pipeline(
    State(app): State<App>,
    Identified(engine): Identified,
    Query(query): Query<PipelineQuery>,
    request: Request,
) -> Answer<(StatusCode, Json<SubmittedPipeline>)> {
    let (mut pipeline, uploads) = if form::is_multipart(request.headers()) {
        Box::pin(with_files(&app, &engine, request)).await?
    } else {
        (JsonBody::read(&app, engine.caller(), request).await?.parse()?, Vec::new())
    };
    pipeline.folder = query.folder.map(|folder| own_folder(engine.caller(), &folder));
    Ok((StatusCode::CREATED, Json(engine.submit_pipeline_with(&pipeline, uploads).await?)))
}

async fn with_files(app: &App, engine: &Engine, request: Request) -> Answer<(Pipeline, Vec<Upload>)> {
    let place = app.room_for_body(engine.caller(), request.body()).await;
    let mut parts = Multipart::open(request)?;
    let first = parts.next_whole(JsonBody::limit(engine.caller())).await?.filter(|(name, _)| name == "pipeline");
    let (_, json) = first.ok_or_else(|| Error::invalid("the first part must be named pipeline, and hold its JSON"))?;
    let PipelineWithFiles { pipeline } = PipelineWithFiles { pipeline: extract::parse("the pipeline", &json)? };
    drop(place);
    engine.check_pipeline(&pipeline)?;

    let limit_of = |task: &str| engine.tasks().find(|it| *it.name == *task).map(|task| task.upload_limit(false));
    let limits: BTreeMap<_, _> =
        pipeline.local_files().filter_map(|file| Some((file.step_name, limit_of(&file.step.task)?))).collect();
    let in_all = Size(limits.values().fold(0, |sum, limit| limit.0.saturating_add(sum)));
    let any_files = Declaration { max_upload: Some(in_all), ..Declaration::default() };
    let form = parts.rest(&any_files, Uploader::new(app, engine, &any_files, 0)).await?;
    if let Some((name, _)) = form.fields.first() {
        return Err(Error::invalid(format!("the part {name:?} is not a file; put values in a step's params")).into());
    }
    for (step, limit) in limits {
        let own = form.uploads.iter().filter(|upload| upload.name().split('/').next() == Some(step));
        if own.map(Upload::size).sum::<u64>() > limit.0 {
            return Err(too_much(limit));
        }
    }
    Ok((pipeline, form.uploads))
}

/// List the schedules with their next runs, for an admin
#[utoipa::path(get, path = "/api/v1/schedules", tag = "overview",
    responses((status = 200, description = "The schedules of the server's configuration.", body = Vec<ScheduleInfo>)),
)]
async fn list_schedules(Identified(engine): Identified) -> Answer<Json<Vec<ScheduleInfo>>> {
    Ok(Json(engine.schedules().await?))
}
