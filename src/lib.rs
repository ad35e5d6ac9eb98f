//! Towpath runs jobs that must finish.

mod config;
mod engine;
#[cfg(feature = "http")]
mod http;
mod model;
mod runner;
mod store;

pub use config::Config;
pub use engine::*;
#[cfg(feature = "http")]
pub use http::Server;
pub use model::{
    AttemptInfo, Caller, Command, Directive, Error, ErrorCode, ErrorKind, Excerpt, FailedAttempt, Failure,
    FailureGroup, FailureKind, InputKind, InputState, ItemCounts, ItemInfo, ItemState, ItemTimes, JobId, JobInfo,
    Limits, Load, MaxErrors, Needs, NodeInfo, OnDuplicate, Phase, PhaseChange, Policy, Rate, Result, ResultInfo, Span,
    Submitted, TaskLoad, Timestamp, TokenInfo, Totals,
};
pub use model::{Link, Pipeline, ScheduleInfo, Step, StepJob, SubmittedPipeline};
pub use runner::{AttemptError, Context, ResultWriter};
pub use store::Location;
