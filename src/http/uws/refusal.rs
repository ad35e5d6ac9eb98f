//! Errors as UWS clients expect them: plain text, 403 for what a phase forbids, and 503 for a full queue.

use crate::http::problem::Problem;
use crate::model::{Error, ErrorCode};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};

pub(super) type Reply<T = Response> = Result<T, Refusal>;

pub(super) struct Refusal(Problem);

impl<T: Into<Problem>> From<T> for Refusal {
    fn from(problem: T) -> Self {
        Self(problem.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.error().code() {
            ErrorCode::Conflict => StatusCode::FORBIDDEN,
            ErrorCode::Full => StatusCode::SERVICE_UNAVAILABLE,
            _ => self.0.status(),
        };
        self.0.with_status(status).into_text()
    }
}

pub(super) async fn no_such_path() -> Refusal {
    Error::not_found("there is nothing at this address; a task's job list is at /uws/TASK/async").into()
}

pub(super) async fn no_such_method(method: Method) -> Refusal {
    crate::http::no_such_method(method).await.into()
}
