//! Lets nodes join and leave, and takes over from those that are lost.

use crate::engine::ledger::Ledger;
use crate::engine::liveness;
use crate::model::node::Node;
use crate::model::settle::{Circumstances, Settlement};
use crate::model::{Directive, Ending, InputState, ItemId, JobId, NodeId, Outcome, Reason, Result, Timestamp};

impl Ledger {
    /// Registers this process as a node, if it is able to be one and is not one already.
    pub fn join(&mut self) -> Option<NodeId> {
        if self.my_node().is_none() {
            let mut node = self.applicant.clone()?;
            self.head.last_node += 1;
            node.id = NodeId(self.head.last_node);
            node.beat(self.now);
            self.me = Some(node.id);
            self.nodes.push(node);
            self.node_mut(self.me?);
        }
        self.me
    }

    /// Makes this process's node one of those that run a foreground job.
    pub fn attend(&mut self, job: JobId) {
        if let Some(node) = self.join().and_then(|me| self.node_mut(me))
            && !node.attends.contains(&job)
        {
            node.attends.push(job);
        }
    }

    /// The other nodes whose items are to be taken over, if it is now `now`.
    pub fn lost_nodes(&self, now: Timestamp) -> impl Iterator<Item = NodeId> {
        let is_lost = move |node: &&Node| {
            Some(node.id) != self.me
                && node.is_lost(
                    liveness::of(&node.process, self.now.since(node.heartbeat)),
                    node.is_irreplaceable(self.nodes.iter()),
                    now,
                )
        };
        self.nodes.iter().filter(is_lost).map(|node| node.id)
    }

    pub fn excuse_silent_nodes(&mut self) {
        let (last_commit, now) = (self.head.at, self.now);
        let excused = self.nodes.iter_mut().filter_map(|node| node.excuse_silence(last_commit, now).then_some(node.id));
        for id in excused.collect::<Vec<_>>() {
            self.node_mut(id);
        }
    }

    pub fn take_over_lost_nodes(&mut self) -> Result<()> {
        for id in self.lost_nodes(self.now).collect::<Vec<_>>() {
            self.dismiss(id, true)?;
        }
        Ok(())
    }

    /// Removes a node, and frees whatever it still holds.
    pub fn dismiss(&mut self, id: NodeId, is_lost: bool) -> Result<()> {
        let Some(node) = self.node(id).cloned() else { return Ok(()) };
        let held: Vec<_> = node.leases.items().collect();
        // Before the node goes, since a fresh job's phase is read from its leases.
        self.load(held.iter().map(|item| item.job).chain(node.attends.iter().copied()))?;
        self.load_items(held.iter().copied())?;
        self.remove_node(id)?;
        if is_lost && !held.is_empty() && !node.is_irreplaceable(self.nodes.iter()) {
            tracing::warn!("node {} is lost; its {} items will run again", node.name(), held.len());
        }
        for item in held {
            self.free(item, &node.name(), is_lost)?;
        }
        node.feeds.iter().try_for_each(|job| self.set_feed_due(*job, Some(std::time::Duration::ZERO)))?;
        let last_seen = if is_lost { node.heartbeat } else { self.now };
        node.attends.iter().try_for_each(|job| self.stop_attending(*job, id, last_seen))?;
        self.lanes.close_empty(&mut self.store, &mut self.head)
    }

    fn free(&mut self, id: ItemId, node: &str, is_lost: bool) -> Result<()> {
        if !self.keeps_items(id.job) {
            return self.end_unrecorded_attempt(id.job);
        }
        let kind = self.job(id.job)?.spec().inputs.clone();
        let input = kind.map(|kind| self.input(id).map(|input| kind.describe(&input))).transpose()?.unwrap_or_default();
        let circumstances =
            Circumstances { node, input: &|| input.clone(), directive: Directive::default(), jitter: 0.0 };
        let now = self.now;
        self.change_item(id, |job, item, totals| {
            let settlement = Settlement { job, item, number: id.item, totals, now };
            if is_lost {
                settlement.take_over(&circumstances);
            } else {
                settlement.record(&Outcome::empty(Ending::Interrupted), &circumstances);
            }
        })
    }

    /// A foreground job that nobody attends is suspended, and an input whose reader has gone is cut.
    fn stop_attending(&mut self, id: JobId, node: NodeId, last_seen: Timestamp) -> Result<()> {
        let Some(status) = self.peek(id).map(|job| &job.status) else { return Ok(()) };
        let is_abandoned = status.phase.is_under_way() && !self.nodes.iter().any(|other| other.attends.contains(&id));
        let is_cut = status.input == InputState::Open && status.extra().feeder == Some(node);
        if !is_abandoned && !is_cut {
            return Ok(());
        }
        self.change(id, |job| {
            if is_abandoned {
                job.suspend(Reason::Abandoned, last_seen);
            }
            if is_cut {
                job.status.input = InputState::Cut;
            }
        })
    }

    /// Comes back under a new number after this node was taken for lost, and goes on with its foreground jobs.
    pub fn rejoin(&mut self, attended: &[JobId]) -> Result<()> {
        self.join();
        for &id in attended {
            let Some(job) = self.find(id)? else { continue };
            if job.status.reason == Some(Reason::Abandoned) {
                self.resume(id)?;
            }
            self.attend(id);
        }
        Ok(())
    }

    /// The upkeep that goes with a heartbeat.
    pub fn tidy_up(&mut self, me: NodeId) -> Result<()> {
        let mut attends = self.node(me).map(|node| node.attends.clone()).unwrap_or_default();
        self.load(attends.iter().copied())?;
        // A foreground run may still be printing its last job, which is not deleted while it is attended.
        let last = attends.pop_if(|_| self.node(me).is_some_and(Node::is_foreground_only));
        attends.retain(|id| {
            self.peek(*id).is_some_and(|job| !job.status.phase.is_finished() || job.status.input == InputState::Open)
        });
        attends.extend(last);
        self.node_mut(me).into_iter().for_each(|node| node.attends = std::mem::take(&mut attends));
        self.lanes.close_empty(&mut self.store, &mut self.head)
    }
}
