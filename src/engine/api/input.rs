//! Giving jobs more items than come with their submission, or than fit in one turn.

use super::submit::{Answer, Batch};
use crate::engine::calls::closed;
use crate::engine::submission::to_json_items;
use crate::engine::{Cost, Engine};
use crate::model::{InputKind, InputState, JobId, Result};
use bytes::Bytes;
use serde::Serialize;
use std::{mem::take, sync::Arc};
use tokio::sync::oneshot;

/// Items past this much are committed in several turns.
const STAGE_ITEMS: usize = 65_536;
const STAGE_BYTES: usize = 4 << 20;

impl Engine {
    /// Adds items to a job whose input is [open](crate::Submission::open_input), and gives how many it then has.
    pub async fn add_items(&self, job: JobId, items: impl IntoIterator<Item = impl Serialize>) -> Result<u64> {
        self.add_raw_items(job, to_json_items(items)?).await
    }

    /// Takes items that are already bytes of the job's kind.
    pub(crate) async fn add_raw_items(&self, job: JobId, items: Vec<Bytes>) -> Result<u64> {
        let spec = self.read_job(job, |_, job| Ok(job.spec().clone())).await?;
        let task = spec.task().map(|name| self.known(name)).transpose()?;
        self.check_items(task, spec.inputs.as_ref().unwrap_or(&InputKind::Text), &items)?;
        self.stage(job, items).await
    }

    /// Closes an open input as [`Whole`](InputState::Whole) or [`Cut`](InputState::Cut), or opens a cut one again so
    /// that the rest can be added before the job is resumed or retried.
    pub async fn set_input(&self, job: JobId, state: InputState) -> Result<()> {
        self.control(job, Cost::default(), move |ledger, _| ledger.set_input(job, state)).await
    }

    /// Submits one job in a task of its own, so that a caller who goes away leaves no half-fed job behind.
    pub(super) fn submit_in_stages<T: Send + 'static>(
        &self,
        batch: Batch,
        answer: Answer<T>,
    ) -> oneshot::Receiver<Result<T>> {
        let (engine, (mut reply, replied)) = (self.clone(), oneshot::channel());
        self.shared.runtime.spawn(async move {
            let outcome = engine.publish(batch, answer, reply.closed()).await;
            let _ = reply.send(outcome);
        });
        replied
    }

    /// The job is PENDING until it has all of its items, so it runs whole or not at all.
    async fn publish<T: Send + 'static>(
        &self,
        mut batch: Batch,
        answer: Answer<T>,
        caller_leaves: impl Future<Output = ()>,
    ) -> Result<T> {
        let (waits_for_room, terms) = (batch.waits_for_room, batch.jobs[0].terms.get_or_insert_default());
        let (items, was_open, was_pending) = (take(&mut terms.items), terms.is_input_open, terms.is_pending);
        (terms.is_input_open, terms.is_pending, terms.is_staged) = (true, true, !was_pending);
        let draft = self.commit_batch(batch, |ledger, jobs, caller| ledger.submit(&jobs[0], caller)).await?;
        let published = async {
            if draft.duplicate {
                return Ok(draft);
            }
            self.stage(draft.id, items).await?;
            if !was_open {
                self.set_input(draft.id, InputState::Whole).await?;
            }
            if was_pending {
                return Ok(draft);
            }
            tokio::select! {
                submitted = self.until_room(waits_for_room, || self.run(draft.id)) => submitted,
                () = caller_leaves, if waits_for_room => Err(closed()),
            }
        };
        match published.await {
            Ok(submitted) => self.call(move |ledger| answer(ledger, submitted)).await,
            Err(error) => self.call(move |ledger| ledger.destroy(draft.id)).await.and(Err(error)),
        }
    }

    async fn stage(&self, job: JobId, items: Vec<Bytes>) -> Result<u64> {
        let (items, mut start) = (Arc::new(items), 0);
        loop {
            let (items, stage) = (items.clone(), start..start + stage_length(&items[start..]));
            let cost = Cost { bytes: items[stage.clone()].iter().map(Bytes::len).sum(), ..Cost::default() };
            let is_last = stage.end == items.len();
            start = stage.end;
            let total = self.control(job, cost, move |ledger, _| ledger.add_items(job, &items[stage.clone()])).await?;
            if is_last {
                return Ok(total);
            }
        }
    }
}

pub(super) fn needs_stages(items: &[Bytes]) -> bool {
    stage_length(items) < items.len()
}

/// How many of the items go in one turn.
fn stage_length(items: &[Bytes]) -> usize {
    let mut bytes = 0;
    let fits = |item: &&Bytes| {
        let before = bytes;
        bytes += item.len();
        before < STAGE_BYTES
    };
    items.iter().take(STAGE_ITEMS).take_while(fits).count()
}
