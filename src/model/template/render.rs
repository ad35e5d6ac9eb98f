//! Fills a template with one attempt's values.

use super::placeholder::{Placeholder, Source};
use super::seams::Seams;
use super::{Form, Piece, Quoting, Template, is_same_name, shell};
use crate::model::{Error, InputKind, Result, bounds, suggestion};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, HashMap, hash_map::Entry};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{borrow::Cow, ffi::OsString, ops::Range, path::Path, path::PathBuf};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Values<'a> {
    pub item: &'a [u8],
    pub number: u64,
    pub slot: usize,
    /// A JSON object.
    pub params: &'a [u8],
    /// Where the files of `file` parameters are, by parameter. A list has an entry for each of its files.
    pub files: &'a [(String, PathBuf)],
    /// `None` in a dry run.
    pub results: Option<&'a Path>,
}

/// A placeholder's value: none if it is absent, and several if it is a list or a whole row.
type Texts<'a> = Vec<Cow<'a, [u8]>>;

impl Template {
    /// The program and its arguments. An error is the fault of these values, not of the command.
    pub fn render(&self, values: &Values) -> Result<Vec<OsString>> {
        let mut arguments = Arguments::default();
        match &self.form {
            Form::Words(words) => words.iter().try_for_each(|word| self.render_word(word, values, &mut arguments))?,
            Form::Script(pieces) => self.render_script(pieces, values, &mut arguments)?,
        }
        if arguments.list.is_empty() {
            return Err(Error::invalid("the command is empty once its placeholders are filled in"));
        }
        Ok(arguments.list)
    }

    /// A word is repeated for each value of a list, and so is left out if a value is absent.
    fn render_word(&self, word: &[Piece], values: &Values, arguments: &mut Arguments) -> Result<()> {
        let mut parts = Vec::with_capacity(word.len());
        let mut length = 0;
        for piece in word {
            let texts = match piece {
                Piece::Text(text) => vec![Cow::from(text)],
                Piece::Value(placeholder, _) if word.len() > 1 && placeholder.source == Source::Item => {
                    vec![self.texts(placeholder, values)?.join(&b' ').into()]
                }
                Piece::Value(placeholder, _) => self.texts(placeholder, values)?,
            };
            length += texts.iter().map(|text| text.len()).max().unwrap_or(0);
            arguments.check_room(length)?;
            parts.push(texts);
        }
        if let ([Piece::Value(placeholder, _)], true) = (word, parts.iter().all(Vec::is_empty)) {
            refuse_null_field(placeholder, values)?;
        }
        let mut lists = parts.iter().map(Vec::len).filter(|count| *count != 1);
        let count = if parts.iter().any(Vec::is_empty) { 0 } else { lists.next().unwrap_or(1) };
        if count > 0 && lists.any(|other| other != count) {
            return Err(Error::invalid("one argument names two lists of different lengths"));
        }
        (0..count).try_for_each(|index| {
            let texts = || parts.iter().filter_map(|texts| texts.get(index).or(texts.first()));
            if self.is_of_task && word.len() > 1 {
                let mut seams = Seams::default();
                for (piece, text) in word.iter().zip(texts()) {
                    match piece {
                        Piece::Text(_) => seams.add_text(text.iter().copied()),
                        Piece::Value(..) => seams.add_value(text),
                    }
                }
                seams.check(b"")?;
            }
            arguments.push(bstr::concat(texts()))
        })
    }

    /// Values go as arguments, and from there to variables, which `shift` and functions leave alone.
    fn render_script(&self, pieces: &[Piece], values: &Values, arguments: &mut Arguments) -> Result<()> {
        let (mut script, mut passed) = (Vec::new(), Arguments::default());
        let mut seams = self.is_of_task.then(Seams::default);
        let mut places = HashMap::<&Placeholder, Range<usize>>::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => {
                    script.extend_from_slice(text);
                    if let Some(seams) = &mut seams {
                        seams.add_text(text.iter().copied().filter(|byte| !b"'\"".contains(byte)));
                    }
                }
                Piece::Value(placeholder, quoting) => {
                    let place = match places.entry(placeholder) {
                        Entry::Occupied(known) => known.get().clone(),
                        Entry::Vacant(new) => new.insert(passed.push_all(self.texts(placeholder, values)?)?).clone(),
                    };
                    if place.is_empty() && *quoting == Quoting::Words {
                        refuse_null_field(placeholder, values)?;
                    }
                    script.extend_from_slice(reference(place.clone(), *quoting).as_bytes());
                    if let Some((seams, texts)) = seams.as_mut().zip(passed.list.get(place)) {
                        seams.add_value(texts.join(" ".as_ref()).as_bytes());
                    }
                }
            }
            arguments.check_room(script.len())?;
        }
        seams.map_or(Ok(()), |seams| seams.check(shell::SEPARATORS))?;
        let mut prologue: String =
            (1..=passed.list.len()).map(|number| format!("_tp{number}=${{{number}}}; ")).collect();
        if !prologue.is_empty() {
            prologue.push_str("set --; ");
        }
        let script = [prologue.into_bytes(), script].concat();
        let fixed = [shell::PROGRAM.into(), b"-c".into(), b"--".into(), script, b"sh".into()];
        fixed
            .into_iter()
            .chain(passed.list.into_iter().map(OsString::into_vec))
            .try_for_each(|text| arguments.push(text))
    }

    fn texts<'a>(&self, placeholder: &Placeholder, values: &Values<'a>) -> Result<Texts<'a>> {
        let number = |number: u64| vec![number.to_string().into_bytes().into()];
        let path = |path: &'a Path| Cow::from(path.as_os_str().as_bytes());
        let texts = match (&placeholder.source, &self.inputs) {
            (Source::Item, Some(InputKind::Row(_))) => InputKind::fields(values.item).map(Cow::from).collect(),
            (Source::Item, Some(InputKind::Json)) => vec![json_text(values.item)],
            (Source::Item, _) => vec![values.item.into()],
            (Source::Column(index), _) => vec![InputKind::fields(values.item).nth(*index).unwrap_or_default().into()],
            (Source::Field(name), _) => json_texts(field(values.item, name)?),
            (Source::Param(name), _) => {
                let files: Texts =
                    values.files.iter().filter(|file| file.0 == *name).map(|file| path(&file.1)).collect();
                if files.is_empty() { field(values.params, name).map(json_texts).unwrap_or_default() } else { files }
            }
            (Source::Number, _) => number(values.number),
            (Source::Slot, _) => number(values.slot as u64),
            (Source::Results, _) => vec![path(values.results.unwrap_or(Path::new("RESULTS")))],
        };
        let cut = |text: Cow<'a, [u8]>| match text {
            Cow::Borrowed(text) => Cow::from(placeholder.cut.apply(text)),
            Cow::Owned(text) => Cow::from(placeholder.cut.apply(&text).to_vec()),
        };
        Ok(texts.into_iter().map(cut).collect())
    }
}

/// To drop a whole argument would move those after it: `cp {a} {b} {folder}` would overwrite `{b}`.
fn refuse_null_field(placeholder: &Placeholder, values: &Values) -> Result<()> {
    match &placeholder.source {
        Source::Field(name) if field(values.item, name)?.get() == "null" => Err(Error::invalid(format!(
            "the item's field {name:?} is null; give it a value, or [] to leave out its argument"
        ))),
        _ => Ok(()),
    }
}

/// What stands in a script for the values that are passed at `place`.
fn reference(place: Range<usize>, quoting: Quoting) -> String {
    let variables: Vec<_> = place.map(|index| format!("${{_tp{}}}", index + 1)).collect();
    match quoting {
        // It expands to nothing, and keeps what is on either side from being read as one.
        Quoting::Words | Quoting::Double if variables.is_empty() => "${_tp:+}".into(),
        Quoting::Words => format!("\"{}\"", variables.join("\" \"")),
        Quoting::Bare => format!("\"{}\"", variables.join(" ")),
        Quoting::Single => format!("'\"{}\"'", variables.join(" ")),
        Quoting::Double => variables.join(" "),
    }
}

#[derive(Default)]
struct Arguments {
    list: Vec<OsString>,
    bytes: usize,
}

impl Arguments {
    fn check_room(&self, bytes: usize) -> Result<()> {
        bounds::check_size("the command, with its values,", self.bytes + bytes, bounds::COMMAND_BYTES)
    }

    /// Gives the places of the texts in the list.
    fn push_all(&mut self, texts: Texts) -> Result<Range<usize>> {
        let first = self.list.len();
        texts.into_iter().try_for_each(|text| self.push(text.into()))?;
        Ok(first..self.list.len())
    }

    fn push(&mut self, text: Vec<u8>) -> Result<()> {
        if text.contains(&0) {
            return Err(Error::invalid("a value holds a NUL byte, which no program can be given as an argument"));
        }
        self.check_room(text.len())?;
        self.bytes += text.len() + 1;
        self.list.push(OsString::from_vec(text));
        Ok(())
    }
}

fn field<'a>(object: &'a [u8], name: &str) -> Result<&'a RawValue> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(object).unwrap_or_default();
    let found =
        fields.get(name).or_else(|| fields.iter().find(|(key, _)| is_same_name(key, name)).map(|entry| entry.1));
    found.copied().ok_or_else(|| {
        Error::invalid(format!("the item has no field {name:?} for {{{name}}}{}", suggestion(name, fields.keys())))
    })
}

fn json_texts(value: &RawValue) -> Texts<'_> {
    match serde_json::from_str::<Option<Vec<&RawValue>>>(value.get()) {
        Ok(list) => list.into_iter().flatten().map(|element| json_text(element.get().as_bytes())).collect(),
        Err(_) => vec![json_text(value.get().as_bytes())],
    }
}

/// A string loses its quotes. Anything else stays as it was typed, so that `1.10` is not `1.1`.
fn json_text(json: &[u8]) -> Cow<'_, [u8]> {
    serde_json::from_slice::<String>(json).map_or(json.into(), |text| text.into_bytes().into())
}
