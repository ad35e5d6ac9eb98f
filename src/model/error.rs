//! The one error type, and the four kinds that every face reports.

use serde::{Deserialize, Serialize};

/// The result of anything that Towpath does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. The message says what happened, to what, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: ErrorCode,
    message: String,
}

/// Who has to act on an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The caller may not do this.
    Authorization,
    /// The request is wrong, and will be refused again.
    Specification,
    /// There is no room now.
    Overload,
    /// The request was sound, but the work or its surroundings failed.
    Execution,
}

/// A finer cause than [`ErrorKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The caller is unknown.
    Unauthenticated,
    /// The caller is known, and not allowed.
    Forbidden,
    /// A value is malformed or out of range.
    Invalid,
    /// What was named does not exist, or is not the caller's to see.
    NotFound,
    /// The job's present state does not allow it.
    Conflict,
    /// An admission limit is reached.
    Full,
    /// The store is busy or out of reach. Nothing was changed, and trying again may help.
    Unavailable,
    /// The store or the machine failed.
    Failed,
    /// The attempt no longer holds its item.
    LeaseLost,
    /// The awaited job ended in ERROR.
    JobFailed,
    /// The awaited job was aborted.
    JobAborted,
}

impl Error {
    pub(crate) fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// Who has to act.
    pub fn kind(&self) -> ErrorKind {
        use ErrorCode::*;
        match self.code {
            Unauthenticated | Forbidden => ErrorKind::Authorization,
            Invalid | NotFound | Conflict => ErrorKind::Specification,
            Full => ErrorKind::Overload,
            Unavailable | Failed | LeaseLost | JobFailed | JobAborted => ErrorKind::Execution,
        }
    }

    /// The finer cause.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Invalid, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Conflict, message)
    }

    pub(crate) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Forbidden, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Unavailable, message)
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Failed, message)
    }
}

/// `; did you mean "x"?` when one of `known` is close to what was typed, and otherwise nothing.
pub(crate) fn suggestion<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> String {
    const LONGEST_COMPARED: usize = 256;
    if typed.len() > LONGEST_COMPARED {
        return String::new();
    }
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&typed, &name.as_ref().to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!("; did you mean {:?}?", name.as_ref()))
        .unwrap_or_default()
}

/// The refusal of a key that `what` does not take, with the nearest of those that it does, or else all of them.
pub(crate) fn unknown_setting(what: &str, key: &str, known: &[String]) -> Error {
    let hint = Some(suggestion(key, known)).filter(|hint| !hint.is_empty());
    let hint = hint.unwrap_or_else(|| format!("; it takes {}", known.join(", ")));
    Error::invalid(format!("{what} has no setting {key:?}{hint}"))
}
