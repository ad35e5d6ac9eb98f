//! The store's counters, which every commit carries forward, so that no report has to count rows.

use super::account::{Account, Tally};
use super::admission::{Place, Places};
use super::job::Job;
use super::order::{Lane, position_by_age};
use super::task::Declaration;
use super::{JobId, Limits, Load, Result, Timestamp, bounds};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, collections::BTreeMap, mem::take};

/// A commit leaves out the accounts that an earlier one has listed, if they are more than this.
const FEW_ACCOUNTS: usize = 8;
/// The most turns from one that lists every account to the next.
pub(crate) const WHOLE_EVERY: u64 = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// The number and time of the last commit.
    pub turn: u64,
    pub at: Timestamp,
    pub last_job: JobId,
    last_position: u64,
    pub last_node: u64,
    pub last_lane: u64,
    /// Rises whenever a lane closes.
    pub lanes_epoch: u64,
    /// No timer is due before this.
    pub next_timer: Option<Timestamp>,
    pub limits: Limits,
    /// Who set `limits`, and so may lift them by no longer stating any.
    pub limits_source: String,
    pub places: Places,
    /// By task. Typed-in commands share the empty name.
    pub accounts: BTreeMap<String, Account>,
    /// The last turn that stored every account. Later ones store those that have changed since.
    pub whole_at: Option<u64>,
    /// Deleted jobs whose attempts have yet to end, and which so keep their active places: the task, and how many.
    pub ghosts: BTreeMap<JobId, (String, u64)>,
}

impl Head {
    /// Changes a task's account, opening it if need be.
    pub fn change_account(&mut self, name: &str, edit: impl FnOnce(&mut Account)) {
        // Looking first spares the hot path a copy of the name.
        let account = match self.accounts.get_mut(name) {
            Some(account) => account,
            None => self.accounts.entry(name.into()).or_default(),
        };
        account.changed = self.turn + 1;
        edit(account);
    }

    /// Numbers a commit, and gives what it must store.
    pub fn advance(&mut self, now: Timestamp) -> Cow<'_, Self> {
        (self.turn, self.at) = (self.turn + 1, now);
        let listed_at = self.whole_at.filter(|turn| self.turn - turn < WHOLE_EVERY);
        let is_listed = |account: &Account| Some(account.changed) <= listed_at;
        if self.accounts.values().filter(|account| is_listed(account)).nth(FEW_ACCOUNTS).is_none() {
            self.whole_at = Some(self.turn);
            return Cow::Borrowed(self);
        }
        let all = take(&mut self.accounts);
        let changed = all.iter().filter(|(_, account)| !is_listed(account));
        let abridged =
            Self { accounts: changed.map(|(name, it)| (name.clone(), it.clone())).collect(), ..self.clone() };
        self.accounts = all;
        Cow::Owned(abridged)
    }

    /// If this was stored with accounts left out, the turn that has them.
    pub fn rest_is_in(&self) -> Option<u64> {
        self.whole_at.filter(|turn| *turn != self.turn)
    }

    /// Takes the accounts that were left out from the whole head of that turn, or of any since.
    pub fn fill_from(&mut self, earlier: Self) {
        let changed = std::mem::replace(&mut self.accounts, earlier.accounts);
        self.accounts.extend(changed);
    }

    pub fn recount(&mut self, account: &str, before: Option<Tally>, after: Option<Tally>) {
        let steps = || before.map(|tally| (tally, -1)).into_iter().chain(after.map(|tally| (tally, 1)));
        self.change_account(account, |account| steps().for_each(|(tally, step)| account.count(tally, step)));
        steps().for_each(|(tally, step)| self.places.shift(tally.place, step));
    }

    /// Counts out a job that is being deleted.
    pub fn count_out(&mut self, job: &Job) {
        let (account, running) = (job.spec().account(), job.status.counts.running);
        self.recount(account, Some(Tally::of(job)), None);
        if running > 0 {
            self.shift_active(account, 1);
            self.ghosts.insert(job.id, (account.into(), running));
        }
    }

    /// Notes the end of one of a deleted job's attempts.
    pub fn end_ghost_attempt(&mut self, job: JobId) {
        match self.ghosts.remove(&job) {
            Some((account, 1)) => self.shift_active(&account, -1),
            Some((account, running)) => drop(self.ghosts.insert(job, (account, running - 1))),
            None => {}
        }
    }

    fn shift_active(&mut self, account: &str, step: i64) {
        self.change_account(account, |account| account.places.shift(Some(Place::Active), step));
        self.places.shift(Some(Place::Active), step);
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

    pub fn spend_rate(&mut self, task: &str, now: Timestamp) {
        if let Some(rate) = self.accounts.get(task).and_then(|account| account.rate) {
            self.change_account(task, |account| account.meter.spend_one(rate, now));
        }
    }

    /// When a rate limit that is now spent next lets an item of any of those tasks start.
    pub fn rate_opens_at(&self, is_wanted: impl Fn(&str) -> bool, now: Timestamp) -> Option<Timestamp> {
        let spent = self.accounts.iter().filter(|(task, account)| account.rate_allowance(now) == 0 && is_wanted(task));
        spent.map(|(_, account)| account.meter.opens_at()).min()
    }

    /// How many of a lane's items the limits let start.
    pub fn allowance(&self, lane: &Lane, now: Timestamp) -> u64 {
        self.allowance_of(lane.account(), lane.is_active, now)
    }

    pub fn lets_start(&self, job: &Job, now: Timestamp) -> bool {
        self.allowance_of(job.spec().account(), job.status.place() == Some(Place::Active), now) > 0
    }

    fn allowance_of(&self, task: &str, is_active: bool, now: Timestamp) -> u64 {
        let by_rate = self.accounts.get(task).map_or(u64::MAX, |account| account.rate_allowance(now));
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
        let tasks: BTreeMap<_, _> = tasks.map(|task| (&*task.name, (task.limits, task.rate))).collect();
        let is_new = |name: &&&str| !self.accounts.contains_key(**name);
        if self.accounts.len() + tasks.keys().filter(is_new).count() > bounds::TASKS {
            self.accounts.retain(|name, account| account.has_jobs() || tasks.contains_key(name.as_str()));
            self.whole_at = None;
        }
        for (name, (limits, rate)) in tasks {
            if self.accounts.get(name).is_none_or(|account| (account.limits, account.rate) != (limits, rate)) {
                self.change_account(name, |account| account.set_limits(limits, rate));
            }
        }
        bounds::check_count("tasks", self.accounts.keys().filter(|name| !name.is_empty()).count(), bounds::TASKS)
    }

    pub fn describe_load(&self) -> Load {
        let mut all = Account::default();
        (all.limits, all.places) = (self.limits, self.places);
        self.accounts.values().for_each(|account| all.add(account));
        let describe = |name: &str, account: &Account| account.describe(self.admit(name, Place::Ready).is_ok());
        let tasks = self.accounts.iter().filter(|(name, _)| !name.is_empty());
        Load {
            total: describe("", &all),
            tasks: tasks.map(|(name, account)| (name.clone(), describe(name, account))).collect(),
        }
    }
}
