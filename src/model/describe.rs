//! Turns jobs and items into reports, and explains why a job waits.

use super::head::Head;
use super::item::{Item, Stage};
use super::job::{Job, Status};
use super::node::Node;
use super::order::Lane;
use super::summary::Summary;
use super::{Content, Excerpt, InputState, ItemCounts, ItemInfo, ItemState, JobInfo, NamedResult, Phase, ResultInfo};
use super::{JobId, Request, Timestamp};
use bstr::ByteSlice;

pub(crate) fn job(job: &Job) -> JobInfo {
    let (spec, status) = (job.spec(), &job.status);
    let (counts, extra) = (status.counts, status.extra());
    let finished = counts.done + counts.failed;
    let partly = status.only_item.as_ref().and_then(|item| item.past.as_ref()?.progress).unwrap_or(0.0);
    let only_time = status.only_item.as_ref().filter(|item| item.stage == Stage::Done).and_then(|item| {
        let mut summary = Summary::default();
        summary.add_success(item.took_micros);
        summary.times()
    });
    let text = |bytes: &[u8]| bytes.to_str_lossy().into_owned();
    JobInfo {
        id: job.id,
        phase: status.phase,
        reason: status.reason.as_ref().map(|reason| reason.describe(counts.failed)),
        reason_code: status.reason.as_ref().map(|reason| reason.code().into()),
        waiting: None,
        items: ItemCounts {
            total: counts.total,
            done: counts.done,
            failed: counts.failed,
            running: counts.running,
            waiting: counts.total.saturating_sub(finished + counts.running),
        },
        task: spec.task().filter(|name| !name.is_empty()).map(|name| String::from(&**name)),
        command: spec.command().map(|command| command.words.iter().map(|word| text(word)).collect()),
        workdir: spec.command().and_then(|command| command.workdir.as_deref().map(text)),
        foreground: spec.is_foreground(),
        params: serde_json::from_slice(&job.request.params).unwrap_or_default(),
        uploads: spec.uploads.iter().map(result).collect(),
        input_kind: spec.inputs.clone(),
        input: status.input,
        name: spec.name.clone(),
        label: spec.label.clone(),
        owner: spec.owner.as_deref().map(String::from),
        session: spec.session.clone(),
        key: job.request.key.clone(),
        handle: spec.handle.clone(),
        after: spec.after.clone(),
        policy: spec.policy.clone(),
        created: job.request.created,
        started: status.started,
        ended: status.ended,
        destruction: job.destruction(),
        progress: if status.has_succeeded() { 1.0 } else { (finished as f64 + partly) / counts.total.max(1) as f64 },
        attempts: counts.attempts + counts.running,
        item_times: only_time.or_else(|| extra.summary.times()),
        failures: extra.summary.failures(),
    }
}

/// All that is left of a job that completed and was deleted.
pub(crate) fn deleted_job(id: JobId, now: Timestamp) -> Job {
    let request = Request { spec: Default::default(), created: now, key: None, params: Default::default() };
    let status = Status::new(Phase::Archived, 0, InputState::Whole);
    Job { id, request: request.into(), status, is_fresh: false }
}

/// The state of an item, whether or not it has a record.
pub(crate) fn item_state(job: &Job, number: u64, record: Option<&Item>) -> ItemState {
    match record.map(|item| item.stage) {
        Some(Stage::Done) => ItemState::Done,
        Some(Stage::Failed) => ItemState::Failed,
        Some(Stage::Due | Stage::Delayed) => ItemState::Waiting,
        None if number > job.status.counts.handed => ItemState::Waiting,
        None | Some(Stage::Held) => ItemState::Running,
    }
}

pub(crate) fn item(job: &Job, number: u64, record: Option<Item>, input: Option<&[u8]>) -> ItemInfo {
    let state = item_state(job, number, record.as_ref());
    let item = record.unwrap_or_default();
    let past = item.past.map(|past| *past).unwrap_or_default();
    ItemInfo {
        item: number,
        state,
        input: job.spec().inputs.as_ref().zip(input).map(|(kind, input)| kind.to_json(input)).unwrap_or_default(),
        attempts: item.attempts.saturating_add((state == ItemState::Running).into()),
        seconds: (item.attempts > 0).then(|| item.took_micros as f64 / 1e6),
        progress: past.progress,
        retry_at: past.retry_at,
        failures: past.failures,
        output: excerpt(&item.product.output),
        log: excerpt(&item.product.log),
        live_output: past.live_output,
        results: item.product.results.iter().map(result).collect(),
    }
}

fn excerpt(content: &Content) -> Excerpt {
    let text = content.parts.is_empty().then(|| content.tail.to_str().ok()).flatten();
    Excerpt { size: content.size(), text: text.map(String::from) }
}

fn result(result: &NamedResult) -> ResultInfo {
    ResultInfo { name: result.name.clone(), size: result.content.size(), media_type: result.media_type.clone() }
}

/// Why nothing of the job is running, if it is unfinished.
pub(crate) fn why_waiting(job: &Job, head: &Head, nodes: &[Node]) -> Option<String> {
    let (id, status, extra) = (job.id, &job.status, job.status.extra());
    match status.phase {
        Phase::Pending if status.input == InputState::Open => {
            return Some(format!(
                "its input has not all arrived. If its submitter is gone, it will never run: towpath rm --force {id}"
            ));
        }
        Phase::Pending => return Some("it has not been told to run".into()),
        Phase::Suspended => return Some(format!("it is suspended; to go on: towpath resume {id}")),
        phase if phase.is_finished() || status.counts.running > 0 => return None,
        _ => {}
    }
    if let [first, others @ ..] = extra.waits_for.as_slice() {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        return Some(format!("it depends on job {first}{others}"));
    }
    if let Some(feeding) = extra.feeding {
        let copying = || "it is getting what the steps before it made".into();
        let has_node =
            feeding.due.is_none() || nodes.iter().any(|node| node.offer.tasks.contains(job.spec().account()));
        return Some(if has_node { copying() } else { why_not_claimed(job, head, nodes) });
    }
    if extra.waits_for_key {
        return Some("it follows an unfinished job with the same key".into());
    }
    if let Some(time) = extra.not_before {
        let is_metered = status.phase == Phase::Executing && job.spec().policy.rate.is_some();
        return Some(format!("{} until {time}", if is_metered { "its rate limit holds it" } else { "it is delayed" }));
    }
    if status.available() == 0 {
        let is_fed = status.input == InputState::Open;
        return Some(if is_fed { "it awaits more input" } else { "its items wait to be tried again" }.into());
    }
    Some(why_not_claimed(job, head, nodes))
}

fn why_not_claimed(job: &Job, head: &Head, nodes: &[Node]) -> String {
    let lane = Lane::of(job.id, job.spec(), job.status.phase == Phase::Executing);
    let task = lane.account();
    if !lane.is_active && head.free_active_places(task) == 0 {
        let is_store_full = head.limits.free_active(head.places) == 0;
        let whose = if is_store_full { "the store".into() } else { format!("task {task}") };
        return format!("{whose} has as many active jobs as max_active allows");
    }
    let mut able = nodes.iter().filter(|node| node.is_on_route(&lane.route)).peekable();
    if able.peek().is_none() {
        return match job.spec().task() {
            Some(task) => format!("no live node knows task {task}; start one with: towpath work"),
            None if job.spec().is_foreground() => {
                format!("no foreground run attends it; to go on: towpath resume {}", job.id)
            }
            None => "no live node takes detached commands; start one with: towpath work".into(),
        };
    }
    if !able.any(|node| node.is_big_enough_for(&lane)) {
        let devices: String = lane.needs.iter().map(|(pool, count)| format!(", {pool}={count}")).collect();
        return format!("no live node has what one item needs: slots={}{devices}", lane.weight);
    }
    match head.accounts.get(task).and_then(|account| account.rate) {
        Some(rate) => format!("it waits for a free slot, or for its task's rate limit of {rate}"),
        None if job.spec().command().is_some() && !job.spec().is_foreground() && lane.needs.is_empty() => {
            "it waits for a free slot, on a node that has its folder".into()
        }
        None if lane.needs.is_empty() => "it waits for a free slot".into(),
        None => "it waits for a free slot and devices".into(),
    }
}
