//! The options that make up a job's policy. They have the names of a task's keys in `towpath.toml`.

use crate::model::{MaxErrors, OnDuplicate, Policy, Rate, Span};

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct PolicyArgs {
    /// Higher runs first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = "Scheduling")]
    priority: Option<i32>,
    /// Start items no faster than this, such as 100/min
    #[arg(long, value_name = "N/TIME", help_heading = "Scheduling")]
    rate: Option<Rate>,
    /// How many slots an item takes [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scheduling")]
    weight: Option<u32>,
    /// Devices that an item needs, such as gpu=1
    #[arg(long, value_name = "POOL=N", value_parser = need, help_heading = "Scheduling")]
    needs: Vec<(String, u32)>,
    /// How long the key stays taken after the job completes
    #[arg(long, value_name = "TIME", requires = "key", help_heading = "Job")]
    cooldown: Option<Span>,
    /// If the key is taken: ignore, replace or rerun [default: ignore]
    #[arg(long, value_name = "MODE", requires = "key", help_heading = "Job")]
    on_duplicate: Option<OnDuplicate>,
    /// Delete the job this long after it ends [default: never]
    #[arg(long, value_name = "TIME", help_heading = "Job")]
    keep: Option<Span>,
    #[command(flatten)]
    failures: FailureArgs,
    /// Abort the whole job if it runs longer
    #[arg(long, value_name = "TIME", help_heading = "Failures")]
    execution_duration: Option<Span>,
    /// Keep a warm process after it reports an error
    #[arg(long, help_heading = "Warm processes")]
    keep_process: bool,
    /// Replace a warm process after this many items
    #[arg(long, value_name = "N", help_heading = "Warm processes")]
    recycle_after: Option<u64>,
    /// How long a warm process may take to be ready [default: 2m]
    #[arg(long, value_name = "TIME", help_heading = "Warm processes")]
    start_timeout: Option<Span>,
    /// How many failed starts in a row end the job [default: 3]
    #[arg(long, value_name = "N", help_heading = "Warm processes")]
    max_start_failures: Option<u32>,
}

// The settings that `resume`, `retry` and a named command line may also change.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct FailureArgs {
    /// Fail an attempt that runs longer, such as 90s or 1h30m
    #[arg(long, value_name = "TIME", help_heading = "Failures")]
    timeout: Option<Span>,
    /// Further tries after any failure [default: 0]
    #[arg(long, value_name = "N", help_heading = "Failures")]
    retries: Option<u32>,
    /// Further tries after timeouts only [default: 0]
    #[arg(long, value_name = "N", help_heading = "Failures")]
    timeout_retries: Option<u32>,
    /// The wait before the first retry, which then doubles [default: 1s]
    #[arg(long, value_name = "TIME", help_heading = "Failures")]
    backoff: Option<Span>,
    /// The longest wait before a retry [default: 1h]
    #[arg(long, value_name = "TIME", help_heading = "Failures")]
    max_backoff: Option<Span>,
    /// How many failed items the job survives [default: 15]
    #[arg(long, value_name = "N|N%|none", help_heading = "Failures")]
    max_errors: Option<MaxErrors>,
    /// A shell command that rules on each failure
    #[arg(long, value_name = "COMMAND", help_heading = "Failures")]
    on_error: Option<String>,
}

fn need(text: &str) -> Result<(String, u32), &'static str> {
    let (pool, count) = text.split_once('=').unwrap_or((text, "1"));
    Ok((pool.into(), count.parse().map_err(|_| "write it as a pool and a count, such as gpu=1")?))
}

impl PolicyArgs {
    pub fn policy(&self) -> Policy {
        Policy {
            execution_duration: self.execution_duration,
            keep: self.keep,
            priority: self.priority,
            cooldown: self.cooldown,
            on_duplicate: self.on_duplicate,
            rate: self.rate,
            weight: self.weight,
            needs: (!self.needs.is_empty()).then(|| self.needs.iter().cloned().collect()),
            keep_process: self.keep_process.then_some(true),
            recycle_after: self.recycle_after,
            start_timeout: self.start_timeout,
            max_start_failures: self.max_start_failures,
            ..self.failures.policy()
        }
    }
}

impl FailureArgs {
    pub fn policy(&self) -> Policy {
        Policy {
            timeout: self.timeout,
            retries: self.retries,
            timeout_retries: self.timeout_retries,
            backoff: self.backoff,
            max_backoff: self.max_backoff,
            max_errors: self.max_errors,
            on_error: self.on_error.clone(),
            ..Policy::default()
        }
    }
}
