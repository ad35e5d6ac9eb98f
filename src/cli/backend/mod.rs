//! All that commands ask of an engine, wherever it runs. Each method means what the [`Engine`]'s own does.

mod items;
mod order;
#[cfg(feature = "http")]
mod remote;

pub(super) use items::PAGE_ITEMS;
pub(super) use order::{FirstItems, Order, Wanted};

use crate::model::task::Declaration;
use crate::model::{
    ErrorCode, InputState, ItemInfo, JobId, JobInfo, Load, NodeInfo, Policy, Result, Spec, Submitted, Timestamp,
};
use crate::{Engine, ItemFilter, JobFilter, JobWatch, Source, Termination};
use bytes::Bytes;
use std::{path::Path, sync::Arc, time::Duration};

pub(super) enum Backend {
    Local(Engine),
    #[cfg(feature = "http")]
    Remote(remote::Remote),
}

pub(super) enum Watch {
    Local(JobWatch),
    #[cfg(feature = "http")]
    Remote(remote::RemoteWatch),
}

pub(super) enum Download {
    Local(crate::Download),
    #[cfg(feature = "http")]
    Remote(remote::RemoteDownload),
}

/// Calls a method that the local and the remote half both have.
macro_rules! either {
    ($this:ident.$method:ident($($argument:expr),*)) => {
        match $this {
            Self::Local(local) => local.$method($($argument),*).await,
            #[cfg(feature = "http")]
            Self::Remote(remote) => remote.$method($($argument),*).await,
        }
    };
}

#[cfg(feature = "http")]
impl Backend {
    pub fn remote(server: &str) -> Result<Self> {
        remote::Remote::new(server).map(Self::Remote)
    }

    pub async fn create_token(&self, name: &str, admin: bool) -> Result<String> {
        either!(self.create_token(name, admin))
    }

    pub async fn tokens(&self) -> Result<Vec<crate::TokenInfo>> {
        either!(self.tokens())
    }

    pub async fn revoke_tokens(&self, id_or_name: &str) -> Result<Vec<crate::TokenInfo>> {
        either!(self.revoke_tokens(id_or_name))
    }
}

impl Backend {
    pub async fn submit(&self, order: &Order) -> Result<Submitted> {
        match self {
            Self::Local(engine) => engine.submit(order.submission(engine).await?).await,
            #[cfg(feature = "http")]
            Self::Remote(remote) => remote.submit(order).await,
        }
    }

    /// What is declared of a task, if that can be known here.
    pub async fn task(&self, name: &str) -> Result<Option<Arc<Declaration>>> {
        match self {
            Self::Local(engine) => Ok(engine.tasks().find(|task| *task.name == *name).cloned()),
            #[cfg(feature = "http")]
            Self::Remote(remote) => remote.task(name).await,
        }
    }

    /// The exact request behind a job, which only those who can open the store may see.
    pub async fn spec(&self, id: JobId) -> Result<Option<Arc<Spec>>> {
        match self {
            Self::Local(engine) => engine.spec(id).await.map(Some),
            #[cfg(feature = "http")]
            Self::Remote(_) => Ok(None),
        }
    }

    pub async fn amend(&self, id: JobId, policy: Policy) -> Result<()> {
        either!(self.amend(id, policy))
    }

    pub fn watch(&self, id: JobId) -> Watch {
        match self {
            Self::Local(engine) => Watch::Local(engine.watch(id)),
            #[cfg(feature = "http")]
            Self::Remote(remote) => Watch::Remote(remote.watch(id)),
        }
    }

    pub async fn read(&self, id: JobId, item: u64, source: Source) -> Result<Download> {
        match self {
            Self::Local(engine) => engine.read(id, item, source).await.map(Download::Local),
            #[cfg(feature = "http")]
            Self::Remote(remote) => remote.read(id, item, source).await.map(Download::Remote),
        }
    }

    pub async fn job(&self, id: JobId) -> Result<JobInfo> {
        either!(self.job(id))
    }

    pub async fn jobs(&self, filter: JobFilter) -> Result<Vec<JobInfo>> {
        either!(self.jobs(filter))
    }

    pub async fn named(&self, name: &str) -> Result<Option<JobId>> {
        either!(self.named(name))
    }

    pub async fn newest_from(&self, folder: &Path) -> Result<Option<JobId>> {
        either!(self.newest_from(folder))
    }

    pub async fn items(&self, id: JobId, filter: ItemFilter) -> Result<Vec<ItemInfo>> {
        either!(self.items(id, filter))
    }

    pub async fn inputs(&self, id: JobId, after: u64, limit: usize) -> Result<Vec<Bytes>> {
        either!(self.inputs(id, after, limit))
    }

    pub async fn load(&self) -> Result<Load> {
        either!(self.load())
    }

    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        either!(self.nodes())
    }

    pub async fn schedules(&self) -> Result<Vec<crate::ScheduleInfo>> {
        either!(self.schedules())
    }

    pub async fn submit_pipeline(&self, pipeline: &crate::Pipeline) -> Result<crate::SubmittedPipeline> {
        either!(self.submit_pipeline(pipeline))
    }

    pub async fn wait(&self, id: JobId) -> Result<JobInfo> {
        either!(self.wait(id))
    }

    pub async fn add_raw_items(&self, id: JobId, items: Vec<Bytes>) -> Result<u64> {
        either!(self.add_raw_items(id, items))
    }

    pub async fn set_input(&self, id: JobId, state: InputState) -> Result<()> {
        either!(self.set_input(id, state))
    }

    pub async fn run(&self, id: JobId) -> Result<Submitted> {
        either!(self.run(id))
    }

    pub async fn pause(&self, id: JobId) -> Result<()> {
        either!(self.pause(id))
    }

    pub async fn resume(&self, id: JobId) -> Result<()> {
        either!(self.resume(id))
    }

    pub async fn retry(&self, id: JobId) -> Result<()> {
        either!(self.retry(id))
    }

    pub async fn abort(&self, id: JobId) -> Result<()> {
        either!(self.abort(id))
    }

    pub async fn terminate(&self, which: Termination) -> Result<Vec<JobId>> {
        either!(self.terminate(which))
    }

    pub async fn remove(&self, id: JobId) -> Result<()> {
        either!(self.remove(id))
    }

    pub async fn prune(&self, filter: JobFilter, ended_before: Option<Timestamp>) -> Result<u64> {
        either!(self.prune(filter, ended_before))
    }

    pub async fn reclaim_space(&self) -> Result<()> {
        match self {
            Self::Local(engine) => engine.reclaim_space().await,
            #[cfg(feature = "http")]
            // A running engine does this by itself.
            Self::Remote(_) => Ok(()),
        }
    }
}

impl Watch {
    pub async fn changed(&mut self) -> Result<()> {
        either!(self.changed())
    }

    pub async fn phase_changed(&mut self) -> Result<()> {
        either!(self.phase_changed())
    }
}

impl Download {
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        either!(self.chunk())
    }
}

/// Asks until the store answers, so that an outage does not end a run that is under way.
pub(super) async fn patiently<T, F: Future<Output = Result<T>>>(ask: impl Fn() -> F) -> Result<T> {
    const PAUSE: Duration = Duration::from_millis(500);
    let mut is_told = false;
    loop {
        match ask().await {
            Err(error) if error.code() == ErrorCode::Unavailable => {
                if !std::mem::replace(&mut is_told, true) {
                    tracing::warn!("{error}; waiting for it");
                }
                tokio::time::sleep(PAUSE).await;
            }
            answer => return answer,
        }
    }
}
