//! `each` and `run`: typed-in commands.

use crate::cli::args::{CommandArgs, InputArgs, JobArgs, NodeArgs, OutputArgs};
use crate::cli::backend::{Backend, Wanted};
use crate::cli::input::{Arriving, Source};
use crate::cli::run::{Memo, NO_ITEMS, Visit, check_command, in_foreground, launch};
use crate::cli::{Exit, Global, print};
use crate::model::template::{self, Names, Template, Values};
use crate::model::{Command, Error, InputKind, Result};

#[derive(Debug, clap::Args)]
#[command(override_usage = "towpath each [INPUT] [OPTIONS] -- COMMAND…")]
pub(crate) struct Each {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    run: Run,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Run {
    #[command(flatten)]
    command: CommandArgs,
    /// Print the commands, and run nothing
    #[arg(long, help_heading = "Command")]
    dry_run: bool,
    /// Print the job's id, and leave it to `towpath work`
    #[arg(long, conflicts_with_all = ["slots", "resource", "lease"], help_heading = "Command")]
    detach: bool,
    #[command(flatten)]
    node: NodeArgs,
    #[command(flatten)]
    job: JobArgs,
}

impl Each {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        self.run.start(global, Some(self.input.source_or_stdin()), self.output).await
    }
}

impl Run {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        self.start(global, None, OutputArgs::default()).await
    }

    async fn start(self, global: &Global, source: Option<Source>, output: OutputArgs) -> Result<Exit> {
        let command = self.command.command()?;
        let memo = Memo { node: self.node, output, source: source.as_ref().map(Source::spelled) };
        // A dry run may be meant for another machine, so its program need not exist here.
        let check = |kind: Option<&_>| if self.dry_run { Ok(()) } else { check_command(&command, kind) };
        let input = match source {
            None => check(None).map(|()| None)?,
            Some(source) => Some(start_input(source, &command, check).await?),
        };
        if self.dry_run {
            return print_commands(&command, input).await;
        }
        let is_single = input.is_none() && !command.warm;
        let work = if self.detach { Wanted::Detached(command) } else { Wanted::Foreground(command) };
        let act = async |backend: &Backend, visit: &Visit<'_>| {
            launch(backend, self.job.order(backend, work).await?, input, visit).await
        };
        if self.detach {
            let visit = Visit { global, memo, detaches: true, streamed: None };
            return global.with_tasks(global.config()?, async |backend| act(backend, &visit).await).await;
        }
        in_foreground(global, memo, &self.job.policy(), is_single, act).await
    }
}

/// Checks the command as soon as the form of the items is known, since the first of them may be long in coming.
async fn start_input(
    source: Source,
    command: &Command,
    check: impl Fn(Option<&InputKind>) -> Result<()>,
) -> Result<Arriving> {
    if let Some(kind) = source.kind() {
        check(Some(&kind))?;
        return source.start(Vec::new()).await;
    }
    let table = source.start(template::names_used(command)).await?;
    check(Some(&table.kind)).map(|()| table)
}

async fn print_commands(command: &Command, input: Option<Arriving>) -> Result<Exit> {
    let template = Template::parse(command, &Names { inputs: input.as_ref().map(|input| &input.kind), params: None })?;
    let mut number = 0;
    let mut line = |item: &[u8]| {
        number += 1;
        let arguments = template.render(&Values { item, number, ..Values::default() });
        let arguments = arguments.map_err(|error| Error::new(error.code(), format!("item {number}: {error}")))?;
        Ok([template::quoted(&arguments), b"\n".into()].concat())
    };
    let Some(Arriving { mut batches, .. }) = input.filter(|_| !command.warm) else {
        return print::report(line(b"")?).map(|_| Exit::SUCCESS);
    };
    while let Some(items) = batches.next().await? {
        for items in items.chunks(64) {
            if !print::report(items.iter().map(|item| line(item)).collect::<Result<Vec<_>>>()?.concat())? {
                return Ok(Exit::SUCCESS);
            }
        }
    }
    if number == 0 {
        print::say(NO_ITEMS);
    }
    Ok(Exit::SUCCESS)
}
