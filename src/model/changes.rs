//! What one commit changed: all that another process needs in order to wake its waiters and trust its cache.

use super::{JobId, Phase, PhaseChange};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Changes {
    /// In the order in which they happened.
    pub runs: Vec<Run>,
    /// Something joined a lane.
    pub has_new_work: bool,
    pub has_node_news: bool,
}

/// The same change to `count` jobs in a row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    first: JobId,
    pub count: u64,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Change {
    Touched,
    Entered(Phase),
    Deleted,
}

impl Change {
    /// Whether the job's attempts must stop.
    pub fn stops_attempts(self) -> bool {
        match self {
            Self::Touched | Self::Entered(Phase::Completed | Phase::Pending) => false,
            Self::Entered(phase) => !phase.is_under_way(),
            Self::Deleted => true,
        }
    }
}

impl Run {
    pub fn jobs(self) -> impl Iterator<Item = JobId> {
        (0..self.count).map(move |offset| self.first.plus(offset))
    }
}

impl Changes {
    pub fn note(&mut self, job: JobId, change: Change) {
        match self.runs.last_mut() {
            Some(last) if last.change == change && last.first.plus(last.count) == job => last.count += 1,
            Some(last) if change == Change::Touched && last.first.plus(last.count - 1) == job => {}
            _ => self.runs.push(Run { first: job, count: 1, change }),
        }
    }

    pub fn phase_changes(&self) -> impl Iterator<Item = PhaseChange> {
        self.runs.iter().filter(|run| run.change != Change::Touched).flat_map(|run| {
            let phase = if let Change::Entered(phase) = run.change { Some(phase) } else { None };
            run.jobs().map(move |job| PhaseChange { job, phase })
        })
    }
}
