//! Instants and lengths of time: as people type them, and as the store keeps them.

use super::spelling::spelled_for_people;
use super::{Error, Result};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use std::{fmt, ops, str::FromStr, time::Duration};

/// An instant on the store's clock, to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The instant that many milliseconds after the Unix epoch.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the Unix epoch.
    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    /// Reads a time such as `2027-03-01 09:00`, taking it to be in `zone` unless it names its own.
    pub(crate) fn parse_in(text: &str, zone: &TimeZone) -> Result<Self> {
        let refuse = |why: &dyn fmt::Display| {
            Error::invalid(format!(
                "{text:?} {why}; write it as 2027-03-01, 2027-03-01 09:00, 2027-03-01T09:00:00Z or 2027-03-01T09:00+01:00"
            ))
        };
        let pieces = Pieces::parse(text.trim()).map_err(|_| refuse(&"is not a time, or could be read in two ways"))?;
        let zone = match pieces.to_numeric_offset() {
            Some(offset) => TimeZone::fixed(offset),
            None => pieces.to_time_zone().map_err(|error| refuse(&error))?.unwrap_or_else(|| zone.clone()),
        };
        zone.to_ambiguous_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default()))
            .unambiguous()
            .map(Self::from)
            .map_err(|_| refuse(&"is out of range, or falls in a change of the clocks and needs an offset"))
    }

    pub(crate) fn to_jiff(self) -> jiff::Timestamp {
        let beyond = if self.0 < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(beyond)
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(instant: jiff::Timestamp) -> Self {
        Self(instant.as_millisecond())
    }
}

impl ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, length: Duration) -> Self {
        Self(self.0.saturating_add(length.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.to_jiff())
    }
}

/// A time without an offset is in UTC.
impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_in(text, &TimeZone::UTC)
    }
}

spelled_for_people!(Timestamp, i64, |instant| instant.0, Timestamp);

/// A length of time that reads and prints as `90s`, `1h30m` or `2d`. A bare number is seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);
}

/// Lengths past a century are cut to it, so that adding one to a clock never overflows.
impl From<Duration> for Span {
    fn from(length: Duration) -> Self {
        Self(length.min(Self::LONGEST))
    }
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let spelled = text.trim().to_lowercase();
        let length = match spelled.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            // `1:30` could be minutes or hours, and `1M` minutes or months.
            Err(_) if spelled.matches(':').count() == 1 || text.trim().ends_with('M') && !spelled.starts_with('p') => {
                None
            }
            Err(_) => spelled
                .parse::<jiff::Span>()
                .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
                .and_then(Duration::try_from)
                .ok(),
        };
        // The store keeps milliseconds, and zero may mean no limit, so a fraction of one is rounded up.
        let whole = |length: Duration| Self(Duration::from_millis(length.as_nanos().div_ceil(1_000_000) as u64));
        length.filter(|length| *length <= Self::LONGEST).map(whole).ok_or_else(|| {
            Error::invalid(format!("{text:?} is not a clear length of time; write it as 500ms, 90s, 10m, 1h30m or 2d"))
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = self.0.as_millis();
        if left == 0 {
            return f.write_str("0s");
        }
        for (unit, millis) in [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)] {
            if left >= millis {
                write!(f, "{}{unit}", left / millis)?;
                left %= millis;
            }
        }
        Ok(())
    }
}

spelled_for_people!(Span, u64, |span| span.0.as_millis() as u64, |millis| Span::from(Duration::from_millis(millis)));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_read_as_people_type_them() {
        for (typed, millis) in [
            ("90s", 90_000),
            ("1h30m", 5_400_000),
            ("2d", 172_800_000),
            ("1.5", 1_500),
            ("0.0001", 1),
            ("10 Minutes", 600_000),
        ] {
            let span: Span = typed.parse().unwrap();
            assert_eq!(span.0.as_millis(), millis, "{typed}");
            assert_eq!(span.to_string().parse(), Ok(span));
        }
    }

    #[test]
    fn ambiguous_lengths_are_refused_with_the_accepted_forms() {
        for typed in ["1:30", "1M", "1mo", "-5s", "", "nan", "1e30"] {
            assert!(typed.parse::<Span>().unwrap_err().to_string().contains("1h30m"), "{typed}");
        }
    }

    #[test]
    fn times_take_the_given_zone_unless_they_name_one() {
        let paris = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let read = |text| Timestamp::parse_in(text, &paris).map(|at| at.to_string());
        assert_eq!(read("2027-03-01 09:00").unwrap(), "2027-03-01T08:00:00.000Z");
        assert_eq!(read("2027-03-01T09:00:00Z").unwrap(), "2027-03-01T09:00:00.000Z");
        assert!(read("01/03/2027").is_err());
        assert!(read("2027-10-31 02:30").unwrap_err().to_string().contains("needs an offset"));
    }
}
