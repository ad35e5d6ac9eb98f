//! Turns a task's filled-in form into a job.

use super::pages::tasks::Chosen;
use super::view::form::{fields, takes_json_items, takes_lines};
use super::view::link;
use super::{Answer, Visit};
use crate::engine::Submission;
use crate::http::caller::Acting;
use crate::http::{form::Form, upload::Uploader};
use crate::model::task::Declaration;
use crate::model::{Error, InputKind, Result, params};
use axum::extract::{Query, Request};
use axum::response::Redirect;
use bytes::Bytes;
use serde_json::value::RawValue;

pub(super) async fn submit(visit: Visit, Query(chosen): Query<Chosen>, request: Request) -> Answer<Redirect> {
    let task = Acting(visit.engine.clone()).task(&chosen.task)?;
    let mut form = Form::read(&task, Uploader::new(&visit.app, &visit.engine, &task, 0), request).await?;
    let _place = form.place.take();
    let submitted = visit.engine.submit(submission(&task, form)?).await?;
    Ok(visit.go_to(&link::job(submitted.id)))
}

fn submission(task: &Declaration, form: Form) -> Result<Submission> {
    let mut submission = form.uploads.into_iter().fold(Submission::task(&task.name), Submission::upload);
    let mut pairs = Vec::new();
    // A browser sends every field, and a blank one means that nothing was given.
    for (name, value) in form.fields.iter().filter(|(_, value)| !value.is_empty()) {
        match name.as_str() {
            fields::LABEL => submission = submission.label(value),
            fields::SESSION => submission = submission.session(value),
            fields::KEY => submission = submission.key(value),
            fields::JSON => submission = submission.params(json("the parameters are", value)?),
            fields::ITEMS => submission = with_items(submission, task, value)?,
            _ if task.param(name).is_some_and(takes_lines) => pairs.extend(lines(value).map(|line| (name, line))),
            _ => pairs.push((name, value)),
        }
    }
    Ok(if pairs.is_empty() { submission } else { submission.params(&params::from_pairs(pairs)) })
}

fn with_items(submission: Submission, task: &Declaration, text: &str) -> Result<Submission> {
    let lines: Vec<_> = lines(text).collect();
    if lines.is_empty() {
        return Ok(submission);
    }
    if takes_json_items(task) {
        let items = lines.iter().zip(1..).map(|(line, number)| json(&format!("item {number} is"), line));
        return Ok(submission.items(items.collect::<Result<Vec<_>>>()?));
    }
    Ok(submission
        .raw_items(InputKind::Text, lines.iter().map(|line| Bytes::copy_from_slice(line.as_bytes())).collect()))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty())
}

fn json<'a>(what: &str, text: &'a str) -> Result<&'a RawValue> {
    serde_json::from_str(text).map_err(|error| Error::invalid(format!("{what} not JSON: {error}")))
}
