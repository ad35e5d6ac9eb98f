//! Hands ready items to this process's node, in the order that the model sets.

use crate::engine::ledger::Ledger;
use crate::model::item::Stage;
use crate::model::lease::Terms;
use crate::model::node::Node;
use crate::model::order::{self, Claimant, Entry, Lane, LaneId, Route};
use crate::model::room::{AHEAD_BYTES, Room};
use crate::model::{Fence, ItemId, JobId, NodeId, Result, Timestamp};
use crate::runner::Attempt;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

const ROUNDS_PER_TURN: usize = 16;
const OWNERS_REMEMBERED: usize = 100_000;

type Owner = Option<Arc<str>>;

/// How this node last served each owner, so that owners, and their jobs, that run equally many items take turns.
#[derive(Default)]
pub(crate) struct Served(FxHashMap<Owner, Service>);

#[derive(Clone, Copy)]
struct Service {
    turn: u64,
    was_for_new_small_job: bool,
}

#[derive(Default)]
pub(crate) struct Claimed {
    pub attempts: Vec<Attempt>,
    /// The items among them that have a record.
    pub recorded: Vec<ItemId>,
    /// The turn's bounds were reached while there was still room and work.
    pub is_cut_short: bool,
}

/// One owner's part of a round.
struct Share {
    owner: Owner,
    quota: usize,
    /// A bound on how many of the owner's jobs already run items.
    busy_jobs: usize,
    entries: Vec<(Entry, Arc<Lane>)>,
    /// Jobs, in order, each with the index of its entry.
    candidates: Vec<(JobId, usize)>,
}

/// What is kept of a job with many items, or with one that is due, while it is served.
#[derive(Default)]
struct Serving {
    /// It goes to the back of the line once, however many items it gets.
    position: Option<u64>,
    due: Vec<ItemId>,
}

struct Claimer<'a> {
    ledger: &'a mut Ledger,
    me: NodeId,
    room: Room,
    served: &'a mut Served,
    /// Lanes whose next item does not fit.
    passed: FxHashSet<LaneId>,
    bytes_left: usize,
    claimed: Claimed,
}

impl Ledger {
    pub fn claim(&mut self, room: Room, served: &mut Served) -> Result<Claimed> {
        let Some(node) = self.my_node().filter(|node| node.leases.runs().all(|(terms, _)| !terms.is_alone)) else {
            return Ok(Claimed::default());
        };
        if served.0.len() > OWNERS_REMEMBERED {
            served.0.clear();
        }
        let (me, passed, claimed) = (node.id, FxHashSet::default(), Claimed::default());
        let mut claimer = Claimer { ledger: self, me, room, served, passed, bytes_left: AHEAD_BYTES, claimed };
        for _ in 0..ROUNDS_PER_TURN {
            if claimer.room.size() == 0 || !claimer.round()? {
                return Ok(claimer.claimed);
            }
        }
        Ok(Claimed { is_cut_short: true, ..claimer.claimed })
    }

    /// The lanes that may have something for this node to start at `now`.
    pub fn open_lanes(&self, now: Timestamp) -> impl Iterator<Item = (LaneId, &Arc<Lane>)> {
        let node = self.my_node();
        let is_open =
            move |lane: &Lane| node.is_some_and(|node| can_run(node, lane)) && self.head.allowance(lane, now) > 0;
        self.lanes.lively().filter(move |(_, lane)| is_open(lane))
    }

    /// When a task's rate limit next lets this node start an item that it now holds back.
    pub fn rate_opens_at(&self) -> Option<Timestamp> {
        let node = self.my_node()?;
        self.head.rate_opens_at(|task| node.offer.tasks.contains(task), self.now)
    }
}

fn can_run(node: &Node, lane: &Lane) -> bool {
    let has_folder = || match &lane.route {
        Route::Folder(Some(folder)) => Path::new(OsStr::from_bytes(folder)).is_dir(),
        _ => true,
    };
    node.is_on_route(&lane.route) && node.is_big_enough_for(lane) && has_folder()
}

impl Claimer<'_> {
    /// Shares the room among the owners at the highest priority. Says whether there was any lane to look in.
    fn round(&mut self) -> Result<bool> {
        let mut shares = self.read_lanes()?;
        if shares.is_empty() {
            return Ok(false);
        }
        shares.iter_mut().for_each(|share| self.list_candidates(share));
        self.ledger.load(shares.iter().flat_map(|share| &share.candidates).map(|(job, _)| *job))?;
        for share in &shares {
            self.serve(share)?;
            self.update_entries(share);
        }
        if self.bytes_left == 0 {
            self.room.ahead = 0;
        }
        Ok(true)
    }

    /// The open lanes of the highest priority, by owner, with whoever was served longest ago first.
    fn lanes_by_owner(&self) -> Vec<Vec<(LaneId, Arc<Lane>)>> {
        let has_devices = |lane: &Lane| lane.needs.keys().all(|pool| self.room.devices.get(pool) > Some(&0));
        let open =
            self.ledger.open_lanes(self.ledger.now).filter(|(id, lane)| !self.passed.contains(id) && has_devices(lane));
        let mut lanes: Vec<_> = open.collect();
        let top = lanes.iter().map(|(_, lane)| lane.priority).max();
        lanes.retain(|(_, lane)| Some(lane.priority) == top);
        let (mut owners, mut places) = (Vec::<Vec<_>>::new(), FxHashMap::default());
        for (id, lane) in lanes {
            let place = *places.entry(&lane.owner).or_insert(owners.len());
            owners.resize_with(owners.len().max(place + 1), Vec::new);
            owners[place].push((id, lane.clone()));
        }
        owners.sort_by_cached_key(|lanes| self.served.0.get(&lanes[0].1.owner).map(|last| last.turn));
        owners
    }

    fn read_lanes(&mut self) -> Result<Vec<Share>> {
        let owners = self.lanes_by_owner();
        // For each owner, the items that it runs on all nodes, and a bound on how many of its jobs those are.
        let mut busy = FxHashMap::<&Owner, (u64, usize)>::default();
        for (terms, count) in self.ledger.nodes.iter().flat_map(|node| node.leases.runs()) {
            let (items, jobs) = busy.entry(&terms.owner).or_default();
            (*items, *jobs) = (*items + count, *jobs + usize::from(!terms.is_whole_job));
        }
        let busy: Vec<_> =
            owners.iter().map(|lanes| busy.get(&lanes[0].1.owner).copied().unwrap_or_default()).collect();
        let claimants: Vec<_> =
            busy.iter().map(|(running, _)| Claimant { running: *running, available: u64::MAX }).collect();
        let quotas = order::quotas(self.room.size(), &claimants);

        let (mut shares, mut limits, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for (index, quota) in quotas {
            let (mut most, owner) = (0, owners[index][0].1.owner.clone());
            for (id, lane) in &owners[index] {
                let allowance = self.ledger.head.allowance(lane, self.ledger.now).try_into().unwrap_or(usize::MAX);
                let startable = quota.min(allowance).min(self.room.size_for(lane).max(1));
                most += startable;
                // Jobs that already run items give way to others, so the look goes past them. One more shows the end.
                limits.push((*id, startable + if lane.is_active { busy[index].1 } else { 0 } + 1));
                sources.push((shares.len(), lane));
            }
            shares.push(Share {
                owner,
                quota: quota.min(most),
                busy_jobs: busy[index].1,
                entries: Vec::new(),
                candidates: Vec::new(),
            });
        }
        let ledger = &mut *self.ledger;
        if !limits.is_empty() {
            ledger.lanes.flush(&mut ledger.store)?;
        }
        for ((entries, (id, limit)), (share, lane)) in
            ledger.store.lane_fronts(&limits)?.into_iter().zip(limits).zip(sources)
        {
            ledger.lanes.set_lively(id, entries.len() == limit);
            shares[share].entries.extend(entries.into_iter().map(|entry| (entry, lane.clone())));
        }
        Ok(shares)
    }

    fn list_candidates(&mut self, share: &mut Share) {
        let after_small_job = self.served.0.get(&share.owner).is_some_and(|last| last.was_for_new_small_job);
        share.entries.sort_by_key(|(entry, lane)| order::rank(entry, lane, after_small_job));
        let (mut idle_wanted, mut busy_jobs) = (share.quota as u64, share.busy_jobs);
        for (index, (entry, lane)) in share.entries.iter().enumerate() {
            let affordable = (self.bytes_left as u64 / entry.bytes.max(1)).max(self.room.slots.into()).max(1);
            let count = entry.fresh.max(1).min(idle_wanted).min(affordable);
            share.candidates.extend((0..count).map(|offset| (entry.job.plus(offset), index)));
            self.bytes_left = self.bytes_left.saturating_sub((count * entry.bytes) as usize);
            // A job in an active lane may be running items already, and then does not use up the quota.
            if lane.is_active && busy_jobs > 0 {
                busy_jobs -= 1;
            } else {
                idle_wanted = idle_wanted.saturating_sub(count * entry.items.clamp(1, self.room.portion()));
            }
            if idle_wanted == 0 || count < entry.fresh || self.bytes_left == 0 && !share.candidates.is_empty() {
                break;
            }
        }
    }

    /// What a candidate has to offer. A job that has gained a status is no longer part of its run.
    fn claimant(&self, job: JobId, entry: &Entry) -> Claimant {
        let job = self.ledger.peek(job).filter(|job| job.is_fresh == (entry.fresh > 0));
        job.map_or(Claimant { running: 0, available: 0 }, |job| Claimant {
            running: job.status.counts.running,
            available: job.status.available().min(job.rate_allowance(self.ledger.now)),
        })
    }

    fn serve(&mut self, share: &Share) -> Result<()> {
        let claimants: Vec<_> =
            share.candidates.iter().map(|(job, entry)| self.claimant(*job, &share.entries[*entry].0)).collect();
        let (first, mut serving) = (self.claimed.attempts.len(), FxHashMap::default());
        let mut is_alone = false;
        for pick in order::share(share.quota, &claimants) {
            let (job, entry) = share.candidates[pick];
            let (entry, lane) = &share.entries[entry];
            if self.room.size_for(lane) == 0 {
                self.room.reserve_for(lane);
                self.passed.insert(entry.lane);
            } else if self.ledger.peek(job).is_some_and(|job| self.ledger.head.lets_start(job, self.ledger.now)) {
                is_alone |= self.start(job, lane, share.quota, &mut serving)?;
            }
        }
        self.grant(first, &share.owner, is_alone);
        for (job, entry) in &share.candidates {
            if share.entries[*entry].0.fresh == 0 {
                self.hold_if_rate_is_spent(*job)?;
            }
        }
        Ok(())
    }

    /// Claims the job's next item, and says whether that must run alone.
    fn start(&mut self, id: JobId, lane: &Lane, quota: usize, serving: &mut FxHashMap<JobId, Serving>) -> Result<bool> {
        let (now, ledger) = (self.ledger.now, &mut *self.ledger);
        let job = ledger.job(id)?;
        let (request, counts, pardon) = (job.request.clone(), job.status.counts, job.status.extra().pardon);
        let mut attempt = Attempt {
            id: id.item(counts.handed + 1),
            number: 1,
            fence: Fence(ledger.head.turn + 1),
            request,
            input: None,
            checkpoint: None,
            is_suspect: false,
        };
        let position = (counts.total > 1)
            .then(|| *serving.entry(id).or_default().position.get_or_insert_with(|| ledger.head.back_of_the_line()));
        let mut is_alone = false;
        if counts.due == 0 {
            ledger.change(id, |job| job.hand_out(None, position, now))?;
        } else {
            let items = &mut serving.entry(id).or_default().due;
            if items.is_empty() {
                items.extend(ledger.load_items_at(id, Stage::Due, quota)?.into_iter().rev());
            }
            let Some((next, item)) = items.pop().and_then(|next| Some((next, ledger.peek_item(next)?))) else {
                return Ok(false);
            };
            is_alone = item.runs_alone(pardon);
            if is_alone
                && (!self.claimed.attempts.is_empty() || ledger.my_node().is_some_and(|node| node.leases.count() > 0))
            {
                self.room = Room::default();
                return Ok(false);
            }
            (attempt.id, attempt.number) = (next, item.attempts.saturating_add(1));
            (attempt.checkpoint, attempt.is_suspect) =
                (item.checkpoint().cloned().map(Box::new), item.is_suspect(pardon));
            ledger.change_item(next, |job, item, _| job.hand_out(Some(item), position, now))?;
            self.claimed.recorded.push(next);
        }
        ledger.head.spend_rate(lane.account(), now);
        if attempt.request.spec.inputs.is_some() {
            let input = ledger.input(attempt.id)?;
            self.bytes_left = self.bytes_left.saturating_sub(input.len());
            attempt.input = Some(input);
        }
        self.room.take(lane);
        if is_alone {
            self.room = Room::default();
        } else if self.bytes_left == 0 && attempt.input.is_some() {
            self.room.ahead = 0;
        }
        self.claimed.attempts.push(attempt);
        Ok(is_alone)
    }

    /// Leases the attempts from index `first` on.
    fn grant(&mut self, first: usize, owner: &Owner, is_alone: bool) {
        let (attempts, since) = (&self.claimed.attempts[first..], self.ledger.now);
        let Some(last) = attempts.last() else { return };
        let (fence, was_for_new_small_job) = (last.fence, last.input.is_none() && last.number == 1);
        self.served.0.insert(owner.clone(), Service { turn: fence.0, was_for_new_small_job });
        for is_whole_job in [true, false] {
            let alike = attempts.iter().filter(|attempt| attempt.input.is_none() == is_whole_job);
            let mut ids: Vec<_> = alike.map(|attempt| attempt.id).collect();
            ids.sort_unstable();
            if let Some(node) = self.ledger.node_mut(self.me) {
                node.leases.grant(ids, &Terms { fence, since, owner: owner.clone(), is_whole_job, is_alone });
            }
        }
    }

    fn hold_if_rate_is_spent(&mut self, id: JobId) -> Result<()> {
        let now = self.ledger.now;
        if self.ledger.peek(id).is_some_and(|job| job.status.available() > 0 && job.rate_allowance(now) == 0) {
            self.ledger.change(id, |job| {
                let extra = job.status.extra_mut();
                extra.not_before = Some(extra.meter.opens_at());
            })?;
        }
        Ok(())
    }

    /// Shortens runs by the jobs at their front that are taken or gone. Other entries move with their jobs.
    fn update_entries(&mut self, share: &Share) {
        for group in share.candidates.chunk_by(|one, next| one.1 == next.1) {
            let entry = share.entries[group[0].1].0;
            let used = group.iter().take_while(|(job, _)| self.claimant(*job, &entry).available == 0).count() as u64;
            if entry.fresh > 0 && used > 0 {
                self.ledger.edits += 1;
                self.ledger.lanes.remove(entry);
                if used < entry.fresh {
                    let job = entry.job.plus(used);
                    self.ledger.lanes.add(Entry {
                        job,
                        position: order::position_of_run(job),
                        fresh: entry.fresh - used,
                        ..entry
                    });
                }
            }
        }
        for (entry, _) in &share.entries {
            if !self.ledger.lanes.is_removed(*entry) {
                self.ledger.lanes.set_lively(entry.lane, true);
            }
        }
    }
}
