//! Sends a job's whole output: that of one item after another.

use super::download;
use crate::engine::{Download, Engine, ItemFilter, Source};
use crate::model::{Error, ItemInfo, JobId, JobInfo, Result, bounds};
use axum::body::{Body, Bytes};
use axum::response::Response;
use futures_util::stream;
use std::collections::VecDeque;

pub(super) fn respond(engine: Engine, job: &JobInfo, file_name: &str, media_type: &str) -> Response {
    let outputs =
        Outputs { engine, job: job.id, total: job.items.total, read: 0, page: VecDeque::new(), download: None };
    let pieces = stream::try_unfold(outputs, async |mut outputs| {
        outputs.next().await.map(|piece| piece.map(|piece| (piece, outputs)))
    });
    download::inert_response(Body::from_stream(pieces), file_name, media_type)
}

struct Outputs {
    engine: Engine,
    job: JobId,
    total: u64,
    read: u64,
    page: VecDeque<ItemInfo>,
    download: Option<Download>,
}

impl Outputs {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        loop {
            if let Some(download) = &mut self.download
                && let Some(piece) = download.chunk().await?
            {
                return Ok(Some(piece));
            }
            if self.read == self.total {
                return Ok(None);
            }
            if self.page.is_empty() {
                let filter = ItemFilter { after: self.read, limit: bounds::PAGE_ROWS / 10, ..ItemFilter::default() };
                self.page = self.engine.items(self.job, filter).await?.into();
            }
            let item = self.page.pop_front().ok_or_else(|| Error::not_found("the job was archived meanwhile"))?;
            self.read = item.item;
            match item.output.text {
                Some(text) if text.is_empty() => {}
                Some(text) => return Ok(Some(text.into())),
                None => self.download = Some(self.engine.read(self.job, item.item, Source::Output).await?),
            }
        }
    }
}
