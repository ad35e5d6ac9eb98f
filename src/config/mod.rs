//! Reads `towpath.toml`: limits, declared tasks, schedules and the server's settings.

mod pipeline;
mod schedule;
mod server;
mod source;
mod table;
mod task;

pub(crate) use server::ServerSettings;

use crate::model::{Limits, Result, bounds, schedule::Schedule, task::Declaration};
use source::Source;
use std::path::{Path, PathBuf};
use table::{Entry, Table};

/// The contents of a configuration file. The default is that of an empty one.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub(crate) path: Option<PathBuf>,
    /// `None` if the file has no `[limits]`.
    pub(crate) limits: Option<Limits>,
    pub(crate) tasks: Vec<Declaration>,
    pub(crate) schedules: Vec<Schedule>,
    pub(crate) server: ServerSettings,
}

impl Config {
    /// Reads and checks a file. A mistake is reported with its line, and a missing file as `ErrorCode::NotFound`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let source = Source::read(path.as_ref())?;
        let mut root = source.root()?;
        let (limits, server) = (root.entry("limits"), root.entry("server"));
        let (tasks, schedules) = (root.entries_of("tasks")?, root.entries_of("schedules")?);
        root.finish("the top level")?;
        if let Some(extra) = tasks.get(bounds::TASKS) {
            extra.blame(bounds::check_count("tasks", tasks.len(), bounds::TASKS))?;
        }
        let tasks: Vec<_> = tasks.iter().map(|entry| task::read(entry, source.folder())).collect::<Result<_>>()?;
        Ok(Self {
            path: Some(source.path.clone()),
            limits: limits.as_ref().map(read_limits).transpose()?,
            schedules: schedules.iter().map(|entry| schedule::read(entry, &tasks)).collect::<Result<_>>()?,
            server: server.as_ref().map(server::read).transpose()?.unwrap_or_default(),
            tasks,
        })
    }

    /// The absolute path of the file.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The names of its tasks, in the file's order.
    pub fn task_names(&self) -> impl Iterator<Item = &str> {
        self.tasks.iter().map(|task| &*task.name)
    }
}

fn read_limits(entry: &Entry<'_>) -> Result<Limits> {
    let mut table = entry.table()?;
    let limits = take_limits(&mut table)?;
    table.finish("[limits]").map(|()| limits)
}

fn take_limits(table: &mut Table<'_>) -> Result<Limits> {
    let max_active = table.read("max_active", |entry| {
        let max_active = entry.parse()?;
        entry.blame(Limits { max_active: Some(max_active), max_queued: None }.check()).map(|()| max_active)
    })?;
    Ok(Limits { max_active, max_queued: table.take("max_queued")? })
}
