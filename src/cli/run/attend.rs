//! Stays with a job: feeds it, prints it, and leaves it in good order whatever ends the stay.

use super::{Follower, Memo, Style, Transcript, Until};
use crate::cli::backend::{Backend, patiently};
use crate::cli::input::Batches;
use crate::cli::print::{self, summary};
use crate::cli::{Exit, Global, signals};
use crate::model::{InputState, JobId, JobInfo, Phase, Result, Submitted};
use crate::runner::Echo;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{sleep, timeout};

/// After a signal, printing gets this long to catch up. Its reader may be stuck.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// When the job stops early, input is taken for this much longer, so that `retry` is likely to have all of it.
const LAST_INPUT: Duration = Duration::from_secs(3);

/// What a command wants of its stay.
pub(crate) struct Visit<'a> {
    pub global: &'a Global,
    pub memo: Memo,
    /// It only hands over the input, and prints the job's id.
    pub detaches: bool,
    /// Present if this process's node streams its attempts' output.
    pub streamed: Option<Arc<Echo>>,
}

/// `rest` is what remains of an open input.
pub(crate) async fn attend(
    backend: &Backend,
    job: Submitted,
    rest: Option<Batches>,
    visit: &Visit<'_>,
) -> Result<Exit> {
    let id = job.id;
    signals::catch(1)?;
    let (is_foreground, mut is_fed) = (backend.job(id).await?.foreground, rest.is_none());
    let feeding = async {
        if let Some(rest) = rest {
            feed(backend, id, rest).await?;
        }
        is_fed = true;
        Ok(())
    };
    let stay = async {
        if visit.detaches {
            print::either(visit.global.json, &job, |job| format!("{}\n", job.id))?;
            return feeding.await.map(|()| None);
        }
        let mut feeding = std::pin::pin!(futures_util::future::maybe_done(feeding));
        let mut following = std::pin::pin!(follow(backend, id, is_foreground, visit));
        let followed = tokio::select! {
            followed = &mut following => followed?,
            () = &mut feeding => {
                feeding.as_mut().take_output().unwrap_or(Ok(()))?;
                return following.await.map(Some);
            }
        };
        if !followed.is_unread && signals::received().is_none() && timeout(LAST_INPUT, &mut feeding).await.is_ok() {
            feeding.take_output().unwrap_or(Ok(()))?;
        }
        Ok(Some(followed))
    };
    let stayed = tokio::select! {
        stayed = stay => stayed,
        () = async { signals::heard(1).await; sleep(if visit.detaches { Duration::ZERO } else { LAST_WORDS }).await } => Ok(None),
    };
    let job = match &stayed {
        Ok(None) if is_fed && visit.detaches => return Ok(Exit::SUCCESS),
        Ok(Some(Followed { job, .. })) if !job.phase.is_under_way() && job.input == InputState::Whole => job.clone(),
        _ => leave(backend, id, is_foreground, is_fed).await.or_else(|error| stayed.clone().and(Err(error)))?,
    };
    Ok(conclude(&job, stayed, visit))
}

pub(super) async fn feed(backend: &Backend, id: JobId, mut rest: Batches) -> Result<()> {
    while let Some(items) = rest.next().await? {
        patiently(|| backend.add_raw_items(id, items.clone())).await?;
    }
    patiently(|| backend.set_input(id, InputState::Whole)).await
}

#[derive(Clone)]
struct Followed {
    job: JobInfo,
    is_unread: bool,
}

async fn follow(backend: &Backend, id: JobId, is_foreground: bool, visit: &Visit<'_>) -> Result<Followed> {
    let (Visit { global, memo, streamed, .. }, until) =
        (visit, if is_foreground { Until::Stopped } else { Until::Ended });
    if let Some(echo) = streamed {
        let mut watcher = Follower::new(backend, None, false);
        let job = tokio::select! {
            biased;
            fault = echo.fault() => {
                let is_unread = !print::is_still_read(Err(fault))?;
                return Ok(Followed { job: backend.job(id).await?, is_unread });
            }
            job = watcher.follow(id, until, None) => job?,
        };
        // Otherwise the item ran elsewhere or earlier, and its stored output is printed.
        if echo.has_begun() {
            return Ok(Followed { job, is_unread: false });
        }
    }
    let transcript = Transcript::new(backend, Style { json: global.json, tag: memo.output.tag, logs: true })?;
    // A job that other nodes run is printed as `output` would print it.
    let mut follower = Follower::new(backend, Some(transcript), memo.output.keep_order || !is_foreground);
    let job = follower.follow(id, until, global.progress()).await?;
    Ok(Followed { job, is_unread: follower.is_unread() })
}

/// Pauses a job that nobody else would run, and cuts an input that nobody else would finish.
async fn leave(backend: &Backend, id: JobId, is_foreground: bool, is_fed: bool) -> Result<JobInfo> {
    let leave = async {
        if is_foreground && backend.nodes().await?.iter().filter(|node| node.attends.contains(&id)).count() <= 1 {
            // It is refused if the job has ended meanwhile, and the engine suspends an abandoned job anyway.
            backend.pause(id).await.ok();
        }
        if !is_fed {
            // Likewise if the last item was being committed.
            backend.set_input(id, InputState::Cut).await.ok();
        }
        backend.job(id).await
    };
    tokio::select! {
        job = leave => job,
        _ = signals::heard(2) => Err(crate::Error::failed(format!("stopped at once. To go on: towpath resume {id}"))),
    }
}

fn conclude(job: &JobInfo, stayed: Result<Option<Followed>>, visit: &Visit<'_>) -> Exit {
    let closing = summary::closing(job, visit.memo.source.as_deref());
    let exit = match (signals::received(), stayed) {
        (Some(signal), _) => Exit::signalled(signal),
        (_, Ok(Some(Followed { is_unread: true, .. }))) if job.phase == Phase::Completed => return Exit::SUCCESS,
        (_, Ok(Some(Followed { is_unread: true, .. }))) => return Exit::signalled(libc::SIGPIPE),
        (_, Ok(_)) => job.phase.into(),
        (_, Err(error)) => print::complain(&error),
    };
    if job.phase != Phase::Completed {
        print::say(&closing);
    } else if exit != Exit::SUCCESS {
        print::say(&format!("{closing}To print all of its output: towpath output {}", job.id));
    } else if job.input_kind.is_some() && job.items.total > 0 && io::stderr().is_terminal() {
        visit.global.note(&closing);
    }
    exit
}

/// Gives the status that stands for the job.
pub(crate) async fn tell_unless_completed(backend: &Backend, job: &JobInfo) -> Result<Exit> {
    if job.phase != Phase::Completed {
        let memo = Memo::of(backend.spec(job.id).await?.as_deref());
        print::say(&summary::closing(job, memo.source.as_deref()));
    }
    Ok(job.phase.into())
}
