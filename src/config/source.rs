//! Reads a file's text, and says where in it a mistake lies.

use super::table::Table;
use crate::model::{Error, Result, bounds};
use std::{fmt, fs::File, io::Read, path::Path, path::PathBuf};
use toml::de::DeTable;

/// A file's text, and where it came from.
pub(super) struct Source {
    /// As the user spelled it.
    pub shown: String,
    pub path: PathBuf,
    pub text: String,
    line_ends: Vec<usize>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let shown = path.display().to_string();
        let refuse = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::NotFound => Error::not_found(format!("{shown} does not exist")),
            std::io::ErrorKind::InvalidData => {
                Error::invalid(format!("{shown} is not UTF-8; save it in that encoding"))
            }
            _ => Error::invalid(format!("{shown} cannot be read: {error}")),
        };
        let mut text = String::new();
        File::open(path)
            .map_err(refuse)?
            .take(bounds::CONFIG_BYTES as u64 + 1)
            .read_to_string(&mut text)
            .map_err(refuse)?;
        if text.len() > bounds::CONFIG_BYTES {
            return Err(Error::invalid(format!("{shown} is longer than the limit of {} bytes", bounds::CONFIG_BYTES)));
        }
        let path = std::path::absolute(path).map_err(refuse)?;
        Ok(Self { shown, path, line_ends: text.match_indices('\n').map(|(at, _)| at).collect(), text })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn root(&self) -> Result<Table<'_>> {
        let root = DeTable::parse(&self.text).map_err(|error| {
            let at = error.span().unwrap_or_default().start;
            let line = self.text.lines().nth(self.line(at) - 1).unwrap_or_default();
            let pasted = line.chars().find(|letter| "\u{a0}\u{200b}“”‘’".contains(*letter));
            let hint = pasted.map(|letter| format!("; the line holds {letter:?}, so retype its spaces and quotes"));
            self.mistake(at, format!("this is not valid TOML: {}{}", error.message(), hint.unwrap_or_default()))
        })?;
        Ok(Table::new(self, root.into_inner()))
    }

    pub fn line(&self, at: usize) -> usize {
        self.line_ends.partition_point(|end| *end < at) + 1
    }

    pub fn mistake(&self, at: usize, why: impl fmt::Display) -> Error {
        self.mistake_on_line(self.line(at), why)
    }

    pub fn mistake_on_line(&self, line: usize, why: impl fmt::Display) -> Error {
        Error::invalid(format!("{}:{line}: {why}", self.shown))
    }
}
