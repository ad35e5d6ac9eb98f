//! What the store knows of a node, and when its items may be taken over.

use super::lease::Leases;
use super::order::{Lane, Route};
use super::{JobId, Needs, NodeId, NodeInfo, Span, Timestamp};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, sync::Arc, time::Duration};

pub(crate) const DEFAULT_LEASE: Duration = Duration::from_secs(10);
pub(crate) const SHORTEST_LEASE: Duration = Duration::from_millis(200);
const HEARTBEATS_PER_LEASE: u32 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub id: NodeId,
    pub process: Process,
    pub offer: Offer,
    /// The foreground jobs that it runs.
    pub attends: Vec<JobId>,
    pub lease: Span,
    pub heartbeat: Timestamp,
    pub expires: Timestamp,
    pub leases: Leases,
    /// The steps of pipelines for which it is copying what earlier steps made.
    pub feeds: Vec<JobId>,
}

/// Enough to tell, on the same machine, whether a process still lives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Process {
    pub host: String,
    pub pid: u32,
    /// Names the space in which `pid` means something, until the next boot. Empty where the system cannot say.
    pub pid_space: String,
    /// Tells the process from a later one with the same id.
    pub start_ticks: u64,
}

/// What a node can run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub slots: u32,
    pub tasks: BTreeSet<Arc<str>>,
    pub takes_detached: bool,
    pub devices: Needs,
}

/// What the machine says of a node's process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Liveness {
    Alive,
    Gone,
    /// It is on another machine.
    Unknown,
}

impl Node {
    pub fn name(&self) -> String {
        format!("{}:{}", self.process.host, self.process.pid)
    }

    pub fn is_on_route(&self, route: &Route) -> bool {
        match route {
            Route::Task(name) => self.offer.tasks.contains(name),
            Route::Folder(_) => self.offer.takes_detached,
            Route::Job(job) => self.attends.contains(job),
        }
    }

    pub fn is_big_enough_for(&self, lane: &Lane) -> bool {
        let has = |(pool, count): (&String, &u32)| self.offer.devices.get(pool).is_some_and(|has| has >= count);
        lane.weight <= self.offer.slots && lane.needs.iter().all(has)
    }

    pub fn heartbeat_interval(&self) -> Duration {
        self.lease.0 / HEARTBEATS_PER_LEASE
    }

    pub fn beat(&mut self, now: Timestamp) {
        (self.heartbeat, self.expires) = (now, now + self.lease.0);
    }

    /// When nobody has committed for a while, the store was out of reach or the machine asleep, and no node can be
    /// blamed for its silence. Gives it a full lease to report in, and says whether that changed anything.
    pub fn excuse_silence(&mut self, last_commit: Timestamp, now: Timestamp) -> bool {
        let is_excused = now.since(last_commit) > self.lease.0 / 2;
        if is_excused {
            self.expires = now + self.lease.0;
        }
        is_excused
    }

    /// `is_irreplaceable` says that no other node could run its items, so that taking them would only lose work.
    pub fn is_lost(&self, liveness: Liveness, is_irreplaceable: bool, now: Timestamp) -> bool {
        match liveness {
            Liveness::Gone => true,
            Liveness::Alive if is_irreplaceable => false,
            Liveness::Alive | Liveness::Unknown => now >= self.expires,
        }
    }

    pub fn is_foreground_only(&self) -> bool {
        self.offer.tasks.is_empty() && !self.offer.takes_detached
    }

    pub fn is_irreplaceable<'a>(&self, mut all: impl Iterator<Item = &'a Node>) -> bool {
        let shares_a_job =
            |other: &Node| other.id != self.id && other.attends.iter().any(|job| self.attends.contains(job));
        self.is_foreground_only() && !all.any(shares_a_job)
    }

    pub fn describe(&self) -> NodeInfo {
        NodeInfo {
            id: self.id.0,
            host: self.process.host.clone(),
            pid: self.process.pid,
            slots: self.offer.slots,
            running: self.leases.count(),
            tasks: self.offer.tasks.iter().map(|name| name.to_string()).collect(),
            attends: self.attends.clone(),
            resources: self.offer.devices.clone(),
            heartbeat: self.heartbeat,
            lease: self.lease,
        }
    }
}

/// When any of the nodes claimed the only item of `job`.
pub(crate) fn claimed_at(nodes: &[Node], job: JobId) -> Option<Timestamp> {
    nodes.iter().find_map(|node| node.leases.terms(job.item(1))).map(|terms| terms.since)
}
