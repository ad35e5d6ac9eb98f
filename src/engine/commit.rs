//! The commit loop. Each turn takes everything that is waiting into one transaction and one sync, then answers.

use super::Shared;
use super::calls::{Call, PATIENCE, closed};
use super::ledger::Ledger;
use super::node::Station;
use super::sweep::Sweeper;
use super::turn::inbox::Inbox;
use crate::model::node::DEFAULT_LEASE;
use crate::model::timer::Timer;
use crate::model::{Error, ErrorCode, Result, Timestamp};
use crate::store::driver::Access;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// How often the machine is asked whether other nodes' processes still live.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// A caller that was just answered often calls again sooner than a sleeping thread could be woken.
const SPIN: Duration = Duration::from_micros(60);

pub(super) struct CommitLoop {
    shared: Arc<Shared>,
    ledger: Ledger,
    station: Option<Station>,
    inbox: Option<Inbox>,
    sweeper: Sweeper,
    /// When `ledger.now` was read.
    looked: Instant,
    next_liveness_check: Instant,
    has_lost_nodes: bool,
    /// While turns fail, the pause before the next try.
    pause: Option<Duration>,
}

impl CommitLoop {
    pub fn new(shared: Arc<Shared>, ledger: Ledger) -> Self {
        let (station, sweeper) = (Station::new(&shared), Sweeper::new(shared.clone()));
        let now = Instant::now();
        Self {
            inbox: Inbox::new(&shared, &ledger),
            shared,
            ledger,
            station,
            sweeper,
            looked: now,
            next_liveness_check: now,
            has_lost_nodes: false,
            pause: None,
        }
    }

    pub fn run(mut self) -> Result<()> {
        let mut batch = Vec::new();
        loop {
            let is_closed = self.shared.calls.is_closed();
            self.shared.calls.take(&mut batch);
            if is_closed && batch.is_empty() {
                return self.finish();
            }
            let has_calls = !batch.is_empty();
            let outcome = if has_calls || self.is_turn_due() {
                self.turn(&mut batch, true)
            } else if self.shared.has_news_hint.swap(false, Ordering::SeqCst)
                || self.looked.elapsed() >= self.poll_interval()
            {
                self.poll()
            } else {
                Ok(())
            };
            match outcome {
                Ok(()) => self.rest(&batch, has_calls),
                Err(error) => self.recover(&mut batch, &error, is_closed),
            }
        }
    }

    fn poll_interval(&self) -> Duration {
        self.shared.database.poll_interval()
    }

    /// The store's clock, as far as this process can tell without asking.
    fn now(&self) -> Timestamp {
        self.ledger.now + self.looked.elapsed()
    }

    fn is_turn_due(&mut self) -> bool {
        let now = self.now();
        self.has_lost_nodes |= self.is_liveness_due() && self.ledger.lost_nodes(now).next().is_some();
        self.has_lost_nodes
            || self.ledger.head.next_timer.is_some_and(|due| due <= now)
            || self.inbox.as_ref().is_some_and(|inbox| inbox.wants_turn(&self.ledger))
            || self.station.as_mut().is_some_and(|station| station.wants_turn(&self.ledger, now))
    }

    fn is_liveness_due(&mut self) -> bool {
        let now = Instant::now();
        let is_due = now >= self.next_liveness_check;
        if is_due {
            self.next_liveness_check = now + LIVENESS_INTERVAL;
        }
        is_due
    }

    fn rest(&mut self, batch: &[Call], expects_call: bool) {
        if self.pause.take() == Some(LONGEST_PAUSE) {
            tracing::warn!("the store is working again");
        }
        if !batch.is_empty() || self.is_turn_due() {
            return;
        }
        let timer = self.ledger.head.next_timer.map(|due| due.since(self.ledger.now).min(self.poll_interval()));
        let until = self.looked + timer.unwrap_or(self.poll_interval());
        let until =
            self.station.as_ref().map_or(until, |station| station.next_deadline(until, &self.ledger, self.looked));
        self.shared.calls.wait(until, if expects_call { SPIN } else { Duration::ZERO });
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        let begun = self.ledger.begin(access);
        self.looked = Instant::now();
        begun
    }

    /// Looks for what other processes have committed.
    fn poll(&mut self) -> Result<()> {
        let polled = self.begin(Access::Read).and_then(|()| {
            self.inbox.as_mut().map_or(Ok(()), |inbox| inbox.look(&mut self.ledger))?;
            self.ledger.commit()
        });
        self.conclude(polled)
    }

    fn turn(&mut self, batch: &mut Vec<Call>, does_own_work: bool) -> Result<()> {
        match self.try_turn(batch, does_own_work) {
            // The ledger has now forgotten all that it knew, and so presumes nothing.
            Err(_) if self.ledger.is_presuming => self.try_turn(batch, does_own_work),
            outcome => outcome,
        }
    }

    /// A call that is refused half-way leaves the batch with its answer, and the rest stay for another turn.
    fn try_turn(&mut self, batch: &mut Vec<Call>, does_own_work: bool) -> Result<()> {
        let started = Instant::now();
        let errands = match self.apply(batch, does_own_work) {
            Ok(Some(errands)) => errands,
            Ok(None) => {
                self.ledger.rollback();
                return self.poll();
            }
            Err(error) => return self.conclude(Err(error)),
        };
        let committed = self.ledger.commit();
        self.conclude(committed)?;
        self.shared.commit_times.lock().add(started.elapsed());
        batch.drain(..).for_each(|call| call.action.answer(None));
        if let Some(station) = self.station.as_mut().filter(|_| does_own_work) {
            station.committed(&self.ledger, started);
        }
        self.sweeper.send(errands);
        self.ledger.tidy();
        Ok(())
    }

    fn apply(&mut self, batch: &mut Vec<Call>, does_own_work: bool) -> Result<Option<Vec<Timer>>> {
        let shortest_lease = self.ledger.nodes.iter().map(|node| node.lease.0).min().unwrap_or(DEFAULT_LEASE);
        self.begin(Access::Write { patience: shortest_lease.clamp(DEFAULT_LEASE / 5, DEFAULT_LEASE) / 4 })?;
        self.ledger.excuse_silent_nodes();
        if std::mem::take(&mut self.has_lost_nodes) | self.is_liveness_due() {
            self.ledger.take_over_lost_nodes()?;
        }
        let mut station = self.station.as_mut().filter(|_| does_own_work);
        station.as_mut().map_or(Ok(()), |station| station.report(&mut self.ledger))?;

        self.ledger.load_keys(batch.iter().flat_map(|call| &call.cost.keys).map(String::as_str))?;
        for index in 0..batch.len() {
            let edits = self.ledger.edits;
            match batch[index].action.apply(&mut self.ledger) {
                Err(error) if matches!(error.code(), ErrorCode::Unavailable | ErrorCode::Failed) => return Err(error),
                Err(error) if self.ledger.edits != edits => {
                    self.ledger.store.confirm()?;
                    batch.remove(index).action.answer(Some(error));
                    return Ok(None);
                }
                _ => {}
            }
        }
        if let Some(inbox) = self.inbox.as_mut().filter(|_| does_own_work) {
            inbox.admit(&mut self.ledger)?;
        }
        let errands = if does_own_work { self.ledger.do_chores()? } else { Vec::new() };
        station.map_or(Ok(()), |station| station.claim(&mut self.ledger))?;
        Ok(Some(errands))
    }

    /// Passes on the news that a transaction brought, whether or not it succeeded.
    fn conclude(&mut self, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() {
            self.ledger.rollback();
        }
        let gossip = self.ledger.take_gossip();
        self.station.iter_mut().for_each(|station| station.hear(&gossip));
        self.shared.watchers.tell(gossip);
        outcome
    }

    fn recover(&mut self, batch: &mut Vec<Call>, error: &Error, is_closed: bool) {
        if error.code() == ErrorCode::Unavailable {
            let given_up = batch.extract_if(.., |call| is_closed || call.made.elapsed() > PATIENCE);
            given_up.for_each(|call| call.action.answer(Some(error.clone())));
        } else {
            // One bad request must not fail the others, so each is tried alone.
            for call in std::mem::take(batch) {
                let mut alone = vec![call];
                if let Err(error) = self.turn(&mut alone, false) {
                    alone.drain(..).for_each(|call| call.action.answer(Some(error.clone())));
                }
            }
        }
        let pause = self.pause.map_or(FIRST_PAUSE, |pause| (pause * 2).min(LONGEST_PAUSE));
        let damage = self.shared.database.damage();
        if let Some(damage) = damage {
            // No outcome can be recorded any more, so none is worth working or waiting for.
            self.shared.workshop.iter().for_each(|workshop| workshop.desk.close(true));
            self.shared.watchers.close(damage.clone());
        }
        if pause == LONGEST_PAUSE && self.pause != Some(pause) {
            match damage {
                Some(damage) => tracing::warn!("{damage}; this process runs nothing more"),
                None => tracing::warn!("{error}; Towpath keeps trying, and nothing that was acknowledged is lost"),
            }
        }
        self.pause = Some(pause);
        std::thread::sleep(pause);
    }

    /// Commits the last reports, and hands back whatever the node still holds.
    fn finish(mut self) -> Result<()> {
        let left = match &mut self.station {
            Some(station) if self.ledger.me.is_some() => {
                station.leave();
                self.turn(&mut Vec::new(), true)
            }
            _ => Ok(()),
        };
        self.shared.watchers.close(closed());
        self.sweeper.finish();
        left
    }
}
