//! `resume` and `retry`.

use crate::cli::args::{FailureArgs, InputArgs, JobRef, NodeArgs, OutputArgs};
use crate::cli::backend::Backend;
use crate::cli::input::Input;
use crate::cli::run::{Failed, Memo, Visit, carry_on, check_command, in_foreground};
use crate::cli::{Exit, Global, unblocked};
use crate::model::{Error, JobInfo, Phase, Result, Spec, template};
use std::{ops::ControlFlow, sync::Arc};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "If the job's input was cut off, give all of it again. Other options are recalled from its first run."
)]
pub(crate) struct Resume {
    /// An id, a name, or `last`
    job: JobRef,
    /// Return at once, if `towpath work` nodes run the job
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    node: NodeArgs,
    #[command(flatten)]
    failures: FailureArgs,
}

impl Resume {
    pub async fn execute(self, global: &Global, failed: Failed) -> Result<Exit> {
        // A foreground job needs a node, whose options are known only once the job has been read.
        let look = async |backend: &Backend| {
            let id = self.job.find(backend).await?;
            let (job, spec) = (backend.job(id).await?, backend.spec(id).await?);
            if job.foreground && job.phase != Phase::Completed && !self.detach && spec.is_some() {
                return Ok(ControlFlow::Continue((job, spec)));
            }
            if self.node.is_given() && !job.foreground {
                return Err(Error::invalid(format!(
                    "job {id} is run by `towpath work`, so give the node's options there"
                )));
            }
            let visit = Visit { global, memo: self.memo(spec.as_deref()), detaches: self.detach, streamed: None };
            let input = self.input(backend, &job, spec).await?;
            carry_on(backend, id, input, failed, self.failures.policy(), &visit).await.map(ControlFlow::Break)
        };
        let (job, spec) = match global.with_tasks(global.config()?, look).await? {
            ControlFlow::Break(exit) => return Ok(exit),
            ControlFlow::Continue(found) => found,
        };
        let command = spec.as_deref().and_then(Spec::command);
        command.map(|command| check_command(command, job.input_kind.as_ref())).transpose()?;
        let is_single = job.input_kind.is_none() && command.is_some_and(|command| !command.warm);
        let act = async |backend: &Backend, visit: &Visit<'_>| {
            let input = self.input(backend, &job, spec.clone()).await?;
            carry_on(backend, job.id, input, failed, self.failures.policy(), visit).await
        };
        in_foreground(global, self.memo(spec.as_deref()), &self.failures.policy().or(&job.policy), is_single, act).await
    }

    fn memo(&self, spec: Option<&Spec>) -> Memo {
        let first = Memo::of(spec);
        Memo { node: self.node.clone().or(first.node), output: self.output.or(first.output), source: first.source }
    }

    async fn input(&self, backend: &Backend, job: &JobInfo, spec: Option<Arc<Spec>>) -> Result<Option<Input>> {
        let Some(source) = self.input.source() else { return Ok(None) };
        let columns = match &job.task {
            Some(task) => backend.task(task).await?.map(|task| task.needed_columns()),
            None => spec.as_deref().and_then(Spec::command).map(|command| template::names_used(command)),
        };
        unblocked(move || source.open(&columns.unwrap_or_default())).await.map(Some)
    }
}
