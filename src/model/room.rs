//! Decides how much a node claims: what its free slots and devices can take, and more while items prove short.

use super::Needs;
use super::order::Lane;
use std::time::Duration;

/// How much work a node keeps in hand, in running time.
const HORIZON: Duration = Duration::from_millis(20);
/// A claim that has not started by then goes back.
pub(crate) const CLAIM_PATIENCE: Duration = Duration::from_millis(50);
const MOST_AHEAD: usize = 4_096;
/// Short items are claimed in portions, so that one turn touches about this many jobs that have many.
const PORTIONS: usize = 32;
/// Bounds the parameters, inputs and outputs of items claimed ahead.
pub(crate) const AHEAD_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Room {
    pub slots: u32,
    pub devices: Needs,
    /// Further items that may wait for a slot.
    pub ahead: usize,
}

impl Room {
    pub fn size(&self) -> usize {
        self.slots as usize + self.ahead
    }

    /// How many items a job gets before the next in line gets any. It is one, unless items are proving very short.
    pub fn portion(&self) -> u64 {
        (self.ahead / PORTIONS).max(1) as u64
    }

    /// How many of the lane's items it could take. Only plain items are claimed ahead.
    pub fn size_for(&self, lane: &Lane) -> usize {
        if lane.weight == 1 && lane.needs.is_empty() {
            return self.size();
        }
        let by_pool = lane.needs.iter().map(|(pool, count)| self.devices.get(pool).unwrap_or(&0) / count.max(&1));
        by_pool.fold(self.slots / lane.weight.max(1), u32::min) as usize
    }

    pub fn take(&mut self, lane: &Lane) {
        match self.slots.checked_sub(lane.weight) {
            Some(left) => self.slots = left,
            None => self.ahead = self.ahead.saturating_sub(1),
        }
        for (pool, count) in &lane.needs {
            self.devices.entry(pool.clone()).and_modify(|free| *free = free.saturating_sub(*count));
        }
    }

    /// Keeps what an item that does not fit is waiting for from those behind it, so that they cannot starve it.
    pub fn reserve_for(&mut self, lane: &Lane) {
        let has_devices = lane.needs.iter().all(|(pool, count)| self.devices.get(pool) >= Some(count));
        if has_devices {
            *self = Self::default();
        }
        self.devices.retain(|pool, _| !lane.needs.contains_key(pool));
    }
}

/// What a node has seen of its latest items.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    seen: usize,
    mean_seconds: f64,
    mean_bytes: f64,
}

impl Pace {
    pub fn observe(&mut self, took: Duration, bytes: usize) {
        self.seen = self.seen.saturating_add(1);
        let weight = 1.0 / self.seen.min(16) as f64;
        self.mean_seconds += (took.as_secs_f64() - self.mean_seconds) * weight;
        self.mean_bytes += (bytes as f64 - self.mean_bytes) * weight;
    }

    /// How many items to keep waiting. It grows with the evidence, so one quick item commits the node to little.
    pub fn ahead(&self, slots: usize) -> usize {
        let per_slot = (HORIZON.as_secs_f64() / self.mean_seconds.max(1e-9)) as usize;
        let by_bytes = (AHEAD_BYTES as f64 / self.mean_bytes.max(1.0)) as usize;
        (per_slot.saturating_mul(slots))
            .min(by_bytes)
            .min(self.seen.saturating_sub(1).saturating_mul(4))
            .min(MOST_AHEAD)
    }
}
