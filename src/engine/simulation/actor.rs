//! A simulated process. It takes the steps of the commit loop in the same order, with made-up attempts for slots.

use super::requests::{Request, TASKS, one_in};
use super::wire::Wire;
use crate::engine::ledger::Ledger;
use crate::engine::turn::report::{End, Reports, Saving};
use crate::model::changes::Changes;
use crate::model::node::{Node, Offer};
use crate::model::room::Room;
use crate::model::shares::Served;
use crate::model::{Checkpoint, Directive, Ending, ErrorCode, Failure, FailureKind, Fence, ItemId, JobId, NodeId};
use crate::model::{Outcome, Product, Result, Span, Submitted, Timestamp};
use crate::runner::{Attempt, Live};
use crate::store::driver::Access;
use bytes::Bytes;
use rustc_hash::FxHashSet;
use std::{collections::BTreeSet, mem::take, time::Duration};

pub const LEASE: Duration = Duration::from_secs(1);

pub struct Actor {
    pub ledger: Ledger,
    pub requests: Vec<Request>,
    pub running: Vec<Attempt>,
    pub frozen_until: Timestamp,
    pub is_leaving: bool,
    /// The attempts among `running` that have been told to stop.
    stopped: BTreeSet<(ItemId, Fence)>,
    reports: Reports,
    recorded: FxHashSet<ItemId>,
    served: Served,
    known_as: Option<NodeId>,
    attends: Vec<JobId>,
}

/// What went into a transaction that succeeded, and what came of it.
#[derive(Debug, Default)]
pub struct Turn {
    pub now: Timestamp,
    /// The node that the process was before the turn.
    pub node: Option<NodeId>,
    /// The node that left of its own accord.
    pub left: Option<NodeId>,
    pub ends: Vec<(ItemId, Fence, Ending)>,
    /// Each with whether it was acknowledged.
    pub checkpoints: Vec<(ItemId, Fence, Bytes, bool)>,
    pub answers: Vec<(Request, Result<Vec<Submitted>>)>,
    pub attempts: Vec<Attempt>,
    /// The node that had all its slots free, looked for work, and found none.
    pub idle: Option<NodeId>,
    pub changes: Changes,
}

/// What an attempt prints, so that a stored outcome shows whose it is.
pub fn output_of(fence: Fence) -> Bytes {
    fence.0.to_string().into()
}

impl Actor {
    /// With no slots it is a client. A node takes the first `tasks` of the tasks.
    pub fn new(wire: &Wire, slots: u32, tasks: usize) -> Self {
        let applicant = (slots > 0).then(|| Node {
            id: NodeId(0),
            process: Default::default(),
            offer: Offer {
                slots,
                tasks: TASKS[..tasks].iter().map(|name| (*name).into()).collect(),
                ..Offer::default()
            },
            attends: Vec::new(),
            feeds: Vec::new(),
            lease: Span(LEASE),
            heartbeat: Timestamp::default(),
            expires: Timestamp::default(),
            leases: Default::default(),
        });
        Self {
            ledger: Ledger::new(wire.store(), applicant),
            requests: Vec::new(),
            running: Vec::new(),
            frozen_until: Timestamp::default(),
            is_leaving: false,
            stopped: Default::default(),
            reports: Reports::default(),
            recorded: Default::default(),
            served: Served::default(),
            known_as: None,
            attends: Vec::new(),
        }
    }

    /// Has one running attempt save a checkpoint, show progress or end.
    pub fn work(&mut self) {
        let Some(index) = fastrand::choice(0..self.running.len()) else { return };
        let Attempt { id, fence, .. } = self.running[index];
        let failed = |kind| Ending::Failed(Failure { fatal: one_in(8), ..Failure::new(kind, "it failed", "") }.into());
        let ending = match fastrand::u8(..24) {
            0..5 => {
                let checkpoint =
                    Checkpoint { state: fastrand::u32(..).to_string().into(), product: Product::default() };
                let reply = tokio::sync::oneshot::channel().0;
                return self.reports.checkpoints.push(Saving { id, fence, checkpoint, reply, is_saved: false });
            }
            5..7 => {
                return drop(self.reports.lives.insert(id, (fence, Live { progress: Some(0.5), output_tail: None })));
            }
            _ if self.stopped.contains(&(id, fence)) && one_in(2) => return,
            _ if self.stopped.contains(&(id, fence)) && one_in(2) => Ending::Interrupted,
            7..10 => failed(FailureKind::Error),
            10 => failed(FailureKind::Timeout),
            11 => failed(FailureKind::Crash),
            12 => Ending::Interrupted,
            13 => Ending::NotStarted,
            14 if one_in(4) => Ending::CannotRun("its program is missing".into()),
            _ => Ending::Done,
        };
        self.end(index, ending);
    }

    pub fn end(&mut self, index: usize, ending: Ending) {
        let attempt = self.running.swap_remove(index);
        self.stopped.remove(&(attempt.id, attempt.fence));
        let product = Product { output: output_of(attempt.fence).into(), ..Product::default() };
        let flag = || one_in(12).then(fastrand::bool);
        let directive = Directive { kill_job: flag(), kill_item: flag(), kill_process: None };
        self.reports.ends.push(End {
            attempt,
            outcome: Outcome { product, ..Outcome::empty(ending) },
            directive,
            _ruling: None,
        });
    }

    /// Looks for what other processes have committed.
    pub fn poll(&mut self) {
        let polled = self.ledger.begin(Access::Read).and_then(|()| self.ledger.commit());
        self.conclude(polled.map(Some));
    }

    /// Gives nothing if the transaction was rolled back. The commit loop leaves out its own work after a failed turn.
    pub fn turn(&mut self, does_own_work: bool) -> Option<Turn> {
        let mut turn = Turn { node: self.known_as, ..Turn::default() };
        let applied = self.apply(&mut turn, does_own_work);
        let edited = self.ledger.edits > 0;
        let committed = applied.and_then(|errands| errands.map(|it| self.ledger.commit().map(|()| it)).transpose());
        let (errands, mut changes) = self.conclude(committed)?;
        turn.changes = changes.pop().filter(|_| edited).unwrap_or_default();
        self.requests = errands;
        if does_own_work {
            let (reports, node) = (&self.reports, self.ledger.my_node());
            turn.ends
                .extend(reports.ends.iter().map(|end| (end.attempt.id, end.attempt.fence, end.outcome.ending.clone())));
            let saved = |saving: &Saving| (saving.id, saving.fence, saving.checkpoint.state.clone(), saving.is_saved);
            turn.checkpoints.extend(reports.checkpoints.iter().map(saved));
            self.known_as = node.map(|node| node.id);
            self.attends = node.map(|node| node.attends.clone()).unwrap_or_default();
            self.recorded.retain(|item| node.is_some_and(|node| node.leases.terms(*item).is_some()));
            self.running.extend(turn.attempts.iter().cloned());
            self.reports.acknowledge();
        }
        self.ledger.tidy();
        Some(turn)
    }

    /// Gives the requests that report its errands done, or nothing if a request was refused half-way.
    fn apply(&mut self, turn: &mut Turn, does_own_work: bool) -> Result<Option<Vec<Request>>> {
        self.ledger.begin(Access::Write { patience: LEASE })?;
        turn.now = self.ledger.now;
        self.ledger.excuse_silent_nodes();
        if !one_in(3) {
            self.ledger.take_over_lost_nodes()?;
        }
        if does_own_work {
            if self.known_as.is_none_or(|id| self.ledger.node(id).is_none()) {
                self.stop(|_| true);
                if !self.is_leaving {
                    self.ledger.rejoin(&self.attends)?;
                }
            }
            self.ledger.record(&mut self.reports, &mut self.recorded)?;
        }
        for index in 0..self.requests.len() {
            let edits = self.ledger.edits;
            match self.requests[index].apply(&mut self.ledger) {
                Err(error) if matches!(error.code(), ErrorCode::Unavailable | ErrorCode::Failed) => return Err(error),
                Err(_) if self.ledger.edits != edits => {
                    self.requests.remove(index);
                    return Ok(None);
                }
                answer => turn.answers.push((self.requests[index].clone(), answer)),
            }
        }
        if !does_own_work {
            return Ok(Some(Vec::new()));
        }
        let errands = self.ledger.do_chores()?;
        self.claim(turn)?;
        Ok(Some(errands.into_iter().map(Request::ErrandDone).collect()))
    }

    fn claim(&mut self, turn: &mut Turn) -> Result<()> {
        let Some((me, slots)) = self.ledger.my_node().map(|node| (node.id, node.offer.slots)) else { return Ok(()) };
        if self.is_leaving {
            turn.left = Some(me);
            return self.ledger.dismiss(me, false);
        }
        // Stale attempts are given no slot, so that a node often takes an item that it is still running.
        let is_held =
            |attempt: &&Attempt| self.ledger.my_node().is_some_and(|it| it.leases.holds(attempt.id, attempt.fence));
        let used: u32 = self.running.iter().filter(is_held).map(|attempt| attempt.request.spec.policy.weight()).sum();
        let ahead = if used <= slots && one_in(6) { fastrand::usize(1..4) } else { 0 };
        let room = Room { slots: slots.saturating_sub(used), ahead, ..Room::default() };
        let mut claimed = self.ledger.claim(room, &mut self.served)?;
        turn.idle = (used == 0 && claimed.attempts.is_empty() && !claimed.is_cut_short).then_some(me);
        turn.attempts = take(&mut claimed.attempts);
        self.recorded.extend(claimed.recorded);
        if one_in(8) {
            self.ledger.tidy_up(me)?;
        }
        self.ledger.node_mut(me).into_iter().for_each(|node| node.beat(turn.now));
        Ok(())
    }

    /// Rolls back unless the transaction succeeded, and stops the attempts that its news calls off.
    fn conclude<T>(&mut self, outcome: Result<Option<T>>) -> Option<(T, Vec<Changes>)> {
        let outcome = outcome.unwrap_or_else(|error| {
            assert_eq!(error.code(), ErrorCode::Unavailable, "a turn failed by itself: {error}");
            None
        });
        if outcome.is_none() {
            self.ledger.rollback();
        }
        let changes = self.ledger.take_gossip().changes;
        for run in changes.iter().flat_map(|changes| &changes.runs).filter(|run| run.change.stops_attempts()) {
            self.stop(|job| run.jobs().any(|stopped| stopped == job));
        }
        Some((outcome?, changes))
    }

    fn stop(&mut self, is_stopped: impl Fn(JobId) -> bool) {
        let attempts = self.running.iter().filter(|attempt| is_stopped(attempt.id.job));
        self.stopped.extend(attempts.map(|attempt| (attempt.id, attempt.fence)));
    }
}
