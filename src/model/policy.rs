//! The settings that a task gives its jobs and a submission may override, with their defaults.

use super::spelling::spelled_for_people;
use super::{Error, Rate, Result, Span, bounds};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

/// How many devices of each named pool an item needs.
pub type Needs = BTreeMap<String, u32>;

/// How a job's items are run, retried and kept. A setting left as `None` takes the task's value, then the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// How long one attempt may run. Default: no limit.
    pub timeout: Option<Span>,
    /// Further tries after any failure not marked fatal. Default: 0.
    pub retries: Option<u32>,
    /// Further tries after timeouts only. Default: 0.
    pub timeout_retries: Option<u32>,
    /// The wait before the first retry, which then doubles, with jitter. Default: 1 s.
    pub backoff: Option<Span>,
    /// The longest wait before a retry. Default: 1 h.
    pub max_backoff: Option<Span>,
    /// How many failed items the job survives. Default: 15.
    pub max_errors: Option<MaxErrors>,
    /// A shell command that rules on each failure.
    pub on_error: Option<String>,
    /// The text from which the task's [`ErrorHandler`](crate::ErrorHandler) is set up for this job.
    pub error_data: Option<String>,
    /// How long the job may run before it is aborted. Default, or zero: no limit.
    pub execution_duration: Option<Span>,
    /// How long the job is kept once it has ended. Default: for ever.
    pub keep: Option<Span>,
    /// Whether the job is archived rather than deleted when its time is up. Default: false.
    pub archive: Option<bool>,
    /// Higher runs first. Default: 0.
    pub priority: Option<i32>,
    /// How long the job's key stays taken after it completes. Default: 0.
    pub cooldown: Option<Span>,
    /// What becomes of this submission if its key is taken. Default: ignore.
    pub on_duplicate: Option<OnDuplicate>,
    /// How fast this job's items may start, over all nodes. Default: no limit.
    pub rate: Option<Rate>,
    /// How many slots an item takes. Default: 1.
    pub weight: Option<u32>,
    /// The devices that an item needs. Default: none.
    #[cfg_attr(feature = "http", schema(value_type = Option<BTreeMap<String, u32>>))]
    pub needs: Option<Needs>,
    /// Whether a warm process is kept after it reports a plain error. Default: false.
    pub keep_process: Option<bool>,
    /// How many items a warm process serves before it is replaced. Default: no limit.
    pub recycle_after: Option<u64>,
    /// How long a warm process may take to say that it is ready. Default: 2 min.
    pub start_timeout: Option<Span>,
    /// How many failed starts of a warm process in a row end the job. Default: 3.
    pub max_start_failures: Option<u32>,
}

impl Policy {
    /// These settings, with those of `fallback` wherever one is unset.
    pub fn or(self, fallback: &Self) -> Self {
        Self {
            timeout: self.timeout.or(fallback.timeout),
            retries: self.retries.or(fallback.retries),
            timeout_retries: self.timeout_retries.or(fallback.timeout_retries),
            backoff: self.backoff.or(fallback.backoff),
            max_backoff: self.max_backoff.or(fallback.max_backoff),
            max_errors: self.max_errors.or(fallback.max_errors),
            on_error: self.on_error.or_else(|| fallback.on_error.clone()),
            error_data: self.error_data.or_else(|| fallback.error_data.clone()),
            execution_duration: self.execution_duration.or(fallback.execution_duration),
            keep: self.keep.or(fallback.keep),
            archive: self.archive.or(fallback.archive),
            priority: self.priority.or(fallback.priority),
            cooldown: self.cooldown.or(fallback.cooldown),
            on_duplicate: self.on_duplicate.or(fallback.on_duplicate),
            rate: self.rate.or(fallback.rate),
            weight: self.weight.or(fallback.weight),
            needs: self.needs.or_else(|| fallback.needs.clone()),
            keep_process: self.keep_process.or(fallback.keep_process),
            recycle_after: self.recycle_after.or(fallback.recycle_after),
            start_timeout: self.start_timeout.or(fallback.start_timeout),
            max_start_failures: self.max_start_failures.or(fallback.max_start_failures),
        }
    }

    /// The settings that only rule on attempts, and so can change without moving a job in any queue.
    #[cfg(any(feature = "cli", feature = "http"))]
    pub(crate) fn failure_settings(&self) -> Self {
        let Self { timeout, retries, timeout_retries, backoff, max_backoff, max_errors, .. } = *self;
        let on_error = self.on_error.clone();
        Self { timeout, retries, timeout_retries, backoff, max_backoff, max_errors, on_error, ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let zeros = [
            ("timeout", self.timeout.is_some_and(|span| span.0.as_millis() == 0)),
            ("start_timeout", self.start_timeout.is_some_and(|span| span.0.as_millis() == 0)),
            ("weight", self.weight == Some(0)),
            ("recycle_after", self.recycle_after == Some(0)),
            ("max_start_failures", self.max_start_failures == Some(0)),
            ("needs", self.needs.iter().flatten().any(|(_, count)| *count == 0)),
        ];
        if let Some((setting, _)) = zeros.iter().find(|(_, is_zero)| *is_zero) {
            return Err(Error::invalid(format!("{setting} must be above zero; leave it out to get the default")));
        }
        for text in [&self.on_error, &self.error_data].into_iter().flatten() {
            bounds::check_size("the error handler's setting", text.len(), bounds::COMMAND_BYTES)?;
        }
        self.needs.iter().flatten().try_for_each(|(pool, _)| bounds::check_name("the resource name", pool))
    }

    /// The names of the settings.
    pub(crate) fn keys() -> Vec<String> {
        serde_json::json!(Self::default()).as_object().into_iter().flat_map(|keys| keys.keys().cloned()).collect()
    }

    pub(crate) fn weight(&self) -> u32 {
        self.weight.unwrap_or(1)
    }

    pub(crate) fn execution_limit(&self) -> Option<Span> {
        self.execution_duration.filter(|limit| !limit.0.is_zero())
    }

    pub(crate) fn start_timeout(&self) -> Duration {
        self.start_timeout.map_or(Duration::from_secs(120), |span| span.0)
    }

    pub(crate) fn max_start_failures(&self) -> u32 {
        self.max_start_failures.unwrap_or(3)
    }
}

/// How many failed items a job survives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaxErrors {
    /// That many.
    Count(u64),
    /// That share of its items.
    Percent(f64),
    /// Any number.
    Unlimited,
}

impl MaxErrors {
    pub(crate) const DEFAULT_COUNT: u64 = 15;
}

impl FromStr for MaxErrors {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let limit = match text.trim() {
            none if none.eq_ignore_ascii_case("none") => Some(Self::Unlimited),
            number => match number.strip_suffix('%') {
                Some(share) => {
                    share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent)
                }
                None => number.parse().ok().map(Self::Count),
            },
        };
        limit.ok_or_else(|| Error::invalid(format!("{text:?} is not an error limit; write it as 15, 5% or none")))
    }
}

impl fmt::Display for MaxErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
            Self::Unlimited => f.write_str("none"),
        }
    }
}

spelled_for_people!(MaxErrors, String, MaxErrors::to_string, |text| text.parse().unwrap_or(MaxErrors::Count(0)));

/// What becomes of a submission whose key is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OnDuplicate {
    /// It is dropped: the first parameters win.
    #[default]
    Ignore,
    /// A job that has not started takes the newer parameters.
    Replace,
    /// One follow-up runs with the latest parameters, once the cooldown is over.
    Rerun,
}

impl FromStr for OnDuplicate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "ignore" => Ok(Self::Ignore),
            "replace" => Ok(Self::Replace),
            "rerun" => Ok(Self::Rerun),
            _ => Err(Error::invalid(format!(
                "{text:?} is not a way to treat duplicates; choose ignore, replace or rerun"
            ))),
        }
    }
}
