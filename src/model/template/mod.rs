//! Turns a command as it was typed into the arguments of one attempt.

mod interpreter;
mod placeholder;
mod render;
mod seams;
mod shell;
mod statement;

use super::{Command, Error, InputKind, Result};
use bstr::{BStr, ByteSlice};
use placeholder::{Found, Placeholder, Source};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

pub(crate) use render::Values;

/// What a command's placeholders may refer to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names<'a> {
    pub inputs: Option<&'a InputKind>,
    /// The task's parameters, or `None` for a typed-in command.
    pub params: Option<Vec<&'a str>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Template {
    form: Form,
    inputs: Option<InputKind>,
    /// A task's values may come from strangers.
    is_of_task: bool,
}

#[derive(Clone, Debug)]
enum Form {
    Words(Vec<Vec<Piece>>),
    Script(Vec<Piece>),
}

#[derive(Clone, Debug)]
enum Piece {
    Text(Vec<u8>),
    Value(Placeholder, Quoting),
}

/// The quotes that are open where a placeholder stands in a script.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Quoting {
    /// None, and it is a whole word of a command. Only here does a list become several words.
    Words,
    Bare,
    Single,
    Double,
}

impl Template {
    pub fn parse(command: &Command, names: &Names) -> Result<Self> {
        command.check()?;
        let find = |text: &[u8], at: usize| placeholder::find(text, at, names, command.warm);
        let wants_item = |pieces: &mut dyn Iterator<Item = &Piece>| {
            names.inputs.is_some() && !command.warm && !placeholders(pieces).any(Placeholder::stands_for_item)
        };
        let form = if command.shell {
            let script = bstr::join(" ", &command.words);
            let pieces = shell::parse(&script, &find)?;
            Form::Script(if wants_item(&mut pieces.iter()) { shell::parse_with_item(&script, &find)? } else { pieces })
        } else {
            let mut words = command.words.iter().map(|word| parse_word(word, &find)).collect::<Result<Vec<_>>>()?;
            if wants_item(&mut words.iter().flatten()) {
                words.push(vec![Piece::Value(Placeholder::ITEM, Quoting::Bare)]);
            }
            let mut watcher = interpreter::Watcher::default();
            for word in &words {
                watcher.see(literal(word).unwrap_or_default(), placeholders(word).next().is_some())?;
            }
            Form::Words(words)
        };
        Ok(Self { form, inputs: names.inputs.cloned(), is_of_task: names.params.is_some() })
    }

    /// The program that every attempt runs, or `None` if a placeholder chooses it.
    pub fn program(&self) -> Option<&[u8]> {
        match &self.form {
            Form::Words(words) => literal(words.first()?),
            Form::Script(_) => Some(shell::PROGRAM.as_bytes()),
        }
    }
}

/// Looks for a placeholder that starts at an offset of a text.
type Finder<'a> = &'a dyn Fn(&[u8], usize) -> Result<Option<(Found, usize)>>;

fn parse_word(word: &[u8], find: Finder) -> Result<Vec<Piece>> {
    let (mut pieces, mut at) = (Vec::new(), 0);
    while let Some(byte) = word.get(at) {
        let (found, length) = find(word, at)?.unwrap_or_else(|| (Found::Literal(vec![*byte]), 1));
        match found {
            Found::Literal(text) => push_text(&mut pieces, &text),
            Found::Placeholder(placeholder) => pieces.push(Piece::Value(placeholder, Quoting::Bare)),
        }
        at += length;
    }
    Ok(pieces)
}

fn push_text(pieces: &mut Vec<Piece>, text: &[u8]) {
    match pieces.last_mut() {
        Some(Piece::Text(last)) => last.extend_from_slice(text),
        _ => pieces.push(Piece::Text(text.into())),
    }
}

fn placeholders<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> impl Iterator<Item = &'a Placeholder> {
    pieces.into_iter().filter_map(|piece| match piece {
        Piece::Text(_) => None,
        Piece::Value(placeholder, _) => Some(placeholder),
    })
}

fn literal(word: &[Piece]) -> Option<&[u8]> {
    match word {
        [] => Some(b""),
        [Piece::Text(text)] => Some(text),
        _ => None,
    }
}

/// The columns that a command names, as typed and once each. Compare them with `is_same_name`.
pub(crate) fn names_used(command: &Command) -> Vec<String> {
    // Any name may be a field of a JSON item, so none is refused here as unknown.
    let names = Names { inputs: Some(&InputKind::Json), params: None };
    let find = |text: &[u8], at: usize| placeholder::find(text, at, &names, command.warm).or(Ok(None));
    let pieces: Vec<_> = if command.shell {
        shell::parse(&bstr::join(" ", &command.words), &find).unwrap_or_default()
    } else {
        command.words.iter().flat_map(|word| parse_word(word, &find).unwrap_or_default()).collect()
    };
    let mut seen = std::collections::BTreeSet::new();
    let fields = placeholders(&pieces).filter_map(|placeholder| match &placeholder.source {
        Source::Field(name) => Some(name.clone()),
        _ => None,
    });
    fields.filter(|name| seen.insert(name.to_lowercase())).collect()
}

pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    let folded = |name: &'_ str| name.trim().to_lowercase();
    one == other || folded(one) == folded(other)
}

/// Arguments as one line that a shell would split into the same bytes.
pub(crate) fn quoted(arguments: &[OsString]) -> Vec<u8> {
    // Only a NUL cannot be quoted, and `render` gives none.
    shlex::bytes::try_join(arguments.iter().map(|argument| argument.as_bytes())).unwrap_or_default()
}

fn refuse(placeholder: &[u8], why: &str) -> Error {
    let shown: &BStr = placeholder.as_bstr();
    Error::invalid(format!("{shown} {why}. If the braces are meant for the program, double them: {{{shown}}}"))
}

#[cfg(test)]
mod tests;
