//! Turns every form of input into a stream of items, in bounded memory.

mod batches;
mod glob;
mod known;
mod lines;
mod range;
mod stream;
mod table;

pub(super) use batches::Batches;
pub(super) use known::{Comparison, Known};
pub(crate) use range::Range;

use super::unblocked;
use crate::model::{Error, InputKind, Result};
use bytes::Bytes;
use lines::Lines;
use std::{fmt, path::PathBuf};
use stream::Stream;

/// Where items come from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// A file, or standard input if the path is `-`.
    File(PathBuf, Format),
    Range(Range),
    Glob(String),
}

/// How a file is cut into items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Lines,
    NulSeparated,
    JsonLines,
    Csv { has_header: bool },
}

pub(super) type Items = Box<dyn Iterator<Item = Result<Bytes>> + Send>;

/// A source that is being read in the background.
pub(super) struct Arriving {
    pub kind: InputKind,
    pub batches: Batches,
}

/// An opened source. Its items end at the first error, and a record that was cut short is never among them.
pub(crate) struct Input {
    pub kind: InputKind,
    pub items: Items,
}

impl Source {
    pub(in crate::cli) async fn start(self, columns: Vec<String>) -> Result<Arriving> {
        let Input { kind, items } = unblocked(move || self.open(&columns)).await?;
        Ok(Arriving { kind, batches: Batches::start(items)? })
    }

    /// Starts reading, which may block. `columns` are the names that the command uses.
    ///
    /// A file that can be read twice is checked to its end first, so that a fault in it stops everything.
    pub fn open(&self, columns: &[String]) -> Result<Input> {
        match self {
            Self::Range(range) => Ok(Input { kind: InputKind::Text, items: Box::new(range.items().map(Ok)) }),
            Self::Glob(pattern) => Ok(Input { kind: InputKind::Text, items: Box::new(glob::matches(pattern)?) }),
            Self::File(path, format) => {
                let stream = Stream::open(path)?;
                stream.rehearse(|copy| self.read(copy, *format, columns)?.items.try_for_each(|item| item.map(drop)))?;
                let input = self.read(stream, *format, columns)?;
                if let InputKind::Row(found) = &input.kind
                    && columns.is_empty()
                    && *format == (Format::Csv { has_header: true })
                {
                    let header = found.join(", ");
                    tracing::warn!("the header of {self} is taken to be: {header}. If that is data, add --no-header");
                }
                Ok(input)
            }
        }
    }

    /// The form of its items, unless that depends on a header.
    pub fn kind(&self) -> Option<InputKind> {
        match self {
            Self::File(_, Format::Csv { .. }) => None,
            Self::File(_, Format::JsonLines) => Some(InputKind::Json),
            _ => Some(InputKind::Text),
        }
    }

    fn read(&self, stream: Stream, format: Format, columns: &[String]) -> Result<Input> {
        let name = self.to_string();
        let named = move |error: Error| Error::new(error.code(), format!("{name}: {error}"));
        let input = decode(stream, format, columns).map_err(&named)?;
        Ok(Input { kind: input.kind, items: Box::new(input.items.map(move |item| item.map_err(&named))) })
    }
}

fn decode(stream: Stream, format: Format, columns: &[String]) -> Result<Input> {
    let lines = |kind, reader| Input { kind, items: Box::new(Lines::new(reader, format)) };
    match format {
        Format::NulSeparated => Ok(lines(InputKind::Text, stream.bytes())),
        Format::Lines => Ok(lines(InputKind::Text, stream.text()?)),
        Format::JsonLines => Ok(lines(InputKind::Json, stream.text()?)),
        Format::Csv { has_header } => table::read(stream.text()?, has_header, columns),
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path, _) if stream::is_stdin(path) => f.write_str("standard input"),
            Self::File(path, _) => path.display().fmt(f),
            Self::Range(range) => range.fmt(f),
            Self::Glob(pattern) => f.write_str(pattern),
        }
    }
}
