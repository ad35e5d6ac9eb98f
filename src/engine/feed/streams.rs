//! Reads one stream from each item of a completed job, in order and in bounded memory. Every call blocks.

use crate::engine::Shared;
use crate::engine::calls::closed;
use crate::model::job::Job;
use crate::model::pipeline::feed::{self, Cursor, Feed};
use crate::model::{Content, Error, InputKind, Phase, Result};
use crate::store::files;
use bytes::Bytes;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, OnceLock};

const ITEMS_PER_READ: usize = 256;
/// About how much of a step's input goes in one turn.
const CHUNK_ITEMS: usize = 32_768;
const CHUNK_BYTES: usize = 2 << 20;

type Stream = Box<dyn Read + Send>;

pub(super) struct Streams {
    shared: Arc<Shared>,
    feed: Feed,
    source: Job,
    cursor: Cursor,
    /// The streams of the items after the cursor's.
    page: std::vec::IntoIter<Content>,
    /// The stream that the cursor is in.
    lines: Option<BufReader<Stream>>,
}

impl Streams {
    pub fn open(shared: Arc<Shared>, feed: Feed, cursor: Cursor) -> Result<Self> {
        let source = shared.readers.read(|snapshot| snapshot.jobs(&[feed.job]))?.pop();
        let source = source.filter(|job| job.status.phase == Phase::Completed).ok_or_else(gone)?;
        Ok(Self { shared, feed, source, cursor, page: Default::default(), lines: None })
    }

    pub fn count(&self) -> u64 {
        self.source.status.counts.total
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    pub fn is_at_end(&self) -> bool {
        self.cursor.items_done >= self.count()
    }

    fn open_at_cursor(&mut self) -> Result<Stream> {
        if self.page.as_slice().is_empty() {
            let (source, after) = (&self.source, self.cursor.items_done);
            let items =
                self.shared.readers.read(|snapshot| snapshot.items_after(source, None, after, ITEMS_PER_READ))?;
            let streams = items.into_iter().map(|(number, item)| self.feed.pick(number, item.product));
            self.page = streams.collect::<Result<Vec<_>>>()?.into_iter();
        }
        let content = self.page.next().ok_or_else(gone)?;
        Ok(Box::new(files::read(self.shared.database.files(), content, self.cursor.offset..u64::MAX)))
    }

    fn pass_stream(&mut self) {
        (self.cursor, self.lines) = (Cursor { items_done: self.cursor.items_done + 1, offset: 0 }, None);
    }

    pub fn next_stream(&mut self) -> Result<Stream> {
        let stream = self.open_at_cursor()?;
        self.pass_stream();
        Ok(stream)
    }

    /// The items on the next lines, as many as fit in a turn.
    pub fn next_items(&mut self, kind: &InputKind) -> Result<Vec<Bytes>> {
        let (mut items, mut bytes, mut line) = (Vec::new(), 0, Vec::new());
        while items.len() < CHUNK_ITEMS && bytes < CHUNK_BYTES && !self.is_at_end() {
            let mut lines = self.lines.take().map_or_else(|| self.open_at_cursor().map(BufReader::new), Ok)?;
            line.clear();
            let read = lines.by_ref().take(feed::LINE_BYTES).read_until(b'\n', &mut line);
            match read.map_err(|error| Error::failed(format!("cannot read from the result store: {error}")))? {
                0 => self.pass_stream(),
                length => (self.cursor.offset, self.lines) = (self.cursor.offset + length as u64, Some(lines)),
            }
            bytes += line.len();
            items.extend(feed::items_of_line(&line, kind)?);
        }
        Ok(items)
    }

    /// All of the streams as one, and where the cause is kept if one of them cannot be opened.
    pub fn joined(self) -> (Joined, Arc<OnceLock<Error>>) {
        let fault = Arc::<OnceLock<Error>>::default();
        (Joined { streams: self, open: Box::new(io::empty()), fault: fault.clone() }, fault)
    }
}

pub(super) struct Joined {
    streams: Streams,
    open: Stream,
    fault: Arc<OnceLock<Error>>,
}

impl Read for Joined {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.streams.shared.calls.is_closed() {
                return Err(io::Error::other(closed()));
            }
            let count = self.open.read(buffer)?;
            if count > 0 || buffer.is_empty() || self.streams.is_at_end() {
                return Ok(count);
            }
            self.open =
                self.streams.next_stream().map_err(|why| io::Error::other(self.fault.get_or_init(|| why).clone()))?;
        }
    }
}

fn gone() -> Error {
    Error::invalid("that job has been deleted or archived; submit the pipeline again")
}
