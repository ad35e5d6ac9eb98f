//! Files of items: any bytes give well-formed items or an error, and a table is read back as it was written.

use super::Choices;
use crate::cli::input::{Format, Input, Source};
use crate::model::{InputKind, Result};
use std::{fs, sync::LazyLock};
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

const TABLE: Format = Format::Csv { has_header: true };

/// The first byte chooses a format for the rest, or that the rest are the cells of a table.
pub fn check(data: &[u8]) {
    let mut choices = Choices(data);
    let formats = [TABLE, Format::Csv { has_header: false }, Format::Lines, Format::JsonLines, Format::NulSeparated];
    match formats.get(choices.below(formats.len() + 1)) {
        Some(format) => items_are_well_formed(*format, choices),
        None => table_is_read_as_written(choices),
    }
}

fn open(content: &[u8], format: Format, columns: &[&str]) -> Result<Input> {
    fs::write(FILE.path(), content).unwrap();
    Source::File(FILE.path().into(), format).open(&columns.iter().map(|name| (*name).into()).collect::<Vec<_>>())
}

fn items_are_well_formed(format: Format, mut choices: Choices) {
    let columns = choices.one_of(&[&[][..], &["a"], &["a", "B"]]);
    let Ok(Input { kind, items }) = open(choices.0, format, columns) else { return };
    for item in items.map(|item| item.expect("a file is checked to its end when it is opened")) {
        match &kind {
            InputKind::Row(columns) => assert_eq!(InputKind::fields(&item).count(), columns.len()),
            InputKind::Json => drop(serde_json::from_slice::<serde::de::IgnoredAny>(&item).unwrap()),
            InputKind::Text => assert!(!item.contains(&0)),
        }
    }
}

fn table_is_read_as_written(mut choices: Choices) {
    let mut writer = csv::WriterBuilder::new();
    writer.delimiter(choices.one_of(b",;\t|"));
    writer.terminator(choices.one_of(&[csv::Terminator::Any(b'\n'), csv::Terminator::CRLF]));
    let (mut writer, mut rows) = (writer.from_writer(Vec::new()), Vec::new());
    writer.write_record(["id", "a", "b"]).unwrap();
    while !choices.0.is_empty() {
        let row = [rows.len().to_string(), choices.text().replace('\0', ""), choices.text().replace('\0', "")];
        writer.write_record(&row).unwrap();
        rows.push(row.join("\0"));
    }
    let input = open(&writer.into_inner().unwrap(), TABLE, &["a", "b"]).unwrap();
    assert_eq!(input.items.map(Result::unwrap).collect::<Vec<_>>(), rows);
}
