//! Puts one attempt's files in the result store.

use super::{Bench, Trouble};
use crate::model::{ErrorCode, Part};
use crate::runner::Attempt;
use sha2::{Digest, Sha256};
use std::io::{self, Read, Seek, SeekFrom};
use std::{fs::File, ops::Range, time::Duration};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Shelf<'a> {
    pub bench: &'a Bench,
    pub attempt: &'a Attempt,
    /// Finished work waits out a full disk or an outage. A checkpoint does not, since its item's timeout is running.
    pub is_finished: bool,
}

impl Shelf<'_> {
    /// Stores that range of `file`, and adds it to `digest`.
    pub fn put(&self, mut file: &File, range: Range<u64>, digest: &mut Option<Sha256>) -> Result<Part, Trouble> {
        // There will be nothing to compare it with.
        digest.take_if(|_| self.is_finished);
        let (key, mut pause) = (self.attempt.new_file_key(), FIRST_PAUSE);
        loop {
            file.seek(SeekFrom::Start(range.start)).map_err(Trouble::of_scratch)?;
            let mut source = Digesting(file.take(range.end - range.start), digest.as_mut());
            match self.bench.seat.files.put(&key, &mut source) {
                Err(error) if self.is_finished && error.code() == ErrorCode::Unavailable => {
                    self.bench
                        .supervisor
                        .warn(&format!("{error}; the item keeps its results, and waits to store them"));
                }
                size => return Ok(Part { key, size: size? }),
            }
            if self.bench.is_stopped_within(pause) {
                return Err(Trouble::Stopped);
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

/// Adds what is read through it to a digest, if it has one.
pub(super) struct Digesting<'a, R>(pub R, pub Option<&'a mut Sha256>);

impl<R: Read> Read for Digesting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.iter_mut().for_each(|digest| digest.update(buffer.get(..count).unwrap_or_default()));
        Ok(count)
    }
}
