//! A node's pools of devices.

use crate::model::Needs;
use crate::runner::Devices;

/// The devices that no slot holds.
pub(super) struct Pools(pub Devices);

impl Pools {
    /// Takes all that is needed, or nothing.
    pub fn take(&mut self, needs: &Needs) -> Option<Devices> {
        if needs.iter().any(|(pool, count)| self.0.get(pool).map_or(0, Vec::len) < *count as usize) {
            return None;
        }
        let take = |(pool, count): (&String, &u32)| {
            Some((pool.clone(), self.0.get_mut(pool)?.drain(..*count as usize).collect()))
        };
        needs.iter().map(take).collect()
    }

    pub fn give_back(&mut self, devices: Devices) {
        for (pool, names) in devices {
            self.0.entry(pool).or_default().extend(names);
        }
    }
}

pub(in crate::engine) fn count<'a>(all: impl IntoIterator<Item = &'a Devices>) -> Needs {
    let mut counts = Needs::new();
    for (pool, names) in all.into_iter().flatten() {
        *counts.entry(pool.clone()).or_default() += names.len() as u32;
    }
    counts
}
