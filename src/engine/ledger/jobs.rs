//! Loads and changes jobs. Every change passes through here, so counters, lanes and timers cannot fall out of step.

use super::Ledger;
use crate::model::account::Tally;
use crate::model::changes::Change;
use crate::model::job::Job;
use crate::model::order::{self, Entry};
use crate::model::timer::{Chore, Timer};
use crate::model::{Error, JobId, Phase, Request, Result};
use crate::store::driver::Write;
use rustc_hash::FxHashMap;
use std::{mem::take, sync::Arc};

#[derive(Default)]
pub(super) struct Jobs {
    known: FxHashMap<JobId, Known>,
    /// Loaded or changed in this turn.
    used: Vec<JobId>,
    unsaved: Vec<JobId>,
    deleted: Vec<JobId>,
}

struct Known {
    job: Job,
    request_write: Option<Write>,
    status_write: Option<Write>,
}

/// All that follows from a job's status elsewhere in the store.
struct Footprint {
    tally: Tally,
    standing: Option<(u64, bool)>,
    timers: [Option<Timer>; 4],
}

impl Footprint {
    fn of(job: &Job) -> Self {
        Self { tally: Tally::of(job), standing: order::standing(job), timers: job.timers() }
    }
}

pub(in crate::engine) fn no_such_job(id: JobId) -> Error {
    Error::not_found(format!("there is no job {id}"))
}

impl Jobs {
    pub fn forget(&mut self, id: JobId) {
        self.known.remove(&id);
    }

    pub fn keep_only_running(&mut self) {
        for id in self.used.drain(..) {
            if let std::collections::hash_map::Entry::Occupied(known) = self.known.entry(id)
                && known.get().job.status.counts.running == 0
            {
                known.remove();
            }
        }
        if self.known.is_empty() {
            self.known.shrink_to(16_384);
        }
    }
}

impl Ledger {
    /// Makes those of the jobs that exist available to [`Ledger::peek`], in one round trip.
    pub fn load(&mut self, ids: impl IntoIterator<Item = JobId>) -> Result<()> {
        let mut missing: Vec<_> = ids.into_iter().filter(|id| !self.jobs.known.contains_key(id)).collect();
        missing.sort_unstable();
        missing.dedup();
        if !missing.is_empty() {
            self.store.delete_jobs(&take(&mut self.jobs.deleted))?;
        }
        self.store.load_jobs(&missing, &self.nodes, |job| {
            self.jobs.used.push(job.id);
            self.jobs.known.insert(job.id, Known { job, request_write: None, status_write: None });
        })
    }

    /// A job that has been loaded.
    pub fn peek(&self, id: JobId) -> Option<&Job> {
        self.jobs.known.get(&id).map(|known| &known.job)
    }

    pub fn find(&mut self, id: JobId) -> Result<Option<&Job>> {
        self.load([id])?;
        Ok(self.peek(id))
    }

    pub fn job(&mut self, id: JobId) -> Result<&Job> {
        self.find(id)?.ok_or_else(|| no_such_job(id))
    }

    pub fn next_job_id(&self) -> JobId {
        self.head.last_job.plus(1)
    }

    /// Adds the job with the next id.
    pub fn create(&mut self, mut job: Job) -> Result<()> {
        let id = job.id;
        self.head.last_job = id;
        job.end_if_through(self.now);
        if job.status.is_implied() {
            let lane = self.lanes.of(&job, false, &mut self.head);
            let (position, bytes) = (order::position_of_run(id), job.request.params.len() as u64);
            self.lanes.append(Entry { lane, position, job: id, fresh: 1, bytes, items: 1 });
        }
        self.jobs.known.insert(id, Known { job, request_write: Some(Write::Insert), status_write: None });
        self.jobs.unsaved.push(id);
        self.carry_out(id, None, |_| ())
    }

    /// Changes a job that has been loaded, and ends it if that leaves it nothing to do.
    pub fn change<T>(&mut self, id: JobId, edit: impl FnOnce(&mut Job) -> T) -> Result<T> {
        let before = Footprint::of(self.peek(id).ok_or_else(|| no_such_job(id))?);
        self.carry_out(id, Some(before), edit)
    }

    /// Rewrites what was asked of a job that has not started.
    pub fn change_request(&mut self, id: JobId, request: Request) -> Result<()> {
        self.change(id, |job| job.request = Arc::new(request))?;
        if let Some(known) = self.jobs.known.get_mut(&id) {
            known.request_write.get_or_insert(Write::Upsert);
            self.jobs.unsaved.push(id);
        }
        Ok(())
    }

    fn carry_out<T>(&mut self, id: JobId, before: Option<Footprint>, edit: impl FnOnce(&mut Job) -> T) -> Result<T> {
        let known = self.jobs.known.get_mut(&id).ok_or_else(|| no_such_job(id))?;
        let job = &mut known.job;
        let answer = edit(job);
        job.end_if_through(self.now);
        self.edits += 1;
        self.jobs.used.push(id);

        if !(job.is_fresh && job.status.is_implied()) {
            let position = job.status.position.unwrap_or(order::position_by_age(id));
            job.status.position = (job.status.available() > 0).then_some(position);
            if known.status_write.is_none() {
                known.status_write = Some(if take(&mut job.is_fresh) { Write::Insert } else { Write::Upsert });
                self.jobs.unsaved.push(id);
            }
        }
        let after = Footprint::of(job);
        let (tally, standing, timers) =
            before.map_or((None, None, [None; 4]), |it| (Some(it.tally), it.standing, it.timers));
        if tally != Some(after.tally) {
            self.head.recount(job.spec().account(), tally, Some(after.tally));
        }
        if standing != after.standing {
            self.lanes.relocate(job, standing, after.standing, &mut self.head);
        }

        let (old_phase, phase) = (tally.map(|tally| tally.phase), after.tally.phase);
        self.changes.note(id, if old_phase == Some(phase) { Change::Touched } else { Change::Entered(phase) });
        if old_phase.is_some_and(Phase::is_finished) != phase.is_finished() {
            self.keys.note_end(job, self.now);
            if let Some(started) = job.status.started.filter(|_| phase == Phase::Completed) {
                self.head
                    .change_account(job.spec().account(), |account| account.note_run_time(self.now.since(started)));
            }
            if job.status.extra().has_dependents {
                self.chores.push_back(Timer::new(self.now, id, Chore::TellDependents));
            }
        }
        if phase.is_finished() && after.tally.place.is_none() && job.status.extra().has_stray_files {
            let extra = job.status.extra_mut();
            (extra.has_stray_files, extra.has_files) = (false, true);
            self.chores.push_back(Timer::new(self.now, id, Chore::TidyFiles));
        }
        for (old, new) in timers.into_iter().zip(after.timers).filter(|(old, new)| old != new) {
            old.into_iter().for_each(|timer| self.clear_timer(timer));
            new.into_iter().for_each(|timer| self.set_timer(timer));
        }
        Ok(answer)
    }

    /// Deletes the rows of a job that has been loaded and has ended. Its items are the caller's to purge.
    pub fn delete(&mut self, id: JobId) {
        let Some(Known { job, .. }) = self.jobs.known.remove(&id) else { return };
        self.head.count_out(&job);
        job.timers().into_iter().flatten().for_each(|timer| self.clear_timer(timer));
        self.jobs.deleted.push(id);
        self.changes.note(id, Change::Deleted);
        self.edits += 1;
    }

    /// Whether a job that has been loaded is neither deleted nor archived.
    pub fn keeps_items(&self, id: JobId) -> bool {
        self.peek(id).is_some_and(|job| job.status.phase != Phase::Archived)
    }

    /// Notes the end of an attempt of a job that no longer keeps items.
    pub fn end_unrecorded_attempt(&mut self, id: JobId) -> Result<()> {
        if self.peek(id).is_some() {
            return self.change(id, |job| job.status.counts.running -= 1);
        }
        self.head.end_ghost_attempt(id);
        Ok(())
    }

    pub fn flush_jobs(&mut self) -> Result<()> {
        self.store.delete_jobs(&take(&mut self.jobs.deleted))?;
        let Jobs { known, unsaved, .. } = &mut self.jobs;
        unsaved.sort_unstable();
        unsaved.dedup();
        let all: Vec<_> = unsaved.iter().filter_map(|id| known.get(id)).collect();
        let jobs = |is_chosen: &dyn Fn(&Known) -> bool| -> Vec<_> {
            all.iter().filter(|known| is_chosen(known)).map(|known| &known.job).collect()
        };
        let rewritten = jobs(&|known| known.request_write == Some(Write::Upsert));
        self.store.delete_requests(&rewritten.iter().map(|job| job.id).collect::<Vec<_>>())?;
        self.store.insert_requests(
            &jobs(&|known| known.request_write.is_some()).iter().map(|job| (job.id, &*job.request)).collect::<Vec<_>>(),
        )?;
        for write in [Write::Insert, Write::Upsert] {
            self.store.save_statuses(write, &jobs(&|known| known.status_write == Some(write)))?;
        }
        for id in unsaved.drain(..) {
            known.entry(id).and_modify(|known| (known.request_write, known.status_write) = (None, None));
        }
        Ok(())
    }
}
