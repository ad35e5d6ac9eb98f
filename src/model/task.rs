//! What is declared of a task, whatever runs it.

use super::{Command, Limits, Policy, Rate, Result, Spec, bounds};
use bytes::Bytes;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub(crate) struct Declaration {
    pub name: Arc<str>,
    /// `None` for a task that a Rust handler runs, here or in another process.
    pub command: Option<Arc<Command>>,
    /// What its jobs get unless they ask otherwise.
    pub policy: Policy,
    pub limits: Limits,
    /// How fast items may start, over all of its jobs.
    pub rate: Option<Rate>,
    /// Whether anonymous callers may submit to it.
    pub is_public: bool,
}

/// Whether a job's parameters must all be there yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Readiness {
    /// PENDING, so a required parameter may still be missing.
    Draft,
    Final,
}

impl Declaration {
    pub fn check(&self) -> Result<()> {
        bounds::check_name("the task name", &self.name)?;
        self.command.as_ref().map_or(Ok(()), |command| command.check())?;
        self.limits.check()?;
        self.policy.check()
    }

    /// Checks a job's parameters, and gives them as they are to be stored.
    pub fn accept_params(&self, params: Bytes, _spec: &Spec, _readiness: Readiness) -> Result<Bytes> {
        bounds::check_size("the parameters' JSON", params.len(), bounds::PARAMS_BYTES)?;
        Ok(params)
    }
}
