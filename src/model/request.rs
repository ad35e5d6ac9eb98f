//! What was asked for: the part of a job that running it does not change.

use super::{Error, JobId, NamedResult, Policy, Result, Timestamp, bounds};
use bstr::ByteSlice;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub spec: Arc<Spec>,
    pub created: Timestamp,
    pub key: Option<String>,
    /// JSON. For a task that declares parameters, an object with every default filled in.
    pub params: Bytes,
}

/// The part of a request that jobs submitted together usually share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub work: Work,
    /// `None` for a job of one item that has only its parameters.
    pub inputs: Option<InputKind>,
    pub policy: Policy,
    pub owner: Option<Arc<str>>,
    pub session: Option<String>,
    pub name: Option<String>,
    /// Where it was submitted from, which is what `last` goes by.
    pub folder: Option<Bytes>,
    /// The unguessable address of an anonymous job.
    pub handle: Option<String>,
    /// A label that the caller chose; UWS calls it the run id.
    pub label: Option<String>,
    pub after: Vec<JobId>,
    /// The files behind its `file` parameters, named by parameter.
    pub uploads: Vec<NamedResult>,
    /// What the command line wants to recall when the job is resumed. The engine does not read it.
    pub memo: Option<Bytes>,
    /// What it takes from earlier steps, if it is a step of a pipeline.
    pub feeds: Option<Box<super::pipeline::feed::Feeds>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Work {
    Task(Arc<str>),
    /// Typed in, and left to any node that has its folder.
    Detached(Arc<Command>),
    /// Typed in, and run only by the nodes that attend the job.
    Foreground(Arc<Command>),
}

impl Default for Work {
    fn default() -> Self {
        Self::Task("".into())
    }
}

impl Spec {
    pub fn task(&self) -> Option<&Arc<str>> {
        match &self.work {
            Work::Task(name) => Some(name),
            Work::Detached(_) | Work::Foreground(_) => None,
        }
    }

    pub fn command(&self) -> Option<&Arc<Command>> {
        match &self.work {
            Work::Task(_) => None,
            Work::Detached(command) | Work::Foreground(command) => Some(command),
        }
    }

    /// The name under which the job is counted and its key is scoped. Typed-in commands share the empty one.
    pub fn account(&self) -> &str {
        self.task().map_or("", |name| name)
    }

    pub fn is_foreground(&self) -> bool {
        matches!(self.work, Work::Foreground(_))
    }

    pub fn check(&self) -> Result<()> {
        let names = [
            ("the owner", self.owner.as_deref()),
            ("the session", self.session.as_deref()),
            ("the name", self.name.as_deref()),
            ("the label", self.label.as_deref()),
        ];
        for (what, name) in names {
            name.map_or(Ok(()), |name| bounds::check_name(what, name))?;
        }
        if let Some(name) = self.name.as_deref().filter(|name| *name == "last" || name.parse::<u64>().is_ok()) {
            return Err(Error::invalid(format!(
                "{name:?} cannot name a job, since it already means one; add a letter"
            )));
        }
        if self.after.len() > bounds::DEPENDENCIES_PER_JOB {
            return Err(Error::invalid(format!("a job may depend on at most {} others", bounds::DEPENDENCIES_PER_JOB)));
        }
        self.command().map_or(Ok(()), |command| command.check())?;
        self.policy.check()
    }
}

/// A program to run, as it was typed, placeholders included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The program and its arguments.
    pub(crate) words: Vec<Bytes>,
    /// Whether the words are a shell script.
    pub(crate) shell: bool,
    /// Whether the program is started once and then takes items over a pipe.
    pub(crate) warm: bool,
    /// The absolute path of the folder to run in. `None` is the node's own.
    pub(crate) workdir: Option<Bytes>,
    /// Variables added to the node's environment.
    pub(crate) env: Vec<(String, Bytes)>,
}

impl Command {
    /// A command that runs these words with no shell.
    pub fn new(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let words = words.into_iter().map(|word| Bytes::copy_from_slice(word.as_ref().as_bytes())).collect();
        Self { words, ..Self::default() }
    }

    /// A command that runs a shell script. Placeholders in it are quoted, so that their values stay text.
    pub fn script(script: &str) -> Self {
        Self { shell: true, ..Self::new([script]) }
    }

    /// Has the program started once, and then given items over a pipe.
    pub fn warm(self) -> Self {
        Self { warm: true, ..self }
    }

    /// Runs it in the folder that has this absolute path, and not in the node's own.
    pub fn current_dir(self, folder: impl AsRef<Path>) -> Self {
        Self { workdir: Some(Bytes::copy_from_slice(folder.as_ref().as_os_str().as_bytes())), ..self }
    }

    /// Adds a variable to the node's environment.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), Bytes::copy_from_slice(value.as_ref().as_bytes())));
        self
    }

    pub(crate) fn workdir(&self) -> Option<&Path> {
        self.workdir.as_deref().map(|path| Path::new(OsStr::from_bytes(path)))
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.words.is_empty() {
            return Err(Error::invalid("the command is empty"));
        }
        let texts = || self.words.iter().chain(self.env.iter().map(|(_, value)| value));
        if texts().any(|text| text.contains(&0)) {
            return Err(Error::invalid("the command holds a NUL byte, which no program can be given"));
        }
        bounds::check_size("the command", texts().map(Bytes::len).sum(), bounds::COMMAND_BYTES)
    }
}

/// How the bytes of a job's items are to be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InputKind {
    /// Any bytes, such as a line or a path.
    Text,
    /// One JSON value.
    Json,
    /// One field for each of these columns, with a NUL between fields.
    Row(Vec<String>),
}

impl InputKind {
    pub(crate) const FIELD_SEPARATOR: u8 = 0;

    pub(crate) fn fields(row: &[u8]) -> impl Iterator<Item = &[u8]> {
        row.split(|byte| *byte == Self::FIELD_SEPARATOR)
    }

    /// Refuses an item that is past a limit.
    pub(crate) fn check(&self, item: &[u8]) -> Result<()> {
        bounds::check_size("an item", item.len(), bounds::ITEM_BYTES)?;
        if *self == Self::Json { bounds::check_nesting("an item", item) } else { Ok(()) }
    }

    /// The item as handlers, warm processes and reports see it. Bytes that are not UTF-8 become U+FFFD.
    pub(crate) fn to_json(&self, input: &[u8]) -> serde_json::Value {
        let text = |bytes: &[u8]| serde_json::Value::from(bytes.to_str_lossy());
        match self {
            Self::Text => text(input),
            Self::Json => serde_json::from_slice(input).unwrap_or_else(|_| text(input)),
            Self::Row(columns) => columns.iter().cloned().zip(Self::fields(input).map(text)).collect(),
        }
    }

    /// The item as a handler's own type.
    pub(crate) fn read<T: serde::de::DeserializeOwned>(&self, input: &[u8]) -> Result<T> {
        let read = match self {
            Self::Json => serde_json::from_slice(input),
            Self::Text | Self::Row(_) => serde_json::from_value(self.to_json(input)),
        };
        read.map_err(|error| {
            Error::invalid(format!("cannot read the input as {}: {error}", std::any::type_name::<T>()))
        })
    }

    /// The item on one line, for people.
    pub(crate) fn describe(&self, input: &[u8]) -> String {
        match self {
            Self::Text | Self::Json => input.to_str_lossy().into_owned(),
            Self::Row(_) => input.replace([Self::FIELD_SEPARATOR], ",").to_str_lossy().into_owned(),
        }
    }
}
