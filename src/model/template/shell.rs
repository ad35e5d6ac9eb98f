//! Finds the placeholders of a shell script, and the quotes around each.
//!
//! Values never enter the script: each placeholder becomes a reference to a variable. So a script that is misread
//! here can split a value, but cannot run it. Places where the shell evaluates what a variable holds are refused.

use super::placeholder::Found;
use super::statement::{Next, Statement};
use super::{Finder, Piece, Quoting, push_text, refuse};
use crate::model::{Error, Result};
use bstr::ByteSlice;
use std::{collections::VecDeque, mem};

pub(super) const PROGRAM: &str = "/bin/sh";
pub(super) const SEPARATORS: &[u8] = b" \t\n;&|()<>";
const DEEPEST_NESTING: usize = 64;
/// Each comes before any that it starts with.
const REDIRECTIONS: [&str; 10] = ["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"];
const ARITHMETIC: &str = "is in shell arithmetic, which would run its value as code; use expr, awk or bc";

pub(super) fn parse(script: &[u8], find: Finder) -> Result<Vec<Piece>> {
    Ok(read(script, find)?.pieces)
}

/// Parses the script with the item as a last argument.
pub(super) fn parse_with_item(script: &[u8], find: Finder) -> Result<Vec<Piece>> {
    let script = [script.trim_ascii_end(), b" {}"].concat();
    let reader = read(&script, find)?;
    if !reader.ends_in_argument {
        return Err(Error::invalid("the item cannot be appended to this script; write {} where it belongs"));
    }
    Ok(reader.pieces)
}

fn read<'a>(script: &'a [u8], find: Finder<'a>) -> Result<Reader<'a>> {
    let mut reader = Reader {
        script,
        find,
        at: 0,
        pieces: Vec::new(),
        documents: VecDeque::new(),
        depth: 0,
        refusal: None,
        ends_in_argument: false,
    };
    reader.commands(false)?;
    Ok(reader)
}

struct Reader<'a> {
    script: &'a [u8],
    find: Finder<'a>,
    at: usize,
    pieces: Vec<Piece>,
    /// Here-documents whose bodies start at the next line.
    documents: VecDeque<Document>,
    depth: usize,
    /// Why no placeholder may stand here, if none may.
    refusal: Option<&'static str>,
    ends_in_argument: bool,
}

struct Document {
    delimiter: Vec<u8>,
    is_quoted: bool,
    strips_tabs: bool,
}

#[derive(Default)]
struct Word {
    /// Without its quotes.
    text: Vec<u8>,
    has_placeholder: bool,
}

impl Reader<'_> {
    fn rest(&self) -> &[u8] {
        self.script.get(self.at..).unwrap_or_default()
    }

    fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    fn copy(&mut self, length: usize) {
        let end = self.script.len().min(self.at + length);
        push_text(&mut self.pieces, self.script.get(self.at..end).unwrap_or_default());
        self.at = end;
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token.as_bytes());
        if is_next {
            self.copy(token.len());
        }
        is_next
    }

    fn line_length(&self) -> usize {
        self.rest().find_byte(b'\n').unwrap_or(self.rest().len())
    }

    /// Reads a placeholder, or else one byte.
    fn value_or_byte(&mut self, quoting: Quoting, word: &mut Word) -> Result<()> {
        let Some((found, length)) = (self.find)(self.script, self.at)? else {
            word.text.extend(self.peek());
            self.copy(1);
            return Ok(());
        };
        match (found, self.refusal) {
            (Found::Literal(text), _) => push_text(&mut self.pieces, &text),
            (Found::Placeholder(_), Some(why)) => return Err(refuse(self.rest().get(..length).unwrap_or(b""), why)),
            (Found::Placeholder(placeholder), None) => {
                self.pieces.push(Piece::Value(placeholder, quoting));
                word.has_placeholder = true;
            }
        }
        self.at += length;
        Ok(())
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.depth == DEEPEST_NESTING {
            return Err(Error::invalid(format!("the script nests more than {DEEPEST_NESTING} deep; put it in a file")));
        }
        self.depth += 1;
        read(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn refusing(&mut self, refusal: Option<&'static str>, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = self.refusal;
        self.refusal = refusal.or(outer);
        read(self)?;
        self.refusal = outer;
        Ok(())
    }

    /// Reads to the end of the script or, if `is_nested`, through the parenthesis that closes it.
    fn commands(&mut self, is_nested: bool) -> Result<()> {
        let mut statement = Statement::default();
        while let Some(byte) = self.peek() {
            match (byte, statement.next) {
                (b'#', _) => self.copy(self.line_length()),
                (b'\\', _) if self.take("\\\n") => {}
                (b' ' | b'\t', _)
                | (b'&' | b'|' | b'(' | b')' | b'<' | b'>', Next::Test)
                | (b'(' | b'|', Next::Pattern) => self.copy(1),
                (b'<' | b'>', _) => self.redirection()?,
                (b'(', _) if self.take("((") => self.enclosed(b'(', b')', 2, ARITHMETIC)?,
                (b';', _) if self.take(";;") || self.take(";&") => statement = Statement::at_pattern(),
                (b'\n', Next::In | Next::Pattern | Next::Test) => {
                    self.copy(1);
                    self.document_bodies()?;
                }
                (b'\n' | b';' | b'&' | b'|' | b'(' | b')', was) => {
                    self.copy(1);
                    statement = Statement::default();
                    match byte {
                        b'\n' => self.document_bodies()?,
                        b')' if is_nested && was != Next::Pattern => return Ok(()),
                        b'(' => self.nested(|reader| reader.commands(true))?,
                        _ => {}
                    }
                }
                _ if self.take_descriptor() => {}
                (_, next) => {
                    self.word_of(&mut statement)?;
                    self.ends_in_argument = !is_nested && next != Next::Name && self.peek().is_none();
                }
            }
        }
        Ok(())
    }

    fn word_of(&mut self, statement: &mut Statement) -> Result<()> {
        let is_code = matches!(statement.next, Next::Code | Next::Test);
        let refusal = is_code.then_some("is given to a shell command that would run its value as code");
        let placeholder_end = (self.find)(self.script, self.at)?.map(|(_, length)| self.at + length);
        let mut word = Word::default();
        self.refusing(refusal, |reader| reader.word(&mut word))?;
        if placeholder_end == Some(self.at)
            && matches!(statement.next, Next::Name | Next::Argument)
            && let Some(Piece::Value(_, quoting)) = self.pieces.last_mut()
        {
            *quoting = Quoting::Words;
        }
        statement.see(&word.text, word.has_placeholder)
    }

    /// Passes over the number in `2>log`.
    fn take_descriptor(&mut self) -> bool {
        let digits = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_next = matches!(self.rest().get(digits), Some(b'<' | b'>'));
        if is_next {
            self.copy(digits);
        }
        is_next
    }

    fn redirection(&mut self) -> Result<()> {
        let operator = REDIRECTIONS.into_iter().find(|operator| self.take(operator));
        while self.take(" ") || self.take("\t") {}
        let (start, mut word) = (self.at, Word::default());
        if matches!(operator, Some("<<" | "<<-")) {
            self.refusing(Some("cannot be the delimiter of a here-document"), |reader| reader.word(&mut word))?;
            let (is_quoted, strips_tabs) = (word.text.len() != self.at - start, operator == Some("<<-"));
            self.documents.push_back(Document { delimiter: word.text, is_quoted, strips_tabs });
        } else if self.peek() != Some(b'#') {
            self.word(&mut word)?;
            self.ends_in_argument = self.peek().is_none();
        }
        Ok(())
    }

    fn word(&mut self, word: &mut Word) -> Result<()> {
        while self.peek().is_some_and(|byte| !SEPARATORS.contains(&byte)) {
            self.bare_part(word)?;
        }
        Ok(())
    }

    /// Reads one thing outside of quotes.
    fn bare_part(&mut self, word: &mut Word) -> Result<()> {
        match self.rest() {
            [b'\\', b'\n', ..] => self.copy(2),
            [b'\\', ..] => {
                word.text.extend(self.rest().get(1));
                self.copy(2);
            }
            [b'\'', ..] => self.between("'", "'", |reader| reader.value_or_byte(Quoting::Single, word))?,
            [b'"', ..] => self.between("\"", "\"", |reader| reader.quoted_part(word))?,
            [b'$', b'\'', ..] => {
                self.copy(2);
                self.enclosed(0, b'\'', 1, "is inside $'…'; use plain quotes")?;
            }
            [b'[', ..] if self.is_subscript(word) => {
                self.copy(1);
                self.enclosed(b'[', b']', 1, ARITHMETIC)?;
            }
            _ => self.expansion_or(Quoting::Bare, word)?,
        }
        Ok(())
    }

    /// Reads `open`, and then part after part through `close`.
    fn between(&mut self, open: &str, close: &str, mut part: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.take(open);
        while self.peek().is_some() && !self.take(close) {
            part(self)?;
        }
        Ok(())
    }

    /// Whether the bracket ahead starts bash's `name[index]=value`.
    fn is_subscript(&self, word: &Word) -> bool {
        let index = self.rest().iter().skip(1).position(|byte| matches!(byte, b'[' | b']'));
        let after = index.and_then(|length| self.rest().get(length + 1..)).unwrap_or_default();
        !word.text.is_empty() && (after.starts_with(b"]=") || after.starts_with(b"]+="))
    }

    /// Reads one thing between double quotes or in a here-document.
    fn quoted_part(&mut self, word: &mut Word) -> Result<()> {
        match self.rest() {
            // The backslash is literal here, and must not escape the variable that takes the placeholder's place.
            [b'\\', b'{', ..] => {
                self.copy(1);
                push_text(&mut self.pieces, b"\\");
            }
            [b'\\', ..] => self.copy(2),
            _ => self.expansion_or(Quoting::Double, word)?,
        }
        Ok(())
    }

    fn expansion_or(&mut self, quoting: Quoting, word: &mut Word) -> Result<()> {
        let (start, pieces) = (self.at, self.pieces.len());
        if self.take("$((") {
            self.enclosed(b'(', b')', 2, ARITHMETIC)?;
        } else if self.take("$[") {
            self.enclosed(b'[', b']', 1, ARITHMETIC)?;
        } else if self.rest().starts_with(b"${") {
            let refusal = Some("is inside ${…}; put it in a variable first, as in v={}");
            self.nested(|reader| reader.refusing(refusal, |reader| reader.parameter_expansion(quoting)))?;
            word.text.extend_from_slice(self.script.get(start..self.at).unwrap_or_default());
        } else if self.take("`") {
            self.enclosed(0, b'`', 1, "is between backquotes; write $(…) instead")?;
        } else if self.take("$(") {
            self.nested(|reader| reader.commands(true))?;
            word.has_placeholder |= super::placeholders(self.pieces.iter().skip(pieces)).next().is_some();
        } else {
            self.value_or_byte(quoting, word)?;
        }
        Ok(())
    }

    /// Quotes hide a closing brace, but single ones are plain text if the whole is between double ones.
    fn parameter_expansion(&mut self, quoting: Quoting) -> Result<()> {
        self.between("${", "}", |reader| match (quoting, reader.peek()) {
            (Quoting::Bare, _) | (_, Some(b'"')) => reader.bare_part(&mut Word::default()),
            _ => reader.quoted_part(&mut Word::default()),
        })
    }

    /// Reads through `unclosed` closing marks, refusing any placeholder on the way.
    fn enclosed(&mut self, open: u8, close: u8, mut unclosed: usize, refusal: &'static str) -> Result<()> {
        self.refusing(Some(refusal), |reader| {
            while let Some(byte) = reader.peek().filter(|_| unclosed > 0) {
                let start = reader.at;
                match byte {
                    b'\\' => reader.copy(2),
                    _ => reader.value_or_byte(Quoting::Bare, &mut Word::default())?,
                }
                if reader.at == start + 1 {
                    unclosed = unclosed + usize::from(byte == open) - usize::from(byte == close);
                }
            }
            Ok(())
        })
    }

    fn document_bodies(&mut self) -> Result<()> {
        for document in mem::take(&mut self.documents) {
            let refusal = "is in a quoted here-document, where nothing is expanded; leave its delimiter unquoted";
            self.refusing(document.is_quoted.then_some(refusal), |reader| reader.document_body(&document))?;
        }
        Ok(())
    }

    fn document_body(&mut self, document: &Document) -> Result<()> {
        while self.peek().is_some() {
            let line = self.rest().get(..self.line_length()).unwrap_or_default();
            if line.trim_start_with(|c| c == '\t' && document.strips_tabs) == document.delimiter {
                self.copy(line.len() + 1);
                break;
            }
            self.between("", "\n", |reader| match document.is_quoted {
                true => reader.value_or_byte(Quoting::Single, &mut Word::default()),
                false => reader.quoted_part(&mut Word::default()),
            })?;
        }
        Ok(())
    }
}
