//! Reads input that has one item on each line, or between NULs.

use super::Format;
use super::stream::{Reader, unreadable};
use crate::model::{Error, Result, bounds, bounds::ITEM_BYTES};
use bstr::ByteSlice;
use bytes::Bytes;
use serde_json::value::RawValue;
use std::io::{BufRead, Cursor, Read};

pub(super) struct Lines {
    reader: Reader,
    format: Format,
    terminator: u8,
    line: Vec<u8>,
    number: u64,
}

impl Lines {
    pub fn new(reader: Reader, format: Format) -> Self {
        let terminator = if format == Format::NulSeparated { 0 } else { b'\n' };
        Self { reader, format, terminator, line: Vec::new(), number: 0 }
    }

    fn next_item(&mut self) -> Result<Option<Bytes>> {
        while self.read_line()? {
            let item = self.item().map_err(|fault| Error::invalid(format!("line {} {fault}", self.number)))?;
            if let Some(item) = item {
                return Ok(Some(Bytes::copy_from_slice(item)));
            }
        }
        Ok(None)
    }

    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        let mut bounded = (&mut self.reader).take(ITEM_BYTES as u64 + "\r\n".len() as u64);
        if bounded.read_until(self.terminator, &mut self.line).map_err(unreadable)? == 0 {
            return Ok(false);
        }
        let is_terminated = self.line.pop_if(|last| *last == self.terminator).is_some();
        // Text with no line feed at all may end its lines with carriage returns, as Excel for the Mac does.
        if !is_terminated && self.number == 0 && self.terminator == b'\n' && self.line.contains(&b'\r') {
            let rest = std::mem::replace(&mut self.reader, Box::new(std::io::empty()));
            self.reader = Box::new(Cursor::new(std::mem::take(&mut self.line)).chain(rest));
            self.terminator = b'\r';
            return self.read_line();
        }
        self.number += 1;
        Ok(true)
    }

    /// The item on the current line, unless that is blank.
    fn item(&self) -> Result<Option<&[u8]>, String> {
        let is_exact = self.format == Format::NulSeparated;
        let line = self.line.strip_suffix(b"\r").filter(|_| !is_exact).unwrap_or(&self.line);
        if line.find_byte(0).is_some() {
            return Err("holds a NUL byte; add -0 if NULs separate the items, or else save the file as UTF-8".into());
        }
        if line.len() > ITEM_BYTES {
            return Err(format!("is longer than the limit of {ITEM_BYTES} bytes; put it in a file and pass the path"));
        }
        match self.format {
            Format::NulSeparated => Ok(Some(line)),
            _ if line.trim_ascii().is_empty() => Ok(None),
            Format::JsonLines => match serde_json::from_slice::<&RawValue>(line) {
                Ok(value) => match bounds::check_nesting("holds JSON that", line) {
                    Ok(()) => Ok(Some(value.get().as_bytes())),
                    Err(error) => Err(error.to_string()),
                },
                Err(error) => Err(not_json(&error)),
            },
            _ => Ok(Some(line)),
        }
    }
}

fn not_json(error: &serde_json::Error) -> String {
    // The parser saw one line, so its own line number is always 1.
    let cause = error.to_string().replace(" at line 1 column ", " at column ");
    format!("is not JSON ({cause}); each line must hold one whole value, as `jq -c '.[]'` prints them")
}

impl Iterator for Lines {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_item().transpose()
    }
}
