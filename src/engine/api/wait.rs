//! Waiting for jobs: for one to end, for its value, or for any to change phase.

use super::{ItemFilter, Source, Verb};
use crate::engine::calls::closed;
use crate::engine::{Engine, JobWatch};
use crate::model::changes::Changes;
use crate::model::{Error, ErrorCode, JobId, JobInfo, Phase, PhaseChange, Result, bounds};
use serde::de::DeserializeOwned;
use std::{collections::HashSet, collections::VecDeque, sync::Arc};
use tokio::sync::broadcast::{Receiver, error::RecvError};

impl Engine {
    /// Starts watching a job, whichever process changes it.
    pub fn watch(&self, job: JobId) -> JobWatch {
        self.shared.watchers.watch(job)
    }

    /// Waits until a job has ended, however it ends.
    pub async fn wait(&self, job: JobId) -> Result<JobInfo> {
        let mut watch = self.watch(job);
        loop {
            // The job is not kept meanwhile, since its parameters may be large.
            match self.job(job).await? {
                info if info.phase.is_finished() => return Ok(info),
                _ => {}
            }
            watch.phase_changed().await?;
        }
    }

    /// Waits for a job of one item, and gives what its handler returned. It is an error unless the job completes.
    pub async fn value<T: DeserializeOwned>(&self, job: JobId) -> Result<T> {
        self.completion(job).await?;
        parse(job, &self.read(job, 1, Source::Output).await?.bytes().await?)
    }

    /// Waits for a job, and gives what its handler returned for each item, in order. It is an error unless the job completes.
    pub async fn values<T: DeserializeOwned>(&self, job: JobId) -> Result<Vec<T>> {
        let (total, mut values) = (self.completion(job).await?.items.total, Vec::new());
        while (values.len() as u64) < total {
            let page = self
                .items(job, ItemFilter { after: values.len() as u64, limit: bounds::PAGE_ROWS, ..Default::default() })
                .await?;
            if page.is_empty() {
                return Err(Error::not_found(format!("job {job} is archived, so its values are gone")));
            }
            for item in page {
                values.push(match item.output.text {
                    Some(text) => parse(job, text.as_bytes())?,
                    None => parse(job, &self.read(job, item.item, Source::Output).await?.bytes().await?)?,
                });
            }
        }
        Ok(values)
    }

    async fn completion(&self, job: JobId) -> Result<JobInfo> {
        let info = self.wait(job).await?;
        let Some(reason) = &info.reason else { return Ok(info) };
        let cause = info.failures.first().map(|group| format!(": {}", group.message)).unwrap_or_default();
        let code = if info.phase == Phase::Aborted { ErrorCode::JobAborted } else { ErrorCode::JobFailed };
        Err(Error::new(code, format!("job {job} did not complete: {reason}{cause}")))
    }

    /// Starts a stream of the phase changes of all jobs that the caller sees, made by any process from now on.
    pub fn changes(&self) -> PhaseChanges {
        PhaseChanges {
            engine: self.clone(),
            commits: self.shared.watchers.stream(),
            unsifted: None,
            ready: VecDeque::new(),
        }
    }
}

fn parse<T: DeserializeOwned>(job: JobId, json: &[u8]) -> Result<T> {
    let refuse =
        |error| Error::invalid(format!("cannot read job {job}'s output as {}: {error}", std::any::type_name::<T>()));
    serde_json::from_slice(json).map_err(refuse)
}

/// Jobs' phase changes, in the order in which they were committed. A slow reader never holds up a job.
pub struct PhaseChanges {
    engine: Engine,
    commits: Receiver<Option<Arc<Changes>>>,
    unsifted: Option<Arc<Changes>>,
    ready: VecDeque<PhaseChange>,
}

impl PhaseChanges {
    /// The next change. It is safe to cancel.
    ///
    /// An [overload](crate::ErrorKind::Overload) error says that the reader fell behind and missed some, and the stream
    /// goes on after it. Any other error is its end.
    pub async fn next(&mut self) -> Result<PhaseChange> {
        loop {
            if let Some(change) = self.ready.pop_front() {
                return Ok(change);
            }
            match &self.unsifted {
                Some(changes) => (self.ready, self.unsifted) = (self.sift(changes).await?, None),
                None => match self.commits.recv().await {
                    Ok(Some(changes)) => self.unsifted = Some(changes),
                    Ok(None) | Err(RecvError::Lagged(_)) => {
                        return Err(Error::new(ErrorCode::Full, "some changes were missed"));
                    }
                    Err(RecvError::Closed) => return Err(closed()),
                },
            }
        }
    }

    /// The changes that the caller may see. A deleted job has no owner to go by, so only those who see all hear of it.
    async fn sift(&self, changes: &Changes) -> Result<VecDeque<PhaseChange>> {
        let engine = self.engine.clone();
        if engine.caller.sees_all() && engine.shared.authorizer.is_none() {
            return Ok(changes.phase_changes().collect());
        }
        let ids: Vec<_> = changes.phase_changes().map(|change| change.job).collect();
        let visible = self.engine.snapshot(move |snapshot| {
            let mut visible = HashSet::new();
            snapshot
                .store
                .load_jobs(&ids, &[], |job| visible.extend(engine.may(Verb::Read, &job).then_some(job.id)))?;
            Ok(visible)
        });
        let visible = visible.await?;
        Ok(changes.phase_changes().filter(|change| visible.contains(&change.job)).collect())
    }
}
