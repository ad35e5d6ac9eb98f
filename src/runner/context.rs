//! What a Rust handler can see and do while it runs.

use super::handler::Surroundings;
use super::{Attempt, Devices, Live};
use crate::model::{
    Checkpoint, Content, Error, ErrorCode, InputKind, JobId, NamedResult, Part, Product, Result, bounds,
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use std::any::{Any, TypeId, type_name};
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, sync::Arc, time::Instant};
use tokio::sync::oneshot;

/// How much of all its results an attempt holds in memory before it goes to the result store.
const BUFFERED_BYTES: usize = 8 << 20;

/// Values that handlers look up by type.
pub(crate) type States = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

/// One attempt at one item, as its handler sees it. Clones are cheap, and refer to the same attempt.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    attempt: Attempt,
    devices: Devices,
    surroundings: Arc<Surroundings>,
    started: Instant,
    has_ended: AtomicBool,
    made: Mutex<Made>,
}

#[derive(Default)]
struct Made {
    results: BTreeMap<String, Growing>,
    buffered: usize,
    states: Option<States>,
}

struct Growing {
    media_type: String,
    parts: Vec<Part>,
    tail: Vec<u8>,
}

impl Context {
    pub(crate) fn new(attempt: Attempt, devices: Devices, surroundings: Arc<Surroundings>) -> Self {
        let mut made = Made::default();
        for NamedResult { name, media_type, content } in
            attempt.checkpoint.iter().flat_map(|saved| saved.product.results.clone())
        {
            made.buffered += content.tail.len();
            made.results.insert(name, Growing { media_type, parts: content.parts, tail: content.tail.into() });
        }
        let (started, has_ended) = (Instant::now(), AtomicBool::new(false));
        Self(Arc::new(Inner { attempt, devices, surroundings, started, has_ended, made: made.into() }))
    }

    /// The job.
    pub fn job(&self) -> JobId {
        self.0.attempt.id.job
    }

    /// The job's task, unless it is a typed-in command.
    pub fn task(&self) -> Option<&str> {
        self.0.attempt.request.spec.task().map(|name| &**name)
    }

    /// The item's number, from 1.
    pub fn item(&self) -> u64 {
        self.0.attempt.id.item
    }

    /// The attempt's number, from 1.
    pub fn attempt(&self) -> u32 {
        self.0.attempt.number
    }

    /// A number that is higher for every later attempt at the item. Outside systems can use it to refuse stale writes.
    pub fn fence(&self) -> u64 {
        self.0.attempt.fence.0
    }

    /// A key that is the same for every attempt at this item, and for no other item.
    pub fn idempotency_key(&self) -> String {
        self.0.attempt.idempotency_key()
    }

    /// The devices of that pool that are this attempt's own.
    pub fn devices(&self, pool: &str) -> &[String] {
        self.0.devices.get(pool).map_or(&[], Vec::as_slice)
    }

    /// The job's parameters. They are also the handler's input, unless the job has items.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T> {
        from_json("the job's parameters", &self.0.attempt.request.params)
    }

    pub(crate) fn input<T: DeserializeOwned>(&self) -> Result<T> {
        let Attempt { request, input, .. } = &self.0.attempt;
        request.spec.inputs.as_ref().unwrap_or(&InputKind::Json).read(input.as_ref().unwrap_or(&request.params))
    }

    /// The value of this type that was given to [`Builder::state`](crate::Builder::state), or by a wrapper.
    pub fn state<T: Any + Send + Sync>(&self) -> Result<Arc<T>> {
        let find = |states: &States| states.get(&TypeId::of::<T>())?.clone().downcast().ok();
        let own = self.0.made.lock().states.as_ref().and_then(find);
        let found = own.or_else(|| find(&self.0.surroundings.states));
        found.ok_or_else(|| Error::not_found(format!("the engine was given no state of type {}", type_name::<T>())))
    }

    pub(crate) fn provide<T: Any + Send + Sync>(&self, value: T) {
        self.0.made.lock().states.get_or_insert_default().insert(TypeId::of::<T>(), Arc::new(value));
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.0.started.checked_add(self.0.attempt.request.spec.policy.timeout?.0)
    }

    /// Whether the attempt should stop: it has timed out, its job was stopped, or its node is leaving.
    /// Whatever it returns from then on does not count as success.
    pub fn is_cancelled(&self) -> bool {
        self.0.surroundings.seat.stop.is_set()
            || self.0.has_ended.load(Ordering::Relaxed)
            || self.deadline().is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Waits until [`Context::is_cancelled`].
    pub async fn cancelled(&self) {
        let stopped = self.0.surroundings.seat.stop.wait();
        match self.deadline() {
            _ if self.is_cancelled() => {}
            Some(deadline) => drop(tokio::time::timeout_at(deadline.into(), stopped).await),
            None => stopped.await,
        }
    }

    /// Whether the attempt still holds its item, as far as its node can vouch. Only a checkpoint proves it.
    pub fn holds_lease(&self) -> bool {
        self.0.surroundings.seat.holder.holds(self.0.attempt.id, self.0.attempt.fence)
    }

    /// Reports how far the item has come, from 0 to 1. It is cheap to call often.
    pub fn progress(&self, share: f64) {
        let live = Live { progress: Some(share), output_tail: None };
        self.0.surroundings.seat.holder.show(self.0.attempt.id, self.0.attempt.fence, live);
    }

    /// The state that an earlier attempt last saved, read after this one won its lease.
    pub fn restored<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.0.attempt.checkpoint.as_ref().map(|saved| from_json("the checkpoint", &saved.state)).transpose()
    }

    /// Saves `state` with the results written so far. `Ok` means that both are on disk, under a lease that is held.
    pub async fn checkpoint(&self, state: &impl Serialize) -> Result<()> {
        self.send_checkpoint(state)?.await.map_err(|_| node_gone())?
    }

    /// [`Context::checkpoint`], for blocking handlers.
    pub fn blocking_checkpoint(&self, state: &impl Serialize) -> Result<()> {
        let answer = self.send_checkpoint(state)?;
        off_runtime(|| answer.blocking_recv().map_err(|_| node_gone())?)
    }

    fn send_checkpoint(&self, state: &impl Serialize) -> Result<oneshot::Receiver<Result<()>>> {
        let state = serde_json::to_vec(state)
            .map_err(|error| Error::invalid(format!("the checkpoint is not JSON: {error}")))?;
        bounds::check_size("the checkpoint", state.len(), bounds::CHECKPOINT_BYTES)?;
        let checkpoint = Checkpoint { state: state.into(), product: self.product(&mut Vec::new())? };
        Ok(self.0.surroundings.seat.holder.save_checkpoint(self.0.attempt.id, self.0.attempt.fence, checkpoint))
    }

    /// Opens a named result, to add to its end. It is published with the item's outcome, and its media type follows its name.
    pub fn result(&self, name: &str) -> Result<ResultWriter> {
        bounds::check_name("the result name", name)?;
        if !NamedResult::is_valid_name(name) {
            return Err(Error::invalid(format!("the result name {name:?} must be a relative path without . or ..")));
        }
        let mut made = self.0.made.lock();
        if !made.results.contains_key(name) {
            bounds::check_count("results", made.results.len() + 1, bounds::RESULTS_PER_ITEM)?;
            let NamedResult { name, media_type, .. } = NamedResult::new(name.into(), Content::default());
            made.results.insert(name, Growing { media_type, parts: Vec::new(), tail: Vec::new() });
        }
        Ok(ResultWriter { context: self.clone(), name: name.into() })
    }

    pub(super) fn end(&self) {
        self.0.has_ended.store(true, Ordering::Relaxed);
    }

    pub(super) fn parts(&self) -> (&Attempt, &Surroundings, Instant) {
        (&self.0.attempt, &self.0.surroundings, self.0.started)
    }

    /// All that has been made so far, with whatever is too large for a row in the result store.
    /// After an error it may be called again.
    pub(super) fn product(&self, output: &mut Vec<u8>) -> Result<Product> {
        let mut made = self.0.made.lock();
        self.store_past(&mut made, bounds::INLINE_BYTES)?;
        let result = |(name, growing): (&String, &Growing)| {
            let content = Content { parts: growing.parts.clone(), tail: growing.tail.clone().into() };
            NamedResult { name: name.clone(), media_type: growing.media_type.clone(), content }
        };
        let parts = if output.len() > bounds::INLINE_BYTES { vec![self.store(output)?] } else { Vec::new() };
        let output = Content { parts, tail: std::mem::take(output).into() };
        Ok(Product { output, log: Content::default(), results: made.results.iter().map(result).collect() })
    }

    fn store_past(&self, made: &mut Made, limit: usize) -> Result<()> {
        if made.buffered > limit {
            for growing in made.results.values_mut().filter(|growing| !growing.tail.is_empty()) {
                let part = self.store(&mut growing.tail)?;
                made.buffered -= part.size as usize;
                growing.parts.push(part);
            }
        }
        Ok(())
    }

    fn store(&self, bytes: &mut Vec<u8>) -> Result<Part> {
        let key = self.0.attempt.new_file_key();
        let size = off_runtime(|| self.0.surroundings.seat.files.put(&key, &mut bytes.as_slice()))?;
        *bytes = Vec::new();
        Ok(Part { key, size })
    }
}

/// Writes to the end of a named result.
pub struct ResultWriter {
    context: Context,
    name: String,
}

impl ResultWriter {
    /// The result's length so far, with what it inherited from a checkpoint.
    pub fn size(&self) -> u64 {
        let made = self.context.0.made.lock();
        let size =
            |growing: &Growing| growing.parts.iter().map(|part| part.size).sum::<u64>() + growing.tail.len() as u64;
        made.results.get(&self.name).map_or(0, size)
    }

    /// Sets the media type, in place of the one that the name suggests.
    pub fn set_media_type(&mut self, media_type: &str) -> Result<()> {
        bounds::check_name("the media type", media_type)?;
        if let Some(growing) = self.context.0.made.lock().results.get_mut(&self.name) {
            growing.media_type = media_type.into();
        }
        Ok(())
    }
}

impl io::Write for ResultWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.context.0.has_ended.load(Ordering::Relaxed) {
            return Err(io::Error::other("the attempt has ended, so its results can no longer change"));
        }
        let (mut made, bytes) = (self.context.0.made.lock(), bytes.get(..BUFFERED_BYTES).unwrap_or(bytes));
        self.context.store_past(&mut made, BUFFERED_BYTES).map_err(io::Error::other)?;
        made.buffered += bytes.len();
        made.results.get_mut(&self.name).into_iter().for_each(|growing| growing.tail.extend_from_slice(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn from_json<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::invalid(format!("cannot read {what} as {}: {error}", type_name::<T>())))
}

fn node_gone() -> Error {
    Error::new(ErrorCode::LeaseLost, "the attempt's node has shut down")
}

/// Blocks on another thread, since tokio forbids it on one that is polling a handler.
fn off_runtime<T: Send>(block: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, block);
        let thread = thread.map_err(|error| Error::unavailable(format!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
