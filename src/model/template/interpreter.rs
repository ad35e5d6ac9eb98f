//! Refuses a placeholder in the script of `sh -c`, where its value would be run as code.

use crate::model::{Error, Result};
use bstr::ByteSlice;

const SHELLS: [&str; 12] =
    ["sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish", "csh", "tcsh", "$SHELL", "${SHELL}"];

/// Reads one command word by word. The shell may stand anywhere in it, as it does behind `env` or `timeout`.
#[derive(Default)]
pub(super) struct Watcher {
    /// Set while the words are a shell's options.
    shell: Option<&'static str>,
    has_script: bool,
    option_values_left: usize,
}

impl Watcher {
    pub fn see(&mut self, word: &[u8], has_placeholder: bool) -> Result<()> {
        if let Some(shell) = self.shell {
            if self.option_values_left > 0 {
                self.option_values_left -= 1;
                return Ok(());
            }
            match word {
                _ if has_placeholder && self.has_script => return Err(refusal(shell)),
                b"--rcfile" | b"--init-file" => self.option_values_left = 1,
                [b'-', b'-', long @ ..] => self.has_script |= long == b"command",
                [b'-' | b'+', letters @ ..] => {
                    self.has_script |= letters.contains(&b'c');
                    self.option_values_left = letters.iter().filter(|letter| matches!(letter, b'o' | b'O')).count();
                }
                _ => *self = Self::default(),
            }
        }
        if self.shell.is_none() {
            let name = word.rsplit_str("/").next().unwrap_or_default();
            self.shell = SHELLS.into_iter().find(|shell| shell.as_bytes() == name);
        }
        Ok(())
    }
}

fn refusal(shell: &str) -> Error {
    Error::invalid(format!(
        "a placeholder in the script of `{shell} -c` would let a value run as code. Pass the value as an argument: \
         {shell} -c 'wc -l \"$1\"' {shell} {{}}. Or give the script itself to --shell (shell = true in a task): \
         --shell -- 'wc -l {{}}'. For literal braces, write {{{{}}}}"
    ))
}
