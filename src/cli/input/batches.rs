//! Reads items on a thread of its own, and hands over whatever has gathered.
//!
//! A slow producer's line is passed on at once, and a fast one's lines in large batches, with no timer.

use super::Items;
use crate::model::{Error, Result};
use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use std::{sync::Arc, thread};
use tokio::sync::Notify;

/// Reading pauses when this much has gathered.
const BATCH_BYTES: usize = 1024 * 1024;
const BYTES_AROUND_AN_ITEM: usize = 48;

pub(crate) struct Batches(Arc<Shared>);

#[derive(Default)]
struct Shared {
    gathered: Mutex<Gathered>,
    has_room: Condvar,
    has_news: Notify,
}

#[derive(Default)]
struct Gathered {
    items: Vec<Bytes>,
    bytes: usize,
    end: Option<Result<()>>,
}

impl Batches {
    pub fn start(items: Items) -> Result<Self> {
        let shared = Arc::new(Shared::default());
        let batches = Self(shared.clone());
        let reader = thread::Builder::new().name("input".into()).spawn(move || {
            let end = shared.gather(items);
            shared.gathered.lock().end = Some(end);
            shared.has_news.notify_one();
        });
        reader.map(|_| batches).map_err(|error| Error::failed(format!("cannot start reading the input: {error}")))
    }

    /// Whether every item has been handed over, and the input ended well.
    pub fn is_spent(&self) -> bool {
        let gathered = self.0.gathered.lock();
        gathered.items.is_empty() && gathered.end == Some(Ok(()))
    }

    /// The items that are left, for a thread that may block.
    pub fn into_items(mut self) -> impl Iterator<Item = Result<Bytes>> {
        let (runtime, mut batch) = (tokio::runtime::Handle::current(), Vec::new().into_iter());
        std::iter::from_fn(move || {
            if batch.len() == 0 {
                match runtime.block_on(self.next()) {
                    Ok(next) => batch = next?.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
            }
            batch.next().map(Ok)
        })
    }

    /// Waits for at least one item, or gives `None` at the end. No item is lost if the wait is cancelled.
    pub async fn next(&mut self) -> Result<Option<Vec<Bytes>>> {
        loop {
            if let Some(news) = self.0.take() {
                return news;
            }
            self.0.has_news.notified().await;
        }
    }
}

impl Shared {
    fn gather(&self, items: Items) -> Result<()> {
        for item in items {
            let item = item?;
            let mut gathered = self.gathered.lock();
            self.has_room.wait_while(&mut gathered, |gathered| gathered.bytes >= BATCH_BYTES);
            gathered.bytes += item.len() + BYTES_AROUND_AN_ITEM;
            gathered.items.push(item);
            if gathered.items.len() == 1 {
                self.has_news.notify_one();
            }
        }
        Ok(())
    }

    fn take(&self) -> Option<Result<Option<Vec<Bytes>>>> {
        let mut gathered = self.gathered.lock();
        if gathered.items.is_empty() {
            return gathered.end.clone().map(|end| end.map(|()| None));
        }
        gathered.bytes = 0;
        self.has_room.notify_one();
        Some(Ok(Some(std::mem::take(&mut gathered.items))))
    }
}
