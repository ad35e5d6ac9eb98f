//! What a Rust handler can see and do while it runs.

use super::{Attempt, Devices, Live, handler::Surroundings, made::Made};
use crate::model::{Checkpoint, Content, Error, ErrorCode, InputKind, JobId, Part, Product, Result, bounds};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, sync::Arc, time::Instant};
use tokio::sync::oneshot;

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
    /// Why the result store refused the last thing that it was given.
    store_fault: Mutex<Option<Error>>,
    /// Those that wrappers have provided.
    states: Mutex<States>,
}

impl Context {
    pub(crate) fn new(attempt: Attempt, devices: Devices, surroundings: Arc<Surroundings>) -> Self {
        let made = attempt.checkpoint.as_ref().map(|saved| Made::inheriting(&saved.product.results));
        let (started, made) = (Instant::now(), made.unwrap_or_default().into());
        let (has_ended, store_fault, states) = Default::default();
        Self(Arc::new(Inner { attempt, devices, surroundings, started, has_ended, made, store_fault, states }))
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
        let own = find(&self.0.states.lock());
        let found = own.or_else(|| find(&self.0.surroundings.states));
        found.ok_or_else(|| Error::not_found(format!("the engine was given no state of type {}", type_name::<T>())))
    }

    pub(crate) fn provide<T: Any + Send + Sync>(&self, value: T) {
        self.0.states.lock().insert(TypeId::of::<T>(), Arc::new(value));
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
        self.0.made.lock().open(name)?;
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
        let results = self.0.made.lock().results(&|bytes| self.store(bytes))?;
        let output = match output.len() > bounds::INLINE_BYTES {
            true => Content { parts: vec![self.store(output)?], ..Content::default() },
            false => Content { tail: std::mem::take(output).into(), ..Content::default() },
        };
        Ok(Product { output, log: Content::default(), results })
    }

    fn store(&self, mut bytes: &[u8]) -> Result<Part> {
        let key = self.0.attempt.new_file_key();
        let size = off_runtime(|| self.0.surroundings.seat.files.put(&key, &mut bytes));
        *self.0.store_fault.lock() = size.as_ref().err().cloned();
        Ok(Part { key, size: size? })
    }

    pub(super) fn store_fault(&self) -> Option<Error> {
        self.0.store_fault.lock().clone()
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
        self.context.0.made.lock().size(&self.name)
    }

    /// Sets the media type, in place of the one that the name suggests.
    pub fn set_media_type(&mut self, media_type: &str) -> Result<()> {
        bounds::check_name("the media type", media_type)?;
        self.context.0.made.lock().set_media_type(&self.name, media_type);
        Ok(())
    }
}

impl io::Write for ResultWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.context.0.has_ended.load(Ordering::Relaxed) {
            return Err(io::Error::other("the attempt has ended, so its results can no longer change"));
        }
        self.context
            .0
            .made
            .lock()
            .write(&self.name, bytes, &|bytes| self.context.store(bytes))
            .map_err(io::Error::other)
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
