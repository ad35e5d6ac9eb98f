//! Turns errors into responses: the status for each cause, and RFC 9457 problem documents.

use crate::model::{Error, ErrorCode, ErrorKind, JobId};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

pub(super) type Answer<T = Response> = Result<T, Problem>;

const RETRY_AFTER_SECONDS: &str = "5";

/// An error, with the status that it is sent under.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{error}")]
pub(crate) struct Problem {
    status: StatusCode,
    error: Error,
}

/// Why a request failed.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Problem)]
pub(crate) struct ProblemDocument {
    /// The status in words.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// What happened, and what to do next.
    pub detail: String,
    pub kind: ErrorKind,
    pub code: ErrorCode,
}

impl Problem {
    /// A wrong request, for which HTTP has a more exact status than 400.
    pub fn invalid(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, error: Error::invalid(message) }
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn error(&self) -> &Error {
        &self.error
    }

    /// Has the message call an anonymous job by its handle.
    pub fn naming(self, job: JobId, handle: &str) -> Self {
        let message = super::caller::conceal(&self.error.to_string(), job, handle);
        Self { error: Error::new(self.error.code(), message), ..self }
    }

    /// The response as plain text, for clients that send a token only when they are asked for a password.
    pub fn into_text(self) -> Response {
        let text = format!("{}\n", self.detail());
        self.respond(super::download::TEXT, text, r#"Basic realm="Towpath""#)
    }

    /// The message of a fault may name the store's files or hosts, so it goes to the log.
    pub fn detail(&self) -> String {
        match self.error.code() {
            ErrorCode::Failed => {
                tracing::error!("a request failed: {}", self.error);
                "the server could not do this; its log says why".into()
            }
            ErrorCode::Unavailable => {
                tracing::warn!("a request failed: {}", self.error);
                "the server's store is busy or out of reach, and nothing was changed; try again".into()
            }
            _ => self.error.to_string(),
        }
    }

    fn respond(&self, media_type: &'static str, body: String, challenge: &'static str) -> Response {
        let mut response = (self.status, [(CONTENT_TYPE, HeaderValue::from_static(media_type))], body).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, challenge)),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, RETRY_AFTER_SECONDS)),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        use ErrorCode::*;
        let status = match error.code() {
            Unauthenticated => StatusCode::UNAUTHORIZED,
            Forbidden => StatusCode::FORBIDDEN,
            Invalid => StatusCode::BAD_REQUEST,
            NotFound => StatusCode::NOT_FOUND,
            Conflict | LeaseLost | JobFailed | JobAborted => StatusCode::CONFLICT,
            Full => StatusCode::TOO_MANY_REQUESTS,
            Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let document = ProblemDocument {
            title: self.status.canonical_reason().unwrap_or_default().into(),
            status: self.status.as_u16(),
            detail: self.detail(),
            kind: self.error.kind(),
            code: self.error.code(),
        };
        let json = serde_json::to_string(&document).unwrap_or_default();
        self.respond("application/problem+json", json, r#"Bearer realm="Towpath""#)
    }
}
