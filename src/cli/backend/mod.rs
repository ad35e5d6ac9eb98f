//! All that commands ask of an engine, wherever it runs. Each method means what the [`Engine`]'s own does.

mod order;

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
}

pub(super) enum Watch {
    Local(JobWatch),
}

pub(super) enum Download {
    Local(crate::Download),
}

impl Backend {
    pub async fn submit(&self, order: &Order) -> Result<Submitted> {
        match self {
            Self::Local(engine) => engine.submit(order.submission(engine).await?).await,
        }
    }

    /// What is declared of a task, if that can be known here.
    pub async fn task(&self, name: &str) -> Result<Option<Arc<Declaration>>> {
        match self {
            Self::Local(engine) => Ok(engine.tasks().find(|task| *task.name == *name).cloned()),
        }
    }

    /// The exact request behind a job, which only those who can open the store may see.
    pub async fn spec(&self, id: JobId) -> Result<Option<Arc<Spec>>> {
        match self {
            Self::Local(engine) => engine.spec(id).await.map(Some),
        }
    }

    /// Only those who can open the store may change a job's policy.
    pub async fn amend(&self, id: JobId, policy: Policy) -> Result<()> {
        match self {
            Self::Local(engine) => engine.amend(id, policy).await,
        }
    }

    pub fn watch(&self, id: JobId) -> Watch {
        match self {
            Self::Local(engine) => Watch::Local(engine.watch(id)),
        }
    }

    pub async fn read(&self, id: JobId, item: u64, source: Source) -> Result<Download> {
        match self {
            Self::Local(engine) => engine.read(id, item, source).await.map(Download::Local),
        }
    }

    pub async fn job(&self, id: JobId) -> Result<JobInfo> {
        match self {
            Self::Local(engine) => engine.job(id).await,
        }
    }

    pub async fn jobs(&self, filter: JobFilter) -> Result<Vec<JobInfo>> {
        match self {
            Self::Local(engine) => engine.jobs(filter).await,
        }
    }

    pub async fn named(&self, name: &str) -> Result<Option<JobId>> {
        match self {
            Self::Local(engine) => engine.named(name).await,
        }
    }

    pub async fn newest_from(&self, folder: &Path) -> Result<Option<JobId>> {
        match self {
            Self::Local(engine) => engine.newest_from(folder).await,
        }
    }

    pub async fn items(&self, id: JobId, filter: ItemFilter) -> Result<Vec<ItemInfo>> {
        match self {
            Self::Local(engine) => engine.items(id, filter).await,
        }
    }

    pub async fn inputs(&self, id: JobId, after: u64, limit: usize) -> Result<Vec<Bytes>> {
        match self {
            Self::Local(engine) => engine.inputs(id, after, limit).await,
        }
    }

    pub async fn load(&self) -> Result<Load> {
        match self {
            Self::Local(engine) => engine.load().await,
        }
    }

    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        match self {
            Self::Local(engine) => engine.nodes().await,
        }
    }

    pub async fn wait(&self, id: JobId) -> Result<JobInfo> {
        match self {
            Self::Local(engine) => engine.wait(id).await,
        }
    }

    pub async fn add_items(&self, id: JobId, items: Vec<Bytes>) -> Result<u64> {
        match self {
            Self::Local(engine) => engine.add_items(id, items).await,
        }
    }

    pub async fn close_input(&self, id: JobId, state: InputState) -> Result<()> {
        match self {
            Self::Local(engine) => engine.close_input(id, state).await,
        }
    }

    pub async fn reopen_input(&self, id: JobId) -> Result<()> {
        match self {
            Self::Local(engine) => engine.reopen_input(id).await,
        }
    }

    pub async fn run(&self, id: JobId) -> Result<Submitted> {
        match self {
            Self::Local(engine) => engine.run(id).await,
        }
    }

    pub async fn pause(&self, id: JobId) -> Result<()> {
        match self {
            Self::Local(engine) => engine.pause(id).await,
        }
    }

    pub async fn resume(&self, id: JobId) -> Result<()> {
        match self {
            Self::Local(engine) => engine.resume(id).await,
        }
    }

    pub async fn retry(&self, id: JobId) -> Result<()> {
        match self {
            Self::Local(engine) => engine.retry(id).await,
        }
    }

    pub async fn abort(&self, id: JobId) -> Result<()> {
        match self {
            Self::Local(engine) => engine.abort(id).await,
        }
    }

    pub async fn terminate(&self, which: Termination) -> Result<Vec<JobId>> {
        match self {
            Self::Local(engine) => engine.terminate(which).await,
        }
    }

    pub async fn remove(&self, id: JobId) -> Result<()> {
        match self {
            Self::Local(engine) => engine.remove(id).await,
        }
    }

    pub async fn prune(&self, filter: JobFilter, ended_before: Option<Timestamp>) -> Result<u64> {
        match self {
            Self::Local(engine) => engine.prune(filter, ended_before).await,
        }
    }

    pub async fn reclaim_space(&self) -> Result<()> {
        match self {
            Self::Local(engine) => engine.reclaim_space().await,
        }
    }
}

impl Watch {
    pub async fn changed(&mut self) -> Result<()> {
        match self {
            Self::Local(watch) => watch.changed().await,
        }
    }

    pub async fn phase_changed(&mut self) -> Result<()> {
        match self {
            Self::Local(watch) => watch.phase_changed().await,
        }
    }
}

impl Download {
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        match self {
            Self::Local(download) => download.chunk().await,
        }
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
