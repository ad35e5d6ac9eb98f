//! Makes this process the node of a typed-in command.

use super::{Memo, Visit};
use crate::cli::backend::Backend;
use crate::cli::global::with_engine;
use crate::cli::{Exit, Global, paths};
use crate::model::template::{Names, Template};
use crate::model::{Command, InputKind, Policy, Result};
use std::io::{self, IsTerminal};
use std::sync::Arc;

/// Refuses a command that no item could run: for its placeholders, its folder or its program.
pub(crate) fn check_command(command: &Command, inputs: Option<&InputKind>) -> Result<()> {
    check_place(command, &Template::parse(command, &Names { inputs, params: None })?)
}

/// Refuses a task's command if its folder or its program is missing here.
pub(crate) fn check_program(command: &Command) -> Result<()> {
    // Any name is a field of a JSON item, so a program that is named by a value is passed over.
    let template = Template::parse(command, &Names { inputs: Some(&InputKind::Json), params: None });
    template.map_or(Ok(()), |template| check_place(command, &template))
}

fn check_place(command: &Command, template: &Template) -> Result<()> {
    command.workdir().map(paths::folder).transpose()?;
    template.program().map(|name| crate::runner::find_program(name, command)).transpose().map(drop)
}

/// `is_single` says that the job has one item, whose output can be shown as it comes.
pub(crate) async fn in_foreground(
    global: &Global,
    memo: Memo,
    policy: &Policy,
    is_single: bool,
    act: impl AsyncFnOnce(&Backend, &Visit<'_>) -> Result<Exit>,
) -> Result<Exit> {
    memo.node.check_fits(policy)?;
    // A file or a pipe cannot take back the output of an attempt that is then retried.
    let may_retry = policy.retries.max(policy.timeout_retries) > Some(0) || policy.on_error.is_some();
    let streams = is_single && !global.json && !memo.output.tag && (!may_retry || io::stdout().is_terminal());
    let streamed = streams.then(Arc::default);
    let builder = memo.node.configure(global.builder()?.config(global.config()?).foreground_only(streamed.clone()));
    let visit = Visit { global, memo, detaches: false, streamed };
    with_engine(builder, async |engine| act(&Backend::Local(engine.clone()), &visit).await).await
}
