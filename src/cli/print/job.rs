//! Words a job: as a row of `jobs`, and in full for `show`.

use super::{Table, counted, local, number, plain, quoted, running_time, seconds, shortened, summary, work};
use crate::model::{InputState, ItemCounts, ItemTimes, JobInfo};
use serde_json::Value;

pub(crate) const COLUMNS: [&str; 8] = ["ID", "NAME", "PHASE", "DONE", "FAILED", "CREATED", "TIME", "WORK"];

pub(crate) fn row(job: &JobInfo) -> [String; 8] {
    let more = if job.input == InputState::Whole { "" } else { "+" };
    [
        job.id.to_string(),
        shortened(job.name.as_deref().unwrap_or("-"), 30),
        job.phase.to_string(),
        format!("{}/{}{more}", job.items.done, job.items.total),
        job.items.failed.to_string(),
        local(job.created),
        running_time(job).unwrap_or_else(|| "-".into()),
        shortened(&work(job), 60),
    ]
}

/// `job 7 (nightly)`.
pub(crate) fn title(job: &JobInfo) -> String {
    format!("job {}{}", job.id, job.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default())
}

pub(crate) fn details(job: &JobInfo) -> String {
    let input = match job.input {
        InputState::Whole => None,
        InputState::Open => Some("still arriving".into()),
        InputState::Cut => Some("cut off before its end".into()),
    };
    let after: Vec<_> = job.after.iter().map(ToString::to_string).collect();
    let facts = [
        ("job", Some(job.id.to_string())),
        ("name", job.name.clone()),
        ("phase", Some(job.phase.to_string())),
        ("reason", job.reason.clone()),
        ("waiting", job.waiting.clone()),
        (if job.task.is_some() { "task" } else { "command" }, Some(work(job))),
        ("folder", job.workdir.clone()),
        ("parameters", Some(pairs(&job.params))),
        ("items", Some(counts(job.items))),
        ("input", input),
        ("attempts", (job.attempts > 0).then(|| number(job.attempts))),
        ("item time", job.item_times.as_ref().map(times)),
        ("owner", job.owner.clone()),
        ("label", job.label.clone()),
        ("session", job.session.clone()),
        ("key", job.key.clone()),
        ("after", Some(after.join(", "))),
        ("settings", serde_json::to_value(&job.policy).ok().as_ref().map(pairs)),
        ("created", Some(local(job.created))),
        ("started", job.started.map(local)),
        ("ended", job.ended.map(local)),
        ("time", running_time(job)),
        ("kept until", job.destruction.map(local)),
    ];
    let mut table = Table::default();
    for (label, fact) in facts {
        if let Some(fact) = fact.filter(|fact| !fact.is_empty()) {
            table.row(&[label, &shortened(&fact, 2_000)]);
        }
    }
    let failures = summary::failures(job);
    let heading = if failures.is_empty() { "" } else { "failures\n" };
    format!("{}{heading}{failures}", table.take())
}

fn counts(items: ItemCounts) -> String {
    let ItemCounts { total, done, failed, running, waiting } = items;
    let states = [(done, "done"), (failed, "failed"), (running, "running"), (waiting, "waiting")];
    let states =
        states.iter().filter(|(count, _)| *count > 0).map(|(count, state)| format!("{} {state}", number(*count)));
    match states.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => counted(total, "item"),
        states => format!("{}: {states}", number(total)),
    }
}

fn times(times: &ItemTimes) -> String {
    let [min, mean, max, deviation] = [times.min, times.mean, times.max, times.deviation].map(seconds);
    format!("min {min}, mean {mean}, max {max}, deviation {deviation}")
}

/// An object as `name=value` pairs, leaving out what is unset.
fn pairs(value: &Value) -> String {
    let Value::Object(fields) = value else { return plain(value) };
    let set = fields.iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| format!("{name}={}", quoted(&plain(value)))).collect::<Vec<_>>().join(" ")
}
