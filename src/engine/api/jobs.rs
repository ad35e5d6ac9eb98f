//! Looking at jobs, load and nodes.

use super::Verb;
use crate::engine::{Engine, Snapshot};
use crate::model::job::Job;
use crate::model::node::Node;
use crate::model::order::position_of_run;
use crate::model::{Caller, Error, JobId, JobInfo, Load, NodeInfo, Phase, Result, Timestamp, bounds, describe};
use crate::store::Search;
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, os::unix::ffi::OsStrExt, path::Path};

/// Jobs are loaded this many at a time, and a page ends early once it holds this much.
const JOBS_PER_READ: usize = 256;
const PAGE_BYTES: usize = 16 << 20;

/// Which jobs to list. Its parts narrow each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobFilter {
    /// In any of these phases. Empty means all.
    pub phases: Vec<Phase>,
    /// Of this task.
    pub task: Option<String>,
    /// Of this owner.
    pub owner: Option<String>,
    /// In this session.
    pub session: Option<String>,
    /// Created after this time.
    pub created_after: Option<Timestamp>,
    /// Older than this job. For the next page, give the last job of this one.
    pub before: Option<JobId>,
    /// The most to give, up to 10,000. The default is 100.
    pub limit: usize,
}

impl Default for JobFilter {
    fn default() -> Self {
        Self {
            phases: Vec::new(),
            task: None,
            owner: None,
            session: None,
            created_after: None,
            before: None,
            limit: 100,
        }
    }
}

impl JobFilter {
    fn matches(&self, job: &Job) -> bool {
        let (spec, is) = (job.spec(), |wanted: &Option<String>, actual: Option<&str>| {
            wanted.is_none() || wanted.as_deref() == actual
        });
        (self.phases.is_empty() || self.phases.contains(&job.status.phase))
            && is(&self.task, spec.task().map(|name| &**name))
            && is(&self.owner, spec.owner.as_deref())
            && is(&self.session, spec.session.as_deref())
    }
}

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

    /// Lists one page of jobs, the newest first. Only an empty page means the end.
    pub async fn jobs(&self, filter: JobFilter) -> Result<Vec<JobInfo>> {
        self.find_jobs(filter, Verb::Read, describe::job).await
    }

    /// The job that has this name.
    pub async fn named(&self, name: &str) -> Result<Option<JobId>> {
        let name = name.to_owned();
        self.newest(move |snapshot| snapshot.store.search(&Search { name: Some(&name), ..Search::default() }, 1)).await
    }

    /// The newest job that was submitted [from this folder](crate::Submission::from_folder).
    pub async fn newest_from(&self, folder: &Path) -> Result<Option<JobId>> {
        let folder = folder.as_os_str().as_bytes().to_vec();
        self.newest(move |snapshot| snapshot.store.search(&Search { folder: Some(&folder), ..Search::default() }, 1))
            .await
    }

    /// The anonymous job that has this handle.
    pub async fn with_handle(&self, handle: &str) -> Result<Option<JobId>> {
        let handle = handle.to_owned();
        self.newest(move |snapshot| snapshot.store.search(&Search { handle: Some(&handle), ..Search::default() }, 1))
            .await
    }

    async fn newest(
        &self,
        search: impl Fn(&mut Snapshot<'_>) -> Result<Vec<JobId>> + Send + 'static,
    ) -> Result<Option<JobId>> {
        let engine = self.clone();
        self.snapshot(move |snapshot| {
            let found = search(snapshot)?;
            Ok(snapshot.jobs(&found)?.pop().filter(|job| engine.may(Verb::Read, job)).map(|job| job.id))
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

    pub(super) async fn find_jobs<T: Send + 'static>(
        &self,
        mut filter: JobFilter,
        verb: Verb,
        show: fn(&Job) -> T,
    ) -> Result<Vec<T>> {
        match &self.caller {
            Caller::Anonymous(_) => return Ok(Vec::new()),
            Caller::Owner(name) => drop(filter.owner.get_or_insert_with(|| name.to_string())),
            Caller::Trusted | Caller::Admin(_) => {}
        }
        let (engine, limit) = (self.clone(), filter.limit.min(bounds::PAGE_ROWS));
        self.snapshot(move |snapshot| {
            let (mut page, mut bytes, mut before) = (Vec::new(), 0, filter.before.unwrap_or(JobId(u64::MAX)));
            let mut step = limit.min(JOBS_PER_READ);
            while page.len() < limit && bytes < PAGE_BYTES {
                let ids = snapshot.candidates(&filter, before, step)?;
                let Some(last) = ids.first() else { break };
                before = *last;
                let mut jobs = snapshot.jobs(&ids)?;
                jobs.sort_unstable_by_key(|job| Reverse(job.id));
                for job in
                    jobs.iter().filter(|job| filter.matches(job) && engine.may(verb, job)).take(limit - page.len())
                {
                    if filter.created_after.is_some_and(|time| job.request.created <= time) {
                        return Ok(page);
                    }
                    bytes += job.request.params.len();
                    page.push(show(job));
                }
                step = JOBS_PER_READ;
            }
            Ok(page)
        })
        .await
    }
}

impl Snapshot<'_> {
    /// The newest jobs below `before` that may match, in rising order.
    fn candidates(&mut self, filter: &JobFilter, before: JobId, limit: usize) -> Result<Vec<JobId>> {
        let (task, owner, session) = (filter.task.as_deref(), filter.owner.as_deref(), filter.session.as_deref());
        let search = Search { ids: JobId(0)..before, task, owner, session, ..Search::default() };
        let wants = |phase| filter.phases.is_empty() || filter.phases.contains(&phase);
        // Fresh jobs have no status to search by: they are found through the lanes and the leases, or among all.
        let is_broad = wants(Phase::Queued) && (wants(Phase::Completed) || session.is_some());
        if is_broad {
            return Ok(self.store.search(&search, limit)?.into_iter().rev().collect());
        }
        let head = self.store.load_head()?;
        let accounts = || head.accounts.iter().filter(|(name, _)| task.is_none_or(|task| task == *name));
        let mut phases = filter.phases.clone();
        phases.retain(|phase| accounts().any(|(_, account)| account.jobs_in(*phase) > 0));
        // COMPLETED has no index, so it goes last, when the others have shown how far back the page can reach.
        phases.sort_by_key(|phase| *phase == Phase::Completed);
        let mut ids: Vec<JobId> = Vec::new();
        for phase in phases {
            let oldest = ids.first().copied().filter(|_| ids.len() == limit).unwrap_or_default();
            let search = Search { ids: oldest..before, phase: Some(phase), ..search.clone() };
            ids.extend(self.store.search(&search, limit)?);
            match phase {
                Phase::Executing => {
                    ids.extend(self.nodes()?.iter().flat_map(|node| node.leases.items()).map(|item| item.job))
                }
                Phase::Queued => ids.extend(self.fresh_in_lanes(&search, limit)?),
                _ => {}
            }
            ids.retain(|id| *id < before);
            ids.sort_unstable();
            ids.dedup();
            ids.drain(..ids.len().saturating_sub(limit));
        }
        Ok(ids)
    }

    fn fresh_in_lanes(&mut self, search: &Search<'_>, limit: usize) -> Result<Vec<JobId>> {
        let mut lanes = self.store.load_lanes()?;
        lanes.retain(|(_, lane)| {
            search.task.is_none_or(|task| task == lane.account())
                && search.owner.is_none_or(|owner| Some(owner) == lane.owner.as_deref())
        });
        let (mut lanes, before) = (lanes.iter().map(|(id, _)| *id).collect::<Vec<_>>(), search.ids.end);
        let mut positions = 0..position_of_run(before);
        if lanes.len() > limit {
            // With thousands of lanes, a look at each one's newest run rules out all but a page's worth.
            let mut newest = self.store.fresh_runs(&lanes, &positions, 1)?.concat();
            newest.sort_unstable_by_key(|run| Reverse(run.job));
            positions.start = newest.get(limit).map_or(0, |run| run.position);
            lanes = newest.iter().take(limit).map(|run| run.lane).collect();
        }
        let mut runs = self.store.fresh_runs(&lanes, &positions, limit)?.concat();
        runs.sort_unstable_by_key(|run| Reverse(run.job));
        Ok(runs
            .iter()
            .flat_map(|run| (run.job.0..before.0.min(run.job.0 + run.fresh)).rev())
            .map(JobId)
            .take(limit)
            .collect())
    }
}
