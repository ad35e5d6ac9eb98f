//! A job: as a row of a list, and as the cards of its own page.

use super::parts::{self, action, ago, capitalized, card, cut, facts, figure, grave_action, icons, moment, tone};
use super::{chart, link};
use crate::model::{InputState, JobInfo, Phase};
use crate::words::{counted, number, plain, running_time, seconds, size, work};
use maud::{Markup, html};
use serde_json::Value;

const ROW_LETTERS: usize = 160;
const VALUE_LETTERS: usize = 2_000;
const LINKS_SHOWN: usize = 50;

pub fn table(jobs: &[JobInfo], shows_owners: bool) -> Markup {
    let shows_owners = shows_owners && jobs.iter().any(|job| job.owner.is_some());
    html! {
        table {
            thead { tr {
                th { "Id" } th { "Job" } th { "Phase" } th { "Progress" }
                @if shows_owners { th.spare { "Owner" } }
                th.number.spare { "Time" } th.number.minor { "Created" }
            } }
            tbody { @for job in jobs { (row(job, shows_owners)) } }
        }
    }
}

fn row(job: &JobInfo, shows_owner: bool) -> Markup {
    let params = fields(&job.params).map(|(name, value)| format!("{name}={}", cut(&value, ROW_LETTERS)));
    let notes: Vec<_> = job.name.iter().chain(&job.label).cloned().chain(params.take(10)).collect();
    html! {
        tr #(format!("job-{}", job.id)) {
            td.quiet { (job.id) }
            td.wide {
                a.title href=(link::job(job.id)) { (cut(&work(job), ROW_LETTERS)) }
                @if !notes.is_empty() { div.quiet { (cut(&notes.join(" · "), ROW_LETTERS)) } }
            }
            td { (parts::phase_badge(job.phase)) }
            td { div.meter { (chart::progress(job)) span.quiet { (number(job.items.done)) " / " (total(job)) } } }
            @if shows_owner { td.spare.cut { (filter_link("owner", &job.owner).unwrap_or_default()) } }
            td.number.spare { (running_time(job).unwrap_or_default()) }
            td.number.minor.quiet { (ago(job.created)) }
        }
    }
}

fn total(job: &JobInfo) -> String {
    number(job.items.total) + if job.input == InputState::Whole { "" } else { "+" }
}

/// The fields that are set. A value that is not an object counts as one field.
fn fields(value: &Value) -> impl Iterator<Item = (&str, String)> {
    let named = value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    let whole = (!value.is_object()).then_some(("value", value));
    let is_set = |value: &Value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty);
    named.chain(whole).filter(move |(_, value)| is_set(value)).map(|(name, value)| (name, plain(value)))
}

fn filter_link(filter: &str, value: &Option<String>) -> Option<Markup> {
    value.as_ref().map(|value| html! { a href=(link::jobs_by(filter, value)) { (value) } })
}

pub fn heading(job: &JobInfo) -> Markup {
    html! {
        div.heading {
            div {
                div.crumbs { a href="jobs" { "Jobs" } " / " (job.id) }
                div.row { h1 { (cut(&work(job), 80)) } (parts::phase_badge(job.phase)) }
            }
            div.row { (actions(job)) }
        }
        @if let Some(reason) = &job.reason {
            p.note.(tone(job.phase)) #reason { b { (capitalized(&tone(job.phase))) ": " } (reason) }
        } @else if let Some(why) = &job.waiting {
            p.note.(tone(job.phase)) #waiting { b { "Waiting: " } (why) }
        }
        @if let Some(verb) = way_on(job).filter(|_| job.foreground) {
            p.note #foreground {
                "This job runs only in a terminal. To go on: " code { "towpath " (verb) " " (job.id) }
            }
        }
    }
}

/// The command that would set a stopped job going.
fn way_on(job: &JobInfo) -> Option<&'static str> {
    match job.phase {
        Phase::Suspended => Some("resume"),
        Phase::Error | Phase::Aborted => Some("retry"),
        _ => None,
    }
}

fn actions(job: &JobInfo) -> Markup {
    let (id, address) = (job.id, |verb: &str| format!("{}/{verb}", link::job(job.id)));
    html! {
        @match way_on(job).or((job.phase == Phase::Pending).then_some("run")).filter(|_| !job.foreground) {
            Some("retry") => (action("Retry", icons::RETRY, &address("retry"))),
            Some(verb) => (action(&capitalized(verb), icons::PLAY, &address(verb))),
            None => {}
        }
        @if job.phase.is_under_way() { (action("Pause", icons::PAUSE, &address("pause"))) }
        @if !job.phase.is_finished() {
            (grave_action("Abort", icons::STOP, &address("abort"), &format!("Abort job {id}?"),
                "Its running items are stopped. What it has produced is kept, and it can be retried."))
        }
        (grave_action("Delete", icons::DELETE, &address("delete"), &format!("Delete job {id}?"),
            "It is stopped if need be, and its items, output and results are gone for good."))
    }
}

pub fn progress(job: &JobInfo, seconds_left: Option<f64>) -> Markup {
    let items = job.items;
    let states =
        [("done", items.done), ("failed", items.failed), ("running", items.running), ("waiting", items.waiting)];
    let or_dash = |value: Option<String>| value.unwrap_or_else(|| "–".into());
    html! {
        section.card #progress { div.body.stack.tall {
            dl.figures {
                (figure("Progress", format!("{}%", (job.progress * 100.0).floor())))
                (figure("Items done", html! { (number(items.done)) small { " / " (total(job)) } }))
                (figure("Running time", or_dash(running_time(job))))
                (figure("Time left", or_dash(seconds_left.map(|left| seconds(left.max(1.0).round())))))
            }
            (chart::progress(job))
            div.row.legend { @for (state, count) in states { span.dot.(state) { b { (number(count)) } " " (state) } } }
        } }
    }
}

pub fn failures(job: &JobInfo) -> Markup {
    html! {
        @if !job.failures.is_empty() {
            (card("Failures", html! { span.quiet { (counted(job.failures.len() as u64, "cause")) } }, html! {
                ul.list { @for group in &job.failures {
                    li.cause {
                        b.toned.failed.number { (number(group.count)) " ×" }
                        code { (group.message) }
                        p.quiet {
                            "First: " a href=(link::item(job.id, group.first_item)) { "item " (group.first_item) }
                            @if !group.first_input.is_empty() { ", " (group.first_input) }
                        }
                    }
                } }
            }))
        }
    }
}

pub fn item_times(job: &JobInfo) -> Markup {
    let Some(times) = job.item_times.as_ref().filter(|_| job.items.total > 1) else { return html! {} };
    let figures = [("min", times.min), ("mean", times.mean), ("max", times.max)];
    card(
        "Item times",
        "",
        html! {
            div.plot.low { (chart::histogram(times)) }
            footer.legend { @for (name, length) in figures { span { (name) " " b { (seconds(length)) } } } }
        },
    )
}

pub fn parameters(job: &JobInfo) -> Markup {
    let values: Vec<_> = fields(&job.params).take(crate::model::bounds::PARAMS_PER_TASK).collect();
    let uploads = job.uploads.iter().take(LINKS_SHOWN).map(|upload| {
        let address = link::file(job.id, 1, "upload", Some(&upload.name));
        ("upload", Some(html! { a href=(address) download { (upload.name) } " " span.quiet { (size(upload.size)) } }))
    });
    let rows = values.iter().map(|(name, value)| (*name, Some(html! { code { (cut(value, VALUE_LETTERS)) } })));
    html! { @if !values.is_empty() { (card("Parameters", "", facts(rows.chain(uploads)))) } }
}

pub fn details(job: &JobInfo) -> Markup {
    let text = |value: &Option<String>| value.as_ref().map(|value| html! { (value) });
    let after = html! {
        @for id in job.after.iter().take(LINKS_SHOWN) { a href=(link::job(*id)) { (id) } " " }
        @if job.after.len() > LINKS_SHOWN { "…" }
    };
    let policy = serde_json::to_value(&job.policy).unwrap_or_default();
    let settings: Vec<_> = fields(&policy).collect();
    let known = [
        ("Task", filter_link("task", &job.task)),
        ("Command", job.command.as_ref().map(|_| html! { code { (cut(&work(job), VALUE_LETTERS)) } })),
        ("Folder", text(&job.workdir)),
        ("Name", text(&job.name)),
        ("Label", text(&job.label)),
        ("Owner", filter_link("owner", &job.owner)),
        ("Session", filter_link("session", &job.session)),
        ("Key", text(&job.key)),
        ("After", (!job.after.is_empty()).then_some(after)),
        ("Attempts", Some(html! { (number(job.attempts)) })),
        ("Created", Some(moment(job.created))),
        ("Started", job.started.map(moment)),
        ("Ended", job.ended.map(moment)),
        ("Kept until", job.destruction.map(moment)),
        (
            "Settings",
            (!settings.is_empty()).then(|| {
                html! {
                    @for (name, value) in &settings { div { code { (name) " = " (cut(value, VALUE_LETTERS)) } } }
                }
            }),
        ),
    ];
    card("Details", "", facts(known))
}
