//! `/metrics`, in OpenMetrics text. All comes from counters that the store keeps, so a scrape counts no rows.

use super::App;
use super::caller::Acting;
use super::problem::Answer;
use crate::engine::CommitTimes;
use crate::model::{Error, Load, NodeInfo, Phase, TaskLoad};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge};
use prometheus_client::registry::Registry;
use std::fmt;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Any token will do, so that a scraper need not hold an admin's. No job, owner or host is named.
pub(super) async fn scrape(State(app): State<App>, acting: Acting) -> Answer {
    let load = acting.identified()?.load().await?;
    let figures = Figures { load, nodes: app.engine.nodes().await?, commits: app.engine.commit_times() };
    let (mut registry, mut body) = (Registry::with_prefix("towpath"), String::new());
    registry.register_collector(Box::new(figures));
    text::encode(&mut body, &registry).map_err(|error| Error::failed(format!("cannot write the metrics: {error}")))?;
    Ok(([(CONTENT_TYPE, MEDIA_TYPE)], body).into_response())
}

#[derive(Debug)]
struct Figures {
    load: Load,
    nodes: Vec<NodeInfo>,
    commits: CommitTimes,
}

impl Collector for Figures {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        self.encode_load(&mut out)?;
        self.encode_totals(&mut out)?;
        self.encode_nodes(&mut out)?;
        let CommitTimes { seconds, buckets } = &self.commits;
        let help = "Time that this process's commits took, from asking for the write lock to being on disk.";
        let count = buckets.iter().map(|(_, count)| count).sum();
        out.encode_descriptor("commit_seconds", help, None, MetricType::Histogram)?
            .encode_histogram::<NoLabelSet>(*seconds, count, buckets, None)
    }
}

type Labels<'a> = Vec<(&'static str, &'a str)>;

impl Figures {
    /// A count for each task. What is left of the total is the typed-in commands', whose task is empty.
    fn by_task(&self, count: impl Fn(&TaskLoad) -> u64) -> Vec<(Labels<'_>, u64)> {
        let rest = count(&self.load.total).saturating_sub(self.load.tasks.values().map(&count).sum());
        let tasks = self.load.tasks.iter().map(|(name, task)| (name.as_str(), count(task)));
        tasks.chain([("", rest)]).map(|(name, count)| (vec![("task", name)], count)).collect()
    }

    fn encode_load(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        gauges(out, "active_jobs", "Jobs being worked on.", self.by_task(|load| load.active))?;
        gauges(
            out,
            "latent_jobs",
            "Jobs accepted, but queued, delayed or suspended.",
            self.by_task(|load| load.latent),
        )?;
        let in_phase = |phase: Phase| {
            with_label("phase", phase.as_str(), self.by_task(|load| load.jobs.get(&phase).copied().unwrap_or(0)))
        };
        gauges(out, "jobs", "Jobs that are stored.", Phase::ALL.into_iter().flat_map(in_phase))?;

        let limits = |load: &TaskLoad| {
            let limits = [("max_active", load.limits.max_active), ("max_queued", load.limits.max_queued)];
            limits.into_iter().filter_map(|(name, limit)| Some((vec![("limit", name)], limit?))).collect::<Vec<_>>()
        };
        gauges(out, "store_limit", "The whole store's limits on jobs.", limits(&self.load.total))?;
        let of_tasks = self.load.tasks.iter().flat_map(|(name, task)| with_label("task", name, limits(task)));
        gauges(out, "task_limit", "A task's limits on jobs.", of_tasks)
    }

    fn encode_totals(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let done = with_label("outcome", "done", self.by_task(|load| load.totals.items_done));
        let failed = with_label("outcome", "failed", self.by_task(|load| load.totals.items_failed));
        counters(out, "items", "Items whose outcome was recorded.", done.chain(failed), 1.0)?;
        type Count = fn(&TaskLoad) -> u64;
        let counts: [(_, _, Count, _); _] = [
            ("retries", "Failed attempts that led to another try.", |load| load.totals.retries, 1.0),
            ("takeovers", "Items taken from a lost node.", |load| load.totals.takeovers, 1.0),
            ("jobs_started", "Jobs that started.", |load| load.totals.jobs_started, 1.0),
            ("waiting_seconds", "Time from jobs' creation to their start.", |load| load.totals.waiting_millis, 1e3),
            ("running_seconds", "Time that attempts ran.", |load| load.totals.running_micros, 1e6),
        ];
        counts
            .into_iter()
            .try_for_each(|(name, help, count, per_unit)| counters(out, name, help, self.by_task(count), per_unit))
    }

    fn encode_nodes(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let sum = |count: fn(&NodeInfo) -> u64| [(Labels::new(), self.nodes.iter().map(count).sum())];
        gauges(out, "nodes", "Nodes in the store.", sum(|_| 1))?;
        gauges(out, "slots", "Slots of all nodes.", sum(|node| node.slots.into()))?;
        gauges(out, "held_items", "Items that nodes hold.", sum(|node| node.running))
    }
}

fn with_label<'a>(
    name: &'static str,
    value: &'a str,
    series: Vec<(Labels<'a>, u64)>,
) -> impl Iterator<Item = (Labels<'a>, u64)> {
    series.into_iter().map(move |(labels, count)| ([labels, vec![(name, value)]].concat(), count))
}

fn gauges<'a>(
    out: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Labels<'a>, u64)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, MetricType::Gauge)?;
    series
        .into_iter()
        .try_for_each(|(labels, count)| ConstGauge::new(count as f64).encode(family.encode_family(&labels)?))
}

/// `per_unit` of what is counted make one of the metric's unit.
fn counters<'a>(
    out: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Labels<'a>, u64)>,
    per_unit: f64,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, MetricType::Counter)?;
    let mut series = series.into_iter();
    series.try_for_each(|(labels, count)| {
        ConstCounter::new(count as f64 / per_unit).encode(family.encode_family(&labels)?)
    })
}
