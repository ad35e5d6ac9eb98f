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

/// A schedule as it stood when it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ScheduleInfo {
    /// Its name.
    pub name: String,
    /// The task that it runs.
    pub task: String,
    /// Its cron pattern.
    pub cron: String,
    /// The time zone in which the pattern is read.
    pub timezone: String,
    /// Its next few occurrences.
    pub next: Vec<Timestamp>,
    /// The latest job that it started.
    pub last_job: Option<JobId>,
    /// Why its latest occurrence started no job.
    pub skipped: Option<String>,
}

const OCCURRENCES_SHOWN: usize = 3;

impl Schedule {
    pub fn describe(&self, state: ScheduleState, now: Timestamp) -> ScheduleInfo {
        let next = std::iter::successors(self.timing.next_after(now), |last| self.timing.next_after(*last));
        ScheduleInfo {
            name: self.name.clone(),
            task: self.task.to_string(),
            cron: self.timing.pattern.clone(),
            timezone: self.timing.zone_name().into(),
            next: next.take(OCCURRENCES_SHOWN).collect(),
            last_job: state.last_job,
            skipped: state.skipped,
        }
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    fn in_paris(pattern: &str) -> Schedule {
        let paris = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        Schedule {
            name: "it".into(),
            timing: Timing::new(pattern, paris).unwrap(),
            task: "task".into(),
            params: Bytes::new(),
            items: None,
            policy: Policy::default(),
            overlap: false,
            missed: Missed::Once,
        }
    }

    /// The minutes, in UTC, at which runs start when three nodes share one state and one of them keeps restarting.
    fn runs(pattern: &str, from: &str, hours: u64) -> Vec<String> {
        let (schedule, mut state, mut runs) = (in_paris(pattern), ScheduleState::default(), Vec::new());
        for minute in 0..hours * 60 {
            for late_millis in [0, 250, 40_000] {
                let now = at(from) + Duration::from_millis(minute * 60_000 + late_millis);
                let known_since = if late_millis == 250 { now } else { at(from) };
                if schedule.advance(&mut state, known_since, now, false) == Verdict::Run {
                    runs.push(now.to_string()[8..16].to_string());
                }
            }
        }
        runs
    }

    #[test]
    fn fixed_time_that_the_clocks_skip_runs_once_just_after() {
        assert_eq!(runs("30 2 * * *", "2027-03-27", 72), ["27T01:30", "28T01:00", "29T00:30"]);
    }

    #[test]
    fn fixed_time_that_the_clocks_repeat_runs_once() {
        assert_eq!(runs("30 2 * * *", "2027-10-30", 72), ["30T00:30", "31T00:30", "01T01:30"]);
        assert_eq!(runs("15,45 2,14 * * *", "2027-10-31", 24), ["31T00:15", "31T00:45", "31T13:15", "31T13:45"]);
    }

    #[test]
    fn interval_keeps_its_pace_through_both_changes() {
        for (from, day) in [("2027-03-27 23:10", 28), ("2027-10-30 23:10", 31)] {
            assert_eq!(runs("0 * * * *", from, 4), [0, 1, 2, 3].map(|hour| format!("{day}T0{hour}:00")));
        }
    }

    fn first_seen(schedule: &Schedule, now: Timestamp) -> ScheduleState {
        let mut state = ScheduleState::default();
        assert_eq!(schedule.advance(&mut state, now, now, false), Verdict::NotDue);
        state
    }

    #[test]
    fn one_run_stands_for_all_missed_occurrences_unless_they_are_skipped() {
        let (mut schedule, back) = (in_paris("@hourly"), at("2027-01-09 12:20"));
        let down = first_seen(&schedule, at("2027-01-01 00:10"));
        let mut state = down.clone();
        assert_eq!(schedule.advance(&mut state, back, back, false), Verdict::Run);
        assert_eq!(schedule.due(&state, back), Some(at("2027-01-09 13:00")));

        (schedule.missed, state) = (Missed::Skip, down);
        assert!(matches!(schedule.advance(&mut state, back, back, false), Verdict::Skip(_)));
        assert_eq!(schedule.advance(&mut state, back, at("2027-01-09 13:00:02"), false), Verdict::Run);
    }

    #[test]
    fn occurrence_is_skipped_while_the_last_run_is_unfinished_unless_runs_may_overlap() {
        let (mut schedule, start) = (in_paris("@hourly"), at("2027-01-01 00:10"));
        let mut state = ScheduleState { last_job: Some(JobId(7)), ..first_seen(&schedule, start) };
        let verdict = schedule.advance(&mut state, start, at("2027-01-01 01:00"), true);
        assert_eq!(verdict, Verdict::Skip("job 7 was still unfinished".into()));
        assert_eq!(schedule.advance(&mut state, start, at("2027-01-01 01:05"), false), Verdict::NotDue);
        schedule.overlap = true;
        assert_eq!(schedule.advance(&mut state, start, at("2027-01-01 02:00"), true), Verdict::Run);
    }

    #[test]
    fn changed_pattern_has_missed_nothing() {
        let mut state = first_seen(&in_paris("@yearly"), at("2027-01-02"));
        let now = at("2027-06-01 00:10");
        assert_eq!(in_paris("@hourly").advance(&mut state, now, now, false), Verdict::NotDue);
    }

    #[test]
    fn pattern_that_never_comes_is_refused() {
        for pattern in ["0 0 30 2 *", "61 * * * *", "* * *", "", "@reboot", "*/0 * * * *", "é * * * *"] {
            assert!(Timing::new(pattern, TimeZone::UTC).unwrap_err().to_string().contains("@daily"), "{pattern}");
        }
    }
}
