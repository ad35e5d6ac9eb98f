//! Plans one round of a claim: how a node's room is split among owners, and which of each one's jobs are candidates.

use super::JobId;
use super::node::Node;
use super::order::{self, Claimant, Entry, Lane, LaneId};
use super::room::Room;
use rustc_hash::FxHashMap;
use std::sync::Arc;

const OWNERS_REMEMBERED: usize = 100_000;

pub(crate) type Owner = Option<Arc<str>>;
type Lanes<'a> = Vec<(LaneId, &'a Arc<Lane>)>;

/// How a node last served each owner, so that owners, and their jobs, that run equally many items take turns.
#[derive(Default)]
pub(crate) struct Served(FxHashMap<Owner, Service>);

#[derive(Clone, Copy)]
pub(crate) struct Service {
    pub turn: u64,
    pub was_for_new_small_job: bool,
}

impl Served {
    pub fn note(&mut self, owner: &Owner, service: Service) {
        if self.0.len() >= OWNERS_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(owner.clone(), service);
    }
}

/// What an owner runs on all nodes.
#[derive(Clone, Copy, Default)]
struct Busy {
    items: u64,
    /// At least as many as those of its jobs that have several items.
    jobs: usize,
}

/// One owner's part of a round.
pub(crate) struct Share {
    pub owner: Owner,
    pub quota: usize,
    /// Its lanes, each with how many entries to read from its front.
    pub looks: Vec<(LaneId, Arc<Lane>, usize)>,
    pub entries: Vec<(Entry, Arc<Lane>)>,
    /// Jobs, in order, each with the index of its entry.
    pub candidates: Vec<(JobId, usize)>,
    after_small_job: bool,
    /// A lane may have more that would fit than was read of it.
    is_partly_seen: bool,
}

pub(crate) struct Round<'a> {
    pub room: &'a Room,
    pub served: &'a Served,
    pub nodes: &'a [Node],
    /// The most entries of a lane that are read, since a few may have items enough.
    pub depth: usize,
}

impl Round<'_> {
    /// Shares the room among those who own the `open` lanes of the highest priority.
    pub fn plan(&self, mut open: Lanes<'_>, allowance: impl Fn(&Lane) -> u64) -> Vec<Share> {
        open.retain(|(_, lane)| lane.needs.keys().all(|pool| self.room.devices.get(pool) > Some(&0)));
        let top = open.iter().map(|(_, lane)| lane.priority).max();
        open.retain(|(_, lane)| Some(lane.priority) == top);
        let (owners, busy) = (self.by_owner(open), self.busy_owners());
        let busy = |owner| busy.get(owner).copied().unwrap_or_default();
        let claimants: Vec<_> =
            owners.iter().map(|(owner, _)| Claimant { running: busy(owner).items, available: u64::MAX }).collect();

        let share = |(index, quota): (usize, usize)| {
            let ((owner, lanes), mut most) = (&owners[index], 0);
            let busy_jobs = busy(owner).jobs;
            let look = |(id, lane): &(LaneId, &Arc<Lane>)| {
                let allowed = allowance(lane).try_into().unwrap_or(usize::MAX);
                let startable = quota.min(allowed).min(self.room.size_for(lane).max(1));
                most += startable;
                // Jobs that already run items give way to others, so the look goes past them. One more shows the end.
                (*id, Arc::clone(lane), startable.min(self.depth) + if lane.is_active { busy_jobs } else { 0 } + 1)
            };
            Share {
                owner: Owner::clone(owner),
                looks: lanes.iter().map(look).collect(),
                quota: quota.min(most),
                entries: Vec::new(),
                candidates: Vec::new(),
                after_small_job: self.served.0.get(*owner).is_some_and(|last| last.was_for_new_small_job),
                is_partly_seen: false,
            }
        };
        order::quotas(self.room.size(), &claimants).into_iter().map(share).collect()
    }

    /// Whoever was served longest ago comes first.
    fn by_owner<'a>(&self, lanes: Lanes<'a>) -> Vec<(&'a Owner, Lanes<'a>)> {
        let (mut owners, mut places) = (Vec::new(), FxHashMap::default());
        for (id, lane) in lanes {
            let place = *places.entry(&lane.owner).or_insert_with(|| {
                owners.push((&lane.owner, Vec::new()));
                owners.len() - 1
            });
            owners[place].1.push((id, lane));
        }
        owners.sort_by_cached_key(|(owner, _)| self.served.0.get(*owner).map(|last| last.turn));
        owners
    }

    fn busy_owners(&self) -> FxHashMap<&Owner, Busy> {
        let mut owners = FxHashMap::<_, Busy>::default();
        for (terms, count) in self.nodes.iter().flat_map(|node| node.leases.runs()) {
            let busy = owners.entry(&terms.owner).or_default();
            (busy.items, busy.jobs) = (busy.items + count, busy.jobs + usize::from(!terms.is_whole_job));
        }
        owners
    }
}

impl Share {
    /// Takes what was read of each of its lanes, in the order of `looks`, and tells `note` whether each may have more.
    pub fn see(&mut self, fronts: impl Iterator<Item = Vec<Entry>>, mut note: impl FnMut(LaneId, bool)) {
        for ((id, lane, limit), entries) in self.looks.iter().zip(fronts) {
            note(*id, entries.len() == *limit);
            self.is_partly_seen |= entries.len() == *limit;
            self.entries.extend(entries.into_iter().map(|entry| (entry, lane.clone())));
        }
    }

    /// Lists enough jobs to fill the quota, as far as `bytes_left` pays for their parameters.
    pub fn list_candidates(&mut self, room: &Room, nodes: &[Node], bytes_left: &mut usize) {
        self.entries.sort_by_key(|(entry, lane)| order::rank(entry, lane, self.after_small_job));
        let mut idle_wanted = self.quota as u64;
        for (index, (entry, lane)) in self.entries.iter().enumerate() {
            let affordable = (*bytes_left as u64 / entry.bytes.max(1)).max(room.slots.into()).max(1);
            let count = entry.fresh.max(1).min(idle_wanted).min(affordable);
            self.candidates.extend((0..count).map(|offset| (entry.job.plus(offset), index)));
            *bytes_left = bytes_left.saturating_sub((count * entry.bytes) as usize);
            // A job that is running items already gives way to others, so it does not use up the quota.
            if !(lane.is_active && nodes.iter().any(|node| node.leases.holds_items_of(entry.job))) {
                idle_wanted = idle_wanted.saturating_sub(count * entry.items.clamp(1, room.portion()));
            }
            if idle_wanted == 0 || count < entry.fresh || *bytes_left == 0 {
                return;
            }
        }
        // The rest is left to the next round, for the jobs that this one did not see.
        if self.is_partly_seen {
            self.quota = (self.quota - idle_wanted as usize).max(1);
        }
    }
}
