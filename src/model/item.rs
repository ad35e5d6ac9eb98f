//! What is recorded of one item.

use super::directive::Spent;
use super::{AttemptInfo, Checkpoint, Product, Timestamp};
use serde::{Deserialize, Serialize};

/// After this many node deaths under it, an item is run with nothing beside it.
const DEATHS_UNTIL_ALONE: u32 = 2;
const DEATHS_ALLOWED_ALONE: u32 = 3;
const FAILURES_KEPT: usize = 10;

/// An item's place here is its number in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    Done,
    Failed,
    /// To be handed out again, ahead of items that never were.
    Due,
    /// Waiting out a back-off.
    Delayed,
    #[default]
    Held,
}

/// An item that has not been handed out, or is on its first attempt, has the default record and no row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Item {
    pub stage: Stage,
    /// Attempts that have ended.
    pub attempts: u32,
    pub took_micros: u64,
    /// What the last attempt left. The next one inherits only the checkpoint.
    pub product: Product,
    /// Absent from the many items that succeed at once.
    pub past: Option<Box<Past>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Past {
    pub spent: Spent,
    /// Node deaths under this item since its job's pardon number `pardon`.
    deaths: u32,
    pardon: u32,
    pub retry_at: Option<Timestamp>,
    pub failures: Vec<AttemptInfo>,
    pub checkpoint: Option<Checkpoint>,
    pub progress: Option<f64>,
    pub live_output: Option<String>,
}

impl Item {
    pub fn past_mut(&mut self) -> &mut Past {
        self.past.get_or_insert_default()
    }

    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.past.as_ref()?.checkpoint.as_ref()
    }

    pub fn file_keys(&self) -> impl Iterator<Item = &str> {
        self.product.file_keys().chain(self.checkpoint().into_iter().flat_map(|saved| saved.product.file_keys()))
    }

    pub fn drop_products(&mut self) {
        self.product = Product::default();
        self.past.iter_mut().for_each(|past| past.checkpoint = None);
    }

    pub fn note_failure(&mut self, attempt: AttemptInfo) {
        let failures = &mut self.past_mut().failures;
        if failures.len() == FAILURES_KEPT {
            failures.remove(0);
        }
        failures.push(attempt);
    }

    fn deaths(&self, pardon: u32) -> u32 {
        self.past.as_ref().filter(|past| past.pardon == pardon).map_or(0, |past| past.deaths)
    }

    /// Counts a node's death against the item, and says whether that was one too many.
    pub fn note_death(&mut self, pardon: u32) -> bool {
        let deaths = self.deaths(pardon) + 1;
        let past = self.past_mut();
        (past.deaths, past.pardon) = (deaths, pardon);
        deaths >= DEATHS_UNTIL_ALONE + DEATHS_ALLOWED_ALONE
    }

    pub fn runs_alone(&self, pardon: u32) -> bool {
        self.deaths(pardon) >= DEATHS_UNTIL_ALONE
    }

    pub fn is_suspect(&self, pardon: u32) -> bool {
        self.deaths(pardon) > 0 || self.past.as_ref().is_some_and(|past| past.spent.crashes > 0)
    }
}
