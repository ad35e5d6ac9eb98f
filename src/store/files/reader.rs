//! Reads a [`Content`] as one stream.

use super::Files;
use crate::model::{Content, Part};
use bytes::Buf;
use std::io::{self, Read, Take};
use std::{ops::Range, sync::Arc};

/// The bytes of `content` within `range`. A part is opened when it is reached, and one that is too short is an error.
pub(crate) fn read(files: Arc<dyn Files>, content: Content, range: Range<u64>) -> impl Read + Send {
    let mut offset = 0;
    let mut within_next = |size: u64| {
        let clip = |position: u64| position.saturating_sub(offset).min(size);
        let within = clip(range.start.min(range.end))..clip(range.end);
        offset += size;
        within
    };
    let pieces = content.parts.into_iter().map(|Part { key, size }| (key, within_next(size)));
    let waiting: Vec<_> = pieces.filter(|(_, range)| !range.is_empty()).collect();
    let tail = within_next(content.tail.len() as u64);
    let tail = content.tail.slice(tail.start as usize..tail.end as usize);
    Parts { files, waiting: waiting.into_iter(), open: None }.chain(tail.reader())
}

struct Parts {
    files: Arc<dyn Files>,
    waiting: std::vec::IntoIter<(String, Range<u64>)>,
    open: Option<(String, Take<Box<dyn Read + Send>>)>,
}

impl Read for Parts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some((key, part)) = &mut self.open
                && part.limit() > 0
            {
                return match part.read(buffer)? {
                    0 if !buffer.is_empty() => Err(io::Error::other(format!(
                        "the result file {key} is shorter than when it was stored; restore it from a backup"
                    ))),
                    count => Ok(count),
                };
            }
            let Some((key, range)) = self.waiting.as_slice().first().cloned() else { return Ok(0) };
            let part = self.files.open(&key, range.clone()).map_err(io::Error::other)?;
            self.open = Some((key, part.take(range.end - range.start)));
            self.waiting.next();
        }
    }
}
