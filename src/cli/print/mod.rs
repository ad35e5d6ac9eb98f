//! Writes reports to standard output, and Towpath's own words to standard error.

pub(super) mod item;
pub(super) mod job;
pub(super) mod load;
pub(super) mod log;
pub(super) mod progress;
pub(super) mod schedule;
pub(super) mod summary;
mod table;
mod terminal;

pub(super) use crate::words::*;
pub(super) use table::Table;
pub(super) use terminal::{harmless, local, shortened};

use super::Exit;
use crate::model::{Error, Result};
use serde::Serialize;
use std::io::{self, Write};

/// Says something to the user. A standard error that is closed or full is no reason to stop.
pub(super) fn say(message: &str) {
    let lines: String = message.lines().map(|line| harmless(line) + "\n").collect();
    progress::without_bar(|| drop(io::stderr().write_all(lines.as_bytes())));
}

/// Says what went wrong, and gives the status that stands for it.
pub(super) fn complain(error: &Error) -> Exit {
    say(&format!("towpath: {error}"));
    error.into()
}

/// Prints part of a report, and tells whether anyone is still reading.
pub(super) fn report(text: impl AsRef<[u8]>) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    is_still_read(stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()))
}

/// Prints a value as one line of JSON if `as_json`, and otherwise as `for_people` words it.
pub(super) fn either<T: Serialize>(as_json: bool, value: &T, for_people: impl FnOnce(&T) -> String) -> Result<Exit> {
    report(if as_json { json_line(value)? } else { for_people(value) }).map(|_| Exit::SUCCESS)
}

pub(super) fn json_line(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map(|json| json + "\n").map_err(|error| Error::failed(error.to_string()))
}

/// A closed pipe is not an error: the reader has all that it wants.
pub(super) fn is_still_read(written: io::Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::failed(format!("cannot write the output: {error}"))),
    }
}
