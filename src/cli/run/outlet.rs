//! Gathers items' output and logs, and writes them in large pieces, in order.

use crate::cli::print::{is_still_read, progress};
use crate::cli::unblocked;
use crate::model::{Error, Result};
use std::io::{self, IsTerminal, Write};
use std::{fs::File, os::fd::AsFd, sync::Arc};

const FLUSH_BYTES: usize = 128 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channel {
    Stdout,
    Stderr,
}

pub(super) struct Outlet {
    /// Unlike `io::Stdout`, it neither splits lines nor holds a lock that the process needs in order to end.
    stdout: Arc<File>,
    is_terminal: bool,
    pieces: Vec<(Channel, Vec<u8>)>,
    bytes: usize,
    /// Standard output's reader has gone.
    pub is_closed: bool,
    /// The terminal's cursor is past some output, which a progress bar would overwrite.
    pub is_mid_line: bool,
}

impl Outlet {
    pub fn new() -> Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned();
        let stdout = File::from(stdout.map_err(|error| Error::failed(format!("cannot write the output: {error}")))?);
        let is_terminal = stdout.is_terminal();
        Ok(Self {
            stdout: stdout.into(),
            is_terminal,
            pieces: Vec::new(),
            bytes: 0,
            is_closed: false,
            is_mid_line: false,
        })
    }

    pub fn push(&mut self, channel: Channel, bytes: &[u8]) {
        self.bytes += bytes.len();
        match self.pieces.last_mut() {
            Some((last, piece)) if *last == channel => piece.extend_from_slice(bytes),
            _ if bytes.is_empty() => {}
            _ => self.pieces.push((channel, bytes.into())),
        }
    }

    pub async fn flush_if_full(&mut self) -> Result<()> {
        if self.bytes >= FLUSH_BYTES { self.flush().await } else { Ok(()) }
    }

    pub async fn flush(&mut self) -> Result<()> {
        let (pieces, stdout) = (std::mem::take(&mut self.pieces), self.stdout.clone());
        self.bytes = 0;
        if pieces.is_empty() || self.is_closed {
            return Ok(());
        }
        if let Some((_, last)) = pieces.iter().rfind(|(channel, _)| self.is_terminal || *channel == Channel::Stderr) {
            self.is_mid_line = !last.ends_with(b"\n");
            progress::clear();
        }
        let write = move |(channel, piece): &(Channel, Vec<u8>)| match channel {
            Channel::Stdout => (&*stdout).write_all(piece),
            Channel::Stderr => io::stderr().write_all(piece).or(Ok(())),
        };
        self.is_closed = !unblocked(move || is_still_read(pieces.iter().try_for_each(write))).await?;
        Ok(())
    }
}
