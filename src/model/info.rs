//! What the engine reports. These are also the objects of `--json` and of the JSON API.

use super::{Failure, InputKind, JobId, Limits, Phase, Policy, Span, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A job as it stood when it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct JobInfo {
    /// Its number.
    pub id: JobId,
    /// Its phase.
    pub phase: Phase,
    /// Why it stopped short of COMPLETED, in words.
    pub reason: Option<String>,
    /// The same as one word, such as `items_failed`, `too_many_errors`, `timed_out` or `aborted`.
    pub reason_code: Option<String>,
    /// Why it is not being worked on now. Listings leave it out.
    pub waiting: Option<String>,
    /// Its items, by state.
    pub items: ItemCounts,
    /// The declared task that it runs, unless it is a typed-in command.
    pub task: Option<String>,
    /// The typed-in command.
    pub command: Option<Vec<String>>,
    /// The folder that the typed-in command runs in.
    pub workdir: Option<String>,
    /// Whether only a foreground run takes its items.
    pub foreground: bool,
    /// Its parameters.
    pub params: serde_json::Value,
    /// The files behind its file parameters.
    pub uploads: Vec<ResultInfo>,
    /// The form of its items, if it has any besides its parameters.
    pub input_kind: Option<InputKind>,
    /// Whether all of its items have arrived.
    pub input: InputState,
    /// Its name.
    pub name: Option<String>,
    /// The label that its submitter chose.
    pub label: Option<String>,
    /// Its owner.
    pub owner: Option<String>,
    /// The session that it joined.
    pub session: Option<String>,
    /// Its dedupe key.
    pub key: Option<String>,
    /// The address of an anonymous job.
    pub handle: Option<String>,
    /// The jobs that it depends on.
    pub after: Vec<JobId>,
    /// Its settings.
    pub policy: Policy,
    /// When it was created.
    pub created: Timestamp,
    /// When its first item started.
    pub started: Option<Timestamp>,
    /// When it ended.
    pub ended: Option<Timestamp>,
    /// When it will be deleted or archived.
    pub destruction: Option<Timestamp>,
    /// The share of its work that is finished, from 0 to 1.
    pub progress: f64,
    /// How many attempts have started.
    pub attempts: u64,
    /// How long its successful items took.
    pub item_times: Option<ItemTimes>,
    /// Its failed items, grouped by cause, the commonest first.
    pub failures: Vec<FailureGroup>,
}

/// Whether all of a job's items have arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum InputState {
    /// More may come.
    Open,
    /// All have.
    Whole,
    /// The source went away before its end, so the job cannot complete until the rest is supplied.
    Cut,
}

/// A job's items, by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ItemCounts {
    /// All that have arrived.
    pub total: u64,
    /// Succeeded.
    pub done: u64,
    /// Given up on.
    pub failed: u64,
    /// Held by a node.
    pub running: u64,
    /// Yet to run, or to run again.
    pub waiting: u64,
}

/// Statistics of item times, in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ItemTimes {
    /// The shortest.
    pub min: f64,
    /// The mean.
    pub mean: f64,
    /// The longest.
    pub max: f64,
    /// The standard deviation.
    pub deviation: f64,
    /// Upper bounds, each twice the last, with the number of items between that bound and the one before.
    pub histogram: Vec<(f64, u64)>,
}

/// Items that failed in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct FailureGroup {
    /// The first one's message.
    pub message: String,
    /// How many there are.
    pub count: u64,
    /// The first one's number.
    pub first_item: u64,
    /// The first one's input, shortened.
    pub first_input: String,
}

/// Where an item stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ItemState {
    /// Yet to run, or to run again.
    Waiting,
    /// Held by a node.
    Running,
    /// Succeeded.
    Done,
    /// Given up on.
    Failed,
}

impl ItemState {
    /// Whether its outcome is recorded.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }

    /// The word for it.
    pub fn as_str(self) -> &'static str {
        ["waiting", "running", "done", "failed"][self as usize]
    }
}

/// An item as it stood when it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ItemInfo {
    /// Its number, from 1.
    pub item: u64,
    /// Its state.
    pub state: ItemState,
    /// Its input, or null in a job that has only parameters.
    pub input: serde_json::Value,
    /// How many attempts have started.
    pub attempts: u32,
    /// How long its last attempt took.
    pub seconds: Option<f64>,
    /// The progress that its running attempt last reported, from 0 to 1.
    pub progress: Option<f64>,
    /// When it will be tried again.
    pub retry_at: Option<Timestamp>,
    /// Its latest failed attempts, the oldest first.
    pub failures: Vec<AttemptInfo>,
    /// Its standard output, or its handler's value.
    pub output: Excerpt,
    /// Its standard error.
    pub log: Excerpt,
    /// The end of what its running attempt has written so far.
    pub live_output: Option<String>,
    /// Its named results.
    pub results: Vec<ResultInfo>,
}

/// The size of a stream, with its text when that is short. [`Engine::read`](crate::Engine::read) gives any stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Excerpt {
    /// Its length in bytes.
    pub size: u64,
    /// All of it, unless it is long or is not UTF-8.
    pub text: Option<String>,
}

/// One failed attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AttemptInfo {
    /// Its number, from 1.
    pub attempt: u32,
    /// When its failure was recorded.
    pub ended: Timestamp,
    /// The node that ran it.
    pub node: String,
    /// What went wrong.
    pub failure: Failure,
}

/// A named file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ResultInfo {
    /// Its name: a relative path.
    pub name: String,
    /// Its length in bytes.
    pub size: u64,
    /// Its media type.
    pub media_type: String,
}

/// How busy the store is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Load {
    /// The figures for the whole store.
    #[serde(flatten)]
    pub total: TaskLoad,
    /// The figures for each task. Typed-in commands count only toward the total.
    pub tasks: BTreeMap<String, TaskLoad>,
}

/// The load of one task, or of all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TaskLoad {
    /// Jobs being worked on.
    pub active: u64,
    /// Jobs accepted, but queued, delayed or suspended.
    pub latent: u64,
    /// The limits on both.
    #[serde(flatten)]
    pub limits: Limits,
    /// Whether a job would be accepted at this moment. Only a submission can tell for sure.
    pub accepting: bool,
    /// The jobs that are stored, by phase.
    pub jobs: BTreeMap<Phase, u64>,
    /// The anonymous jobs that are stored.
    pub anonymous_jobs: u64,
    /// A running mean of how long its latest completed jobs ran, in seconds.
    pub recent_job_seconds: Option<f64>,
    /// Counts since the store was made.
    pub totals: Totals,
}

/// Counts that only rise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Totals {
    /// Jobs that started.
    pub jobs_started: u64,
    /// The time that those jobs spent between creation and start.
    pub waiting_millis: u64,
    /// Items that succeeded.
    pub items_done: u64,
    /// Items given up on.
    pub items_failed: u64,
    /// Failed attempts that led to another try.
    pub retries: u64,
    /// Items taken from a lost node.
    pub takeovers: u64,
    /// The time that attempts ran.
    pub running_micros: u64,
}

/// A node as of its last heartbeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct NodeInfo {
    /// Its number.
    pub id: u64,
    /// Its host's name.
    pub host: String,
    /// Its process id.
    pub pid: u32,
    /// How many items it can run at once.
    pub slots: u32,
    /// How many items it holds.
    pub running: u64,
    /// The tasks that it takes.
    pub tasks: Vec<String>,
    /// The foreground jobs that it runs.
    pub attends: Vec<JobId>,
    /// How many devices it has in each pool.
    pub resources: BTreeMap<String, u32>,
    /// When it last reported in.
    pub heartbeat: Timestamp,
    /// How long it may stay silent before its items are taken over.
    pub lease: Span,
}

/// The answer to a submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Submitted {
    /// The new job, or the one that stands for this submission.
    pub id: JobId,
    /// Whether a job already had its key or name.
    pub duplicate: bool,
}

/// A job's entry into a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PhaseChange {
    /// The job.
    pub job: JobId,
    /// Its new phase, or `None` if it was deleted.
    pub phase: Option<Phase>,
}
