//! Towpath runs jobs that must finish, on SQLite with no set-up or on PostgreSQL across machines.
//!
//! Open an [`Engine`], give it [`Task`]s, and send it [`Submission`]s. A handler's [`Context`] offers checkpoints,
//! progress, named results and cancellation. Whatever the engine has acknowledged is on disk, and each item's outcome is
//! recorded exactly once, whichever processes die on the way.
//!
//! ```no_run
#![doc = include_str!("../examples/quickstart.rs")]
//! ```

// The model serves every face and store. The full build is the one that finds what none of them uses.
#![cfg_attr(
    not(all(feature = "cli", feature = "http", feature = "postgres")),
    allow(dead_code, unused_imports, unused_variables)
)]

#[cfg(feature = "cli")]
pub mod cli;
mod config;
mod engine;
#[cfg(fuzzing)]
#[path = "../fuzz/checks/mod.rs"]
pub mod fuzzing;
#[cfg(feature = "http")]
mod http;
mod model;
mod runner;
mod store;
#[cfg(any(feature = "cli", feature = "http"))]
mod words;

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

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
struct Manual;
