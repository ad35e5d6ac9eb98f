//! Reads the parts of a request, and refuses a wrong one with a problem document.

use crate::engine::Engine;
use crate::http::caller::{Acting, conceal};
use crate::http::problem::{Answer, Problem};
use crate::http::{App, State, body, bounds};
use crate::model::bounds::{check_count, outside_strings};
use crate::model::{Caller, Error, JobId, JobInfo, Result};
use axum::extract::{self, FromRequestParts, RawPathParams, Request};
use axum::http::{StatusCode, header::CONTENT_TYPE, request::Parts};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::sync::Arc;
use tokio::sync::OwnedSemaphorePermit;
use utoipa::IntoParams;

/// The engine of a caller who has a token.
pub(super) struct Identified(pub Engine);

impl FromRequestParts<App> for Identified {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        Ok(Self(Acting::from_request_parts(parts, app).await?.identified()?))
    }
}

pub(super) struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Answer<Self> {
        let query = extract::Query::try_from_uri(&parts.uri).map_err(|error| misread("the query", &error))?;
        Ok(Self(query.0))
    }
}

pub(super) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<App> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let path = extract::Path::from_request_parts(parts, app).await;
        Ok(Self(path.map_err(|error| misread("the address", &error))?.0))
    }
}

fn misread(what: &str, error: &dyn std::error::Error) -> Error {
    Error::invalid(format!("cannot read {what}: {:.500}", error.source().unwrap_or(error).to_string()))
}

/// A JSON body, which is yet to be parsed.
pub(super) struct JsonBody {
    pub bytes: Bytes,
    _place: Option<OwnedSemaphorePermit>,
}

impl JsonBody {
    /// The media type is not looked at, since `curl -d` gives a wrong one.
    pub async fn read(app: &State, caller: &Caller, request: Request) -> Answer<Self> {
        let place = app.room_for_body(caller, request.body()).await;
        Ok(Self { bytes: body::whole(request.into_body(), Self::limit(caller)).await?.into(), _place: place })
    }

    pub fn limit(caller: &Caller) -> usize {
        if caller.owner().is_some() { bounds::JSON_BYTES } else { bounds::FORM_BYTES }
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        parse("the body", &self.bytes)
    }
}

/// A value takes up to a hundred times the memory of its text, so they are counted first.
pub(super) fn parse<'a, T: Deserialize<'a>>(what: &str, json: &'a [u8]) -> Result<T> {
    /// These stay text, and have limits of their own.
    #[derive(Default, Deserialize)]
    #[serde(default, bound(deserialize = "'de: 'a"))]
    struct Unparsed<'a> {
        params: Option<&'a RawValue>,
        items: Option<&'a RawValue>,
        raw_items: Option<&'a RawValue>,
    }
    if json.len() > bounds::JSON_VALUES {
        let values = |json| outside_strings(json).filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
        let is_object = json.iter().find(|byte| matches!(byte, b'[' | b'{')) == Some(&b'{');
        let Unparsed { params, items, raw_items } = if is_object { read(what, json)? } else { Unparsed::default() };
        let unparsed = [params, items, raw_items].into_iter().flatten().map(|text| values(text.get().as_bytes()));
        check_count(&format!("values in {what}"), values(json).saturating_sub(unparsed.sum()), bounds::JSON_VALUES)?;
    }
    read(what, json)
}

/// For a type that takes no more memory than its text. Editors on Windows start a file with a byte-order mark.
pub(super) fn read<'a, T: Deserialize<'a>>(what: &str, json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
        .map_err(|error| misread(what, &error))
}

/// The members of a JSON array. They are counted first, since each takes more memory than its text.
pub(super) fn members<'a, T: Deserialize<'a>>(what: &str, list: &'a RawValue, limit: usize) -> Result<Vec<T>> {
    let json = list.get().as_bytes();
    check_count(what, read::<Vec<IgnoredAny>>(what, json)?.len(), limit)?;
    read(what, json)
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct JobPath {
    /// The job's id, or the handle of an anonymous job.
    #[param(example = "1")]
    job: String,
}

/// The job in the address, and the engine through which the caller reaches it.
#[derive(Clone)]
pub(super) struct Reached {
    pub engine: Engine,
    pub id: JobId,
}

impl FromRequestParts<App> for Reached {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let acting = Acting::from_request_parts(parts, app).await?;
        let path =
            RawPathParams::from_request_parts(parts, app).await.map_err(|error| misread("the address", &error))?;
        let path = JobPath { job: path.iter().filter(|(name, _)| *name == "job").map(|(_, value)| value).collect() };
        let (engine, id) = acting.job(&path.job).await?;
        Ok(Self { engine, id })
    }
}

impl Reached {
    /// Keeps an anonymous job's id out of the engine's refusal.
    pub fn check<T>(&self, answer: Result<T>) -> Answer<T> {
        answer.map_err(|error| match self.handle() {
            Some(handle) => Problem::from(error).naming(self.id, handle),
            None => error.into(),
        })
    }

    pub async fn info(&self) -> Answer<JobInfo> {
        self.check(self.engine.job(self.id).await)
    }

    pub async fn show(&self) -> Answer {
        self.respond(self.info().await?)
    }

    pub fn respond(&self, job: JobInfo) -> Answer {
        Ok(json(StatusCode::OK, self.to_json(&self.redacted(job))?))
    }

    /// The job without what this caller is not to know, other than its id.
    pub fn redacted(&self, mut job: JobInfo) -> JobInfo {
        redact(self.engine.caller(), &mut job);
        job
    }

    /// Gives an anonymous job's handle as the `id` of `value`.
    pub fn to_json(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let mut json = Vec::with_capacity(2_048);
        let written = match self.handle() {
            None => serde_json::to_writer(&mut json, value),
            Some(handle) => serde_json::to_value(value).and_then(|mut value| {
                value["id"] = (**handle).into();
                serde_json::to_writer(&mut json, &value)
            }),
        };
        written.map(|()| json).map_err(|error| Error::failed(error.to_string()))
    }

    fn handle(&self) -> Option<&Arc<str>> {
        if let Caller::Anonymous(handle) = self.engine.caller() { handle.as_ref() } else { None }
    }
}

/// A task's error handler is a command line of the server's, which may hold a secret.
pub(super) fn redact(caller: &Caller, job: &mut JobInfo) {
    if !caller.sees_all() {
        job.policy.on_error = None;
        if let Some((handle, waiting)) = job.handle.as_ref().zip(job.waiting.as_mut()) {
            *waiting = conceal(waiting, job.id, handle);
        }
    }
}

pub(super) fn json(status: StatusCode, json: Vec<u8>) -> Response {
    (status, [(CONTENT_TYPE, const { axum::http::HeaderValue::from_static("application/json") })], json).into_response()
}
