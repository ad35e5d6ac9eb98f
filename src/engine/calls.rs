//! The queue of calls that wait for the commit loop, and the bell that wakes it.

use super::ledger::Ledger;
use crate::model::{Error, ErrorCode, Result};
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

const MOST_WAITING: usize = 100_000;
/// A turn takes calls until it has this much, so that no heartbeat waits long.
const TURN_ROWS: usize = 10_000;
const TURN_BYTES: usize = 16 << 20;
/// How long a call or a read keeps trying while the store is out of reach.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// What a call will need, so that a turn can be bounded and its keys loaded in one round trip.
#[derive(Default)]
pub(crate) struct Cost {
    pub rows: usize,
    pub bytes: usize,
    pub keys: Vec<String>,
}

pub(super) struct Call {
    pub cost: Cost,
    pub made: Instant,
    pub action: Box<dyn Action>,
}

pub(super) trait Action: Send {
    /// Acts and keeps the answer. If the turn then fails, it is applied again in another.
    fn apply(&mut self, ledger: &mut Ledger) -> Result<()>;

    /// Sends the answer that was kept, or `failure` in its place.
    fn answer(self: Box<Self>, failure: Option<Error>);
}

struct Pending<F, T> {
    act: F,
    answer: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(&mut Ledger) -> Result<T> + Send, T: Send> Action for Pending<F, T> {
    fn apply(&mut self, ledger: &mut Ledger) -> Result<()> {
        self.answer.insert((self.act)(ledger)).as_ref().map(drop).map_err(Error::clone)
    }

    fn answer(self: Box<Self>, failure: Option<Error>) {
        if let Some(answer) = failure.map(Err).or(self.answer) {
            let _ = self.reply.send(answer);
        }
    }
}

#[derive(Default)]
pub(super) struct Calls {
    state: Mutex<State>,
    bell: Condvar,
    /// Read without the lock by a loop that expects another call in a moment.
    is_rung: AtomicBool,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Call>,
    is_closed: bool,
}

pub(super) fn closed() -> Error {
    Error::unavailable("the engine has been shut down")
}

impl Calls {
    pub fn push<T: Send + 'static>(
        &self,
        cost: Cost,
        act: impl FnMut(&mut Ledger) -> Result<T> + Send + 'static,
    ) -> Result<oneshot::Receiver<Result<T>>> {
        let (reply, answer) = oneshot::channel();
        let call = Call { cost, made: Instant::now(), action: Box::new(Pending { act, answer: None, reply }) };
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(closed());
        }
        if state.waiting.len() >= MOST_WAITING {
            return Err(Error::new(ErrorCode::Full, "too many requests are waiting for the store; try again later"));
        }
        state.waiting.push_back(call);
        drop(state);
        self.ring();
        Ok(answer)
    }

    pub fn ring(&self) {
        if !self.is_rung.swap(true, Ordering::SeqCst) {
            // Taking the lock rules out a ring between the loop's last look and its sleep.
            drop(self.state.lock());
            self.bell.notify_one();
        }
    }

    /// Sleeps until the bell rings or it is `until`. With `spin`, it stays awake that long first.
    pub fn wait(&self, until: Instant, spin: Duration) {
        let awake_until = until.min(Instant::now() + spin);
        while !self.is_rung.load(Ordering::Relaxed) && Instant::now() < awake_until {
            std::thread::yield_now();
        }
        let mut state = self.state.lock();
        if state.waiting.is_empty() && !self.is_rung.load(Ordering::SeqCst) {
            self.bell.wait_until(&mut state, until);
        }
        self.is_rung.store(false, Ordering::SeqCst);
    }

    /// Fills up a turn's batch.
    pub fn take(&self, batch: &mut Vec<Call>) {
        let (mut rows, mut bytes) =
            batch.iter().fold((0, 0), |sum, call| (sum.0 + call.cost.rows.max(1), sum.1 + call.cost.bytes));
        let mut state = self.state.lock();
        while rows < TURN_ROWS
            && bytes < TURN_BYTES
            && let Some(call) = state.waiting.pop_front()
        {
            (rows, bytes) = (rows + call.cost.rows.max(1), bytes + call.cost.bytes);
            batch.push(call);
        }
    }

    /// Takes no more calls. The loop ends once it has answered those that wait.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.ring();
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }
}
