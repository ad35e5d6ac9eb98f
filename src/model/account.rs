//! One task's limits and counters.

use super::admission::{Place, Places};
use super::job::Job;
use super::{Limits, Meter, Phase, Rate, TaskLoad, Timestamp, Totals};
use serde::{Deserialize, Serialize};
use std::time::Duration;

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
    /// The last turn that changed it.
    pub changed: u64,
}

/// How a job is counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tally {
    pub phase: Phase,
    pub place: Option<Place>,
    pub is_anonymous: bool,
}

impl Tally {
    pub fn of(job: &Job) -> Self {
        Self { phase: job.status.phase, place: job.status.place(), is_anonymous: job.spec().handle.is_some() }
    }
}

impl Account {
    pub fn note_run_time(&mut self, ran: Duration) {
        let mean = self.recent_job_seconds.get_or_insert(ran.as_secs_f64());
        *mean += (ran.as_secs_f64() - *mean) / 8.0;
    }

    pub fn set_limits(&mut self, limits: Limits, rate: Option<Rate>) {
        if self.rate != rate {
            self.meter = Meter::default();
        }
        (self.limits, self.rate) = (limits, rate);
    }

    pub fn jobs_in(&self, phase: Phase) -> u64 {
        self.phases[phase as usize]
    }

    pub fn has_jobs(&self) -> bool {
        self.places.active > 0 || self.phases.iter().any(|count| *count > 0)
    }

    /// Counts a job in, with a `step` of 1, or out, with -1.
    pub fn count(&mut self, Tally { phase, place, is_anonymous }: Tally, step: i64) {
        let shift = |count: &mut u64| *count = count.saturating_add_signed(step);
        shift(&mut self.phases[phase as usize]);
        if is_anonymous {
            shift(&mut self.anonymous_jobs);
        }
        self.places.shift(place, step);
    }

    /// How many items its rate limit lets start.
    pub fn rate_allowance(&self, now: Timestamp) -> u64 {
        self.rate.map_or(u64::MAX, |rate| self.meter.allowance(rate, now))
    }

    /// Adds another's counts to its own, apart from places.
    pub fn add(&mut self, other: &Self) {
        self.phases.iter_mut().zip(other.phases).for_each(|(sum, count)| *sum += count);
        self.anonymous_jobs += other.anonymous_jobs;
        self.totals.add(other.totals);
    }

    pub fn describe(&self, accepting: bool) -> TaskLoad {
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

impl Totals {
    pub(crate) fn add(&mut self, more: Self) {
        self.jobs_started += more.jobs_started;
        self.waiting_millis += more.waiting_millis;
        self.items_done += more.items_done;
        self.items_failed += more.items_failed;
        self.retries += more.retries;
        self.takeovers += more.takeovers;
        self.running_micros += more.running_micros;
    }
}
