//! Looking at one job, the load and the nodes.

use super::Verb;
use crate::engine::{Engine, Snapshot};
use crate::model::node::Node;
use crate::model::{Error, JobId, JobInfo, Load, NodeInfo, Result, describe};
use crate::store::Search;
use std::{os::unix::ffi::OsStrExt, path::Path};

impl Engine {
    /// Reads one job.
    pub async fn job(&self, id: JobId) -> Result<JobInfo> {
        self.read_job(id, |snapshot, job| {
            let mut info = describe::job(&job);
            if !info.phase.is_finished() && info.items.running == 0 {
                info.waiting = describe::why_waiting(&job, &snapshot.store.load_head()?, snapshot.nodes()?);
            }
            Ok(info)
        })
        .await
    }

    /// What was asked of a job, exactly as it is stored.
    #[cfg(feature = "cli")]
    pub(crate) async fn spec(&self, id: JobId) -> Result<std::sync::Arc<crate::model::Spec>> {
        self.read_job(id, |_, job| Ok(job.spec().clone())).await
    }

    /// The job that has this name.
    pub async fn named(&self, name: &str) -> Result<Option<JobId>> {
        let name = name.to_owned();
        self.newest(move |snapshot| snapshot.store.newest(Search::Name(&name))).await
    }

    /// The newest job that was submitted from this folder.
    pub(crate) async fn newest_from(&self, folder: &Path) -> Result<Option<JobId>> {
        let folder = folder.as_os_str().as_bytes().to_vec();
        self.newest(move |snapshot| snapshot.store.newest(Search::Folder(&folder))).await
    }

    /// The anonymous job that has this handle.
    pub(crate) async fn with_handle(&self, handle: &str) -> Result<Option<JobId>> {
        let handle = handle.to_owned();
        self.newest(move |snapshot| snapshot.store.newest(Search::Handle(&handle))).await
    }

    async fn newest(
        &self,
        search: impl Fn(&mut Snapshot<'_>) -> Result<Option<JobId>> + Send + 'static,
    ) -> Result<Option<JobId>> {
        let engine = self.clone();
        self.snapshot(move |snapshot| {
            let found = search(snapshot)?;
            Ok(snapshot.jobs(found.as_slice())?.pop().filter(|job| engine.may(Verb::Read, job)).map(|job| job.id))
        })
        .await
    }

    /// Reads the load of the store and of each task.
    pub async fn load(&self) -> Result<Load> {
        self.snapshot(|snapshot| Ok(snapshot.store.load_head()?.describe_load())).await
    }

    /// Lists the nodes. Only a caller that sees all jobs may.
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        if !self.caller.sees_all() {
            return Err(Error::forbidden("only an admin may list the nodes"));
        }
        self.snapshot(|snapshot| Ok(snapshot.nodes()?.iter().map(Node::describe).collect())).await
    }
}
