//! Numbers of bytes, as people type them.

use super::spelling::spelled_for_people;
use super::{Error, Result};
use std::{fmt, str::FromStr};

/// A number of bytes that reads and prints as `500kB`, `100MB` or `2GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Size(pub u64);

const UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("kB", 1_000),
    ("B", 1),
];

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let spelled = text.trim();
        let (count, unit) = spelled.split_at(spelled.find(char::is_alphabetic).unwrap_or(spelled.len()));
        let unit = if unit.is_empty() { "B" } else { unit };
        let unit_bytes = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
        match (count.trim().parse::<f64>(), unit_bytes) {
            (Ok(count), Some((_, bytes))) if count >= 0.0 => Ok(Self((count * *bytes as f64).round() as u64)),
            _ => Err(Error::invalid(format!("{text:?} is not a clear size; write it as 500kB, 100MB or 2GiB"))),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = UNITS.into_iter().find(|(_, bytes)| self.0 >= *bytes && self.0.is_multiple_of(*bytes));
        let (unit, bytes) = whole.unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / bytes)
    }
}

spelled_for_people!(Size, u64, |size| size.0, Size);
