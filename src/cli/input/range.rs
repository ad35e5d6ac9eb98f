//! Reads `--range`: whole numbers from one to another, in either direction.

use crate::model::{Error, Result, bounds};
use bytes::Bytes;
use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Range {
    first: i128,
    last: i128,
    /// Numbers are padded with zeros to this many characters.
    width: usize,
}

impl Range {
    pub(super) fn items(self) -> impl Iterator<Item = Bytes> {
        let Self { first, last, width } = self;
        let step = if last < first { -1 } else { 1 };
        (0..=(last - first).abs()).map(move |index| format!("{:0width$}", first + index * step).into())
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last, width } = *self;
        write!(f, "{first:0width$}-{last:0width$}")
    }
}

impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::invalid(format!("{text:?} is not a range; write it as 1-1000, 001-100 or 5..-5"));
        let (first, last) = ends(text.trim()).ok_or_else(malformed)?;
        let number = |end: &str| end.parse::<i128>().ok().filter(|_| end.len() <= 64).ok_or_else(malformed);
        let padding = |end: &str| {
            let digits = end.trim_start_matches('-');
            if digits.len() > 1 && digits.starts_with('0') { end.len() } else { 0 }
        };
        let range = Self { first: number(first)?, last: number(last)?, width: padding(first).max(padding(last)) };
        if range.first.abs_diff(range.last) >= bounds::ITEMS_PER_JOB.into() {
            let limit = bounds::ITEMS_PER_JOB;
            return Err(Error::invalid(format!(
                "{text} has more than the {limit} items that a job can hold; split it"
            )));
        }
        Ok(range)
    }
}

fn ends(text: &str) -> Option<(&str, &str)> {
    let (first, last) = text.split_once("..").or_else(|| {
        // A dash at the very start is a sign.
        let (dash, _) = text.match_indices('-').find(|(at, _)| *at > 0)?;
        Some((text.get(..dash)?, text.get(dash + 1..)?))
    })?;
    Some((first.trim(), last.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(text: &str) -> String {
        let items: Vec<_> = text.parse::<Range>().unwrap().items().collect();
        String::from_utf8(items.join(&b' ')).unwrap()
    }

    #[test]
    fn ranges_go_either_way_and_keep_their_padding() {
        assert_eq!(spelled("1-3"), "1 2 3");
        assert_eq!(spelled("3-1"), "3 2 1");
        assert_eq!(spelled("008-10"), "008 009 010");
        assert_eq!(spelled("-2--1"), "-2 -1");
        assert_eq!(spelled("1..-1"), "1 0 -1");
        assert_eq!(spelled("0-0"), "0");
        assert_eq!(spelled("99999999999999999999-100000000000000000000"), "99999999999999999999 100000000000000000000");
    }

    #[test]
    fn malformed_and_oversized_ranges_are_refused() {
        let widest = format!("{}-{}", i128::MIN, i128::MAX);
        for text in ["", "5", "-5", "a-z", "1-", "1-2-3", "1.5-3", "é-1", "0-1000000000", &widest] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }
}
