//! The store's counters, which every commit carries forward, so that no report has to count rows.

use super::admission::{Place, Places};
use super::job::Job;
use super::order::{Lane, position_by_age};
use super::task::Declaration;
use super::{JobId, Limits, Load, Meter, Phase, Rate, Result, TaskLoad, Timestamp, Totals, bounds};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// The number and time of the last commit.
    pub turn: u64,
    pub at: Timestamp,
    pub last_job: JobId,
    last_position: u64,
    pub last_node: u64,
    pub last_lane: u64,
    /// Rises whenever a lane opens or closes.
    pub lanes_epoch: u64,
    /// No timer is due before this.
    pub next_timer: Option<Timestamp>,
    pub limits: Limits,
    /// Who set `limits`, and so may lift them by no longer stating any.
    pub limits_source: String,
    pub places: Places,
    /// By task. Typed-in commands share the empty name.
    pub accounts: BTreeMap<String, Account>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    pub limits: Limits,
    pub rate: Option<Rate>,
    pub meter: Meter,
    pub places: Places,
    phases: [u64; Phase::ALL.len()],
    pub anonymous_jobs: u64,
    recent_job_seconds: Option<f64>,
    pub totals: Totals,
}

/// How a job is counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tally {
    pub phase: Phase,
    pub place: Option<Place>,
    pub is_anonymous: bool,
}

impl Account {
    pub fn note_run_time(&mut self, ran: Duration) {
        let mean = self.recent_job_seconds.get_or_insert(ran.as_secs_f64());
        *mean += (ran.as_secs_f64() - *mean) / 8.0;
    }

    pub fn jobs_in(&self, phase: Phase) -> u64 {
        self.phases[phase as usize]
    }

    fn describe(&self, accepting: bool) -> TaskLoad {
        TaskLoad {
            active: self.places.active,
            latent: self.places.latent(),
            limits: self.limits,
            accepting,
            jobs: Phase::ALL.into_iter().zip(self.phases).collect(),
            anonymous_jobs: self.anonymous_jobs,
            recent_job_seconds: self.recent_job_seconds,
            totals: self.totals,
        }
    }
}

impl Head {
    pub fn account_mut(&mut self, name: &str) -> &mut Account {
        Self::open_account(&mut self.accounts, name)
    }

    fn open_account<'a>(accounts: &'a mut BTreeMap<String, Account>, name: &str) -> &'a mut Account {
        // Looking first spares the hot path a copy of the name.
        if accounts.contains_key(name) {
            return accounts.get_mut(name).unwrap_or_else(|| unreachable!());
        }
        accounts.entry(name.into()).or_default()
    }

    pub fn recount(&mut self, account: &str, before: Option<Tally>, after: Option<Tally>) {
        let account = Self::open_account(&mut self.accounts, account);
        for (tally, step) in [(before, -1), (after, 1)] {
            let Some(Tally { phase, place, is_anonymous }) = tally else { continue };
            let shift = |count: &mut u64| *count = count.saturating_add_signed(step);
            shift(&mut account.phases[phase as usize]);
            if is_anonymous {
                shift(&mut account.anonymous_jobs);
            }
            if let Some(place) = place {
                shift(account.places.of(place));
                shift(self.places.of(place));
            }
        }
    }

    /// A position behind every job that is in line now.
    pub fn back_of_the_line(&mut self) -> u64 {
        self.last_position = self.last_position.max(position_by_age(self.last_job)) + 1;
        self.last_position
    }

    pub fn admit(&self, task: &str, place: Place) -> Result<()> {
        if let Some(account) = self.accounts.get(task) {
            account.limits.admit(account.places, place, &format_args!("task {task}"))?;
        }
        self.limits.admit(self.places, place, &"the store")
    }

    /// How many more of a task's jobs may become active.
    pub fn free_active_places(&self, task: &str) -> u64 {
        let in_task = self.accounts.get(task).map_or(u64::MAX, |account| account.limits.free_active(account.places));
        in_task.min(self.limits.free_active(self.places))
    }

    /// How many items a task's rate limit lets start, if it has one.
    pub fn rate_allowance(&self, task: &str, now: Timestamp) -> Option<u64> {
        let account = self.accounts.get(task)?;
        Some(account.meter.allowance(account.rate?, now))
    }

    pub fn spend_rate(&mut self, task: &str, now: Timestamp) {
        if let Some(Account { rate: Some(rate), meter, .. }) = self.accounts.get_mut(task) {
            meter.spend_one(*rate, now);
        }
    }

    /// How many of a lane's items the limits let start.
    pub fn allowance(&self, lane: &Lane, now: Timestamp) -> u64 {
        self.allowance_of(lane.account(), lane.is_active, now)
    }

    pub fn lets_start(&self, job: &Job, now: Timestamp) -> bool {
        self.allowance_of(job.spec().account(), job.status.place() == Some(Place::Active), now) > 0
    }

    fn allowance_of(&self, task: &str, is_active: bool, now: Timestamp) -> u64 {
        let by_rate = self.rate_allowance(task, now).unwrap_or(u64::MAX);
        if is_active { by_rate } else { by_rate.min(self.free_active_places(task)) }
    }

    /// Takes on the limits that a process declares. Of those for the whole store, the last one stated holds.
    pub fn declare<'a>(
        &mut self,
        source: &str,
        limits: Option<Limits>,
        tasks: impl Iterator<Item = &'a Declaration>,
    ) -> Result<()> {
        if limits.is_some() || self.limits_source == source {
            (self.limits, self.limits_source) = (limits.unwrap_or_default(), limits.map_or("", |_| source).into());
        }
        if self.accounts.len() >= bounds::TASKS {
            self.accounts.retain(|_, account| account.phases.iter().any(|count| *count > 0));
        }
        for task in tasks {
            let account = self.account_mut(&task.name);
            if account.rate != task.rate {
                account.meter = Meter::default();
            }
            (account.limits, account.rate) = (task.limits, task.rate);
        }
        bounds::check_count("tasks", self.accounts.keys().filter(|name| !name.is_empty()).count(), bounds::TASKS)
    }

    pub fn describe_load(&self) -> Load {
        let mut all = Account { limits: self.limits, places: self.places, ..Account::default() };
        for account in self.accounts.values() {
            all.phases.iter_mut().zip(account.phases).for_each(|(sum, count)| *sum += count);
            all.anonymous_jobs += account.anonymous_jobs;
            let (sum, totals) = (&mut all.totals, account.totals);
            sum.jobs_started += totals.jobs_started;
            sum.waiting_millis += totals.waiting_millis;
            sum.items_done += totals.items_done;
            sum.items_failed += totals.items_failed;
            sum.retries += totals.retries;
            sum.takeovers += totals.takeovers;
            sum.running_micros += totals.running_micros;
        }
        let describe = |name: &str, account: &Account| account.describe(self.admit(name, Place::Ready).is_ok());
        let tasks = self.accounts.iter().filter(|(name, _)| !name.is_empty());
        Load {
            total: describe("", &all),
            tasks: tasks.map(|(name, account)| (name.clone(), describe(name, account))).collect(),
        }
    }
}
