//! Follows the words of a shell script, to know what the shell will take the next one for.

use super::interpreter::Watcher;
use crate::model::Result;

/// Commands that evaluate their arguments. Some are bash's, which is `sh` on many systems.
const EVALUATORS: [&str; 6] = ["eval", "trap", "alias", "let", "declare", "typeset"];
/// Words after which the name of a command is still to come.
const PREFIXES: [&str; 12] =
    ["if", "then", "else", "elif", "while", "until", "do", "!", "{", "time", "command", "builtin"];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Next {
    #[default]
    Name,
    Argument,
    /// An argument that the command runs as code.
    Code,
    /// A word between bash's `[[` and `]]`, which may be run as arithmetic.
    Test,
    /// These three are the parts of `case SUBJECT in PATTERN)`.
    Subject,
    In,
    Pattern,
}

#[derive(Default)]
pub(super) struct Statement {
    pub next: Next,
    watcher: Watcher,
}

impl Statement {
    /// At the start of a pattern of a `case`.
    pub fn at_pattern() -> Self {
        Self { next: Next::Pattern, ..Self::default() }
    }

    /// Takes a word, without its quotes. Redirections are not among the words.
    pub fn see(&mut self, word: &[u8], has_placeholder: bool) -> Result<()> {
        let is_among = |known: &[&str]| known.iter().any(|known| known.as_bytes() == word);
        self.next = match (self.next, word) {
            (Next::Name, b"case") => Next::Subject,
            (Next::Name, b"[[") => Next::Test,
            (Next::Name, _) if is_among(&EVALUATORS) => Next::Code,
            (Next::Name, _) if is_among(&PREFIXES) || word.starts_with(b"-") || word.contains(&b'=') => Next::Name,
            (Next::Name, _) => Next::Argument,
            (Next::Subject, _) => Next::In,
            (Next::In, _) => Next::Pattern,
            (Next::Pattern, b"esac") | (Next::Test, b"]]") => Next::Name,
            (same, _) => same,
        };
        self.watcher.see(word, has_placeholder)
    }
}
