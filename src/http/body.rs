//! Reads request bodies, within limits on their size and on how slowly they may come.

use super::bounds::{PATIENCE, SLOWEST_BYTES_PER_SECOND};
use super::problem::{Answer, Problem};
use crate::model::{Size, Span};
use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::{Stream, TryStreamExt};
use hyper::body::{Frame, Incoming, SizeHint};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::{Sleep, sleep};

/// A body that fails if its sender stalls or only trickles. Time that the server spends on other things is not counted.
pub(super) struct Paced {
    body: Incoming,
    /// How long the sender may yet keep the server waiting. Each byte earns some back.
    credit: Duration,
    waiting: Option<Pin<Box<Sleep>>>,
}

impl Paced {
    pub fn new(body: Incoming) -> Self {
        Self { body, credit: PATIENCE, waiting: None }
    }
}

impl HttpBody for Paced {
    type Data = Bytes;
    type Error = Problem;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Answer<Frame<Bytes>>>> {
        let Self { body, credit, waiting } = &mut *self;
        let Poll::Ready(frame) = Pin::new(body).poll_frame(context) else {
            ready!(waiting.get_or_insert_with(|| Box::pin(sleep(*credit))).as_mut().poll(context));
            return Poll::Ready(Some(Err(too_slow())));
        };
        if let Some(timer) = waiting.take() {
            *credit = timer.deadline().duration_since(tokio::time::Instant::now());
        }
        let bytes = frame.iter().flatten().filter_map(Frame::data_ref).map(Bytes::len).sum::<usize>();
        *credit = PATIENCE.min(*credit + Duration::from_secs(bytes as u64) / SLOWEST_BYTES_PER_SECOND);
        Poll::Ready(frame.map(|frame| frame.map_err(|error| unreadable(&error))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

fn too_slow() -> Problem {
    let (patience, pace) = (Span(PATIENCE), Size(SLOWEST_BYTES_PER_SECOND.into()));
    let message = format!("the body came too slowly: the limit is {patience} of silence, or as long behind {pace}/s");
    Problem::invalid(StatusCode::REQUEST_TIMEOUT, message)
}

/// The whole body, in memory.
pub(super) async fn whole(body: Body, limit: usize) -> Answer<Vec<u8>> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large("the body", Size(limit as u64)));
    }
    gather("the body", body.into_data_stream().map_err(|error| unreadable(&error)), limit).await
}

/// Joins the pieces, and stops reading as soon as they pass the limit.
pub(super) async fn gather(what: &str, pieces: impl Stream<Item = Answer<Bytes>>, limit: usize) -> Answer<Vec<u8>> {
    let (mut pieces, mut all) = (pin!(pieces), Vec::new());
    while let Some(piece) = pieces.try_next().await? {
        if all.len() + piece.len() > limit {
            return Err(too_large(what, Size(limit as u64)));
        }
        all.extend_from_slice(&piece);
    }
    Ok(all)
}

pub(super) fn too_large(what: &str, limit: Size) -> Problem {
    Problem::invalid(StatusCode::PAYLOAD_TOO_LARGE, format!("{what} is larger than the limit of {limit}"))
}

/// The problem that a reader has wrapped in errors of its own, or else one that gives their first cause.
pub(super) fn unreadable(error: &(dyn std::error::Error + 'static)) -> Problem {
    let causes = || std::iter::successors(Some(error), |error| error.source());
    causes().find_map(|cause| cause.downcast_ref().cloned()).unwrap_or_else(|| {
        Problem::invalid(StatusCode::BAD_REQUEST, format!("cannot read the body: {}", causes().last().unwrap_or(error)))
    })
}
