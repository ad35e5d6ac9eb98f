//! Every decision, as pure functions: no I/O and no clock.
//!
//! The store keeps structs as arrays of their fields, and variants by name. A new field goes at the end, with
//! `#[serde(default)]`; anything else needs a migration. Either makes a new format, with samples in `tests/formats`.

pub(crate) mod account;
pub(crate) mod admission;
pub(crate) mod bounds;
mod caller;
pub(crate) mod changes;
mod content;
pub(crate) mod dedupe;
pub(crate) mod describe;
pub(crate) mod directive;
mod error;
pub(crate) mod head;
mod id;
mod info;
pub(crate) mod item;
pub(crate) mod job;
pub(crate) mod leads;
pub(crate) mod lease;
pub(crate) mod node;
pub(crate) mod order;
mod outcome;
pub(crate) mod params;
mod phase;
pub(crate) mod pipeline;
mod policy;
pub(crate) mod protocol;
mod rate;
mod request;
pub(crate) mod room;
pub(crate) mod schedule;
#[cfg(feature = "http")]
mod schema;
pub(crate) mod settle;
pub(crate) mod shares;
#[cfg(feature = "http")]
pub(crate) mod sign_in;
mod size;
pub(crate) mod spelling;
mod summary;
pub(crate) mod task;
pub(crate) mod template;
mod time;
pub(crate) mod timer;
pub(crate) mod token;

pub use admission::Limits;
pub use caller::Caller;
pub use directive::{Directive, FailedAttempt};
pub use error::{Error, ErrorCode, ErrorKind, Result};
pub use id::JobId;
pub use info::*;
pub use outcome::{Failure, FailureKind};
pub use phase::Phase;
pub use pipeline::{Link, Pipeline, Step, StepJob, SubmittedPipeline};
pub use policy::{MaxErrors, Needs, OnDuplicate, Policy};
pub use rate::Rate;
pub use request::{Command, InputKind};
pub use schedule::ScheduleInfo;
pub use time::{Span, Timestamp};
pub use token::TokenInfo;

pub(crate) use content::{Checkpoint, Content, NamedResult, Part, Product};
pub(crate) use error::{suggestion, unknown_setting};
pub(crate) use id::{Fence, ItemId, NodeId};
pub(crate) use outcome::{Ending, Outcome};
pub(crate) use phase::Reason;
pub(crate) use rate::Meter;
pub(crate) use request::{Request, Spec, Work};
pub(crate) use size::Size;
