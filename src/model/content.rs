//! What an attempt produces, and where its bytes are.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A run of bytes: files in the result store, in order, and then a tail that is kept in the row.
///
/// Each checkpoint adds to its end, so nothing already stored is written again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Content {
    pub parts: Vec<Part>,
    pub tail: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub key: String,
    pub size: u64,
}

impl Content {
    pub fn size(&self) -> u64 {
        self.parts.iter().map(|part| part.size).sum::<u64>() + self.tail.len() as u64
    }
}

impl From<Bytes> for Content {
    fn from(tail: Bytes) -> Self {
        Self { parts: Vec::new(), tail }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NamedResult {
    /// A relative path with `/` between its parts, none of which is empty, `.` or `..`.
    pub name: String,
    pub media_type: String,
    pub content: Content,
}

impl NamedResult {
    pub fn new(name: String, content: Content) -> Self {
        Self { media_type: mime_guess::from_path(&name).first_or_octet_stream().to_string(), name, content }
    }

    pub fn is_valid_name(name: &str) -> bool {
        !name.contains('\0') && name.split('/').all(|part| !matches!(part, "" | "." | ".."))
    }
}

/// Everything that an attempt leaves behind. It is published whole or not at all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Product {
    /// Standard output, or the value that a handler returned.
    pub output: Content,
    /// Standard error.
    pub log: Content,
    pub results: Vec<NamedResult>,
}

impl Product {
    fn contents(&self) -> impl Iterator<Item = &Content> {
        [&self.output, &self.log].into_iter().chain(self.results.iter().map(|result| &result.content))
    }

    pub fn file_keys(&self) -> impl Iterator<Item = &str> {
        self.contents().flat_map(|content| &content.parts).map(|part| part.key.as_str())
    }

    pub fn inline_bytes(&self) -> usize {
        self.contents().map(|content| content.tail.len()).sum()
    }
}

/// An item's saved state, with all that it had produced by then. The next attempt starts from both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// JSON from handlers and warm processes; any bytes from `towpath checkpoint save`.
    pub state: Bytes,
    pub product: Product,
}
