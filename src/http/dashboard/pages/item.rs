//! One item's page, which is also most of the page of a job that has only one.

use crate::engine::{Engine, ItemFilter, Source};
use crate::http::dashboard::view::item::{self as view, Tail};
use crate::http::dashboard::view::{link, parts};
use crate::http::dashboard::{Answer, Page, Visit};
use crate::model::{Error, Excerpt, ItemInfo, ItemState, JobId, Result};
use crate::words::plain;
use axum::extract::{Path, Query};
use maud::{Markup, html};
use serde::Deserialize;

/// How much of an input, output or log is shown. The rest is in its download.
const SHOWN_BYTES: u64 = 32_000;

#[derive(Deserialize)]
pub struct Choice {
    /// The index of the first result to list.
    #[serde(default)]
    from: usize,
}

pub async fn show(
    visit: Visit,
    Path((job, number)): Path<(JobId, u64)>,
    Query(Choice { from }): Query<Choice>,
) -> Answer {
    let item = one_item(&visit.engine, job, number).await?;
    let content = html! {
        div.heading {
            div {
                div.crumbs { a href="jobs" { "Jobs" } " / " a href=(link::job(job)) { "Job " (job) } " / " (number) }
                div.row { h1 { "Item " (number) } (view::state(&item)) }
            }
            a.button href=(link::job(job)) { "Back to job " (job) }
        }
        (in_full(&visit.engine, job, &item, from).await?)
    };
    Ok(Page::new(format!("Job {job}, item {number}"), content).live(format!("{}?from={from}", link::item(job, number))))
}

pub async fn one_item(engine: &Engine, job: JobId, number: u64) -> Result<ItemInfo> {
    let found = engine.items(job, ItemFilter { numbers: vec![number], ..ItemFilter::default() }).await?.pop();
    found.ok_or_else(|| Error::not_found(format!("job {job} has no item {number}")))
}

pub async fn in_full(engine: &Engine, job: JobId, item: &ItemInfo, first_result: usize) -> Result<Markup> {
    let output = output_tail(engine, job, item, SHOWN_BYTES).await?;
    let log = tail(engine, job, item.item, Source::Log, &item.log, SHOWN_BYTES).await?;
    let address = |source| link::file(job, item.item, source, None);
    Ok(html! {
        @if !item.input.is_null() {
            (parts::card("Input", html! { a href=(address("input")) download { "Download" } }, html! {
                div.body.text { code { (parts::cut(&plain(&item.input), SHOWN_BYTES as usize)) } }
            }))
        }
        (view::results(job, item, first_result))
        (view::stream("Output", &output, &address("output")))
        (view::attempts(item))
        (view::stream("Log", &log, &address("log")))
    })
}

/// What a running attempt has written so far, or else the end of what the last one left.
pub async fn output_tail(engine: &Engine, job: JobId, item: &ItemInfo, limit: u64) -> Result<Tail> {
    match item.live_output.as_deref().filter(|_| item.state == ItemState::Running) {
        Some(live) => Ok(Tail { size: 0, ..end_of(live, limit) }),
        None => tail(engine, job, item.item, Source::Output, &item.output, limit).await,
    }
}

async fn tail(engine: &Engine, job: JobId, item: u64, source: Source, excerpt: &Excerpt, limit: u64) -> Result<Tail> {
    if let Some(text) = &excerpt.text {
        return Ok(end_of(text, limit));
    }
    let whole = engine.read(job, item, source).await?;
    let size = whole.size();
    let bytes = whole.range(size.saturating_sub(limit)..size).bytes().await?;
    Ok(Tail { text: String::from_utf8_lossy(&bytes).into_owned(), size, is_cut: size > limit })
}

fn end_of(text: &str, limit: u64) -> Tail {
    let start = text.ceil_char_boundary(text.len().saturating_sub(limit as usize));
    Tail { text: text[start..].into(), size: text.len() as u64, is_cut: start > 0 }
}
