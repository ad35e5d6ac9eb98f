//! Items: as rows of a job's page, and one in full with its attempts, output and results.

use super::link;
use super::parts::{self, ago, card, cut, moment};
use crate::model::{ItemInfo, ItemState, JobId, JobInfo, Phase, ResultInfo};
use crate::words::{counted, number, plain, seconds, size};
use maud::{Markup, html};

const ROW_LETTERS: usize = 160;
const RESULTS_PER_PAGE: usize = 100;

/// The end of one of an item's streams.
#[derive(Default)]
pub struct Tail {
    pub text: String,
    /// The length of the whole stream, as far as it is stored.
    pub size: u64,
    pub is_cut: bool,
}

pub fn table(job: JobId, items: &[ItemInfo]) -> Markup {
    let has_results = items.iter().any(|item| !item.results.is_empty());
    html! {
        table {
            thead { tr {
                th { "Item" } th { "Input" } th { "State" }
                @if has_results { th.minor { "Results" } }
                th.number.minor { "Attempts" } th.number { "Time" }
            } }
            tbody { @for item in items { (row(job, item, has_results)) } }
        }
    }
}

fn row(job: JobId, item: &ItemInfo, shows_results: bool) -> Markup {
    let address = link::item(job, item.item);
    html! {
        tr #(format!("item-{}", item.item)) {
            td { a href=(address) { (item.item) } }
            td.wide {
                code { (cut(&plain(&item.input), ROW_LETTERS)) }
                @if let Some(last) = item.failures.last().filter(|_| item.state != ItemState::Done) {
                    div.quiet { (last.failure.message) }
                }
            }
            td { (state(item)) }
            @if shows_results {
                td.minor.cut {
                    @match item.results.as_slice() {
                        [] => {}
                        [only] => (result_link(job, item.item, only)),
                        many => a href=(address) { (counted(many.len() as u64, "file")) },
                    }
                }
            }
            td.number.minor { (item.attempts) }
            td.number { (item.seconds.map(seconds).unwrap_or_default()) }
        }
    }
}

pub fn state(item: &ItemInfo) -> Markup {
    html! {
        (parts::state_badge(item.state))
        @if let Some(share) = item.progress { " " span.quiet { ((share * 100.0).floor() as u64) "%" } }
    }
}

fn result_link(job: JobId, item: u64, result: &ResultInfo) -> Markup {
    html! { a href=(link::file(job, item, "result", Some(&result.name))) download { (result.name) } }
}

/// The latest attempt first. Only failed ones leave a record, and only the last few of those.
pub fn attempts(item: &ItemInfo) -> Markup {
    let next = html! { @if let Some(time) = item.retry_at { span.quiet { "Next: " (moment(time)) } } };
    html! {
        @if item.attempts > 0 {
            (card("Attempts", next, html! {
                ul.list {
                    @if matches!(item.state, ItemState::Running | ItemState::Done) {
                        li { div.row {
                            b { "Attempt " (item.attempts) } (state(item))
                            @if let Some(took) = item.seconds.filter(|_| item.state == ItemState::Done) {
                                span.quiet { "in " (seconds(took)) }
                            }
                        } }
                    }
                    @for attempt in item.failures.iter().rev() {
                        li #(format!("attempt-{}", attempt.attempt)) {
                            div.row {
                                b { "Attempt " (attempt.attempt) } (parts::state_badge(ItemState::Failed))
                                span.quiet { (ago(attempt.ended)) " on " (attempt.node) }
                            }
                            pre.toned.failed { (attempt.failure.message) }
                            @if !attempt.failure.message.ends_with(attempt.failure.detail.trim()) {
                                pre { (attempt.failure.detail) }
                            }
                        }
                    }
                }
            }))
        }
    }
}

/// One page of results, from the one with index `from`.
pub fn results(job: JobId, item: &ItemInfo, from: usize) -> Markup {
    let (address, next) = (link::item(job, item.item), from.saturating_add(RESULTS_PER_PAGE));
    let next = (next < item.results.len()).then(|| format!("{address}?from={next}"));
    html! {
        @if !item.results.is_empty() {
            (card("Results", html! { span.quiet { (counted(item.results.len() as u64, "file")) } }, html! {
                table {
                    thead { tr { th { "Name" } th.minor { "Type" } th.number { "Size" } } }
                    tbody { @for result in item.results.iter().skip(from).take(RESULTS_PER_PAGE) {
                        tr {
                            td.wide { (result_link(job, item.item, result)) }
                            td.minor.cut.quiet { (result.media_type) }
                            td.number { (size(result.size)) }
                        }
                    } }
                }
                (parts::pager(("First", (from > 0).then_some(address)), ("More", next)))
            }))
        }
    }
}

/// `address` gives the whole stream.
pub fn stream(title: &str, tail: &Tail, address: &str) -> Markup {
    let corner = html! {
        @if tail.size > 0 {
            span.quiet {
                @if tail.is_cut { "The end of " } (size(tail.size)) " · " a href=(address) download { "Download" }
            }
        }
    };
    html! { @if !tail.text.is_empty() { (card(title, corner, console(title, html! { pre { (tail.text) } }))) } }
}

/// The output of a job's latest items, each beside its number.
pub fn latest_output(job: &JobInfo, tails: &[(u64, Tail)]) -> Markup {
    let lines = html! {
        @if tails.is_empty() { pre.quiet { "The latest items have printed nothing." } }
        @for (item, tail) in tails {
            div #(format!("output-{item}")) {
                a.number href=(link::item(job.id, *item)) tabindex="-1" { (number(*item)) }
                pre { @if tail.is_cut { "…" } (tail.text) }
            }
        }
    };
    let corner = html! {
        span.quiet {
            "The latest items"
            @if job.phase == Phase::Completed {
                " · " a href=(link::job(job.id) + "/output") download { "Download all" }
            }
        }
    };
    card("Output", corner, console("Output", lines))
}

fn console(label: &str, content: Markup) -> Markup {
    html! { div.output data-follow tabindex="0" role="group" aria-label=(label) { (content) } }
}
