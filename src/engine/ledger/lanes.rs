//! The lanes, which of them may have work, and the entries that have yet to be written.

use crate::model::head::Head;
use crate::model::job::Job;
use crate::model::order::{Entry, Lane, LaneId};
use crate::model::{JobId, Result, Spec};
use crate::store::Store;
use rustc_hash::FxHashMap;
use std::{collections::BTreeMap, mem::take, sync::Arc};

#[derive(Default)]
pub(crate) struct Lanes {
    /// The head's `lanes_epoch` when they were loaded.
    epoch: u64,
    newest: LaneId,
    ids: FxHashMap<Arc<Lane>, LaneId>,
    all: FxHashMap<LaneId, Arc<Lane>>,
    /// Those not known to be empty.
    lively: BTreeMap<LaneId, Arc<Lane>>,
    /// Another process has added work, to lanes unknown.
    pub(super) is_stirred: bool,
    pub(super) has_new_work: bool,
    /// Jobs come in runs that share a spec, and so a lane.
    last_used: Option<(Arc<Spec>, bool, LaneId)>,
    unsaved_lanes: Vec<LaneId>,
    /// `None` is to be deleted.
    unsaved_entries: BTreeMap<(LaneId, u64, JobId), Option<Entry>>,
    growing_run: Option<Entry>,
}

impl Lanes {
    pub(super) fn catch_up(&mut self, store: &mut Store, head: &Head) -> Result<()> {
        if self.epoch != head.lanes_epoch {
            *self = Self { epoch: head.lanes_epoch, ..Self::default() };
        }
        if self.newest.0 < head.last_lane {
            store.load_lanes(self.newest)?.into_iter().for_each(|(id, lane)| self.insert(id, lane));
            self.newest = LaneId(head.last_lane);
        }
        if take(&mut self.is_stirred) {
            self.lively = self.all.iter().map(|(id, lane)| (*id, lane.clone())).collect();
        }
        Ok(())
    }

    pub fn lively(&self) -> impl Iterator<Item = (LaneId, &Arc<Lane>)> {
        self.lively.iter().map(|(id, lane)| (*id, lane))
    }

    pub fn set_lively(&mut self, id: LaneId, is_lively: bool) {
        match self.all.get(&id).filter(|_| is_lively) {
            Some(lane) => drop(self.lively.entry(id).or_insert_with(|| lane.clone())),
            None => drop(self.lively.remove(&id)),
        }
    }

    /// The job's lane, opened if need be.
    pub(super) fn of(&mut self, job: &Job, is_active: bool, head: &mut Head) -> LaneId {
        let spec = job.spec();
        if let Some((last_spec, was_active, id)) = &self.last_used
            && Arc::ptr_eq(last_spec, spec)
            && *was_active == is_active
            && !spec.is_foreground()
        {
            return *id;
        }
        let lane = Lane::of(job.id, spec, is_active);
        let id = self.ids.get(&lane).copied().unwrap_or_else(|| {
            head.last_lane += 1;
            self.newest = LaneId(head.last_lane);
            self.insert(self.newest, lane);
            self.unsaved_lanes.push(self.newest);
            self.newest
        });
        self.last_used = Some((spec.clone(), is_active, id));
        id
    }

    fn insert(&mut self, id: LaneId, lane: Lane) {
        let lane = Arc::new(lane);
        self.ids.insert(lane.clone(), id);
        self.lively.insert(id, lane.clone());
        self.all.insert(id, lane);
    }

    /// Adds a new fresh job, as part of the last run if it follows on.
    pub(super) fn append(&mut self, entry: Entry) {
        self.has_new_work = true;
        match &mut self.growing_run {
            Some(run) if run.lane == entry.lane && run.job.plus(run.fresh) == entry.job => {
                (run.fresh, run.bytes) = (run.fresh + 1, run.bytes.max(entry.bytes));
            }
            run => {
                let ended = run.replace(entry);
                ended.into_iter().for_each(|run| self.add(run));
                self.set_lively(entry.lane, true);
            }
        }
    }

    /// Moves the entry of a job that has a status.
    pub(super) fn relocate(&mut self, job: &Job, from: Option<(u64, bool)>, to: Option<(u64, bool)>, head: &mut Head) {
        let bytes = job.request.params.len() as u64;
        let [from, to] = [from, to].map(|standing| {
            standing.map(|(position, is_active)| Entry {
                lane: self.of(job, is_active, head),
                position,
                job: job.id,
                fresh: 0,
                bytes,
                items: job.status.counts.total,
            })
        });
        from.into_iter().for_each(|entry| self.remove(entry));
        to.into_iter().for_each(|entry| self.add(entry));
        self.has_new_work |= to.is_some_and(|to| from.is_none_or(|from| from.lane != to.lane));
    }

    pub fn add(&mut self, entry: Entry) {
        self.set_lively(entry.lane, true);
        self.unsaved_entries.insert((entry.lane, entry.position, entry.job), Some(entry));
    }

    pub fn remove(&mut self, entry: Entry) {
        self.unsaved_entries.insert((entry.lane, entry.position, entry.job), None);
    }

    /// Whether the entry was removed since the last flush.
    pub fn is_removed(&self, entry: Entry) -> bool {
        self.unsaved_entries.get(&(entry.lane, entry.position, entry.job)) == Some(&None)
    }

    pub fn flush(&mut self, store: &mut Store) -> Result<()> {
        self.growing_run.take().into_iter().for_each(|run| self.add(run));
        store
            .save_lanes(take(&mut self.unsaved_lanes).into_iter().filter_map(|id| Some((id, &**self.all.get(&id)?))))?;
        let entries = take(&mut self.unsaved_entries);
        store.delete_entries(entries.iter().filter(|(_, entry)| entry.is_none()).map(|(key, _)| *key))?;
        store.save_entries(entries.into_values().flatten())
    }

    /// Done now and then rather than when a lane empties, since a lane in use empties all the time.
    pub fn close_empty(&mut self, store: &mut Store, head: &mut Head) -> Result<()> {
        self.flush(store)?;
        for id in store.close_empty_lanes()? {
            self.lively.remove(&id);
            self.all.remove(&id).and_then(|lane| self.ids.remove(&lane));
            self.last_used = None;
            head.lanes_epoch += 1;
            self.epoch = head.lanes_epoch;
        }
        Ok(())
    }
}
