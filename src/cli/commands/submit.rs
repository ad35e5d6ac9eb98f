//! `submit`: a job of a declared task.

use super::pipeline;
use crate::cli::args::{InputArgs, JobArgs};
use crate::cli::backend::{Backend, Wanted};
use crate::cli::input::Source;
use crate::cli::run::{Memo, Style, Visit, launch};
use crate::cli::{Exit, Global, args::OutputArgs};
use crate::model::params::{self, ParamKind};
use crate::model::task::Declaration;
use crate::model::{Error, Pipeline, Result};
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub(crate) struct Submit {
    /// A task that towpath.toml declares
    #[arg(required_unless_present = "file")]
    task: Option<String>,
    /// Its parameters. Repeat a name for a list; a file parameter takes a path
    #[arg(value_name = "NAME=VALUE", value_parser = pair)]
    params: Vec<(String, String)>,
    /// A pipeline of declared tasks, in TOML or JSON, in place of one task
    #[arg(long, value_name = "PIPELINE", conflicts_with_all = pipeline::NOT_WITH_A_FILE)]
    file: Option<PathBuf>,
    /// Wait for the job, print its output, and exit as it ended
    #[arg(long)]
    wait: bool,
    /// With --wait, start each line of output with its item and a tab
    #[arg(long, requires = "wait")]
    tag: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    job: JobArgs,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("a parameter is written NAME=VALUE")
}

impl Submit {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let config = global.config()?;
        let has_file = config.path().is_some();
        global.with_tasks(config, async |backend| self.submit(backend, global, has_file).await).await
    }

    async fn submit(&self, backend: &Backend, global: &Global, has_file: bool) -> Result<Exit> {
        if !has_file && matches!(backend, Backend::Local(_)) {
            return Err(Error::invalid(
                "there is no towpath.toml here to declare tasks; write one, or give --config FILE",
            ));
        }
        if let Some(path) = &self.file {
            let style = self.wait.then_some(Style { json: global.json, tag: self.tag, logs: true });
            let pipeline = self.job.applied_to(Pipeline::read(path)?, backend).await?;
            return pipeline::submit(backend, global, &pipeline, style).await;
        }
        let task = backend.task(self.task.as_deref().unwrap_or_default()).await?;
        let (source, task) = (self.input.source(), task.as_deref());
        let output = OutputArgs { keep_order: true, tag: self.tag };
        let memo = Memo { source: source.as_ref().map(Source::spelled), output, ..Memo::default() };
        let input = match source {
            Some(source) => Some(source.start(task.map(Declaration::needed_columns).unwrap_or_default()).await?),
            None => None,
        };
        task.map(|task| task.parse_command(input.as_ref().map(|input| &input.kind))).transpose()?;
        let order = self.job.order(backend, self.wanted(task)).await?;
        launch(backend, order, input, &Visit { global, memo, detaches: !self.wait, streamed: None }).await
    }

    fn wanted(&self, task: Option<&Declaration>) -> Wanted {
        let is_file =
            |name: &str| task.and_then(|task| task.param(name)).is_some_and(|param| param.kind == ParamKind::File);
        let (files, values): (Vec<_>, Vec<_>) = self.params.iter().cloned().partition(|(name, _)| is_file(name));
        let upload = |(name, path): (String, String)| {
            let path = PathBuf::from(path);
            (format!("{name}/{}", path.file_name().unwrap_or_default().display()), path)
        };
        Wanted::Task {
            name: self.task.clone().unwrap_or_default(),
            params: params::from_pairs(values),
            files: files.into_iter().map(upload).collect(),
        }
    }
}
