//! Keeps one stream of a child's output in bounded memory.

use super::{Trouble, shelf::Shelf};
use crate::model::{Content, Part, bounds};
use bytes::Bytes;
use std::io::{self, Seek, Write};
use std::{fs::File, path::Path};

#[derive(Default)]
pub(super) struct Capture {
    stored: Vec<Part>,
    /// What follows `stored`, once there is too much of it for `tail`.
    spool: Option<File>,
    tail: Vec<u8>,
    /// The end of what went to the spool.
    last_spooled: Vec<u8>,
    /// Set if anything was lost.
    pub trouble: Option<Trouble>,
}

impl Capture {
    pub fn after(inherited: &Content) -> Self {
        Self { stored: inherited.parts.clone(), tail: inherited.tail.to_vec(), ..Self::default() }
    }

    pub fn write(&mut self, bytes: &[u8], scratch: &Path) {
        if self.spool.is_none() && self.tail.len() + bytes.len() <= bounds::INLINE_BYTES {
            self.tail.extend_from_slice(bytes);
        } else if self.trouble.is_none() {
            self.trouble = self.spill(bytes, scratch).err().map(Trouble::of_scratch);
        }
    }

    fn spill(&mut self, bytes: &[u8], scratch: &Path) -> io::Result<()> {
        let spool = match &mut self.spool {
            Some(spool) => spool,
            None => self.spool.insert(tempfile::tempfile_in(scratch)?),
        };
        for bytes in [&std::mem::take(&mut self.tail), bytes] {
            spool.write_all(bytes)?;
            self.last_spooled = ending(&self.last_spooled, bytes);
        }
        Ok(())
    }

    /// Adds all of a capture that has stored nothing.
    pub fn append(&mut self, later: Self, scratch: &Path) {
        self.trouble = self.trouble.take().or(later.trouble);
        if let Some(mut spool) = later.spool {
            let mut copy = || {
                self.spill(b"", scratch)?;
                spool.rewind()?;
                self.spool.as_mut().map(|own| io::copy(&mut spool, own)).transpose()
            };
            let trouble = copy().err().map(Trouble::of_scratch);
            (self.trouble, self.last_spooled) = (self.trouble.take().or(trouble), later.last_spooled);
        }
        self.write(&later.tail, scratch);
    }

    /// The last few kilobytes.
    pub fn recent(&self) -> Vec<u8> {
        ending(&self.last_spooled, &self.tail)
    }

    pub fn recent_text(&self) -> String {
        String::from_utf8_lossy(&self.recent()).into_owned()
    }

    /// Everything so far, storing only what has not been stored before.
    pub fn content(&mut self, shelf: &Shelf) -> Result<Content, Trouble> {
        if let Some(trouble) = &self.trouble {
            return Err(trouble.clone());
        }
        if let Some(spool) = self.spool.take() {
            let part = shelf.put(&spool, 0..u64::MAX, &mut None);
            self.stored.push(part.inspect_err(|trouble| self.trouble = Some(trouble.clone()))?);
        }
        Ok(Content { parts: self.stored.clone(), tail: Bytes::copy_from_slice(&self.tail) })
    }
}

pub(super) fn ending(earlier: &[u8], later: &[u8]) -> Vec<u8> {
    let last = |bytes: &[u8], count: usize| bytes.get(bytes.len().saturating_sub(count)..).unwrap_or_default().to_vec();
    let most = bounds::FAILURE_DETAIL_BYTES;
    [last(earlier, most.saturating_sub(later.len())), last(later, most)].concat()
}
