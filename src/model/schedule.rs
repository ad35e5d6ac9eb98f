//! Decides when a cron schedule starts a job.

use super::{Error, JobId, Policy, Result, Timestamp};
use bytes::Bytes;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};

#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    pub name: String,
    pub timing: Timing,
    pub task: Arc<str>,
    /// JSON.
    pub params: Bytes,
    pub items: Option<Vec<String>>,
    pub policy: Policy,
    /// Whether a run may start while the last is unfinished.
    pub overlap: bool,
    pub missed: Missed,
}

/// What becomes of occurrences that passed while no node was there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Missed {
    /// One run stands for them all.
    #[default]
    Once,
    Skip,
}

/// An occurrence that is noticed later than this counts as missed.
const ON_TIME: Duration = Duration::from_secs(60);

/// A cron pattern in a time zone.
#[derive(Clone, Debug)]
pub(crate) struct Timing {
    pub pattern: String,
    cron: croner::Cron,
    zone: TimeZone,
}

impl Timing {
    pub fn new(pattern: &str, zone: TimeZone) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| {
            Error::invalid(format!(
                "{pattern:?} is not a cron pattern ({why}); write minute, hour, day, month and weekday, \
                 as in \"30 2 * * MON-FRI\", or @hourly, @daily, @weekly or @monthly"
            ))
        };
        let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let timing = Self { pattern: pattern.into(), cron: parser.parse(pattern).map_err(|why| refuse(&why))?, zone };
        timing.next_after(Timestamp::default()).ok_or_else(|| refuse(&"no date matches it"))?;
        Ok(timing)
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    pub fn next_after(&self, instant: Timestamp) -> Option<Timestamp> {
        let whole_second = Timestamp::from_millis(instant.as_millis() - instant.as_millis().rem_euclid(1_000));
        let start = jiff::ZonedDateTime::new(whole_second.to_jiff(), self.zone.clone());
        self.cron.find_next_occurrence(&start, false).ok().map(|next| next.timestamp().into())
    }

    fn spelled(&self) -> String {
        format!("{} {}", self.pattern, self.zone_name())
    }
}

/// What the store remembers of a schedule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScheduleState {
    /// Every occurrence up to this instant has been dealt with.
    pub through: Timestamp,
    /// The pattern and zone by which that was judged.
    pub timing: String,
    pub last_job: Option<JobId>,
    /// Why the latest occurrence started no job.
    pub skipped: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    NotDue,
    Run,
    Skip(String),
}

impl Schedule {
    /// The next occurrence to be dealt with, for a node that has known the schedule since `known_since`.
    pub fn due(&self, state: &ScheduleState, known_since: Timestamp) -> Option<Timestamp> {
        // A new or changed schedule has missed nothing.
        let is_same = state.timing == self.timing.spelled();
        self.timing.next_after(if is_same { state.through } else { state.through.max(known_since) })
    }

    /// Rules on the occurrences up to `now`, and marks them as dealt with.
    pub fn advance(&self, state: &mut ScheduleState, known_since: Timestamp, now: Timestamp, is_busy: bool) -> Verdict {
        let is_due = self.due(state, known_since).is_some_and(|due| due <= now);
        if is_due || state.timing != self.timing.spelled() {
            state.through = state.through.max(if is_due { now } else { known_since });
            state.timing = self.timing.spelled();
        }
        let lately = Timestamp::from_millis(now.as_millis().saturating_sub(ON_TIME.as_millis() as i64));
        match state.last_job {
            _ if !is_due => Verdict::NotDue,
            _ if self.missed == Missed::Skip && self.timing.next_after(lately).is_none_or(|next| next > now) => {
                Verdict::Skip("no node was there at the time".into())
            }
            Some(job) if is_busy && !self.overlap => Verdict::Skip(format!("job {job} was still unfinished")),
            _ => Verdict::Run,
        }
    }
}
