//! What is declared of a task, whatever runs it, and what it accepts from callers.

mod arguments;

use super::params::{self, Param, ParamKind, Shown};
use super::{Command, Error, ErrorCode, Limits, NamedResult, Policy, Rate, Result, Size, Span};
use super::{Spec, Timestamp, bounds, suggestion};
use bytes::Bytes;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};
use std::{sync::Arc, time::Duration};

#[derive(Clone, Debug, Default)]
pub(crate) struct Declaration {
    pub name: Arc<str>,
    /// `None` for a task that a Rust handler runs, here or in another process.
    pub command: Option<Arc<Command>>,
    /// What its jobs get unless they ask otherwise.
    pub policy: Policy,
    pub limits: Limits,
    /// How fast items may start, over all of its jobs.
    pub rate: Option<Rate>,
    /// Whether anonymous callers may submit to it.
    pub is_public: bool,
    pub description: Option<String>,
    /// In the order in which they were declared.
    pub params: Vec<Param>,
    pub ignore_undeclared: bool,
    /// For items. Each parameter has its own setting.
    pub allow_leading_dash: bool,
    pub items_access: ItemsAccess,
    /// The columns or fields of its items that the command may name.
    pub columns: Vec<String>,
    /// The media type of its standard output.
    pub result_type: Option<String>,
    /// The ceiling on `policy.execution_duration`.
    pub max_execution_duration: Option<Span>,
    /// How long after its creation a job is destroyed, unless it asks otherwise.
    pub destroy_after: Option<Span>,
    pub max_destroy_after: Option<Span>,
    /// The most that one job may upload over HTTP.
    pub max_upload: Option<Size>,
    pub anonymous: AnonymousBounds,
}

/// Who may send items over HTTP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum ItemsAccess {
    None,
    #[default]
    Token,
    Public,
}

/// What callers without a token may use up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AnonymousBounds {
    /// How many of their jobs may be stored at once.
    pub max_jobs: u64,
    pub max_upload: Size,
    /// Both the default and the ceiling.
    pub destroy_after: Span,
}

impl Default for AnonymousBounds {
    fn default() -> Self {
        Self { max_jobs: 1_000, max_upload: Size(10_000_000), destroy_after: Span(Duration::from_secs(7 * 86_400)) }
    }
}

const DEFAULT_MAX_UPLOAD: Size = Size(10_000_000_000);

/// Whether a job's parameters must all be there yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Readiness {
    /// PENDING, so a required parameter may still be missing.
    Draft,
    Final,
}

impl Declaration {
    pub fn check(&self) -> Result<()> {
        bounds::check_name("the task name", &self.name)?;
        self.command.as_ref().map_or(Ok(()), |command| command.check())?;
        bounds::check_count("parameters", self.params.len(), bounds::PARAMS_PER_TASK)?;
        for param in &self.params {
            param.check()?;
            if self.params.iter().filter(|other| other.is_named(&param.name)).count() > 1 {
                return Err(param.refuse("is declared twice, since names match in any letter case"));
            }
        }
        let spans = [
            ("execution_duration", self.policy.execution_limit(), self.max_execution_duration),
            ("destroy_after", self.destroy_after, self.max_destroy_after),
        ];
        for (key, default, ceiling) in spans {
            if [default, ceiling].contains(&Some(Span::default())) {
                return Err(Error::invalid(format!("{key} and max_{key} must be above zero; leave out for no limit")));
            }
            if ceiling.is_some() && default > ceiling {
                return Err(Error::invalid(format!("{key} is longer than max_{key}")));
            }
        }
        self.limits.check()?;
        self.policy.check()
    }

    /// The parameter of that name, in any letter case.
    pub fn param(&self, name: &str) -> Option<&Param> {
        self.params.iter().find(|param| param.is_named(name))
    }

    pub fn takes_any_json(&self) -> bool {
        self.params.is_empty() && self.command.is_none()
    }

    /// Checks a job's parameters, and gives them as they are to be stored.
    pub fn accept_params(&self, params: Bytes, spec: &Spec, readiness: Readiness) -> Result<Bytes> {
        bounds::check_size("the parameters' JSON", params.len(), bounds::PARAMS_BYTES)?;
        bounds::check_nesting("the parameters' JSON", &params)?;
        if self.takes_any_json() {
            return Ok(params);
        }
        let mut given = self.read_object(&params)?;
        self.check_uploads(&spec.uploads)?;
        let mut accepted = Vec::with_capacity(self.params.len());
        for param in &self.params {
            let values = given.iter_mut().filter(|(name, _)| param.is_named(name));
            let values = values.flat_map(|(_, value)| params::into_list(value.take())).collect();
            let value = match param.kind {
                ParamKind::File => accept_file(param, values, &spec.uploads)?,
                _ => param.accept(values)?,
            };
            value.as_ref().map_or(Ok(()), |value| self.check_path_part(param, value))?;
            match value.map_or_else(|| param.fallback(), |value| Ok(Some(value)))? {
                Some(value) => accepted.push((&param.name, value)),
                None if readiness == Readiness::Draft => {}
                None => return Err(param.refuse(format!("is required, and must be {}", param.kind.described()))),
            }
        }
        let mut json = Vec::new();
        serde_json::Serializer::new(&mut json)
            .collect_map(accepted)
            .map_err(|error| Error::failed(error.to_string()))?;
        bounds::check_size("the parameters' JSON", json.len(), bounds::PARAMS_BYTES)?;
        Ok(json.into())
    }

    fn read_object(&self, json: &[u8]) -> Result<Map<String, Value>> {
        let object: Option<Map<_, _>> = serde_json::from_slice(if json.is_empty() { b"null" } else { json })
            .map_err(|_| Error::invalid("the parameters must be a JSON object of names and values"))?;
        let mut object = object.unwrap_or_default();
        if self.ignore_undeclared {
            object.retain(|name, _| self.param(name).is_some());
        }
        object.keys().find(|name| self.param(name).is_none()).map_or(Ok(()), |name| Err(self.undeclared(name)))?;
        Ok(object)
    }

    /// The refusal of a parameter that the task does not have.
    pub fn undeclared(&self, name: &str) -> Error {
        let names: Vec<_> = self.params.iter().map(|param| param.name.as_str()).collect();
        let hint = match suggestion(name, &names) {
            _ if names.is_empty() => "; it takes none".into(),
            hint if hint.is_empty() => format!("; it takes {}", names.join(", ")),
            hint => hint,
        };
        Error::invalid(format!("the task {:?} has no parameter {}{hint}", self.name, Shown(&name.into())))
    }

    fn check_uploads(&self, uploads: &[NamedResult]) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        for NamedResult { name, .. } in uploads {
            if !NamedResult::is_valid_name(name) || !seen.insert(name) {
                let name = Shown(&name.as_str().into()).to_string();
                return Err(Error::invalid(format!("the upload {name} needs a plain file name of its own")));
            }
            match self.param(param_of_upload(name)) {
                Some(param) if param.kind != ParamKind::File => {
                    return Err(param.refuse(format!("must be {}, not a file", param.kind.described())));
                }
                None if !self.ignore_undeclared => return Err(self.undeclared(param_of_upload(name))),
                _ => {}
            }
        }
        Ok(())
    }

    /// The execution duration of a job that asks for `asked`. Zero asks for no limit, and `None` gives none.
    pub fn execution_duration(&self, asked: Option<Span>) -> Option<Span> {
        let wanted = asked.or(self.policy.execution_duration).filter(|limit| !limit.0.is_zero());
        least([wanted, self.max_execution_duration])
    }

    /// When a job that asks for `asked` is destroyed, if ever.
    pub fn destruction(&self, created: Timestamp, asked: Option<Timestamp>, is_anonymous: bool) -> Option<Timestamp> {
        let after = |span: Option<Span>| span.map(|span| created + span.0);
        let anonymous = is_anonymous.then_some(self.anonymous.destroy_after);
        least([asked.or(after(self.destroy_after)), after(self.max_destroy_after), after(anonymous)])
    }

    /// The most that one job may upload over HTTP.
    pub fn upload_limit(&self, is_anonymous: bool) -> Size {
        let limit = self.max_upload.unwrap_or(DEFAULT_MAX_UPLOAD);
        if is_anonymous { limit.min(self.anonymous.max_upload) } else { limit }
    }

    /// Refuses one more anonymous job when `stored` are there already.
    pub fn admit_anonymous(&self, stored: u64) -> Result<()> {
        if stored < self.anonymous.max_jobs {
            return Ok(());
        }
        let message = format!(
            "the task {:?} holds its limit of {} anonymous jobs; delete one, use a token, or try again later",
            self.name, self.anonymous.max_jobs
        );
        Err(Error::new(ErrorCode::Full, message))
    }
}

fn least<T: Ord>(bounds: impl IntoIterator<Item = Option<T>>) -> Option<T> {
    bounds.into_iter().flatten().min()
}

/// An upload is named `param` or `param/filename`.
pub(crate) fn param_of_upload(name: &str) -> &str {
    name.split_once('/').map_or(name, |(param, _)| param)
}

/// The names of the parameter's uploads. Text that came with them is dropped, so that no path is ever passed on.
fn accept_file(param: &Param, given: Value, uploads: &[NamedResult]) -> Result<Option<Value>> {
    let own = uploads.iter().filter(|upload| param.is_named(param_of_upload(&upload.name)));
    let names = param.gather(own.map(|upload| upload.name.as_str().into()).collect())?;
    if names.is_none() && params::into_list(given).iter().any(|value| !value.is_null() && value != "") {
        return Err(param.refuse("is a file, so it must be uploaded; a path or other text cannot stand for one"));
    }
    Ok(names)
}

#[cfg(test)]
mod tests;
