//! The items that a node holds. Those claimed side by side share one entry, so thousands cost a few bytes.

use super::{Fence, ItemId, JobId, Timestamp};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Leases(BTreeMap<ItemId, Run>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub fence: Fence,
    pub since: Timestamp,
    pub owner: Option<Arc<str>>,
    /// The job has only parameters, so a run of such items goes from job to job, not from item to item.
    pub is_whole_job: bool,
    /// The node takes nothing else while it holds this item.
    pub is_alone: bool,
}

/// Entered under its last item, so that releasing the first, which is the usual order, moves nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    count: u64,
    terms: Terms,
}

impl Terms {
    fn step_back(&self, from: ItemId, steps: u64) -> ItemId {
        if self.is_whole_job { JobId(from.job.0 - steps).item(1) } else { from.job.item(from.item - steps) }
    }
}

impl Run {
    /// How many of its items come after `id`, if it holds `id`.
    fn items_after(&self, last: ItemId, id: ItemId) -> Option<u64> {
        let after = match self.terms.is_whole_job {
            true if id.item == 1 => last.job.0 - id.job.0,
            false if id.job == last.job => last.item - id.item,
            _ => return None,
        };
        (after < self.count).then_some(after)
    }
}

impl Leases {
    /// Adds items that were claimed on the same terms.
    pub fn grant(&mut self, ids: impl IntoIterator<Item = ItemId>, terms: &Terms) {
        let mut ids = ids.into_iter().peekable();
        while let Some(mut last) = ids.next() {
            let mut count = 1;
            while let Some(next) = ids.next_if(|next| terms.step_back(*next, 1) == last) {
                (last, count) = (next, count + 1);
            }
            self.0.insert(last, Run { count, terms: terms.clone() });
        }
    }

    pub fn terms(&self, id: ItemId) -> Option<&Terms> {
        let (last, run) = self.0.range(id..).next()?;
        run.items_after(*last, id).map(|_| &run.terms)
    }

    pub fn holds(&self, id: ItemId, fence: Fence) -> bool {
        self.terms(id).is_some_and(|terms| terms.fence == fence)
    }

    pub fn holds_items_of(&self, job: JobId) -> bool {
        self.0.range(job.item(0)..=job.item(u64::MAX)).next().is_some()
    }

    /// Gives up an item, and says whether it was held under that fence.
    pub fn release(&mut self, id: ItemId, fence: Fence) -> bool {
        let Some((&last, run)) = self.0.range_mut(id..).next() else { return false };
        let Some(after) = run.items_after(last, id).filter(|_| run.terms.fence == fence) else { return false };
        let before = run.count - after - 1;
        let front = (before > 0).then(|| (run.terms.step_back(id, 1), Run { count: before, terms: run.terms.clone() }));
        run.count = after;
        if after == 0 {
            self.0.remove(&last);
        }
        self.0.extend(front);
        true
    }

    pub fn items(&self) -> impl Iterator<Item = ItemId> {
        self.0.iter().flat_map(|(last, run)| (0..run.count).rev().map(|steps| run.terms.step_back(*last, steps)))
    }

    /// The terms of each run, with its number of items.
    pub fn runs(&self) -> impl Iterator<Item = (&Terms, u64)> {
        self.0.values().map(|run| (&run.terms, run.count))
    }

    pub fn count(&self) -> u64 {
        self.runs().map(|(_, count)| count).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn runs_behave_like_a_set_of_items() {
        let mut random = fastrand::Rng::with_seed(7);
        for is_whole_job in [false, true] {
            let terms =
                Terms { fence: Fence(3), since: Timestamp::default(), owner: None, is_whole_job, is_alone: false };
            let id = |n| if is_whole_job { JobId(n).item(1) } else { JobId(1 + n / 100).item(1 + n % 100) };
            let mut expected: BTreeSet<_> = (1..300).filter(|_| random.u8(..10) > 0).map(id).collect();
            let mut leases = Leases::default();
            leases.grant(expected.iter().copied(), &terms);
            for _ in 0..600 {
                let item = id(random.u64(1..300));
                assert!(!leases.release(item, Fence(2)));
                assert_eq!(leases.release(item, Fence(3)), expected.remove(&item));
                assert!(leases.items().eq(expected.iter().copied()));
            }
        }
    }
}
