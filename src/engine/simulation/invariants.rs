//! What must hold of the store's rows after every commit.

use super::view::{View, key_of};
use crate::engine::ledger::Ledger;
use crate::model::admission::{Place, Places};
use crate::model::item::Stage;
use crate::model::job::Job;
use crate::model::order::{Entry, Lane};
use crate::model::timer::{Chore, Timer};
use crate::model::{InputState, Phase};
use std::collections::BTreeMap;

pub fn check(view: &View) {
    counters_equal_a_recount(view);
    deleted_job_is_a_ghost_while_it_is_leased(view);
    for job in view.jobs.values() {
        running_items_equal_live_leases(view, job);
        job_that_can_run_is_in_its_lane(view, job);
        job_that_waits_for_a_time_has_a_timer(view, job);
        unfinished_job_has_its_key(view, job);
    }
    for entry in view.entries.iter().filter(|entry| entry.fresh == 0) {
        let job = view.jobs.get(&entry.job);
        assert!(job.is_some_and(|job| is_entry_of(view, job, entry)), "{entry:?} is left over from {job:?}");
    }
    if let Some(first) = view.timers.first() {
        assert!(view.head.next_timer.is_some_and(|next| next <= first.due), "{first:?} would be slept through");
    }
}

/// A ledger trusts what it remembers, so that must be what it wrote.
pub fn check_cache(view: &View, ledger: &Ledger) {
    assert_eq!(ledger.head, view.head, "the remembered head is not the stored one");
    assert_eq!(ledger.nodes, view.nodes, "the remembered nodes are not the stored ones");
    for (job, known) in view.jobs.values().filter_map(|job| Some((job, ledger.peek(job.id)?))) {
        let (stored, remembered) = ((&job.status, &job.request), (&known.status, &known.request));
        assert_eq!(remembered, stored, "job {} is remembered wrongly", job.id);
    }
}

fn counters_equal_a_recount(view: &View) {
    let places = |account: Option<&str>| {
        let mut places = Places::default();
        let jobs = view.jobs.values().filter(|job| account.is_none_or(|name| job.spec().account() == name));
        jobs.for_each(|job| places.shift(job.status.place(), 1));
        places.active +=
            view.head.ghosts.values().filter(|(task, _)| account.is_none_or(|name| task == name)).count() as u64;
        places
    };
    assert_eq!(view.head.places, places(None), "the store's places are miscounted");
    for (name, account) in &view.head.accounts {
        assert_eq!(account.places, places(Some(name)), "the places of {name:?} are miscounted");
        for phase in Phase::ALL {
            let jobs = view.jobs.values().filter(|job| job.spec().account() == name && job.status.phase == phase);
            assert_eq!(account.jobs_in(phase), jobs.count() as u64, "the {phase} jobs of {name:?} are miscounted");
        }
    }
}

fn deleted_job_is_a_ghost_while_it_is_leased(view: &View) {
    let mut leased = BTreeMap::new();
    for item in view.nodes.iter().flat_map(|node| node.leases.items()).filter(|item| !view.jobs.contains_key(&item.job))
    {
        *leased.entry(item.job).or_default() += 1;
    }
    assert_eq!(leased, view.head.ghosts.iter().map(|(job, (_, running))| (*job, *running)).collect());
}

fn running_items_equal_live_leases(view: &View, job: &Job) {
    let (id, counts) = (job.id, job.status.counts);
    let leased = view.nodes.iter().flat_map(|node| node.leases.items()).filter(|item| item.job == id);
    assert_eq!(counts.running, leased.count() as u64, "job {id} does not run as many items as are leased");
    if job.status.phase == Phase::Archived {
        return;
    }
    for (item, record) in view.items_of(id) {
        let expected = usize::from(record.stage == Stage::Held);
        assert_eq!(view.holders(*item).count(), expected, "{item:?} has the wrong number of holders: {record:?}");
    }
    let at = |stage| view.items_of(id).filter(|(_, item)| item.stage == stage).count() as u64;
    let recount = [at(Stage::Done), at(Stage::Failed), at(Stage::Due), view.items_of(id).count() as u64];
    assert_eq!([counts.done, counts.failed, counts.due, counts.handed], recount, "job {id}'s items are miscounted");
    if job.status.phase == Phase::Completed {
        assert_eq!((counts.done, job.status.input), (counts.total, InputState::Whole), "job {id} completed early");
    }
}

fn is_entry_of(view: &View, job: &Job, entry: &Entry) -> bool {
    let stands_for_it = match job.is_fresh {
        true => (entry.job..entry.job.plus(entry.fresh)).contains(&job.id),
        false => (entry.job, entry.fresh, Some(entry.position)) == (job.id, 0, job.status.position),
    };
    stands_for_it && view.lanes[&entry.lane] == Lane::of(job.id, job.spec(), job.status.place() == Some(Place::Active))
}

fn job_that_can_run_is_in_its_lane(view: &View, job: &Job) {
    let entries = view.entries.iter().filter(|entry| is_entry_of(view, job, entry)).count();
    assert_eq!(entries, usize::from(job.status.available() > 0), "{job:?} is not in line exactly when it can run");
}

fn job_that_waits_for_a_time_has_a_timer(view: &View, job: &Job) {
    let has_any = |chore| view.timers.iter().any(|timer| (timer.job, timer.chore) == (job.id, chore));
    let retries = view.items_of(job.id).filter(|(_, item)| item.stage == Stage::Delayed).map(|(id, item)| {
        let due = item.past.as_ref().and_then(|past| past.retry_at).expect("a delayed item has a time");
        Timer { due, job: job.id, chore: Chore::Requeue, item: id.item }
    });
    for timer in job.timers().into_iter().flatten().chain(retries) {
        // Destruction is put off while the job is in use.
        let is_put_off = timer.chore == Chore::Destroy && timer.due <= view.head.at && has_any(Chore::Destroy);
        assert!(view.timers.contains(&timer) || is_put_off, "{timer:?} is missing");
    }
    assert!(!job.status.extra().is_reopening || has_any(Chore::Reopen), "job {} would never reopen", job.id);
}

fn unfinished_job_has_its_key(view: &View, job: &Job) {
    let Some(state) = key_of(job).map(|key| view.keys[&key]) else { return };
    let is_accepted = job.status.phase != Phase::Pending && !job.status.phase.is_finished();
    let follows = job.status.extra().waits_for_key;
    assert_eq!(state.holder == Some(job.id), is_accepted && !follows, "{state:?} is wrong about {job:?}");
    assert!(state.holder.is_some() || !follows, "job {} follows nothing", job.id);
    assert!(state.holder.is_none_or(|holder| view.jobs.contains_key(&holder)), "{state:?} names a deleted job");
}
