//! Running figures of a job's items, kept so that no report has to read them all.

use super::{FailureGroup, ItemTimes};
use serde::{Deserialize, Serialize};

const CAUSES_KEPT: usize = 20;
const INPUT_SHOWN_BYTES: usize = 120;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    successes: u64,
    min_micros: u64,
    max_micros: u64,
    sum_seconds: f64,
    sum_of_squares: f64,
    /// Entry `n` counts times below 2ⁿ ms that no earlier entry counts.
    histogram: Vec<u64>,
    causes: Vec<(String, FailureGroup)>,
}

impl Summary {
    pub fn add_success(&mut self, micros: u64) {
        let seconds = micros as f64 / 1e6;
        self.min_micros = if self.successes == 0 { micros } else { self.min_micros.min(micros) };
        self.max_micros = self.max_micros.max(micros);
        self.successes += 1;
        self.sum_seconds += seconds;
        self.sum_of_squares += seconds * seconds;
        let bucket = (u64::BITS - (micros / 1_000).leading_zeros()) as usize;
        self.histogram.resize(self.histogram.len().max(bucket + 1), 0);
        self.histogram[bucket] += 1;
    }

    pub fn add_failure(&mut self, item: u64, input: &str, message: &str) {
        let mut cause = cause(message, input);
        let mut message = message;
        if self.causes.len() >= CAUSES_KEPT && self.causes.iter().all(|(known, _)| *known != cause) {
            (cause, message) = (String::new(), "other causes");
        }
        let first_input = input[..input.floor_char_boundary(INPUT_SHOWN_BYTES)].into();
        if let Some((_, group)) = self.causes.iter_mut().find(|(known, _)| *known == cause) {
            group.count += 1;
            if item < group.first_item && !cause.is_empty() {
                (group.message, group.first_item, group.first_input) = (message.into(), item, first_input);
            }
            return;
        }
        self.causes.push((cause, FailureGroup { message: message.into(), count: 1, first_item: item, first_input }));
    }

    pub fn forget_failures(&mut self) {
        self.causes.clear();
    }

    pub fn failures(&self) -> Vec<FailureGroup> {
        let mut groups: Vec<_> = self.causes.iter().map(|(_, group)| group.clone()).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        groups
    }

    pub fn times(&self) -> Option<ItemTimes> {
        let count = Some(self.successes).filter(|count| *count > 0)? as f64;
        let mean = self.sum_seconds / count;
        let buckets = self.histogram.iter().zip(0..).map(|(count, n)| (2f64.powi(n) / 1e3, *count));
        Some(ItemTimes {
            min: self.min_micros as f64 / 1e6,
            mean,
            max: self.max_micros as f64 / 1e6,
            deviation: (self.sum_of_squares / count - mean * mean).max(0.0).sqrt(),
            histogram: buckets.skip_while(|(_, count)| *count == 0).collect(),
        })
    }
}

/// The message without what varies from item to item: the input, and numbers after the exit status.
fn cause(message: &str, input: &str) -> String {
    let (status, text) = match message.split_once(':') {
        Some((status, text)) if is_status(status) => (status, text),
        None if is_status(message) => (message, ""),
        _ => ("", message),
    };
    let text = if input.len() > 1 { text.replace(input, "") } else { text.into() };
    status.chars().chain([':']).chain(text.chars().filter(|letter| !letter.is_ascii_digit())).collect()
}

fn is_status(text: &str) -> bool {
    text.starts_with("exit ") || text.contains("signal ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_that_differ_only_by_their_input_share_a_cause() {
        let mut summary = Summary::default();
        summary.add_failure(1, "a.pdf", "exit 2: a.pdf: bad header at byte 10");
        summary.add_failure(2, "b.pdf", "exit 1: b.pdf: bad header at byte 7");
        summary.add_failure(3, "c.pdf", "exit 1: c.pdf: bad header at byte 981");
        let groups: Vec<_> = summary.failures().iter().map(|group| (group.count, group.first_item)).collect();
        assert_eq!(groups, [(2, 2), (1, 1)]);
    }
}
