//! The named results that a handler has written so far, in memory and in the result store.

use crate::model::{Content, Error, NamedResult, Part, Result, bounds};
use std::collections::BTreeMap;

/// How much of all its results an attempt holds in memory before it goes to the result store.
const BUFFERED_BYTES: usize = 8 << 20;

/// Puts bytes in the result store.
pub(super) type Store<'a> = &'a dyn Fn(&[u8]) -> Result<Part>;

#[derive(Default)]
pub(super) struct Made {
    results: BTreeMap<String, Growing>,
    buffered: usize,
}

struct Growing {
    media_type: String,
    parts: Vec<Part>,
    tail: Vec<u8>,
}

impl Made {
    pub fn inheriting(results: &[NamedResult]) -> Self {
        let mut made = Self::default();
        results.iter().cloned().for_each(|result| made.add(result));
        made
    }

    fn add(&mut self, NamedResult { name, media_type, content }: NamedResult) {
        self.buffered += content.tail.len();
        self.results.insert(name, Growing { media_type, parts: content.parts, tail: content.tail.into() });
    }

    pub fn open(&mut self, name: &str) -> Result<()> {
        bounds::check_name("the result name", name)?;
        if !NamedResult::is_valid_name(name) {
            return Err(Error::invalid(format!("the result name {name:?} must be a relative path without . or ..")));
        }
        if !self.results.contains_key(name) {
            bounds::check_count("results", self.results.len() + 1, bounds::RESULTS_PER_ITEM)?;
            self.add(NamedResult::new(name.into(), Content::default()));
        }
        Ok(())
    }

    pub fn size(&self, name: &str) -> u64 {
        let size = |it: &Growing| it.parts.iter().map(|part| part.size).sum::<u64>() + it.tail.len() as u64;
        self.results.get(name).map_or(0, size)
    }

    pub fn set_media_type(&mut self, name: &str, media_type: &str) {
        if let Some(growing) = self.results.get_mut(name) {
            growing.media_type = media_type.into();
        }
    }

    /// Adds the start of `bytes` to a result, and gives how much that was.
    pub fn write(&mut self, name: &str, bytes: &[u8], store: Store) -> Result<usize> {
        let bytes = bytes.get(..BUFFERED_BYTES).unwrap_or(bytes);
        self.store_past(BUFFERED_BYTES, store)?;
        if let Some(growing) = self.results.get_mut(name) {
            growing.tail.extend_from_slice(bytes);
            self.buffered += bytes.len();
        }
        Ok(bytes.len())
    }

    /// All of them, with whatever is too large for a row in the result store.
    pub fn results(&mut self, store: Store) -> Result<Vec<NamedResult>> {
        self.store_past(bounds::INLINE_BYTES, store)?;
        let result = |(name, growing): (&String, &Growing)| {
            let content = Content { parts: growing.parts.clone(), tail: growing.tail.clone().into() };
            NamedResult { name: name.clone(), media_type: growing.media_type.clone(), content }
        };
        Ok(self.results.iter().map(result).collect())
    }

    fn store_past(&mut self, limit: usize, store: Store) -> Result<()> {
        if self.buffered > limit {
            for growing in self.results.values_mut().filter(|growing| !growing.tail.is_empty()) {
                growing.parts.push(store(&growing.tail)?);
                self.buffered -= std::mem::take(&mut growing.tail).len();
            }
        }
        Ok(())
    }
}
