//! Dispatch: where claimed items wait for a slot, and what slots report waits for the commit loop.

use super::Runnable;
use super::devices::{self, Pools};
use crate::engine::calls::Calls;
use crate::engine::turn::report::{End, Reports};
use crate::model::room::{CLAIM_PATIENCE, Pace, Room};
use crate::model::{Directive, Ending, Fence, ItemId, JobId, Needs, Outcome};
use crate::runner::{Attempt, Devices, Stop};
use parking_lot::{Condvar, Mutex, MutexGuard};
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

pub(super) struct Assignment {
    pub attempt: Attempt,
    pub runnable: Arc<Runnable>,
    pub claimed: Instant,
}

struct State {
    queue: VecDeque<Assignment>,
    slots: Vec<Slot>,
    /// The last to become idle is the first to be used.
    idle: Vec<usize>,
    /// Slots that have been given an order before they had a thread.
    unstarted: Vec<usize>,
    free_weight: u32,
    pools: Pools,
    pace: Pace,
    reports: Reports,
    report_by: Option<Instant>,
    /// There may be room that the commit loop has not tried to fill.
    is_hungry: bool,
    idle_since: Option<Instant>,
    /// Nothing starts after this, since the lease may have been lost.
    leased_until: Option<Instant>,
    is_closed: bool,
}

#[derive(Default)]
struct Slot {
    stop: Arc<Stop>,
    has_thread: bool,
    order: Option<Order>,
    held: Vec<(ItemId, Fence)>,
    weight: u32,
    devices: Devices,
    warm: Option<Warm>,
}

/// A live warm process, and how many items it takes at once.
pub(super) struct Warm {
    pub runnable: Arc<Runnable>,
    pub appetite: usize,
}

pub(super) enum Order {
    Run {
        runnable: Arc<Runnable>,
        first: Attempt,
        others: Vec<Attempt>,
        devices: Devices,
    },
    /// End the slot's warm processes, to free their devices or because their job is over.
    Retire,
    Quit,
}

impl Desk {
    pub fn new(slots: usize, devices: Devices, calls: Arc<Calls>) -> Self {
        let state = State {
            queue: VecDeque::new(),
            slots: (0..slots).map(|_| Slot::default()).collect(),
            idle: (0..slots).rev().collect(),
            unstarted: Vec::new(),
            free_weight: slots as u32,
            pools: Pools(devices),
            pace: Pace::default(),
            reports: Reports::default(),
            report_by: None,
            is_hungry: true,
            idle_since: None,
            leased_until: None,
            is_closed: false,
        };
        Self {
            state: Mutex::new(state),
            bells: (0..slots).map(|_| Condvar::new()).collect(),
            all_idle: Condvar::new(),
            calls,
        }
    }

    pub fn count_devices(devices: &Devices) -> Needs {
        devices::count([devices])
    }

    /// Whether there are reports that should be committed now, and whether there may be room for more items.
    pub(super) fn wants(&self, now: Instant) -> (bool, bool) {
        let mut state = self.state.lock();
        if state.queue.front().is_some_and(|first| now >= first.claimed + CLAIM_PATIENCE) {
            state.pace = Pace::default();
            state.hand_back(|_| true, now);
        }
        (state.report_by.is_some_and(|time| now >= time), state.is_hungry)
    }

    pub(super) fn has_room(&self) -> bool {
        let state = self.state.lock();
        !state.is_closed && state.free_weight > 0 && state.queue.is_empty()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let state = self.state.lock();
        state.report_by.into_iter().chain(state.queue.front().map(|first| first.claimed + CLAIM_PATIENCE)).min()
    }

    pub(super) fn idle_since(&self) -> Option<Instant> {
        self.state.lock().idle_since
    }

    /// Takes the reports, and gives the room that there was at that moment.
    pub(super) fn collect(&self, reports: &mut Reports) -> Room {
        let mut state = self.state.lock();
        reports.absorb(&mut state.reports);
        (state.report_by, state.is_hungry) = (None, false);
        if state.idle_since.is_some_and(|since| since.elapsed() > PACE_MEMORY) {
            state.pace = Pace::default();
        }
        state.room()
    }

    /// Queues claimed items. Gives the slots that now need a thread, each with its signal.
    pub(super) fn assign(
        &self,
        claimed: impl Iterator<Item = Assignment>,
        leased_until: Option<Instant>,
    ) -> Vec<(usize, Arc<Stop>)> {
        let mut state = self.state.lock();
        state.leased_until = leased_until;
        state.queue.extend(claimed);
        let now = Instant::now();
        if state.is_closed {
            state.hand_back(|_| true, now);
        }
        self.dispatch(&mut state, now);
        take(&mut state.unstarted).into_iter().map(|slot| (slot, state.slots[slot].stop.clone())).collect()
    }

    pub(super) fn needs_threads(&self) -> bool {
        !self.state.lock().unstarted.is_empty()
    }

    /// Takes back the order of a slot for which no thread could be made.
    pub(super) fn withdraw(&self, slot: usize) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.slots[slot].has_thread = false;
        if let Some(Order::Run { first, others, .. }) = state.slots[slot].order.take() {
            state.reports.ends.extend([first].into_iter().chain(others).map(not_started));
            state.report_by = Some(now + CLAIM_PATIENCE);
        }
        state.release(slot, None, now);
        // Slots that have threads are tried first.
        state.idle.rotate_right(1);
    }

    /// Stops the attempts of those jobs, and hands back their items that have not started.
    pub(super) fn stop(&self, is_stopped: impl Fn(JobId) -> bool) {
        let mut state = self.state.lock();
        state.hand_back(|assignment| is_stopped(assignment.attempt.id.job), Instant::now());
        let running = state.slots.iter().filter(|slot| slot.held.iter().any(|(id, _)| is_stopped(id.job)));
        running.for_each(|slot| slot.stop.set());
    }

    /// Ends the idle warm processes of a command that has no more use.
    pub(super) fn retire(&self, runnable: &Arc<Runnable>) {
        let mut state = self.state.lock();
        while let Some(place) = state.idle.iter().position(|slot| state.slots[*slot].is_warm_for(runnable)) {
            self.order(&mut state, place, Order::Retire);
        }
    }

    pub(super) fn holds(&self, id: ItemId, fence: Fence) -> bool {
        let state = self.state.lock();
        let is_leased = state.leased_until.is_some_and(|until| Instant::now() < until);
        is_leased && state.slots.iter().any(|slot| slot.held.contains(&(id, fence)) && !slot.stop.is_set())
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
            let now = Instant::now();
            let was_short = end.as_ref().is_some_and(|end| end.outcome.ending == Ending::NotStarted);
            end.into_iter().for_each(|end| state.note_end(end));
            state.release(slot, warm, now);
            // An idle slot may be holding what this one was short of, so the others are tried first.
            state.idle.rotate_right(was_short.into());
            self.dispatch(&mut state, now);
            let is_running_low = state.queue.len() <= state.pace.ahead(state.slots.len()) / 2;
            if !state.reports.ends.is_empty() {
                self.report_by(&mut state, if is_running_low { now } else { now + LINGER });
            }
            if is_running_low && !state.is_hungry || !state.unstarted.is_empty() {
                state.is_hungry = true;
                self.calls.ring();
            }
            if state.idle_since.is_some() {
                self.all_idle.notify_all();
            }
        }
        loop {
            match state.slots[slot].order.take() {
                Some(order) => return order,
                None if state.is_closed => return Order::Quit,
                None => self.bells[slot].wait(&mut state),
            }
        }
    }

    /// Starts nothing more. With `interrupts`, it also stops what is running.
    pub fn close(&self, interrupts: bool) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.hand_back(|_| true, Instant::now());
        state.slots.iter().filter(|slot| interrupts && !slot.held.is_empty()).for_each(|slot| slot.stop.set());
        for bell in &self.bells {
            bell.notify_one();
        }
        self.calls.ring();
    }

    /// Blocks until every slot is idle, or for `limit`. Says whether they all are.
    pub fn await_idle(&self, limit: Duration) -> bool {
        let is_busy = |state: &mut State| state.idle.len() < state.slots.len();
        !self.all_idle.wait_while_for(&mut self.state.lock(), is_busy, limit).timed_out()
    }

    fn report_by(&self, state: &mut State, time: Instant) {
        if state.report_by.is_none_or(|known| time < known) {
            state.report_by = Some(time);
            self.calls.ring();
        }
    }

    /// Gives the idle slot at that place in the list an order.
    fn order(&self, state: &mut State, place: usize, order: Order) {
        let index = state.idle.remove(place);
        let slot = &mut state.slots[index];
        slot.order = Some(order);
        if !std::mem::replace(&mut slot.has_thread, true) {
            state.unstarted.push(index);
        }
        state.idle_since = None;
        self.bells[index].notify_one();
    }

    fn dispatch(&self, state: &mut MutexGuard<'_, State>, now: Instant) {
        let state = &mut **state;
        while state.leased_until.is_some_and(|until| now < until)
            && let Some(Assignment { attempt, runnable, .. }) = state.queue.front()
            && attempt.request.spec.policy.weight() <= state.free_weight
            && let Some(place) = state.best_idle_slot(runnable)
        {
            let (index, policy) = (state.idle[place], &attempt.request.spec.policy);
            let (no_needs, slot) = (Needs::new(), &mut state.slots[index]);
            let needs = policy.needs.as_ref().unwrap_or(&no_needs);
            if slot.devices.is_empty() && (needs.is_empty() || !slot.is_warm_for(runnable)) {
                let Some(devices) = state.pools.take(needs) else {
                    let hoards = |slot: &usize| needs.keys().any(|pool| state.slots[*slot].devices.contains_key(pool));
                    state
                        .idle
                        .iter()
                        .position(hoards)
                        .into_iter()
                        .for_each(|place| self.order(state, place, Order::Retire));
                    return;
                };
                slot.devices = devices;
            } else if !slot.is_warm_for(runnable) || devices::count([&slot.devices]) != *needs {
                // A warm process holds its devices for life, so it must end before the slot can hold others.
                return self.order(state, place, Order::Retire);
            }
            slot.weight = policy.weight();
            state.free_weight -= slot.weight;
            let Some(order) = state.take_batch(index) else { return };
            self.order(state, place, order);
        }
    }
}

impl Slot {
    fn is_warm_for(&self, runnable: &Arc<Runnable>) -> bool {
        self.warm.as_ref().is_some_and(|warm| Arc::ptr_eq(&warm.runnable, runnable))
    }
}

fn not_started(attempt: Attempt) -> End {
    End { attempt, outcome: Outcome::empty(Ending::NotStarted), directive: Directive::default(), _ruling: None }
}

impl State {
    fn room(&self) -> Room {
        if self.is_closed {
            return Room::default();
        }
        let idle = || self.idle.iter().map(|slot| &self.slots[*slot]);
        let mut room = Room {
            slots: self.free_weight,
            devices: devices::count(idle().map(|slot| &slot.devices).chain([&self.pools.0])),
            ahead: 0,
        };
        if let Some(front) = self.queue.front() {
            // The item at the front keeps what it needs. Other devices stay on offer, so that an item that wants them
            // is noticed, and stops the claiming ahead.
            let needs = front.attempt.request.spec.policy.needs.as_ref();
            room.slots = 0;
            room.devices.retain(|pool, _| needs.is_none_or(|needs| !needs.contains_key(pool)));
        }
        let batches: usize =
            idle().filter_map(|slot| slot.warm.as_ref()).map(|warm| warm.appetite.saturating_sub(1)).sum();
        room.ahead = (self.pace.ahead(self.slots.len()) + batches).saturating_sub(self.queue.len());
        room
    }

    /// The place in the idle list of a slot that is warm for this, or else of one that holds no devices, or else of any.
    fn best_idle_slot(&self, runnable: &Arc<Runnable>) -> Option<usize> {
        let last = |suits: &dyn Fn(&Slot) -> bool| self.idle.iter().rposition(|slot| suits(&self.slots[*slot]));
        let warm = runnable.is_warm().then(|| last(&|slot| slot.is_warm_for(runnable))).flatten();
        warm.or_else(|| last(&|slot| slot.devices.is_empty())).or_else(|| last(&|_| true))
    }

    fn take_batch(&mut self, index: usize) -> Option<Order> {
        let fair_share = self.queue.len().div_ceil(self.idle.len().max(1));
        let Assignment { attempt: first, runnable, .. } = self.queue.pop_front()?;
        let slot = &mut self.slots[index];
        let appetite = slot
            .warm
            .as_ref()
            .filter(|_| slot.is_warm_for(&runnable) && !first.is_suspect)
            .map_or(1, |warm| warm.appetite);
        let joins = |next: &mut Assignment| Arc::ptr_eq(&next.runnable, &runnable) && !next.attempt.is_suspect;
        let others =
            std::iter::from_fn(|| self.queue.pop_front_if(joins)).take(appetite.min(fair_share).saturating_sub(1));
        let others: Vec<_> = others.map(|next| next.attempt).collect();
        slot.held.extend([&first].into_iter().chain(&others).map(|attempt| (attempt.id, attempt.fence)));
        slot.stop.clear();
        Some(Order::Run { runnable, first, others, devices: slot.devices.clone() })
    }

    fn note_end(&mut self, end: End) {
        if end.outcome.ending == Ending::Done {
            self.pace.observe(end.outcome.took, end.outcome.product.inline_bytes());
        }
        self.reports.ends.push(end);
    }

    fn release(&mut self, index: usize, warm: Option<Warm>, now: Instant) {
        let slot = &mut self.slots[index];
        slot.held.clear();
        self.free_weight += take(&mut slot.weight);
        if warm.is_none() {
            self.pools.give_back(take(&mut slot.devices));
        }
        slot.warm = warm;
        self.idle.push(index);
        self.idle_since = (self.idle.len() == self.slots.len()).then_some(now);
    }

    fn hand_back(&mut self, is_unwanted: impl Fn(&Assignment) -> bool, now: Instant) {
        if self.queue.iter().any(&is_unwanted) {
            let (unwanted, kept): (VecDeque<_>, _) = take(&mut self.queue).into_iter().partition(is_unwanted);
            self.queue = kept;
            self.reports.ends.extend(unwanted.into_iter().map(|assignment| not_started(assignment.attempt)));
            self.report_by = Some(now);
        }
    }
}
