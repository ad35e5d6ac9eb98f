//! The small pieces that pages share.

use crate::model::{ItemState, Phase, Timestamp};
use crate::words::{now, number};
use maud::{Markup, Render, html};

/// Each is a path on a grid of 16.
pub mod icons {
    pub const OVERVIEW: &str = "M1.5 8.5h3l2-5.5 3 10 2-4.5h3";
    pub const JOBS: &str = "M5.5 4h8.5M5.5 8h8.5M5.5 12h8.5M2.25 4h.1M2.25 8h.1M2.25 12h.1";
    pub const TASKS: &str = "M8 1.75 13.75 5v6L8 14.25 2.25 11V5zM2.5 5.2 8 8.25l5.5-3.05M8 8.25V14";
    pub const THEME: &str = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zv12M10 2.5v11M12 3.75v8.5";
    pub const LEAVE: &str = "M6.5 2.5h-4v11h4M10.5 5l3 3-3 3m3-3h-7";
    pub const ADD: &str = "M8 3v10M3 8h10";
    pub const PLAY: &str = "M4.5 3v10l8-5z";
    pub const PAUSE: &str = "M5.5 3.5v9m5-9v9";
    pub const RETRY: &str = "M3.2 9.5a5 5 0 1 0 .8-4.5L2.5 6.5m0-3.5v3.5H6";
    pub const STOP: &str = "M3.75 3.75h8.5v8.5h-8.5z";
    pub const DELETE: &str = "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9";
}

pub fn icon(path: &str) -> Markup {
    html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(path) {} } }
}

/// The text, cut to `limit` characters so that no value can swell a page.
pub fn cut(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// The text with a capital first letter, and the rest as it is.
pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The class that gives a phase its colour.
pub fn tone(phase: Phase) -> String {
    phase.as_str().to_lowercase()
}

pub fn phase_badge(phase: Phase) -> Markup {
    badge(&tone(phase))
}

pub fn state_badge(state: ItemState) -> Markup {
    badge(state.as_str())
}

fn badge(tone: &str) -> Markup {
    html! { span.badge.(tone) { (capitalized(tone)) } }
}

/// `3m ago`.
pub fn ago(instant: Timestamp) -> Markup {
    let seconds = now().since(instant).as_secs();
    let units = [(86_400, "d"), (3_600, "h"), (60, "m")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1, "s"));
    html! { time datetime=(instant) title=(instant) { (seconds / length) (unit) " ago" } }
}

/// The script rewrites it in the reader's own zone.
pub fn moment(instant: Timestamp) -> Markup {
    html! { time datetime=(instant) { (instant.to_jiff().strftime("%Y-%m-%d %H:%M:%S UTC")) } }
}

/// `corner` goes at the right of the title. The id lets a refresh tell cards apart.
pub fn card(title: &str, corner: impl Render, content: Markup) -> Markup {
    html! {
        section.card #(title.to_lowercase().replace(' ', "-")) {
            header { h2 { (title) } (corner) }
            (content)
        }
    }
}

/// What stands where there is nothing yet, with a way to change that.
pub fn empty(title: &str, advice: impl Render, example: Option<&str>) -> Markup {
    html! { div.empty { h3 { (title) } p { (advice) } @if let Some(example) = example { pre { (example) } } } }
}

/// Labelled values, leaving out those that are absent.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! {
        dl.facts { @for (label, value) in facts { @if let Some(value) = value { dt { (label) } dd { (value) } } } }
    }
}

pub fn figure(label: &str, value: impl Render) -> Markup {
    html! { div.figure { dt { (label) } dd.value { (value) } } }
}

/// A count, with its limit if it has one.
pub fn out_of(count: u64, limit: Option<u64>) -> Markup {
    html! { (number(count)) @if let Some(limit) = limit { small.quiet { " / " (number(limit)) } } }
}

/// A link among others of which one is the present choice.
pub fn choice(address: &str, is_chosen: bool, label: impl Render) -> Markup {
    html! { a href=(address) aria-current=[is_chosen.then_some("true")] { (label) } }
}

/// Links to the first page and the next, where there are such.
pub fn pager(first: (&str, Option<String>), next: (&str, Option<String>)) -> Markup {
    html! {
        @if first.1.is_some() || next.1.is_some() {
            footer {
                span { @if let Some(address) = first.1 { a href=(address) { "← " (first.0) } } }
                @if let Some(address) = next.1 { a href=(address) rel="next" { (next.0) " →" } }
            }
        }
    }
}

/// A button that posts to `address`.
pub fn action(label: &str, symbol: &str, address: &str) -> Markup {
    html! { form #(label) method="post" action=(address) { button { (icon(symbol)) (label) } } }
}

/// As [`action`], asking first.
pub fn grave_action(label: &str, symbol: &str, address: &str, question: &str, consequence: &str) -> Markup {
    let id = label.replace(' ', "-");
    let dialog = format!("confirm-{id}");
    html! {
        button.danger #(id) popovertarget=(dialog) { (icon(symbol)) (label) }
        div #(dialog) popover role="alertdialog" aria-label=(question) {
            form.stack method="post" action=(address) {
                h2 { (question) }
                p.quiet { (consequence) }
                div.row {
                    button type="button" popovertarget=(dialog) popovertargetaction="hide" autofocus { "Cancel" }
                    button.danger.solid { (label) }
                }
            }
        }
    }
}
