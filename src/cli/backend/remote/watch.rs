//! Hears of a job's changes through the server's event stream.

use super::client::Client;
use crate::model::{JobId, Phase, Result};
use bstr::ByteSlice;
use reqwest::Method;
use serde::Deserialize;
use std::time::Duration;
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{sleep, timeout};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
/// A server sends something four times as often.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// A stream starts with the job as it stands, so no change is missed. When a stream fails, the job counts as changed,
/// and the caller learns why by reading it.
pub(crate) struct RemoteWatch {
    /// Started at the first wait, since many commands never wait.
    unstarted: Option<Listener>,
    any: Receiver<()>,
    phase: Receiver<Option<Phase>>,
}

struct Listener {
    client: Client,
    id: JobId,
    any: Sender<()>,
    phase: Sender<Option<Phase>>,
}

#[derive(Deserialize)]
struct Report {
    phase: Phase,
}

impl RemoteWatch {
    pub(super) fn new(client: Client, id: JobId) -> Self {
        let listener = Listener { client, id, any: Sender::default(), phase: Sender::default() };
        Self { any: listener.any.subscribe(), phase: listener.phase.subscribe(), unstarted: Some(listener) }
    }

    pub async fn changed(&mut self) -> Result<()> {
        self.start();
        self.any.changed().await.or(Ok(()))
    }

    pub async fn phase_changed(&mut self) -> Result<()> {
        self.start();
        self.phase.changed().await.or(Ok(()))
    }

    fn start(&mut self) {
        if let Some(listener) = self.unstarted.take() {
            tokio::spawn(async move {
                tokio::select! {
                    () = listener.any.closed() => {}
                    () = listener.listen() => {}
                }
            });
        }
    }
}

impl Listener {
    async fn listen(&self) {
        loop {
            self.read_stream().await;
            self.phase.send_replace(None);
            self.any.send_replace(());
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn read_stream(&self) -> Option<()> {
        let request = self.client.request(Method::GET, format!("jobs/{}/events", self.id));
        let (mut response, mut line) = (self.client.send(request).await.ok()?, Vec::new());
        loop {
            for piece in timeout(LONGEST_SILENCE, response.chunk()).await.ok()?.ok()??.lines_with_terminator() {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n")
                    && let Some(json) = std::mem::take(&mut line).strip_prefix(b"data:")
                {
                    let phase = Some(serde_json::from_slice::<Report>(json).ok()?.phase);
                    self.phase.send_if_modified(|known| std::mem::replace(known, phase) != phase);
                    self.any.send_replace(());
                }
            }
        }
    }
}
