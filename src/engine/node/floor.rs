//! Matches claimed items to slots and devices. The desk holds the lock around it, and wakes the slots.

use super::Runnable;
use super::devices::{self, Pools};
use crate::model::room::Room;
use crate::model::{Fence, ItemId, JobId, Needs};
use crate::runner::{Attempt, Devices, Stop};
use std::collections::VecDeque;
use std::mem::{replace, take};
use std::sync::Arc;
use std::time::Instant;

pub(super) struct Floor {
    /// Claimed items that wait for a slot.
    pub queue: VecDeque<Assignment>,
    slots: Vec<Slot>,
    /// The last to become idle is the first to be used.
    idle: Vec<usize>,
    /// Slots that have been given an order before they had a thread.
    unstarted: Vec<usize>,
    free_weight: u32,
    pools: Pools,
    /// When the last busy slot became idle.
    pub idle_since: Option<Instant>,
}

pub(super) struct Assignment {
    pub attempt: Attempt,
    pub runnable: Arc<Runnable>,
    pub claimed: Instant,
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

impl Slot {
    fn warm_for(&self, runnable: &Arc<Runnable>) -> Option<&Warm> {
        self.warm.as_ref().filter(|warm| Arc::ptr_eq(&warm.runnable, runnable))
    }
}

impl Floor {
    pub fn new(slots: usize, devices: Devices) -> Self {
        Self {
            queue: VecDeque::new(),
            slots: (0..slots).map(|_| Slot::default()).collect(),
            idle: (0..slots).rev().collect(),
            unstarted: Vec::new(),
            free_weight: slots as u32,
            pools: Pools(devices),
            idle_since: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.idle.len() == self.slots.len()
    }

    pub fn has_room(&self) -> bool {
        self.free_weight > 0 && self.queue.is_empty()
    }

    /// What could be claimed, if `ahead` items should wait for slots.
    pub fn room(&self, ahead: usize) -> Room {
        let idle = || self.idle.iter().map(|slot| &self.slots[*slot]);
        let batches: usize = idle().flat_map(|slot| &slot.warm).map(|warm| warm.appetite.saturating_sub(1)).sum();
        let mut room = Room {
            slots: self.free_weight,
            devices: devices::count(idle().map(|slot| &slot.devices).chain([&self.pools.0])),
            ahead: (ahead + batches).saturating_sub(self.queue.len()),
        };
        if let Some(front) = self.queue.front() {
            // The item at the front keeps what it needs. Other devices stay on offer, so that an item that wants them
            // is noticed, and stops the claiming ahead.
            let needs = front.attempt.request.spec.policy.needs.as_ref();
            room.slots = 0;
            room.devices.retain(|pool, _| needs.is_none_or(|needs| !needs.contains_key(pool)));
        }
        room
    }

    /// Gives the next slot that it has an order for, if any.
    pub fn dispatch_one(&mut self) -> Option<usize> {
        let Assignment { attempt, runnable, .. } = self.queue.front()?;
        let (policy, no_needs) = (&attempt.request.spec.policy, Needs::new());
        let place = self.best_idle_slot(runnable).filter(|_| policy.weight() <= self.free_weight)?;
        let (needs, slot) = (policy.needs.as_ref().unwrap_or(&no_needs), &mut self.slots[self.idle[place]]);
        let is_warm = slot.warm_for(runnable).is_some();
        if slot.devices.is_empty() && (needs.is_empty() || !is_warm) {
            let Some(devices) = self.pools.take(needs) else {
                let hoards = |slot: &usize| needs.keys().any(|pool| self.slots[*slot].devices.contains_key(pool));
                return self.idle.iter().position(hoards).map(|place| self.order(place, Order::Retire));
            };
            slot.devices = devices;
        } else if !is_warm || devices::count([&slot.devices]) != *needs {
            // A warm process holds its devices for life, so it must end before the slot can hold others.
            return Some(self.order(place, Order::Retire));
        }
        slot.weight = policy.weight();
        self.free_weight -= slot.weight;
        let order = self.take_batch(self.idle[place])?;
        Some(self.order(place, order))
    }

    /// Has one idle slot end its warm process for that command, and gives the slot.
    pub fn retire_one(&mut self, runnable: &Arc<Runnable>) -> Option<usize> {
        let place = self.idle.iter().position(|slot| self.slots[*slot].warm_for(runnable).is_some())?;
        Some(self.order(place, Order::Retire))
    }

    /// The place in the idle list of a slot that is warm for this, or else of one that holds no devices, or else of any.
    fn best_idle_slot(&self, runnable: &Arc<Runnable>) -> Option<usize> {
        let last = |suits: &dyn Fn(&Slot) -> bool| self.idle.iter().rposition(|slot| suits(&self.slots[*slot]));
        let warm = runnable.is_warm().then(|| last(&|slot| slot.warm_for(runnable).is_some())).flatten();
        warm.or_else(|| last(&|slot| slot.devices.is_empty())).or_else(|| last(&|_| true))
    }

    fn take_batch(&mut self, index: usize) -> Option<Order> {
        let fair_share = self.queue.len().div_ceil(self.idle.len().max(1));
        let Assignment { attempt: first, runnable, .. } = self.queue.pop_front()?;
        let slot = &mut self.slots[index];
        let appetite = slot.warm_for(&runnable).filter(|_| !first.is_suspect).map_or(1, |warm| warm.appetite);
        let joins = |next: &mut Assignment| Arc::ptr_eq(&next.runnable, &runnable) && !next.attempt.is_suspect;
        let others = std::iter::from_fn(|| self.queue.pop_front_if(joins).map(|next| next.attempt));
        let others: Vec<_> = others.take(appetite.min(fair_share).saturating_sub(1)).collect();
        slot.held.extend([&first].into_iter().chain(&others).map(|attempt| (attempt.id, attempt.fence)));
        slot.stop.clear();
        Some(Order::Run { runnable, first, others, devices: slot.devices.clone() })
    }

    /// Gives an order to the slot at that place in the idle list, and gives the slot.
    fn order(&mut self, place: usize, order: Order) -> usize {
        let index = self.idle.remove(place);
        self.slots[index].order = Some(order);
        if !replace(&mut self.slots[index].has_thread, true) {
            self.unstarted.push(index);
        }
        self.idle_since = None;
        index
    }

    pub fn is_retiring(&self, slot: usize) -> bool {
        matches!(self.slots[slot].order, Some(Order::Retire))
    }

    pub fn take_order(&mut self, slot: usize) -> Option<Order> {
        self.slots[slot].order.take()
    }

    /// Makes a slot idle. One that was short of something may find another holding that, so it is then used last.
    pub fn release(&mut self, index: usize, warm: Option<Warm>, was_short: bool, now: Instant) {
        let slot = &mut self.slots[index];
        slot.held.clear();
        self.free_weight += take(&mut slot.weight);
        if warm.is_none() {
            self.pools.give_back(take(&mut slot.devices));
        }
        slot.warm = warm;
        self.idle.insert(if was_short { 0 } else { self.idle.len() }, index);
        self.idle_since = self.is_idle().then_some(now);
    }

    pub fn needs_threads(&self) -> bool {
        !self.unstarted.is_empty()
    }

    /// The slots that need a thread, each with its signal.
    pub fn take_unstarted(&mut self) -> Vec<(usize, Arc<Stop>)> {
        self.unstarted.drain(..).map(|slot| (slot, self.slots[slot].stop.clone())).collect()
    }

    /// Takes back the order of a slot for which no thread could be made.
    pub fn withdraw(&mut self, slot: usize, now: Instant) -> Option<Order> {
        self.slots[slot].has_thread = false;
        self.release(slot, None, true, now);
        self.take_order(slot)
    }

    /// Tells the running attempts of those jobs to stop.
    pub fn stop(&self, is_stopped: impl Fn(JobId) -> bool) {
        let running = self.slots.iter().filter(|slot| slot.held.iter().any(|(id, _)| is_stopped(id.job)));
        running.for_each(|slot| slot.stop.set());
    }

    pub fn is_running(&self, id: ItemId, fence: Fence) -> bool {
        self.slots.iter().any(|slot| slot.held.contains(&(id, fence)) && !slot.stop.is_set())
    }
}
