//! Reads CSV into rows of NUL-joined fields.

mod header;

use super::Input;
use super::stream::{Reader, unreadable};
use crate::model::{Error, InputKind, Result, bounds::ITEM_BYTES};
use bytes::Bytes;
use csv::ByteRecord;
use std::io::{self, Cursor, Read};
use std::sync::Once;

/// Added after the text. It is a record of its own, unless a quote was left open and swallows it.
const END_MARK: &[u8] = b"\n\0";

/// The parser holds a whole record, so it is given only this much for each: room for every byte to be a doubled quote.
const RECORD_TEXT_BYTES: u64 = 3 * ITEM_BYTES as u64;

struct Rows {
    parser: csv::Reader<io::Take<Box<dyn Read + Send>>>,
    record: ByteRecord,
    header: Option<ByteRecord>,
    width: usize,
    lines_above: u64,
    is_crlf: bool,
    /// The header has a space after each separator, so the spaces around a value are layout too.
    is_spaced: bool,
}

pub(super) fn read(mut text: Reader, has_header: bool, wanted: &[String]) -> Result<Input> {
    let Some(start) = header::find(&mut text, has_header, wanted)? else {
        return Ok(Input { kind: InputKind::Row(wanted.to_vec()), items: Box::new(std::iter::empty()) });
    };
    let is_crlf = start.text.ends_with(b"\r\n");
    let text: Box<dyn Read + Send> = Box::new(Cursor::new(start.text).chain(text).chain(END_MARK));
    let parser = parser(text.take(0), start.delimiter);
    let lines_above = start.lines_above;
    let mut rows = Rows {
        parser,
        record: ByteRecord::new(),
        header: None,
        width: start.width,
        lines_above,
        is_crlf,
        is_spaced: false,
    };
    let columns = if has_header && rows.advance()? {
        rows.width = filled_width(&rows.record);
        rows.is_spaced =
            rows.width > 1 && rows.record.iter().take(rows.width).skip(1).all(|name| name.starts_with(b" "));
        header::columns(rows.header.insert(rows.record.clone()), wanted)?
    } else {
        (1..=rows.width).map(|position| position.to_string()).collect()
    };
    Ok(Input {
        kind: InputKind::Row(columns),
        items: Box::new(std::iter::from_fn(move || rows.next_row().transpose())),
    })
}

fn parser<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text)
}

fn is_blank(field: &[u8]) -> bool {
    field.trim_ascii().is_empty()
}

/// How many fields there are, leaving out blank ones at the end.
fn filled_width(record: &ByteRecord) -> usize {
    record.len() - record.iter().rev().take_while(|field| is_blank(field)).count()
}

impl Rows {
    /// Moves to the next record that holds anything.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.parser.get_mut().set_limit(RECORD_TEXT_BYTES);
            let is_found = self.parser.read_byte_record(&mut self.record).map_err(|error| unreadable(error.into()))?;
            let bytes = self.record.as_slice();
            if self.parser.get_ref().limit() == 0 || bytes.len() + self.record.len() > ITEM_BYTES + 1 {
                return Err(
                    self.fault(&format!("is longer than the limit of {ITEM_BYTES} bytes; is a quote left open?"))
                );
            }
            if !is_found || bytes == b"\0" && self.record.len() == 1 {
                return Ok(false);
            }
            if bytes.ends_with(END_MARK) {
                return Err(self.fault("opens a quote that is never closed"));
            }
            if bytes.contains(&0) {
                return Err(self.fault("holds a NUL byte, which no command can be given; save the file as UTF-8"));
            }
            if !is_blank(bytes) {
                return Ok(true);
            }
        }
    }

    fn next_row(&mut self) -> Result<Option<Bytes>> {
        // Files that were joined end to end repeat their header.
        loop {
            if !self.advance()? {
                return Ok(None);
            }
            if self.width == 1 || self.header.as_ref() != Some(&self.record) {
                break;
            }
        }
        // The parser has taken such a quote for part of the value, and split the value at any separator in it.
        let is_misquoted = |field: &[u8]| field.starts_with(b" ") && field.trim_ascii().starts_with(b"\"");
        if self.is_spaced && self.record.iter().any(is_misquoted) {
            return Err(self.fault("has a space between a separator and a quote; remove the space"));
        }
        let (found, width) = (filled_width(&self.record), self.width);
        if found > width {
            return Err(self.fault(&format!(
                "has {found} values, and there are {width} columns; quote any value that holds the separator"
            )));
        }
        if self.record.len() < width {
            // A file is read twice, and once is enough to say it.
            static TOLD: Once = Once::new();
            TOLD.call_once(|| {
                tracing::warn!("{}", self.fault("has fewer values than there are columns; the rest are taken as empty"))
            });
        }
        let mut row = Vec::with_capacity(self.record.as_slice().len() + width);
        for position in 0..width {
            let field = self.record.get(position).unwrap_or_default();
            row.extend_from_slice(if self.is_spaced { field.trim_ascii() } else { field });
            row.push(InputKind::FIELD_SEPARATOR);
        }
        row.pop();
        Ok(Some(row.into()))
    }

    fn fault(&self, what: &str) -> Error {
        // The parser's position for a record's start lags behind blank lines and CRLF, so count back from its end.
        let inner_lines = self.record.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
        let start = self.record.position().map_or(1, csv::Position::line);
        let line = self.parser.position().line().saturating_sub(inner_lines + u64::from(!self.is_crlf)).max(start);
        Error::invalid(format!("line {} {what}", self.lines_above + line))
    }
}
