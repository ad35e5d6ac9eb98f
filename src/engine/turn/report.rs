//! Records what a node's attempts report, each only if its lease is still held.

use crate::engine::ledger::Ledger;
use crate::model::settle::{Circumstances, Settlement};
use crate::model::timer::{Chore, Timer};
use crate::model::{Checkpoint, Directive, Error, ErrorCode, Fence, ItemId, JobId, Outcome, Product, Result};
use crate::runner::{Attempt, Live};
use bstr::ByteSlice;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::oneshot;

/// What a node has yet to commit. It is kept until a turn succeeds.
#[derive(Default)]
pub(crate) struct Reports {
    pub checkpoints: Vec<Saving>,
    pub lives: FxHashMap<ItemId, (Fence, Live)>,
    pub ends: Vec<End>,
}

pub(crate) struct Saving {
    pub id: ItemId,
    pub fence: Fence,
    pub checkpoint: Checkpoint,
    pub reply: oneshot::Sender<Result<()>>,
    pub is_saved: bool,
}

pub(crate) struct End {
    pub attempt: Attempt,
    pub outcome: Outcome,
    pub directive: Directive,
    /// Dropped once the end is committed, for a slot that waits to see its failure ruled on.
    pub _ruling: Option<oneshot::Sender<()>>,
}

impl End {
    /// An end that needs no ruling.
    pub fn new(attempt: Attempt, outcome: Outcome) -> Self {
        Self { attempt, outcome, directive: Directive::default(), _ruling: None }
    }
}

impl Reports {
    pub fn is_empty(&self) -> bool {
        self.checkpoints.is_empty() && self.lives.is_empty() && self.ends.is_empty()
    }

    pub fn absorb(&mut self, newer: &mut Self) {
        if self.is_empty() {
            return std::mem::swap(self, newer);
        }
        self.checkpoints.append(&mut newer.checkpoints);
        self.lives.extend(newer.lives.drain());
        self.ends.append(&mut newer.ends);
    }

    /// Tells those who wait that their reports are committed.
    pub fn acknowledge(&mut self) {
        for Saving { id, reply, is_saved, .. } in self.checkpoints.drain(..) {
            let _ = reply.send(if is_saved { Ok(()) } else { Err(lease_lost(id)) });
        }
        self.lives.clear();
        self.ends.clear();
    }
}

fn lease_lost(id: ItemId) -> Error {
    Error::new(ErrorCode::LeaseLost, format!("this attempt no longer holds item {} of job {}", id.item, id.job))
}

impl Ledger {
    /// `recorded` has at least those of this node's items that have a record, so that no others are looked for.
    pub fn record(&mut self, reports: &mut Reports, recorded: &mut FxHashSet<ItemId>) -> Result<()> {
        let running = || reports.checkpoints.iter().map(|saving| saving.id).chain(reports.lives.keys().copied());
        recorded.extend(running());
        let ids = || running().chain(reports.ends.iter().map(|end| end.attempt.id));
        self.load(ids().map(|id| id.job))?;
        self.load_items(ids().filter(|id| recorded.contains(id)))?;

        for saving in &mut reports.checkpoints {
            saving.is_saved = self.save_checkpoint(saving)?;
        }
        for (id, (fence, live)) in &reports.lives {
            if self.may_write(*id, *fence) {
                self.change_item(*id, |_, item, _| {
                    let past = item.past_mut();
                    past.progress = live.progress.or(past.progress);
                    past.live_output =
                        live.output_tail.as_ref().map(|tail| tail.to_str_lossy().into()).or(past.live_output.take());
                })?;
            }
        }
        let node =
            self.applicant.as_ref().filter(|_| !reports.ends.is_empty()).map(|node| node.name()).unwrap_or_default();
        reports.ends.iter().try_for_each(|end| self.record_end(end, &node))
    }

    fn may_write(&self, id: ItemId, fence: Fence) -> bool {
        self.my_node().is_some_and(|node| node.leases.holds(id, fence)) && self.keeps_items(id.job)
    }

    fn save_checkpoint(&mut self, Saving { id, fence, checkpoint, .. }: &Saving) -> Result<bool> {
        if !self.may_write(*id, *fence) {
            return self.discard(id.job, &checkpoint.product).map(|()| false);
        }
        self.change_item(*id, |job, item, _| {
            // A later checkpoint or the outcome may leave some of these files behind.
            if checkpoint.product.file_keys().next().is_some() {
                job.status.extra_mut().has_stray_files = true;
            }
            item.past_mut().checkpoint = Some(checkpoint.clone());
            true
        })
    }

    fn record_end(&mut self, End { attempt, outcome, directive, .. }: &End, node: &str) -> Result<()> {
        let (id, now) = (attempt.id, self.now);
        let was_held =
            self.me.and_then(|me| self.node_mut(me)).is_some_and(|node| node.leases.release(id, attempt.fence));
        if !was_held || !self.keeps_items(id.job) {
            if was_held {
                self.end_unrecorded_attempt(id.job)?;
            }
            return self.discard(id.job, &outcome.product);
        }
        let input = || {
            attempt.request.spec.inputs.as_ref().zip(attempt.input.as_ref()).map(|(kind, input)| kind.describe(input))
        };
        let circumstances = Circumstances {
            node,
            input: &|| input().unwrap_or_default(),
            directive: *directive,
            jitter: fastrand::f64(),
        };
        let retry_at = self.change_item(id, |job, item, totals| {
            Settlement { job, item, number: id.item, totals, now }.record(outcome, &circumstances);
            item.past.as_ref()?.retry_at
        })?;
        if let Some(due) = retry_at {
            self.set_timer(Timer { due, job: id.job, chore: Chore::Requeue, item: id.item });
        }
        Ok(())
    }

    /// Sees to it that the files of a refused report are deleted.
    fn discard(&mut self, job: JobId, product: &Product) -> Result<()> {
        if product.file_keys().next().is_none() {
            return Ok(());
        }
        if self.keeps_items(job) {
            return self.change(job, |job| job.status.extra_mut().has_stray_files = true);
        }
        self.set_timer(Timer::new(self.now, job, Chore::TidyFiles));
        Ok(())
    }
}
