//! Sorts what a request's query and body say into UWS's own words and the job's parameters.

use super::parameters::read_body_as;
use super::refusal::{Refusal, Reply};
use super::service::Service;
use crate::engine::{Edit, Upload};
use crate::http::bounds::FORM_FIELDS;
use crate::http::form::{self, Form};
use crate::http::multipart::upload_references;
use crate::model::{Error, JobInfo, Result, Span, Timestamp, bounds, params};
use axum::extract::{FromRequestParts, Request};
use axum::http::request::Parts;
use std::{mem, time::Duration};
use tokio::sync::OwnedSemaphorePermit;

/// DALI's limit.
const RUN_ID_LETTERS: usize = 64;
/// A destruction is at least this far off, so that the job is still there when the client follows its redirect.
const NEAREST_DESTRUCTION: Duration = Duration::from_secs(2);

/// Names match in any letter case. What has been asked for is taken out, and the rest are the job's parameters.
#[derive(Default)]
pub(super) struct Fields {
    pub pairs: Vec<(String, String)>,
    pub uploads: Vec<Upload>,
    _place: Option<OwnedSemaphorePermit>,
}

/// As an extractor, it reads the query alone.
impl<S: Sync> FromRequestParts<S> for Fields {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        Ok(Self { pairs: form::query(&parts.uri)?, ..Self::default() })
    }
}

impl From<Form> for Fields {
    fn from(Form { fields, uploads, place }: Form) -> Self {
        Self { pairs: fields, uploads, _place: place }
    }
}

impl Fields {
    /// Reads the query and the body of a request to create a job, or to change `job`.
    pub async fn read(service: &Service, job: Option<&JobInfo>, request: Request) -> Reply<Self> {
        let query = form::query(request.uri())?;
        let uploader = service.uploader(job.iter().flat_map(|job| &job.uploads).map(|upload| upload.size).sum());
        let is_xml = form::media_type(request.headers()).is_some_and(|it| it.ends_with("/xml") || it.ends_with("+xml"));
        let mut fields = Self::from(match service.task.params.first().filter(|_| is_xml) {
            Some(first) => read_body_as(&service.task, &first.name, uploader, request.into_body()).await?,
            None => Form::read(&service.task, uploader, request).await?,
        });
        fields.pairs.splice(..0, query);
        // The task's own checks refuse a reference that no part of the body has answered.
        if service.task.param("UPLOAD").is_none() {
            for list in fields.all("UPLOAD", |list| Ok(list.to_owned()))? {
                bounds::check_count("fields", fields.pairs.len() + upload_references(&list).count(), FORM_FIELDS)?;
                fields.pairs.extend(upload_references(&list).map(|(name, place)| (name.into(), place.into())));
            }
        }
        Ok(fields)
    }

    pub fn all<T>(&mut self, name: &str, read: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
        let values = self.pairs.extract_if(.., |(given, _)| given.eq_ignore_ascii_case(name));
        let values: Result<_> = values.map(|(_, text)| read(&text)).collect();
        values.map_err(|error| Error::invalid(format!("{name} is wrong: {:.300}", error.to_string())))
    }

    pub fn one<T: PartialEq>(&mut self, name: &str, read: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        let mut values = self.all(name, read)?;
        values.dedup();
        if values.len() > 1 {
            return Err(Error::invalid(format!("{name} takes one value, but was given {}", values.len())));
        }
        Ok(values.pop())
    }

    fn has(&self, name: &str) -> bool {
        self.pairs.iter().any(|(given, _)| given.eq_ignore_ascii_case(name))
    }

    /// The parameters and settings. `PHASE` and `ACTION` must have been taken out.
    pub fn take_edit(&mut self) -> Result<Edit> {
        if let Some(word) = ["PHASE", "ACTION"].into_iter().find(|word| self.has(word)) {
            return Err(Error::invalid(format!("{word} means nothing at this address; send it to the job's own")));
        }
        Ok(Edit {
            label: self.one("RUNID", read_run_id)?.filter(|label| !label.is_empty()),
            execution_duration: self.one("EXECUTIONDURATION", str::parse::<Span>)?,
            destruction: self.one("DESTRUCTION", str::parse)?.map(check_destruction).transpose()?,
            params: params::from_pairs(mem::take(&mut self.pairs)),
            uploads: mem::take(&mut self.uploads),
        })
    }
}

fn read_run_id(text: &str) -> Result<String> {
    bounds::check_count("characters in it", text.chars().count(), RUN_ID_LETTERS).map(|()| text.into())
}

/// A time that has passed is more likely a slip than a wish to lose the job.
fn check_destruction(time: Timestamp) -> Result<Timestamp> {
    let now = crate::words::now();
    if time + NEAREST_DESTRUCTION < now {
        return Err(Error::invalid(format!(
            "the destruction time {time} has passed; to destroy the job now, send DELETE"
        )));
    }
    Ok(time.max(now + NEAREST_DESTRUCTION))
}
