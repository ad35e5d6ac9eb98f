//! What a step takes from earlier jobs, how far that has come, and how their lines become its items.

use crate::model::{Content, Error, InputKind, JobId, Product, Result, Timestamp, bounds, suggestion};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fmt;

/// The links of a step, as its job keeps them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Feeds {
    pub items: Option<Feed>,
    /// Each with the name of the empty upload that holds its place.
    pub files: Vec<(String, Feed)>,
    /// Whether its submitter could have sent any item. If not, the lines are checked as though they had been sent.
    pub is_trusted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Feed {
    pub job: JobId,
    /// `None` is the output.
    pub result: Option<String>,
}

/// A job is held back for as long as it has this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Feeding {
    /// When to look for a node to do it, or `None` while one has it.
    pub due: Option<Timestamp>,
    /// The lines before this are among its items.
    pub read_to: Cursor,
}

/// A place in the streams of a job's items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub items_done: u64,
    /// Within the next item's stream.
    pub offset: u64,
}

impl Feeds {
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Feed> {
        self.items.iter_mut().chain(self.files.iter_mut().map(|(_, feed)| feed))
    }
}

impl Feed {
    /// The stream that it takes from what one item made.
    pub fn pick(&self, item: u64, product: Product) -> Result<Content> {
        let Some(name) = &self.result else { return Ok(product.output) };
        let found = product.results.iter().find(|result| result.name == *name);
        found.map(|result| result.content.clone()).ok_or_else(|| {
            let hint = suggestion(name, product.results.iter().map(|result| &result.name));
            Error::invalid(format!("item {item} made no such result{hint}"))
        })
    }
}

impl fmt::Display for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Some(result) => write!(f, "the result {result:?} of job {}", self.job),
            None => write!(f, "the output of job {}", self.job),
        }
    }
}

/// Enough of a line to tell that it is too long.
pub(crate) const LINE_BYTES: u64 = bounds::ITEM_BYTES as u64 + "\r\n".len() as u64;

/// The items on one line: none if it is blank, and each member if it is a handler's list.
pub(crate) fn items_of_line(line: &[u8], kind: &InputKind) -> Result<Vec<Bytes>> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.len() > bounds::ITEM_BYTES {
        return Err(Error::invalid(format!("a line is longer than the limit of {} bytes", bounds::ITEM_BYTES)));
    }
    if line.contains(&0) {
        return Err(Error::invalid("a line holds a NUL byte, so it is not text; link to it under files instead"));
    }
    if *kind == InputKind::Json
        && let Ok(members) = serde_json::from_slice::<Vec<&RawValue>>(line)
    {
        return Ok(members.iter().map(|member| Bytes::copy_from_slice(member.get().as_bytes())).collect());
    }
    Ok(if line.trim_ascii().is_empty() { Vec::new() } else { vec![Bytes::copy_from_slice(line)] })
}
