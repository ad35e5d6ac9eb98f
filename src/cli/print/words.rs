//! Spells numbers, times and users' text for a terminal.

use crate::model::{Span, Timestamp};
use std::time::Duration;

/// The text with anything that a terminal would obey, or that reorders a line, written as an escape.
pub(crate) fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The text on one line, cut to `limit` characters.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(limit).collect();
    harmless(&start) + if characters.next().is_some() { "…" } else { "" }
}

/// A word as it would be typed into a shell.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:=@%+,{}".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// `4,210`.
pub(crate) fn number(value: u64) -> String {
    match value {
        0..1_000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1_000), value % 1_000),
    }
}

/// `1 item`, `4,210 items`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// A length of time, about as exactly as a person cares to know it.
pub(crate) fn seconds(length: f64) -> String {
    match length {
        ..0.01 => format!("{:.1}ms", length * 1e3),
        ..1.0 => format!("{:.0}ms", length * 1e3),
        ..60.0 => format!("{length:.1}s"),
        ..3_600.0 => Span(Duration::from_secs(length as u64)).to_string(),
        _ => Span(Duration::from_secs(length as u64 / 60 * 60)).to_string(),
    }
}

pub(crate) fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

/// An instant on the user's own clock.
pub(crate) fn local(instant: Timestamp) -> String {
    jiff::tz::TimeZone::system().to_datetime(instant.to_jiff()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub(crate) fn now() -> Timestamp {
    jiff::Timestamp::now().into()
}

/// A string as it is, and any other value as JSON.
pub(crate) fn plain(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_spelled_for_people() {
        assert_eq!([0, 999, 1_000, 4_210_007].map(number), ["0", "999", "1,000", "4,210,007"]);
        assert_eq!([0.0012, 0.25, 12.34, 125.9, 7_325.0].map(seconds), ["1.2ms", "250ms", "12.3s", "2m5s", "2h2m"]);
    }

    #[test]
    fn control_codes_are_shown_and_not_obeyed() {
        assert_eq!(harmless("é\x1b[2J\n\u{9b}\u{202e}"), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }
}
