//! How an attempt ended.

use super::{Product, bounds};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub ending: Ending,
    /// Includes what was inherited from the checkpoint.
    pub product: Product,
    pub took: Duration,
}

impl Outcome {
    pub fn empty(ending: Ending) -> Self {
        Self { ending, product: Product::default(), took: Duration::ZERO }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    Done,
    Failed(Box<Failure>),
    /// Towpath stopped it, or the machine was short of something. The item is not charged.
    Interrupted,
    /// The item was never handed to the program, so this was not an attempt.
    NotStarted,
    /// No item of the job can be tried, as when a warm program never starts. It ends the job and charges no item.
    CannotRun(String),
}

/// The three ways in which an attempt fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// A command ended badly, or a handler or warm process reported an error.
    Error,
    /// The attempt ran past its timeout.
    Timeout,
    /// A warm process, or time after time a whole node, died under the item.
    Crash,
}

/// What went wrong in one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Failure {
    /// The way in which it failed.
    pub kind: FailureKind,
    /// The cause in one line, such as `exit 1: no such file`.
    pub message: String,
    /// The end of standard error, or an error's chain of causes.
    pub detail: String,
    /// The command's exit status, if it exited.
    pub exit_code: Option<i32>,
    /// The signal that ended the command, if one did.
    pub signal: Option<i32>,
    /// Whether trying again is known to be useless.
    pub fatal: bool,
}

impl Failure {
    const MESSAGE_BYTES: usize = 300;

    pub(crate) fn new(kind: FailureKind, message: &str, detail: &str) -> Self {
        let line = message.lines().next().unwrap_or_default();
        let detail_start = detail.ceil_char_boundary(detail.len().saturating_sub(bounds::FAILURE_DETAIL_BYTES));
        Self {
            kind,
            message: line[..line.floor_char_boundary(Self::MESSAGE_BYTES)].replace(char::is_control, " "),
            detail: detail[detail_start..].into(),
            exit_code: None,
            signal: None,
            fatal: false,
        }
    }

    pub(crate) fn timeout(limit: Duration, detail: &str) -> Self {
        Self::new(FailureKind::Timeout, &format!("timed out after {}", super::Span(limit)), detail)
    }
}
