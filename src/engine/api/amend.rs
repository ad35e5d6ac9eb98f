//! Changing how a job's failures are treated, once it is under way.

use crate::engine::{Cost, Engine};
use crate::model::{JobId, Policy, Request, Result, Spec};

impl Engine {
    /// Gives the job's later attempts the [failure settings](Policy::failure_settings) of `policy`.
    pub(crate) async fn amend(&self, job: JobId, policy: Policy) -> Result<()> {
        policy.check()?;
        let (engine, asked) =
            (Self::within(&self.shared), Spec { policy: policy.failure_settings(), ..Spec::default() });
        self.control(job, Cost::default(), move |ledger, caller| {
            let old = ledger.job(job)?.request.clone();
            let task = old.spec.task().and_then(|name| engine.known(name).ok());
            caller.may_submit(&asked, false, task.map_or(&old.spec.policy, |task| &task.declaration.policy), true)?;
            let spec = Spec { policy: asked.policy.clone().or(&old.spec.policy), ..Spec::clone(&old.spec) };
            ledger.change_request(job, Request { spec: spec.into(), ..Request::clone(&old) })
        })
        .await
    }
}
