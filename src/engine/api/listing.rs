//! Listing jobs.

use super::Verb;
use crate::engine::{Engine, Snapshot};
use crate::model::job::Job;
use crate::model::leads::Leads;
use crate::model::order::position_of_run;
use crate::model::{Caller, JobId, JobInfo, Phase, Result, Timestamp, bounds, describe};
use crate::store::Search;
use std::cmp::Reverse;

/// Jobs are loaded this many at a time, and a page ends early once it holds this much.
const JOBS_PER_READ: usize = 256;
const PAGE_BYTES: usize = 16 << 20;
/// While matches are rare, each look at the indexes takes twice as many ids as the last, up to this.
const MOST_LEADS: usize = 16_384;

/// Which jobs to list. Its parts narrow each other.
#[derive(Clone, Debug, PartialEq)]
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
        let spec = job.spec();
        (self.phases.is_empty() || self.phases.contains(&job.status.phase))
            && allows(&self.task, spec.task().map(|name| &**name))
            && allows(&self.owner, spec.owner.as_deref())
            && allows(&self.session, spec.session.as_deref())
    }

    /// The likeliest to be rare comes first.
    fn searches(&self) -> impl Iterator<Item = Search<'_>> {
        let (session, owner, task) = (self.session.as_deref(), self.owner.as_deref(), self.task.as_deref());
        [session.map(Search::Session), owner.map(Search::Owner), task.map(Search::Task)].into_iter().flatten()
    }
}

fn allows(wanted: &Option<String>, actual: Option<&str>) -> bool {
    wanted.is_none() || wanted.as_deref() == actual
}

impl Engine {
    /// Lists one page of jobs, the newest first. Only an empty page means the end.
    pub async fn jobs(&self, filter: JobFilter) -> Result<Vec<JobInfo>> {
        self.find_jobs(filter, Verb::Read, describe::job).await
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
            let (mut page, mut bytes) = (Vec::new(), 0);
            snapshot.scan(&filter, limit.min(JOBS_PER_READ), |job| {
                if page.len() < limit && engine.may(verb, job) {
                    bytes += bounds::parsed_bytes(&job.request.params);
                    page.push(show(job));
                }
                page.len() < limit && bytes < PAGE_BYTES
            })?;
            Ok(page)
        })
        .await
    }
}

impl Snapshot<'_> {
    /// Gives `take` the jobs that match, the newest first, for as long as it answers that it wants more.
    ///
    /// One index is enough while many of its jobs match. The others are asked only while few do.
    fn scan(&mut self, filter: &JobFilter, first_step: usize, mut take: impl FnMut(&Job) -> bool) -> Result<()> {
        let (mut before, mut step, mut are_rare) = (filter.before.unwrap_or(JobId::LAST), first_step, false);
        loop {
            let first = filter.searches().next().unwrap_or(Search::All);
            let mut leads = Leads::new(self.store.search(first, before, step)?, step);
            if are_rare {
                leads = self.narrow(leads, filter, before, step)?;
            }
            let mut matches = 0;
            for ids in leads.ids.chunks(JOBS_PER_READ) {
                let mut jobs = self.jobs(ids)?;
                jobs.sort_unstable_by_key(|job| Reverse(job.id));
                for job in &jobs {
                    let is_match = filter.matches(job);
                    if filter.created_after.is_some_and(|time| job.request.created <= time) || is_match && !take(job) {
                        return Ok(());
                    }
                    matches += usize::from(is_match);
                }
            }
            if leads.is_last() {
                return Ok(());
            }
            are_rare = matches * 4 < step;
            (before, step) =
                (leads.reach, if are_rare { (2 * step).clamp(JOBS_PER_READ, MOST_LEADS) } else { JOBS_PER_READ });
        }
    }

    fn narrow(&mut self, mut leads: Leads, filter: &JobFilter, before: JobId, limit: usize) -> Result<Leads> {
        for search in filter.searches().skip(1) {
            leads = leads.and(Leads::new(self.store.search(search, before, limit)?, limit));
        }
        Ok(if filter.phases.is_empty() { leads } else { leads.and(self.leads_by_phase(filter, before, limit)?) })
    }

    /// Fresh jobs have no status to search by, so they are found through the lanes and the leases.
    fn leads_by_phase(&mut self, filter: &JobFilter, before: JobId, limit: usize) -> Result<Leads> {
        let head = self.store.load_head()?;
        let accounts = || head.accounts.iter().filter(|(name, _)| allows(&filter.task, Some(name)));
        let mut phases = filter.phases.clone();
        phases.retain(|phase| accounts().any(|(_, account)| account.jobs_in(*phase) > 0));
        // COMPLETED has no index, so it goes last, when the others have shown how far back the look can reach.
        phases.sort_by_key(|phase| *phase == Phase::Completed);
        // Each lane is asked for this many runs.
        let limit = if phases.contains(&Phase::Queued) { limit.min(JOBS_PER_READ) } else { limit };
        let mut leads = Leads::new(Vec::new(), limit);
        for phase in phases {
            let mut ids = self.store.search_statuses(phase, leads.reach..before, limit)?;
            match phase {
                Phase::Executing => {
                    let held = self.nodes()?.iter().flat_map(|node| node.leases.items());
                    ids.extend(held.map(|item| item.job).filter(|job| *job < before));
                }
                Phase::Queued => ids.extend(self.fresh_in_lanes(filter, before, limit)?),
                _ => {}
            }
            leads = Leads::new([leads.ids, ids].concat(), limit);
        }
        Ok(leads)
    }

    fn fresh_in_lanes(&mut self, filter: &JobFilter, before: JobId, limit: usize) -> Result<Vec<JobId>> {
        let mut lanes = self.store.load_lanes(Default::default())?;
        lanes.retain(|(_, lane)| {
            allows(&filter.task, Some(lane.account())) && allows(&filter.owner, lane.owner.as_deref())
        });
        let mut lanes: Vec<_> = lanes.iter().map(|(id, _)| *id).collect();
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
        let ids = runs.iter().flat_map(|run| (run.job.0..before.0.min(run.job.0 + run.fresh)).rev());
        Ok(ids.map(JobId).take(limit).collect())
    }
}
