//! Loads and changes items, whether they have rows of their own or live in their job's status.

use super::{Ledger, no_such_job};
use crate::model::item::{Item, Stage};
use crate::model::job::Job;
use crate::model::{ItemId, JobId, Result, Totals};
use crate::store::Chunk;
use crate::store::driver::Write;
use bytes::Bytes;
use rustc_hash::FxHashMap;
use std::mem::take;

/// How many jobs' latest chunks of input are kept between turns.
const CHUNKS_KEPT: usize = 16;

#[derive(Default)]
pub(super) struct Items {
    known: FxHashMap<ItemId, Known>,
    chunks: FxHashMap<JobId, Chunk>,
}

#[derive(Default)]
struct Known {
    item: Item,
    has_row: bool,
    is_changed: bool,
}

impl Items {
    pub fn end_turn(&mut self) {
        self.known.clear();
        if self.chunks.len() > CHUNKS_KEPT {
            self.chunks = Default::default();
        }
    }

    fn remember(&mut self, id: ItemId, item: Item) {
        self.known.entry(id).or_insert(Known { item, has_row: true, is_changed: false });
    }
}

impl Ledger {
    /// Loads the records of items whose jobs have been loaded. An item that is not loaded is taken to have none.
    pub fn load_items(&mut self, ids: impl IntoIterator<Item = ItemId>) -> Result<()> {
        let may_have_row = |id: &ItemId| self.peek(id.job).is_some_and(|job| !job.has_only_params());
        let missing: Vec<_> =
            ids.into_iter().filter(|id| may_have_row(id) && !self.items.known.contains_key(id)).collect();
        for (id, item) in missing.iter().zip(self.store.load_items(&missing)?) {
            item.into_iter().for_each(|item| self.items.remember(*id, item));
        }
        Ok(())
    }

    /// Loads the first items of a job that are at `stage`.
    pub fn load_items_at(&mut self, job: JobId, stage: Stage, limit: usize) -> Result<Vec<ItemId>> {
        if self.job(job)?.has_only_params() {
            let is_at_stage = self.peek_item(job.item(1)).is_some_and(|item| item.stage == stage);
            return Ok(is_at_stage.then(|| job.item(1)).into_iter().collect());
        }
        self.flush_items()?;
        let records = self.store.items_after(job, Some(stage), 0, limit)?;
        let ids = records.iter().map(|(number, _)| job.item(*number)).collect();
        records.into_iter().for_each(|(number, item)| self.items.remember(job.item(number), item));
        Ok(ids)
    }

    pub fn peek_item(&self, id: ItemId) -> Option<&Item> {
        self.peek(id.job)?.status.only_item.as_ref().or_else(|| Some(&self.items.known.get(&id)?.item))
    }

    /// Changes an item and its job together, and adds to the totals of the job's task.
    pub fn change_item<T>(
        &mut self,
        id: ItemId,
        edit: impl FnOnce(&mut Job, &mut Item, &mut Totals) -> T,
    ) -> Result<T> {
        let spec = self.peek(id.job).ok_or_else(|| no_such_job(id.job))?.spec().clone();
        let mut totals = Totals::default();
        let mut known = take(&mut self.items.known);
        let answer = self.change(id.job, |job| {
            if job.has_only_params() {
                let mut item = job.status.only_item.take().unwrap_or_default();
                let answer = edit(job, &mut item, &mut totals);
                job.status.only_item = Some(item);
                return answer;
            }
            let known = known.entry(id).or_default();
            known.is_changed = true;
            edit(job, &mut known.item, &mut totals)
        });
        self.items.known = known;
        self.head.change_account(spec.account(), |account| account.totals.add(totals));
        answer
    }

    pub fn input(&mut self, id: ItemId) -> Result<Bytes> {
        self.store.input(id, self.items.chunks.entry(id.job).or_default())
    }

    pub fn flush_items(&mut self) -> Result<()> {
        let mut changed: Vec<_> =
            self.items.known.iter().filter(|(_, known)| known.is_changed).map(|(id, known)| (*id, known)).collect();
        changed.sort_unstable_by_key(|(id, _)| *id);
        for (write, has_row) in [(Write::Insert, false), (Write::Upsert, true)] {
            let alike = changed.iter().filter(|(_, known)| known.has_row == has_row);
            self.store.save_items(write, alike.map(|(id, known)| (*id, &known.item)))?;
        }
        self.items.known.values_mut().for_each(|known| (known.has_row, known.is_changed) = (true, false));
        Ok(())
    }
}
