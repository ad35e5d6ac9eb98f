//! Where a job stands in its life, and why.

use super::spelling::spelled_for_people;
use super::{Error, JobId, Result, Span};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The phases of IVOA UWS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Created, and still open to editing.
    Pending,
    /// Accepted, and waiting for its turn, its time or other jobs.
    Queued,
    /// Being worked on, through any retries and takeovers.
    Executing,
    /// Every item succeeded.
    Completed,
    /// Ended without every item succeeding.
    Error,
    /// Stopped by someone, or by its execution duration.
    Aborted,
    /// Part of UWS. Towpath refuses work that it cannot queue, so it holds no job.
    Held,
    /// Paused until someone resumes it.
    Suspended,
    /// Finished, with its output and results dropped.
    Archived,
}

impl Phase {
    /// Every phase. A phase's place here is its number in the store.
    pub const ALL: [Self; 9] = {
        use Phase::*;
        [Pending, Queued, Executing, Completed, Error, Aborted, Held, Suspended, Archived]
    };

    /// Whether the job has ended. Only a retry reopens it.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Error | Self::Aborted | Self::Archived)
    }

    /// Whether the job goes on with nobody's help.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Queued | Self::Executing)
    }

    /// The word that UWS uses.
    pub fn as_str(self) -> &'static str {
        ["PENDING", "QUEUED", "EXECUTING", "COMPLETED", "ERROR", "ABORTED", "HELD", "SUSPENDED", "ARCHIVED"]
            [self as usize]
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Phase {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|phase| phase.as_str().eq_ignore_ascii_case(text)).ok_or_else(|| {
            Error::invalid(format!("{text:?} is not a phase; choose from {}", Self::ALL.map(Self::as_str).join(", ")))
        })
    }
}

spelled_for_people!(Phase, u8, |phase| *phase as u8, |n| Phase::ALL
    .get(usize::from(n))
    .copied()
    .unwrap_or(Phase::Error));

/// Why a job stopped short of COMPLETED.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reason {
    ItemsFailed,
    TooManyErrors {
        limit: u64,
    },
    KilledByHandler {
        item: u64,
    },
    /// No item could be tried, through no fault of its own.
    CannotRun(String),
    InputCut,
    DependencyFailed(JobId),
    TimedOut(Span),
    AbortedBy(String),
    PausedBy(String),
    /// The foreground run went away.
    Abandoned,
}

impl Reason {
    /// A short word for programs to match on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::ItemsFailed => "items_failed",
            Self::TooManyErrors { .. } => "too_many_errors",
            Self::KilledByHandler { .. } => "killed_by_handler",
            Self::CannotRun(_) => "cannot_run",
            Self::InputCut => "input_cut",
            Self::DependencyFailed(_) => "dependency_failed",
            Self::TimedOut(_) => "timed_out",
            Self::AbortedBy(_) => "aborted",
            Self::PausedBy(_) => "paused",
            Self::Abandoned => "abandoned",
        }
    }

    pub fn describe(&self, failed_items: u64) -> String {
        let failed = format!("{failed_items} item{} failed", if failed_items == 1 { "" } else { "s" });
        match self {
            Self::ItemsFailed => failed,
            Self::TooManyErrors { limit } => {
                format!("too many errors: {failed}, and the limit is {limit} (--max-errors)")
            }
            Self::KilledByHandler { item } => format!("the error handler stopped it at item {item}"),
            Self::CannotRun(why) => why.clone(),
            Self::InputCut => "its input was cut off before the end".into(),
            Self::DependencyFailed(job) => format!("job {job}, which it depends on, did not complete"),
            Self::TimedOut(limit) => format!("timed out: it ran past its execution duration of {limit}"),
            Self::AbortedBy(who) => format!("aborted by {who}"),
            Self::PausedBy(who) => format!("paused by {who}"),
            Self::Abandoned => "its foreground run is gone".into(),
        }
    }
}
