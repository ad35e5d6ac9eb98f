//! One job's page.

use super::item::{in_full, one_item, output_tail};
use crate::engine::{Engine, ItemFilter, JobFilter};
use crate::http::dashboard::pace::{self, Sighting};
use crate::http::dashboard::view::parts::{self, capitalized, choice};
use crate::http::dashboard::view::{self, graph, link};
use crate::http::dashboard::{Answer, Page, Visit};
use crate::model::{ItemState, JobId, JobInfo, Phase, Result, Timestamp};
use crate::words::{now, number};
use axum::extract::{Path, Query};
use maud::{Markup, html};
use serde::Deserialize;

const ITEMS_PER_PAGE: usize = 20;
/// The output card shows this many of the latest items, and this much of each.
const LATEST_ITEMS: usize = 20;
const LATEST_BYTES: u64 = 2_000;
/// A graph is drawn from this many jobs of the session.
const GRAPH_JOBS: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    state: Option<ItemState>,
    after: u64,
    /// These two are the page's first [`Sighting`].
    seen_at: Option<i64>,
    seen_progress: Option<f64>,
}

fn items_address(job: JobId, state: Option<ItemState>, after: u64) -> String {
    let after = after.to_string();
    link::query(&link::job(job), &[("state", state.map(ItemState::as_str)), ("after", Some(&after))])
}

pub async fn show(visit: Visit, Path(id): Path<JobId>, Query(chosen): Query<Choice>) -> Answer {
    let engine = &visit.engine;
    let job = engine.job(id).await?;
    let seen = chosen.seen_at.zip(chosen.seen_progress).filter(|_| job.phase == Phase::Executing);
    let first = seen.map_or(Sighting { time: now(), progress: job.progress }, |(time, progress)| Sighting {
        time: Timestamp::from_millis(time),
        progress,
    });
    let items = match job.items.total {
        _ if job.phase == Phase::Archived => {
            html! { p.note #archived { "Its items, output and results have been dropped." } }
        }
        1 => in_full(engine, id, &one_item(engine, id, 1).await?, 0).await?,
        _ => html! { (latest_output(engine, &job).await?) (items(engine, &job, &chosen).await?) },
    };
    let content = html! {
        (view::job::heading(&job))
        div.split #job {
            div.stack {
                (view::job::progress(&job, pace::seconds_left(&job, first, now())))
                (graph::pipeline(&companions(engine, &job).await?, id, Some(id)))
                @if job.items.total > 1 { (view::job::failures(&job)) }
                (items)
            }
            div.stack { (view::job::item_times(&job)) (view::job::parameters(&job)) (view::job::details(&job)) }
        }
    };
    let address = items_address(id, chosen.state, chosen.after);
    let address = format!("{address}&seen_at={}&seen_progress={}", first.time.as_millis(), first.progress);
    Ok(Page::new(format!("Job {id}: {}", parts::tone(job.phase)), content).live(address))
}

/// The jobs of the same session that are nearest to this one.
pub async fn companions(engine: &Engine, job: &JobInfo) -> Result<Vec<JobInfo>> {
    if job.session.is_none() {
        return Ok(Vec::new());
    }
    let before = Some(job.id.plus(GRAPH_JOBS as u64 / 2));
    engine.jobs(JobFilter { session: job.session.clone(), before, limit: GRAPH_JOBS, ..JobFilter::default() }).await
}

/// Items start in order, so the latest are those just below the first that waits, and any still running.
async fn latest_output(engine: &Engine, job: &JobInfo) -> Result<Markup> {
    let started = job.items.total.saturating_sub(job.items.waiting);
    let (after, limit) = (started.saturating_sub(LATEST_ITEMS as u64), LATEST_ITEMS);
    let mut items = engine.items(job.id, ItemFilter { after, limit, ..ItemFilter::default() }).await?;
    items.retain(|item| item.state.is_finished());
    if job.items.running > 0 {
        let running = ItemFilter { states: vec![ItemState::Running], limit, ..ItemFilter::default() };
        items.extend(engine.items(job.id, running).await?);
    }
    let mut tails = Vec::new();
    for item in &items {
        tails.push((item.item, output_tail(engine, job.id, item, LATEST_BYTES).await?));
    }
    tails.retain(|(_, tail)| !tail.text.is_empty());
    Ok(html! { @if started > 0 { (view::item::latest_output(job, &tails)) } })
}

async fn items(engine: &Engine, job: &JobInfo, chosen: &Choice) -> Result<Markup> {
    let filter = |after, limit| ItemFilter { states: Vec::from_iter(chosen.state), after, limit, numbers: Vec::new() };
    let items = engine.items(job.id, filter(chosen.after, ITEMS_PER_PAGE)).await?;
    let last = items.last().map_or(job.items.total, |item| item.item);
    let has_more = !engine.items(job.id, filter(last, 1)).await?.is_empty();
    let address = |state, after| items_address(job.id, state, after) + "#items";
    let tabs = [
        (None, job.items.total),
        (Some(ItemState::Failed), job.items.failed),
        (Some(ItemState::Running), job.items.running),
        (Some(ItemState::Waiting), job.items.waiting),
        (Some(ItemState::Done), job.items.done),
    ];
    let tabs = html! {
        nav.tabs aria-label="State" { @for (state, count) in tabs {
            @let name = capitalized(state.map_or("all", ItemState::as_str));
            (choice(&address(state, 0), state == chosen.state, html! { (name) " " span.quiet { (number(count)) } }))
        } }
    };
    Ok(parts::card(
        "Items",
        tabs,
        html! {
            @if items.is_empty() {
                p.body.quiet { "There are no such items now." }
            } @else {
                (view::item::table(job.id, &items))
            }
            (parts::pager(
                ("First", (chosen.after > 0).then(|| address(chosen.state, 0))),
                ("Next", has_more.then(|| address(chosen.state, last))),
            ))
        },
    ))
}
