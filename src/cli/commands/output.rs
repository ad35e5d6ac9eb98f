//! `output`.

use crate::cli::args::JobRef;
use crate::cli::backend::Backend;
use crate::cli::run::{Follower, Style, Transcript, Until, tell_unless_completed};
use crate::cli::{Exit, Global, print};
use crate::model::{ItemState, Result};

#[derive(Debug, clap::Args)]
pub(crate) struct Output {
    /// An id, a name, or `last`
    job: JobRef,
    /// Only that item's, exiting as that item ended
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    item: Option<u64>,
    /// Go on printing until the job ends
    #[arg(short, long)]
    follow: bool,
    /// Start each line with its item and a tab
    #[arg(long)]
    tag: bool,
    /// Also print items' logs, to standard error
    #[arg(long)]
    stderr: bool,
}

impl Output {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        global.with_backend(async |backend| self.print(backend, global).await).await
    }

    async fn print(self, backend: &Backend, global: &Global) -> Result<Exit> {
        let job = backend.job(self.job.find(backend).await?).await?;
        let id = job.id;
        let mut transcript = Transcript::new(backend, Style { json: global.json, tag: self.tag, logs: self.stderr })?;
        if let Some(number) = self.item {
            let item = backend.item(id, number).await?;
            transcript.print(&job, &item).await?;
            transcript.flush().await?;
            if item.state == ItemState::Done {
                return Ok(Exit::SUCCESS);
            }
            print::say(&format!(
                "item {number} is not done but {}; see: towpath show {id} --item {number}",
                item.state.as_str()
            ));
            return Ok(Exit::FAILED);
        }
        let mut follower = Follower::new(backend, Some(transcript), true);
        let job = follower.follow(id, if self.follow { Until::Ended } else { Until::Now }, None).await?;
        if follower.is_unread() { Ok(Exit::SUCCESS) } else { tell_unless_completed(backend, &job).await }
    }
}
