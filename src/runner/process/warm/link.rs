//! Splits what a warm process prints into messages and log.

use crate::model::bounds;
use crate::model::protocol::{self, Line, Message};
use crate::runner::process::capture::Capture;
use crate::runner::supervisor::Stream;
use bstr::ByteSlice;
use std::{ops::Range, path::Path, time::Duration};

/// `got {"ok":1}` is a stray print if a proper message soon follows, and otherwise a reply after an unfinished one.
const DOUBT: Duration = Duration::from_secs(1);

pub(super) struct Link {
    scratch: Box<Path>,
    received: Vec<u8>,
    /// Where the first unread line starts, and how far it is known to hold no newline.
    start: usize,
    searched: usize,
    /// A line that may end in a message, where that starts, and when the line came.
    doubtful: Option<(Vec<u8>, usize, Duration)>,
    /// What it has printed since the last item was answered.
    pub log: Capture,
}

pub(super) enum Heard<'a> {
    Message(Message<'a>),
    Malformed(String),
    Stray,
}

impl Link {
    pub fn new(scratch: &Path) -> Self {
        Self {
            scratch: scratch.into(),
            received: Vec::new(),
            start: 0,
            searched: 0,
            doubtful: None,
            log: Capture::default(),
        }
    }

    pub fn take(&mut self, stream: Stream, bytes: &[u8]) {
        const KEPT_BYTES: usize = 256 * 1024;
        if stream == Stream::Errors {
            return self.log.write(bytes, &self.scratch);
        }
        self.received.drain(..self.start);
        (self.searched, self.start) = (self.searched - self.start, 0);
        if self.received.is_empty() {
            self.received.shrink_to(KEPT_BYTES);
        }
        self.received.extend_from_slice(bytes);
    }

    /// For a process that is being put down, whose messages no longer count.
    pub fn take_as_log(&mut self, bytes: &[u8]) {
        let doubtful = self.doubtful.take().map(|(line, ..)| line).unwrap_or_default();
        for bytes in [&doubtful, self.received.get(self.start..).unwrap_or_default(), bytes] {
            self.log.write(bytes, &self.scratch);
        }
        self.start = self.received.len();
        self.searched = self.start;
    }

    fn next_line(&mut self) -> Option<Range<usize>> {
        let newline = self.received.get(self.searched..)?.find_byte(b'\n');
        self.searched = newline.map_or(self.received.len(), |at| self.searched + at + 1);
        newline.map(|_| std::mem::replace(&mut self.start, self.searched)..self.searched)
    }

    /// The next line, if a whole one has come. `now` is `Duration::MAX` once no more can.
    pub fn next(&mut self, now: Duration) -> Option<Heard<'_>> {
        let Some(range) = self.next_line() else { return self.unfinished(now) };
        let line = self.received.get(range)?;
        let read = protocol::read(line);
        if !matches!(read, Line::Stray)
            && let Some((earlier, ..)) = self.doubtful.take()
        {
            self.log.write(&earlier, &self.scratch);
        }
        match read {
            Line::Message(message) => return Some(Heard::Message(message)),
            Line::Glued(at) => {
                let (print, rest) = line.split_at_checked(at)?;
                match protocol::read(rest) {
                    Line::Message(message)
                        if message.item.is_some()
                            || !print.ends_with(b" ") && !print.ends_with(b"=") && !print.ends_with(b":") =>
                    {
                        self.log.write(print, &self.scratch);
                        return Some(Heard::Message(message));
                    }
                    _ => self.doubtful = Some((line.into(), at, now)),
                }
            }
            Line::Malformed(why) => {
                self.log.write(line, &self.scratch);
                return Some(Heard::Malformed(format!("printed a message that cannot be read: {why}")));
            }
            Line::Stray => self.log.write(line, &self.scratch),
        }
        Some(Heard::Stray)
    }

    fn unfinished(&mut self, now: Duration) -> Option<Heard<'_>> {
        if let Some((line, at, _)) = self.doubtful.take_if(|(.., came)| now >= came.saturating_add(DOUBT)) {
            let (print, message) = line.split_at_checked(at)?;
            self.log.write(print, &self.scratch);
            self.received.splice(self.start..self.start, message.iter().copied());
            self.searched = self.start;
            return Some(Heard::Stray);
        }
        let unfinished = self.received.get(self.start..)?;
        if unfinished.len() <= bounds::PROTOCOL_LINE_BYTES {
            return None;
        }
        let limit = bounds::PROTOCOL_LINE_BYTES;
        let why = format!("printed a line of more than {limit} bytes; put large values in result files");
        (self.received, self.start, self.searched) = (Vec::new(), 0, 0);
        Some(Heard::Malformed(why))
    }
}
