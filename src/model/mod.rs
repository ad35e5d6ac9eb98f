//! Every decision, as pure functions: no I/O and no clock.
//!
//! The store keeps these structs as arrays of their fields. To change one that it keeps, add a field at the end
//! with `#[serde(default)]`; anything else needs a migration.

pub(crate) mod admission;
pub(crate) mod bounds;
mod caller;
mod content;
pub(crate) mod directive;
mod error;
mod id;
mod info;
mod outcome;
pub(crate) mod params;
mod phase;
pub(crate) mod pipeline;
mod policy;
mod rate;
mod request;
pub(crate) mod schedule;
mod size;
pub(crate) mod spelling;
pub(crate) mod task;
pub(crate) mod template;
mod time;

pub use admission::Limits;
pub use caller::Caller;
pub use directive::{Directive, FailedAttempt};
pub use error::{Error, ErrorCode, ErrorKind, Result};
pub use id::JobId;
pub use info::*;
pub use outcome::{Failure, FailureKind};
pub use phase::Phase;
pub use pipeline::{Link, Pipeline, Step};
pub use policy::{MaxErrors, Needs, OnDuplicate, Policy};
pub use rate::Rate;
pub use request::{Command, InputKind};
pub use time::{Span, Timestamp};

pub(crate) use content::{Checkpoint, Content, NamedResult, Part, Product};
pub(crate) use error::{suggestion, unknown_setting};
pub(crate) use id::{Fence, ItemId, NodeId};
pub(crate) use outcome::{Ending, Outcome};
pub(crate) use phase::Reason;
pub(crate) use rate::Meter;
pub(crate) use request::{Request, Spec, Work};
pub(crate) use size::Size;
