//! Changing how a job's failures are treated, once it is under way.

use crate::engine::{Cost, Engine};
use crate::model::{JobId, Policy, Request, Result, Spec};

impl Engine {
    /// Gives the job's later attempts the [failure settings](Policy::failure_settings) of `policy`.
    pub(crate) async fn amend(&self, job: JobId, policy: Policy) -> Result<()> {
        policy.check()?;
        self.control(job, Cost::default(), move |ledger, _| {
            let old = ledger.job(job)?.request.clone();
            let spec = Spec { policy: policy.failure_settings().or(&old.spec.policy), ..Spec::clone(&old.spec) };
            ledger.change_request(job, Request { spec: spec.into(), ..Request::clone(&old) })
        })
        .await
    }
}
