//! Decides how many items a rate limit lets start.

use super::spelling::spelled_for_people;
use super::{Error, Result, Span, Timestamp};
use serde::{Deserialize, Serialize};
use std::{fmt, num::NonZeroU32, str::FromStr, time::Duration};

/// A limit on starts, such as `100/min`. Starts are spread evenly over the period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    count: NonZeroU32,
    period: Span,
}

/// When the next start falls due, in nanoseconds on the store's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Meter(i64);

/// Starts missed this recently are made up, so that late wake-ups do not lower the rate.
const CATCH_UP_NANOS: i64 = 100_000_000;
const NANOS_PER_MILLI: i64 = 1_000_000;

impl Rate {
    /// At most `count` starts in each `period`.
    pub fn new(count: NonZeroU32, period: Duration) -> Self {
        Self { count, period: period.max(Duration::from_millis(1)).into() }
    }

    fn gap_nanos(self) -> i64 {
        (self.period.0 / self.count.get()).as_nanos().try_into().unwrap_or(i64::MAX).max(1)
    }
}

impl Meter {
    fn due_nanos(self, now: Timestamp) -> i64 {
        let now = now.as_millis().saturating_mul(NANOS_PER_MILLI);
        // After a long rest there is nothing to make up.
        if now - self.0 > 10 * CATCH_UP_NANOS { now } else { self.0.max(now - CATCH_UP_NANOS) }
    }

    pub fn allowance(self, rate: Rate, now: Timestamp) -> u64 {
        let overdue = now.as_millis().saturating_mul(NANOS_PER_MILLI) - self.due_nanos(now);
        u64::try_from(overdue).map_or(0, |overdue| overdue / rate.gap_nanos().unsigned_abs() + 1)
    }

    pub fn spend_one(&mut self, rate: Rate, now: Timestamp) {
        self.0 = self.due_nanos(now).saturating_add(rate.gap_nanos());
    }

    pub fn opens_at(self) -> Timestamp {
        Timestamp::from_millis(self.0.saturating_add(NANOS_PER_MILLI - 1) / NANOS_PER_MILLI)
    }
}

impl FromStr for Rate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let rate = text.split_once('/').and_then(|(count, period)| {
            let period = period.trim();
            let has_number = period.starts_with(|first: char| first.is_ascii_digit());
            let period: Span = format!("{}{period}", if has_number { "" } else { "1" }).parse().ok()?;
            Some(Self::new(count.trim().parse().ok()?, Some(period.0).filter(|period| !period.is_zero())?))
        });
        rate.ok_or_else(|| Error::invalid(format!("{text:?} is not a rate; write it as 50/s, 100/min or 5/2h")))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, self.period)
    }
}

spelled_for_people!(Rate, (NonZeroU32, Span), |rate| (rate.count, rate.period), |(count, period)| Rate {
    count,
    period
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_keep_to_the_rate_however_often_nodes_look() {
        let rate: Rate = "50/s".parse().unwrap();
        for look_every_ms in [1, 7, 60] {
            let (mut meter, mut starts) = (Meter::default(), 0);
            for elapsed in (0..10_000).step_by(look_every_ms) {
                let now = Timestamp::from_millis(1_800_000_000_000 + elapsed);
                for _ in 0..meter.allowance(rate, now) {
                    meter.spend_one(rate, now);
                    starts += 1;
                }
            }
            assert!((497..=501).contains(&starts), "{starts} starts when looking every {look_every_ms} ms");
        }
    }
}
