//! Spells times and users' text for a terminal.

use crate::model::Timestamp;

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

/// An instant on the user's own clock.
pub(crate) fn local(instant: Timestamp) -> String {
    jiff::tz::TimeZone::system().to_datetime(instant.to_jiff()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_are_shown_and_not_obeyed() {
        assert_eq!(harmless("é\x1b[2J\n\u{9b}\u{202e}"), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }
}
