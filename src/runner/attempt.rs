//! What a runner is given, and what it may ask of its node.

use super::Stop;
use crate::model::{Checkpoint, Fence, ItemId, Request, Result};
use crate::store::files::Files;
use bytes::Bytes;
use std::{collections::BTreeMap, sync::Arc};
use tokio::sync::oneshot;

#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub id: ItemId,
    /// From 1.
    pub number: u32,
    pub fence: Fence,
    pub request: Arc<Request>,
    /// To be read as `request.spec.inputs` says. `None` in a job that has only parameters.
    pub input: Option<Bytes>,
    pub checkpoint: Option<Box<Checkpoint>>,
    /// A process or node has died under this item, so it is not sent in a batch.
    pub is_suspect: bool,
}

impl Attempt {
    /// The same for every attempt at the item, and different for any other item, in any store.
    pub fn idempotency_key(&self) -> String {
        format!("{:x}-{}-{}", self.request.created.as_millis(), self.id.job, self.id.item)
    }

    /// A new key in the result store. No other attempt can write over it.
    pub fn new_file_key(&self) -> String {
        format!("{}/{}-{}-{:016x}", self.id.job, self.id.item, self.fence.0, fastrand::u64(..))
    }
}

/// The devices that a slot holds, by pool.
pub(crate) type Devices = BTreeMap<String, Vec<String>>;

/// A slot, as its runner sees it.
#[derive(Clone)]
pub(crate) struct Seat {
    /// From 0.
    pub slot: usize,
    pub stop: Arc<Stop>,
    pub holder: Arc<dyn Holder>,
    pub files: Arc<dyn Files>,
}

/// The node that holds an attempt's lease.
pub(crate) trait Holder: Send + Sync {
    /// Answers once the checkpoint is durable, or with `ErrorCode::LeaseLost`.
    fn save_checkpoint(&self, id: ItemId, fence: Fence, checkpoint: Checkpoint) -> oneshot::Receiver<Result<()>>;

    /// Cheap to call often: only the latest is kept, and it is stored about once a second.
    fn show(&self, id: ItemId, fence: Fence, live: Live);

    /// Whether the lease is held, as far as this node can vouch for it.
    fn holds(&self, id: ItemId, fence: Fence) -> bool;
}

/// News of a running attempt. A part that is `None` keeps its last value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Live {
    pub progress: Option<f64>,
    /// The last few kilobytes of its output.
    pub output_tail: Option<Bytes>,
}
