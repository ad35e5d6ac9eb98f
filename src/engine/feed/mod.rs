//! Copies into a pipeline's step what earlier steps made, away from the store's lock.

mod streams;

use super::task::Known;
use super::{Cost, Engine, Shared, Upload};
use crate::model::pipeline::feed::{Cursor, Feed};
use crate::model::task::{Readiness, param_of_upload};
use crate::model::{Caller, Error, ErrorCode, InputKind, JobId, Request, Result, Spec, bounds};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::sync::Arc;
use streams::Streams;
use tokio::sync::Semaphore;

const FEEDS_AT_ONCE: usize = 4;
/// Small files are kept in the job's row until they add up to this.
const INLINE_BYTES_PER_STEP: usize = 256 * 1024;

/// The feeds that this node is working on.
#[derive(Clone)]
pub(super) struct Feeder {
    started: Arc<Mutex<FxHashSet<JobId>>>,
    turnstile: Arc<Semaphore>,
}

impl Feeder {
    pub fn new() -> Self {
        Self { started: Arc::default(), turnstile: Arc::new(Semaphore::new(FEEDS_AT_ONCE)) }
    }

    /// Starts on those of the node's feeds that are new.
    pub fn take_up(&self, shared: &Arc<Shared>, feeds: &[JobId]) {
        for &id in feeds.iter().filter(|id| self.started.lock().insert(**id)) {
            let (feeder, engine) = (self.clone(), Engine::within(shared));
            shared.runtime.spawn(async move {
                let _permit = feeder.turnstile.acquire().await;
                if let Err(error) = engine.feed(id).await {
                    if error.code() == ErrorCode::Failed && !engine.shared.calls.is_closed() {
                        tracing::warn!("job {id} has yet to get its input: {error}");
                    }
                    // If this is lost too, the node still has the feed, and starts on it again.
                    let _ = engine.call(move |ledger| ledger.fail_feed(id, &error)).await;
                }
                feeder.started.lock().remove(&id);
                engine.shared.calls.ring();
            });
        }
    }
}

impl Engine {
    async fn feed(&self, id: JobId) -> Result<()> {
        let job = self.snapshot(move |snapshot| snapshot.job(id, &Caller::Trusted)).await?;
        let (spec, task) = (job.spec(), self.known(job.spec().account())?);
        let Some((feeds, feeding)) = spec.feeds.as_deref().zip(job.status.extra().feeding) else {
            return Err(Error::conflict(format!("job {id} has its input")));
        };
        if let Some((feed, kind)) = feeds.items.as_ref().zip(spec.inputs.as_ref()) {
            let submitter = spec.owner.clone().filter(|_| !feeds.is_trusted).map_or(Caller::Trusted, Caller::Owner);
            let fed = self.acting_as(submitter).feed_items(id, task, feed, kind, feeding.read_to).await;
            fed.map_err(|error| cannot_take(feed, "as items", &error))?;
        }
        let (mut files, mut uploads, mut inline_room) = (Vec::new(), Vec::new(), INLINE_BYTES_PER_STEP);
        for file in &spec.uploads {
            let Some((_, feed)) = feeds.files.iter().find(|(name, _)| *name == file.name) else {
                files.push(file.clone());
                continue;
            };
            let copies = self.copy(task, &file.name, feed, &mut inline_room).await;
            let copies = copies.map_err(|error| cannot_take(feed, "as a file", &error))?;
            files.extend(copies.iter().map(|copy| copy.file().clone()));
            uploads.extend(copies);
        }
        let request = with_files(&job.request, task, Spec { uploads: files, ..Spec::clone(spec) })?;
        self.call(move |ledger| ledger.finish_feed(id, request.clone())).await
    }

    async fn feed_items(&self, id: JobId, task: &Known, feed: &Feed, kind: &InputKind, mut from: Cursor) -> Result<()> {
        let mut streams = self.streams(feed, from).await?;
        while !streams.is_at_end() {
            let line_kind = kind.clone();
            let items;
            (items, streams) = self.unblocked(move || Ok((streams.next_items(&line_kind)?, streams))).await?;
            self.check_items(Some(task), kind, &items)?;
            let (to, bytes) = (streams.cursor(), items.iter().map(|item| item.len()).sum());
            self.call_costing(Cost { bytes, ..Cost::default() }, move |ledger| ledger.feed_items(id, from, to, &items))
                .await?;
            from = to;
        }
        Ok(())
    }

    async fn streams(&self, feed: &Feed, from: Cursor) -> Result<Streams> {
        let (shared, feed) = (self.shared.clone(), feed.clone());
        self.unblocked(move || Streams::open(shared, feed, from)).await
    }

    /// One upload that joins all of the streams, or one for each if the parameter takes several.
    async fn copy(&self, task: &Known, name: &str, feed: &Feed, inline_room: &mut usize) -> Result<Vec<Upload>> {
        let mut streams = self.streams(feed, Cursor::default()).await?;
        if !task.declaration.param(param_of_upload(name)).is_some_and(|param| param.multiple) {
            let (reader, fault) = streams.joined();
            let upload = self.upload_within(name, reader, inline_room).await;
            return Ok(vec![upload.map_err(|error| fault.get().cloned().unwrap_or_else(|| store_failed(&error)))?]);
        }
        bounds::check_count("items, each of which would be a file", streams.count() as usize, bounds::FILES_PER_LINK)?;
        let (mut uploads, (folder, file)) = (Vec::new(), name.rsplit_once('/').unwrap_or_default());
        while !streams.is_at_end() {
            let reader;
            (reader, streams) = self.unblocked(move || Ok((streams.next_stream()?, streams))).await?;
            let name = format!("{folder}/{}-{file}", uploads.len() + 1);
            uploads.push(self.upload_within(&name, reader, inline_room).await.map_err(|error| store_failed(&error))?);
        }
        Ok(uploads)
    }
}

/// The request with its file parameters naming the files that it now has.
fn with_files(request: &Request, task: &Known, spec: Spec) -> Result<Request> {
    let mut params = request.params.clone();
    if !task.declaration.takes_any_json() {
        let mut object: serde_json::Map<_, _> = serde_json::from_slice(&params).unwrap_or_default();
        let is_file =
            |name: &str| request.spec.uploads.iter().any(|file| param_of_upload(&file.name).eq_ignore_ascii_case(name));
        object.retain(|name, _| !is_file(name));
        params = task.accept_params(serde_json::Value::from(object).to_string().into(), &spec, Readiness::Final)?;
    }
    Ok(Request { spec: spec.into(), params, ..request.clone() })
}

/// An upload blames its source for what cannot be read, and here the source is the store.
fn store_failed(error: &Error) -> Error {
    Error::failed(error.to_string())
}

fn cannot_take(feed: &Feed, how: &str, error: &Error) -> Error {
    let code = if error.code() == ErrorCode::Forbidden { ErrorCode::Invalid } else { error.code() };
    Error::new(code, format!("it cannot take {feed} {how}: {error}"))
}
