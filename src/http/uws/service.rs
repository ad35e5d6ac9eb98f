//! The task and the job that an address stands for, and the links to them.

use super::refusal::{Refusal, Reply};
use crate::engine::Engine;
use crate::http::caller::{Acting, address_of, conceal};
use crate::http::origin::Base;
use crate::http::{App, problem::Problem, upload::Uploader};
use crate::model::task::Declaration;
use crate::model::{Error, JobId, JobInfo, Result};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use std::sync::Arc;

const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_SEGMENT.remove(b'/');

/// One task's service, as the caller may use it.
pub(super) struct Service {
    pub app: App,
    pub engine: Engine,
    pub task: Arc<Declaration>,
    /// Absolute, with no slash at its end.
    pub url: String,
}

/// A job's place in a service. Until it is [read](Target::read), the job may be missing or another task's.
pub(super) struct Target {
    pub service: Service,
    pub id: JobId,
    pub address: String,
    /// The parameter or result that the rest of the path names.
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Segments {
    task: String,
    job: String,
    name: String,
}

impl Segments {
    async fn of(parts: &mut Parts) -> Result<Self> {
        let path = Path::from_request_parts(parts, &()).await;
        path.map(|Path(segments)| segments).map_err(|_| Error::invalid("the address is not UTF-8 text"))
    }
}

impl Service {
    async fn open(parts: &mut Parts, app: &App, task: &str) -> Reply<Self> {
        let acting = Acting::from_request_parts(parts, app).await?;
        let (task, url) = (acting.task(task)?, service_url(parts, app, task).await?);
        Ok(Self { app: app.clone(), engine: acting.0, task, url })
    }

    /// For a job that has `uploaded` bytes of files already.
    pub fn uploader(&self, uploaded: u64) -> Uploader<'_> {
        Uploader::new(&self.app, &self.engine, &self.task, uploaded)
    }

    pub fn job_url(&self, address: &str) -> String {
        format!("{}/async/{address}", self.url)
    }
}

async fn service_url(parts: &mut Parts, app: &App, task: &str) -> Reply<String> {
    let Base(base) = Base::from_request_parts(parts, app).await?;
    Ok(format!("{base}/uws/{}", utf8_percent_encode(task, IN_SEGMENT)))
}

impl FromRequestParts<App> for Service {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let Segments { task, .. } = Segments::of(parts).await?;
        Self::open(parts, app, &task).await
    }
}

impl FromRequestParts<App> for Target {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let Segments { task, job: address, name } = Segments::of(parts).await?;
        let service = Service::open(parts, app, &task).await?;
        let (engine, id) = Acting(service.engine).job(&address).await?;
        Ok(Self { service: Service { engine, ..service }, id, address, name })
    }
}

impl Target {
    pub fn engine(&self) -> &Engine {
        &self.service.engine
    }

    pub fn url(&self) -> String {
        self.service.job_url(&self.address)
    }

    /// The link to one of its parameters or results.
    pub fn link(&self, kind: &str, name: &str) -> String {
        format!("{}/{kind}/{}", self.url(), utf8_percent_encode(name, IN_PATH))
    }

    /// A job is found only under its own task and its one address.
    pub async fn read(&self) -> Reply<JobInfo> {
        let job = self.named(self.engine().job(self.id).await)?;
        if job.task.as_deref() != Some(&self.service.task.name) || address_of(&job) != self.address {
            return Err(Error::not_found(format!("there is no job {}", self.address)).into());
        }
        Ok(job)
    }

    /// Has an error from the engine call the job by its address.
    pub fn named<T>(&self, result: Result<T>) -> Reply<T> {
        result.map_err(|error| Problem::from(error).naming(self.id, &self.address).into())
    }

    pub fn conceal(&self, message: &str) -> String {
        conceal(message, self.id, &self.address)
    }
}
