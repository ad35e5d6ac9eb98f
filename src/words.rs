//! Spells numbers, times and jobs for people, alike on a terminal and on a page.

use crate::model::{JobInfo, Span, Timestamp};
use std::time::Duration;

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

/// `512 B`, `4.21 kB`.
pub(crate) fn size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(unit, _)| bytes as f64 >= *unit) {
        Some((unit, name)) => format!("{:.2} {name}", bytes as f64 / unit),
        None => format!("{bytes} B"),
    }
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

/// The task, or the command as it was typed.
pub(crate) fn work(job: &JobInfo) -> String {
    let command = || job.command.iter().flatten().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    job.task.clone().unwrap_or_else(command)
}

pub(crate) fn running_time(job: &JobInfo) -> Option<String> {
    let end = job.ended.or_else(|| job.phase.is_under_way().then(now))?;
    Some(seconds(end.since(job.started?).as_secs_f64()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_spelled_for_people() {
        assert_eq!([0, 999, 1_000, 4_210_007].map(number), ["0", "999", "1,000", "4,210,007"]);
        assert_eq!([0.0012, 0.25, 12.34, 125.9, 7_325.0].map(seconds), ["1.2ms", "250ms", "12.3s", "2m5s", "2h2m"]);
        assert_eq!([999, 4_210, 2_000_000_000].map(size), ["999 B", "4.21 kB", "2.00 GB"]);
    }
}
