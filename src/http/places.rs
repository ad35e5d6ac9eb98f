//! Bounds the requests that hold on to the server for long: those that wait, upload or are large.

use super::State;
use super::bounds::SMALL_BODY_BYTES;
use super::problem::{Answer, Problem};
use crate::model::{Caller, Error, ErrorCode};
use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

/// A quarter of the places is kept for callers who have a token.
pub(super) struct Places {
    what: &'static str,
    count: usize,
    open: Arc<Semaphore>,
    reserved: Arc<Semaphore>,
}

impl Places {
    pub fn new(what: &'static str, count: usize) -> Self {
        Self { what, count, open: Semaphore::new(count - count / 4).into(), reserved: Semaphore::new(count / 4).into() }
    }

    pub fn take(&self, caller: &Caller) -> Answer<OwnedSemaphorePermit> {
        let reserved = caller.owner().and_then(|_| self.reserved.clone().try_acquire_owned().ok());
        reserved.or_else(|| self.open.clone().try_acquire_owned().ok()).ok_or_else(|| {
            let Self { what, count, .. } = self;
            let whose = if caller.owner().is_some() { "" } else { ", a quarter of them for callers with a token" };
            let message = format!("the server is at its limit of {count} {what} at once{whose}; try again");
            let error = Error::new(ErrorCode::Full, message);
            Problem::from(error).with_status(StatusCode::SERVICE_UNAVAILABLE)
        })
    }

    pub async fn wait_for_one(&self, caller: &Caller) -> Option<OwnedSemaphorePermit> {
        tokio::select! {
            place = self.reserved.clone().acquire_owned(), if caller.owner().is_some() => place.ok(),
            place = self.open.clone().acquire_owned() => place.ok(),
        }
    }
}

/// A request's right to wait.
pub(super) struct Waiter {
    stopping: CancellationToken,
    _place: OwnedSemaphorePermit,
}

impl State {
    /// Waits until a body may be read into memory. What it gives is to be held for as long as the body is.
    pub fn room_for_body<'a>(
        &'a self,
        caller: &'a Caller,
        body: &Body,
    ) -> impl Future<Output = Option<OwnedSemaphorePermit>> + use<'a> {
        let is_small = body.size_hint().upper().is_some_and(|bytes| bytes <= SMALL_BODY_BYTES);
        async move { if is_small { None } else { Box::pin(self.large_bodies.wait_for_one(caller)).await } }
    }

    pub fn waiter(&self, caller: &Caller) -> Answer<Waiter> {
        Ok(Waiter { _place: self.waiters.take(caller)?, stopping: self.stopping.clone() })
    }
}

impl Waiter {
    /// Waits for `event`. It gives `None` at the deadline, or as soon as the server starts to shut down.
    pub async fn until<T>(&self, deadline: Instant, event: impl Future<Output = T>) -> Option<T> {
        self.stopping.run_until_cancelled(timeout_at(deadline, event)).await?.ok()
    }
}
