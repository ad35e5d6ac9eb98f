//! Hands ready items to this process's node, in the order that the model sets.

use crate::engine::ledger::Ledger;
use crate::model::item::Stage;
use crate::model::lease::Terms;
use crate::model::node::Node;
use crate::model::order::{self, Claimant, Entry, Lane, LaneId, Route};
use crate::model::room::{AHEAD_BYTES, Room};
use crate::model::shares::{Owner, Round, Served, Service, Share};
use crate::model::{Fence, ItemId, JobId, NodeId, Result, Timestamp};
use crate::runner::Attempt;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{ffi::OsStr, iter::successors, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

const ROUNDS_PER_TURN: usize = 16;
/// How far the first round looks into a lane, past the free slots. Each later round looks eight times as far.
const FIRST_DEPTH: usize = 64;

#[derive(Default)]
pub(crate) struct Claimed {
    pub attempts: Vec<Attempt>,
    /// The items among them that have a record.
    pub recorded: Vec<ItemId>,
    /// The turn's bounds were reached while there was still room and work.
    pub is_cut_short: bool,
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
        let (me, passed, claimed) = (node.id, FxHashSet::default(), Claimed::default());
        let mut claimer = Claimer { ledger: self, me, room, served, passed, bytes_left: AHEAD_BYTES, claimed };
        for depth in successors(Some(FIRST_DEPTH), |depth| Some(depth.saturating_mul(8))).take(ROUNDS_PER_TURN) {
            if claimer.room.size() == 0 || !claimer.round(depth)? {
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
    fn round(&mut self, depth: usize) -> Result<bool> {
        let mut shares = self.read_lanes(self.room.slots as usize + depth)?;
        if shares.is_empty() {
            return Ok(false);
        }
        shares.iter_mut().for_each(|share| share.list_candidates(&self.room, &self.ledger.nodes, &mut self.bytes_left));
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

    fn read_lanes(&mut self, depth: usize) -> Result<Vec<Share>> {
        let ledger = &mut *self.ledger;
        let open = ledger.open_lanes(ledger.now).filter(|(id, _)| !self.passed.contains(id)).collect();
        let round = Round { room: &self.room, served: self.served, nodes: &ledger.nodes, depth };
        let mut shares = round.plan(open, |lane| ledger.head.allowance(lane, ledger.now));
        let limits: Vec<_> = shares.iter().flat_map(|share| &share.looks).map(|(id, _, limit)| (*id, *limit)).collect();
        if !limits.is_empty() {
            ledger.lanes.flush(&mut ledger.store)?;
        }
        let mut fronts = ledger.store.lane_fronts(&limits)?.into_iter();
        for share in &mut shares {
            share.see(&mut fronts, |lane, has_more| ledger.lanes.set_lively(lane, has_more));
        }
        Ok(shares)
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
        self.served.note(owner, Service { turn: fence.0, was_for_new_small_job });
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
