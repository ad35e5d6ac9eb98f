//! Decides what a caller may see and ask for.

use super::{Error, ErrorCode, Policy, Result, Spec};
use std::{fmt, sync::Arc};

/// On whose behalf an [`Engine`](crate::Engine) acts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caller {
    /// Whoever can write to the store. Only this caller may type in a command.
    #[default]
    Trusted,
    /// Sees and controls every job.
    Admin(Arc<str>),
    /// Sees and controls the jobs that it owns.
    Owner(Arc<str>),
    /// Reaches only the job whose handle it shows, if any.
    Anonymous(Option<Arc<str>>),
}

impl Caller {
    /// The owner of the jobs that this caller submits.
    pub fn owner(&self) -> Option<&Arc<str>> {
        match self {
            Self::Admin(name) | Self::Owner(name) => Some(name),
            Self::Trusted | Self::Anonymous(_) => None,
        }
    }

    /// Whether the caller sees other people's jobs.
    pub fn sees_all(&self) -> bool {
        matches!(self, Self::Trusted | Self::Admin(_))
    }

    pub(crate) fn sees(&self, spec: &Spec) -> bool {
        match self {
            Self::Trusted | Self::Admin(_) => true,
            Self::Owner(name) => spec.owner.as_ref() == Some(name) && spec.task().is_some(),
            Self::Anonymous(handle) => handle.is_some() && handle.as_deref() == spec.handle.as_deref(),
        }
    }

    /// Checks what a submission asks for, before the task's own settings are filled in.
    pub(crate) fn may_submit(&self, asked: &Spec, has_key: bool, task: &Policy, is_public: bool) -> Result<()> {
        if *self == Self::Trusted {
            return Ok(());
        }
        let policy = &asked.policy;
        if asked.command().is_some() || policy.on_error.is_some() {
            return Err(Error::forbidden("only declared tasks can be started here, never a command line"));
        }
        if self.sees_all() {
            return Ok(());
        }
        if asked.name.is_some() {
            return Err(Error::forbidden(
                "only an admin may name a job, since all share the names; use a key or a label",
            ));
        }
        if policy.priority > Some(task.priority.unwrap_or(0)) {
            return Err(Error::forbidden("only an admin may raise a priority"));
        }
        let past = |asked: Option<_>, set: Option<_>| set.is_some() && asked > set;
        let changes_share = policy.weight.is_some() || policy.needs.is_some() || task.rate.and(policy.rate).is_some();
        if changes_share || past(policy.timeout, task.timeout) || past(policy.keep, task.keep) {
            return Err(Error::forbidden(
                "only an admin may set weight or needs, or go past the task's own timeout, keep or rate",
            ));
        }
        if let Self::Anonymous(_) = self {
            if !is_public {
                return Err(Error::new(ErrorCode::Unauthenticated, "this task needs a token"));
            }
            let duration_only = Policy { execution_duration: policy.execution_duration, ..Policy::default() };
            if has_key || asked.session.is_some() || !asked.after.is_empty() || *policy != duration_only {
                return Err(Error::forbidden(
                    "an anonymous job cannot carry a key, a session, a dependency or a policy",
                ));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trusted => f.write_str("the user"),
            Self::Admin(name) | Self::Owner(name) => f.write_str(name),
            Self::Anonymous(_) => f.write_str("its submitter"),
        }
    }
}
