//! Finds where a table starts, below any title, and which character separates its fields.

use super::{filled_width, is_blank, parser};
use crate::cli::input::stream::{Reader, unreadable};
use crate::model::{Error, Result, bounds::ITEM_BYTES, suggestion, template::is_same_name};
use bstr::ByteSlice;
use csv::ByteRecord;
use std::collections::HashSet;
use std::io::{BufRead, Read};

/// In the order of preference when a file could be read with several.
const DELIMITERS: [u8; 4] = *b"\t;,|";
/// No text holds it, so each row is one value.
const NO_DELIMITER: u8 = 0xFF;
/// How far down the header may be.
const PREVIEW_LINES: usize = 100;

pub(super) struct Start {
    pub delimiter: u8,
    /// What was read while looking, from the table's first row on.
    pub text: Vec<u8>,
    pub lines_above: u64,
    /// The widest row seen.
    pub width: usize,
}

/// The top of the file as one delimiter splits it, without its empty rows.
struct Reading {
    delimiter: u8,
    rows: Vec<ByteRecord>,
}

/// The header is the row that holds the `wanted` columns. If there are none, it is the first row of the usual width.
pub(super) fn find(text: &mut Reader, has_header: bool, wanted: &[String]) -> Result<Option<Start>> {
    let mut top = Vec::new();
    let mut has_more = read_line(text, &mut top)?;
    let declared = declared_delimiter(&top);
    let mut delimiters = DELIMITERS.to_vec();
    if let Some(delimiter) = declared {
        (top, delimiters) = (b"\n".to_vec(), vec![delimiter]);
    }
    let wanted = if has_header { wanted } else { &[] };
    let read = |top: &[u8]| delimiters.iter().map(|delimiter| Reading::new(top, *delimiter)).collect::<Vec<_>>();
    // Rows may be arriving slowly, so stop as soon as the header is beyond doubt.
    let is_settled = |top: &[u8]| {
        let is_header = |row: &ByteRecord| row.iter().filter(|field| !is_blank(field)).count() > 1;
        !wanted.is_empty() && by_names(&read(top), wanted).is_some_and(|(_, row)| is_header(row))
    };
    for _ in 0..PREVIEW_LINES {
        if !has_more || is_settled(&top) {
            break;
        }
        has_more = read_line(text, &mut top)?;
    }
    let readings = read(&top);
    let Some(by_shape) = by_shape(&readings, has_header) else { return Ok(None) };
    let (reading, row) = match wanted {
        [] => by_shape,
        _ => by_names(&readings, wanted).ok_or_else(|| missing_column(&readings, by_shape.1, wanted))?,
    };
    let (above, text) = top.split_at(row.position().map_or(0, |at| at.byte() as usize).min(top.len()));
    let is_one_column = has_header && row.len() == 1 && declared.is_none();
    Ok(Some(Start {
        delimiter: if is_one_column { NO_DELIMITER } else { reading.delimiter },
        text: text.to_vec(),
        lines_above: above.find_iter("\n").count() as u64,
        width: reading.rows.iter().map(filled_width).max().unwrap_or(1),
    }))
}

fn read_line(text: &mut Reader, top: &mut Vec<u8>) -> Result<bool> {
    let room = ITEM_BYTES.saturating_sub(top.len()) as u64;
    Ok(text.take(room).read_until(b'\n', top).map_err(unreadable)? > 0)
}

/// Excel reads and writes a first line such as `sep=;`.
fn declared_delimiter(line: &[u8]) -> Option<u8> {
    match line.trim_with(|c| matches!(c, '"' | '\r' | '\n')).split_last()? {
        (delimiter, start) if start.eq_ignore_ascii_case(b"sep=") => Some(*delimiter),
        _ => None,
    }
}

impl Reading {
    fn new(top: &[u8], delimiter: u8) -> Self {
        let rows = parser(top, delimiter).into_byte_records().flatten().filter(|row| !is_blank(row.as_slice()));
        Self { delimiter, rows: rows.take(PREVIEW_LINES).collect() }
    }

    /// The commonest width of a row, with the number of rows that have it.
    fn usual_width(&self) -> (usize, usize) {
        let count = |width| self.rows.iter().filter(|row| filled_width(row) == width).count();
        let (count, width) =
            self.rows.iter().map(filled_width).map(|width| (count(width), width)).max().unwrap_or((0, 0));
        (width, count)
    }
}

fn name(field: &[u8]) -> String {
    field.to_str_lossy().trim().to_owned()
}

fn holds(row: &ByteRecord, column: &str) -> bool {
    row.iter().any(|field| is_same_name(&name(field), column))
}

/// A title may be the very word that is wanted, so a row with more in it goes first.
fn by_names<'a>(readings: &'a [Reading], wanted: &[String]) -> Option<(&'a Reading, &'a ByteRecord)> {
    let rows = readings.iter().flat_map(|reading| reading.rows.iter().map(move |row| (reading, row)));
    rows.filter(|(_, row)| wanted.iter().all(|column| holds(row, column))).min_by_key(|(_, row)| {
        (filled_width(row) == 1, row.position().map(csv::Position::byte), std::cmp::Reverse(row.len()))
    })
}

fn by_shape(readings: &[Reading], has_header: bool) -> Option<(&Reading, &ByteRecord)> {
    let reading = readings.iter().rev().max_by_key(|reading| {
        let (width, count) = reading.usual_width();
        (width > 1, count, reading.rows.iter().filter(|row| row.len() > 1).count())
    })?;
    let least_width = if has_header { reading.usual_width().0 } else { 0 };
    Some((reading, reading.rows.iter().find(|row| filled_width(row) >= least_width)?))
}

fn missing_column(readings: &[Reading], likely: &ByteRecord, wanted: &[String]) -> Error {
    let held = |row: &&ByteRecord| wanted.iter().filter(|column| holds(row, column)).count();
    let rows = readings.iter().flat_map(|reading| reading.rows.iter().rev());
    let closest = rows.chain([likely]).max_by_key(held).unwrap_or(likely);
    let names: Vec<_> = closest.iter().filter(|field| !is_blank(field)).take(50).map(name).collect();
    let missing = wanted.iter().find(|column| !holds(closest, column)).map_or("", String::as_str);
    let listed = crate::cli::print::shortened(&names.join(", "), 400);
    Error::invalid(format!("there is no column {missing:?} among {listed}{}", suggestion(missing, &names)))
}

/// The header's names, each different from the rest. A wanted one takes the command's spelling.
pub(super) fn columns(header: &ByteRecord, wanted: &[String]) -> Result<Vec<String>> {
    let mut names: Vec<_> = header.iter().take(filled_width(header)).map(name).collect();
    for column in wanted {
        let is_exact = names.contains(column);
        let is_meant = |name: &&mut String| *name == column || !is_exact && is_same_name(name, column);
        let mut meant = names.iter_mut().filter(is_meant);
        match (meant.next(), meant.next()) {
            (Some(name), None) => name.clone_from(column),
            (None, _) => {}
            (Some(_), Some(_)) => {
                return Err(Error::invalid(format!(
                    "more than one column is named {column:?}; rename one, or choose by position, as in {{2}}"
                )));
            }
        }
    }
    let mut seen = HashSet::new();
    for (position, name) in (1u64..).zip(&mut names) {
        if name.is_empty() {
            *name = position.to_string();
        }
        while !seen.insert(name.clone()) {
            *name = format!("{name}_{position}");
        }
    }
    Ok(names)
}
