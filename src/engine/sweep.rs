//! The loop that deletes files which nothing refers to, away from the store's lock.

use super::Shared;
use super::calls::Cost;
use super::snapshot::Snapshot;
use crate::model::timer::{Chore, Timer, upload_key};
use crate::model::{JobId, Phase, Result};
use std::collections::HashSet;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

/// An errand that finds no room is not lost: its timer fires again.
const MOST_WAITING: usize = 100_000;
const ITEMS_PER_READ: usize = 256;

pub(super) struct Sweeper {
    shared: Arc<Shared>,
    thread: Option<(mpsc::SyncSender<Timer>, JoinHandle<()>)>,
}

impl Sweeper {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, thread: None }
    }

    pub fn send(&mut self, errands: Vec<Timer>) {
        if self.thread.is_none() && !errands.is_empty() {
            let (shared, (sender, receiver)) = (self.shared.clone(), mpsc::sync_channel(MOST_WAITING));
            let sweep = move || receiver.iter().for_each(|errand| run(&shared, errand));
            self.thread = std::thread::Builder::new()
                .name("towpath-sweep".into())
                .spawn(sweep)
                .ok()
                .map(|thread| (sender, thread));
        }
        if let Some((sender, _)) = &self.thread {
            let _ = errands.into_iter().try_for_each(|errand| sender.try_send(errand));
        }
    }

    pub fn finish(self) {
        if let Some((sender, thread)) = self.thread {
            drop(sender);
            let _ = thread.join();
        }
    }
}

fn run(shared: &Shared, errand: Timer) {
    let files = shared.database.files();
    let unwanted = match errand.chore {
        Chore::DropUpload => Ok(vec![upload_key(errand)]),
        // Listed first: a file that was there before the job came to rest, and is not referred to then, never will be.
        _ => files.list(&errand.job.to_string()).and_then(|listed| {
            let keys: HashSet<_> = listed.into_iter().map(|(key, _)| key).collect();
            shared.readers.read(|snapshot| unreferenced(snapshot, errand.job, keys.clone()))
        }),
    };
    match unwanted.and_then(|keys| files.delete(&keys)) {
        Ok(()) => drop(shared.calls.push(Cost::default(), move |ledger| {
            ledger.clear_timer(errand);
            Ok(())
        })),
        Err(error) => tracing::warn!("cannot delete files that are no longer needed: {error}"),
    }
}

fn unreferenced(snapshot: &mut Snapshot<'_>, id: JobId, mut keys: HashSet<String>) -> Result<Vec<String>> {
    if let Some(job) = snapshot.jobs(&[id])?.pop().filter(|job| job.status.phase != Phase::Archived) {
        if job.status.place().is_some() {
            return Ok(Vec::new());
        }
        let mut after = 0;
        while !keys.is_empty() {
            let items = snapshot.items_after(&job, None, after, ITEMS_PER_READ)?;
            let Some((last, _)) = items.last() else { break };
            after = *last;
            for key in items.iter().flat_map(|(_, item)| item.file_keys()) {
                keys.remove(key);
            }
        }
    }
    Ok(keys.into_iter().collect())
}
