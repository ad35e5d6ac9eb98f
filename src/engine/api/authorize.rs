//! Puts each request to the application's authorization hook.

use crate::engine::ledger::{Ledger, no_such_job};
use crate::engine::{Cost, Engine, Snapshot};
use crate::model::job::Job;
use crate::model::{Caller, Error, JobId, Result, Spec};

pub(in crate::engine) type Authorizer = Box<dyn Fn(&Caller, &Action<'_>) -> bool + Send + Sync>;

/// What a caller asks to do, as the [authorization hook](crate::Builder::authorize) sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Action<'a> {
    /// What kind of thing it is.
    pub verb: Verb,
    /// The job, unless it is being submitted.
    pub job: Option<JobId>,
    /// The job's task, unless it is a typed-in command.
    pub task: Option<&'a str>,
    /// The job's owner.
    pub owner: Option<&'a str>,
    /// The job's session.
    pub session: Option<&'a str>,
}

/// The kinds of [`Action`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verb {
    /// Create a job.
    Submit,
    /// See a job, its items or its results.
    Read,
    /// Change, stop or delete a job.
    Control,
}

impl Engine {
    pub(in crate::engine) fn authorize(&self, verb: Verb, job: Option<JobId>, spec: &Spec) -> Result<()> {
        let Some(allows) = &self.shared.authorizer else { return Ok(()) };
        let (task, owner, session) = (spec.task().map(|name| &**name), spec.owner.as_deref(), spec.session.as_deref());
        if allows(&self.caller, &Action { verb, job, task, owner, session }) {
            return Ok(());
        }
        Err(Error::forbidden(match (verb, job) {
            (Verb::Read, Some(job)) => format!("{} may not read job {job}", self.caller),
            (_, Some(job)) => format!("{} may not change job {job}", self.caller),
            (_, None) => format!("{} may not submit this job", self.caller),
        }))
    }

    pub(super) fn may(&self, verb: Verb, job: &Job) -> bool {
        self.caller.sees(job.spec()) && self.authorize(verb, Some(job.id), job.spec()).is_ok()
    }

    /// Reads something of one job, if the caller may.
    pub(in crate::engine) async fn read_job<T: Send + 'static>(
        &self,
        id: JobId,
        mut read: impl FnMut(&mut Snapshot<'_>, Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.clone();
        self.snapshot(move |snapshot| {
            let job = snapshot.job(id, &engine.caller)?;
            engine.authorize(Verb::Read, Some(id), job.spec())?;
            read(snapshot, job)
        })
        .await
    }

    /// Changes one job, if the caller may. The hook is asked beforehand, since it must not run under the store's lock.
    pub(in crate::engine) async fn control<T: Send + 'static>(
        &self,
        id: JobId,
        cost: Cost,
        mut act: impl FnMut(&mut Ledger, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = self.caller.clone();
        if self.shared.authorizer.is_some() {
            let caller = caller.clone();
            let job = self.snapshot(move |snapshot| snapshot.job(id, &caller)).await?;
            self.authorize(Verb::Control, Some(id), job.spec())?;
        }
        self.call_costing(cost, move |ledger| match caller.sees(ledger.job(id)?.spec()) {
            true => act(ledger, &caller),
            false => Err(no_such_job(id)),
        })
        .await
    }
}
