//! Streams files to the result store, within what one job may upload.

use super::State;
use super::body::too_large;
use super::problem::{Answer, Problem};
use crate::engine::{Engine, Upload};
use crate::model::task::Declaration;
use crate::model::{Caller, Size};
use axum::body::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use std::{io, pin::pin};
use tokio::sync::mpsc::{Sender, channel};
use tokio_util::io::{StreamReader, SyncIoBridge};

/// Takes the files of one job.
pub(super) struct Uploader<'a> {
    pub app: &'a State,
    pub engine: &'a Engine,
    limit: Size,
    uploaded: u64,
}

impl<'a> Uploader<'a> {
    /// For a job that has `uploaded` bytes of files already.
    pub fn new(app: &'a State, engine: &'a Engine, task: &Declaration, uploaded: u64) -> Self {
        Self { app, engine, limit: task.upload_limit(matches!(engine.caller(), Caller::Anonymous(_))), uploaded }
    }

    pub fn check_room(&self, bytes: u64) -> Answer<()> {
        if bytes > self.limit.0.saturating_sub(self.uploaded) { Err(too_much(self.limit)) } else { Ok(()) }
    }

    pub async fn store(&mut self, name: &str, pieces: impl Stream<Item = Answer<Bytes>>) -> Answer<Upload> {
        let (engine, _place) = (self.engine, self.app.uploads.take(self.engine.caller())?);
        let (inlet, outlet) = pipe();
        let copy = async move {
            let mut pieces = pin!(pieces);
            while let Some(piece) = pieces.try_next().await? {
                self.check_room(piece.len() as u64)?;
                self.uploaded += piece.len() as u64;
                if inlet.send(piece).await.is_err() {
                    break;
                }
            }
            Answer::Ok(())
        };
        // A file that is cut short is stored as far as it came, and deleted when it is dropped here.
        let (copied, upload) = tokio::join!(copy, engine.upload(name, SyncIoBridge::new(StreamReader::new(outlet))));
        copied?;
        Ok(upload?)
    }
}

pub(super) fn too_much(limit: Size) -> Problem {
    too_large("what is uploaded for one job", limit)
}

/// Holds one piece at a time.
pub(super) fn pipe() -> (Sender<Bytes>, impl Stream<Item = io::Result<Bytes>> + Unpin) {
    let (inlet, mut outlet) = channel(1);
    (inlet, stream::poll_fn(move |context| outlet.poll_recv(context)).map(Ok))
}
