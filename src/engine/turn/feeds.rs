//! Hands the feeding of a pipeline's step to one node at a time, and records what that node has copied.

use crate::engine::ledger::Ledger;
use crate::model::pipeline::feed::{Cursor, Feeding};
use crate::model::{Error, ErrorCode, JobId, Phase, Reason, Request, Result};
use bytes::Bytes;
use std::time::Duration;

const FEEDS_PER_NODE: usize = 1_000;
/// The wait before another try, when no node has the step's task or the store has failed.
const PAUSE: Duration = Duration::from_secs(1);

impl Ledger {
    /// Picks a node that has the step's task: this one if it can, since it need not be told.
    pub(super) fn assign_feed(&mut self, id: JobId) -> Result<()> {
        let task = self.job(id)?.spec().account().to_owned();
        let able =
            self.nodes.iter().filter(|node| node.offer.tasks.contains(&*task) && node.feeds.len() < FEEDS_PER_NODE);
        let chosen = able.min_by_key(|node| (Some(node.id) != self.me, node.feeds.len())).map(|node| node.id);
        let is_assigned = chosen.and_then(|node| self.node_mut(node)).map(|node| node.feeds.push(id)).is_some();
        self.set_feed_due(id, (!is_assigned).then_some(PAUSE))
    }

    /// With a wait, has a node looked for after it.
    pub(super) fn set_feed_due(&mut self, id: JobId, wait: Option<Duration>) -> Result<()> {
        let due = wait.map(|wait| self.now + wait);
        if self.find(id)?.is_some_and(|job| job.status.extra().feeding.is_some()) {
            self.change(id, |job| job.status.extra_mut().feeding.iter_mut().for_each(|feeding| feeding.due = due))?;
        }
        Ok(())
    }

    /// Refuses a write from a node that no longer has the feed, or for a job that has been stopped.
    fn held_feed(&mut self, id: JobId) -> Result<Feeding> {
        let is_mine = self.my_node().is_some_and(|node| node.feeds.contains(&id));
        let status = self.find(id)?.map(|job| &job.status).filter(|status| is_mine && status.phase.is_under_way());
        status.and_then(|status| status.extra().feeding).ok_or_else(|| lost(id))
    }

    /// Adds the items that lie between two places, unless the job has got past the first.
    pub fn feed_items(&mut self, id: JobId, from: Cursor, to: Cursor, items: &[Bytes]) -> Result<()> {
        let feeding = self.held_feed(id)?;
        if feeding.read_to != from {
            return Err(lost(id));
        }
        self.append_items(id, items)?;
        self.change(id, |job| job.status.extra_mut().feeding = Some(Feeding { read_to: to, ..feeding }))
    }

    /// Lets the job go ahead, with the request that has its files.
    pub fn finish_feed(&mut self, id: JobId, request: Request) -> Result<()> {
        self.held_feed(id)?;
        self.swap_uploads(&[], &request.spec.uploads);
        self.change_request(id, request)?;
        self.change(id, |job| job.status.extra_mut().feeding = None)?;
        self.release_feed(id, Duration::ZERO)
    }

    /// Ends the job if what it was to take is at fault. After any other failure, feeding carries on later.
    pub fn fail_feed(&mut self, id: JobId, error: &Error) -> Result<()> {
        if error.code() == ErrorCode::Invalid && self.held_feed(id).is_ok() {
            let (reason, now) = (Reason::CannotRun(error.to_string()), self.now);
            self.change(id, |job| job.end(Phase::Error, Some(reason), now))?;
        }
        let is_store_at_fault = matches!(error.code(), ErrorCode::Unavailable | ErrorCode::Failed);
        self.release_feed(id, if is_store_at_fault { PAUSE } else { Duration::ZERO })
    }

    fn release_feed(&mut self, id: JobId, wait: Duration) -> Result<()> {
        let Some(me) = self.my_node().filter(|node| node.feeds.contains(&id)).map(|node| node.id) else {
            return Ok(());
        };
        self.node_mut(me).into_iter().for_each(|node| node.feeds.retain(|other| *other != id));
        self.set_feed_due(id, Some(wait))
    }
}

fn lost(id: JobId) -> Error {
    Error::new(ErrorCode::LeaseLost, format!("this node no longer feeds job {id}"))
}
