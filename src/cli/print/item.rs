//! Words an item: as a row of `items`, and in full for `show --item`.

use super::{Table, harmless, local, plain, seconds, shortened, size};
use crate::model::{ItemInfo, ItemState};

pub(crate) const COLUMNS: [&str; 6] = ["ITEM", "STATE", "TRIES", "TIME", "INPUT", "NOTE"];

pub(crate) fn row(item: &ItemInfo) -> [String; 6] {
    [
        item.item.to_string(),
        item.state.as_str().into(),
        item.attempts.to_string(),
        item.seconds.map_or_else(|| "-".into(), seconds),
        shortened(&plain(&item.input), 80),
        shortened(&note(item), 160),
    ]
}

fn note(item: &ItemInfo) -> String {
    let failure = item.failures.last().map_or("", |attempt| &attempt.failure.message);
    match (item.state, item.retry_at, item.progress) {
        (ItemState::Done, ..) => String::new(),
        (ItemState::Running, _, Some(progress)) => format!("{:.0}%", progress * 100.0),
        (_, Some(due), _) => format!("next try at {}, after {failure}", local(due)),
        _ => failure.into(),
    }
}

pub(crate) fn details(item: &ItemInfo) -> String {
    let mut table = Table::default();
    let [number, state, attempts, time, _, note] = row(item);
    let (input, output, log) = (plain(&item.input), size(item.output.size), size(item.log.size));
    let labels = ["item", "state", "note", "input", "attempts", "time", "output", "log"];
    for (label, fact) in labels.into_iter().zip([number, state, note, input, attempts, time, output, log]) {
        if !fact.is_empty() {
            table.row(&[label, &fact]);
        }
    }
    for result in &item.results {
        table.row(&["result", &format!("{} ({}, {})", result.name, size(result.size), result.media_type)]);
    }
    let mut text = table.take();
    for attempt in &item.failures {
        let (number, ended, failure) = (attempt.attempt, local(attempt.ended), &attempt.failure);
        text += &harmless(&format!("attempt {number} failed at {ended} on {}: {}", attempt.node, failure.message));
        text.extend(failure.detail.lines().map(|line| format!("\n  {}", harmless(line))));
        text.push('\n');
    }
    text
}
