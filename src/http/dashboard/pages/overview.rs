//! The overview: load, throughput, the latest jobs, tasks and nodes.

use crate::engine::JobFilter;
use crate::http::dashboard::history::{COLUMNS, Counts};
use crate::http::dashboard::view::chart::{self, Column};
use crate::http::dashboard::view::load::{self, gauge};
use crate::http::dashboard::view::{job, link, parts};
use crate::http::dashboard::{Answer, Page, Visit};
use crate::model::{NodeInfo, Span, TaskLoad};
use crate::words::{now, number};
use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use std::time::Duration;

const SPANS: [(&str, &str, u64); 3] = [("5m", "5 minutes", 300), ("1h", "hour", 3_600), ("24h", "24 hours", 86_400)];
const LATEST_JOBS: usize = 6;

#[derive(Deserialize)]
pub struct Choice {
    span: Option<String>,
}

pub async fn show(visit: Visit, Query(choice): Query<Choice>) -> Answer {
    let engine = &visit.engine;
    let is_admin = engine.caller().sees_all();
    let load = engine.load().await?;
    let nodes = if is_admin { Some(engine.nodes().await?) } else { None };
    let jobs = engine.jobs(JobFilter { limit: LATEST_JOBS, ..JobFilter::default() }).await?;

    let chosen = SPANS.into_iter().find(|(name, ..)| Some(*name) == choice.span.as_deref());
    let (span_name, span_words, span_seconds) = chosen.unwrap_or(SPANS[0]);
    let span = Duration::from_secs(span_seconds);
    let columns = visit.app.history.columns(span, now(), load.total.totals);
    let content = html! {
        div.heading { h1 { "Overview" } (super::tasks::new_job_button(engine)) }
        @if !load.total.accepting { p.note.held #full { b { "The queue is full: " } "new jobs are refused for now." } }
        (gauges(&load.total, nodes.as_deref(), sums(&columns), span_words))
        (throughput(&columns, span, span_name))
        (parts::card("Latest jobs", html! { a href="jobs" { "All jobs" } }, html! {
            @if jobs.is_empty() { (super::jobs::none_yet(engine)) } @else { (job::table(&jobs, is_admin)) }
        }))
        div.halves { (load::tasks(&load)) @if let Some(nodes) = &nodes { (load::nodes(nodes)) } }
    };
    Ok(Page::new("Overview", content).live(address(span_name)))
}

fn address(span: &str) -> String {
    link::query("./", &[("span", Some(span))])
}

fn sums(columns: &[Counts]) -> Counts {
    std::array::from_fn(|part| columns.iter().map(|counts| counts[part]).sum())
}

fn gauges(load: &TaskLoad, nodes: Option<&[NodeInfo]>, [done, _, failed]: Counts, span_words: &str) -> Markup {
    let lately = format!("in the last {span_words}");
    html! {
        dl.figures #load {
            (gauge("Active load", load.active, load.limits.max_active, "jobs being worked on"))
            (gauge("Latent load", load.latent, load.limits.max_queued, "queued, delayed or suspended"))
            @if let Some(nodes) = nodes {
                @let slots = nodes.iter().map(|node| u64::from(node.slots)).sum();
                (gauge("Busy slots", nodes.iter().map(load::busy_slots).sum(), Some(slots), "over all nodes"))
            } @else {
                (gauge("Items done", done, None, &lately))
            }
            (gauge("Items failed", failed, None, &lately))
        }
    }
}

fn throughput(counts: &[Counts], span: Duration, span_name: &str) -> Markup {
    const PARTS: [&str; 3] = ["done", "retried", "failed"];
    let step = span / COLUMNS as u32;
    let column = |(counts, back): (&Counts, u32)| {
        let words = PARTS.iter().zip(counts).map(|(part, count)| format!("{} {part}", number(*count)));
        let when = if back == 0 { "Now".into() } else { format!("{} ago", Span(step * back)) };
        let tip = format!("{when}: {}", words.collect::<Vec<_>>().join(", "));
        Column { parts: PARTS.into_iter().zip(*counts).collect(), tip }
    };
    let columns: Vec<_> = counts.iter().zip((0..COLUMNS as u32).rev()).map(column).collect();
    let ticks = [(0.0, format!("−{span_name}")), (0.5, format!("−{}", Span(span / 2))), (1.0, "now".into())];
    let spans = html! {
        nav.tabs aria-label="Time span" {
            @for (name, ..) in SPANS { (parts::choice(&address(name), name == span_name, name)) }
        }
    };
    parts::card(
        "Throughput",
        spans,
        html! {
            div.plot { (chart::columns("Items finished over time", &columns, &ticks)) }
            footer {
                div.row.legend {
                    @for (part, sum) in PARTS.into_iter().zip(sums(counts)) {
                        span.dot.(part) { b { (number(sum)) } " " (part) }
                    }
                }
                span.quiet { "Items per " (Span(step)) ", since this server started" }
            }
        },
    )
}
