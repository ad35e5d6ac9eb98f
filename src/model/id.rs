//! The numbers that name things.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A job's number. A store never gives one out twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
pub struct JobId(pub u64);

impl JobId {
    /// Above every job.
    pub(crate) const LAST: Self = Self(u64::MAX);

    pub(crate) fn plus(self, count: u64) -> Self {
        Self(self.0 + count)
    }

    pub(crate) fn item(self, item: u64) -> ItemId {
        ItemId { job: self, item }
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One item of one job. Items are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ItemId {
    pub job: JobId,
    pub item: u64,
}

/// One stay of a node in the store. A node that loses its lease comes back under a new number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct NodeId(pub u64);

/// A fencing token: the number of the commit that granted a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fence(pub u64);
