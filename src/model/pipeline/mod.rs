//! Pipelines: named steps of declared tasks, where one step's products feed another.

pub(crate) mod feed;
mod graph;
mod json;

pub(crate) use graph::Planned;

use super::{Error, JobId, Policy, Span, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, path::Path, path::PathBuf, time::Duration};

/// Steps that are checked together, accepted whole or not at all, and join one session.
///
/// It reads and writes the JSON form of a pipeline file through serde.
///
/// ```
/// use towpath::{Link, Pipeline, Step};
///
/// let pipeline = Pipeline::new()
///     .step("list", Step::new("list-books"))
///     .step("count", Step::new("count-words").items_from(Link::output("list")))
///     .step("total", Step::new("add-counts").file_from("counts", Link::output("count")));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "http", schema(description = "Named steps, each a job of a declared task."))]
pub struct Pipeline {
    /// The session that its jobs join. By default, a new one.
    pub(crate) session: Option<String>,
    /// Jobs that must complete before its first steps start.
    #[cfg_attr(feature = "http", schema(required = false))]
    pub(crate) after: Vec<JobId>,
    /// How long its first steps are held back.
    pub(crate) delay: Option<Span>,
    /// The time until which its first steps are held back.
    pub(crate) at: Option<Timestamp>,
    /// By name.
    #[cfg_attr(feature = "http", schema(value_type = BTreeMap<String, Step>))]
    pub(crate) steps: Vec<(String, Step)>,
    /// Where it is submitted from, which is what `last` goes by.
    #[cfg_attr(feature = "http", schema(ignore, value_type = String))]
    pub(crate) folder: Option<PathBuf>,
}

impl Pipeline {
    /// A pipeline with no steps yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step. Steps may be added in any order.
    pub fn step(mut self, name: impl Into<String>, step: Step) -> Self {
        self.steps.push((name.into(), step));
        self
    }

    /// Names the session that its jobs join. By default each submission gets a new one.
    pub fn session(mut self, name: impl Into<String>) -> Self {
        self.session = Some(name.into());
        self
    }

    /// Holds it back until `job` has completed.
    pub fn after(mut self, job: JobId) -> Self {
        self.after.push(job);
        self
    }

    /// Holds it back for that long.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay: Some(delay.into()), ..self }
    }

    /// Holds it back until that time on the store's clock.
    pub fn at(self, time: Timestamp) -> Self {
        Self { at: Some(time), ..self }
    }

    /// The files that its steps name by path, in the written order.
    pub(crate) fn local_files(&self) -> impl Iterator<Item = LocalFile<'_>> {
        self.steps.iter().flat_map(|(step_name, step)| {
            step.named_files().filter_map(move |(name, source)| match source {
                FileSource::Path(path) => {
                    Some(LocalFile { step_name, step, upload_name: format!("{step_name}/{name}"), path })
                }
                FileSource::Link(_) => None,
            })
        })
    }
}

pub(crate) struct LocalFile<'a> {
    pub step_name: &'a str,
    pub step: &'a Step,
    /// `STEP/PARAMETER/FILENAME`.
    pub upload_name: String,
    pub path: &'a Path,
}

impl LocalFile<'_> {
    pub fn blame(&self, error: Error) -> Error {
        self.step.blame(self.step_name, "files", error)
    }
}

/// The jobs of a pipeline that was accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SubmittedPipeline {
    /// The session that they joined.
    pub session: String,
    /// One for each step, and each after those that it waits for.
    pub steps: Vec<StepJob>,
}

impl SubmittedPipeline {
    /// The job of the step that has this name.
    pub fn job(&self, step: &str) -> Option<JobId> {
        self.steps.iter().find(|job| job.name == step).map(|job| job.id)
    }
}

/// The job of one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StepJob {
    /// The step's name.
    pub name: String,
    /// Its job.
    pub id: JobId,
    /// The jobs that it waits for.
    pub after: Vec<JobId>,
}

/// One job of a [`Pipeline`].
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "http", schema(description = "One job. Any setting of a policy may stand beside these fields."))]
pub struct Step {
    /// A declared task.
    pub(crate) task: String,
    /// Its parameters, other than files.
    #[cfg_attr(feature = "http", schema(value_type = Option<Object>))]
    pub(crate) params: Value,
    /// Its file parameters, each a link, a path or a list of those. A link is `{"from": STEP}`, with `"result": NAME`
    /// unless it is to the output.
    #[cfg_attr(feature = "http", schema(value_type = Option<Object>))]
    pub(crate) files: Vec<(String, FileSource)>,
    /// A list of items, or a link whose lines are the items.
    #[cfg_attr(feature = "http", schema(value_type = Option<Value>))]
    pub(crate) items: Option<ItemSource>,
    /// The steps to wait for, beside those that it links to.
    #[cfg_attr(feature = "http", schema(required = false))]
    pub(crate) after: Vec<String>,
    #[cfg_attr(feature = "http", schema(ignore, value_type = String))]
    pub(crate) policy: Policy,
    /// Where each key stands in its file, as `name:line`. The empty key is the step itself.
    #[cfg_attr(feature = "http", schema(ignore))]
    pub(crate) places: BTreeMap<String, String>,
}

impl Step {
    /// A step that runs a declared task.
    pub fn new(task: impl Into<String>) -> Self {
        Self { task: task.into(), ..Self::default() }
    }

    /// Sets its parameters, other than files.
    pub fn params(self, params: Value) -> Self {
        Self { params, ..self }
    }

    /// Gives a file parameter a copy of a local file.
    pub fn file(mut self, param: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.files.push((param.into(), FileSource::Path(path.into())));
        self
    }

    /// Gives a file parameter what an earlier step made: all of its items' streams, joined in item order, or one
    /// file for each item if the parameter takes several.
    pub fn file_from(mut self, param: impl Into<String>, link: Link) -> Self {
        self.files.push((param.into(), FileSource::Link(link)));
        self
    }

    /// Gives it these items.
    pub fn items(self, items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { items: Some(ItemSource::Listed(items.into_iter().map(Into::into).collect())), ..self }
    }

    /// Gives it one item for each line that an earlier step made.
    pub fn items_from(self, link: Link) -> Self {
        Self { items: Some(ItemSource::Link(link)), ..self }
    }

    /// Makes it wait for a step from which it takes nothing.
    pub fn after(mut self, step: impl Into<String>) -> Self {
        self.after.push(step.into());
        self
    }

    /// Overrides its task's settings.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// A refusal that names the step, and the line of its `key` if it came from a file.
    pub(crate) fn blame(&self, name: &str, key: &str, error: Error) -> Error {
        let place = self.places.get(key).or(self.places.get("")).map(|place| format!("{place}: "));
        Error::new(error.code(), format!("{}step {name:?}: {error}", place.unwrap_or_default()))
    }

    /// Each file with the name of its upload, which keeps the file's own name where it can.
    pub(crate) fn named_files(&self) -> impl Iterator<Item = (String, &FileSource)> {
        self.files.iter().enumerate().map(|(place, (param, source))| {
            let path = match source {
                FileSource::Path(path) => path,
                FileSource::Link(link) => Path::new(link.result.as_deref().unwrap_or("output")),
            };
            let name = path.file_name().map_or("file".into(), |name| name.to_string_lossy());
            let is_shared = self.files.iter().filter(|(other, _)| other.eq_ignore_ascii_case(param)).nth(1).is_some();
            (if is_shared { format!("{param}/{place}-{name}") } else { format!("{param}/{name}") }, source)
        })
    }

    pub(crate) fn item_link(&self) -> Option<&Link> {
        match &self.items {
            Some(ItemSource::Link(link)) => Some(link),
            _ => None,
        }
    }

    pub(crate) fn file_links(&self) -> impl Iterator<Item = (&String, &Link)> {
        self.files.iter().filter_map(|(param, source)| match source {
            FileSource::Link(link) => Some((param, link)),
            FileSource::Path(_) => None,
        })
    }
}

/// What a [`Step`] takes from an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub(crate) from: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) result: Option<String>,
}

impl Link {
    /// That step's output.
    pub fn output(step: impl Into<String>) -> Self {
        Self { from: step.into(), result: None }
    }

    /// That step's result of that name.
    pub fn result(step: impl Into<String>, name: impl Into<String>) -> Self {
        Self { from: step.into(), result: Some(name.into()) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum FileSource {
    Path(PathBuf),
    Link(Link),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum ItemSource {
    Listed(Vec<Value>),
    Link(Link),
}
