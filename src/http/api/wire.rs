//! The bodies and queries of the JSON API, as both the server and the command line's client read and write them.

use crate::model::params::Param;
use crate::model::task::ItemsAccess;
use crate::model::{InputKind, InputState, ItemInfo, ItemState, JobId, JobInfo, Phase, Policy, Size, Span};
use crate::model::{Submitted, Timestamp};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, value::RawValue};
use utoipa::{IntoParams, ToSchema};

/// A request for a job. Any setting of a policy may stand beside these fields.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "an object that names a task")]
pub(crate) struct JobRequest<'a> {
    /// A declared task.
    pub task: String,
    /// Its parameters, by name.
    #[serde(borrow)]
    #[schema(value_type = Option<Object>)]
    pub params: Option<&'a RawValue>,
    /// Makes it a job of many items, each of which is any JSON value.
    #[serde(borrow)]
    #[schema(value_type = Option<Vec<Value>>)]
    pub items: Option<&'a RawValue>,
    /// In place of `items`: each item's exact bytes in base64, to be read as `input_kind` says.
    #[serde(borrow)]
    #[schema(value_type = Option<Vec<String>>)]
    pub raw_items: Option<&'a RawValue>,
    pub input_kind: Option<InputKind>,
    /// More items follow, until the input is closed.
    #[serde(default)]
    pub open_input: bool,
    /// Leaves it PENDING until it is told to run.
    #[serde(default)]
    pub pending: bool,
    /// Makes it a duplicate of a job that has this key and is unfinished or cooling down.
    pub key: Option<String>,
    /// The session to join.
    pub session: Option<String>,
    /// Any text to know it by.
    pub label: Option<String>,
    /// For admins: a name that no other job has. If one has it, this is a duplicate.
    pub name: Option<String>,
    /// Takes the name from the job that has it, aborting that.
    #[serde(default)]
    pub restart: bool,
    /// The jobs that must complete first.
    #[serde(default)]
    pub after: Vec<JobId>,
    /// Holds it back for that long.
    pub delay: Option<Span>,
    /// Holds it back until then.
    pub at: Option<Timestamp>,
    /// When to delete or archive it, up to the task's ceiling.
    pub destruction: Option<Timestamp>,
    /// The client's folder, by which a listing can find the newest job that was submitted from there.
    pub folder: Option<String>,
    #[serde(flatten)]
    #[schema(value_type = Policy)]
    pub settings: Map<String, Value>,
}

/// Jobs that are accepted together or not at all.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BulkRequest<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<JobRequest>)]
    pub jobs: &'a RawValue,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct PipelineQuery {
    /// The client's folder, as in a request for a job.
    pub folder: Option<String>,
}

/// The answer to each job of a bulk request, in its order.
#[derive(Serialize, ToSchema)]
pub(crate) struct BulkAnswer {
    pub jobs: Vec<Submitted>,
}

/// The new job, or the one that stands for the submission.
#[derive(Serialize, ToSchema)]
pub(crate) struct Accepted {
    #[serde(flatten)]
    pub job: JobInfo,
    /// Whether a job already had its key, idempotency key or name.
    pub duplicate: bool,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct JobQuery {
    /// In any of these phases.
    #[param(value_type = Option<Vec<Phase>>, explode = false)]
    pub phase: Option<Commas<Phase>>,
    /// Of this task.
    pub task: Option<String>,
    /// Of this owner.
    pub owner: Option<String>,
    /// In this session.
    pub session: Option<String>,
    /// Created after this time.
    pub created_after: Option<Timestamp>,
    /// Older than this job.
    #[param(value_type = Option<u64>)]
    pub before: Option<JobId>,
    /// The most to give, up to 10,000. The default is 100.
    pub limit: Option<usize>,
    /// Only the job of this name. It takes no other filter.
    pub name: Option<String>,
    /// Only the newest job that the caller submitted from this folder. It takes no other filter.
    pub folder: Option<String>,
}

/// Jobs, the newest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct JobPage {
    pub jobs: Vec<JobInfo>,
    /// The link to the next page. Only a page without one is the last.
    pub next: Option<String>,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct WaitQuery {
    /// Holds the answer until the job has ended, for at most this long and at most 60 s.
    pub wait: Option<Span>,
    /// With `wait`: holds it only while the job is in this phase.
    pub phase: Option<Phase>,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct ItemQuery {
    /// In any of these states.
    #[param(value_type = Option<Vec<ItemState>>, explode = false)]
    pub state: Option<Commas<ItemState>>,
    /// With any of these numbers.
    #[param(value_type = Option<Vec<u64>>, explode = false)]
    pub item: Option<Commas<u64>>,
    /// With a higher number than this.
    pub after: Option<u64>,
    /// The most to give, up to 10,000. The default is 100.
    pub limit: Option<usize>,
}

/// Items, in order.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct ItemPage {
    pub items: Vec<ItemInfo>,
    /// The link to the next page. Only a page without one is the last.
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct InputQuery {
    /// Starts after the item of this number.
    pub after: Option<u64>,
    /// The most to give, up to 10,000. The default is 100.
    pub limit: Option<usize>,
}

/// Items' exact bytes, in base64. Only an empty page is the last.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct InputPage {
    #[schema(value_type = Vec<String>)]
    pub raw_items: Vec<Base64>,
}

/// More items, in one of the two forms that a submission takes.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MoreItems<'a> {
    #[serde(borrow)]
    #[schema(value_type = Option<Vec<Value>>)]
    pub items: Option<&'a RawValue>,
    #[serde(borrow)]
    #[schema(value_type = Option<Vec<String>>)]
    pub raw_items: Option<&'a RawValue>,
}

/// How many items the job now has.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct ItemTotal {
    pub total: u64,
}

/// Closes an open input as `whole` or `cut`, or opens a cut one again.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct InputChange {
    pub state: InputState,
}

/// Which jobs to stop: those of a session, or all that are running.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TerminateRequest {
    pub session: Option<String>,
    pub all: bool,
    /// With `all`: also those that are waiting.
    pub waiting: bool,
}

/// The jobs that were stopped, the oldest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Stopped {
    pub stopped: Vec<JobId>,
}

/// Which finished jobs to delete. It needs `ended_before` or `all`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PruneRequest {
    pub ended_before: Option<Timestamp>,
    /// Of any age.
    pub all: bool,
    pub phases: Vec<Phase>,
    pub task: Option<String>,
    pub owner: Option<String>,
    pub session: Option<String>,
}

/// How many jobs were deleted.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Deleted {
    pub deleted: u64,
}

/// A declared task, without its command.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct TaskInfo {
    pub name: String,
    pub description: Option<String>,
    /// Whether it can be used without a token.
    pub public: bool,
    pub params: Vec<Param>,
    /// Who may send items.
    pub items_access: ItemsAccess,
    /// The columns or fields that each item must have.
    pub columns: Vec<String>,
    /// The media type of its output.
    pub result_type: Option<String>,
    /// The most that the caller may upload for one job.
    pub max_upload: Size,
    /// What its jobs get unless they ask otherwise.
    pub policy: Policy,
}

/// A request for a token.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TokenRequest {
    /// The owner of the jobs that are submitted with it.
    pub name: String,
    /// Whether it sees and controls every job.
    #[serde(default)]
    pub admin: bool,
}

/// A token, which is never shown again.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct NewToken {
    pub token: String,
}

/// Bytes that are base64 in JSON.
pub(crate) struct Base64(pub Bytes);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        bytes.map(|bytes| Self(bytes.into())).map_err(|error| D::Error::custom(format!("it is not base64: {error}")))
    }
}

/// A list of words or numbers that is one value in a query, with commas between.
pub(crate) struct Commas<T>(pub Vec<T>);

impl<T> Commas<T> {
    pub fn items(list: Option<Self>) -> Vec<T> {
        list.map(|list| list.0).unwrap_or_default()
    }
}

impl<T: Serialize> Serialize for Commas<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = serde_json::to_string(&self.0).map_err(serde::ser::Error::custom)?;
        serializer.serialize_str(&json.replace(['[', ']', '"'], ""))
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Commas<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let member = |word: &str| match word.parse::<u64>() {
            Ok(number) => T::deserialize(number.into_deserializer()),
            Err(_) => T::deserialize(word.into_deserializer()),
        };
        String::deserialize(deserializer)?.split_terminator(',').map(member).collect::<Result<_, _>>().map(Self)
    }
}
