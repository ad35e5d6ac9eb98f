//! The settings that a task gives its jobs and a submission may override, with their defaults.

use super::spelling::spelled_for_people;
use super::{Error, Rate, Result, Span, bounds};
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

/// How many devices of each named pool an item needs.
pub type Needs = BTreeMap<String, u32>;

/// Declares [`Policy`] from its list of settings, each of which may be unset.
macro_rules! policy {
    ($($(#[$attribute:meta])* $name:ident: $type:ty,)*) => {
        /// How a job's items are run, retried and kept. A setting left as `None` takes the task's value, then the default.
        ///
        /// Later versions may add settings, so end a literal with `..Policy::default()`.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
        #[cfg_attr(feature = "http", schema(description = "How a job is run, retried and kept. Unset settings are left out."))]
        #[serde(default, deny_unknown_fields)]
        pub struct Policy {
            $($(#[$attribute])* pub $name: Option<$type>,)*
        }

        impl Policy {
            /// These settings, with those of `fallback` wherever one is unset.
            pub fn or(self, fallback: &Self) -> Self {
                Self { $($name: self.$name.or_else(|| fallback.$name.clone()),)* }
            }

            /// The names of the settings.
            pub(crate) fn keys() -> Vec<String> {
                vec![$(stringify!($name).into()),*]
            }
        }

        /// Only what is set is written, and by name, in the store too.
        impl Serialize for Policy {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut map = serializer.serialize_map(Some(0 $(+ usize::from(self.$name.is_some()))*))?;
                $(self.$name.iter().try_for_each(|value| map.serialize_entry(stringify!($name), value))?;)*
                map.end()
            }
        }
    };
}

policy! {
    /// How long one attempt may run. Default: no limit.
    timeout: Span,
    /// Further tries after any failure not marked fatal. Default: 0.
    retries: u32,
    /// Further tries after timeouts only. Default: 0.
    timeout_retries: u32,
    /// The wait before the first retry, which then doubles, with jitter. Default: 1 s.
    backoff: Span,
    /// The longest wait before a retry. Default: 1 h.
    max_backoff: Span,
    /// How many failed items the job survives. Default: 15.
    max_errors: MaxErrors,
    /// A shell command that rules on each failure.
    on_error: String,
    /// The text from which the task's [`ErrorHandler`](crate::ErrorHandler) is set up for this job.
    error_data: String,
    /// How long the job may run before it is aborted. Default, or zero: no limit.
    execution_duration: Span,
    /// How long the job is kept once it has ended. Default: for ever.
    keep: Span,
    /// Whether the job is archived rather than deleted when its time is up. Default: false.
    archive: bool,
    /// Higher runs first. Default: 0.
    priority: i32,
    /// How long the job's key stays taken after it completes. Default: 0.
    cooldown: Span,
    /// What becomes of this submission if its key is taken. Default: ignore.
    on_duplicate: OnDuplicate,
    /// How fast this job's items may start, over all nodes. Default: no limit.
    rate: Rate,
    /// How many slots an item takes. Default: 1.
    weight: u32,
    /// The devices that an item needs. Default: none.
    #[cfg_attr(feature = "http", schema(value_type = Option<BTreeMap<String, u32>>))]
    needs: Needs,
    /// Whether a warm process is kept after it reports a plain error. Default: false.
    keep_process: bool,
    /// How many items a warm process serves before it is replaced. Default: no limit.
    recycle_after: u64,
    /// How long a warm process may take to say that it is ready. Default: 2 min.
    start_timeout: Span,
    /// How many failed starts of a warm process in a row end the job. Default: 3.
    max_start_failures: u32,
}

impl Policy {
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
