//! `pause`, `abort`, `wait`, `rm`, `prune` and `terminate`.

use super::look::FilterArgs;
use crate::Termination;
use crate::cli::args::JobRef;
use crate::cli::backend::{Backend, patiently};
use crate::cli::run::{Follower, Until, tell_unless_completed};
use crate::cli::{Exit, Global, print};
use crate::model::{Error, JobId, Phase, Result, Span, Timestamp};
use serde_json::json;
use std::time::Duration;

#[derive(Debug, clap::Args)]
pub(crate) struct Chosen {
    /// Ids, names, or `last`
    #[arg(value_name = "JOB", required = true)]
    jobs: Vec<JobRef>,
}

impl Chosen {
    pub async fn pause(self, global: &Global) -> Result<Exit> {
        self.change(global, Backend::pause, |id| format!("paused job {id}. To go on: towpath resume {id}")).await
    }

    pub async fn abort(self, global: &Global) -> Result<Exit> {
        self.change(global, Backend::abort, |id| format!("aborted job {id}")).await
    }

    async fn change(
        self,
        global: &Global,
        act: impl AsyncFn(&Backend, JobId) -> Result<()>,
        told: fn(JobId) -> String,
    ) -> Result<Exit> {
        let change = async |backend: &Backend, id| {
            act(backend, id).await?;
            if global.json {
                print::report(print::json_line(&backend.job(id).await?)?)?;
            } else {
                global.note(&told(id));
            }
            Ok(Exit::SUCCESS)
        };
        global.with_backend(async |backend| self.each(backend, change).await).await
    }

    /// One job's refusal does not spare the others. The first status that is not zero is the command's.
    async fn each(&self, backend: &Backend, act: impl AsyncFn(&Backend, JobId) -> Result<Exit>) -> Result<Exit> {
        let mut first = Exit::SUCCESS;
        for id in JobRef::find_all(&self.jobs, backend).await? {
            let exit = act(backend, id).await.unwrap_or_else(|error| print::complain(&error));
            first = if first == Exit::SUCCESS { exit } else { first };
        }
        Ok(first)
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Wait {
    #[command(flatten)]
    jobs: Chosen,
    /// Give up after this long, with status 124
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
}

impl Wait {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let wait = async |backend: &Backend, id| {
            let job = backend.job(id).await?;
            if job.phase == Phase::Suspended {
                global.note(&format!("job {id} is suspended, so this waits until someone runs: towpath resume {id}"));
            }
            let job = match global.progress() {
                None => patiently(|| backend.wait(id)).await?,
                bar => Follower::new(backend, None, false).follow(id, Until::Ended, bar).await?,
            };
            if global.json {
                print::report(print::json_line(&job)?)?;
            }
            tell_unless_completed(backend, &job).await
        };
        let limit = self.timeout.map_or(Duration::MAX, |limit| limit.0);
        let wait_for_all = async |backend: &Backend| {
            tokio::time::timeout(limit, self.jobs.each(backend, wait)).await.unwrap_or_else(|_| {
                print::say(&format!("towpath: gave up waiting after {}", Span(limit)));
                Ok(Exit::TIMED_OUT)
            })
        };
        global.with_backend(wait_for_all).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Remove {
    #[command(flatten)]
    jobs: Chosen,
    /// Also delete jobs that are unfinished, aborting them first
    #[arg(short, long)]
    force: bool,
}

impl Remove {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let remove = async |backend: &Backend, id| {
            let phase = backend.job(id).await?.phase;
            if !phase.is_finished() && !self.force {
                return Err(Error::conflict(format!("job {id} is {phase}; to abort and delete it, add --force")));
            }
            backend.remove(id).await?;
            tell(global, &json!({"id": id, "deleted": true}), &format!("deleted job {id}"))
        };
        let remove_all = async |backend: &Backend| {
            let exit = self.jobs.each(backend, remove).await?;
            backend.reclaim_space().await.map(|()| exit)
        };
        global.with_backend(remove_all).await
    }
}

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("age").required(true))]
pub(crate) struct Prune {
    /// Jobs that ended at least this long ago, such as 30d
    #[arg(long, value_name = "TIME", group = "age")]
    older_than: Option<Span>,
    /// Finished jobs of any age
    #[arg(long, group = "age")]
    all: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

impl Prune {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let before = |age: Span| Timestamp::from_millis(print::now().as_millis() - age.0.as_millis() as i64);
        let prune = async |backend: &Backend| {
            let deleted = backend.prune(self.filter.filter(), self.older_than.map(before)).await?;
            backend.reclaim_space().await?;
            tell(global, &json!({"deleted": deleted}), &format!("deleted {}", print::counted(deleted, "job")))
        };
        global.with_backend(prune).await
    }
}

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub(crate) struct Terminate {
    /// The running and waiting jobs of this session
    #[arg(long, value_name = "NAME", group = "which")]
    session: Option<String>,
    /// All jobs that are running
    #[arg(long, group = "which")]
    all: bool,
    /// With --all, also those that are waiting
    #[arg(long, conflicts_with = "session")]
    waiting: bool,
}

impl Terminate {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let all = if self.waiting { Termination::RunningAndWaiting } else { Termination::Running };
        let which = self.session.map_or(all, Termination::Session);
        let stopped = global.with_backend(async |backend| backend.terminate(which).await).await?;
        let lines: String = stopped.iter().map(|id| format!("stopped job {id}\n")).collect();
        tell(
            global,
            &json!({"stopped": stopped}),
            if stopped.is_empty() { "there was nothing to stop" } else { &lines },
        )
    }
}

fn tell(global: &Global, as_json: &serde_json::Value, in_words: &str) -> Result<Exit> {
    if global.json {
        print::report(print::json_line(as_json)?)?;
    } else {
        global.note(in_words);
    }
    Ok(Exit::SUCCESS)
}
