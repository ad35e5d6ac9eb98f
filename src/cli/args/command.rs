//! The options that make up a typed-in command.

use crate::cli::{paths, print};
use crate::model::{Command, Error, Result};
use bstr::ByteSlice;
use bytes::Bytes;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{collections::BTreeMap, path::PathBuf};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Command")]
pub(crate) struct CommandArgs {
    /// The command is a script for /bin/sh; values still arrive as data
    #[arg(long)]
    shell: bool,
    /// Start the program once for each slot, and send it items as JSON lines
    #[arg(long)]
    warm: bool,
    /// The folder to run in [default: this one]
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// A variable to store with the job; without a value, its present one
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// Taken only to say what is wrong. Running them could run a file that an unquoted glob happened to match.
    #[arg(hide = true)]
    strays: Vec<OsString>,
    /// The program and its arguments. Placeholders: {} {.} {/} {//} {/.} {#} {%} {name} {1}
    #[arg(last = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandName, help_heading = None)]
    words: Vec<OsString>,
}

impl CommandArgs {
    pub fn command(&self) -> Result<Command> {
        self.check_words()?;
        let workdir = paths::folder(self.workdir.as_deref().unwrap_or(".".as_ref()))?;
        let env: BTreeMap<_, _> = self.env.iter().map(|setting| variable(setting)).collect::<Result<_>>()?;
        Ok(Command {
            shell: self.shell,
            warm: self.warm,
            workdir: Some(workdir.into_os_string().into_vec().into()),
            env: env.into_iter().collect(),
            ..Command::new(&self.words)
        })
    }

    fn check_words(&self) -> Result<()> {
        let strays: Vec<_> = self.strays.iter().take(20).map(|word| print::quoted(&word.to_string_lossy())).collect();
        Err(Error::invalid(match (strays.first(), self.words.is_empty()) {
            (None, false) => return Ok(()),
            (None, true) => "there is no command; put it last, after two dashes, as in: -- echo hello".into(),
            (Some(_), true) => format!("the command goes after two dashes: -- {}", strays.join(" ")),
            (Some(stray), false) => {
                format!("{stray} belongs to no option; if the shell expanded a pattern, quote it, as in --glob '*.txt'")
            }
        }))
    }
}

fn variable(setting: &OsStr) -> Result<(String, Bytes)> {
    let setting = setting.as_bytes();
    let (name, value) = setting.split_once_str("=").map_or((setting, None), |(name, value)| (name, Some(value)));
    let name = name.to_str().ok().filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| Error::invalid("--env takes NAME or NAME=VALUE"))?;
    let value = value.map(Vec::from).or_else(|| std::env::var_os(name).map(OsString::into_vec));
    let value = value.ok_or_else(|| Error::invalid(format!("--env {name}: it is not set; write {name}=VALUE")))?;
    Ok((name.into(), value.into()))
}
