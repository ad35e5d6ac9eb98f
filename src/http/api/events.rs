//! Server-sent events: of one job, or of all that the caller sees.

use super::extract::{Identified, JobPath, Reached};
use crate::engine::JobWatch;
use crate::http::places::Waiter;
use crate::http::problem::Answer;
use crate::http::{App, caller::identify};
use crate::model::{Caller, ErrorCode, JobInfo};
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use std::{convert::Infallible, time::Duration};
use tokio::time::{Instant, timeout_at};
use utoipa_axum::{router::OpenApiRouter, routes};

/// A comment is sent this often, so that proxies keep a quiet stream open and a lost client is noticed.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// The least time between two reports of a job in the same phase.
const REST: Duration = Duration::from_millis(100);

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(all_events)).routes(routes!(job_events))
}

/// Follow all jobs' phases
///
/// A `phase` event holds `{"job": 7, "phase": "COMPLETED"}`, with a null phase for a deleted job. A `missed` event
/// says that the reader fell behind, and should list the jobs again.
#[utoipa::path(get, path = "/api/v1/events", tag = "events",
    responses((status = 200, description = "Changes from now on.", content_type = "text/event-stream")),
)]
async fn all_events(State(app): State<App>, Identified(engine): Identified, request: Parts) -> Answer {
    let listener = Listener::new(app, request, engine.caller())?;
    Ok(respond(stream::unfold((listener, engine.changes()), async |(listener, mut changes)| {
        let event = match listener.hear(changes.next()).await? {
            None => Event::default().comment(""),
            Some(Ok(change)) => Event::default().event("phase").json_data(change).ok()?,
            Some(Err(error)) if error.code() == ErrorCode::Full => Event::default().event("missed").data("{}"),
            Some(Err(_)) => return None,
        };
        Some((event, (listener, changes)))
    })))
}

/// Follow one job
///
/// A `job` event holds the whole job: at once, and then as it changes. The stream ends when the job does.
#[utoipa::path(get, path = "/api/v1/jobs/{job}/events", tag = "events", params(JobPath),
    responses((status = 200, description = "The job, time after time.", content_type = "text/event-stream")),
)]
async fn job_events(State(app): State<App>, job: Reached, request: Parts) -> Answer {
    let (listener, watch) = (Listener::new(app, request, job.engine.caller())?, job.engine.watch(job.id));
    let first = job.info().await?;
    let mut follower = Follower { job, listener, watch, is_over: false, rests_until: Instant::now() };
    let first = stream::iter(follower.report(first));
    let later = stream::unfold(follower, async |mut follower| Some((follower.next().await?, follower)));
    Ok(respond(first.chain(later)))
}

struct Follower {
    job: Reached,
    listener: Listener,
    watch: JobWatch,
    is_over: bool,
    rests_until: Instant,
}

impl Follower {
    async fn next(&mut self) -> Option<Event> {
        if self.is_over {
            return None;
        }
        let change = async {
            match timeout_at(self.rests_until, self.watch.phase_changed()).await {
                Ok(changed) => changed,
                Err(_) => self.watch.changed().await,
            }
        };
        match self.listener.hear(change).await? {
            None => Some(Event::default().comment("")),
            Some(changed) => self.report(changed.and(self.job.engine.job(self.job.id).await).ok()?),
        }
    }

    fn report(&mut self, info: JobInfo) -> Option<Event> {
        (self.is_over, self.rests_until) = (info.phase.is_finished(), Instant::now() + REST);
        let json = self.job.to_json(&self.job.redacted(info)).ok()?;
        Some(Event::default().event("job").data(String::from_utf8_lossy(&json)))
    }
}

struct Listener {
    app: App,
    request: Parts,
    /// Whether the right to listen rests on who the caller is, rather than on a handle.
    has_owner: bool,
    waiter: Waiter,
}

impl Listener {
    fn new(app: App, request: Parts, caller: &Caller) -> Answer<Self> {
        Ok(Self { waiter: app.waiter(caller)?, has_owner: caller.owner().is_some(), app, request })
    }

    /// Gives `Some(None)` after a quiet spell, and `None` once the server stops or the caller's token is revoked.
    async fn hear<T>(&self, news: impl Future<Output = T>) -> Option<Option<T>> {
        let heard = self.waiter.until(Instant::now() + KEEP_ALIVE, news).await;
        let caller = identify(&self.app, &self.request).await.ok()?;
        (!self.app.stopping.is_cancelled() && (caller.owner().is_some() || !self.has_owner)).then_some(heard)
    }
}

fn respond(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    // Unless it is told not to, nginx holds events back.
    ([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>))).into_response()
}
