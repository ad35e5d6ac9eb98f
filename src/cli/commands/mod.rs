//! The list of subcommands. Each has its options and its work in the file of its subject.

mod checkpoint;
mod control;
mod each;
mod look;
mod manual;
mod output;
mod pipeline;
mod results;
mod resume;
#[cfg(feature = "http")]
mod serve;
mod submit;
#[cfg(feature = "http")]
mod token;
mod work;

use super::run::Failed;
use super::{Exit, Global};
use crate::model::Result;
use tracing_subscriber::filter::LevelFilter;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Subcommand {
    /// Run a command once for each item, in the foreground
    Each(each::Each),
    /// Run a command once, with its output streamed
    Run(each::Run),
    /// Queue a declared task or a pipeline, and print the id of each job
    Submit(submit::Submit),
    /// Carry on a job that was suspended, or whose run died
    Resume(resume::Resume),
    /// Rerun what failed or never ran, with a fresh budget
    Retry(resume::Resume),
    /// Suspend jobs until they are resumed
    Pause(control::Chosen),
    /// Stop jobs, keeping what they have produced
    Abort(control::Chosen),
    /// Wait for jobs to end, and exit as they did
    Wait(control::Wait),
    /// Delete jobs
    Rm(control::Remove),
    /// Delete finished jobs in bulk
    Prune(control::Prune),
    /// Abort the jobs of a session, or all that are running
    Terminate(control::Terminate),
    /// List jobs, the newest first
    Jobs(look::Jobs),
    /// Show how a job stands, and why it waits
    Show(look::Show),
    /// List a job's items
    Items(look::Items),
    /// Print a job's output, in item order
    Output(output::Output),
    /// List, print or copy a job's named results
    Results(results::Results),
    /// Show active and latent load against the limits
    Load,
    /// List the nodes
    Nodes,
    /// List the schedules, with their next runs
    Schedules,
    /// Run declared tasks and detached commands until stopped
    Work(work::Work),
    /// Serve declared tasks over HTTP, with a dashboard, and run them
    #[cfg(feature = "http")]
    Serve(serve::Serve),
    /// Make, list or revoke the tokens that a server asks for
    #[cfg(feature = "http")]
    #[command(subcommand)]
    Token(token::Token),
    /// Load or save an item's state, from inside the running item
    #[command(subcommand)]
    Checkpoint(checkpoint::Checkpoint),
    /// Print completions for a shell
    Completions(manual::Completions),
    /// Print the manual page
    Man,
}

impl Subcommand {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Each(each) => each.execute(global).await,
            Self::Run(run) => run.execute(global).await,
            Self::Submit(submit) => submit.execute(global).await,
            Self::Resume(resume) => resume.execute(global, Failed::Leave).await,
            Self::Retry(retry) => retry.execute(global, Failed::Retry).await,
            Self::Pause(jobs) => jobs.pause(global).await,
            Self::Abort(jobs) => jobs.abort(global).await,
            Self::Wait(wait) => wait.execute(global).await,
            Self::Rm(remove) => remove.execute(global).await,
            Self::Prune(prune) => prune.execute(global).await,
            Self::Terminate(terminate) => terminate.execute(global).await,
            Self::Jobs(jobs) => jobs.execute(global).await,
            Self::Show(show) => show.execute(global).await,
            Self::Items(items) => items.execute(global).await,
            Self::Output(output) => output.execute(global).await,
            Self::Results(results) => results.execute(global).await,
            Self::Load => look::load(global).await,
            Self::Nodes => look::nodes(global).await,
            Self::Schedules => look::schedules(global).await,
            Self::Work(work) => work.execute(global).await,
            #[cfg(feature = "http")]
            Self::Serve(serve) => serve.execute(global).await,
            #[cfg(feature = "http")]
            Self::Token(token) => token.execute(global).await,
            Self::Checkpoint(checkpoint) => checkpoint.execute(),
            Self::Completions(completions) => completions.execute(),
            Self::Man => manual::page(),
        }
    }

    pub fn serves_http(&self) -> bool {
        match self {
            #[cfg(feature = "http")]
            Self::Serve(_) => true,
            _ => false,
        }
    }

    /// A service tells what it is doing. Other commands speak only of trouble.
    pub fn log_level(&self, global: &Global) -> LevelFilter {
        if (matches!(self, Self::Work(_)) || self.serves_http()) && !global.quiet {
            LevelFilter::INFO
        } else {
            LevelFilter::WARN
        }
    }
}
