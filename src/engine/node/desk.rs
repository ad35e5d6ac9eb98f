//! Where the commit loop and the slots meet: it passes claimed items one way and reports the other, and says when.

use super::Runnable;
use super::floor::{Assignment, Floor, Order, Warm};
use crate::engine::calls::Calls;
use crate::engine::turn::report::{End, Reports};
use crate::model::room::{CLAIM_PATIENCE, Pace, Room};
use crate::model::{Ending, Fence, ItemId, JobId, Outcome};
use crate::runner::{Attempt, Devices, Stop};
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// While slots have work in hand, their outcomes wait this long at most, to share a commit.
const LINGER: Duration = Duration::from_millis(10);
const LIVE_LINGER: Duration = Duration::from_millis(500);
/// What was learnt of items' lengths is forgotten after this long without work.
const PACE_MEMORY: Duration = Duration::from_millis(100);

pub(in crate::engine) struct Desk {
    state: Mutex<State>,
    /// One for each slot.
    bells: Vec<Condvar>,
    all_idle: Condvar,
    calls: Arc<Calls>,
}

struct State {
    floor: Floor,
    pace: Pace,
    reports: Reports,
    report_by: Option<Instant>,
    /// There may be room that the commit loop has not tried to fill.
    is_hungry: bool,
    /// Nothing starts after this, since the lease may have been lost.
    leased_until: Option<Instant>,
    is_closed: bool,
}

impl Desk {
    pub fn new(slots: usize, devices: Devices, calls: Arc<Calls>) -> Self {
        let state = State {
            floor: Floor::new(slots, devices),
            pace: Pace::default(),
            reports: Reports::default(),
            report_by: None,
            is_hungry: true,
            leased_until: None,
            is_closed: false,
        };
        let bells = (0..slots).map(|_| Condvar::new()).collect();
        Self { state: Mutex::new(state), bells, all_idle: Condvar::new(), calls }
    }

    /// Whether there are reports that should be committed now, and whether there may be room for more items.
    pub(super) fn wants(&self, now: Instant) -> (bool, bool) {
        let mut state = self.state.lock();
        if state.claims_lapse_at().is_some_and(|time| now >= time) {
            state.pace = Pace::default();
            state.hand_back(|_| true);
        }
        (state.report_by.is_some_and(|time| now >= time), state.is_hungry)
    }

    pub(super) fn has_room(&self) -> bool {
        let state = self.state.lock();
        !state.is_closed && state.floor.has_room()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let state = self.state.lock();
        state.report_by.into_iter().chain(state.claims_lapse_at()).min()
    }

    pub(super) fn idle_since(&self) -> Option<Instant> {
        self.state.lock().floor.idle_since
    }

    /// Takes the reports, and gives the room that there was at that moment.
    pub(super) fn collect(&self, reports: &mut Reports) -> Room {
        let mut state = self.state.lock();
        reports.absorb(&mut state.reports);
        (state.report_by, state.is_hungry) = (None, false);
        if state.floor.idle_since.is_some_and(|since| since.elapsed() > PACE_MEMORY) {
            state.pace = Pace::default();
        }
        if state.is_closed { Room::default() } else { state.floor.room(state.pace.ahead(self.bells.len())) }
    }

    /// Queues claimed items. Gives the slots that now need a thread, each with its signal.
    pub(super) fn assign(&self, claimed: Vec<Assignment>, leased_until: Option<Instant>) -> Vec<(usize, Arc<Stop>)> {
        let mut state = self.state.lock();
        state.leased_until = leased_until;
        state.floor.queue.extend(claimed);
        if state.is_closed {
            state.hand_back(|_| true);
        }
        self.dispatch(&mut state, Instant::now());
        state.floor.take_unstarted()
    }

    pub(super) fn needs_threads(&self) -> bool {
        self.state.lock().floor.needs_threads()
    }

    /// Hands back the items of a slot for which no thread could be made.
    pub(super) fn withdraw(&self, slot: usize) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        if let Some(Order::Run { first, others, .. }) = state.floor.withdraw(slot, now) {
            state.reports.ends.extend([first].into_iter().chain(others).map(not_started));
            state.report_by = Some(now + CLAIM_PATIENCE);
        }
    }

    /// Stops the attempts of those jobs, and hands back their items that have not started.
    pub(super) fn stop(&self, is_stopped: impl Fn(JobId) -> bool) {
        let mut state = self.state.lock();
        state.hand_back(&is_stopped);
        state.floor.stop(is_stopped);
    }

    /// Ends the idle warm processes of a command that has no more use.
    pub(super) fn retire(&self, runnable: &Arc<Runnable>) {
        let mut state = self.state.lock();
        while let Some(slot) = state.floor.retire_one(runnable) {
            self.bells[slot].notify_one();
        }
    }

    pub(super) fn holds(&self, id: ItemId, fence: Fence) -> bool {
        let state = self.state.lock();
        state.is_leased(Instant::now()) && state.floor.is_running(id, fence)
    }

    /// Adds to the reports. They are committed at once if `is_awaited`, and otherwise within a second.
    pub(super) fn report(&self, is_awaited: bool, add: impl FnOnce(&mut Reports)) {
        let mut state = self.state.lock();
        add(&mut state.reports);
        self.report_by(&mut state, Instant::now() + if is_awaited { Duration::ZERO } else { LIVE_LINGER });
    }

    /// Reports one item of a batch whose slot goes on with the rest.
    pub(super) fn report_end(&self, end: End) {
        let mut state = self.state.lock();
        state.note_end(end);
        if state.reports.ends.len() == 1 {
            self.report_by(&mut state, Instant::now() + LINGER);
        }
    }

    /// Reports how a slot's last order ended, and waits for its next.
    pub(super) fn next(&self, slot: usize, last: Option<(Option<End>, Option<Warm>)>) -> Order {
        let mut state = self.state.lock();
        if let Some((end, warm)) = last {
            self.conclude(&mut state, slot, end, warm);
        }
        loop {
            match state.floor.take_order(slot) {
                Some(order) => return order,
                None if state.is_closed => return Order::Quit,
                None => self.bells[slot].wait(&mut state),
            }
        }
    }

    fn conclude(&self, state: &mut State, slot: usize, end: Option<End>, warm: Option<Warm>) {
        let (now, was_short) =
            (Instant::now(), end.as_ref().is_some_and(|end| end.outcome.ending == Ending::NotStarted));
        end.into_iter().for_each(|end| state.note_end(end));
        state.floor.release(slot, warm, was_short, now);
        self.dispatch(state, now);
        let is_running_low = state.floor.queue.len() <= state.pace.ahead(self.bells.len()) / 2;
        if !state.reports.ends.is_empty() {
            self.report_by(state, if is_running_low { now } else { now + LINGER });
        }
        if is_running_low && !state.is_hungry || state.floor.needs_threads() {
            state.is_hungry = true;
            self.calls.ring();
        }
        if state.floor.is_idle() {
            self.all_idle.notify_all();
        }
    }

    /// Starts nothing more. With `interrupts`, it also stops what is running.
    pub fn close(&self, interrupts: bool) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.hand_back(|_| true);
        state.floor.stop(|_| interrupts);
        for bell in &self.bells {
            bell.notify_one();
        }
        self.calls.ring();
    }

    /// Blocks until every slot is idle, or for `limit`. Says whether they all are.
    pub fn await_idle(&self, limit: Duration) -> bool {
        !self.all_idle.wait_while_for(&mut self.state.lock(), |state| !state.floor.is_idle(), limit).timed_out()
    }

    fn report_by(&self, state: &mut State, time: Instant) {
        if state.report_by.is_none_or(|known| time < known) {
            state.report_by = Some(time);
            self.calls.ring();
        }
    }

    fn dispatch(&self, state: &mut State, now: Instant) {
        while state.is_leased(now)
            && let Some(slot) = state.floor.dispatch_one()
        {
            self.bells[slot].notify_one();
            // The item at the front waits for what that slot is giving up.
            if state.floor.is_retiring(slot) {
                return;
            }
        }
    }
}

fn not_started(attempt: Attempt) -> End {
    End::new(attempt, Outcome::empty(Ending::NotStarted))
}

impl State {
    fn is_leased(&self, now: Instant) -> bool {
        self.leased_until.is_some_and(|until| now < until)
    }

    fn claims_lapse_at(&self) -> Option<Instant> {
        self.floor.queue.front().map(|first| first.claimed + CLAIM_PATIENCE)
    }

    fn note_end(&mut self, end: End) {
        if end.outcome.ending == Ending::Done {
            self.pace.observe(end.outcome.took, end.outcome.product.inline_bytes());
        }
        self.reports.ends.push(end);
    }

    /// Gives up the waiting items of those jobs.
    fn hand_back(&mut self, is_unwanted: impl Fn(JobId) -> bool) {
        let is_unwanted = |assignment: &Assignment| is_unwanted(assignment.attempt.id.job);
        if self.floor.queue.iter().any(is_unwanted) {
            let (unwanted, kept): (VecDeque<_>, _) = take(&mut self.floor.queue).into_iter().partition(is_unwanted);
            self.floor.queue = kept;
            self.reports.ends.extend(unwanted.into_iter().map(|assignment| not_started(assignment.attempt)));
            self.report_by = Some(Instant::now());
        }
    }
}
