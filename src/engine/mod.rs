//! The engine: a handle that callers use, and the loops behind it.
//!
//! Writes go as calls to the one commit loop, which applies them to its ledger in turns. Reads take snapshots beside it.

mod api;
mod builder;
mod calls;
mod commit;
mod feed;
mod ledger;
mod liveness;
mod node;
#[cfg(all(test, feature = "sqlite"))]
mod simulation;
mod snapshot;
mod submission;
mod sweep;
mod task;
mod timing;
mod turn;
mod watchers;

pub use api::*;
pub use builder::Builder;
pub use node::{ErrorHandler, Next, Ran};
pub use submission::Submission;
pub use task::Task;
#[cfg(feature = "http")]
pub(crate) use timing::CommitTimes;
pub use watchers::JobWatch;

use crate::model::task::Declaration;
use crate::model::{Caller, Error, Result};
use crate::store::Location;
use crate::store::driver::Database;
use calls::{Calls, Cost};
use ledger::Ledger;
use parking_lot::Mutex;
use snapshot::{Readers, Snapshot};
use std::collections::BTreeMap;
use std::sync::{Arc, atomic::AtomicBool};
use std::{fmt, thread::JoinHandle, time::Duration};

/// How long attempts that have been told to stop are waited for, before the node leaves without them.
const STOP_PATIENCE: Duration = Duration::from_secs(15);

/// A store, and this process's node if it runs anything. Clones are cheap, and share both.
///
/// Call [`Engine::shutdown`] before the program ends. Dropping the last clone also stops the node, but waits for nothing.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    caller: Caller,
    /// Absent from the handles that the engine gives to handlers and hooks, which must not keep it running.
    _keeper: Option<Arc<Keeper>>,
}

struct Shared {
    location: Location,
    database: Arc<dyn Database>,
    runtime: tokio::runtime::Handle,
    calls: Arc<Calls>,
    readers: Readers,
    watchers: Arc<watchers::Watchers>,
    tasks: BTreeMap<Arc<str>, task::Known>,
    schedules: Vec<Arc<crate::model::schedule::Schedule>>,
    authorizer: Option<api::Authorizer>,
    workshop: Option<Arc<node::Workshop>>,
    /// The store has said that another process committed.
    has_news_hint: Arc<AtomicBool>,
    commit_times: Mutex<timing::CommitTimes>,
    commit_loop: Mutex<Option<JoinHandle<Result<()>>>>,
}

struct Keeper(Arc<Shared>);

impl Drop for Keeper {
    fn drop(&mut self) {
        if !self.0.calls.is_closed() {
            let shared = self.0.clone();
            shared.workshop.iter().for_each(|workshop| workshop.desk.close(true));
            let _ = std::thread::Builder::new().spawn(move || shared.shut_down(Duration::ZERO));
        }
    }
}

impl Shared {
    fn shut_down(&self, grace: Duration) -> Result<()> {
        if let Some(workshop) = &self.workshop {
            workshop.desk.close(false);
            if !workshop.desk.await_idle(grace) {
                workshop.desk.close(true);
                workshop.desk.await_idle(STOP_PATIENCE);
            }
        }
        self.calls.close();
        // The lock is held to the end, so that a second caller also returns only once the node has left.
        let mut commit_loop = self.commit_loop.lock();
        let ended = commit_loop.take().map(JoinHandle::join);
        self.readers.disconnect();
        ended.map_or(Ok(()), |ended| ended.unwrap_or_else(|_| Err(Error::failed("the commit loop stopped on a fault"))))
    }
}

impl Engine {
    /// Starts setting up an engine on an SQLite file or a `postgres://` URL.
    pub fn builder(store: impl Into<Location>) -> Builder {
        Builder::new(store.into())
    }

    /// The same engine, seeing and doing only what `caller` may.
    pub fn acting_as(&self, caller: Caller) -> Self {
        Self { caller, ..self.clone() }
    }

    /// On whose behalf this handle acts.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Where its state lives.
    pub fn store(&self) -> &Location {
        &self.shared.location
    }

    /// Starts nothing more, lets running attempts go on for up to `grace`, then stops the rest and hands their items
    /// back, free of charge. Foreground jobs that no other node attends are suspended.
    pub async fn shutdown(&self, grace: Duration) -> Result<()> {
        let shared = self.shared.clone();
        self.unblocked(move || shared.shut_down(grace)).await
    }

    /// Stops running attempts at once, free of charge, and starts no more. It does not wait, and cuts short the grace
    /// of a [`shutdown`](Engine::shutdown) that is under way.
    pub fn interrupt(&self) {
        self.shared.workshop.iter().for_each(|workshop| workshop.desk.close(true));
    }

    /// Pauses this node's children while `stop` runs, at a moment when no transaction is open. It is for Ctrl-Z.
    #[cfg(feature = "cli")]
    pub(crate) fn suspended(&self, stop: impl FnOnce()) {
        crate::store::between_transactions(|| {
            self.shared.workshop.iter().for_each(|workshop| workshop.supervisor.suspend());
            stop();
        });
        // Children go on at the next heartbeat, which also shows whether their leases are still held.
        self.shared
            .workshop
            .iter()
            .for_each(|workshop| workshop.must_renew.store(true, std::sync::atomic::Ordering::SeqCst));
        self.shared.calls.ring();
    }

    /// The tasks that it knows, by name.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &Arc<Declaration>> {
        self.shared.tasks.values().map(|known| &known.declaration)
    }

    /// How long this process's turns took, from asking for the write lock to being on disk.
    #[cfg(feature = "http")]
    pub(crate) fn commit_times(&self) -> CommitTimes {
        self.shared.commit_times.lock().clone()
    }

    #[cfg(feature = "http")]
    pub(crate) fn declaration(&self, task: &str) -> Result<&Arc<Declaration>> {
        self.known(task).map(|known| &known.declaration)
    }

    fn within(shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), caller: Caller::Trusted, _keeper: None }
    }

    /// Runs `act` in a turn, and answers once that is on disk. If `act` fails, nothing that it did is kept.
    /// It may be run more than once, and holds the store's lock, so it must be quick and have no other effect.
    async fn call<T: Send + 'static>(&self, act: impl FnMut(&mut Ledger) -> Result<T> + Send + 'static) -> Result<T> {
        self.call_costing(Cost::default(), act).await
    }

    async fn call_costing<T: Send + 'static>(
        &self,
        cost: Cost,
        act: impl FnMut(&mut Ledger) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.shared.calls.push(cost, act)?.await.map_err(|_| calls::closed())?
    }

    /// Runs `read` on one snapshot of the store.
    async fn snapshot<T: Send + 'static>(
        &self,
        read: impl FnMut(&mut Snapshot<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared.clone();
        let permit = shared.readers.turnstile.clone().acquire_owned().await.map_err(|_| calls::closed())?;
        self.unblocked(move || {
            let _permit = permit;
            shared.readers.read(read)
        })
        .await
    }

    async fn unblocked<T: Send + 'static>(&self, block: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        self.shared.runtime.spawn_blocking(block).await.map_err(|error| Error::failed(error.to_string()))?
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("store", self.store()).field("caller", &self.caller).finish_non_exhaustive()
    }
}
