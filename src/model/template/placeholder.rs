//! Decides which braces are placeholders, and what each one stands for.

use super::{Names, is_same_name, refuse};
use crate::model::{InputKind, Result, bounds, suggestion};
use bstr::ByteSlice;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Placeholder {
    pub source: Source,
    pub cut: Cut,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Item,
    /// From 0.
    Column(usize),
    Field(String),
    Param(String),
    Number,
    Slot,
    Results,
}

/// The part of a path that is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cut {
    Whole,
    NoExtension,
    Name,
    Folder,
    Stem,
}

pub(super) enum Found {
    Placeholder(Placeholder),
    /// A placeholder in doubled braces, which stands for its own spelling.
    Literal(Vec<u8>),
}

impl Placeholder {
    pub const ITEM: Self = Self { source: Source::Item, cut: Cut::Whole };

    /// Whether a command that holds it does without the item being appended.
    pub fn stands_for_item(&self) -> bool {
        !matches!(self.source, Source::Param(_) | Source::Results)
    }
}

impl Cut {
    const SPELLINGS: [(&str, Self); 5] =
        [("", Self::Whole), ("/.", Self::Stem), ("//", Self::Folder), ("/", Self::Name), (".", Self::NoExtension)];

    pub fn apply(self, path: &[u8]) -> &[u8] {
        let trimmed = path.trim_end_with(|c| c == '/');
        let (folder, name) = match trimmed.rsplit_once_str("/") {
            Some((folder, name)) => (folder.trim_end_with(|c| c == '/'), name),
            None if trimmed.len() < path.len() && trimmed.is_empty() => (trimmed, &b"/"[..]),
            None => (&b"."[..], trimmed),
        };
        match self {
            Self::Whole => path,
            Self::Name => name,
            Self::Folder if folder.is_empty() => b"/",
            Self::Folder => folder,
            Self::Stem => without_extension(name),
            Self::NoExtension => without_extension(path),
        }
    }
}

/// A leading dot, as in `.profile`, starts no extension.
fn without_extension(path: &[u8]) -> &[u8] {
    match path.rsplit_once_str(".") {
        Some((rest, extension)) if !extension.contains(&b'/') => {
            let stem = rest.rsplit_str("/").next().unwrap_or_default();
            if stem.iter().all(|byte| *byte == b'.') { path } else { rest }
        }
        _ => path,
    }
}

/// The placeholder that starts at `at`, with its length.
pub(super) fn find(text: &[u8], at: usize, names: &Names, is_warm: bool) -> Result<Option<(Found, usize)>> {
    let Some((before, rest @ [b'{', after @ ..])) = text.split_at_checked(at) else { return Ok(None) };
    if before.ends_with(b"$") {
        return Ok(None);
    }
    let meaning = |spelling: &[u8]| resolve(spelling, names, is_warm);
    if let Some(inner) = braced(after).filter(|inner| after.get(inner.len()) == Some(&b'}')) {
        let is_escape = !matches!(meaning(inner), Ok(None));
        return Ok(is_escape.then(|| (Found::Literal(inner.into()), inner.len() + 2)));
    }
    let Some(spelling) = braced(rest) else { return Ok(None) };
    if is_warm && spelling == b"{}" && text == spelling {
        return Err(refuse(spelling, "has no value in a warm command, whose items arrive on standard input"));
    }
    Ok(meaning(spelling)?.map(|placeholder| (Found::Placeholder(placeholder), spelling.len())))
}

/// The start of `text`, if it is a pair of braces with no other between them.
fn braced(text: &[u8]) -> Option<&[u8]> {
    let inside = text.strip_prefix(b"{")?;
    let length = inside.iter().take(bounds::NAME_BYTES).position(|byte| matches!(byte, b'{' | b'}'))?;
    text.get(..length + 2).filter(|spelling| spelling.ends_with(b"}"))
}

fn resolve(spelling: &[u8], names: &Names, is_warm: bool) -> Result<Option<Placeholder>> {
    let Ok(inside) = spelling.to_str().map(|text| text.trim_matches(['{', '}'])) else { return Ok(None) };
    let readings = || Cut::SPELLINGS.iter().filter_map(|(suffix, cut)| Some((inside.strip_suffix(suffix)?, *cut)));
    let whole = |source| Ok(Some(Placeholder { source, cut: Cut::Whole }));
    let known = readings().find_map(|(name, cut)| Some(Placeholder { source: known(name, names)?, cut }));
    match (inside, known) {
        ("%", _) => return whole(Source::Slot),
        (_, Some(Placeholder { source: Source::Param(_) | Source::Column(_), .. })) if is_warm => {
            return Err(refuse(spelling, "has no value in a warm command, which is sent it with each item"));
        }
        _ if is_warm => return Ok(None),
        ("#", _) => return whole(Source::Number),
        (_, Some(placeholder)) => return Ok(Some(placeholder)),
        ("results", _) => return whole(Source::Results),
        _ => {}
    }
    let Some((name, cut)) = readings().find(|(name, _)| name.is_empty() || looks_like_name(name)) else {
        return Ok(None);
    };
    let source = match (name.parse::<usize>(), names.inputs) {
        (Ok(1..), Some(InputKind::Row(columns))) if columns.is_empty() => {
            return Err(refuse(spelling, "names a column, and the table is empty"));
        }
        (Ok(number), Some(InputKind::Row(columns))) if number > columns.len() => {
            return Err(refuse(spelling, &format!("names a column, and the input has only {}", columns.len())));
        }
        (Ok(number @ 1..), Some(InputKind::Row(_))) => Some(Source::Column(number - 1)),
        (Ok(1), Some(_)) => Some(Source::Item),
        // A count in a regular expression.
        (Ok(_), _) => None,
        (_, Some(_)) if name.is_empty() => Some(Source::Item),
        (_, None) if name.is_empty() && names.params.is_some() => {
            return Err(refuse(spelling, "in the task's command stands for an item, so give the job some input"));
        }
        (_, Some(InputKind::Json)) => Some(Source::Field(name.into())),
        _ if name.is_empty() => None,
        _ => return refuse_if_any_names(spelling, name, names).map(|()| None),
    };
    Ok(source.map(|source| Placeholder { source, cut }))
}

fn columns<'a>(names: &Names<'a>) -> impl Iterator<Item = &'a str> + Clone {
    let columns = match names.inputs {
        Some(InputKind::Row(columns)) => columns.as_slice(),
        _ => &[],
    };
    columns.iter().map(String::as_str)
}

/// Parameters come first, so that an item cannot stand in for a value that was checked.
fn known(name: &str, names: &Names) -> Option<Source> {
    if name.trim().is_empty() || name.parse::<usize>().is_ok_and(|number| number <= columns(names).count()) {
        return None;
    }
    let param = names.params.iter().flatten().find(|param| is_same_name(param, name));
    param.map(|param| Source::Param((*param).into())).or_else(|| {
        let exact = columns(names).position(|column| column == name);
        exact.or_else(|| columns(names).position(|column| is_same_name(column, name))).map(Source::Column)
    })
}

fn refuse_if_any_names(spelling: &[u8], name: &str, names: &Names) -> Result<()> {
    let known: Vec<_> = names.params.iter().flatten().copied().chain(columns(names)).collect();
    if known.is_empty() {
        return Ok(());
    }
    let what = if names.params.is_some() { "parameter" } else { "column" };
    let hint = suggestion(name, &known);
    Err(refuse(spelling, &format!("is not a {what} (there are: {}{hint})", known.join(", "))))
}

/// Headers such as `First name` are names. The body of `awk '{print NF}'` is not.
fn looks_like_name(text: &str) -> bool {
    let is_awk = text.split_once(' ').is_some_and(|(verb, _)| matches!(verb, "print" | "printf" | "exit" | "getline"));
    let is_edge = |c: char| c.is_alphanumeric() || c == '_';
    text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || matches!(c, '-' | ' '))
        && !is_awk
}
