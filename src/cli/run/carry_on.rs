//! Sets an existing job going again, after checking any input against what it already has.

use super::{Visit, attend, compare::missing_items};
use crate::cli::backend::Backend;
use crate::cli::input::{Batches, Input};
use crate::cli::{Exit, print, print::job::title};
use crate::model::{Error, ErrorCode, InputState, JobId, JobInfo, Phase, Policy, Result, Submitted};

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
            backend.set_input(id, InputState::Open).await?;
            rest = Some(Batches::start(missing)?);
        }
        let compared = job.items.total;
        job = backend.job(id).await?;
        if job.items.total != compared {
            backend.set_input(id, InputState::Cut).await.ok();
            return Err(Error::conflict(format!("another run added items to job {id} meanwhile; run this again")));
        }
    }
    let started = async {
        amend(backend, &job, asked).await?;
        set_going(backend, &job, failed, rest.is_some(), visit).await
    };
    if let Err(error) = started.await {
        if rest.is_some() {
            backend.set_input(id, InputState::Cut).await?;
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
