//! The exit statuses of the command line.

use crate::model::{Error, ErrorCode, ErrorKind, Phase};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Exit(pub u8);

impl Exit {
    pub const SUCCESS: Self = Self(0);
    pub const FAILED: Self = Self(1);
    pub const BAD_REQUEST: Self = Self(2);
    /// Someone stopped the job: for good, or for now.
    pub const ABORTED: Self = Self(3);
    pub const OVERLOADED: Self = Self(75);
    pub const NOT_ALLOWED: Self = Self(77);
    /// As `timeout` has it.
    pub const TIMED_OUT: Self = Self(124);

    pub fn signalled(signal: i32) -> Self {
        Self(u8::try_from(128 + signal).unwrap_or(u8::MAX))
    }
}

impl From<Phase> for Exit {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Completed => Self::SUCCESS,
            Phase::Aborted | Phase::Suspended => Self::ABORTED,
            _ => Self::FAILED,
        }
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Authorization => Self::NOT_ALLOWED,
            ErrorKind::Specification => Self::BAD_REQUEST,
            ErrorKind::Overload => Self::OVERLOADED,
            ErrorKind::Execution if error.code() == ErrorCode::JobAborted => Self::ABORTED,
            ErrorKind::Execution => Self::FAILED,
        }
    }
}
