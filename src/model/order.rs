//! Decides whose items go first.
//!
//! Ready work waits in lanes. The highest priority with work goes first; its slots are shared evenly among owners,
//! and each owner's among that owner's jobs.

use super::admission::Place;
use super::job::Job;
use super::{JobId, Needs, Spec, Work};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LaneId(pub u64);

/// Jobs that are alike in all that decides whether a node can take them now, so that none blocks another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Lane {
    pub route: Route,
    pub owner: Option<Arc<str>>,
    pub priority: i32,
    /// Its jobs have their active place already.
    pub is_active: bool,
    pub weight: u32,
    pub needs: Needs,
}

/// Which nodes can run a job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Route {
    /// Those that know the task.
    Task(Arc<str>),
    /// Those that take detached commands, and have the folder.
    Folder(Option<Bytes>),
    /// Those that attend the job.
    Job(JobId),
}

impl Lane {
    pub fn of(id: JobId, spec: &Spec, is_active: bool) -> Self {
        let route = match &spec.work {
            Work::Task(name) => Route::Task(name.clone()),
            Work::Detached(command) => Route::Folder(command.workdir.clone()),
            Work::Foreground(_) => Route::Job(id),
        };
        let policy = &spec.policy;
        let (priority, needs) = (policy.priority.unwrap_or(0), policy.needs.clone().unwrap_or_default());
        Self { route, owner: spec.owner.clone(), priority, is_active, weight: policy.weight(), needs }
    }

    pub fn account(&self) -> &str {
        match &self.route {
            Route::Task(name) => name,
            Route::Folder(_) | Route::Job(_) => "",
        }
    }
}

/// A place in a lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Entry {
    pub lane: LaneId,
    pub position: u64,
    pub job: JobId,
    /// How many fresh jobs it stands for, from `job` on. Zero if it stands for that one job, which has a status.
    pub fresh: u64,
    /// The size of the largest parameters among them, so that a claim can be bounded before it loads any.
    pub bytes: u64,
    /// How many items each has in all, which serves the same end.
    pub items: u64,
}

/// Where a job joins its lane: oldest first, with room between jobs for those that are sent to the back.
pub(crate) fn position_by_age(job: JobId) -> u64 {
    job.0.saturating_mul(1 << 16)
}

/// Just ahead of where its first job would stand alone, so that the two entries never meet.
pub(crate) fn position_of_run(first: JobId) -> u64 {
    position_by_age(first).saturating_sub(1)
}

/// The order of one owner's entries. A job that has been served goes to the back of the line, but gets the turn after
/// each new one-item job, so that a long queue of those cannot stall it.
pub(crate) fn rank(entry: &Entry, lane: &Lane, after_small_job: bool) -> (bool, u64) {
    (after_small_job && !lane.is_active, entry.position)
}

/// Where a job stands in line, and in which of its two lanes.
pub(crate) fn standing(job: &Job) -> Option<(u64, bool)> {
    job.status.position.map(|position| (position, job.status.place() == Some(Place::Active)))
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Claimant {
    pub running: u64,
    pub available: u64,
}

/// Hands out up to `slots`, each to whoever then runs the fewest items, and on a tie to the earlier.
/// Gives the claimants' indexes in that order.
pub(crate) fn share(slots: usize, claimants: &[Claimant]) -> Vec<usize> {
    let is_first_round_enough = |first: &[Claimant]| first.iter().all(|one| one.running == 0 && one.available > 0);
    if claimants.get(..slots).is_some_and(is_first_round_enough) {
        return (0..slots).collect();
    }
    let mut line: BinaryHeap<_> = (claimants.iter().enumerate())
        .filter(|(_, claimant)| claimant.available > 0)
        .map(|(index, claimant)| Reverse((claimant.running, index, claimant.available)))
        .collect();
    let next = || {
        let Reverse((running, index, available)) = line.pop()?;
        if available > 1 {
            line.push(Reverse((running + 1, index, available - 1)));
        }
        Some(index)
    };
    std::iter::from_fn(next).take(slots).collect()
}

/// The same as [`share`], as the number of slots that each claimant gets, in the order of their first.
pub(crate) fn quotas(slots: usize, claimants: &[Claimant]) -> Vec<(usize, usize)> {
    if let [only] = claimants {
        return vec![(0, slots.min(only.available.try_into().unwrap_or(usize::MAX)))];
    }
    let (mut counts, mut order) = (vec![0; claimants.len()], Vec::new());
    for index in share(slots, claimants) {
        order.extend((counts[index] == 0).then_some(index));
        counts[index] += 1;
    }
    order.into_iter().map(|index| (index, counts[index])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_go_to_whoever_runs_fewest_until_its_work_runs_out() {
        let claimants = [(2, 100), (0, 1), (0, 100)].map(|(running, available)| Claimant { running, available });
        assert_eq!(share(6, &claimants), [1, 2, 2, 0, 2, 0]);
    }
}
