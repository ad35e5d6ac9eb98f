//! A job's parameters: their list, and each one by itself.

use super::control;
use super::refusal::Reply;
use super::service::{Service, Target};
use super::xml::{UWS, Xml, can_carry};
use crate::engine::Source;
use crate::http::bounds::FORM_BYTES;
use crate::http::form::{Form, utf8};
use crate::http::{body, download, upload::Uploader};
use crate::model::params::ParamKind;
use crate::model::task::{Declaration, param_of_upload};
use crate::model::{Error, JobInfo};
use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect};
use futures_util::TryStreamExt;
use serde_json::Value;

/// Stands for the input of a Rust handler that takes something other than an object.
const WHOLE_INPUT: &str = "input";

/// One value of one parameter.
struct Parameter<'a> {
    name: &'a str,
    /// Its name, and if that has several values, a slash and its number among them.
    path: String,
    text: String,
    /// The text is the name of an upload.
    is_file: bool,
}

/// In the order in which the task declares them.
fn parameters<'a>(service: &Service, job: &'a JobInfo) -> Vec<Parameter<'a>> {
    let mut named: Vec<(&str, &Value)> = match &job.params {
        Value::Object(object) => object.iter().map(|(name, value)| (&**name, value)).collect(),
        other => vec![(WHOLE_INPUT, other)],
    };
    named.sort_by_cached_key(|(name, _)| service.task.params.iter().position(|param| param.is_named(name)));
    let mut all = Vec::new();
    for (name, value) in named {
        let is_file = service.task.param(name).is_some_and(|param| param.kind == ParamKind::File);
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for (index, value) in values.iter().enumerate().filter(|(_, value)| !value.is_null()) {
            let path = if values.len() == 1 { name.into() } else { format!("{name}/{}", index + 1) };
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            all.push(Parameter { name, path, text, is_file });
        }
    }
    all
}

pub(super) fn write(xml: &mut Xml, namespaces: &[(&str, &str)], target: &Target, job: &JobInfo) {
    xml.open("uws:parameters", namespaces);
    for Parameter { name, path, text, is_file } in parameters(&target.service, job) {
        if is_file || !text.chars().all(can_carry) {
            xml.leaf("uws:parameter", &[("id", name), ("byReference", "true")], &target.link("parameters", &path));
        } else {
            xml.leaf("uws:parameter", &[("id", name)], &text);
        }
    }
    xml.close();
}

pub(super) async fn list(target: Target) -> Reply<Xml> {
    let mut xml = Xml::new();
    write(&mut xml, &UWS, &target, &target.read().await?);
    Ok(xml)
}

pub(super) async fn get(target: Target, headers: HeaderMap) -> Reply {
    let job = target.read().await?;
    let found = parameters(&target.service, &job).into_iter().find(|it| it.path.eq_ignore_ascii_case(&target.name));
    let missing = || Error::not_found(format!("job {} has no parameter {:?}", target.address, target.name));
    let Parameter { text, is_file, .. } = found.ok_or_else(missing)?;
    if !is_file {
        return Ok(text.into_response());
    }
    let file = target.named(target.engine().read(job.id, 1, Source::Upload(text.clone())).await)?;
    Ok(download::respond(file, &text, None, &headers))
}

pub(super) async fn put(target: Target, body: Body) -> Reply<Redirect> {
    let (job, name, task) = (target.read().await?, &target.name, &target.service.task);
    if task.param(name).is_none() && !task.takes_any_json() {
        return Err(task.undeclared(name).into());
    }
    let kept = job.uploads.iter().filter(|upload| !param_of_upload(&upload.name).eq_ignore_ascii_case(name));
    let form = read_body_as(task, name, target.service.uploader(kept.map(|it| it.size).sum()), body).await?;
    control::change(&target, &job, form.into()).await
}

/// Takes a whole body as the value of one parameter.
pub(super) async fn read_body_as(
    task: &Declaration,
    name: &str,
    mut uploader: Uploader<'_>,
    body: Body,
) -> Reply<Form> {
    if task.param(name).is_none_or(|param| param.kind != ParamKind::File) {
        let place = uploader.app.room_for_body(uploader.engine.caller(), &body).await;
        let text = utf8(body::whole(body, FORM_BYTES).await?)?;
        return Ok(Form { fields: vec![(name.into(), text)], uploads: Vec::new(), place });
    }
    uploader.check_room(body.size_hint().lower())?;
    let pieces = body.into_data_stream().map_err(|error| body::unreadable(&error));
    Ok(Form { uploads: vec![uploader.store(name, pieces).await?], ..Form::default() })
}
