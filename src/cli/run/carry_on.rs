//! Sets an existing job going again, after checking any input against what it already has.

use super::{Visit, attend};
use crate::cli::backend::Backend;
use crate::cli::input::{Batches, Comparison, Input, Items, Known};
use crate::cli::{Exit, print, unblocked};
use crate::model::{Error, ErrorCode, InputKind, InputState, JobId, JobInfo, Phase, Policy, Result, Submitted, bounds};

/// What is done about failed items.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Failed {
    Leave,
    Retry,
    /// The job was found by `--name`, so the user could also start it afresh.
    RetryOrRestart,
}

pub(crate) async fn carry_on(
    backend: &Backend,
    id: JobId,
    input: Option<Input>,
    failed: Failed,
    asked: Policy,
    visit: &Visit<'_>,
) -> Result<Exit> {
    let mut job = backend.job(id).await?;
    if job.foreground && visit.detaches {
        return Err(Error::conflict(format!("job {id} was started in the foreground, so it cannot be detached")));
    }
    let mut rest = None;
    if let Some(input) = input {
        job = once_input_is_closed(backend, job).await?;
        let missing = missing_items(backend, &job, input, failed).await?;
        if job.input == InputState::Cut {
            backend.reopen_input(id).await?;
            rest = Some(Batches::start(missing)?);
        }
        let compared = job.items.total;
        job = backend.job(id).await?;
        if job.items.total != compared {
            backend.close_input(id, InputState::Cut).await.ok();
            return Err(Error::conflict(format!("another run added items to job {id} meanwhile; run this again")));
        }
    }
    let started = async {
        amend(backend, &job, asked).await?;
        set_going(backend, &job, failed, rest.is_some(), visit).await
    };
    if let Err(error) = started.await {
        if rest.is_some() {
            backend.close_input(id, InputState::Cut).await?;
        }
        return Err(error);
    }
    attend(backend, Submitted { id, duplicate: failed == Failed::RetryOrRestart }, rest, visit).await
}

async fn amend(backend: &Backend, job: &JobInfo, asked: Policy) -> Result<()> {
    if job.phase == Phase::Completed {
        return Ok(());
    }
    let amended = asked.failure_settings().or(&job.policy);
    if amended != job.policy {
        backend.amend(job.id, asked.failure_settings()).await?;
    }
    if asked.or(&amended) != amended {
        print::say(&format!(
            "towpath: {} keeps its first settings, except those for failures; to change them, add --restart",
            title(job)
        ));
    }
    Ok(())
}

async fn set_going(backend: &Backend, job: &JobInfo, failed: Failed, has_more: bool, visit: &Visit<'_>) -> Result<()> {
    let (id, retries) = (job.id, failed != Failed::Leave);
    let started = match job.phase {
        Phase::Completed => {
            let output = if visit.detaches { "" } else { ", so this is its stored output" };
            let afresh = if failed == Failed::RetryOrRestart { ". To run it afresh, add --restart" } else { "" };
            visit.global.note(&format!("{} has already completed{output}{afresh}", title(job)));
            return Ok(());
        }
        Phase::Error | Phase::Aborted if retries || has_more => backend.retry(id).await,
        Phase::Error | Phase::Aborted if !visit.detaches => {
            visit.global.note(&format!("{} has already ended, so this is its stored output", title(job)));
            return Ok(());
        }
        // Only a job that has ended can be given a fresh budget.
        Phase::Suspended if retries && job.items.failed > 0 => {
            backend.abort(id).await?;
            backend.retry(id).await
        }
        _ => backend.resume(id).await,
    };
    // Another run may have moved the job on since it was read.
    if started.as_ref().is_err_and(|error| error.code() == ErrorCode::Conflict) {
        let now = backend.job(id).await?;
        if now.phase != job.phase {
            return if now.phase.is_finished() { Ok(()) } else { backend.resume(id).await };
        }
    }
    started
}

async fn once_input_is_closed(backend: &Backend, mut job: JobInfo) -> Result<JobInfo> {
    let id = job.id;
    if job.input != InputState::Open && job.phase != Phase::Pending {
        return Ok(job);
    }
    if job.phase == Phase::Pending {
        print::say(&format!(
            "towpath: waiting for the command that is submitting job {id}. If it is gone: towpath rm --force {id}"
        ));
    }
    let mut watch = backend.watch(id);
    loop {
        job = backend.job(id).await?;
        if job.input != InputState::Open && job.phase != Phase::Pending {
            return Ok(job);
        }
        watch.changed().await?;
    }
}

/// The items of `input` that the job lacks. It is refused unless it holds all that the job has.
async fn missing_items(backend: &Backend, job: &JobInfo, input: Input, failed: Failed) -> Result<Items> {
    let refuse = |how: String| Err(differs(job, &format!("has other inputs: {how}"), failed));
    if job.input_kind.as_ref() != Some(&input.kind) {
        return refuse(format!(
            "it has {}, and this input has {}",
            form(job.input_kind.as_ref()),
            form(Some(&input.kind))
        ));
    }
    let (mut known, mut count) = (Known::default(), 0);
    while let page = backend.inputs(job.id, count, bounds::PAGE_ROWS).await?
        && !page.is_empty()
    {
        page.iter().for_each(|item| known.push(item));
        count += page.len() as u64;
    }
    let (Input { kind, items }, may_grow) = (input, job.input == InputState::Cut);
    let shown = |item: &[u8]| print::shortened(&kind.describe(item), 200);
    match unblocked(move || known.compare(items, may_grow)).await? {
        Comparison::Covers(missing) => Ok(missing),
        Comparison::Extra(item) => refuse(format!("this input has \"{}\", and the job does not", shown(&item))),
        Comparison::Lacks { number, count } => {
            let item = backend.inputs(job.id, number - 1, 1).await?.pop().unwrap_or_default();
            let more = if count > 1 { format!(", and {} more", print::number(count - 1)) } else { String::new() };
            refuse(format!("this input lacks its item {number}, \"{}\"{more}", shown(&item)))
        }
    }
}

fn form(kind: Option<&InputKind>) -> String {
    match kind {
        None => "no items".into(),
        Some(InputKind::Text) => "lines".into(),
        Some(InputKind::Json) => "JSON values".into(),
        Some(InputKind::Row(columns)) => format!("the columns {}", print::shortened(&columns.join(", "), 400)),
    }
}

fn title(job: &JobInfo) -> String {
    format!("job {}{}", job.id, job.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default())
}

pub(super) fn differs(job: &JobInfo, how: &str, failed: Failed) -> Error {
    let advice = match failed {
        Failed::RetryOrRestart => "To start afresh, add --restart",
        _ => "Supply the whole input that it was started with",
    };
    Error::conflict(format!("{} {how}. {advice}", title(job)))
}
