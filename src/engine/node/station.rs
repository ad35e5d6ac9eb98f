//! The node's side of the commit loop: its heartbeat, its reports and its claims.

use super::floor::Assignment;
use super::{Body, Runnable, Workshop, slot};
use crate::engine::feed::Feeder;
use crate::engine::ledger::{Gossip, Ledger};
use crate::engine::turn::claim::Claimed;
use crate::engine::turn::report::Reports;
use crate::engine::{Engine, Shared};
use crate::model::changes::Change;
use crate::model::node::Node;
use crate::model::room::Room;
use crate::model::shares::Served;
use crate::model::{ItemId, JobId, NodeId, Phase, Result, Timestamp, Work};
use crate::runner::{Attempt, Program};
use rustc_hash::{FxHashMap, FxHashSet};
use std::mem::take;
use std::sync::{Arc, atomic::Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a node is without work before its idle hook is called.
const IDLE_AFTER: Duration = Duration::from_millis(500);

pub(in crate::engine) struct Station {
    shared: Arc<Shared>,
    workshop: Arc<Workshop>,
    threads: Vec<JoinHandle<()>>,
    reports: Reports,
    recorded: FxHashSet<ItemId>,
    served: Served,
    feeder: Feeder,
    /// Typed-in commands by job, so that a job keeps its warm processes.
    commands: FxHashMap<JobId, Arc<Runnable>>,
    /// This node as of the last commit.
    known_as: Option<NodeId>,
    attends: Vec<JobId>,
    beaten: Instant,
    tidied: Instant,
    leased_until: Option<Instant>,
    /// When children were last told that the lease was renewed.
    renewed: Option<Instant>,
    idled: Option<Instant>,
    may_have_work: bool,
    rate_opens_at: Option<Timestamp>,
    must_recheck_jobs: bool,
    is_leaving: bool,
    /// What the turn under way has found and done.
    room: Room,
    claimed: Claimed,
    has_beaten: bool,
}

impl Station {
    pub fn new(shared: &Arc<Shared>) -> Option<Self> {
        Some(Self {
            shared: shared.clone(),
            workshop: shared.workshop.clone()?,
            threads: Vec::new(),
            reports: Reports::default(),
            recorded: FxHashSet::default(),
            served: Served::default(),
            feeder: Feeder::new(),
            commands: FxHashMap::default(),
            known_as: None,
            attends: Vec::new(),
            beaten: Instant::now(),
            tidied: Instant::now(),
            leased_until: None,
            renewed: None,
            idled: None,
            may_have_work: false,
            rate_opens_at: None,
            must_recheck_jobs: false,
            is_leaving: false,
            room: Room::default(),
            claimed: Claimed::default(),
            has_beaten: false,
        })
    }

    /// Every node keeps up with the shortest lease, so that a pause in the log always means an outage.
    fn heartbeat_due(&self, ledger: &Ledger) -> Option<Instant> {
        let interval = ledger.nodes.iter().map(Node::heartbeat_interval).min();
        self.known_as.map(|_| self.beaten + self.renewed.and(interval).unwrap_or_default())
    }

    pub fn wants_turn(&mut self, ledger: &Ledger, store_now: Timestamp) -> bool {
        let now = Instant::now();
        if self.workshop.desk.needs_threads() {
            self.assign(Vec::new());
        }
        self.call_idle_hook(now);
        self.take_up_feeds(ledger);
        if self.workshop.must_renew.swap(false, Ordering::SeqCst) {
            self.renewed = None;
        }
        let (has_reports, is_hungry) = self.workshop.desk.wants(now);
        self.may_have_work |= self.rate_opens_at.take_if(|time| *time <= store_now).is_some();
        has_reports
            || !self.reports.is_empty()
            || self.heartbeat_due(ledger).is_some_and(|due| now >= due)
            || self.known_as.is_some() && (self.must_recheck_jobs || ledger.my_node().is_none())
            || (is_hungry || self.may_have_work && self.workshop.desk.has_room())
                && ledger.open_lanes(store_now).next().is_some()
    }

    pub fn next_deadline(&self, latest: Instant, ledger: &Ledger, looked: Instant) -> Instant {
        let rate = self.rate_opens_at.map(|time| looked + time.since(ledger.now).min(IDLE_AFTER));
        [self.workshop.desk.next_deadline(), self.heartbeat_due(ledger), rate]
            .into_iter()
            .flatten()
            .fold(latest, Instant::min)
    }

    pub fn leave(&mut self) {
        self.is_leaving = true;
    }

    /// The first step of a turn.
    pub fn report(&mut self, ledger: &mut Ledger) -> Result<()> {
        if self.known_as.is_some_and(|id| ledger.node(id).is_none()) {
            self.workshop.desk.stop(|_| true);
            if !self.is_leaving {
                ledger.rejoin(&self.attends)?;
            }
        }
        self.room = self.workshop.desk.collect(&mut self.reports);
        // Until a turn succeeds, the room that it was given is still unfilled.
        self.may_have_work = true;
        ledger.record(&mut self.reports, &mut self.recorded)
    }

    /// The last step of a turn.
    pub fn claim(&mut self, ledger: &mut Ledger) -> Result<()> {
        (self.claimed, self.has_beaten) = (Claimed::default(), false);
        let Some(node) = ledger.my_node() else { return Ok(()) };
        let (me, interval, now) = (node.id, node.heartbeat_interval(), ledger.now);
        if self.is_leaving {
            return ledger.dismiss(me, false);
        }
        if self.must_recheck_jobs {
            let held: Vec<_> = node.leases.items().map(|item| item.job).collect();
            ledger.load(held)?;
            self.workshop.desk.stop(|id| ledger.peek(id).is_none_or(|job| !job.status.phase.is_under_way()));
        }
        self.claimed = ledger.claim(take(&mut self.room), &mut self.served)?;
        if self.tidied.elapsed() >= interval {
            self.tidied = Instant::now();
            ledger.tidy_up(me)?;
        }
        if ledger.will_save_node(me) || self.heartbeat_due(ledger).is_some_and(|due| Instant::now() >= due) {
            self.has_beaten = ledger.node_mut(me).map(|node| node.beat(now)).is_some();
        }
        Ok(())
    }

    /// Acts on a turn that began at `started` and has been committed.
    pub fn committed(&mut self, ledger: &Ledger, started: Instant) {
        let node = ledger.my_node();
        let id = node.map(|node| node.id);
        if self.known_as.is_some() && id.is_some() && self.known_as != id {
            tracing::warn!(
                "this node was silent for longer than its lease, so its items were taken over; it carries on"
            );
        }
        self.known_as = id;
        if let Some(node) = node.filter(|_| self.has_beaten) {
            node.attends.clone_into(&mut self.attends);
            self.renew(node.lease.0, started);
        }
        let Claimed { attempts, recorded, is_cut_short } = take(&mut self.claimed);
        if !self.recorded.is_empty() {
            self.recorded.retain(|item| node.is_some_and(|node| node.leases.terms(*item).is_some()));
        }
        self.recorded.extend(recorded);
        (self.may_have_work, self.must_recheck_jobs, self.rate_opens_at) =
            (is_cut_short, false, ledger.rate_opens_at());
        self.assign(attempts);
        self.take_up_feeds(ledger);
        self.reports.acknowledge();
        if self.is_leaving && self.workshop.desk.await_idle(Duration::ZERO) {
            self.threads.drain(..).for_each(|thread| drop(thread.join()));
        }
    }

    /// The lease is counted from before the turn, and a little short, so that children stop before anyone takes over.
    fn renew(&mut self, lease: Duration, started: Instant) {
        let until = started + lease - lease / 10;
        (self.beaten, self.leased_until) = (started, Some(until));
        if self.renewed.is_none_or(|renewed| renewed + lease / 20 <= started) {
            self.renewed = Some(started);
            self.workshop.supervisor.renew(until);
        }
    }

    fn assign(&mut self, attempts: Vec<Attempt>) {
        let (workshop, claimed, leased_until) = (self.workshop.clone(), Instant::now(), self.leased_until);
        let assign = |attempt: Attempt| Some(Assignment { runnable: self.runnable(&attempt)?, attempt, claimed });
        let assignments: Vec<_> = attempts.into_iter().filter_map(assign).collect();
        for (index, stop) in workshop.desk.assign(assignments, leased_until) {
            match slot::spawn(self.shared.clone(), workshop.clone(), index, stop) {
                Ok(thread) => self.threads.push(thread),
                Err(error) => {
                    tracing::warn!("cannot start a thread for slot {index}: {error}");
                    workshop.desk.withdraw(index);
                }
            }
        }
    }

    fn runnable(&mut self, attempt: &Attempt) -> Option<Arc<Runnable>> {
        match &attempt.request.spec.work {
            Work::Task(name) => self.shared.tasks.get(name)?.runnable.clone(),
            Work::Detached(command) | Work::Foreground(command) => {
                let runnable = self.commands.entry(attempt.id.job).or_insert_with(|| {
                    let program =
                        Program { command: command.clone(), declaration: None, echo: self.workshop.echo.clone() };
                    Arc::new(Runnable { body: Body::Program(program), error_handler: None })
                });
                Some(runnable.clone())
            }
        }
    }

    /// Stops the attempts of jobs that are no longer under way, whoever stopped them.
    pub fn hear(&mut self, gossip: &Gossip) {
        self.may_have_work |= gossip.is_from_others;
        self.must_recheck_jobs |= gossip.has_gap;
        let runs = || gossip.changes.iter().flat_map(|changes| &changes.runs);
        let stopped: FxHashSet<_> =
            runs().filter(|run| run.change.stops_attempts()).flat_map(|run| run.jobs()).collect();
        if !stopped.is_empty() {
            self.workshop.desk.stop(|job| stopped.contains(&job));
        }
        if self.commands.is_empty() && self.workshop.judges.is_empty() {
            return;
        }
        let completed = runs().filter(|run| run.change == Change::Entered(Phase::Completed)).flat_map(|run| run.jobs());
        for job in completed.chain(stopped) {
            self.workshop.judges.dismiss(job);
            self.commands.remove(&job).iter().for_each(|runnable| self.workshop.desk.retire(runnable));
        }
    }

    fn take_up_feeds(&self, ledger: &Ledger) {
        ledger.my_node().iter().for_each(|node| self.feeder.take_up(&self.shared, &node.feeds));
    }

    fn call_idle_hook(&mut self, now: Instant) {
        if let Some(hook) = &self.workshop.idle_hook
            && let Some(since) = self.workshop.desk.idle_since().filter(|since| now >= *since + IDLE_AFTER)
            && self.idled.replace(since) != Some(since)
        {
            let (hook, engine) = (hook.clone(), Engine::within(&self.shared));
            self.shared.runtime.spawn(async move { hook(engine).await });
        }
    }
}
