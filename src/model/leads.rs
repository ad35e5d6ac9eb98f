//! Combines what several indexes say of which jobs may match a listing.
//!
//! A stretch of jobs that any one index rules out is passed over, so a listing costs about as much as its rarest part.

use super::JobId;
use std::cmp::Reverse;

/// Jobs that may match, newest first. No match between `reach` and where the look began is left out.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Leads {
    pub ids: Vec<JobId>,
    pub reach: JobId,
}

impl Leads {
    /// `found` has the newest `limit` of an index's matches, or all of them, in any order and among any older ones.
    pub fn new(mut found: Vec<JobId>, limit: usize) -> Self {
        found.sort_unstable_by_key(|id| Reverse(*id));
        found.dedup();
        found.truncate(limit);
        Self { reach: found.last().copied().filter(|_| found.len() == limit).unwrap_or_default(), ids: found }
    }

    /// The jobs that both allow, as far back as either reaches.
    pub fn and(self, other: Self) -> Self {
        let (mut far, near) = if self.reach <= other.reach { (self, other) } else { (other, self) };
        far.ids
            .retain(|id| *id < near.reach || near.ids.binary_search_by_key(&Reverse(*id), |id| Reverse(*id)).is_ok());
        far
    }

    pub fn is_last(&self) -> bool {
        self.reach == JobId::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leads(ids: &[u64]) -> Leads {
        Leads::new(ids.iter().copied().map(JobId).collect(), 3)
    }

    #[test]
    fn rarer_index_sets_the_reach_and_the_other_rules_out_what_it_covers() {
        let (common, rare) = (leads(&[97, 98, 99, 96]), leads(&[100, 98, 5]));
        assert_eq!(common.and(rare), Leads { ids: vec![JobId(98), JobId(5)], reach: JobId(5) });
        assert!(leads(&[9, 8, 7]).and(leads(&[4])).is_last());
    }
}
