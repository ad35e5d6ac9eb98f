//! Submitting jobs: one, one with files, or many.

use super::extract::{self, Identified, JsonBody, Reached, members};
use super::items::decode_items;
use super::wire::{Accepted, BulkAnswer, BulkRequest, JobRequest};
use crate::engine::{Engine, Submission};
use crate::http::caller::{Acting, address_of};
use crate::http::problem::Answer;
use crate::http::{App, form, multipart::Multipart, origin::Base, upload::Uploader};
use crate::model::task::Declaration;
use crate::model::{Caller, Error, ErrorCode, InputKind, Policy, Result, bounds, unknown_setting};
use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header::LOCATION};
use axum::response::IntoResponse;
use serde_json::{Map, Value, value::RawValue};
use sha2::{Digest, Sha256};
use std::{path::PathBuf, sync::Arc};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(submit_job)).routes(routes!(submit_jobs))
}

/// The request comes first. Each further part is a file, named for its parameter.
#[derive(ToSchema)]
struct JobWithFiles<'a> {
    job: JobRequest<'a>,
}

/// Submit a job
///
/// When this answers, the job is on disk. Without a token, the `id` of the answer is the job's handle.
#[utoipa::path(post, path = "/api/v1/jobs", tag = "jobs",
    params(("Idempotency-Key" = Option<String>, Header, description = "For a day, the same key gives the same job.")),
    request_body(content((JobRequest = "application/json"), (JobWithFiles = "multipart/form-data"))),
    responses(
        (status = 201, description = "A new job.", body = Accepted, headers(("Location" = String))),
        (status = 200, description = "A duplicate, and the job that stands for it.", body = Accepted),
    ),
)]
async fn submit_job(State(app): State<App>, acting: Acting, Base(base): Base, request: Request) -> Answer {
    if acting.tasks().next().is_none() {
        acting.require_token()?;
    }
    let key = idempotency_key(request.headers())?;
    // Kept to the end, and with it the room that its items take up.
    let body;
    let submission = if form::is_multipart(request.headers()) {
        Box::pin(with_files(&app, &acting, request)).await?
    } else {
        body = JsonBody::read(&app, acting.0.caller(), request).await?;
        let asked: JobRequest<'_> = body.parse()?;
        submission(&acting.0, &*task_of(&acting, &asked)?, asked)?
    };
    let (submitted, job) =
        acting.0.submit_and_show(key.into_iter().fold(submission, Submission::idempotency_key)).await?;
    let location = [&base, super::PREFIX, "/jobs/", &address_of(&job)].concat();
    let engine = match job.handle.as_deref().filter(|_| acting.is_anonymous()) {
        Some(handle) => acting.0.acting_as(Caller::Anonymous(Some(handle.into()))),
        None => acting.0,
    };
    let reached = Reached { engine, id: job.id };
    let json = reached.to_json(&Accepted { job: reached.redacted(job), duplicate: submitted.duplicate })?;
    let status = if submitted.duplicate { StatusCode::OK } else { StatusCode::CREATED };
    Ok(([(LOCATION, location)], extract::json(status, json)).into_response())
}

async fn with_files(app: &App, acting: &Acting, request: Request) -> Answer<Submission> {
    let (engine, caller) = (&acting.0, acting.0.caller());
    let place = app.room_for_body(caller, request.body()).await;
    let mut parts = Multipart::open(request)?;
    let (_, json) =
        parts.next_whole(JsonBody::limit(caller)).await?.filter(|(name, _)| name == "job").ok_or_else(|| {
            Error::invalid(r#"the first part must be named job, and hold the request, such as {"task":"thumbnail"}"#)
        })?;
    let JobWithFiles { job } = JobWithFiles { job: extract::parse("the part named job", &json)? };
    let task = &*task_of(acting, &job)?;
    let submission = submission(engine, task, job)?;
    drop(place);
    let form = parts.rest(task, Uploader::new(app, engine, task, 0)).await?;
    if let Some((name, _)) = form.fields.first() {
        return Err(
            Error::invalid(format!("the part {name:?} is not a file parameter's file; put values in params")).into()
        );
    }
    Ok(form.uploads.into_iter().fold(submission, Submission::upload))
}

/// Submit many jobs
///
/// Up to 100,000 are committed together: all of them, or if any is refused, none.
#[utoipa::path(post, path = "/api/v1/bulk", tag = "jobs",
    params(("Idempotency-Key" = Option<String>, Header, description = "For a day, the same key gives the same jobs.")),
    request_body = BulkRequest,
    responses((status = 200, description = "The jobs are on disk.", body = BulkAnswer)),
)]
async fn submit_jobs(
    State(app): State<App>,
    Identified(engine): Identified,
    request: Request,
) -> Answer<Json<BulkAnswer>> {
    let (key, acting) = (idempotency_key(request.headers())?, Acting(engine));
    let body = JsonBody::read(&app, acting.0.caller(), request).await?;
    let BulkRequest { jobs } = extract::read("the body", &body.bytes)?;
    let read = |(index, json): (usize, &RawValue)| {
        let one = extract::parse::<JobRequest<'_>>("the request", json.get().as_bytes())
            .and_then(|asked| submission(&acting.0, &*task_of(&acting, &asked)?, asked))
            .map_err(|error| blame(index, error))?;
        Ok(key.iter().map(|key| format!("{key} {index}")).fold(one, Submission::idempotency_key))
    };
    let submissions = members("jobs", jobs, bounds::JOBS_PER_CALL)?.into_iter().enumerate().map(read);
    let submissions = submissions.collect::<Result<Vec<_>>>()?;
    // The engine checks each job as it takes it, so a refusal before the end is of the last one taken.
    let (mut submissions, mut taken) = (submissions.into_iter().enumerate(), None);
    let one_by_one = std::iter::from_fn(|| {
        let next;
        (taken, next) = submissions.next().unzip();
        next
    });
    let jobs = acting.0.submit_all(one_by_one).await;
    Ok(Json(BulkAnswer {
        jobs: jobs.map_err(|error| taken.into_iter().fold(error, |error, index| blame(index, error)))?,
    }))
}

fn blame(index: usize, error: Error) -> Error {
    Error::new(error.code(), format!("jobs[{index}]: {error}"))
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let key = headers.get("idempotency-key").map(|key| key.to_str().map(|key| key.trim_matches('"').into()));
    key.transpose().map_err(|_| Error::invalid("an Idempotency-Key must be ASCII"))
}

/// A task that does not exist is a mistake in the request, not in its address.
fn task_of(acting: &Acting, asked: &JobRequest<'_>) -> Result<Arc<Declaration>> {
    let as_mistake =
        |error: Error| if error.code() == ErrorCode::NotFound { Error::invalid(error.to_string()) } else { error };
    acting.task(&asked.task).map_err(as_mistake)
}

fn submission(engine: &Engine, task: &Declaration, asked: JobRequest<'_>) -> Result<Submission> {
    let mut job = asked.params.into_iter().fold(Submission::task(&asked.task), Submission::params);
    let has_items = asked.items.is_some() || asked.raw_items.is_some() || asked.open_input;
    let usual_kind = if asked.raw_items.is_some() { InputKind::Text } else { InputKind::Json };
    let kind = asked.input_kind.or(has_items.then_some(usual_kind));
    if let Some(kind) = kind.clone() {
        task.accept_items_from(engine.caller())?;
        let items = decode_items(&kind, asked.items, asked.raw_items)?;
        job = job.raw_items(kind, items);
    }
    task.parse_command(kind.as_ref())?;
    if asked.open_input && engine.caller().owner().is_none() {
        return Err(Error::forbidden("an anonymous job must come with all of its items"));
    }
    job = if asked.open_input { job.open_input() } else { job };
    job = if asked.pending { job.pending() } else { job };
    job = if asked.restart { job.restart() } else { job };
    job = asked.key.into_iter().fold(job, Submission::key);
    job = asked.session.into_iter().fold(job, Submission::session);
    job = asked.label.into_iter().fold(job, Submission::label);
    job = asked.name.into_iter().fold(job, Submission::name);
    job = asked.after.into_iter().fold(job, Submission::after);
    job = asked.delay.into_iter().map(|delay| delay.0).fold(job, Submission::delay);
    job = asked.at.into_iter().fold(job, Submission::at);
    job = asked.destruction.into_iter().fold(job, Submission::destroy_at);
    job = asked.folder.iter().fold(job, |job, folder| job.folder(&own_folder(engine.caller(), folder)));
    Ok(if asked.settings.is_empty() { job } else { job.policy(policy(asked.settings)?) })
}

fn policy(settings: Map<String, Value>) -> Result<Policy> {
    let mut known = Policy::keys();
    if let Some(unknown) = settings.keys().find(|key| !known.contains(key)) {
        known.extend(serde_json::json!(JobRequest::default()).as_object().into_iter().flat_map(Map::keys).cloned());
        return Err(unknown_setting("a job", &format!("{unknown:.80}"), &known));
    }
    settings.into_iter().try_fold(Policy::default(), |policy, (key, value)| {
        let setting = serde_json::from_value::<Policy>(Map::from_iter([(key.clone(), value)]).into());
        Ok(setting.map_err(|error| Error::invalid(format!("{key}: {:.500}", error.to_string())))?.or(&policy))
    })
}

/// A client's folder is on another machine, so it must not pass for a local one, or for another owner's.
pub(super) fn own_folder(caller: &Caller, folder: &str) -> PathBuf {
    hex::encode(Sha256::digest(format!("{}\n{folder}", caller.owner().map_or("", |owner| owner)))).into()
}
