//! Reads a TOML file key by key, so that every mistake gets its line.

use super::source::Source;
use crate::model::{Error, Policy, Result, suggestion, unknown_setting};
use serde::de::{DeserializeOwned, IntoDeserializer};
use std::{fmt, ops::Range, path::PathBuf};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A key with its value.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    source: &'a Source,
    pub key: String,
    key_span: Range<usize>,
    value: Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    pub fn mistake(&self, why: impl fmt::Display) -> Error {
        self.source.mistake(self.key_span.start, why)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.source.shown, self.source.line(self.key_span.start))
    }

    /// Gives a refusal this entry's line.
    pub fn blame<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.mistake(error))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let value = self.with_times_as_text(self.value.clone());
        T::deserialize(value.into_deserializer()).map_err(|error| self.misread(&error))
    }

    /// TOML's own dates and times reach serde as tables, which nothing here expects.
    fn with_times_as_text(&self, mut value: Spanned<DeValue<'a>>) -> Spanned<DeValue<'a>> {
        match value.get_mut() {
            DeValue::Datetime(time) => *value.get_mut() = DeValue::String(time.to_string().into()),
            DeValue::Array(values) => values.iter_mut().for_each(|one| *one = self.with_times_as_text(one.clone())),
            DeValue::Table(table) => table.iter_mut().for_each(|(_, one)| *one = self.with_times_as_text(one.clone())),
            _ => {}
        }
        value
    }

    /// Puts serde's complaint in the user's terms.
    fn misread(&self, error: &toml::de::Error) -> Error {
        let mut why = error.message().replace("unknown variant", "unknown value").replace("a sequence", "a list");
        for (type_name, words) in
            [("u32", "a whole number from 0"), ("u64", "a whole number from 0"), ("i32", "a whole number")]
        {
            why = why.replace(&format!("expected {type_name}"), &format!("expected {words}"));
        }
        let mut quoted = why.split('`').skip(1).step_by(2);
        let hint = quoted.next().map(|typed| suggestion(typed, quoted)).unwrap_or_default();
        self.mistake(format!("{}: {why}{hint}", self.key))
    }

    /// A string, or any other single value exactly as it was typed.
    pub fn text(&self) -> Result<String> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => Err(self.mistake(format!("{} takes text in quotes", self.key))),
            _ => Ok(self.source.text.get(self.value.span()).unwrap_or_default().into()),
        }
    }

    /// A path, counted from the file's folder.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(self.source.folder().join(self.text()?))
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// The members of a list. Any other value is a list of one.
    pub fn members(&self) -> Vec<Self> {
        let values = self.value.get_ref().as_array().map_or(std::slice::from_ref(&self.value), |values| values);
        let member = |value: &Spanned<DeValue<'a>>| Self {
            source: self.source,
            key: self.key.clone(),
            key_span: value.span(),
            value: value.clone(),
        };
        values.iter().map(member).collect()
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.members().iter().map(Self::text).collect()
    }

    pub fn table(&self) -> Result<Table<'a>> {
        let Some(entries) = self.value.get_ref().as_table().cloned() else {
            return Err(self.mistake(format!("{0} must be a table, as in {0} = {{ name = value }}", self.key)));
        };
        Ok(Table::new(self.source, entries))
    }
}

/// A table whose keys are taken out as they are read. What is left at the end is unknown.
pub(super) struct Table<'a> {
    source: &'a Source,
    entries: DeTable<'a>,
    known: Vec<String>,
}

impl<'a> Table<'a> {
    pub fn new(source: &'a Source, entries: DeTable<'a>) -> Self {
        Self { source, entries, known: Vec::new() }
    }

    pub fn entry(&mut self, key: &str) -> Option<Entry<'a>> {
        self.known.push(key.into());
        let (key, value) = self.entries.remove_entry(key)?;
        Some(Entry { source: self.source, key_span: key.span(), key: key.into_inner().into(), value })
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        self.read(key, Entry::parse)
    }

    pub fn read<T>(&mut self, key: &str, read: impl FnOnce(&Entry<'a>) -> Result<T>) -> Result<Option<T>> {
        self.entry(key).as_ref().map(read).transpose()
    }

    /// The entries of the table under `key`, in the file's order.
    pub fn entries_of(&mut self, key: &str) -> Result<Vec<Entry<'a>>> {
        Ok(self.read(key, Entry::table)?.map(Table::into_entries).unwrap_or_default())
    }

    pub fn into_entries(self) -> Vec<Entry<'a>> {
        let source = self.source;
        let entries = self.entries.into_iter();
        let mut entries: Vec<_> = entries
            .map(|(key, value)| Entry { source, key_span: key.span(), key: key.into_inner().into(), value })
            .collect();
        entries.sort_by_key(|entry| entry.key_span.start);
        entries
    }

    /// Takes every key of a [`Policy`].
    pub fn policy(&mut self) -> Result<Policy> {
        let mut policy = Policy::default();
        for entry in Policy::keys().iter().filter_map(|key| self.entry(key)) {
            let alone = DeTable::from_iter([(Spanned::new(0..0, entry.key.clone().into()), entry.value.clone())]);
            let setting: Policy =
                Entry { value: Spanned::new(0..0, DeValue::Table(alone)), ..entry.clone() }.parse()?;
            entry.blame(setting.check())?;
            policy = setting.or(&policy);
        }
        Ok(policy)
    }

    /// Refuses any key that nobody took. `what` names the table.
    pub fn finish(mut self, what: &str) -> Result<()> {
        let known = std::mem::take(&mut self.known);
        let Some(unknown) = self.into_entries().into_iter().next() else { return Ok(()) };
        Err(unknown.mistake(unknown_setting(what, &unknown.key, &known)))
    }
}
