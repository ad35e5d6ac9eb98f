//! What one attempt has produced so far, whether a command or a warm process is running it.

use super::capture::Capture;
use super::results::{self, Inventory};
use super::{Bench, Trouble, shelf::Shelf};
use crate::model::task::param_of_upload;
use crate::model::template::is_same_name;
use crate::model::{Checkpoint, Ending, ErrorCode, Failure, FailureKind, Outcome, Product, bounds};
use crate::runner::supervisor::remove_tree;
use crate::runner::{Attempt, Live, Program};
use bytes::Bytes;
use futures_executor::block_on;
use futures_util::future::{Either, select};
use std::path::{Path, PathBuf};
use std::{pin::pin, time::Duration};

pub(super) struct Work<'a> {
    bench: &'a Bench,
    pub attempt: &'a Attempt,
    pub output: Capture,
    pub log: Capture,
    inventory: Inventory,
    /// The last checkpoint's.
    pub state: Option<Bytes>,
    /// The copies of its file parameters, by parameter.
    pub uploads: Vec<(String, PathBuf)>,
    uploads_folder: Option<PathBuf>,
}

impl<'a> Work<'a> {
    /// Takes up the attempt's checkpoint, and fetches its files.
    pub fn begin(bench: &'a Bench, program: &Program, attempt: &'a Attempt, results: &Path) -> Result<Self, Trouble> {
        let (output, log, inventory, state, uploads, uploads_folder) = Default::default();
        let mut work = Self { bench, attempt, output, log, inventory, state, uploads, uploads_folder };
        let files = &bench.seat.files;
        if let Some(Checkpoint { state, product }) = attempt.checkpoint.as_deref() {
            (work.output, work.log) = (Capture::after(&product.output), Capture::after(&product.log));
            work.inventory = Inventory::restore(&product.results, results, files)?;
            work.state = Some(state.clone());
        }
        for upload in &attempt.request.spec.uploads {
            let mut params = program.declaration.iter().flat_map(|task| &task.params);
            if let Some(param) = params.find(|param| is_same_name(&param.name, param_of_upload(&upload.name))) {
                let folder = bench.new_path("uploads")?;
                let folder = work.uploads_folder.get_or_insert(folder);
                work.uploads.push((param.name.clone(), results::fetch(upload, folder, files)?));
            }
        }
        Ok(work)
    }

    /// `results` is `None` where the folder is known to be empty.
    fn product(&mut self, results: Option<&Path>, is_finished: bool) -> Result<Product, Trouble> {
        let shelf = Shelf { bench: self.bench, attempt: self.attempt, is_finished };
        let results = results.map(|folder| self.inventory.collect(folder, &shelf)).transpose()?;
        let (output, log) = (self.output.content(&shelf)?, self.log.content(&shelf)?);
        Ok(Product { output, log, results: results.unwrap_or_default() })
    }

    /// Returns once the state, the output and the results so far are durable.
    pub fn save(&mut self, state: Bytes, results: &Path) -> Result<(), Trouble> {
        bounds::check_size("the checkpoint", state.len(), bounds::CHECKPOINT_BYTES)
            .map_err(|error| Trouble::Item(format!("{error}; keep large state in a result file")))?;
        let checkpoint = Checkpoint { state: state.clone(), product: self.product(Some(results), false)? };
        let seat = &self.bench.seat;
        let saved = seat.holder.save_checkpoint(self.attempt.id, self.attempt.fence, checkpoint);
        match block_on(select(saved, pin!(seat.stop.wait()))) {
            Either::Left((Ok(Ok(())), _)) => self.state = Some(state),
            Either::Left((Ok(Err(error)), _)) if error.code() != ErrorCode::LeaseLost => return Err(error.into()),
            _ => return Err(Trouble::Stopped),
        }
        Ok(())
    }

    pub fn is_held(&self) -> bool {
        let seat = &self.bench.seat;
        !seat.stop.is_set() && seat.holder.holds(self.attempt.id, self.attempt.fence)
    }

    pub fn show(&self, live: Live) {
        self.bench.seat.holder.show(self.attempt.id, self.attempt.fence, live);
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.attempt.request.spec.policy.timeout.map(|span| span.0)
    }

    pub fn end(mut self, ending: Ending, results: Option<&Path>, took: Duration) -> Outcome {
        match self.product(results, true) {
            Ok(product) => Outcome { ending, product, took },
            Err(Trouble::Item(message)) => {
                let failure = Failure::new(FailureKind::Error, &message, "");
                self.end(if ending == Ending::Done { Ending::Failed(failure.into()) } else { ending }, None, took)
            }
            Err(trouble) => Outcome { took, ..Outcome::empty(self.bench.ending(trouble, Ending::Interrupted)) },
        }
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        let _ = self.uploads_folder.as_deref().map(remove_tree);
    }
}
