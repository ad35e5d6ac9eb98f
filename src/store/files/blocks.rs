//! Turns streams into blocks and back, for result stores that are reached over a network.

use crate::model::{Error, Result};
use bytes::{Buf, Bytes};
use std::io::{self, Read};
use std::ops::Range;

/// The next `size` bytes of `source`, or fewer at its end.
pub(crate) fn next(source: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    let mut block = Vec::new();
    let read = source.take(size).read_to_end(&mut block);
    read.map(|_| block).map_err(|error| Error::failed(format!("cannot read the file to be stored: {error}")))
}

/// Reads `range` through `fetch`, which is given what is left of it and returns its start, or nothing at the end.
pub(crate) fn reader(
    range: Range<u64>,
    mut fetch: impl FnMut(Range<u64>) -> Result<Bytes> + Send + 'static,
) -> Result<Box<dyn Read + Send>> {
    let block = if range.is_empty() { Bytes::new() } else { fetch(range.clone())? };
    Ok(Box::new(Blocks { left: range, block, fetch }))
}

struct Blocks<F> {
    left: Range<u64>,
    block: Bytes,
    fetch: F,
}

impl<F: FnMut(Range<u64>) -> Result<Bytes>> Read for Blocks<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left.is_empty() {
            return Ok(0);
        }
        if self.block.is_empty() {
            self.block = (self.fetch)(self.left.clone()).map_err(io::Error::other)?;
        }
        let count = Read::take((&mut self.block).reader(), self.left.end - self.left.start).read(buffer)?;
        self.left.start += count as u64;
        Ok(count)
    }
}
